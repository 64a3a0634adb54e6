"""Handing cases to workers, through Procrastinate.

A job only says "look at this case". What is due is in the log and who has it is in the claims, so
a job that is lost or doubled does no harm. Jobs take no `lock`: a dead worker's would hold its case
until its heartbeat lapsed, and could not keep out `mdt cases resume`.
"""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version

import procrastinate
from procrastinate.jobs import Status

from mdt.store.database import Database
from mdt.store.postgres import HEARTBEAT, Postgres

logger = logging.getLogger(__name__)

SCHEMA = "mdt_queue_" + re.sub(r"\W", "_", version("procrastinate"))
"""The queue holds nothing of lasting worth, so each version gets a new one and none is migrated."""
TASK = "advance"
WORKING = f"SELECT id FROM procrastinate_workers WHERE now() - last_heartbeat < '{5 * HEARTBEAT} s'"


class Queue:
    def __init__(self, jobs: procrastinate.App) -> None:
        self._jobs = jobs

    async def hand_over(self, case_id: int) -> bool:
        """Queues the case for a worker. Returns False if there is none."""
        if queued := await self.has_workers():
            await self._jobs.configure_task(TASK).defer_async(case_id=case_id)
        return queued

    async def waiting(self) -> set[int]:
        """The cases that a worker will come to."""
        if not await self.has_workers():
            return set()
        jobs = await self._jobs.job_manager.list_jobs_async(status=Status.TODO.value)
        return {int(str(job.task_kwargs["case_id"])) for job in jobs}

    async def work(self, job: Callable[[int], Awaitable[None]], at_once: int) -> None:
        """Runs jobs until cancelled, starting again whenever the database has been down."""
        self._jobs.task(name=TASK)(job)
        while True:
            try:
                await self._jobs.run_worker_async(
                    concurrency=at_once,
                    delete_jobs="always",
                    install_signal_handlers=False,
                    shutdown_graceful_timeout=0,
                    update_heartbeat_interval=HEARTBEAT,
                )
            except procrastinate.exceptions.ProcrastinateException as error:
                logger.warning("the queue is out of reach: %s", type(error).__name__)
            await asyncio.sleep(HEARTBEAT)

    async def tidy(self) -> None:
        """Deletes dead workers' jobs. Their cases were handed over again long ago."""
        for job in await self._jobs.job_manager.get_stalled_jobs():
            await self._jobs.job_manager.finish_job(job, Status.ABORTED, delete_job=True)

    async def has_workers(self) -> bool:
        return bool(await self._jobs.connector.execute_query_all_async(WORKING))


@asynccontextmanager
async def open_queue(database: Database) -> AsyncIterator[Queue]:
    assert isinstance(database.engine, Postgres)
    connector = procrastinate.PsycopgConnector(
        conninfo=database.engine.address,
        kwargs={"options": f"-c search_path={SCHEMA}"},
        min_size=1,
        max_size=3,
    )
    async with procrastinate.App(connector=connector).open_async() as jobs:
        async with database.write():  # Processes that start together take turns.
            if not await jobs.check_connection_async():
                tables = jobs.schema_manager.get_schema().replace("%", "%%")
                await connector.execute_query_async(f"CREATE SCHEMA {SCHEMA}; {tables}")
        yield Queue(jobs)
