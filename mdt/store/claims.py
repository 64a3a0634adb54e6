"""Which process is advancing which case, so that no two pay for the same step."""

import asyncio
import secrets

from sqlalchemy import delete, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from mdt.store.database import Database
from mdt.store.tables import cases, claims


class ClaimLost(Exception):
    """The work is another process's to do."""


class Claims:
    """A claim lapses the moment that its process ends, so there is no lease to wait out.

    The claim on the site itself is that of the one `mdt serve`.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._process = secrets.randbits(31)
        self._appeared = False
        self._appearing = asyncio.Lock()
        self.held: set[int] = set()
        """What this process has taken and not released, though it may have lost it since."""

    async def take(self, case_id: int) -> bool:
        """Claims the case for this process. Returns False while another living process has it."""
        async with self._appearing:
            if not self._appeared:
                with self._database.naming_failures(writing=True):
                    await self._database.engine.appear(self._process)
                self._appeared = True
        async with self._database.write(case_id, background=True) as sql:
            holder = await _holder(sql, case_id)
            if holder not in (None, self._process):
                if holder in await self._database.engine.alive(sql):
                    return False
                await sql.execute(delete(claims).where(claims.c.case_id == case_id))
            if holder != self._process:
                await sql.execute(insert(claims), {"case_id": case_id, "process": self._process})
        self.held.add(case_id)
        return True

    async def release(self, case_id: int) -> None:
        ours = claims.c.case_id == case_id, claims.c.process == self._process
        async with self._database.write(case_id, background=True) as sql:
            await sql.execute(delete(claims).where(*ours))
        self.held.discard(case_id)

    async def confirm(self, sql: AsyncConnection, case_id: int) -> None:
        """Raises ClaimLost if the claim was taken over while this process was frozen or cut off."""
        if case_id in self.held and await _holder(sql, case_id) != self._process:
            raise ClaimLost

    async def ours(self) -> dict[int, int]:
        """Returns the length of the log of each case that this process has."""
        query = select(cases.c.id, cases.c.length).join(claims, claims.c.case_id == cases.c.id)
        rows = await self._database.read(query.where(claims.c.process == self._process))
        return {row.id: row.length for row in rows}

    async def of_others(self) -> set[int]:
        """Returns the cases that other living processes have."""
        async with self._database.connect() as sql:
            others = await self._database.engine.alive(sql) - {self._process}
            query = select(claims.c.case_id).where(claims.c.process.in_(others))
            return set(await sql.scalars(query))


async def _holder(sql: AsyncConnection, case_id: int) -> int | None:
    query = select(claims.c.process).where(claims.c.case_id == case_id)
    holder: int | None = await sql.scalar(query)
    return holder
