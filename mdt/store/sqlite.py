"""One machine's store: a file, which its processes share."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, event
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from mdt.store.engine import SITE
from mdt.store.errors import StoreUnavailable
from mdt.store.watermark import WAYS_ON

PRAGMAS = (
    "busy_timeout = 30000",
    "journal_mode = WAL",
    "synchronous = FULL",  # What was acknowledged survives a power cut too.
    "secure_delete = ON",
)
DECODE = partial(str, encoding="utf-8", errors="surrogateescape")
"""The driver's own error for a damaged byte would quote the whole text."""


class Sqlite:
    """It has one writer at a time, whatever the case."""

    writers = 1
    silent = False
    watermark = "mdt.db-mark"
    advice = "Check that its disk has room, and run mdt doctor."

    def __init__(self, file: Path) -> None:
        url = URL.create("sqlite+aiosqlite", database=str(file))
        # Errors end up in logs, so they must not quote what was being stored.
        self.sql = create_async_engine(
            url, hide_parameters=True, pool_reset_on_return=None, pool_size=8, max_overflow=0
        )
        self.name, self.file = str(file), file
        self._inode: int | None = None
        self._processes = file.with_name("processes")
        self._writer = asyncio.Lock()
        self._held = ExitStack()
        event.listen(self.sql.sync_engine, "do_connect", self._create)
        event.listen(self.sql.sync_engine, "connect", _configure)

    @property
    def is_empty(self) -> bool:
        return not (self.file.exists() and self.file.stat().st_size)

    def _create(self, *_: object) -> None:
        if self._inode is not None:
            self._confirm_file()
            return
        if not self.file.exists():  # Closing a file drops every lock that this process has on it.
            self.file.touch(mode=0o600)  # SQLite gives its journals the same mode.
        self._inode = self.file.stat().st_ino

    def _confirm_file(self) -> None:
        """Raises if the file has been swapped. SQLite would go on writing to the nameless one."""
        if not self.file.exists() or self.file.stat().st_ino != self._inode:
            raise StoreUnavailable(f"{self.name} was deleted or replaced while in use. {WAYS_ON}")

    @asynccontextmanager
    async def write(self, case_id: int) -> AsyncIterator[AsyncConnection]:
        async with self._writer, self.sql.begin() as sql:
            self._confirm_file()
            await sql.exec_driver_sql("BEGIN IMMEDIATE")
            yield sql

    async def lock_site(self, sql: AsyncConnection) -> None:
        pass

    async def appear(self, process: int) -> None:
        from filelock import FileLock

        file = self._processes / f"{process}.lock"
        async with self.write(SITE) as sql:  # Or it could be tidied away before it is locked.
            self._processes.mkdir(mode=0o700, exist_ok=True)
            await self.alive(sql)
            self._held.callback(file.unlink, missing_ok=True)
            self._held.enter_context(FileLock(file, mode=0o600, thread_local=False))

    async def alive(self, sql: AsyncConnection) -> set[int]:
        """Returns the living processes, and deletes the lock files of the dead."""
        from filelock import FileLock, Timeout

        found = set()
        for file in self._processes.glob("*.lock"):
            try:
                FileLock(file, mode=0o600).acquire(blocking=False).lock.release()
                file.unlink(missing_ok=True)
            except Timeout:
                found.add(int(file.stem))
        return found

    async def scrub(self) -> bool:
        """Empties the write-ahead log, which still holds what was deleted."""
        async with self._writer, self.sql.connect() as sql:
            # Every writer waits with us, so a long reader such as a backup is not waited out.
            await sql.exec_driver_sql("PRAGMA busy_timeout = 1000")
            try:
                return not (await sql.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")).scalar()
            finally:
                await sql.exec_driver_sql(f"PRAGMA {PRAGMAS[0]}")

    async def close(self) -> None:
        await self.sql.dispose()
        self._held.close()


def read_only(file: Path) -> closing[sqlite3.Connection]:
    """Opens the file without changing it. Other connections fold the write-ahead log in."""
    store = sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True, timeout=30)
    store.text_factory = DECODE
    return closing(store)


def peek_at_format(file: Path) -> str | None:
    """Returns the file's format, or None if it has none or a writer must recover it first."""
    with suppress(sqlite3.Error), read_only(file) as store:
        for (found,) in store.execute("SELECT version_num FROM alembic_version"):
            return str(found)
    return None


def _configure(connection: Any, _record: object) -> None:
    connection.isolation_level = None  # We begin transactions ourselves.
    for pragma in PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
    connection.driver_connection.text_factory = DECODE
