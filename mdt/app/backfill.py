"""Reading threads again whenever something written in them may not have reached us."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

from mdt.app.runner import Runner
from mdt.app.wiring import App
from mdt.bot.channel import Platform, Unavailable, Undeliverable
from mdt.case.values import Place, now
from mdt.store.engine import SITE
from mdt.store.log import CaseNotFound
from mdt.tasks import log_failure

logger = logging.getLogger(__name__)

RECENT = timedelta(days=30)
HEAD_START = 10
"""Seconds that unfinished cases wait, at most, for their threads to be read again."""
FIRST_WAIT, LONGEST_WAIT = 0.5, 60


@asynccontextmanager
async def backfilling(app: App, platform: Platform) -> AsyncIterator[None]:
    """At the start, after a connection was down, and when a thread turns out to exist."""
    one_at_a_time = asyncio.Lock()

    async def read(case_id: int) -> None:
        if case_id == SITE:
            unfinished = await app.index.to_advance([platform.name])
            recent = await app.index.live(platform.name, now() - RECENT)
            for each in dict.fromkeys([*unfinished, *reversed(recent)]):
                threads.wake(each)
            return
        with suppress(CaseNotFound, Undeliverable):
            await platform.catch_up(case_id)

    async def persist(case_id: int, _: asyncio.Event) -> None:
        """A rate limit holds up every thread. Any other failure holds up only its own."""
        wait = FIRST_WAIT
        while True:
            async with one_at_a_time:
                try:
                    return await read(case_id)
                except Unavailable as error:
                    logger.warning("case %s: its thread is yet to be read: %s", case_id, error)
                    await asyncio.sleep(error.retry_after or 0)
                except Exception as error:
                    log_failure(f"reading the thread of case {case_id}", error)
            await asyncio.sleep(wait)
            wait = min(2 * wait, LONGEST_WAIT)

    def found(place: Place, case_id: int) -> None:
        if place.platform == platform.name:
            threads.wake(case_id)

    threads = Runner(persist)
    app.outbox.on_thread_found.append(found)
    platform.on_reconnect.append(lambda: threads.wake(SITE))
    try:
        threads.wake(SITE)
        with suppress(TimeoutError):
            async with asyncio.timeout(HEAD_START):
                await threads.rest()
        yield
    finally:
        await threads.close()
