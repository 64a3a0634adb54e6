"""One site that serves Slack and Teams at once, with clinicians at work while it is killed."""

import asyncio
import json
import signal
from collections import Counter
from contextlib import AsyncExitStack, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from random import Random

import certifi
from pydantic import SecretStr

from benchmarks.faults import world
from benchmarks.faults.checks import findings
from benchmarks.faults.launcher import Launcher
from benchmarks.faults.site import PLATFORMS, Site, environment, settle
from benchmarks.faults.stories import CaseStory, MeetingStory, Story
from mdt.store.database import open_database
from tests.postgres import scratch_database
from tests.standins.loopback import free_port

CASES_AT_ONCE = 4
MOST_STORIES = 300
MOST_REQUESTS = 40
"""Between two kills."""
LULL = 5
"""Seconds after which the next kill comes even if the requests have not."""
PATIENCE = 120
"""Seconds that stories are given to finish after the last kill."""


async def trial(
    launcher: Launcher, folder: Path, kills: int, workers: int, seed: str
) -> tuple[Counter[str], list[str]]:
    """What was done, and what was found."""
    weather, random, port = world.Weather(seed), Random(seed), free_port()
    async with AsyncExitStack() as stack:
        url = stack.enter_context(scratch_database()) if workers else None
        model = await stack.enter_async_context(world.FaultyModel(weather).serving())
        slack = await stack.enter_async_context(world.FaultySlack(port, weather).serving())
        teams = await stack.enter_async_context(world.FaultyTeams(port, weather).serving())
        fhir = await stack.enter_async_context(world.FaultyFhir(weather).serving())
        channels = [f"{chat}:C{number}" for chat in PLATFORMS for number in range(MOST_STORIES)]
        embedding = {
            "model": "scripted",
            "base_url": await stack.enter_async_context(world.embedder()),
        }
        variables = environment(slack, model, url) | {
            **{name.upper(): it for name, it in teams.settings.items() if name != "admins"},
            **{f"MDT_{name.upper()}": it for name, it in fhir.settings.items()},
            "MDT_FHIR_CHANNELS": json.dumps(channels),
            "MDT_FHIR_FILING": "true",
            "MICROSOFT_URL": teams.api.url,
            "MDT_ADMINS": json.dumps([f"U{number}" for number in range(MOST_STORIES)]),
            "SSL_CERT_FILE": str(_one_certificate(folder)),
            "MDT_EMBEDDING": json.dumps(embedding),
        }
        site = Site(launcher, folder, variables)
        await stack.enter_async_context(site.supervised(workers))
        killer, chats = Killer(site, weather, random, kills), (slack, teams)
        numbers = count(random.randrange(42))
        stories: list[Story] = [MeetingStory(c, next(numbers), killer.set_timer) for c in chats]

        async def take_cases() -> None:
            while not killer.finished.is_set():
                number = next(numbers)
                stories.append(story := CaseStory(chats[number % 2], number, fhir))
                await _tell(story)

        with suppress(TimeoutError):  # What is missing then is a finding.
            async with asyncio.timeout(None) as patience, asyncio.TaskGroup() as group:
                for work in [*map(_tell, stories), *(take_cases() for _ in range(CASES_AT_ONCE))]:
                    group.create_task(work)
                await killer.run()
                patience.reschedule(asyncio.get_running_loop().time() + PATIENCE)
        store = open_database(folder / "serve", SecretStr(url) if url else None)
        database = await stack.enter_async_context(store)
        with suppress(TimeoutError):
            await settle(database)
        for name in list(site.processes):
            await site.stop(name, signal.SIGTERM)
        found = [*await findings(database, stories, model), *site.errors()]
    done = killer.done + Counter(fact for story in stories for fact in story.facts)
    done.update({f"responses that were {fault}": n for fault, n in weather.faults.items()})
    done["replies written while down"] = sum(story.unheard for story in stories)
    done["kills between a filing and its answer"] = fhir.unanswered
    done["model requests"] = len(model.requests)
    done["messages"] = sum(len(them) for chat in chats for them in chat.api.messages.values())
    return done, found


def _one_certificate(folder: Path) -> Path:
    """Nothing here uses TLS, and each HTTP client would load every authority at each start."""
    first, end, _ = certifi.contents().partition("-----END CERTIFICATE-----")
    (file := folder / "authority.pem").write_text(first + end, "utf-8")
    return file


async def _tell(story: Story) -> None:
    try:
        await story.tell()
    except AssertionError as refusal:
        story.doing = f"because {refusal}"


class Killer:
    def __init__(self, site: Site, weather: world.Weather, random: Random, kills: int) -> None:
        self._site, self._weather, self._random, self._kills = site, weather, random, kills
        self.done: Counter[str] = Counter()
        self.finished = asyncio.Event()
        self._both_meetings, self._restarted = asyncio.Barrier(2), asyncio.Event()

    async def run(self) -> None:
        """Mostly just after a request and before its result is stored; sometimes in start-up."""
        random, victim = self._random, ""
        for _ in range(self._kills):
            if victim and random.random() < 0.1:
                await asyncio.sleep(random.uniform(0, 0.3))
            else:
                victim = random.choice(["serve", *self._site.processes])
                requests, lag = random.randint(1, MOST_REQUESTS), random.uniform(0, 0.05)
                await asyncio.wait_for(self._weather.after(1), PATIENCE)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._weather.after(requests - 1), LULL)
                await asyncio.sleep(random.choice([0, lag]))
            await self._site.restart(victim)
            self.done[f"kills of {victim.partition('-')[0]}"] += 1
            if victim == "serve":
                self._restarted.set()
        self.finished.set()
        self._restarted.set()

    async def set_timer(self, moment: datetime) -> None:
        """Once both meetings ask, sets the time at which the bot's next start finds its timer."""
        if await self._both_meetings.wait():
            return
        self._site.variables["TIMER"] = moment.isoformat()
        if not self.finished.is_set():
            self._restarted.clear()
            await self._restarted.wait()
        if self.finished.is_set():
            await self._site.restart("serve", signal.SIGTERM)
        else:
            self.done["duties that fell due amid kills"] += 2
