"""Kills the bot again and again amid failing services, then looks for anything lost or doubled.

    python -m benchmarks.faults
    MDT_TEST_POSTGRES_URL=postgresql://... python -m benchmarks.faults --workers 2

The seed fixes who is killed after how many requests, and the run of faults. What each process is
doing at that request depends on timing too, so no two runs are alike.
"""

import argparse
import asyncio
import json
import signal
import sys
from collections import Counter
from contextlib import AsyncExitStack, suppress
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from pydantic import SecretStr

from benchmarks.faults.checks import findings
from benchmarks.faults.launcher import Launcher, launching
from benchmarks.faults.site import Site, settle
from benchmarks.faults.stories import Story
from benchmarks.faults.world import FaultyModel, Weather, faulty_slack
from mdt.store.database import open_database
from tests.postgres import scratch_database

KILLS_A_SITE = 20
"""Each start reads every recent thread again, so one site for the whole run would crawl."""
STORIES_AT_ONCE = 9
REF_TIMEOUT = 120


async def run(kills: int, workers: int, seed: int) -> tuple[Counter[str], list[str]]:
    """What was done, and what was found."""
    totals: Counter[str] = Counter()
    found: list[str] = []
    async with launching() as launcher:
        for start in range(0, kills, KILLS_A_SITE):
            its = min(KILLS_A_SITE, kills - start)
            found += await _one_site(launcher, its, workers, f"{seed} {start}", totals)
            print(f"{start + its} kills, {len(found)} findings", file=sys.stderr)
    return totals, found


async def _one_site(
    launcher: Launcher, kills: int, workers: int, seed: str, totals: Counter[str]
) -> list[str]:
    weather, stories = Weather(seed), list[Story]()
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        url = stack.enter_context(scratch_database()) if workers else None
        model = await stack.enter_async_context(FaultyModel(weather).serving())
        chat = await stack.enter_async_context(faulty_slack(weather).serving())
        site = Site(launcher, folder, chat, model, url)
        await stack.enter_async_context(site.supervised(workers))
        killing, numbers = asyncio.create_task(_kill(site, weather, kills, seed, totals)), count()

        async def clinician() -> None:
            while not killing.done():
                stories.append(story := Story(chat, next(numbers)))
                with suppress(TimeoutError):
                    await asyncio.wait_for(story.tell(), REF_TIMEOUT)

        await asyncio.gather(killing, *(clinician() for _ in range(STORIES_AT_ONCE)))
        database = await stack.enter_async_context(
            open_database(folder / "serve", SecretStr(url) if url else None)
        )
        with suppress(TimeoutError):  # What is missing then is a finding.
            await settle(database)
        for name in list(site.processes):
            await site.stop(name, signal.SIGTERM)
        found = [*await findings(database, stories, model), *site.errors()]
    totals.update(f"{story.protocol} cases" for story in stories)
    totals.update({f"responses that were {fault}": n for fault, n in weather.faults.items()})
    totals["replies written while down"] += sum(story.unheard for story in stories)
    totals["model requests"] += len(model.requests)
    totals["messages"] += sum(map(len, chat.api.messages.values()))
    return found


async def _kill(site: Site, weather: Weather, kills: int, seed: str, totals: Counter[str]) -> None:
    """Mostly just after a service has acted and before that is stored; sometimes in start-up."""
    random, victim = Random(seed), ""
    for _ in range(kills):
        if victim and random.random() < 0.1:
            await asyncio.sleep(random.uniform(0, 0.3))
        else:
            victim = random.choice(["serve", *site.processes])
            await asyncio.wait_for(weather.after(random.randint(1, 100)), REF_TIMEOUT)
            await asyncio.sleep(random.choice([0, random.uniform(0, 0.05)]))
        await site.restart(victim)
        totals[f"kills of {victim.partition('-')[0]}"] += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--workers", type=int, default=0, help="with any, the store is Postgres")
    parser.add_argument("--seed", type=int, default=1)
    totals, found = asyncio.run(run(**vars(parser.parse_args())))
    print(json.dumps(dict(sorted(totals.items())) | {"findings": found}, indent=2))
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
