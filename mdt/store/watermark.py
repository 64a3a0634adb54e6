"""A note, kept outside the store, of how far the store has got.

An emptied, cut or replaced store is sound in itself, so only this can show what it has lost.
"""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from mdt.case.values import Value
from mdt.store.tables import audit, cases

WAYS_ON = (
    "Stop the bot, and restore the latest backup (on SQLite: mdt restore FILE --replace). "
    "To go on with the store as it is, run: mdt accept-store"
)


class Mark(Value):
    """The newest case, and the newest row of the audit trail. Neither is ever deleted."""

    case: int = 0
    opened_at: float = 0
    audit: int = 0

    @classmethod
    async def of(cls, sql: AsyncConnection) -> "Mark":
        newest = select(cases.c.id, cases.c.opened_at).order_by(cases.c.id.desc()).limit(1)
        case, opened_at = (await sql.execute(newest)).first() or (0, 0)
        last_row = await sql.scalar(select(func.max(audit.c.id)))
        return cls(case=case, opened_at=opened_at, audit=last_row or 0)

    async def loss(self, sql: AsyncConnection) -> str | None:
        """Says what the store has lost since this mark was made, if anything."""
        present = await Mark.of(sql)
        if present.case < self.case:
            return f"has lost cases: it had reached case {self.case}, and ends at {present.case}"
        opened_at = await sql.scalar(select(cases.c.opened_at).where(cases.c.id == self.case))
        if self.case and opened_at != self.opened_at:
            return f"has been replaced: its case {self.case} is not the one that was opened here"
        if present.audit < self.audit:
            return f"has lost its latest changes ({self.audit - present.audit} in the audit trail)"
        return None


@dataclass(frozen=True)
class Watermark:
    """It is written after a commit, so it can fall behind the store and never gets ahead."""

    file: Path

    def read(self) -> Mark:
        try:
            return Mark.model_validate_json(self.file.read_bytes())
        except (OSError, ValueError):
            return Mark()

    def raise_to(self, mark: Mark) -> None:
        before = self.read()
        newer = mark if mark.case > before.case else before
        after = newer.model_copy(update={"audit": max(mark.audit, before.audit)})
        if after != before:
            with suppress(OSError):  # What it notes has been stored, and must be acknowledged.
                self.set(after)

    def set(self, mark: Mark) -> None:
        """Overwrites the file in place. Replacing it would flush the disk at every commit."""
        with os.fdopen(os.open(self.file, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.write(mark.model_dump_json().ljust(128).encode())
