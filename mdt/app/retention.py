"""Erasing old cases, with a guard against a clock that has jumped."""

import logging
import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime

from sqlalchemy import func, select, update

from mdt.app.wiring import App
from mdt.case.values import Person, Value
from mdt.store.database import Database
from mdt.store.errors import CaseNotFound
from mdt.store.site_state import SiteState, put
from mdt.store.tables import audit, cases

logger = logging.getLogger(__name__)

RETENTION = Person(id="retention", name="The retention period")
CLOCK = "retention clock"
DAY = 86_400
MAX_JUMP = 3 * DAY
"""A long weekend with the bot switched off, which looks the same as a clock that has jumped."""
PROBATION = 7 * DAY
"""Seconds of the bot's running after which a clock that has jumped further is believed."""
PROCESS = secrets.token_hex(8)


class Clock(Value):
    """The time that retention went by at its last run, in seconds since the epoch."""

    trusted: float
    doubted_for: float = 0
    process: str = ""
    monotonic: float = 0
    """That process's monotonic clock at the time, which means nothing to any other."""
    audit: int = 0
    """The newest row of the audit trail at the time."""


async def erase_expired(app: App, days: int, now: datetime) -> None:
    """Erases the cases that have been untouched for so many days, and logs what it does."""
    wall = now.timestamp()
    trusted = await _trusted_time(app.database, wall)
    expired = await app.index.untouched_since(min(trusted, wall) - days * DAY)
    if trusted != wall:
        spared = len(await app.index.untouched_since(wall - days * DAY)) - len(expired)
        logger.warning(
            "the clock says %s where %s was expected, so retention spares %s cases for now. "
            "Check the clock: it is believed after %s days of running",
            *(_date(wall), _date(trusted), spared, PROBATION // DAY),
        )
    if expired:
        logger.info("retention is erasing %s cases untouched for %s days", len(expired), days)
    async with app.purge.lock:
        for case_id in expired:
            with suppress(CaseNotFound):
                await app.log.erase(case_id, RETENTION, quietly=True)
    await app.purge.catch_up()


async def _trusted_time(database: Database, wall: float) -> float:
    """Returns the wall clock or, if that has jumped, the last trusted time plus the time run."""
    last = await _last_run(database, wall)
    monotonic = time.monotonic()
    ran = monotonic - last.monotonic if last.process == PROCESS else 0
    trusted, doubted_for = last.trusted + ran, last.doubted_for + ran
    if abs(wall - trusted) <= MAX_JUMP or doubted_for >= PROBATION:
        trusted, doubted_for = wall, 0
    async with database.write() as sql:
        # A case that changed while the clock was slow is not as old as its time says.
        backdated = audit.c.id > last.audit, audit.c.at < last.trusted - MAX_JUMP
        touched = cases.c.id.in_(select(audit.c.case_id).where(*backdated))
        await sql.execute(update(cases).where(touched).values(updated_at=trusted))
        clock = Clock(
            trusted=trusted,
            doubted_for=doubted_for,
            process=PROCESS,
            monotonic=monotonic,
            audit=await sql.scalar(select(func.max(audit.c.id))) or 0,
        )
        await put(sql, CLOCK, clock.model_dump_json())
    return trusted


async def _last_run(database: Database, wall: float) -> Clock:
    """Returns the stored clock. Before the first run, it goes by the site's earlier activity."""
    with suppress(ValueError):
        return Clock.model_validate_json(await SiteState(database).get(CLOCK) or "")
    before_this_start = select(func.max(audit.c.at)).where(audit.c.at < wall - DAY)
    [(at, row)] = await database.read(
        select(before_this_start.scalar_subquery(), func.max(audit.c.id))
    )
    return Clock(trusted=at or wall, audit=row or 0)


def _date(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d}"
