"""The audit trail: who did what and when, with which model. It holds no clinical text."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, get_args

from sqlalchemy import func, insert, select

from mdt.case import events as e
from mdt.case.outputs import Abstention, Cause
from mdt.case.values import Usage, now
from mdt.store.database import Database
from mdt.store.tables import audit

BOOKKEEPING = (
    *(e.Masked, e.Began, e.Polled, e.ContextReduced, e.Rechecked, e.Checked, e.Reacted),
    e.DrugsListed,
)
CLOCK_SKEW = timedelta(hours=1)


@dataclass(frozen=True)
class Action:
    """What a row records. The `what` column holds its text, which `mdt audit` shows as it is."""

    kind: str
    """An event's kind or, for a model call, its task."""
    detail: str = ""
    abstained: Cause | None = None

    def __str__(self) -> str:
        if self.abstained:
            return f"{self.kind}: abstained ({self.abstained})"
        return f"{self.kind}: {self.detail}" if self.detail else self.kind

    @classmethod
    def stored_as(cls, what: str) -> "Action":
        kind, _, detail = what.partition(": ")
        abstentions = (cls(kind, abstained=cause) for cause in get_args(Cause))
        return next((each for each in abstentions if str(each) == what), cls(kind, detail))


def entry(who: str, what: str, case_id: int | None = None) -> dict[str, Any]:
    row = {"at": now().timestamp(), "case_id": case_id, "who": who, "what": what}
    return row | {"model": None, "prompt_version": None} | dict(Usage())


def entries(case_id: int, events: Sequence[e.Event]) -> list[dict[str, Any]]:
    """Returns the rows that the events add to the trail."""
    rows = []
    for event in events:
        if not isinstance(event, BOOKKEEPING):
            rows.append(_entry(case_id, event))
        if isinstance(event, e.Signed):
            rows += [entry(event.by.id, "released a hold", case_id) for _ in event.released]
    return rows


def _entry(case_id: int, event: e.Event) -> dict[str, Any]:
    by = getattr(event, "by", None)
    row = entry(by.id if by else "mdt", str(_action(event)), case_id)
    if isinstance(event, e.ModelCalled):
        row |= {"who": event.seat.id, "model": event.model, "prompt_version": event.prompt_version}
    if isinstance(event, e.ModelCalled | e.Discarded):
        row |= dict(event.use)
    return row


def _action(event: e.Event) -> Action:
    match event:
        case e.ModelCalled(result=Abstention(cause=cause)):
            return Action(event.task.lower(), abstained=cause)
        case e.ModelCalled():
            return Action(event.task.lower())
        case e.Released():
            return Action(event.kind, event.reply.verdict)
        case e.Signed():
            return Action(event.kind, event.decision)
        case e.OutcomeRecorded():
            return Action(event.kind, event.verdict)
        case e.Filed() if event.problem:
            return Action(event.kind, "failed")
        case e.Fetched():
            return Action(event.kind, event.request.tool)
    return Action(event.kind)


@dataclass(frozen=True)
class Audit:
    database: Database

    async def note(self, who: str, what: str, case_id: int | None = None, calls: int = 0) -> None:
        async with self.database.write() as sql:
            await sql.execute(insert(audit), entry(who, what, case_id) | {"calls": calls})

    async def latest(self, case_id: int | None, limit: int) -> list[dict[str, Any]]:
        query = select(audit).order_by(audit.c.id.desc()).limit(limit)
        rows = await self.database.read(
            query.where(audit.c.case_id == case_id) if case_id else query
        )
        return [
            row._asdict()
            | {"at": datetime.fromtimestamp(row.at, UTC).isoformat(timespec="seconds")}
            for row in reversed(rows)
        ]

    async def last_id(self) -> int:
        [(found,)] = await self.database.read(select(func.max(audit.c.id)))
        return int(found or 0)

    async def use(self, since: datetime, until: datetime | None = None) -> Usage:
        """Adds up the model calls of a period. Rows that a fast clock dated later are left out."""
        totals = (
            func.coalesce(func.sum(audit.c[name]), 0).label(name) for name in Usage.model_fields
        )
        until = until or now() + CLOCK_SKEW
        period = audit.c.at >= since.timestamp(), audit.c.at < until.timestamp()
        [row] = await self.database.read(select(*totals).where(*period))
        return Usage(**row._asdict())
