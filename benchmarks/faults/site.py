"""A site as real processes, each with a data folder of its own, like separate machines."""

import asyncio
import json
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from benchmarks.faults.launcher import Launcher, Process
from mdt.store.case_index import CaseIndex
from mdt.store.database import Database
from mdt.store.meetings import Meetings
from tests.standins.model import ModelStandIn
from tests.standins.slack_chat import SlackChat

UNLIMITED = ("case_tokens", "day_tokens", "person_actions_per_minute", "person_cases_per_hour")
EXPECTED = ("a request from Slack was not handled", "can be reached")
"""The errors that the platforms' own failures give."""
PLATFORMS = ("slack", "teams")


def environment(chat: SlackChat, model: ModelStandIn, url: str | None) -> dict[str, str]:
    slack = {name.upper(): value for name, value in chat.settings.items()}
    return slack | {
        "MDT_SLACK_API_URL": chat.api.url,
        "MDT_PORT": str(chat.port),
        "MDT_MODEL": "scripted",
        "OPENAI_BASE_URL": model.url,
        "MDT_DATABASE_URL": url or "",
        "MDT_POSTS_PER_SECOND": "500",
        "MDT_LIMITS": json.dumps(dict.fromkeys(UNLIMITED, 10**12)),
        "MDT_DEFAULTS": json.dumps({"digest": "off"}),
    }


async def settle(database: Database, seconds: float = 120) -> None:
    """Waits until the store says that nothing is left to advance or to show."""
    index, meetings = CaseIndex(database), Meetings(database, [])
    backlogs = index.to_advance, index.to_show, meetings.to_show
    async with asyncio.timeout(seconds):
        while any([await backlog(PLATFORMS) for backlog in backlogs]):
            await asyncio.sleep(0.2)


class Site:
    """A process's name is its command, with a number if need be: `serve`, `worker-1`."""

    def __init__(self, launcher: Launcher, folder: Path, variables: dict[str, str]) -> None:
        self._launcher, self.folder, self.variables = launcher, folder, variables
        self.processes: dict[str, Process] = {}
        self._turn = asyncio.Lock()

    async def start(self, name: str) -> None:
        variables = self.variables | {"MDT_DATA_DIR": str(self.folder / name)}
        command, log = name.partition("-")[0], self.folder / f"{name}.log"
        self.processes[name] = await self._launcher.start(command, variables, log)

    async def stop(self, name: str, how: signal.Signals = signal.SIGKILL) -> None:
        await asyncio.wait_for(self.processes.pop(name).end(how), 30)

    async def restart(self, name: str, how: signal.Signals = signal.SIGKILL) -> None:
        async with self._turn:
            await self.processes[name].end(how)
            await self.start(name)

    @asynccontextmanager
    async def supervised(self, workers: int) -> AsyncIterator[None]:
        """As systemd would, restarts a process that ends, such as when Slack fails its start."""

        async def supervise() -> None:
            while True:
                await asyncio.sleep(0.2)
                async with self._turn:
                    for name in [name for name, it in self.processes.items() if not it.alive]:
                        await self.start(name)

        for name in ["serve", *(f"worker-{n + 1}" for n in range(workers))]:
            await self.start(name)
        supervising = asyncio.create_task(supervise())
        try:
            yield
        finally:
            supervising.cancel()
            for name in list(self.processes):
                await self.stop(name)

    def said(self, name: str) -> str:
        log = self.folder / f"{name}.log"
        return log.read_text() if log.exists() else ""

    def errors(self) -> list[str]:
        lines = (line for log in self.folder.glob("*.log") for line in log.read_text().splitlines())
        calm = ('"level": "info"', '"level": "warning"', *EXPECTED)
        return [f"logged: {line}" for line in lines if not any(sign in line for sign in calm)]
