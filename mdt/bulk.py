"""Runs long computations, such as reading a record, apart from people's input.

They run in a few low-priority processes, since a thread would share the interpreter with alerts.
`multiprocessing` is not used: it imports the user's script again, and cannot end a single job.
"""

import asyncio
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from queue import Empty, PriorityQueue
from typing import Any, TypeVar, TypeVarTuple

from mdt.case.values import Problem

logger = logging.getLogger(__name__)

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

PROCESSES = min(max((os.cpu_count() or 1) - 1, 2), 4)
MAX_MEGABYTES = 2048
MAX_PROCESSOR_SECONDS = 300
MAX_SECONDS = 1800
"""By the clock, for a job that hangs. It is generous, since a busy machine starves these jobs."""
IDLE_TIMEOUT = 600
SMALL_BYTES = 250_000
"""Outside a server, a smaller job takes a thread, and saves starting a process."""
PR_SET_PDEATHSIG = 1

_servers = 0


async def run_bulk(function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Returns `function(*arguments)`. The function, its arguments and its result must pickle.

    Raises what the function raises, or Problem if it takes too much memory or time.
    """
    call = pickle.dumps((function, arguments))
    if os.name != "posix" or (not _servers and len(call) < SMALL_BYTES):
        return await asyncio.to_thread(function, *arguments)
    # A job lets smaller ones go first for a second a kilobyte, so that none waits for ever.
    job = _Job(time.monotonic() + min(len(call) / 1000, 300), call)
    _queue().put(job)
    result: T = await asyncio.wrap_future(job.future)
    return result


@contextmanager
def always_in_processes() -> Iterator[None]:
    """Sends small jobs to the processes too. In a server, one small PDF could hold up an alert."""
    global _servers
    _servers += 1
    try:
        yield
    finally:
        _servers -= 1


@dataclass(order=True)
class _Job:
    turn: float
    call: bytes = field(compare=False)
    folder: Path = field(compare=False, default_factory=Path.cwd)
    future: Future[Any] = field(compare=False, default_factory=Future)


@dataclass
class _Outcome:
    result: object = None
    error: Exception | None = None
    stack: str = ""


@cache
def _queue() -> PriorityQueue[_Job]:
    """Returns the queue of jobs, and on first use starts the threads that take from it."""
    jobs = PriorityQueue[_Job]()
    for _ in range(PROCESSES):
        threading.Thread(target=_Worker().take, args=(jobs,), name="bulk", daemon=True).start()
    return jobs


class _Worker:
    """Hands jobs, one at a time, to a process that it starts whenever it has none."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def take(self, jobs: PriorityQueue[_Job]) -> None:
        while True:
            try:
                self._finish(jobs.get(timeout=IDLE_TIMEOUT))
            except Empty:
                self._end()

    def _finish(self, job: _Job) -> None:
        with suppress(InvalidStateError):  # It has been cancelled.
            try:
                job.future.set_result(self._run(job))
            except Exception as error:
                job.future.set_exception(error)

    def _run(self, job: _Job) -> object:
        """Tries once more if the process dies, since that may be no fault of the job's."""
        for _ in range(2):
            if job.future.cancelled():
                return None
            try:
                outcome = self._exchange(job)
            except (EOFError, OSError, pickle.UnpicklingError):
                if self._end() in (-signal.SIGPROF, -signal.SIGALRM):
                    raise Problem("It takes too long to read. Send a smaller part.") from None
                continue
            if outcome.error is None:
                return outcome.result
            if isinstance(outcome.error, MemoryError):
                self._end()
                raise Problem(
                    f"It needs over {MAX_MEGABYTES:,} MB of memory to read. Send a smaller part."
                )
            if not isinstance(outcome.error, Problem):
                logger.error("a job failed with %s at\n%s", type(outcome.error), outcome.stack)
            raise outcome.error
        raise Problem("The process that was reading it failed twice. Send it in another form.")

    def _exchange(self, job: _Job) -> _Outcome:
        process = self._process = self._process or _start()
        assert process.stdin and process.stdout
        under_way = True

        def kill_if_under_way(_: object) -> None:
            if under_way:
                process.kill()

        job.future.add_done_callback(kill_if_under_way)
        limits = MAX_MEGABYTES, MAX_PROCESSOR_SECONDS, MAX_SECONDS
        pickle.dump((limits, job.folder, job.call), process.stdin)
        process.stdin.flush()
        outcome: _Outcome = pickle.load(process.stdout)
        under_way = False
        return outcome

    def _end(self) -> int | None:
        """Ends the process, if there is one, and returns its exit status."""
        process, self._process = self._process, None
        if process is None:
            return None
        with suppress(OSError), process:
            process.kill()
        return process.returncode


def _start() -> subprocess.Popen[bytes]:
    paths = os.pathsep.join(str(Path(path).absolute()) for path in sys.path)
    return subprocess.Popen(
        [sys.executable, "-P", "-c", "from mdt.bulk import _work; _work()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # A library's complaint may quote the record.
        env=os.environ | {"PYTHONPATH": paths, "OMP_NUM_THREADS": "1"},
    )


def _work() -> None:
    """Runs in the process: does each job on standard input, until its parent closes that."""
    import resource

    with suppress(OSError):  # A sandbox may forbid it.
        os.nice(10)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for sent_to_the_whole_group in (signal.SIGINT, signal.SIGTERM):
        signal.signal(sent_to_the_whole_group, signal.SIG_IGN)
    if sys.platform == "linux":  # Elsewhere, the job under way runs on to its end or its limit.
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a job prints must not be taken for its reply.
    while True:
        (megabytes, processor_seconds, seconds), folder, call = pickle.load(sys.stdin.buffer)
        with suppress(ValueError):  # The site has set a lower limit.
            _, hard = resource.getrlimit(resource.RLIMIT_DATA)
            resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 2**20, hard))
        # With no handler, either timer's signal ends the process, even inside native code.
        signal.setitimer(signal.ITIMER_PROF, processor_seconds)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        replies.write(_outcome(folder, call))
        replies.flush()
        signal.setitimer(signal.ITIMER_REAL, 0)


def _outcome(folder: Path, call: bytes) -> bytes:
    try:
        with suppress(OSError):
            os.chdir(folder)  # Settings may name files relative to it.
        function, arguments = pickle.loads(call)
        return pickle.dumps(_Outcome(function(*arguments)))
    except Exception as error:
        stack = "".join(traceback.format_tb(error.__traceback__))
        return pickle.dumps(_Outcome(error=_portable(error), stack=stack))


def _portable(error: Exception) -> Exception:
    """Returns the error, or a plainer one if its class cannot be rebuilt from a pickle."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return Problem(str(error)) if isinstance(error, Problem) else RuntimeError(type(error))
    return error
