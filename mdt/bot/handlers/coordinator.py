"""What the bot does for meetings unasked: their threads, cut-offs, repeats and reminders.

Each duty is an event that is stored once, and the outbox posts what the events call for. So a
kill, or a clock that is set back, can neither lose one nor repeat it.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

from mdt.bot.cards.meeting import Links, minutes_pages, pack_pages, thread_of
from mdt.bot.channel import File
from mdt.bot.outbox import Contents, Outbox
from mdt.bot.post import STATUS
from mdt.case import events as e
from mdt.case.state import Case
from mdt.case.values import Person, Place, Problem
from mdt.meetings import events as m
from mdt.meetings.actions import open_actions, reminders
from mdt.meetings.agenda import Agenda, Item, in_order, listed_for, open_listing, waiting_listing
from mdt.meetings.checklists import checklists
from mdt.meetings.meeting import Duty, Meeting, next_plan
from mdt.store.errors import CaseDamaged, CaseNotFound
from mdt.store.log import Log
from mdt.store.meetings import MeetingNotFound, Meetings

logger = logging.getLogger(__name__)

THE_BOT = Person(id="mdt", name="MDT")

Directory = Callable[[Place, str], Awaitable[Person]]
"""Finds a clinician of a channel by their id. It raises Problem for anyone else."""
PAUSE_A_CASE = 0.01
"""Seconds between readings of a list, for each case on it."""


@dataclass(frozen=True)
class Coordinator:
    store: Meetings
    log: Log
    outbox: Outbox
    zone_of: Callable[[Place], ZoneInfo]
    rules_folder: Path | None = None
    directories: dict[str, Directory] = field(default_factory=dict)
    """By platform, for those that are connected."""
    nudged: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when something may have fallen due, so that it does not wait for the next minute."""

    async def agenda(self, meeting: Meeting) -> Agenda:
        lengths, cases, damaged = await self.store.listed(meeting.id), [], []
        for case_id in (id for id, length in lengths.items() if length):
            try:
                cases.append(await self.log.load(case_id))
            except CaseDamaged:
                damaged.append(case_id)
            except CaseNotFound:
                continue
        erased = len(lengths) - len(cases) - len(damaged)
        return Agenda(meeting, in_order(meeting.id, cases), erased, damaged, lengths)

    async def links(self, place: Place, threads: Iterable[int], key: str = STATUS) -> Links:
        """Returns the address of each thread's first post, or of its post with this key."""
        channel, found = self.outbox.channels.get(place.platform), {}
        for id in threads if channel else ():
            sent = await self.outbox.sent.of(id, None if key != STATUS else key)
            if channel and key in sent and (ref := sent[key].ref):
                found[id] = channel.link(place, ref, sent[STATUS].ref if key != STATUS else None)
        return found

    async def paper(self, agenda: Agenda, paper: m.Paper) -> bytes:
        """Returns the pack or the minutes, as a Word file."""
        from mdt.bot.record import word_file

        def write() -> bytes:
            is_pack = paper == "pack"
            pages = pack_pages(agenda, self.rules_folder) if is_pack else minutes_pages(agenda)
            return word_file(f"{agenda.meeting.plan.name}: {paper}", pages)

        return await asyncio.to_thread(write)

    async def show(self, id: int, woken: asyncio.Event) -> None:
        """Brings a meeting's thread up to date. `woken` is set when it or a case on it changes."""
        place = await self.store.place_of(id)
        if not place or not (channel := self.outbox.channels.get(place.platform)):
            return
        lengths: dict[int, int] = {}

        async def file(agenda: Agenda, paper: m.Paper, tag: str) -> File:
            return File(f"{paper}-{tag}.docx", await self.paper(agenda, paper))

        async def read() -> Contents:
            if lengths:  # Cases change in bursts, and each reading loads them all.
                await asyncio.sleep(PAUSE_A_CASE * len(lengths))
                woken.clear()
            try:
                agenda = await self.agenda(meeting := await self.store.load(id))
            except MeetingNotFound:
                lengths.update(await self.store.listed(id))
                return Contents()
            lengths.update(agenda.lengths)
            links = await self.links(place, (item.case.id for item in agenda.items))
            thread = await asyncio.to_thread(thread_of, agenda, links, channel.room)
            files = {key: partial(file, agenda, paper) for key, paper in thread.files.items()}
            by = meeting.scheduled.by
            return Contents(thread.posts, by, files, len(meeting.log), thread.withdrawn)

        shown = await self.outbox.deliver(place, -id, read, woken)
        await self.store.mark_shown(id, shown.version, lengths)

    async def run_due(self, now: datetime) -> None:
        """Does all that is due in the channels that are served. One fault holds up no other."""
        platforms = self.outbox.channels
        for case_id in await self.store.to_remind(platforms, now):
            await self._on_case(case_id, partial(_remind, now))
        for id in await self.store.due(platforms, now):
            try:
                await self.catch_up(id, now)
            except Problem as problem:
                logger.error("meeting %s waits: %s", id, problem)

    async def catch_up(self, id: int, now: datetime, but: Collection[Duty] = ()) -> None:
        """Does a meeting's duties that are due, and passes on the cases that it has left."""
        while True:
            meeting = await self.store.load(id)
            due = (duty for duty, at in meeting.duties.items() if at <= now and duty not in but)
            if not (duty := next(due, None)):
                break
            await self._do(meeting, duty, now)
        for case_id in await self.store.listed(id, waiting=True):
            await self._pass_on(meeting, case_id, now)

    async def under_way(self, case: Case, now: datetime) -> int | None:
        """Returns the meeting that has begun and is waiting to decide this case, if any is."""
        if not (listing := open_listing(case)):
            return None
        meeting = await self.store.load(listing.listed.meeting)
        return meeting.id if meeting.plan.starts <= now and not meeting.over else None

    async def erased(self, id: int) -> int:
        return sum(not length for length in (await self.store.listed(id)).values())

    async def _do(self, meeting: Meeting, duty: Duty, now: datetime) -> None:
        done: m.MeetingEvent
        match duty:
            case "repeat":
                await self._repeat(meeting, now)
                return
            case "agenda":
                done = m.CutOff(erased=await self.erased(meeting.id))
            case "end":
                done = m.Ended(erased=await self.erased(meeting.id))
            case _:
                for case_id in await self.store.listed(meeting.id, waiting=True):
                    await self._on_case(case_id, partial(_tell_referrer, meeting, duty))
                done = m.Announced(about=duty)
        # If someone has changed the meeting meanwhile, its duties are looked at afresh.
        await self.store.append(meeting.id, lambda it: [done] if it.log == meeting.log else [])

    async def _repeat(self, meeting: Meeting, now: datetime) -> Meeting:
        plan = next_plan(meeting.plan, now)
        with suppress(Problem):  # If the site's file has gone bad, last week's checklist serves.
            items = checklists(self.rules_folder).get(plan.checklist, plan.items)
            plan = plan.model_copy(update={"items": items})
        by, place = meeting.scheduled.by, meeting.place
        return await self.store.open(m.Scheduled(by=by, place=place, plan=plan, follows=meeting.id))

    async def _successor(self, meeting: Meeting, now: datetime) -> Meeting | None:
        """The next repeat that is not over or, failing that, the channel's next meeting."""
        later = meeting
        with suppress(MeetingNotFound):  # Retention has erased a repeat.
            while later.repeats or later.next:
                id = later.next or (await self._repeat(later, now)).id
                if not (later := await self.store.load(id)).over:
                    return later
        others = [
            other
            for other in await self.store.upcoming(meeting.place)
            if meeting.over or other.plan.starts > meeting.plan.starts
        ]
        namesakes = (other for other in others if other.plan.name == meeting.plan.name)
        return next(namesakes, others[0] if others else None)

    async def _pass_on(self, meeting: Meeting, case_id: int, now: datetime) -> None:
        """Lists a case that was deferred or not reached for the next meeting, if there is one."""

        def reason(case: Case) -> e.Carried | None:
            listing = waiting_listing(case)
            if not listing or listing.listed.meeting != meeting.id:
                return None
            if listing.closed:
                return "deferred"
            return (listing.listed.carried or "not reached") if meeting.over else None

        with suppress(CaseNotFound, CaseDamaged):
            if reason(await self.log.load(case_id)) and (to := await self._successor(meeting, now)):
                await self.log.append(
                    case_id, lambda c: [listed_for(to, THE_BOT, why)] if (why := reason(c)) else []
                )

    async def _on_case(self, case_id: int, decide: Callable[[Case], list[e.Event]]) -> None:
        with suppress(CaseNotFound, CaseDamaged):
            await self.log.append(case_id, decide)


def _tell_referrer(
    meeting: Meeting, about: Literal["moved", "cancelled", "cut-off"], case: Case
) -> list[e.Event]:
    listing, plan = open_listing(case), meeting.plan
    if not listing or listing.listed.meeting != meeting.id:
        return []
    known = listing.told or listing.listed
    told = e.ReferrerTold(meeting=meeting.id, about=about, starts=plan.starts, cut_off=plan.cut_off)
    if about == "moved":
        return [told] if known.starts != plan.starts else []
    repeated = listing.told and (listing.told.about, known.cut_off) == (about, plan.cut_off)
    return [] if repeated or (about == "cut-off" and Item(case, listing).is_ready) else [told]


def _remind(now: datetime, case: Case) -> list[e.Event]:
    """Reminds each owner. If the bot was away until an action was overdue, it says only that."""
    events: list[e.Event] = []
    for action in open_actions(case):
        if due := [overdue for overdue, at in reminders(case, action).items() if at <= now]:
            events.append(e.Reminded(action=action.position, overdue=due[-1]))
    return events
