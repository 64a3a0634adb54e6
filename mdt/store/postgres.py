"""Several machines' store: Postgres 14 or newer."""

import asyncio
import logging
import zlib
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
MISSED_BEATS = 2
"""A heartbeat that is unanswered for as long as this many more marks the server as silent."""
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

ERASABLE = {
    "events": ["body"],
    "lessons": ["body"],
    "cases": ["title", "answer"],
    "switches": ["value"],  # The names of files that waited to join a case.
}
"""The columns that hold clinical text, by table."""
LOCK_TIMEOUT = "500ms"
"""How long a rewrite queues for a table. Everything else queues behind it meanwhile."""
LARGE_BYTES = 100_000_000
"""A rewrite of more than this locks the tables for seconds, so it is done once a day at most."""
LAST_REWRITE = "last rewrite"
RESTING = text(
    f"SELECT pg_total_relation_size('events') > :large FROM switches WHERE name = '{LAST_REWRITE}'"
    " AND now() - CAST(value AS timestamptz) BETWEEN '0' AND '1 day'"
)
REWRITTEN = text(
    f"INSERT INTO switches VALUES ('{LAST_REWRITE}', now())"
    " ON CONFLICT (name) DO UPDATE SET value = excluded.value"
)
OLDER_READERS = text(
    """
    WITH held(id) AS (
        SELECT backend_xid FROM pg_stat_activity
        UNION ALL SELECT xmin FROM pg_replication_slots
        UNION ALL SELECT transaction FROM pg_prepared_xacts
        UNION ALL SELECT backend_xmin FROM pg_stat_activity WHERE pid <> pg_backend_pid()
            AND coalesce(datname, current_database()) = current_database()
    )
    SELECT count(*) FROM held WHERE age(id) > age(CAST(:id AS xid))
    """
)
"""While any is left, Postgres copies the rows deleted before transaction `id` to the new table."""


class Postgres:
    writers = 4
    advice = "Check MDT_DATABASE_URL, and that the server is up, has room and admits this machine."

    def __init__(self, address: str) -> None:
        url = _parsed(address)
        if not (find_spec("psycopg") and find_spec("procrastinate")):
            raise Problem("Postgres needs an extra. Install mdt-assistant[postgres].")
        self.name = f"The database {url.database or ''} at {url.host or 'the local socket'}"
        where = f"{url.host} {url.port or 5432} {url.database}".encode()
        self.watermark = f"postgres-{zlib.crc32(where):08x}-mark"
        url = url.set(query=TIMEOUTS | dict(url.query))
        self.address = url.render_as_string(hide_password=False)
        self.sql = create_async_engine(
            url.set(drivername="postgresql+psycopg"),
            hide_parameters=True,
            pool_size=10,
            max_overflow=0,
            client_encoding="utf8",
        )
        self.silent = False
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
        """Rewrites the tables, since a plain VACUUM leaves deleted rows' bytes in their pages."""
        async with self.sql.connect() as sql:
            await sql.execution_options(isolation_level="AUTOCOMMIT")
            if await sql.scalar(RESTING, {"large": LARGE_BYTES}) or not await _unwatched(sql):
                return False
            try:
                await sql.execute(text(f"SET lock_timeout = '{LOCK_TIMEOUT}'"))
                await keep_no_samples(sql)
                await sql.execute(text(f"VACUUM FULL {', '.join(ERASABLE)}"))
                await sql.execute(REWRITTEN)
            finally:
                await _end(sql)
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
                watch = asyncio.create_task(self._notice_silence())
                try:
                    if session.closed:
                        session = await self._session(process)
                    await session.execute(text("SELECT 1"))
                    self.silent = False
                except SQLAlchemyError as error:
                    logger.warning("the database is out of reach: %s", type(error).__name__)
                    await _end(session)
                finally:
                    watch.cancel()
        finally:
            await _end(session)

    async def _notice_silence(self) -> None:
        for _ in range(10 * MISSED_BEATS):  # In short sleeps, so a stall of our own counts once.
            await asyncio.sleep(HEARTBEAT / 10)
        self.silent = True


async def keep_no_samples(sql: AsyncConnection) -> None:
    """Stops the planner from copying clinical text into its statistics, and drops what it has.

    It fails for any user but the tables' owner, whom VACUUM would pass over without an error.
    """
    for table, columns in ERASABLE.items():
        changes = (f"ALTER {name} TYPE text, ALTER {name} SET STATISTICS 0" for name in columns)
        await sql.execute(text(f"ALTER TABLE {table} {', '.join(changes)}"))


async def _unwatched(sql: AsyncConnection) -> bool:
    """Waits up to 2 s for the transactions that can still see deleted rows. False if any stays."""
    now = await sql.scalar(text("SELECT CAST(xid(pg_current_xact_id()) AS text)"))
    for _ in range(40):
        if not await sql.scalar(OLDER_READERS, {"id": now}):
            return True
        await asyncio.sleep(0.05)
    return False


async def _end(session: AsyncConnection) -> None:
    """Ends the session. Closing alone would put it back in the pool, with its lock and settings."""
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
