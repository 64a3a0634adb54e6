"""Making, changing, attending and ending a meeting, and putting cases on its list."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TypeVar
from zoneinfo import ZoneInfo

from mdt.bot.card import Button, Card, Field, Form, Mistake, Section, counted, lines, sections
from mdt.bot.cards.meeting import list_card, starts
from mdt.bot.cards.wording import shortened, ticket
from mdt.bot.channel import File
from mdt.bot.handlers.context import STALE, BotContext, Caller, Press, Response
from mdt.bot.handlers.deciding import named
from mdt.case import events as e
from mdt.case.state import Case
from mdt.case.values import Problem, digest, now
from mdt.meetings import events as m
from mdt.meetings.agenda import MAX_CASES, Item, listed_for, open_listing, result_of
from mdt.meetings.checklists import checklists
from mdt.meetings.meeting import Meeting, cut_off_for
from mdt.meetings.times import at_local_time, in_words, read_day, read_time
from mdt.store.meetings import Decide, MeetingNotFound

T = TypeVar("T")

LONGEST_NAME, LONGEST_SPECIALTY, MAX_QUORUM = 60, 40, 20
MAX_UPCOMING, MAX_DAYS_AHEAD, MAX_CUT_OFF_HOURS = 20, 731, 144
REPEATS = {"once": "Once only", "weekly": "Every week, at this time"}
USUAL, OTHER, ABSENT, NO_MEETING = "usual", "other", "absent", "none"


async def meeting_of(bot: BotContext, press: Press) -> Meeting:
    """The meeting that a press names, if it comes from its channel and any ticket is its own."""
    if not press.part(0).isdecimal():
        raise Problem("Say which meeting, by its number.")
    meeting = await bot.meetings.store.load(press.number(0))
    if meeting.place != press.caller.place:
        raise MeetingNotFound(f"There is no meeting {meeting.id} in this channel.")
    if press.value.partition("#")[2] not in ("", _ticket(meeting).partition("#")[2]):
        raise Problem(STALE)
    return meeting


def not_over(meeting: Meeting) -> Meeting:
    """The meeting. Raises Problem if it has been cancelled or has ended."""
    if not meeting.over:
        return meeting
    what = "was cancelled" if isinstance(meeting.over, m.Cancelled) else "has ended"
    then = f"The next is meeting {meeting.next}." if meeting.next else "Make another."
    raise Problem(f"{meeting.plan.name} on {starts(meeting)} {what}, so nothing changed. {then}")


def _ticket(meeting: Meeting, *parts: object) -> str:
    """A value for a form or a private button, which no other meeting with this number accepts."""
    return ":".join(map(str, [meeting.id, *parts])) + f"#{digest(meeting.scheduled.at.isoformat())}"


def _title(meeting: Meeting) -> str:
    return f"{meeting.plan.name}, {starts(meeting)}"


async def _change(bot: BotContext, press: Press, decide: Decide) -> Meeting:
    """Changes a meeting that is not over."""
    id = (await meeting_of(bot, press)).id
    return await bot.meetings.store.append(id, lambda it: decide(not_over(it)), press.key)


async def show(bot: BotContext, press: Press) -> Response:
    """`/mdt meeting`: the channel's next list, or that of a number, or the form for a new one."""
    place, words = press.caller.place, press.value.lower()
    upcoming = await bot.meetings.store.upcoming(place)
    if words == "new" or not (words or upcoming):
        return await schedule(bot, Press(press.caller))
    meeting = await meeting_of(bot, press) if words else upcoming[0]
    agenda = await bot.meetings.agenda(meeting)
    links = await bot.meetings.links(place, [*agenda.lengths, *(x.thread for x in upcoming)])
    card = list_card(agenda, links, bot.outbox.channels[place.platform].room)
    others = (
        Section(f"Also: {_title(other)}", f"/mdt meeting {other.id}", links.get(other.thread, ""))
        for other in upcoming
        if other.id != meeting.id
    )
    head = replace(card.sections[0], link=links.get(meeting.thread, ""))
    return replace(
        card,
        sections=(head, *card.sections[1:], *others),
        footer="Only you see this copy. Its date leads to the card that is kept up to date.",
        buttons=tuple(replace(button, value=_ticket(meeting)) for button in card.buttons),
    )


async def manage(bot: BotContext, press: Press) -> Response:
    """The buttons that are wanted less often."""
    meeting = not_over(await meeting_of(bot, press))
    actions = {
        "Decide any case": "decide-any",
        "End the meeting": "end-meeting",
        "Move or change": "change-meeting",
        "Cancel it": "cancel-meeting",
        "New meeting": "new-meeting",
    }
    buttons = (Button(*action, _ticket(meeting), opens=True) for action in actions.items())
    return Card(meeting.plan.name, sections(("", starts(meeting))), buttons=tuple(buttons))


def plan_fields(bot: BotContext, zone: ZoneInfo, plan: m.Plan | None = None) -> tuple[Field, ...]:
    """The fields of a meeting's form, filled in from its plan if it has one."""
    repeats, lists = dict(REPEATS), {name: name for name in checklists(bot.meetings.rules_folder)}
    was = {"repeat": "weekly", "cut-off": "24", "checklist": "general"}
    if plan:
        local = plan.starts.astimezone(zone)
        was = {
            "name": plan.name,
            "day": str(local.date()),
            "time": f"{local:%H:%M}",
            "repeat": USUAL if plan.weekly_from else "once",
            "cut-off": f"{plan.cut_off_hours:g}",
            "quorum": ", ".join(plan.quorum),
        }
        if plan.weekly_from:
            usual = plan.weekly_from.astimezone(zone)
            repeats[USUAL] = f"Every week, as before: {usual:%A} at {usual:%H:%M}"
    fields = (
        Field("name", "Name", hint="Such as Lung MDT. Leave out patients' names."),
        Field("day", "Day", "date"),
        Field("time", "Time", hint=f"Such as 14:00, in {zone.key}."),
        Field("repeat", "Repeat", "choice", choices=repeats),
        Field("cut-off", "Hours before it that the list closes"),
        Field("quorum", "Specialties that make a quorum", optional=True, hint="With commas."),
        *([] if plan else [Field("checklist", "Checklist", "choice", choices=lists)]),
    )
    return tuple(replace(field, initial=was.get(field.name, "")) for field in fields)


def _read(press: Press, field: str, reader: Callable[[str], T]) -> T:
    try:
        return reader(press.typed(field))
    except Problem as problem:
        raise Mistake(field, str(problem)) from None


def _read_start(press: Press, zone: ZoneInfo, before: m.Plan | None) -> datetime:
    local = before.starts.astimezone(zone) if before else None
    if before and (press.typed("day"), press.typed("time")) == (f"{local:%F}", f"{local:%H:%M}"):
        return before.starts  # It may have begun, and its quorum can still be changed.
    day = _read(press, "day", lambda text: read_day(text, now().astimezone(zone).date()))
    if (day - now().date()).days > MAX_DAYS_AHEAD:
        raise Mistake("day", "That is over two years ahead. Check the year.")
    moment = _read(press, "time", lambda text: at_local_time(day, read_time(text), zone))
    if moment <= now():
        raise Mistake("time", f"{in_words(moment, zone.key)} has passed. Give a later time.")
    return moment


def _read_plan(bot: BotContext, press: Press, before: m.Plan | None = None) -> m.Plan:
    zone, name = bot.meetings.zone_of(press.caller.place), " ".join(press.typed("name").split())
    if not 0 < len(name) <= LONGEST_NAME:
        raise Mistake("name", f"Give a name of up to {LONGEST_NAME} characters.")
    moment, typed_hours = _read_start(press, zone, before), press.typed("cut-off") or "24"
    hours = float(typed_hours) if re.fullmatch(r"\d{1,3}(\.\d{1,2})?", typed_hours) else None
    if hours is None or hours > MAX_CUT_OFF_HOURS:
        raise Mistake(
            "cut-off", f"Give the cut-off as a number of hours, 0 to {MAX_CUT_OFF_HOURS}."
        )
    named = (" ".join(word.split()) for word in re.split(r"[,;\n]", press.typed("quorum")))
    quorum = tuple({word.casefold(): word for word in named if word}.values())
    if len(quorum) > MAX_QUORUM or any(len(word) > LONGEST_SPECIALTY for word in quorum):
        limits = f"{MAX_QUORUM} specialties of {LONGEST_SPECIALTY} characters"
        raise Mistake("quorum", f"Give up to {limits}, with commas between them.")
    if before:
        checklist, items = before.checklist, before.items
    else:
        known, checklist = checklists(bot.meetings.rules_folder), press.typed("checklist")
        if checklist not in known:
            raise Mistake("checklist", f"Choose a checklist from: {', '.join(known)}.")
        items = known[checklist]
    cut_off = cut_off_for(moment, hours, now())
    if before and (moment, hours) == (before.starts, before.cut_off_hours):
        cut_off = before.cut_off
    weekly_from = {"weekly": moment, USUAL: before.weekly_from if before else None}
    return m.Plan(
        name=name,
        starts=moment,
        cut_off=cut_off,
        timezone=zone.key,
        cut_off_hours=hours,
        weekly_from=weekly_from.get(press.typed("repeat")),
        quorum=quorum,
        checklist=checklist,
        items=items,
    )


async def make_meeting(bot: BotContext, press: Press) -> Meeting:
    """Makes a meeting from the values of its form."""
    place, plan = press.caller.place, _read_plan(bot, press)
    upcoming = await bot.meetings.store.upcoming(place)
    if not (press.key and await bot.log.has_seen(press.key)):
        if same := [
            x for x in upcoming if (x.plan.name, x.plan.starts) == (plan.name, plan.starts)
        ]:
            raise Mistake("name", f"That is meeting {same[0].id} already.")
        if len(upcoming) >= MAX_UPCOMING:
            raise Mistake("name", f"A channel can have {MAX_UPCOMING} meetings ahead. Cancel one.")
    scheduled = m.Scheduled(by=press.caller.person, place=place, plan=plan)
    return await bot.meetings.store.open(scheduled, press.key)


async def schedule(bot: BotContext, press: Press) -> Response:
    if press.values is None:
        fields = plan_fields(bot, bot.meetings.zone_of(press.caller.place))
        return Form("New meeting", "new-meeting", "", fields, "Make the list")
    await make_meeting(bot, press)
    return None


async def change(bot: BotContext, press: Press) -> Response:
    """Moves a meeting, or changes its name, repeat, cut-off or quorum. Its list stays."""
    meeting = not_over(await meeting_of(bot, press))
    if press.values is None:
        fields = plan_fields(bot, bot.meetings.zone_of(meeting.place), meeting.plan)
        intro = "The list is kept. If the time changes, each referrer is told."
        if meeting.next:
            intro += f" The repeat is meeting {meeting.next} already: change that one separately."
        return Form("Change the meeting", "change-meeting", _ticket(meeting), fields, "Save", intro)

    def decide(meeting: Meeting) -> list[m.MeetingEvent]:
        plan = _read_plan(bot, press, meeting.plan)
        return [m.Changed(by=press.caller.person, plan=plan)] if plan != meeting.plan else []

    await _change(bot, press, decide)
    return None


async def cancel(bot: BotContext, press: Press) -> Response:
    if press.values is None:
        meeting = not_over(await meeting_of(bot, press))
        choices = {"once": "This meeting"}
        intro = f"{_title(meeting)}. Its cases go to the next meeting, and referrers are told."
        if meeting.next:
            intro += f" To stop the repeats, cancel meeting {meeting.next} too."
        elif meeting.repeats:
            choices["all"] = "This meeting, and its repeats"
        fields = (Field("which", "Cancel", "choice", initial="once", choices=choices),)
        return Form("Cancel the meeting", "cancel-meeting", _ticket(meeting), fields, "Yes", intro)
    cancelled = m.Cancelled(by=press.caller.person, for_good=press.typed("which") == "all")
    await _change(bot, press, lambda _: [cancelled])
    return None


async def end(bot: BotContext, press: Press) -> Response:
    """Ends a meeting, which posts its minutes and passes on the cases that were not reached."""
    agenda = await bot.meetings.agenda(await meeting_of(bot, press))
    if press.values is None:
        meeting, left = not_over(agenda.meeting), sum(item.is_open for item in agenda.items)
        intro = [f"{_title(meeting)}. This posts the minutes, and cannot be undone."]
        if meeting.plan.starts > now():
            intro.append("⚠️ Its time has not come yet.")
        if left:
            intro.append(f"⚠️ {counted(left, 'undecided case')} will go to the next meeting.")
        sure = Field("sure", "The meeting is", "choice", initial="over", choices={"over": "Over"})
        value = _ticket(meeting)
        return Form("End the meeting", "end-meeting", value, (sure,), "Post minutes", lines(intro))
    await _change(bot, press, lambda _: [m.Ended(by=press.caller.person, erased=agenda.erased)])
    return None


async def attend(bot: BotContext, press: Press) -> Response:
    meeting, me = not_over(await meeting_of(bot, press)), press.caller.person
    choices = {str(number): name for number, name in enumerate(meeting.plan.quorum, 1)}
    if press.values is None:
        earlier = await bot.meetings.store.latest(meeting.place, MAX_UPCOMING)
        mine = (x.present[me.id].specialty for x in reversed(earlier) if me.id in x.present)
        last = next(mine, "") or ""
        known = next((key for key, name in choices.items() if name == last), "")
        choices[OTHER] = "Another specialty"
        if me.id in meeting.present:
            choices[ABSENT] = "I am not there after all"
        chosen = known or (OTHER if last or not meeting.plan.quorum else "")
        fields = (
            Field("specialty", "I am here for", "choice", initial=chosen, choices=choices),
            Field(OTHER, "If another, which", optional=True, initial="" if known else last),
        )
        return Form("Attendance", "attend", _ticket(meeting), fields, "I'm here", _title(meeting))
    chosen, other = press.typed("specialty"), " ".join(press.typed(OTHER).split())
    if chosen not in (*choices, OTHER, ABSENT):
        raise Mistake("specialty", "Choose one.")
    if len(other) > LONGEST_SPECIALTY:
        raise Mistake(OTHER, f"This may have {LONGEST_SPECIALTY} characters. Shorten it.")
    specialty = None if chosen == ABSENT else choices.get(chosen, other)
    await _change(bot, press, lambda _: [m.Attended(by=me, specialty=specialty)])
    return None


async def request_paper(bot: BotContext, press: Press, paper: m.Paper) -> Response:
    """Has the pack or the minutes posted as they now stand."""
    id = (await meeting_of(bot, press)).id
    erased = await bot.meetings.erased(id)
    requested = m.PaperRequested(by=press.caller.person, paper=paper, erased=erased)
    await bot.meetings.store.append(id, lambda _: [requested], press.key)
    return None


async def paper_file(bot: BotContext, press: Press, paper: m.Paper) -> File:
    agenda = await bot.meetings.agenda(meeting := await meeting_of(bot, press))
    return File(f"meeting-{meeting.id}-{paper}.docx", await bot.meetings.paper(agenda, paper))


# The list


def _listing_events(meeting: Meeting, press: Press, case: Case) -> list[e.Event]:
    if listing := open_listing(case):
        if listing.listed.meeting == meeting.id:
            raise Problem(f"Case {case.id} is on this list already.")
        other = f"{listing.listed.name} (meeting {listing.listed.meeting})"
        raise Problem(f"Case {case.id} is listed for {other}. Take it off that list first.")
    before = case.listings.get(meeting.id)
    if before and isinstance(before.closed, e.Signed):
        raise Problem(f"This meeting has dealt with case {case.id} already ({result_of(before)}).")
    return [listed_for(meeting, press.caller.person)]


async def _with_space(bot: BotContext, meeting: Meeting, more: int) -> Meeting:
    if len(await bot.meetings.store.listed(not_over(meeting).id, waiting=True)) + more > MAX_CASES:
        raise Problem(f"A list takes {MAX_CASES} cases. Use another meeting for the rest.")
    return meeting


async def _list(bot: BotContext, press: Press, meeting: Meeting, values: Sequence[str]) -> None:
    """Lists the cases that the values name: all of them or, if one is refused, none."""
    presses = [replace(press, value=v, key=press.key and f"{press.key} {v}") for v in values]
    presses = [p for p in presses if not (p.key and await bot.log.has_seen(p.key))]
    await _with_space(bot, meeting, len(presses))
    for each in presses:
        _listing_events(meeting, press, await bot.case(each))
    for each in presses:
        await bot.change(each, lambda case: _listing_events(meeting, press, case))


async def add_cases(bot: BotContext, press: Press) -> Response:
    meeting = not_over(await meeting_of(bot, press))
    if press.values is None:
        listed = await bot.meetings.store.listed(meeting.id, waiting=True)
        latest = [c for c in await bot.index.latest(meeting.place, 60) if c.id not in listed][:15]
        rows = (f"{case.id}: {shortened(case.title, 60)}" for case in latest)
        intro = lines([f"{_title(meeting)}.", *(["Latest cases:", *rows] if latest else [])])
        field = Field("cases", "Case numbers", hint="Such as 12, 15, 16.")
        return Form("Add cases", "add-cases", _ticket(meeting), (field,), "Add", intro)
    words = re.findall(r"[^\s,;#]+", re.sub(r"(?i)\b(cases?|and)\b", " ", press.typed("cases")))
    if not words or not all(word.isdecimal() and len(word) < 12 for word in words):
        raise Mistake("cases", "Give the cases' numbers, with commas between them.")
    try:
        await _list(bot, press, meeting, list(dict.fromkeys(str(int(word)) for word in words)))
    except Problem as problem:
        raise Mistake("cases", str(problem)) from None
    return None


async def meeting_field(bot: BotContext, caller: Caller) -> Field | None:
    """A choice of the channel's meetings. It starts on the first whose list is still open."""
    if not (upcoming := await bot.meetings.store.upcoming(caller.place)):
        return None
    choices = {
        _ticket(meeting): f"{shortened(meeting.plan.name, 30)}, {starts(meeting)}"
        + (" (late)" if meeting.agenda else "")
        for meeting in upcoming
    }
    first = next((meeting for meeting in upcoming if not meeting.agenda), upcoming[0])
    return Field("meeting", "Meeting", "choice", initial=_ticket(first), choices=choices)


async def with_meetings(bot: BotContext, caller: Caller, form: Form) -> Form:
    """The form for a new case, with a choice of meetings if the channel has any."""
    if not (field := await meeting_field(bot, caller)):
        return form
    choices = {NO_MEETING: "No", **field.choices}
    field = replace(field, label="List it for a meeting", initial=NO_MEETING, choices=choices)
    return replace(form, fields=(*form.fields, field))


async def listing_from_form(bot: BotContext, press: Press) -> list[e.Event]:
    """The event that lists a new case for the meeting that its form chose, if it chose one."""
    if press.typed("meeting") in ("", NO_MEETING):
        return []
    try:
        meeting = await meeting_of(bot, replace(press, value=press.typed("meeting")))
        return [listed_for(await _with_space(bot, meeting, 1), press.caller.person)]
    except Problem as problem:
        raise Mistake("meeting", str(problem)) from None


async def list_case(bot: BotContext, press: Press) -> Response:
    """Lists a case from its own button."""
    case = await bot.case(press)
    if press.values is not None:
        meeting = await meeting_of(bot, replace(press, value=press.typed("meeting")))
        await _list(bot, press, meeting, [press.value])
        return None
    if not (field := await meeting_field(bot, press.caller)):
        raise Problem("This channel has no meeting ahead. Make one with /mdt meeting.")
    return Form("List for a meeting", "list-case", ticket(case), (field,), "List it", named(case))


def on_the_list(case: Case, meeting_id: int) -> Item:
    """The case's place on this meeting's list. Raises Problem unless it awaits a decision there."""
    if not (listing := case.listings.get(meeting_id)):
        raise Problem(f"Case {case.id} is not on the list of meeting {meeting_id}.")
    if (item := Item(case, listing)).is_open:
        return item
    if not listing.closed:
        raise Problem(f"Case {case.id} has gone to a later meeting, so nothing changed.")
    did = {"signed": "decided", "deferred": "deferred", "unlisted": "unlisted"}[listing.closed.kind]
    raise Problem(f"{listing.closed.by.name} has {did} case {case.id} already, so nothing changed.")


async def unlist(bot: BotContext, press: Press) -> Response:
    def decide(case: Case) -> list[e.Event]:
        on_the_list(case, press.number(1))
        return [e.Unlisted(by=press.caller.person, meeting=press.number(1))]

    await bot.change(press, decide)
    return None
