"""Meetings' logs, and the index of the cases' listings and actions."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, bindparam, delete, exists, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from mdt.case.state import Case
from mdt.case.values import Place, Problem
from mdt.meetings import events as m
from mdt.meetings.actions import open_actions, overdue_at, reminders
from mdt.meetings.agenda import result_of, waiting_listing
from mdt.meetings.meeting import Meeting, fold
from mdt.store import tables as t
from mdt.store.audit import entry
from mdt.store.case_index import storable
from mdt.store.database import Database
from mdt.store.engine import SITE
from mdt.store.posts import in_place

Decide = Callable[[Meeting], Sequence[m.MeetingEvent]]


class MeetingNotFound(Problem):
    """There is no such meeting, or retention has erased it."""


@dataclass(frozen=True)
class Meetings:
    """The only writer of a meeting. Its writes are few, so they all take the site's lock."""

    database: Database
    listeners: list[Callable[[int], None]] = field(default_factory=list)
    """Told the id of the thread of each meeting that changes."""

    async def open(self, scheduled: m.Scheduled, key: str | None = None) -> Meeting:
        """Starts a meeting. With a key seen before, or as a second repeat, returns the first."""
        async with self.database.write(SITE) as sql:
            if earlier := await _seen(sql, key):
                return await _load(sql, -earlier)
            before = await _load(sql, scheduled.follows) if scheduled.follows else None
            if before and before.next:
                return await _load(sql, before.next)
            row = insert(t.meetings).values(_row(fold(0, [scheduled]))).returning(t.meetings.c.id)
            meeting = await _store(sql, (await sql.execute(row)).scalar_one(), [], [scheduled], key)
            if before:
                await _store(sql, before.id, before.log, [m.Repeated(meeting=meeting.id)])
        self._announce(meeting, *filter(None, [before]))
        return meeting

    async def append(self, id: int, decide: Decide, key: str | None = None) -> Meeting:
        """Appends what `decide` makes of the meeting as it is now, once for each key."""
        async with self.database.write(SITE) as sql:
            meeting = await _load(sql, id)
            if await _seen(sql, key) or not (events := decide(meeting)):
                return meeting
            meeting = await _store(sql, id, meeting.log, events, key)
        self._announce(meeting)
        return meeting

    async def load(self, id: int) -> Meeting:
        async with self.database.connect() as sql:
            return await _load(sql, id)

    async def place_of(self, id: int) -> Place | None:
        """Returns the meeting's channel, even if it has been erased."""
        rows = await self.database.read(select(t.meetings).where(t.meetings.c.id == id))
        return Place(platform=rows[0].platform, channel=rows[0].channel) if rows else None

    async def upcoming(self, place: Place) -> list[Meeting]:
        """Returns the channel's meetings that are not over, soonest first."""
        return await self._meetings(in_place(t.meetings, place), ~t.meetings.c.over)

    async def latest(self, place: Place | None, limit: int) -> list[Meeting]:
        """Returns the meetings that start last, in the order in which they start."""
        here = [in_place(t.meetings, place)] if place else []
        return await self._meetings(*here, limit=limit)

    async def due(self, platforms: Collection[str], now: datetime) -> list[int]:
        """Returns the meetings that have a duty due, or a case to pass on to another."""
        c, listing = t.meetings.c, t.listings.c
        left = listing.meeting_id == c.id, listing.waiting, c.over | (listing.result == "deferred")
        timed = select(c.id).where(c.due_at <= now.timestamp(), c.platform.in_(platforms))
        query = timed.union(select(c.id).where(*left, c.platform.in_(platforms)))
        return sorted(id for (id,) in await self.database.read(query))

    async def listed(self, id: int, waiting: bool = False) -> dict[int, int]:
        """Returns the cases that were ever on the list, each with its length, or 0 if erased."""
        c = t.listings.c
        query = select(c.case_id, c.length).where(c.meeting_id == id).order_by(c.case_id)
        rows = await self.database.read(query.where(c.waiting) if waiting else query)
        return {row.case_id: row.length for row in rows}

    async def results(self, place: Place, since: datetime, until: datetime) -> dict[str, int]:
        """Counts what the channel's meetings made of their cases in a period."""
        c = t.listings.c
        query = select(c.result, func.count()).join(t.meetings, t.meetings.c.id == c.meeting_id)
        period = c.result_at >= since.timestamp(), c.result_at < until.timestamp()
        query = query.where(in_place(t.meetings, place), *period).group_by(c.result)
        return {row[0]: row[1] for row in await self.database.read(query)}

    async def to_show(self, platforms: Collection[str]) -> dict[int, int]:
        """Returns the threads that may be out of date, each with a number that changes with it."""
        c, listing = t.meetings.c, t.listings.c
        stale = (
            select(c.id).where(c.to_show).union(select(listing.meeting_id).where(listing.to_show))
        )
        lengths = select(func.coalesce(func.sum(listing.length), 0))
        version = c.length + lengths.where(listing.meeting_id == c.id).scalar_subquery()
        query = select(c.id, version).where(c.id.in_(stale), c.platform.in_(platforms))
        return {-id: int(number) for id, number in await self.database.read(query)}

    async def mark_shown(self, id: int, length: int, cases: dict[int, int]) -> None:
        """Notes that the thread shows the meeting and its cases, for those that have not grown."""
        c, listing = t.meetings.c, t.listings.c
        same = listing.case_id == bindparam("case"), listing.length == bindparam("shown")
        clear = update(t.listings).where(listing.meeting_id == id, listing.to_show, *same)
        async with self.database.write(-id, background=True) as sql:
            unchanged = update(t.meetings).where(c.id == id, c.length == length)
            await sql.execute(unchanged.values(to_show=False))
            if shown := [{"case": case, "shown": n} for case, n in sorted(cases.items())]:
                await sql.execute(clear.values(to_show=False), shown)

    async def erase_before(self, moment: datetime, by: str) -> None:
        """Erases the meetings that were over by then, and none of whose cases is left."""
        c, listing = t.meetings.c, t.listings.c
        has_cases = exists().where(listing.meeting_id == c.id, listing.length > 0)
        old = c.over, c.due_at.is_(None), c.starts_at < moment.timestamp(), c.length > 0
        async with self.database.write(SITE) as sql:
            blank = update(t.meetings).where(*old, ~has_cases).values(length=0, to_show=True)
            for id in list(await sql.scalars(blank.returning(c.id))):
                await sql.execute(delete(t.meeting_events).where(_of(id)))
                await sql.execute(insert(t.audit), entry(by, f"meeting {id}: erased"))

    async def with_actions(
        self, owner: str | None = None, place: Place | None = None, overdue: datetime | None = None
    ) -> dict[int, Place]:
        """Returns the cases that have such an open action, with the most pressing first."""
        c = t.actions.c
        columns = c.case_id, t.cases.c.platform, t.cases.c.channel
        query = select(*columns).join(t.cases, t.cases.c.id == c.case_id).order_by(c.overdue_at)
        if owner:
            query = query.where(c.owner == owner)
        if place:
            query = query.where(in_place(t.cases, place))
        if overdue:
            query = query.where(c.overdue_at <= overdue.timestamp())
        rows = await self.database.read(query)
        return {id: Place(platform=platform, channel=channel) for id, platform, channel in rows}

    async def to_remind(self, platforms: Collection[str], now: datetime) -> list[int]:
        c = t.actions.c
        query = select(c.case_id).join(t.cases, t.cases.c.id == c.case_id).distinct()
        due = c.remind_at <= now.timestamp(), t.cases.c.platform.in_(platforms)
        return sorted(id for (id,) in await self.database.read(query.where(*due)))

    async def _meetings(self, *conditions: ColumnElement[bool], limit: int = 100) -> list[Meeting]:
        c = t.meetings.c
        query = select(c.id).where(c.length > 0, *conditions).order_by(c.starts_at.desc(), c.id)
        async with self.database.connect() as sql:
            ids = list(await sql.scalars(query.limit(limit)))
            return [await _load(sql, id) for id in reversed(ids)]

    def _announce(self, *meetings: Meeting) -> None:
        for listener in self.listeners:
            for meeting in meetings:
                listener(meeting.thread)


async def index_case(sql: AsyncConnection, case: Case) -> None:
    """Writes the rows of a case's listings and open actions, in the transaction that changed it."""
    for meeting_id, listing in sorted(case.listings.items()):
        result, c = result_of(listing), t.listings.c
        row = {
            "length": len(case.log),
            "waiting": listing is waiting_listing(case),
            "result": result,
            "result_at": listing.closed.at.timestamp() if result and listing.closed else None,
            "to_show": True,
        }
        own = update(t.listings).where(c.case_id == case.id, c.meeting_id == meeting_id)
        if not (await sql.execute(own, row)).rowcount:
            await sql.execute(
                insert(t.listings), row | {"case_id": case.id, "meeting_id": meeting_id}
            )
    if case.actions:
        await sql.execute(delete(t.actions).where(t.actions.c.case_id == case.id))
    for action in open_actions(case):
        times = (moment.timestamp() for moment in reminders(case, action).values())
        due = {"overdue_at": overdue_at(case, action).timestamp(), "remind_at": next(times, None)}
        key = {"case_id": case.id, "position": action.position}
        await sql.execute(insert(t.actions), key | due | {"owner": action.assigned.owner.id})


async def unindex_case(sql: AsyncConnection, case_id: int) -> None:
    """Takes an erased case out of every list and all actions. Its listings stay, blank."""
    blank = {"length": 0, "waiting": False, "result": None, "result_at": None, "to_show": True}
    await sql.execute(update(t.listings).where(t.listings.c.case_id == case_id), blank)
    await sql.execute(delete(t.actions).where(t.actions.c.case_id == case_id))


async def _load(sql: AsyncConnection, id: int) -> Meeting:
    query = select(t.meeting_events.c.body).where(_of(storable(id))).order_by("position")
    if not (bodies := list(await sql.scalars(query))):
        raise MeetingNotFound(f"There is no meeting {id}.")
    try:
        return fold(id, [_adapter().validate_json(body) for body in bodies])
    except (ValueError, AssertionError):
        raise Problem(f"Meeting {id} is damaged in the store. Restore a backup.") from None


async def _store(
    sql: AsyncConnection,
    id: int,
    log: Sequence[m.MeetingEvent],
    events: Sequence[m.MeetingEvent],
    key: str | None = None,
) -> Meeting:
    meeting = fold(id, [*log, *events])
    await sql.execute(update(t.meetings).where(t.meetings.c.id == id), _row(meeting))
    for position, event in enumerate(events, len(log)):
        row = {"meeting_id": id, "position": position, "body": event.model_dump_json()}
        await sql.execute(insert(t.meeting_events), row)
        by = getattr(event, "by", None)
        await sql.execute(
            insert(t.audit), entry(by.id if by else "mdt", f"meeting {id}: {event.kind}")
        )
    if key:
        await sql.execute(insert(t.inputs), {"key": key, "case_id": meeting.thread})
    return meeting


def _row(meeting: Meeting) -> dict[str, Any]:
    return {
        **dict(meeting.place),
        "starts_at": meeting.plan.starts.timestamp(),
        "length": len(meeting.log),
        "over": meeting.over is not None,
        "due_at": min((due.timestamp() for due in meeting.duties.values()), default=None),
        "to_show": True,
    }


def _of(id: int) -> ColumnElement[bool]:
    return t.meeting_events.c.meeting_id == id


async def _seen(sql: AsyncConnection, key: str | None) -> int | None:
    query = select(t.inputs.c.case_id).where(t.inputs.c.key == key)
    return await sql.scalar(query) if key else None


@cache
def _adapter() -> TypeAdapter[m.MeetingEvent]:
    return TypeAdapter(m.MeetingEvent)
