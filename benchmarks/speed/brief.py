"""What ten times the records cost, from opening a case until its brief and its reply are done.

    python -m benchmarks.speed.brief

Each record is a clinic note of about 2,000 characters. Every call takes 5 s, and the clerk quotes
every sentence. Processor time is that of this process, its workers and the stand-in, on Linux.
"""

import asyncio
import os
import random
import tempfile
import time
from pathlib import Path

from mdt.app.consulting import start
from mdt.app.wiring import open_app
from mdt.case.outputs import Synopsis
from mdt.chart.brief import BRIEF, brief_of
from mdt.settings import Settings
from tests.standins.model import ModelStandIn, every_sentence

CALL, SIZES = 5, (5, 50)
SENTENCES = (
    "Her weight is {} kg, and she has been eating a little more since the last visit.",
    "The haemoglobin is 1{} g/L, with a normal white count and no sign of any bleeding.",
    "She walks {}0 metres on the flat, and manages the stairs at home without stopping.",
    "The nodule in the right lower lobe now measures {} mm, and the liver remains clear.",
)


def note(seed):
    dice = random.Random(seed)
    body = (dice.choice(SENTENCES).format(dice.randrange(10, 60)) for _ in range(24))
    return f"Seen by Dr Ann Lee on {dice.randrange(1, 28)} May 2024.\n" + " ".join(body)


def processor_time():
    """Of this process and its living children."""
    tasks = Path("/proc/self/task").iterdir()
    pids = [os.getpid(), *(pid for t in tasks for pid in (t / "children").read_text().split())]
    fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(f[11]) + int(f[12]) for f in fields) / os.sysconf("SC_CLK_TCK")


async def measure(app, folder, records):
    """Processor seconds, seconds until the brief, and seconds until all is done."""
    files = [Path(folder, f"note {n} of {records}.txt") for n in range(records)]
    for file in files:
        file.write_text(note(file.name))
    began, used = time.monotonic(), processor_time()
    case = await start(app, "For the tumour board. What next?", files)
    await app.advancing.rest(case.id)
    case = await app.log.load(case.id)
    [call] = case.calls_on(BRIEF)
    assert isinstance(call.result, Synopsis) and len(brief_of(case).timeline) > 15 * records
    briefed = (call.at - case.opened.at).total_seconds()
    return processor_time() - used, briefed, time.monotonic() - began


async def main():
    with tempfile.TemporaryDirectory() as folder:
        async with ModelStandIn().serving() as model:
            model.script["Abstract"] = every_sentence
            site = Settings(model="scripted", openai_base_url=model.url, data_dir=Path(folder))
            async with open_app(site) as app:
                await measure(app, folder, 12)  # Starts the workers.
                model.delay = CALL
                small, large = [await measure(app, folder, size) for size in SIZES]
    print(f"| | {SIZES[0]} records, s | {SIZES[1]} records, s | Ratio |\n|---|---|---|---|")
    names = "Processor time", "Until the brief", "Until the reply too"
    for name, few, many in zip(names, small, large, strict=True):
        print(f"| {name} | {few:.1f} | {many:.1f} | {many / few:.1f} |")


if __name__ == "__main__":
    asyncio.run(main())
