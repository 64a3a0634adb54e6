"""What a meeting's thread should show: its list, agenda and minutes. And its two Word files."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from mdt.bot.card import Button, Card, Section, counted, lines, note, sections, split
from mdt.bot.cards.brief import caveats, drug_sections, overview
from mdt.bot.cards.follow_up import lacks, owner_and_day, result_in_words
from mdt.bot.cards.reply import advice, disputes, headline, released_card, signers_note, votes
from mdt.bot.cards.status import progress
from mdt.bot.cards.wording import label, shortened
from mdt.bot.post import STATUS, Post, Priority
from mdt.case import events as e
from mdt.case.outputs import Triage
from mdt.case.state import Case
from mdt.case.topics import OPENING
from mdt.chart.brief import brief_of, has_brief
from mdt.chart.build import chart_of
from mdt.meetings import events as m
from mdt.meetings.actions import current_actions, steps_to_do
from mdt.meetings.agenda import Agenda, Item, Result
from mdt.meetings.meeting import Meeting
from mdt.meetings.times import in_words
from mdt.orchestrator.steps.briefing import quoted_drugs

ICONS: dict[Result, str] = {
    "accepted": "✍️",
    "amended": "✍️",
    "overruled": "✍️",
    "standard care": "☑️",
    "deferred": "↪️",
}
READY = "🟢"
GROUPS = ("decided", "standard care", "deferred", "not reached", "ready", "not ready")
LINE_LENGTHS = (120, 80, 56, 40, 24, 0)
"""Tried in turn, until the list fits one message."""
PAPERS: dict[m.Paper, str] = {"pack": "Pack (Word)", "minutes": "Minutes (Word)"}
NOT_ANONYMOUS = "This file is not de-identified. Erasing a case does not erase a saved copy."

Links = Mapping[int, str]
"""The address of each case's thread."""


@dataclass
class Thread:
    posts: list[Post] = field(default_factory=list)
    files: dict[str, m.Paper] = field(default_factory=dict)
    """The posts that are sent as files, by key."""
    withdrawn: set[str] = field(default_factory=set)
    """The keys of posts that are to be removed, if they were ever sent."""


def thread_of(agenda: Agenda, links: Links, room: int) -> Thread:
    """The list, then what each event has posted, with long cards in parts."""
    meeting = agenda.meeting
    thread = Thread([Post(STATUS, list_card(agenda, links, room))])
    for position, event in enumerate(meeting.log):
        key = f"{event.kind}-{position}"
        card, paper = _posted_for(agenda, links, position, event)
        if not card:
            thread.withdrawn.add(key)
        for index, part in enumerate(split(card, _with_links(room)) if card else ()):
            thread.posts.append(Post(f"{key}+{index}" if index else key, part, Priority.REPLY))
        if paper and isinstance(event, m.Filing) and event.erased == agenda.erased:
            thread.files[f"file-{position}"] = paper
            placeholder = Card(PAPERS[paper], notice=_notice(meeting))
            thread.posts.append(Post(f"file-{position}", placeholder, Priority.REPLY))
        else:
            thread.withdrawn.add(f"file-{position}")
    return thread


def _posted_for(
    agenda: Agenda, links: Links, position: int, event: m.MeetingEvent
) -> tuple[Card | None, m.Paper | None]:
    meeting = agenda.meeting
    cancelled = isinstance(meeting.over, m.Cancelled)
    match event:
        case m.CutOff() if event is meeting.agenda and not cancelled:
            return agenda_card(agenda, links), "pack" if agenda.items else None
        case m.Ended() if agenda.lengths or meeting.present:
            return minutes_card(agenda, links), "minutes"
        case m.PaperRequested():
            return None, event.paper
        case m.Changed():
            plans = (
                x.plan for x in meeting.log[:position] if isinstance(x, m.Scheduled | m.Changed)
            )
            if [*plans][-1].starts != event.plan.starts:
                to = in_words(event.plan.starts, event.plan.timezone)
                return _news(meeting, f"{event.by.name} has moved {event.plan.name} to {to}."), None
        case m.Cancelled():
            text = f"{event.by.name} has cancelled {meeting.plan.name} on {starts(meeting)}."
            return _news(meeting, f"{text} Its cases go to the next meeting."), None
    return None, None


def _news(meeting: Meeting, text: str) -> Card:
    return Card(sections=sections(("", text)), notice=_notice(meeting), broadcast=True)


def _notice(meeting: Meeting) -> str:
    return f"Meeting {meeting.id}"


def _with_links(room: int) -> int:
    """The room for a card of many linked sections, whose layout takes a share of its own."""
    return room * 2 // 3


def starts(meeting: Meeting) -> str:
    return in_words(meeting.plan.starts, meeting.plan.timezone)


def whole_list(agenda: Agenda) -> Card:
    """The list with nothing shortened, for where there is no limit of size."""
    rows = (
        Section(_name(number, item), f"{_icon(item)} {_state_of(item)}")
        for number, item in enumerate(agenda.items, 1)
    )
    return _list_with(agenda, (Section(_tally(agenda), ""), *rows))


def list_card(agenda: Agenda, links: Links, room: int) -> Card:
    """The one card in the open channel. A list too long for a link a case is set as lines."""
    for rows in _layouts(agenda, links):
        card = _list_with(agenda, rows)
        if len(split(card, _with_links(room))) == 1:
            break
    return card


def _list_with(agenda: Agenda, rows: tuple[Section, ...]) -> Card:
    meeting = agenda.meeting
    head = sections((starts(meeting), _state(meeting)), ("", _attendance(meeting)))
    return Card(
        title=meeting.plan.name,
        byline=f"Meeting {meeting.id}{' · weekly' if meeting.repeats else ''}",
        banners=_damage(agenda),
        sections=tuple(replace(section, live=True) for section in (*head, *rows)),
        footer=f"{READY} Its checklist is met." if agenda.items and not meeting.over else "",
        buttons=_buttons(agenda),
        notice=_notice(meeting),
    )


def _layouts(agenda: Agenda, links: Links) -> Iterator[tuple[Section, ...]]:
    numbered, tally = list(enumerate(agenda.items, 1)), _tally(agenda)
    linked = (
        Section(f"{_icon(item)} {_name(n, item, 40)}", _remark(item), links.get(item.case.id, ""))
        for n, item in numbered
    )
    yield Section(tally, ""), *linked
    for length in LINE_LENGTHS:
        rows = (_line(n, item, length) for n, item in numbered)
        yield (Section(tally, lines(rows)),)


def _name(number: int, item: Item, length: int = 200) -> str:
    title = f" · {shortened(item.case.opened.title, length)}" if length else ""
    return f"{number}. Case {item.case.id}{title}"


def _icon(item: Item) -> str:
    if item.result:
        return ICONS[item.result]
    if item.case.open_alerts:
        return "🚨"
    return READY if item.is_ready else "🟠"


def _line(number: int, item: Item, length: int) -> str:
    state = shortened(_remark(item), length // 2) if length else ""
    return f"{_icon(item)} {_name(number, item, length // 2)}{f' — {state}' if state else ''}"


def _remark(item: Item) -> str:
    """How the case stands, or nothing if it is simply ready, so that a phone shows more."""
    if _icon(item) == READY and item.is_open and not item.listing.listed.carried:
        return ""
    return shortened(_state_of(item), 100)


def _state_of(item: Item) -> str:
    if item.result:
        return item.result.capitalize()
    if not item.is_open:
        return "Not reached"
    said = [
        "Possible emergency." if item.case.open_alerts else "",
        f"{item.listing.listed.carried.capitalize()} last time."
        if item.listing.listed.carried
        else "",
        "Not checked yet." if item.checklist is None else lacks(item.checklist) or "Ready.",
    ]
    return " ".join(filter(None, said))


def _tally(agenda: Agenda) -> str:
    if not agenda.items:
        return "No cases are listed."

    def group(item: Item) -> str:
        if item.result:
            return item.result if item.result in ("standard care", "deferred") else "decided"
        if agenda.meeting.over:
            return "not reached"
        return "ready" if item.is_ready else "not ready"

    groups = Counter(map(group, agenda.items))
    counts = ", ".join(f"{groups[name]} {name}" for name in GROUPS if groups[name])
    return f"{counted(len(agenda.items), 'case')}: {counts}"


def _state(meeting: Meeting) -> str:
    match meeting.over:
        case m.Cancelled(by=by):
            return f"🚫 Cancelled by {by.name}."
        case m.Ended():
            return "Ended. Any minutes are in the thread."
    state = f"The list closes {in_words(meeting.plan.cut_off, meeting.plan.timezone)}."
    if meeting.agenda:
        state = "The list has closed. The agenda is in the thread."
    if changed := meeting.changed:
        state += f" Changed by {changed.by.name}, {in_words(changed.at, meeting.plan.timezone)}."
    return state


def _quorum(meeting: Meeting) -> str:
    if not meeting.plan.quorum:
        return ""
    return (
        f"⚠️ No quorum: nobody for {', '.join(meeting.absent)}." if meeting.absent else "✅ Quorum."
    )


def _attendance(meeting: Meeting) -> str:
    if isinstance(meeting.over, m.Cancelled):
        return ""
    if not (meeting.present or meeting.agenda or meeting.over):
        return f"A quorum needs {', '.join(meeting.plan.quorum)}." if meeting.plan.quorum else ""
    return f"{_quorum(meeting)} {len(meeting.present)} present.".strip()


def _damage(agenda: Agenda) -> tuple[str, ...]:
    named = ", ".join(map(str, agenda.damaged))
    return (f"⚠️ Case {named} is listed too, and is damaged in the store.",) if named else ()


def _buttons(agenda: Agenda) -> tuple[Button, ...]:
    meeting = agenda.meeting

    def opening(label: str, action: str) -> Button:
        return Button(label, action, f"{meeting.id}", opens=True)

    if meeting.over:
        ended = isinstance(meeting.over, m.Ended)
        return (Button(PAPERS["minutes"], "minutes", f"{meeting.id}"),) if ended else ()
    add, here = opening("Add cases", "add-cases"), opening("I'm here", "attend")
    more = opening("More…", "manage")
    if not agenda.items:
        return replace(add, style="primary"), here, more
    onward = opening("End the meeting", "end-meeting")
    if any(item.is_open for item in agenda.items):
        onward = opening("Decide next", "decide-next")
    first, *rest = (onward, here, add) if meeting.agenda or meeting.present else (add, here, onward)
    pack = Button(PAPERS["pack"], "pack", f"{meeting.id}")
    return replace(first, style="primary"), *rest, pack, more


def agenda_card(agenda: Agenda, links: Links) -> Card:
    meeting = agenda.meeting

    def row(number: int, item: Item) -> Section:
        late = meeting.agenda and item.listing.listed.at > meeting.agenda.at
        text = (
            f"{item.case.opened.by.name}.{' Added late.' if late else ''} {lacks(item.checklist)}"
        )
        return Section(_name(number, item), text.strip(), links.get(item.case.id, ""), live=True)

    rows = tuple(row(number, item) for number, item in enumerate(agenda.items, 1))
    return Card(
        title=f"Agenda: {meeting.plan.name}",
        byline=starts(meeting),
        sections=rows or (Section("", "No cases are listed.", live=True),),
        notice=f"{_notice(meeting)}: agenda",
        broadcast=bool(rows),
    )


def _summary(agenda: Agenda) -> tuple[Section, ...]:
    """Who was there, the count of cases, and those that have no decision."""
    meeting = agenda.meeting
    people = (
        f"{a.by.name} ({a.specialty})" if a.specialty else a.by.name
        for a in meeting.present.values()
    )
    names = ", ".join(people) or "Nobody recorded their attendance"
    left = ", ".join(str(item.case.id) for item in agenda.items if not item.result)
    head = "Not reached, so listed for the next meeting" if meeting.over else "Not yet decided"
    return sections(
        ("Present", f"{names}. {_quorum(meeting)}".strip()),
        ("", _tally(agenda)),
        (head, f"Case {left}." if left else ""),
    )


def minute(item: Item, in_full: bool) -> Card:
    """What was decided on one case, with its plan if `in_full`, and who is to do what."""
    case, signed = item.case, item.listing.closed
    if not isinstance(signed, e.Signed):
        return note(result_in_words(item))
    reply = case.released[case.rounds[signed.reply - 1].topic].reply
    adopted, steps = signed.decision != "overruled", steps_to_do(case, reply)
    actions = (
        Section("Action", f"{action.assigned.text} ({owner_and_day(action)})")
        for action in current_actions(case, signed.reply).values()
        if steps.get(action.assigned.step) == action.assigned.text
    )
    notes = {"accepted": "Note", "amended": "Amendment", "overruled": "Decision"}
    body = (
        *sections(
            ("", result_in_words(item)),
            ("Recommendation", headline(case, reply) if adopted else ""),
            (notes[signed.decision], signers_note(signed)),
        ),
        *(advice(case, reply) if in_full and adopted else ()),
        *actions,
    )
    return Card(sections=body)


def minutes_card(agenda: Agenda, links: Links) -> Card:
    meeting = agenda.meeting
    rows = (
        Section(
            _name(number, item),
            str(minute(item, in_full=False)),
            links.get(item.case.id, ""),
        )
        for number, item in enumerate(agenda.items, 1)
        if item.result
    )
    return Card(
        title=f"Minutes: {meeting.plan.name}",
        byline=starts(meeting),
        sections=tuple(replace(section, live=True) for section in (*_summary(agenda), *rows)),
        footer="Each case's thread has its plan in full.",
        notice=f"{_notice(meeting)}: minutes",
        broadcast=True,
    )


def minutes_pages(agenda: Agenda) -> list[list[Card]]:
    meeting = agenda.meeting
    head = Card(
        title=f"Minutes: {meeting.plan.name}",
        byline=starts(meeting),
        banners=(
            *([] if meeting.over else ["Draft: the meeting has not ended."]),
            *_damage(agenda),
        ),
        sections=_summary(agenda),
        footer=f"Plans were drafted by AI, and signed as shown. {NOT_ANONYMOUS}",
    )
    cases = (
        replace(minute(item, in_full=True), title=_name(number, item))
        for number, item in enumerate(agenda.items, 1)
        if item.result
    )
    return [[head, *cases]]


def pack_pages(agenda: Agenda, site_rules: Path | None) -> list[list[Card]]:
    """The list, then a page for each case."""
    meeting, numbered = agenda.meeting, list(enumerate(agenda.items, 1))
    quorum = f"A quorum needs {', '.join(meeting.plan.quorum)}." if meeting.plan.quorum else ""
    rows = (Section(_name(number, item, 70), _state_of(item)) for number, item in numbered)
    front = Card(
        title=f"{meeting.plan.name}, {starts(meeting)}",
        byline=f"{_tally(agenda)}. {quorum}".replace("..", ".").strip(),
        banners=_damage(agenda),
        sections=tuple(rows),
        footer=f"Briefs, checklists and drafts are by AI. Clinicians decide. {NOT_ANONYMOUS}",
    )
    return [[front], *(_page(number, item, site_rules) for number, item in numbered)]


def _page(number: int, item: Item, site_rules: Path | None) -> list[Card]:
    """One case. Its story and the dissent are shortened to fit; its drugs and plan never are."""
    case = item.case
    alerts = dict.fromkeys(flag.name for alert in case.open_alerts for flag in alert.flags)
    earlier = [x for x in case.log[: item.listing.position] if isinstance(x, e.Deferred)]
    deferred = earlier[-1].reason if item.listing.listed.carried == "deferred" else ""
    quoted = (
        f"{checked.name.capitalize()}: “{shortened(checked.quote, 110)}”"
        for checked in item.checklist or ()
        if checked.quote
    )
    brief = brief_of(case) if case.drugs and has_brief(case) else None
    emergency = [f"Possible emergency. {', '.join(alerts)}"] if case.open_alerts else []
    facts = Card(
        title=_name(number, item),
        byline=f"Referred by {case.opened.by.name}",
        banners=(*emergency, *(caveats(case, brief) if brief else ())),
        sections=sections(
            ("Question", shortened(case.opened.question.raw, 400)),
            ("Deferred last time", shortened(deferred, 300)),
        )
        + (overview(case, brief) if brief and brief.summary else _outline(case, site_rules))
        + sections(
            ("Not ready", lacks(item.checklist)),
            # A summary says the same, and the page has no room for both.
            ("From the checklist", "" if brief and brief.summary else lines(quoted)),
        ),
    )
    return [facts, _draft(case)]


def _outline(case: Case, site_rules: Path | None) -> tuple[Section, ...]:
    """Triage's line and the chart's drugs, for a case that has no summary of its records."""
    triage = case.output(OPENING, Triage)
    story = triage.summary if triage and triage.summary else case.opened.background.raw
    medicines, allergies = quoted_drugs(chart_of(case), site_rules)
    return *sections(("Brief", shortened(story, 600))), *drug_sections(allergies, medicines)


def _draft(case: Case) -> Card:
    if not (reply := case.reply_in_force):
        return Card("The panel has no draft", sections(("", progress(case))))
    shown, signed = (
        released_card(case, case.released[case.rounds[reply.round - 1].topic]),
        case.signature,
    )
    unseen = f"The panel has not seen {counted(case.unseen, 'reply', 'replies')} in the thread."
    dissent = (*disputes(reply), *sections(("Clinicians' votes", votes(case, reply))))
    return Card(
        title="The panel's draft",
        byline=label(case, reply),
        banners=(*shown.banners, *([unseen] if case.unseen else [])),
        sections=(
            *sections(
                ("Recommendation", headline(case, reply)),
                ("The signer's words", signers_note(signed) if signed else ""),
            ),
            *advice(case, reply),
            *(replace(section, text=shortened(section.text, 500)) for section in dissent),
        ),
    )
