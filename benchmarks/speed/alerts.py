"""Times an emergency alert at rest, and while a hundred 100 KB records are being read.

    python -m benchmarks.speed.alerts [--records 100] [--kilobytes 100] [--alerts 40]

`mdt serve` runs in its own process. Each record is attached to a new case, ten a second.
Meanwhile, every two seconds, a clinician reports an emergency in another patient's thread.
The time is from sending that reply to the alert's arrival in the thread. It needs Linux, for /proc.
"""

import argparse
import asyncio
import json
import os
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from sqlalchemy import func, select

from benchmarks.faults.site import environment
from benchmarks.speed.actions import notes
from benchmarks.speed.load import milliseconds, peak_megabytes, running, steadily
from mdt.store.case_index import CaseIndex
from mdt.store.database import open_database
from mdt.store.tables import audit
from tests.standins.chat import DR_OKAFOR, WARD
from tests.standins.loopback import free_port
from tests.standins.model import ModelStandIn
from tests.standins.slack_chat import SlackChat
from tests.ward import PNEUMONIA, until

AT_REST = 5


class Clinicians:
    def __init__(self, chat: SlackChat) -> None:
        self._chat, self._quiet = chat, list[str]()

    async def attach(self, record: bytes) -> None:
        form = await self._chat.command(DR_OKAFOR, WARD, "new-case")
        await self._chat.submit(DR_OKAFOR, form, {"background": PNEUMONIA}, {"notes.txt": record})

    async def open_quiet_case(self, channel: str) -> None:
        self._chat.add_channel(channel)
        form = await self._chat.command(DR_OKAFOR, channel, "new-case")
        await self._chat.submit(DR_OKAFOR, form, {"background": PNEUMONIA})
        self._quiet.append(channel)

    async def alert(self) -> float:
        """Reports an emergency in a quiet case, and returns the seconds to its alert."""
        chat, channel = self._chat, self._quiet.pop()
        [root, *_] = chat.posts(channel)
        began = perf_counter()
        await chat.say(DR_OKAFOR, channel, root.id, "Now BP 70/40 and unresponsive.")
        await until(lambda: any("🚨" in post.text for post in chat.posts(channel, root.id)), None)
        return perf_counter() - began


async def run(records: int, kilobytes: int, alerts: int) -> dict[str, object]:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        model = await stack.enter_async_context(ModelStandIn(0.5).serving())
        chat = await stack.enter_async_context(SlackChat(free_port()).serving())
        pid = await stack.enter_async_context(
            running("serve", environment(chat, model, None), folder)
        )
        database = await stack.enter_async_context(open_database(folder))
        clinicians, at_rest, loaded = Clinicians(chat), list[float](), list[float]()

        async def alert(times: list[float]) -> None:
            times.append(await clinicians.alert())

        for number in range(AT_REST + alerts):
            await clinicians.open_quiet_case(f"C{number}")
        while await CaseIndex(database).to_advance(["slack"]):
            await asyncio.sleep(0.2)
        await steadily(lambda _: alert(at_rest), 1, lambda number: number == AT_REST)
        files = [notes(1000 * kilobytes).encode() for _ in range(records)]
        async with asyncio.TaskGroup() as group:
            attach = clinicians.attach
            group.create_task(steadily(lambda n: attach(files[n]), 10, lambda n: n == records))
            await steadily(lambda _: alert(loaded), 0.5, lambda number: number == alerts)
        [(read,)] = await database.read(select(func.count()).where(audit.c.what == "read"))
        return {
            "records read by the last alert": read,
            "alert at rest, ms": milliseconds(at_rest),
            "alert under load, ms": milliseconds(loaded),
            "ratio of medians": round(median(loaded) / median(at_rest), 1),
            "alerts over a second": sum(seconds > 1 for seconds in loaded),
            "peak memory of the bot, MB": peak_megabytes(pid),
            "each alert under load, s": " ".join(f"{seconds:.1f}" for seconds in loaded),
            "load average": round(os.getloadavg()[0], 1),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--records", type=int, default=100)
    parser.add_argument("--kilobytes", type=int, default=100)
    parser.add_argument("--alerts", type=int, default=40)
    print(json.dumps(asyncio.run(run(**vars(parser.parse_args()))), indent=2))


if __name__ == "__main__":
    main()
