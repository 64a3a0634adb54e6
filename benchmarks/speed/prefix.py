"""One round on the real small model, with and without reuse of the prompts' shared prefix.

python -m benchmarks.speed.prefix
"""

import asyncio
import tempfile
from time import perf_counter

from benchmarks.speed.depth import CASE
from mdt.app.consulting import start
from mdt.app.wiring import open_app
from mdt.settings import Settings


async def seconds(reuse):
    models = {"default": {"options": {"cache_prompt": reuse}}}
    with tempfile.TemporaryDirectory() as folder:
        async with open_app(Settings(model="demo", models=models, data_dir=folder)) as app:
            await app.models.start()
            started = perf_counter()
            case = await start(app, CASE, rounds=1)
            await app.advancing.rest(case.id)
            taken, use = perf_counter() - started, (await app.log.load(case.id)).use
    print(f"Reuse {reuse}: {taken:.0f} s for {use}")
    return taken


async def main():
    print(f"{await seconds(False) / await seconds(True):.1f} times as long without reuse")


if __name__ == "__main__":
    asyncio.run(main())
