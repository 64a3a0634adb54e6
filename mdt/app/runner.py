"""Runs a job for each case that needs it, never twice at once."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress

from mdt.backoff import Backoff
from mdt.case import events as e
from mdt.case.state import Case
from mdt.orchestrator.advance import advance
from mdt.orchestrator.services import Services
from mdt.store.claims import ClaimLost
from mdt.store.errors import CaseDamaged, CaseNotFound, StoreUnavailable
from mdt.tasks import log_failure, stop

logger = logging.getLogger(__name__)

BACKOFF = Backoff(first=1, longest=300)

Job = Callable[[int, asyncio.Event], Awaitable[object]]
"""Takes a case's id, and an event that is set when the case changes under it."""


class Runner:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._running: dict[int, tuple[asyncio.Task[None], asyncio.Event]] = {}
        self._failed: dict[int, tuple[int, float]] = {}
        """For each case whose job is failing, how many times in a row, and when to try next."""
        self._closed = False

    def wake(self, case_id: int) -> None:
        if case_id in self._running:
            self._running[case_id][1].set()
        elif not self._closed:
            woken = asyncio.Event()
            task = asyncio.create_task(self._run(case_id, woken))
            task.add_done_callback(_retrieve_error)
            self._running[case_id] = task, woken

    def wake_all(self) -> None:
        for _, woken in self._running.values():
            woken.set()

    def offer(self, due: Iterable[int], changed: Collection[int] = ()) -> None:
        """Wakes the cases that have changed. Starts the others, unless they have just failed."""
        for case_id in due:
            _, next_try = self._failed.get(case_id, (0, 0))
            idle = case_id not in self._running and time.monotonic() >= next_try
            if idle or case_id in changed:
                self.wake(case_id)

    async def rest(self, case_id: int | None = None) -> None:
        """Waits until the case, or every case, has nothing running. Raises what a job raised."""
        while tasks := [task for id, (task, _) in self._running.items() if case_id in (id, None)]:
            await asyncio.shield(tasks[0])

    async def close(self) -> None:
        """Cancels every job. What is cut short is still due, and is taken up at the next start."""
        self._closed = True
        await stop(*(task for task, _ in self._running.values()))
        self._running.clear()

    async def _run(self, case_id: int, woken: asyncio.Event) -> None:
        try:
            woken.set()
            while woken.is_set():
                woken.clear()
                await self._job(case_id, woken)
            self._failed.pop(case_id, None)
        except Exception as error:
            failures = self._failed.get(case_id, (0, 0))[0] + 1
            self._failed[case_id] = failures, time.monotonic() + BACKOFF.after(failures)
            if isinstance(error, StoreUnavailable):
                logger.error("case %s waits: %s", case_id, error)
            else:
                log_failure(f"case {case_id}", error)
            raise
        finally:
            del self._running[case_id]


def _retrieve_error(task: asyncio.Task[None]) -> None:
    """Retrieves the task's exception, or asyncio would log it with its message."""
    if not task.cancelled():
        task.exception()


FAULT = "The bot met an error of its own, which is in its log."


async def take_turn(services: Services, case_id: int, woken: asyncio.Event) -> bool:
    """Claims the case and advances it. Returns False if another process has it."""
    claims = services.log.claims
    if not await claims.take(case_id):
        return False
    try:
        await advance(services, case_id, woken)
    except ClaimLost:
        await claims.release(case_id)
        return False
    except Exception as error:
        # If even this fails, the claim stays, and the error is not passed round the workers.
        if not isinstance(error, CaseNotFound | CaseDamaged):
            await _halt(services, case_id)
        await claims.release(case_id)
        raise
    await claims.release(case_id)
    return True


async def _halt(services: Services, case_id: int) -> None:
    """Halts a case after an error as for an outage: the thread is told, and it is retried."""

    def decide(case: Case) -> list[e.Event]:
        return [] if case.halt else [e.Halted(status="failed", reason=FAULT, outage=True)]

    with suppress(CaseNotFound, ClaimLost):
        case = await services.log.append(case_id, decide, background=True)
        await services.log.mark_advanced(case_id, len(case.log))
