"""Several machines' store: Postgres 14 or newer."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.util import find_spec

from sqlalchemy import URL, make_url, text
from sqlalchemy.exc import ArgumentError, SQLAlchemyError
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from mdt.case.values import Problem
from mdt.store.engine import SITE
from mdt.tasks import stop

logger = logging.getLogger(__name__)

HEARTBEAT = 2
SILENCE = "15s"
"""After this long without a word from a process, the server takes its locks away."""
TIMEOUTS = {"connect_timeout": "10", "keepalives_idle": "10", "tcp_user_timeout": "30000"}
"""Without these a server that has vanished is waited for, for hours."""

CASES, PROCESSES = 7_768_101, 7_768_102  # Our two spaces of advisory locks.
LOCK = text(
    f"SELECT set_config('idle_in_transaction_session_timeout', '{SILENCE}', true),"
    f" pg_advisory_xact_lock({CASES}, CAST(:id AS integer))"
)
APPEAR = text(
    f"SELECT set_config('idle_session_timeout', '{SILENCE}', false),"
    f" pg_advisory_lock_shared({PROCESSES}, CAST(:id AS integer))"
)
ALIVE = text(
    f"SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND classid = {PROCESSES}"
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)


class Postgres:
    writers = 4

    def __init__(self, address: str) -> None:
        url = _parsed(address)
        if not (find_spec("psycopg") and find_spec("procrastinate")):
            raise Problem("Postgres needs an extra: pip install 'mdt-assistant[postgres]'")
        self.name = f"The database {url.database or ''} at {url.host or 'the local socket'}"
        url = url.set(query=TIMEOUTS | dict(url.query))
        self.address = url.render_as_string(hide_password=False)
        self.sql = create_async_engine(
            url.set(drivername="postgresql+psycopg"),
            hide_parameters=True,
            pool_size=10,
            max_overflow=0,
            client_encoding="utf8",
        )
        self._staying: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def write(self, case_id: int) -> AsyncIterator[AsyncConnection]:
        async with self.sql.begin() as sql:
            await sql.execute(LOCK, {"id": case_id})
            yield sql

    async def lock_site(self, sql: AsyncConnection) -> None:
        await sql.execute(LOCK, {"id": SITE})

    async def appear(self, process: int) -> None:
        self._staying = asyncio.create_task(self._stay(process, await self._session(process)))
        await asyncio.sleep(0)  # A task that is cancelled before it starts does not tidy up.

    async def alive(self, sql: AsyncConnection) -> set[int]:
        return set(await sql.scalars(ALIVE))

    async def scrub(self) -> bool:
        """Postgres has no way to overwrite dead rows short of locking the table."""
        return True

    async def close(self) -> None:
        if self._staying:
            await stop(self._staying)
        await self.sql.dispose()

    async def _session(self, process: int) -> AsyncConnection:
        sql = await self.sql.connect()
        await sql.execution_options(isolation_level="AUTOCOMMIT")
        await sql.execute(APPEAR, {"id": process})
        return sql

    async def _stay(self, process: int, session: AsyncConnection) -> None:
        """Keeps the session that holds the process's lock, and makes another after an outage."""
        try:
            while True:
                await asyncio.sleep(HEARTBEAT)
                try:
                    if session.closed:
                        session = await self._session(process)
                    await session.execute(text("SELECT 1"))
                except SQLAlchemyError as error:
                    logger.warning("the database is out of reach: %s", type(error).__name__)
                    await _end(session)
        finally:
            await _end(session)


async def _end(session: AsyncConnection) -> None:
    """Closing alone would put it back in the pool, with its lock."""
    if not session.closed:
        await session.invalidate()
        await session.close()


def _parsed(address: str) -> URL:
    try:
        url = make_url(address.strip())
        if url.get_backend_name() in ("postgres", "postgresql") and "@" not in (url.host or ""):
            return url.set(drivername="postgresql")
    except (ArgumentError, ValueError):
        pass
    raise Problem(
        "MDT_DATABASE_URL must be like postgresql://user:password@host/database, with any @ in "
        "the password written %40. For SQLite, leave it unset and set MDT_DATA_DIR."
    )
