"""Kills the bot again and again amid failing services, then looks for anything lost or doubled.

    python -m benchmarks.faults
    MDT_TEST_POSTGRES_URL=postgresql://... python -m benchmarks.faults --workers 2

The seed fixes who is killed after how many requests, and the run of faults. What each process is
doing at that request depends on timing too, so no two runs are alike.
"""

import argparse
import asyncio
import json
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.faults.launcher import launching
from benchmarks.faults.trial import trial

KILLS_A_SITE = 50
"""Each start reads every recent thread again, so one site for the whole run would crawl."""


async def run(kills: int, workers: int, seed: int) -> tuple[Counter[str], list[str]]:
    """What was done, and what was found."""
    totals: Counter[str] = Counter()
    found: list[str] = []
    with launching() as launcher:
        for start in range(0, kills, KILLS_A_SITE):
            its = min(KILLS_A_SITE, kills - start)
            with TemporaryDirectory() as folder:
                done, new = await trial(launcher, Path(folder), its, workers, f"{seed} {start}")
            totals += done
            found += new
            print(*new, f"{start + its} kills, {len(found)} findings", sep="\n", file=sys.stderr)
    return totals, found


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
