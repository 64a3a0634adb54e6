"""The event log: the only writer of a case."""

import asyncio
import secrets
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import partial
from weakref import WeakValueDictionary

from sqlalchemy import ColumnElement, delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from mdt.case.events import Alerted, Event
from mdt.case.fold import fold
from mdt.case.outcomes import lesson
from mdt.case.state import Case
from mdt.case.values import Person
from mdt.store import tables as t
from mdt.store.audit import entries, entry
from mdt.store.case_index import TOMBSTONE, case_row, storable
from mdt.store.claims import Claims
from mdt.store.database import Database
from mdt.store.errors import CaseNotFound as CaseNotFound
from mdt.store.errors import StoreUnavailable
from mdt.store.lessons import lesson_row
from mdt.store.meetings import index_case, unindex_case
from mdt.store.reader import Reader, serialised
from mdt.store.site_state import LAST_ERASURE, put
from mdt.store.watermark import WAYS_ON, Mark

OPTIMISTIC_TRIES = 3
"""After so many are overtaken by another process, the next is made within the transaction."""

DECIDING = ThreadPoolExecutor(thread_name_prefix="deciding")
"""Threads of their own, so that a reply does not queue behind new cases that are being masked."""

Decide = Callable[[Case], Sequence[Event]]


class _Conflict(Exception):
    pass


class Log:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._reader = Reader()
        self._told: dict[int, int] = {}
        self._deciding = WeakValueDictionary[int, asyncio.Lock]()
        self._opening = asyncio.Lock()
        """New cases queue apart, so that a burst of them does not hold up an alert's write."""
        self.claims = Claims(database)
        self.listeners: list[Callable[[int, bool], None]] = []
        """Told of each append: the case's id, and whether the team itself made it."""

    async def open(self, events: Sequence[Event], key: str | None = None) -> Case:
        """Starts a case. With a key seen before, returns the case that it started."""
        events, bodies = zip(*map(serialised, events), strict=True)
        is_urgent = any(isinstance(event, Alerted) for event in events)
        async with nullcontext() if is_urgent else self._opening, self._database.write() as sql:
            if earlier := await _seen(sql, key):
                return await self._reader.load(sql, earlier)
            row = insert(t.cases).values(case_row(fold(0, events))).returning(t.cases.c.id)
            case = fold((await sql.execute(row)).scalar_one(), events)
            if case.id <= self._database.watermark.read().case:
                name = self._database.engine.name
                raise StoreUnavailable(f"{name} has lost case {case.id} while in use. {WAYS_ON}")
            mark = await _store(sql, case, bodies)
            await _note(sql, key, case.id)
        self._announce(case, mark, background=False)
        return case

    async def append(
        self, case_id: int, decide: Decide, key: str | None = None, background: bool = False
    ) -> Case:
        """Appends what `decide` makes of the case as it is now, with no other writer in between.

        An input whose key has been seen is not handled again.
        """
        if background and (deciding := self._deciding.get(case_id)):
            async with deciding:  # Or a busy team could keep a person's message out for ever.
                pass
        async with self._database.write(storable(case_id), background=background) as sql:
            if background:
                await self.claims.confirm(sql, case_id)
            before = await self._reader.load(sql, case_id)
            if await _seen(sql, key):
                return before
            events = decide(before)
            await _note(sql, key, case_id)  # With no event too, so a redelivery is ignored.
            if not events:
                return before
            events, bodies = zip(*map(serialised, events), strict=True)
            case = fold(case_id, [*before.log, *events])
            await sql.execute(update(t.cases).where(_is(case_id)), case_row(case))
            mark = await _store(sql, case, bodies)
            if (learned := lesson(case)) != lesson(before):
                await self._drop_lesson(sql, case_id)
                if learned:
                    await sql.execute(insert(t.lessons), lesson_row(learned))
        self._announce(case, mark, background)
        return case

    async def append_optimistic(self, case_id: int, decide: Decide, key: str | None = None) -> Case:
        """`append` for a slow `decide`, which runs on a thread and holds up no other case.

        It runs again if the case changes meanwhile.
        """
        with self._database.taking_input():
            return await self._append_in_turn(case_id, decide, key)

    async def _append_in_turn(self, case_id: int, decide: Decide, key: str | None) -> Case:
        async with self._deciding.setdefault(case_id, asyncio.Lock()):
            for _ in range(OPTIMISTIC_TRIES):
                read = await self.load(case_id)
                if key and await self.has_seen(key):
                    return read
                events = await asyncio.get_running_loop().run_in_executor(DECIDING, decide, read)
                with suppress(_Conflict):
                    return await self.append(case_id, partial(_unchanged, read, events), key)
            return await self.append(case_id, decide, key)

    async def load(self, case_id: int) -> Case:
        async with self._database.connect() as sql:
            return await self._reader.load(sql, case_id)

    async def has_seen(self, key: str) -> bool:
        async with self._database.connect() as sql:
            return bool(await _seen(sql, key))

    async def erase(self, case_id: int, by: Person, quietly: bool = False) -> None:
        """Deletes the events and the lesson, without reading them, since they may be damaged.

        The case's row stays, blank, as a tombstone. Done quietly, it leaves the posts to the sweep.
        """
        async with self._database.write(storable(case_id)) as sql:
            await self._reader.length(sql, case_id)
            await unindex_case(sql, case_id)
            await self._drop_lesson(sql, case_id)
            await sql.execute(delete(t.events).where(t.events.c.case_id == case_id))
            await sql.execute(update(t.cases).where(_is(case_id)), TOMBSTONE)
            noted = await _audit(sql, [entry(by.id, "erased", case_id)])
            await put(sql, LAST_ERASURE, secrets.token_hex(8))
        self._database.watermark.raise_to(Mark(audit=noted))
        self._reader.forget(case_id)
        for listener in () if quietly else self.listeners:
            listener(case_id, False)

    def news(self, lengths: Mapping[int, int]) -> set[int]:
        """Returns those of the cases that listeners have not been told of at this length."""
        changed = {id for id, length in lengths.items() if self._told.get(id) != length}
        self._told = dict(lengths)
        return changed

    async def mark_advanced(self, case_id: int, length: int) -> None:
        """Notes that nothing is due, unless the case has grown meanwhile."""
        await self._clear("to_advance", case_id, length)

    async def mark_shown(self, case_id: int, length: int) -> None:
        await self._clear("to_show", case_id, length)

    async def _clear(self, flag: str, case_id: int, length: int) -> None:
        unchanged = update(t.cases).where(_is(case_id), t.cases.c.length == length)
        async with self._database.write(case_id, background=True) as sql:
            await sql.execute(unchanged.values({flag: False}))

    async def _drop_lesson(self, sql: AsyncConnection, case_id: int) -> None:
        await self._database.engine.lock_site(sql)  # Indexes rely on serials arriving in order.
        await sql.execute(delete(t.lessons).where(t.lessons.c.case_id == case_id))

    def _announce(self, case: Case, mark: Mark, background: bool) -> None:
        self._database.watermark.raise_to(mark)
        self._reader.remember(case.id, case.log)
        self._told[case.id] = len(case.log)
        for listener in self.listeners:
            listener(case.id, background)


async def _store(sql: AsyncConnection, case: Case, bodies: Sequence[str]) -> Mark:
    """Inserts the case's newest events and their audit rows, and returns the store's new mark."""
    first = len(case.log) - len(bodies)
    rows = [
        {"case_id": case.id, "position": position, "body": body}
        for position, body in enumerate(bodies, first)
    ]
    await sql.execute(insert(t.events), rows)
    await index_case(sql, case)
    noted = await _audit(sql, entries(case.id, case.log[first:]))
    return Mark(case=case.id, opened_at=case.opened.at.timestamp(), audit=noted)


async def _audit(sql: AsyncConnection, rows: Sequence[Mapping[str, object]]) -> int:
    """Inserts rows of the audit trail, and returns the last one's id, or 0 if there are none."""
    return max(await sql.scalars(insert(t.audit).returning(t.audit.c.id), rows)) if rows else 0


def _unchanged(read: Case, events: Sequence[Event], case: Case) -> Sequence[Event]:
    if len(case.log) != len(read.log):
        raise _Conflict
    return events


def _is(case_id: int) -> ColumnElement[bool]:
    return t.cases.c.id == case_id


async def _seen(sql: AsyncConnection, key: str | None) -> int | None:
    query = select(t.inputs.c.case_id).where(t.inputs.c.key == key)
    return await sql.scalar(query) if key else None


async def _note(sql: AsyncConnection, key: str | None, case_id: int) -> None:
    if key:
        await sql.execute(insert(t.inputs), {"key": key, "case_id": case_id})
