"""What stored lessons cost `mdt consult`, which has to load their index and their embedder.

    python -m benchmarks.speed.cold

The case, endpoint and lessons are those of `benchmarks.speed.depth`. Times count from the start
of the process, and the two stores take turns, so that other work on the machine weighs on both.
"""

import asyncio
import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.speed.depth import CALL, CASE, SCENARIOS, Talkative, lessons, prepare
from mdt.app.wiring import open_app
from mdt.settings import Settings

RUNS = 5


async def consult(model, folder, script):
    """Seconds to the first request, to the end of round 1's opinions and to the exit; and depth."""
    prepare(model, script)
    site = {"MDT_MODEL": "scripted", "OPENAI_BASE_URL": model.url, "MDT_DATA_DIR": str(folder)}
    began = time.monotonic()
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "mdt", "consult", "-"),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.DEVNULL,
        env=os.environ | site,
    )
    await process.communicate(CASE.encode())
    assert process.returncode == 0
    first, last = model.requests[0].started, model.requests[-1].ended
    opined = max(asked.ended for asked in model.asked("Opinion", round=1))
    return first - began, opined - began, time.monotonic() - began, (last - first) / CALL


async def main():
    print("| | Lessons | First request, s | Round 1 heard, s | Exit, s | Depth |")
    print("|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        empty, taught = Path(folder, "empty"), Path(folder, "taught")
        async with Talkative(CALL).serving() as model:
            async with open_app(Settings(model="scripted", data_dir=taught)) as app:
                stored = await app.lessons.add(lessons())
                await app.memory.sync()
            for name, _, script, *_ in SCENARIOS[:2]:
                runs = {0: [], stored: []}
                for _ in range(RUNS):
                    for count, measured in runs.items():
                        measured.append(await consult(model, taught if count else empty, script))
                for count, measured in runs.items():
                    cells = (f"{median(column):.2f}" for column in zip(*measured, strict=True))
                    print(f"| {name} | {count} |", " | ".join(cells), "|", flush=True)
    print(f"Load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    asyncio.run(main())
