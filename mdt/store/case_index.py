"""The register of cases: one row each, for lists and for finding unfinished work."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from typing import Any

from sqlalchemy import ColumnElement, func, select

from mdt.case.events import Halted, Released
from mdt.case.outcomes import verdict
from mdt.case.state import Case
from mdt.case.values import Place, now
from mdt.store.database import Database
from mdt.store.tables import cases

ANSWERED = ("agreed", "majority", "no_consensus")
LARGEST_ID = 2**31 - 1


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


def storable(case_id: int) -> int:
    """A number that no column could hold is just one more that no case has."""
    return min(max(case_id, 0), LARGEST_ID)


@dataclass(frozen=True)
class CaseIndex:
    database: Database

    async def get(self, case_id: int) -> Listed | None:
        """The one look-up that also finds a tombstone."""
        return next(iter(await self._list(cases.c.id == storable(case_id))), None)

    async def latest(self, place: Place | None, limit: int) -> list[Listed]:
        return await self._list(cases.c.length > 0, *_at(place), limit=limit)

    async def unfinished_of(
        self, person: str, channels: Collection[str], limit: int
    ) -> list[Listed]:
        """A person's cases in these channels that still want a reply, a signature or an outcome."""
        done = cases.c.signed.is_not(None) & cases.c.outcome.is_not(None)
        live = cases.c.status.not_in(("erased", "stopped"))
        mine = cases.c.opened_by == person, cases.c.channel.in_(channels)
        return await self._list(*mine, live, ~done, limit=limit)

    async def awaiting_outcome(self, place: Place, limit: int) -> list[Listed]:
        waiting = cases.c.status.in_(ANSWERED), cases.c.outcome.is_(None)
        return await self._list(*_at(place), *waiting, limit=limit)

    async def record(self, place: Place) -> dict[tuple[str, str | None], int]:
        """How many answered cases there are of each status and outcome."""
        columns = cases.c.status, cases.c.outcome
        query = select(*columns, func.count()).where(*_at(place), cases.c.status.in_(ANSWERED))
        rows = await self.database.read(query.group_by(*columns))
        return {(status, result): n for status, result, n in rows}

    async def places(self, platforms: Collection[str]) -> list[Place]:
        query = select(cases.c.platform, cases.c.channel).where(cases.c.platform.in_(platforms))
        return [Place(platform=p, channel=c) for p, c in await self.database.read(query.distinct())]

    async def live(self, platform: str, since: datetime) -> list[int]:
        """The cases that have changed lately, or wait for someone however long it takes."""
        recent = (cases.c.updated_at >= since.timestamp()) | (cases.c.status == "waiting")
        return await self._ids(cases.c.platform == platform, recent, cases.c.length > 0)

    async def untouched_since(self, since: datetime) -> list[int]:
        return await self._ids(cases.c.updated_at < since.timestamp(), cases.c.length > 0)

    async def to_advance(self, platforms: Collection[str]) -> dict[int, int]:
        """Here and below, with the length of each one's log."""
        return await self._lengths(cases.c.to_advance, _on(platforms))

    async def to_show(self, platforms: Collection[str]) -> dict[int, int]:
        """Of erased cases, only each channel's newest: retention can leave thousands at once."""
        due, erased = (cases.c.to_show, _on(platforms)), cases.c.length == 0
        newest = select(func.max(cases.c.id)).where(*due, erased).group_by(cases.c.channel)
        return await self._lengths(*due, ~erased | cases.c.id.in_(newest.correlate(None)))

    async def held(self, platforms: Collection[str], but: Collection[str] = ()) -> dict[int, int]:
        """The cases that are held for any reason but these."""
        return await self._lengths(cases.c.held > "", cases.c.held.not_in(but), _on(platforms))

    async def to_retry(self, platforms: Collection[str]) -> list[int]:
        return await self._ids(cases.c.retry_at <= now().timestamp(), _on(platforms))

    async def _ids(self, *conditions: ColumnElement[bool]) -> list[int]:
        return list(await self._lengths(*conditions))

    async def _lengths(self, *conditions: ColumnElement[bool]) -> dict[int, int]:
        rows = await self.database.read(select(cases.c.id, cases.c.length).where(*conditions))
        return dict(sorted((id, length) for id, length in rows))

    async def _list(self, *conditions: ColumnElement[bool], limit: int = 1) -> list[Listed]:
        columns = [cases.c[name] for name in Listed.__dataclass_fields__]
        query = select(*columns).where(*conditions).order_by(cases.c.id.desc()).limit(limit)
        return [Listed(*row) for row in await self.database.read(query)]


def _on(platforms: Collection[str]) -> ColumnElement[bool]:
    """Written so that no planner takes the index by channel, which holds every case there is."""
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
FIRST_RETRY, LONGEST_RETRY = 15, 900


def case_row(case: Case) -> dict[str, Any]:
    opened, reply = case.opened, case.current_reply
    return {
        "platform": opened.place.platform,
        "channel": opened.place.channel,
        "opened_by": opened.by.id,
        "opened_at": opened.at.timestamp(),
        "updated_at": case.log[-1].at.timestamp(),
        "length": len(case.log),
        "title": _plain(opened.title),
        "protocol": case.config.protocol,
        "status": case.status,
        "answer": reply.answer and _plain(reply.answer) if reply else None,
        "rounds": len(case.rounds),
        "signed": case.signature.decision if case.signature else None,
        "outcome": verdict(case),
        "retry_at": _retry_at(case),
        "held": case.held or None,
        "to_advance": True,
        "to_show": True,
    }


def _plain(text: str) -> str:
    return text.replace("\0", " ")  # Postgres cannot hold it. In the log, JSON escapes it.


def _retry_at(case: Case) -> float | None:
    """In an outage, each wait is twice the one before."""
    if not (isinstance(case.halt, Halted) and case.halt.outage):
        return None
    lately = takewhile(lambda event: not isinstance(event, Released), reversed(case.log))
    outages = max(sum(isinstance(event, Halted) and event.outage for event in lately), 1)
    return case.halt.at.timestamp() + min(FIRST_RETRY << (outages - 1), LONGEST_RETRY)
