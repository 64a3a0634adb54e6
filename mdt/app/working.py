"""`mdt worker`: advances the cases that `mdt serve` hands it. It posts nothing."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from mdt.app.jobs import WORKER_JOBS, running_jobs
from mdt.app.serving import check_model, get_ready
from mdt.app.wiring import App, open_app
from mdt.case.values import Problem
from mdt.settings import Settings
from mdt.tasks import stop

logger = logging.getLogger(__name__)

NEW_CASES_AT_ONCE = 64
NEW_SECONDS = 10
"""A case goes on after this, but gives up its slot, so long cases cannot keep others out."""


@asynccontextmanager
async def working(settings: Settings) -> AsyncIterator[App]:
    if not settings.database_url:
        raise Problem("Workers need Postgres: set MDT_DATABASE_URL. On SQLite, run `mdt serve`.")
    check_model(settings)
    async with AsyncExitStack() as stack:
        app = await stack.enter_async_context(open_app(settings))
        await app.showing.close()
        await get_ready(app, stack)  # It needs the chat platforms to fetch attached files.
        queue, app.queue = app.queue, None
        assert queue

        async def job(case_id: int) -> None:
            app.advancing.wake(case_id)
            with suppress(Exception):  # The runner has logged it.
                async with asyncio.timeout(NEW_SECONDS):
                    await app.advancing.rest(case_id)

        await stack.enter_async_context(running_jobs(app, WORKER_JOBS))
        taking = asyncio.create_task(queue.work(job, NEW_CASES_AT_ONCE))
        stack.push_async_callback(stop, taking)
        logger.info("working with %s", app.choices.models.default.model)
        yield app
