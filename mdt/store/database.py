"""Opening the database, and its transactions."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from typing import Any

from pydantic import SecretStr
from sqlalchemy import Connection, Executable, Row, inspect, text
from sqlalchemy.exc import DatabaseError
from sqlalchemy.ext.asyncio import AsyncConnection

from mdt.case.values import Problem
from mdt.store.engine import SITE, Engine
from mdt.store.postgres import Postgres
from mdt.store.sqlite import Sqlite, peek_at_format

FORMATS = ("0001",)
"""Every version of the schema, oldest first: the revisions in `migrations/versions`."""


class StoreUnavailable(Exception):
    """The store cannot be read or written now: its disk is full, or its server is down."""


class Database:
    def __init__(self, where: Path | SecretStr) -> None:
        """`where` is a SQLite file, or the address of a Postgres database."""
        self.engine: Engine = (
            Sqlite(where) if isinstance(where, Path) else Postgres(where.get_secret_value())
        )
        self._background = asyncio.Semaphore(self.engine.writers)

    async def format(self) -> str | None:
        """None for a store that is yet to be made. Finding out changes nothing."""
        if isinstance(self.engine, Sqlite) and (found := peek_at_format(Path(self.engine.name))):
            return found
        async with self.connect() as connection:
            return await connection.run_sync(_format)

    async def migrate(self) -> None:
        try:
            found = await self.format()
            if found and found not in FORMATS:
                raise Problem(
                    f"This store was written by a newer mdt-assistant (format {found}) and has "
                    "been left untouched. Upgrade mdt-assistant to open it."
                )
            if found != FORMATS[-1]:
                async with self.write() as connection:
                    await connection.run_sync(_upgrade)
        except DatabaseError as error:
            why = str(error.orig).partition("\n")[0]
            raise Problem(f"{self.engine.name} cannot be opened: {why}.") from error

    async def close(self) -> None:
        await self.engine.close()

    def connect(self) -> AsyncConnection:
        return self.engine.sql.connect()

    async def read(self, query: Executable) -> list[Row[*tuple[Any, ...]]]:
        async with self.connect() as connection:
            return list(await connection.execute(query))

    @asynccontextmanager
    async def write(
        self, case_id: int = SITE, *, background: bool = False
    ) -> AsyncIterator[AsyncConnection]:
        """A transaction that excludes every other writer of the case, in any process.

        Background writes queue apart, so a person never waits behind that queue.
        """
        queue = self._background if background else nullcontext()
        async with queue, self.engine.write(case_id) as connection:
            yield connection

    async def scrub(self) -> bool:
        return await self.engine.scrub()


@asynccontextmanager
async def open_database(folder: Path, url: SecretStr | None = None) -> AsyncIterator[Database]:
    """The store at `url`, or else in the folder, which is made if need be, for its owner alone."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = Database(url or folder / "mdt.db")
    except OSError as error:
        raise Problem(f"{folder} cannot hold data: {error.strerror}. Set MDT_DATA_DIR.") from None
    try:
        await database.migrate()
        yield database
    finally:
        await database.close()


def _format(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    found: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return found


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "mdt.store:migrations")
    command.upgrade(config, "head")
