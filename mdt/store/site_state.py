"""Named values that every process of a site shares, such as the pause and the digest's due time."""

from dataclasses import dataclass

from sqlalchemy import delete, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from mdt.store.database import Database
from mdt.store.tables import switches

LAST_ERASURE = "last erasure"
"""Changes with each erasure, which is how every machine knows to purge its own files."""
LAST_SCRUB = "last scrub"
"""The last erasure whose bytes have been removed from the database's own files."""


@dataclass(frozen=True)
class SiteState:
    database: Database

    async def get(self, name: str) -> str | None:
        rows = await self.database.read(select(switches.c.value).where(switches.c.name == name))
        return rows[0].value if rows else None

    async def set(self, name: str, value: str | None) -> None:
        async with self.database.write() as sql:
            await put(sql, name, value)


async def put(sql: AsyncConnection, name: str, value: str | None) -> None:
    await sql.execute(delete(switches).where(switches.c.name == name))
    if value is not None:
        await sql.execute(insert(switches), {"name": name, "value": value})
