"""Compares what people did, what the model was asked and what Slack shows with the store."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from benchmarks.faults.stories import Story
from benchmarks.faults.world import FaultyModel
from mdt.bot.cards import posts
from mdt.bot.slack.blocks import ROOM, message
from mdt.case import events as e
from mdt.case.outputs import Abstention
from mdt.case.state import Case
from mdt.store.case_index import CaseIndex
from mdt.store.database import Database
from mdt.store.lessons import Lessons
from mdt.store.log import Log
from tests.standins.block_kit import words
from tests.standins.slack import BOT_ID


async def findings(database: Database, stories: Sequence[Story], model: FaultyModel) -> list[str]:
    """Empty if nothing was lost or doubled."""
    log, listed = Log(database), await CaseIndex(database).latest(None, 10**6)
    cases = [await log.load(case.id) for case in listed]
    lessons = Counter([lesson.case_id async for lesson in Lessons(database).every()])
    found = list(_paid_twice(cases, model))
    if lessons != Counter(case.id for case in cases):
        found.append("the lessons are not one for each case")
    for story in stories:
        its = [case for case in cases if case.opened.place.channel == story.channel]
        if story.doing != "done":
            faults = [f"stuck {story.doing}"]
        elif len(its) != (not story.erased):
            faults = [f"{len(its)} cases are stored"]
        else:
            faults = [*_inputs(story, its[0]), *_thread(story, its[0])] if its else [*_left(story)]
        found += [f"story {story.number} ({story.protocol}): {fault}" for fault in faults]
    return found


def _inputs(story: Story, case: Case) -> Iterator[str]:
    said = [event.text.raw for event in case.log if isinstance(event, e.MessagePosted)]
    if sorted(said) != sorted(story.said):
        yield f"{len(said)} replies are stored of {len(story.said)}"
    kinds = Counter(event.kind for event in case.log)
    kinds["read"] = sum(bool(x.record.text) for x in case.log if isinstance(x, e.Read))
    kinds["released"] = sum(x.final for x in case.log if isinstance(x, e.Released))
    once = dict.fromkeys(("released", "signed", "marked", "learned"), 1)
    for kind, wanted in (once | {"alerted": story.emergency, "read": story.file}).items():
        if kinds[kind] != wanted:
            yield f"{kind} {kinds[kind]} times"
    if not 1 <= kinds["requested"] <= story.presses["Record (Word)"]:
        yield f"the record was requested {kinds['requested']} times"


def _thread(story: Story, case: Case) -> Iterator[str]:
    """Every post once, in order, with its last edit made."""
    shown = [
        m for m in story.chat.api.messages[story.channel].values() if m.get("user") != story.user.id
    ]
    tags = [m["files"][0]["name"][5:-5] if "files" in m else m["began_as"] for m in shown]
    wanted = {f"{case.id}-{post.key}": post for post in posts(case, ROOM)}
    for tag in wanted.keys() | tags:
        if tags.count(tag) != (tag in wanted):
            yield f"{tag} is shown {tags.count(tag)} times"
    in_turn = [tag for tag, post in wanted.items() if not post.urgent]
    if [tag for tag in tags if tag in in_turn] != in_turn:
        yield "the posts are not in order"
    for tag, sent in zip(tags, shown, strict=True):
        if (post := wanted.get(tag)) and post.card and not post.record:
            live = [*post.card.banners, *(s.text for s in post.card.sections if s.live)]
            now = words(message(post.card)["blocks"])
            if live and words(sent["blocks"]) != now:
                yield f"{tag} is out of date"


def _left(story: Story) -> Iterator[str]:
    for sent in story.chat.api.messages[story.channel].values():
        blank = words(sent.get("blocks", [])) == "Removed."
        files = [file for file in sent.get("files", ()) if file["id"] in story.chat.api.files]
        if files or (sent.get("bot_id") == BOT_ID and not blank):
            yield "a post is still shown after erasure"


def _paid_twice(cases: Sequence[Case], model: FaultyModel) -> Iterator[str]:
    calls = [x for case in cases for x in case.log if isinstance(x, e.ModelCalled)]
    recorded = {x.use.reply_tokens for x in calls if not isinstance(x.result, Abstention)}
    if not recorded <= model.answered:
        yield "a call is recorded that the model never answered"
    same = defaultdict(list)
    for number, asked in enumerate(model.requests):
        same[asked.task, asked.prompt].append(number)
    for (task, _), numbers in same.items():
        if recorded & set(numbers[:-1]):
            yield f"a recorded {task} was asked for again"
        answered = [model.requests[n] for n in numbers if n in model.answered]
        if any(later.started < earlier.ended for earlier, later in pairwise(answered)):
            yield f"one {task} was asked for by two processes at once"
