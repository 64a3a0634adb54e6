"""Holds hundreds of cases at once, and measures acknowledgements, memory and throughput.

    python -m benchmarks.speed.load
    MDT_TEST_POSTGRES_URL=postgresql://... python -m benchmarks.speed.load --workers 2

The site has lessons, which every case looks up with the real embedder, and every case comes with a
letter and a table of results. The model answers nothing until every case is open. Then it answers
each call after a fixed delay, while clinicians reply to one case after another, until every thread
is complete. It needs Linux, for /proc.
"""

import argparse
import asyncio
import gc
import json
import os
import re
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import count, cycle
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory
from time import perf_counter

from pydantic import SecretStr

from benchmarks.faults.launcher import ROOT
from benchmarks.faults.site import environment, settle
from benchmarks.speed.actions import notes
from mdt.case.lesson import Lesson
from mdt.case.values import now
from mdt.kb.embedding import LocalEmbedder
from mdt.kb.memory import Memory
from mdt.store.case_index import CaseIndex
from mdt.store.database import open_database
from mdt.store.lessons import Lessons
from mdt.store.log import Log
from tests.postgres import scratch_database
from tests.standins.chat import DR_OKAFOR
from tests.standins.loopback import free_port
from tests.standins.model import ModelStandIn
from tests.standins.slack_chat import SlackChat

CHANNELS, LESSONS, LETTER_BYTES = 50, 1000, 3000
OPENED_A_SECOND, REPLIES_A_SECOND = 10, 5
CASE = (
    "Mrs Ann Lee, 67, has had a cough with green sputum and fever for {} days. She has type 2 "
    "diabetes and hypertension, and takes metformin 1 g twice daily and ramipril 5 mg daily. No "
    "known allergies. Temperature 38.4, pulse 96, BP 128/76, respiratory rate 20, saturation 95% "
    "on air. There are crackles at the right base. White cells 14.2, CRP 112, creatinine 88, "
    "urea 6.1. She lives with her husband, is independent, and stopped smoking ten years ago. She "
    "was last in hospital on 2 May for a cataract operation, and has had no antibiotic this year."
)

ILLNESSES = {
    "Pneumonia": "a cough with green sputum and fever",
    "Pulmonary embolism": "pleuritic pain and breathlessness",
    "Heart failure": "swollen ankles and orthopnoea",
}


def lessons() -> Iterator[Lesson]:
    for number, (answer, complaint) in zip(range(LESSONS), cycle(ILLNESSES.items())):
        yield Lesson(
            id=str(number),
            scope=f"slack:C{number % CHANNELS}",
            learned=now(),
            question=f"A {30 + number % 61}-year-old has had {complaint} for {number % 13} days.",
            summary=f"An adult with {complaint}.\n{answer}",
            answer=answer,
            takeaway="The history gave it away before any test did.",
        )


class Clinicians:
    """They act on a timetable, whether or not the bot has answered the last of them."""

    def __init__(self, chat: SlackChat) -> None:
        self._chat, self._labs = chat, (ROOT / "examples/labs.csv").read_bytes()
        self.acks: dict[str, list[float]] = {"opening": [], "reply": []}
        for number in range(CHANNELS):
            chat.add_channel(f"C{number}")

    async def open_cases(self, cases: int) -> None:
        await steadily(self._open, OPENED_A_SECOND, lambda number: number >= cases)

    async def reply_until(self, done: Callable[[], bool]) -> None:
        roots = [post for n in range(CHANNELS) for post in self._chat.posts(f"C{n}")]

        async def reply(number: int) -> None:
            root = roots[number]
            text = f"Saw her again with Dr Shah: pulse {80 + number % 20}, eating and drinking."
            await self._timed("reply", self._chat.say(DR_OKAFOR, root.channel, root.id, text))

        await steadily(reply, REPLIES_A_SECOND, lambda number: number == len(roots) or done())

    async def _open(self, number: int) -> None:
        form = await self._chat.command(DR_OKAFOR, f"C{number % CHANNELS}", "new-case")
        values = {"background": CASE.format(number + 2)}
        files = {"letter.txt": notes(LETTER_BYTES).encode(), "labs.csv": self._labs}
        await self._timed("opening", self._chat.submit(DR_OKAFOR, form, values, files))

    async def _timed(self, kind: str, act: Awaitable[object]) -> None:
        began = perf_counter()
        await act
        self.acks[kind].append(perf_counter() - began)


async def steadily(
    act: Callable[[int], Awaitable[None]], rate: float, done: Callable[[int], bool]
) -> None:
    began = perf_counter()
    async with asyncio.TaskGroup() as acts:
        for number in count():
            await asyncio.sleep(began + number / rate - perf_counter())
            if done(number):
                break
            acts.create_task(act(number))  # type: ignore[arg-type]


@asynccontextmanager
async def running(command: str, variables: Mapping[str, str], folder: Path) -> AsyncIterator[int]:
    site = {"PYTHONPATH": str(ROOT), "MDT_DATA_DIR": str(folder), **variables}
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "mdt", command, env=site, stderr=asyncio.subprocess.PIPE
    )
    assert process.stderr
    try:
        if b'"info"' not in (first := await process.stderr.readline()):
            raise RuntimeError(f"mdt {command} did not start: {first.decode()}")
        logged = asyncio.create_task(process.stderr.read())
        yield process.pid
    finally:
        process.terminate()
        await process.wait()
    sys.stderr.buffer.write(await logged)


def _cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(pid: int) -> int:
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes) // 1000


def milliseconds(seconds: list[float]) -> dict[str, int]:
    cuts = quantiles(seconds, n=100, method="inclusive")
    marks = {"p50": cuts[49], "p99": cuts[98], "max": max(seconds)}
    return {"n": len(seconds)} | {name: round(1000 * mark) for name, mark in marks.items()}


async def run(cases: int, workers: int, delay: float, quiet: bool) -> dict[str, object]:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        url = stack.enter_context(scratch_database()) if workers else None
        model = await stack.enter_async_context(ModelStandIn(delay).serving())
        chat = await stack.enter_async_context(SlackChat(free_port()).serving())
        model.script["Triage"] = {"summary": "An older woman with a cough and fever."}
        model.script["Triage"] |= {"differential": ["Pneumonia", "Heart failure"]}
        store = open_database(folder / "serve", SecretStr(url) if url else None)
        database = await stack.enter_async_context(store)
        await Lessons(database).add(lessons())
        pids = {}
        for name in [*(f"worker-{n + 1}" for n in range(workers)), "serve"]:
            await Memory(Lessons(database), folder / name / "lessons", LocalEmbedder()).sync()
            process = running(name.partition("-")[0], environment(chat, model, url), folder / name)
            pids[name] = await stack.enter_async_context(process)
        idle = {name: _cpu_seconds(pid) for name, pid in pids.items()}
        index, clinicians = CaseIndex(database), Clinicians(chat)

        gc.disable()  # A pause of this process, which plays the platform, would count as the bot's.
        pauses = [model.pause_before(task) for task in ("Triage", "Opinion")]
        await clinicians.open_cases(cases)
        at_once = len(await index.to_advance(["slack"]))
        for pause in pauses:
            pause.release()
        began, settling = perf_counter(), asyncio.create_task(settle(database, 3600))
        if not quiet:
            await clinicians.reply_until(settling.done)
        await settling
        await settle(database, 3600)
        seconds = perf_counter() - began
        logs = [await Log(database).load(case.id) for case in await index.latest(None, cases)]
        return {
            "cases under way at once": at_once,
            "cases answered": sum(case.status == "agreed" for case in logs),
            "records read": sum(bool(r.text) for case in logs for r in case.records.values()),
            "cases that recalled lessons": sum(bool(c.recalled.lessons) for c in logs),
            "model calls": len(model.requests),
            "cases a minute": round(60 * cases / seconds),
            "acknowledgement, ms": {k: milliseconds(s) for k, s in clinicians.acks.items() if s},
            "peak memory, MB": {name: peak_megabytes(pid) for name, pid in pids.items()},
            "processor ms a case": {
                name: round(1000 * (_cpu_seconds(pid) - idle[name]) / cases)
                for name, pid in pids.items()
            },
            "load average": round(os.getloadavg()[0], 1),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cases", type=int, default=500)
    parser.add_argument("--workers", type=int, default=0, help="with any, the store is Postgres")
    parser.add_argument("--delay", type=float, default=0.5, help="seconds for a model call")
    parser.add_argument("--quiet", action="store_true", help="no replies, to measure throughput")
    print(json.dumps(asyncio.run(run(**vars(parser.parse_args()))), indent=2))


if __name__ == "__main__":
    main()
