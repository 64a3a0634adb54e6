"""The index of cases: one row each, for lists and for finding unfinished work."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from itertools import takewhile
from math import inf
from typing import Any

from sqlalchemy import ColumnElement, func, select

from mdt.backoff import Backoff
from mdt.case.events import Halted, HoldCause, Released
from mdt.case.outcomes import verdict
from mdt.case.state import Case
from mdt.case.values import Place, now
from mdt.store.database import Database
from mdt.store.errors import CaseNotFound
from mdt.store.tables import cases, posts

ANSWERED = ("agreed", "majority", "no_consensus")
LARGEST_ID = 2**31 - 1
RETRIES = Backoff(first=15, longest=900)


@dataclass(frozen=True)
class Listed:
    id: int
    platform: str
    channel: str
    opened_by: str
    opened_at: float
    title: str
    protocol: str
    status: str
    answer: str | None
    rounds: int
    signed: str | None
    outcome: str | None

    @property
    def place(self) -> Place:
        return Place(platform=self.platform, channel=self.channel)


@dataclass(frozen=True)
class Thread:
    case_id: int
    channel: str
    ref: str
    opened_at: float
    updated_at: float
    unfinished: bool


def storable(case_id: int) -> int:
    """Clamps a typed number to what a column can hold. No case has either extreme."""
    return min(max(case_id, 0), LARGEST_ID)


@dataclass(frozen=True)
class CaseIndex:
    database: Database
    _retries: dict[tuple[int, float], float] = field(default_factory=dict)
    """For each case and its `retry_at`, that moment by the monotonic clock."""

    async def get(self, case_id: int) -> Listed | None:
        """Returns the case's row. This is the one look-up that also finds a tombstone."""
        return next(iter(await self._list(cases.c.id == storable(case_id))), None)

    async def existing(self, case_id: int) -> Listed:
        """Returns the row of a case, even a damaged one. Raises CaseNotFound if it is erased."""
        if not (listed := await self.get(case_id)):
            raise CaseNotFound(f"There is no case {case_id}.")
        if listed.status == "erased":
            raise CaseNotFound(f"Case {case_id} has been erased.")
        return listed

    async def latest(self, place: Place | None, limit: int) -> list[Listed]:
        return await self._list(cases.c.length > 0, *_at(place), limit=limit)

    async def unfinished_of(
        self, person: str, channels: Collection[str], limit: int
    ) -> list[Listed]:
        """Returns a person's cases in these channels that lack a reply, signature or outcome."""
        done = cases.c.signed.is_not(None) & cases.c.outcome.is_not(None)
        live = cases.c.status.not_in(("erased", "stopped"))
        mine = cases.c.opened_by == person, cases.c.channel.in_(channels)
        return await self._list(*mine, live, ~done, limit=limit)

    async def awaiting_outcome(self, place: Place, limit: int) -> list[Listed]:
        waiting = cases.c.status.in_(ANSWERED), cases.c.outcome.is_(None)
        return await self._list(*_at(place), *waiting, limit=limit)

    async def record(self, place: Place) -> dict[tuple[str, str | None], int]:
        """Counts how many answered cases there are of each status and outcome."""
        columns = cases.c.status, cases.c.outcome
        query = select(*columns, func.count()).where(*_at(place), cases.c.status.in_(ANSWERED))
        rows = await self.database.read(query.group_by(*columns))
        return {(status, result): n for status, result, n in rows}

    async def places(self, platforms: Collection[str]) -> list[Place]:
        query = select(cases.c.platform, cases.c.channel).where(cases.c.platform.in_(platforms))
        return [Place(platform=p, channel=c) for p, c in await self.database.read(query.distinct())]

    async def live_threads(self, platform: str, root_key: str, since: datetime) -> list[Thread]:
        """Returns the threads of cases that have changed lately, are unfinished or are waiting."""
        c = cases.c
        live = (c.updated_at >= since.timestamp()) | (c.status == "waiting") | c.to_advance
        rows = await self.database.read(
            select(c.id, c.channel, posts.c.ref, c.opened_at, c.updated_at, c.to_advance)
            .join(posts, (posts.c.case_id == c.id) & (posts.c.key == root_key))
            .where(live, c.platform == platform, c.length > 0, posts.c.ref.is_not(None))
        )
        return [Thread(*row) for row in rows]

    async def untouched_since(self, seconds: float) -> list[int]:
        return list(await self._lengths(cases.c.updated_at < seconds, cases.c.length > 0))

    async def to_advance(self, platforms: Collection[str]) -> dict[int, int]:
        """Returns the cases that may have a step due, each with the length of its log."""
        return await self._lengths(cases.c.to_advance, _on(platforms))

    async def to_show(self, platforms: Collection[str]) -> dict[int, int]:
        """Returns the cases whose threads may be out of date, each with the length of its log.

        Of erased cases it gives only each channel's newest, as retention can leave thousands.
        """
        due, erased = (cases.c.to_show, _on(platforms)), cases.c.length == 0
        newest = select(func.max(cases.c.id)).where(*due, erased).group_by(cases.c.channel)
        return await self._lengths(*due, ~erased | cases.c.id.in_(newest.correlate(None)))

    async def held(
        self, platforms: Collection[str], but: Collection[HoldCause] = ()
    ) -> dict[int, int]:
        """Returns the cases that are held for any cause but these.

        A row from before causes were stored matches none, and gets one when its case is next run.
        """
        return await self._lengths(cases.c.held > "", cases.c.held.not_in(but), _on(platforms))

    async def to_retry(self, platforms: Collection[str]) -> list[int]:
        """Returns the cases whose wait is over by either clock, so setting one back stalls none."""
        query = select(cases.c.id, cases.c.retry_at, cases.c.updated_at)
        rows = await self.database.read(query.where(cases.c.retry_at > 0, _on(platforms)))
        wall, monotonic, known = now().timestamp(), time.monotonic(), dict(self._retries)
        self._retries.clear()
        for id, at, updated in rows:
            wait = min(at - max(wall, updated), RETRIES.longest)
            self._retries[id, at] = min(monotonic + wait, known.get((id, at), inf))
        return sorted(id for (id, _), due in self._retries.items() if due <= monotonic)

    async def _lengths(self, *conditions: ColumnElement[bool]) -> dict[int, int]:
        rows = await self.database.read(select(cases.c.id, cases.c.length).where(*conditions))
        return dict(sorted((id, length) for id, length in rows))

    async def _list(self, *conditions: ColumnElement[bool], limit: int = 1) -> list[Listed]:
        columns = [cases.c[name] for name in Listed.__dataclass_fields__]
        query = select(*columns).where(*conditions).order_by(cases.c.id.desc()).limit(limit)
        return [Listed(*row) for row in await self.database.read(query)]


def _on(platforms: Collection[str]) -> ColumnElement[bool]:
    """Filters by platform, in a way that keeps planners off the index that holds every case."""
    return cases.c.platform.concat("").in_(platforms)


def _at(place: Place | None) -> list[ColumnElement[bool]]:
    return [cases.c.platform == place.platform, cases.c.channel == place.channel] if place else []


TOMBSTONE = {
    "length": 0,
    "title": "",
    "status": "erased",
    "answer": None,
    "outcome": None,
    "retry_at": None,
    "held": None,
    "to_advance": False,
    "to_show": True,
}


def case_row(case: Case) -> dict[str, Any]:
    opened, reply = case.opened, case.current_reply
    return {
        "platform": opened.place.platform,
        "channel": opened.place.channel,
        "opened_by": opened.by.id,
        "opened_at": opened.at.timestamp(),
        "updated_at": case.log[-1].at.timestamp(),
        "length": len(case.log),
        "title": opened.title,
        "protocol": case.config.protocol,
        "status": case.status,
        "answer": reply.answer if reply else None,
        "rounds": len(case.rounds),
        "signed": case.signature.decision if case.signature else None,
        "outcome": verdict(case),
        "retry_at": _retry_at(case),
        "held": case.hold_cause or ("unknown" if case.held else None),
        "to_advance": True,
        "to_show": True,
    }


def _retry_at(case: Case) -> float | None:
    """Returns when to try a case again after an outage. Each wait is twice the one before."""
    if not (isinstance(case.halt, Halted) and case.halt.outage):
        return None
    lately = takewhile(lambda event: not isinstance(event, Released), reversed(case.log))
    outages = max(sum(isinstance(event, Halted) and event.outage for event in lately), 1)
    return case.halt.at.timestamp() + RETRIES.after(outages)
