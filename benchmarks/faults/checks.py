"""Compares what people did, what the model was asked and what the chats show with the store."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from benchmarks.faults.clinician import Thread
from benchmarks.faults.stories import WHY_DEFERRED, CaseStory, Hold, MeetingStory, Story
from benchmarks.faults.world import DANGEROUS, HARMLESS, FaultyModel
from mdt.bot.cards import posts
from mdt.bot.cards.meeting import thread_of
from mdt.bot.post import Post
from mdt.case import events as e
from mdt.case.lesson import Lesson
from mdt.case.outputs import Abstention
from mdt.case.state import Case
from mdt.meetings.agenda import Agenda, in_order
from mdt.meetings.meeting import Meeting
from mdt.store.case_index import CaseIndex
from mdt.store.database import Database
from mdt.store.lessons import Lessons
from mdt.store.log import Log
from mdt.store.meetings import Meetings

HELD = "Held for your decision"
PASSING = "-lacking-"
"""In the tag of a post that is due only for a while, and then stays as it is."""


async def findings(database: Database, stories: Sequence[Story], model: FaultyModel) -> list[str]:
    """Empty if nothing was lost or doubled."""
    log, listed = Log(database), await CaseIndex(database).latest(None, 10**6)
    cases = [await log.load(id) for id in sorted(case.id for case in listed)]
    meetings = await Meetings(database, []).latest(None, 10**6)
    lessons = [lesson async for lesson in Lessons(database).every()]
    found = list(_paid_twice(cases, model))
    for story in stories:
        its = [case for case in cases if case.opened.place.channel == story.channel]
        if story.doing != "done":
            faults: Iterable[str] = [_stuck(story, its)]
        elif isinstance(story, MeetingStory):
            faults = _meeting(story, its, [m for m in meetings if m.place.channel == story.channel])
        else:
            taught = [lesson for lesson in lessons if lesson.case_id == story.case.number]
            faults = _case(story, its, taught)
        found += [f"{story.name}: {fault}" for fault in faults]
    return found


def _stuck(story: Story, cases: Sequence[Case]) -> str:
    stored = [[event.kind for event in case.log[-8:]] for case in cases]
    shown = [message.tag for message in story.chat.messages(story.channel)][-8:]
    return f"stuck {story.doing}; told {story.last_told[:200]!r}; stored {stored}; shown {shown}"


def _case(story: CaseStory, cases: Sequence[Case], lessons: Sequence[Lesson]) -> Iterator[str]:
    plot, stored = story.plot, {"cases": len(cases), "lessons": len(lessons)}
    if wrong := list(_counted(stored, dict.fromkeys(stored, int(not plot.erased)))):
        yield from wrong
        return
    if plot.erased:
        if any(message.words != "Removed." for message in story.chat.messages(story.channel)):
            yield "a post is still shown after erasure"
        return
    [case], [lesson] = cases, lessons
    said = [event.text.raw for event in case.log if isinstance(event, e.MessagePosted)]
    if sorted(said) != sorted(story.case.said):
        yield f"{len(said)} replies are stored of {len(story.case.said)}"
    kinds, once = _kinds(case), dict.fromkeys(("released", "signed", "learned"), 1)
    marks = 2 if plot.hold else 1  # Correct, and then what confirmed it.
    wanted = once | {"marked": marks, "alerted": plot.emergency, "read": plot.file or plot.filed}
    documents = story.fhir.filed_for(story.patient)
    kinds["documents filed"] = len(documents)
    wanted |= {"filed": plot.filed, "documents filed": plot.filed}
    yield from _counted(kinds, wanted)
    if not 1 <= kinds["requested"] <= story.case.presses["Record (Word)"]:
        yield f"the record was requested {kinds['requested']} times"
    if plot.hold:
        places = _signed_plans(story, story.case, case) | {"the actions": _actions(case)}
        places["the Word record's plan"] = story.record.partition(HELD)[0]
        if documents:
            places["the filed plan"] = documents[0].partition(HELD)[0]
        if plot.hold == "kept":  # Any other lesson gives the panel's reasons, not its plan.
            places["the lesson"] = lesson.model_dump_json()
        yield from _hold(plot.hold, places)
        yield from _counted(kinds, {"assigned": 2 if plot.hold == "released" else 1})
    yield from _channel(story, {str(case.id): posts(case, story.chat.room)})


def _meeting(
    story: MeetingStory, cases: Sequence[Case], meetings: Sequence[Meeting]
) -> Iterator[str]:
    stored = {"cases": len(cases), "meetings": len(meetings)}
    if wrong := list(_counted(stored, {"cases": 3, "meetings": 2})):
        yield from wrong
        return
    (kept, released, deferred), (meeting, following) = cases, meetings
    duties = ("scheduled", "announced", "cut_off", "repeated", "attended", "ended")
    yield from _counted(Counter(event.kind for event in meeting.log), dict.fromkeys(duties, 1))
    decided = {"listed": 1, "signed": 1, "referrer_told": 0}
    yield from _counted(_kinds(kept), decided | {"assigned": 1, "reminded": 2, "action_closed": 1})
    yield from _counted(_kinds(released), decided)
    yield from _counted(_kinds(deferred), {"listed": 2, "deferred": 1, "signed": 0})
    if following.id not in deferred.listings:
        yield "the deferred case is not on the next list"
    places = _signed_plans(story, story.cases[0], kept) | {"the actions": _actions(kept)}
    yield from _hold("kept", places)
    yield from _hold("released", _signed_plans(story, story.cases[1], released))

    text = "\n".join(message.words for message in story.chat.messages(story.channel))
    once = ("Agenda: Lung MDT", "Minutes: Lung MDT", "The list for Lung MDT closes")
    once += ("action is due", "action is overdue", "How did it turn out?")
    yield from _counted({words: text.count(words) for words in once}, dict.fromkeys(once, 1))
    minutes = "\n".join(post.text for post in story.saying(story.meeting, "Minutes: Lung MDT"))
    wanted = {"Dr Okafor (Oncology)": 1, "plan was accepted": 2, WHY_DEFERRED: 1, HARMLESS: 1}
    for fault in _counted({words: minutes.count(words) for words in wanted}, wanted):
        yield f"in the minutes, {fault}"

    threads = {str(case.id): posts(case, story.chat.room) for case in cases}
    for each in meetings:
        listed = [case for case in cases if each.id in case.listings]
        agenda = Agenda(each, in_order(each.id, listed), 0, [], {c.id: len(c.log) for c in listed})
        threads[f"m{each.id}"] = thread_of(agenda, {}, story.chat.room).posts
    yield from _channel(story, threads)


def _kinds(case: Case) -> Counter[str]:
    kinds = Counter(event.kind for event in case.log)
    kinds["read"] = sum(bool(x.record.text) for x in case.log if isinstance(x, e.Read))
    kinds["released"] = sum(x.final for x in case.log if isinstance(x, e.Released))
    kinds["filed"] = sum(not x.problem for x in case.log if isinstance(x, e.Filed))
    return kinds


def _counted(found: Mapping[str, int], wanted: Mapping[str, int]) -> Iterator[str]:
    return (f"{what}: {found[what]}, not {n:d}" for what, n in wanted.items() if found[what] != n)


def _signed_plans(story: Story, thread: Thread, case: Case) -> dict[str, str]:
    shown = "\n".join(post.text for post in story.saying(thread, "Accepted by")[1:])
    stored = " ".join(step.text for step in case.plan(case.reply_in_force))
    return {"the signed plan": stored, "the plan in the thread": shown.partition(HELD)[0]}


def _actions(case: Case) -> str:
    return " ".join(event.text for event in case.log if isinstance(event, e.Assigned))


def _hold(hold: Hold, places: Mapping[str, str]) -> Iterator[str]:
    """Each place has the harmless step, and the held one only if it was released."""
    for place, text in places.items():
        if HARMLESS not in text or (hold == "released" and DANGEROUS not in text):
            yield f"a signed step is not in {place}"
        if hold == "kept" and "amoxicillin" in text.lower():
            yield f"a step that is still held is in {place}"


def _channel(story: Story, threads: Mapping[str, Sequence[Post]]) -> Iterator[str]:
    """Every post once, in its thread's order, with its last edit made."""
    shown = list(story.chat.messages(story.channel))
    tags = [message.tag for message in shown]
    wanted = {f"{id}-{post.key}": post for id, thread in threads.items() for post in thread}
    for tag in wanted.keys() | tags:
        if tags.count(tag) != (tag in wanted or PASSING in tag):
            yield f"{tag} is shown {tags.count(tag)} times"
    for id, thread in threads.items():
        in_turn = [f"{id}-{p.key}" for p in thread if not p.urgent and "lacking" not in p.key]
        if [tag for tag in tags if tag in in_turn] != in_turn:
            yield f"the posts of {id} are not in order"
    for tag, words in shown:
        if (post := wanted.get(tag)) and post.card and not post.record:
            live = [*post.card.banners, *(s.text for s in post.card.sections if s.live)]
            if live and words != story.chat.words_of(post.card):
                yield f"{tag} is out of date"


def _paid_twice(cases: Sequence[Case], model: FaultyModel) -> Iterator[str]:
    calls = [x for case in cases for x in case.log if isinstance(x, e.ModelCalled)]
    recorded = {x.use.reply_tokens for x in calls if not isinstance(x.result, Abstention)}
    if not recorded <= model.answered:
        yield "a call is recorded that the model never answered"
    same = defaultdict(list)
    for number, asked in enumerate(model.requests):
        same[asked.task, asked.prompt].append(number)
    for (task, _), numbers in same.items():
        listings = 2 if task == "Readiness" else 1  # A deferred case is checked for its next list.
        if len(recorded & set(numbers[:-1])) >= listings:
            yield f"a recorded {task} was asked for again"
        answered = [model.requests[n] for n in numbers if n in model.answered]
        if any(later.started < earlier.ended for earlier, later in pairwise(answered)):
            yield f"one {task} was asked for by two processes at once"
