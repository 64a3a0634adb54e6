"""Opening the database, and its transactions."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from pydantic import SecretStr
from sqlalchemy import Connection, Executable, Row, delete, exc, insert, inspect, text
from sqlalchemy.ext.asyncio import AsyncConnection

from mdt.case.values import Problem
from mdt.store.engine import SITE, Engine
from mdt.store.errors import StoreUnavailable as StoreUnavailable
from mdt.store.postgres import Postgres, keep_no_samples
from mdt.store.sqlite import Sqlite, peek_at_format
from mdt.store.tables import switches
from mdt.store.watermark import WAYS_ON, Mark, Watermark

STORE = "mdt.db"
FORMATS = ("0001", "0002")
"""Every version of the schema, oldest first: the revisions in `migrations/versions`."""
PROBE_BYTES = 2**20
"""More than most writes need, so a store that can take it has recovered from a full disk."""
GIVE_WAY = 0.1
"""Seconds that a background write waits, at most, for people's input to be stored first."""


class Database:
    """Every read and write raises StoreUnavailable if the store cannot be used."""

    def __init__(self, file: Path, url: SecretStr | None = None) -> None:
        """The store is the Postgres database at `url`, or else the file in the data folder."""
        self.engine: Engine = Postgres(url.get_secret_value()) if url else Sqlite(file)
        self.watermark = Watermark(file.with_name(self.engine.watermark))
        self._background = asyncio.Semaphore(self.engine.writers)
        self._inputs, self._no_inputs = 0, asyncio.Event()
        self._no_inputs.set()
        self._write_failed = False

    async def format(self) -> str | None:
        """Returns the store's format, or None if it is yet to be made. This changes nothing."""
        if isinstance(self.engine, Sqlite):
            if self.engine.is_empty:  # Connecting would delete any write-ahead log beside it.
                return None
            if found := peek_at_format(self.engine.file):
                return found
        async with self.connect() as connection:
            return await connection.run_sync(_format)

    async def migrate(self) -> None:
        found = await self.format()
        if found and found not in FORMATS:
            raise Problem(
                f"This store was written by a newer mdt-assistant (format {found}) and has "
                "been left untouched. Upgrade mdt-assistant to open it."
            )
        if found != FORMATS[-1]:
            async with self.write() as connection:
                await connection.run_sync(_upgrade)
                if isinstance(self.engine, Postgres):
                    await keep_no_samples(connection)

    async def confirm_whole(self) -> None:
        """Raises StoreUnavailable if the store has lost what this machine saw it commit."""
        mark, found, loss = self.watermark.read(), await self.format(), None
        if mark.case and not found:
            loss = f"is empty or missing, though it had reached case {mark.case}"
        elif found in FORMATS:
            async with self.connect() as sql:
                loss = await mark.loss(sql)
        if loss:
            raise StoreUnavailable(f"{self.engine.name} {loss}. {WAYS_ON}")

    async def confirm_writable(self) -> None:
        """Raises StoreUnavailable unless a trial write is committed."""
        name = f"probe {secrets.token_hex(8)}"
        filler = secrets.token_hex(PROBE_BYTES // 2) if self._write_failed else ""
        async with self.write() as sql:
            await sql.execute(insert(switches), {"name": name, "value": filler})
            await sql.execute(delete(switches).where(switches.c.name == name))
        self._write_failed = False

    async def close(self) -> None:
        await self.engine.close()

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[AsyncConnection]:
        with self.naming_failures():
            async with self.engine.sql.connect() as connection:
                yield connection

    async def read(self, query: Executable) -> list[Row[*tuple[Any, ...]]]:
        async with self.connect() as connection:
            return list(await connection.execute(query))

    @asynccontextmanager
    async def write(
        self, case_id: int = SITE, *, background: bool = False
    ) -> AsyncIterator[AsyncConnection]:
        """Opens a transaction that excludes every other writer of the case, in any process.

        Background writes queue apart, so a person never waits behind that queue.
        """
        queue = self._background if background else nullcontext()
        with self.naming_failures(writing=True):
            async with queue:
                if background and self._inputs:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(GIVE_WAY):
                            await self._no_inputs.wait()
                async with self.engine.write(case_id) as connection:
                    yield connection

    @contextmanager
    def taking_input(self) -> Iterator[None]:
        """Slows background writes, and so all of the team's work, while a person waits."""
        self._inputs += 1
        self._no_inputs.clear()
        try:
            yield
        finally:
            self._inputs -= 1
            if not self._inputs:
                self._no_inputs.set()

    async def scrub(self) -> bool:
        """Removes the bytes of deleted rows. Returns False if it must be tried again later."""
        with self.naming_failures():
            return await self.engine.scrub()

    @contextmanager
    def naming_failures(self, writing: bool = False) -> Iterator[None]:
        """Turns the errors of the driver, its pool and the disk into StoreUnavailable."""
        name, advice = self.engine.name, self.engine.advice
        if self.engine.silent:  # An alert is posted without the store only once this is raised.
            raise StoreUnavailable(f"{name} does not answer. {advice}")
        try:
            yield
        except (exc.IntegrityError, exc.DataError):
            raise  # These are faults of our own, and may quote what was being stored.
        except (exc.DBAPIError, exc.TimeoutError, OSError) as error:
            if isinstance(error, OSError) and not error.errno:
                raise  # A caller's own time-out.
            self._write_failed |= writing
            why = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
            used = "written" if writing else "opened"
            raise StoreUnavailable(f"{name} cannot be {used}: {why}. {advice}") from error


@asynccontextmanager
async def open_database(
    folder: Path, url: SecretStr | None = None, *, as_it_is: bool = False
) -> AsyncIterator[Database]:
    """Opens and migrates the store. The folder is made if need be, for its owner alone.

    A store that has lost data is refused, unless it is taken `as_it_is`. A StoreUnavailable that
    nothing within has handled comes out as a Problem, for the command or program to show.
    """
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Problem(f"{folder} cannot hold data: {error.strerror}. Set MDT_DATA_DIR.") from None
    database = Database(folder / STORE, url)
    try:
        with database.naming_failures():
            if not as_it_is:
                await database.confirm_whole()
            await database.migrate()
        if not database.watermark.read().case:
            async with database.connect() as sql:
                database.watermark.raise_to(await Mark.of(sql))
        yield database
    except StoreUnavailable as error:
        raise Problem(str(error)) from error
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
