"""The audit trail: who did what and when, with which model. It holds no clinical text."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import func, insert, select

from mdt.case import events as e
from mdt.case.outputs import Abstention
from mdt.case.values import Usage, now
from mdt.store.database import Database
from mdt.store.tables import audit

BOOKKEEPING = (e.Masked, e.Began, e.Polled, e.ContextReduced, e.Rechecked)


def entry(who: str, what: str, case_id: int | None = None) -> dict[str, Any]:
    row = {"at": now().timestamp(), "case_id": case_id, "who": who, "what": what}
    return row | {"model": None, "prompt_version": None} | dict(Usage())


def entries(case_id: int, events: Sequence[e.Event]) -> list[dict[str, Any]]:
    return [_entry(case_id, event) for event in events if not isinstance(event, BOOKKEEPING)]


def _entry(case_id: int, event: e.Event) -> dict[str, Any]:
    by = getattr(event, "by", None)
    row = entry(by.id if by else "mdt", event.kind, case_id)
    match event:
        case e.ModelCalled(result=result):
            failed = f": abstained ({result.cause})" if isinstance(result, Abstention) else ""
            row |= {"who": event.seat.id, "what": event.task.lower() + failed, **dict(event.use)}
            row |= {"model": event.model, "prompt_version": event.prompt_version}
        case e.Discarded():
            row |= dict(event.use)
        case e.Released():
            row["what"] = f"released: {event.reply.verdict}"
        case e.Signed():
            row["what"] = f"signed: {event.decision}"
        case e.OutcomeRecorded():
            row["what"] = f"marked: {event.verdict}"
        case e.Fetched():
            row["what"] = f"fetched: {event.request.tool}"
    return row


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

    async def use(self, since: datetime, until: datetime | None = None) -> Usage:
        totals = (
            func.coalesce(func.sum(audit.c[name]), 0).label(name) for name in Usage.model_fields
        )
        query = select(*totals).where(audit.c.at >= since.timestamp())
        [row] = await self.database.read(
            query.where(audit.c.at < until.timestamp()) if until else query
        )
        return Usage(**row._asdict())
