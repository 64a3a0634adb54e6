"""Starts `mdt` processes by forking one that has done the imports, so a restart costs little.

A process differs from a site's in the three ways that `_adapt` lists.
"""

import asyncio
import gc
import json
import os
import signal
import subprocess
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from datetime import datetime
from importlib import import_module
from pathlib import Path
from signal import Signals

ROOT = Path(__file__).parents[2]
SLOW_TO_IMPORT = (
    "mdt.app.working", "mdt.bot.slack.bolt", "mdt.llm.endpoint", "mdt.operations.logs",
    "mdt.app.queue", "sqlalchemy.dialects.postgresql", "aiosqlite", "alembic.command", "docx",
    "mdt.cli", "mdt.bot.record", "mdt.bot.teams.connection", "microsoft_teams.apps.auth",
    "mdt.kb.tables", "tests.standins.teams", "httpcore", "filelock.asyncio",
    "anyio._backends._asyncio", "numpy.ma", "mdt.ehr.filing", "mdt.chart.readers.cda",
)  # fmt: skip


class Process:
    def __init__(self, pid: int) -> None:
        self.pid = pid

    @property
    def alive(self) -> bool:
        with suppress(ProcessLookupError):
            os.kill(self.pid, 0)
            return True
        return False

    def signal(self, which: Signals) -> None:
        with suppress(ProcessLookupError):
            os.kill(self.pid, which)

    async def end(self, how: Signals = Signals.SIGKILL) -> None:
        self.signal(how)
        while self.alive:
            await asyncio.sleep(0.005)


class Launcher:
    def __init__(self, parent: subprocess.Popen[str]) -> None:
        self._parent, self._turn = parent, threading.Lock()

    async def start(self, command: str, variables: Mapping[str, str], log: Path) -> Process:
        def order() -> int:
            assert self._parent.stdout
            with self._turn:
                print(
                    json.dumps([command, variables, str(log)]), file=self._parent.stdin, flush=True
                )
                return int(self._parent.stdout.readline())

        return Process(await asyncio.to_thread(order))


@contextmanager
def launching() -> Iterator[Launcher]:
    """Whatever was started ends with this, even if the caller is killed."""
    with subprocess.Popen(
        [sys.executable, "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env={"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT), "PYTHON_DOTENV_DISABLED": "1"},
        start_new_session=True,
    ) as parent:
        yield Launcher(parent)


def _take_orders() -> None:
    from mdt.prompts import templates
    from mdt.safety.rules import Rules

    # LanceDB's is about a fork in the middle of its work, and this process gives it none.
    warnings.filterwarnings("ignore", "lancedb fork support|.* is in preview")
    for module in SLOW_TO_IMPORT:
        import_module(module)
    Rules().warm_up()
    for name in templates().list_templates("jinja"):
        templates().get_template(name)
    gc.freeze()  # Or each process would copy the memory that it shares, to collect it.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # So the dead leave no zombies.
    for order in sys.stdin:
        if pid := os.fork():
            print(pid, flush=True)
        else:
            _become(*json.loads(order))
    if os.getpgrp() == os.getpid():
        os.killpg(os.getpid(), signal.SIGKILL)


def _become(command: str, variables: dict[str, str], log: str) -> None:
    try:
        file = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        os.dup2(file, 1)
        os.dup2(file, 2)
        os.chdir(Path(log).parent)
        os.environ.update(variables)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        _adapt(variables)
        sys.argv = ["mdt", command]
        import_module("mdt.cli").main()
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def _adapt(variables: Mapping[str, str]) -> None:
    """Reads small files on a thread, finds Microsoft on loopback, and sets the meetings' timer."""
    from mdt.app import jobs, serving
    from mdt.bot.teams import connection
    from tests.standins.teams import cloud_at

    serving.always_in_processes = nullcontext  # Starting one would cost more than all the rest.
    if url := variables.get("MICROSOFT_URL"):
        connection.MICROSOFT = cloud_at(url)
    if moment := variables.get("TIMER"):
        jobs.now = lambda: datetime.fromisoformat(moment)


if __name__ == "__main__":
    _take_orders()
