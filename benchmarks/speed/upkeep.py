"""Erasure, retention, backup and restore, in a store and in one ten times its size.

    python -m benchmarks.speed.upkeep [CASES]

Each case is a whole copy of a finished one, with an indexed lesson. Each action is timed once.
"""

import asyncio
import sys
import tempfile
from pathlib import Path
from time import perf_counter
from unittest.mock import patch

import numpy as np
from sqlalchemy import text, update

from benchmarks.speed.actions import mdt, notes, timed
from mdt.app.jobs import expire
from mdt.case.lesson import Lesson
from mdt.case.values import now
from mdt.store import tables as t
from tests.standins.loopback import free_port
from tests.standins.model import ModelStandIn
from tests.standins.slack_chat import SlackChat
from tests.ward import Ward, until


class Scattered:
    """Vectors without meaning, since embedding so many lessons takes an hour."""

    name = "scattered"

    async def embed(self, texts):
        seeds = (np.random.default_rng(hash(each) % 2**32) for each in texts)
        vectors = np.array([seed.standard_normal(384, np.float32) for seed in seeds])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


async def fill(ward, size):
    await ward.open_case()
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < {size})"
    async with ward.app.database.write() as sql:
        for table in (t.cases, t.events, t.posts, t.audit):
            key = "id" if table is t.cases else "case_id"
            new = {"id": "NULL", "ref": "i || ref"} | {key: "i"}
            columns = ", ".join(new.get(name, f'"{name}"') for name in table.c.keys())  # noqa: SIM118
            copies = f"SELECT {columns} FROM n CROSS JOIN {table} WHERE {key} = 1"
            await sql.execute(text(f"{numbers} INSERT INTO {table} {copies}"))
    told = {"scope": "slack:COTHER", "answer": "Hypertension", "takeaway": "Check it again."}
    await ward.app.lessons.add(
        Lesson(id=str(n), case_id=n, learned=now(), question=notes(600), **told)
        for n in range(2, size + 1)
    )
    await ward.app.memory.sync()


async def retention(ward, count):
    """With an alert meanwhile. Their posts go afterwards, at the platform's pace."""
    thread = await ward.open_case()
    async with ward.app.database.write() as sql:
        await sql.execute(update(t.cases).where(t.cases.c.id <= count).values(updated_at=0))
    started, expiring = perf_counter(), asyncio.create_task(expire(ward.app))
    await asyncio.sleep(count / 1000)
    written = perf_counter()
    await thread.say("Potassium 7.4 mmol/L")
    await until(lambda: "🚨" in thread.text, seconds=None)
    alert = perf_counter() - written
    await expiring
    return perf_counter() - started, alert


async def upkeep(folder, size):
    data, file = folder / "data", folder / "backup.zip"
    async with ModelStandIn().serving() as model, SlackChat(free_port()).serving() as chat:
        ward = Ward(chat, model, data)
        await ward.start(retention_days=365)
        await fill(ward, size)
        times = {"`mdt backup`": await timed(mdt, data, "backup", str(file), runs=1)}
        print(f"{size:,} cases: {(data / 'mdt.db').stat().st_size >> 20:,} MB", file=sys.stderr)
        expired, alert = await retention(ward, size // 100)
        times |= {"Retention erases one case in 100": expired, "An alert meanwhile": alert}
        await ward.stop()
    erase = "cases", "erase", str(size), "--yes"
    times["`mdt cases erase`"] = await timed(mdt, data, *erase, runs=1)
    restore = "restore", str(file), "--replace"
    times["`mdt restore`, erasing those again"] = await timed(mdt, data, *restore, runs=1)
    return times


async def main(size):
    results = []
    for each in (size // 10, size):
        with tempfile.TemporaryDirectory() as scratch:
            results.append(await upkeep(Path(scratch), each))
    print(f"| | {size // 10:,} cases, s | {size:,} cases, s | Ratio |\n" + "|---" * 4 + "|")
    for name, small in results[0].items():
        large = results[1][name]
        print(f"| {name} | {small:.2f} | {large:.2f} | {large / small:.1f} |")


if __name__ == "__main__":
    with patch("mdt.app.wiring.LocalEmbedder", Scattered):
        asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 100_000))
