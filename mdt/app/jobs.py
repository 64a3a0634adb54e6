"""What the bot does by the clock. What is due is in SQL, so a missed tick loses nothing."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import UTC, timedelta

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from mdt.app.retention import RETENTION, erase_expired
from mdt.app.wiring import App
from mdt.case import events as e
from mdt.case.state import Case
from mdt.case.values import Problem, now
from mdt.store.engine import SITE
from mdt.store.errors import CaseDamaged, CaseNotFound, StoreUnavailable
from mdt.tasks import log_failure, stop

logger = logging.getLogger(__name__)

SWEEP = 0.5
"""Seconds, and so the longest that one process takes to notice what another has appended."""
WAIT_AFTER_A_FAILURE = 3
WAIT_FOR_THE_EMBEDDER = 300

Job = Callable[[App], Awaitable[None]]


@asynccontextmanager
async def running_jobs(app: App, periods: Mapping[Job, float]) -> AsyncIterator[None]:
    tasks = [asyncio.create_task(_repeat(app, *job)) for job in periods.items()]
    try:
        yield
    finally:
        await stop(*tasks)


@asynccontextmanager
async def running_schedules(app: App) -> AsyncIterator[None]:
    """Sends digests, and does meetings' duties and reminders, on each minute of the wall clock."""
    minute, nudged = asyncio.Event(), app.meetings.nudged

    async def tick() -> None:
        minute.set()
        nudged.set()

    async def send_digests(app: App) -> None:
        await _next_tick(minute)
        await app.digests.send_due(now())

    async def run_meetings(app: App) -> None:
        await _next_tick(nudged)
        await app.meetings.run_due(now())

    # APScheduler's own grace is one second, so a host that slept would skip the job.
    scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
    scheduler.add_job(tick, "cron", minute="*")
    scheduler.start()
    await tick()
    try:
        async with running_jobs(app, {send_digests: 0, run_meetings: 0}):
            yield
    finally:
        scheduler.shutdown(wait=False)


async def _next_tick(tick: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(90):  # The scheduler falls silent if the clock is set back.
            await tick.wait()
    tick.clear()


async def _repeat(app: App, job: Job, seconds: float) -> None:
    while True:
        try:
            await job(app)
        except StoreUnavailable as error:
            logger.error("%s waits: %s", job.__name__, error)
            await asyncio.sleep(WAIT_AFTER_A_FAILURE)
        except Exception as error:
            log_failure(job.__name__, error)
            await asyncio.sleep(WAIT_AFTER_A_FAILURE)
        await asyncio.sleep(seconds)


async def sweep(app: App) -> None:
    """Takes up what a restart, a failure, a pause or another process has left to do."""
    index, claims = app.index, app.log.claims
    due, unshown = await index.to_advance(app.channels), await index.to_show(app.channels)
    due |= await index.held(app.channels, but=(app.services.limits.site_cause, "case"))
    unshown |= await app.meetings.store.to_show(app.channels)
    changed = app.log.news(due | unshown)
    if app.queue and due:
        elsewhere = await app.queue.waiting() | await claims.of_others()
        due = {id: n for id, n in due.items() if id in claims.held or id not in elsewhere}
    erased = claims.held & {id for id, length in unshown.items() if not length}
    app.advancing.offer([*due, *erased], changed)
    app.showing.offer(unshown, changed)


async def watch(app: App) -> None:
    """Wakes those of a worker's cases that another process has changed."""
    ours = await app.log.claims.ours()
    app.advancing.offer(ours, app.log.news(ours))


async def refresh_limits(app: App) -> None:
    """Reads the pause and the day's use again, and stops queued model calls if either says so."""
    await app.services.limits.refresh()
    if app.services.limits.site_cause:
        app.advancing.wake_all()


async def retry_after_outages(app: App) -> None:
    for case_id in await app.index.to_retry(app.channels):
        with suppress(CaseNotFound, CaseDamaged):
            await app.log.append(case_id, _retry)


async def renew_site_claim(app: App) -> None:
    """Renews the claim that makes this the only `mdt serve`."""
    if not await app.log.claims.take(SITE):
        logger.error("another `mdt serve` took over while this one was cut off; stop one of them")


async def index_lessons(app: App) -> None:
    """Indexes new lessons, so that the next case does not wait for that."""
    try:
        await app.memory.sync()
    except Problem as problem:
        logger.warning("lessons are kept but not yet indexed: %s", problem)
        await asyncio.sleep(WAIT_FOR_THE_EMBEDDER)


async def purge(app: App) -> None:
    await app.purge.catch_up()


async def expire(app: App) -> None:
    if days := app.settings.retention_days:
        await erase_expired(app, days, now())
        await app.meetings.store.erase_before(now() - timedelta(days=days), RETENTION.id)


async def tidy_queue(app: App) -> None:
    if app.queue:
        await app.queue.tidy()


def _retry(case: Case) -> list[e.Event]:
    return [e.Retried()] if isinstance(case.halt, e.Halted) and case.halt.outage else []


SHARED_JOBS: dict[Job, float] = {refresh_limits: 1, purge: 5, index_lessons: 2}
WORKER_JOBS = SHARED_JOBS | {watch: SWEEP}
SERVER_JOBS = SHARED_JOBS | {
    sweep: SWEEP,
    retry_after_outages: 1,
    renew_site_claim: 30,
    tidy_queue: 60,
    expire: 3600,
}
