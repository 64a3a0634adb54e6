"""Each command and chat action, on a usual input and on a far larger one.

    python -m benchmarks.speed.actions

The model and Slack are stand-ins on loopback that answer at once and share this process, so a
time is ours and theirs together. Each is the median of several runs.
"""

import asyncio
import itertools
import os
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from sqlalchemy import insert, select

from mdt.app.jobs import SERVER_JOBS, index_lessons
from mdt.case.lesson import Lesson
from mdt.case.values import now
from mdt.safety import check_plan, red_flags, redact
from mdt.store.tables import cases
from tests.standins.chat import DR_OKAFOR, WARD
from tests.standins.loopback import free_port
from tests.standins.model import ModelStandIn
from tests.standins.slack_chat import SlackChat
from tests.ward import OPTIONS, Ward

RUNS = 5
STORED = 100_000
UNLIMITED = {"person_actions_per_minute": 10**6, "person_cases_per_hour": 10**6}
serial = itertools.count()


def notes(size):
    """Never the same twice, so that no cache helps."""
    visits = (
        f"Visit {next(serial)}. Mrs Ada Thorne was seen on 3 May 2026 by Dr Patel. No chest pain. "
        "BP 134/82, pulse 76. Creatinine 88 umol/L. Continues ramipril 5 mg daily.\n"
        for _ in range(size // 140)
    )
    return "".join(visits)


async def timed(action, *arguments, runs=RUNS):
    times = []
    for _ in range(runs):
        started = perf_counter()
        await action(*arguments)
        times.append(perf_counter() - started)
    return median(times)


def show(name, sizes, small, large):
    print(f"| {name} | {sizes} | {small * 1000:,.0f} | {large * 1000:,.0f} | {large / small:.1f} |")


async def alerts(thread):
    times = []
    for _ in range(RUNS):
        written = now().timestamp()
        await thread.say(f"Bed {next(serial)}: potassium 7.{next(serial) % 100:02} mmol/L")
        await thread.settle()
        times.append(float(thread.posts[-1].id) - written)
    return median(times)


async def after_a_record(ward, size):
    """The advice names a drug, so each reply makes the rules read the whole case again."""
    thread = await ward.open_case(files={"notes.txt": notes(size).encode()}, options=OPTIONS)
    return {
        "An alert after a record": await alerts(thread),
        "A reply after a record, acknowledged": await timed(thread.say, notes(140)),
    }


async def cases_of_each_size(ward):
    async def rules(size):
        text = notes(size)
        (
            redact(text),
            red_flags(text),
            check_plan(text, "Give amoxicillin 500 mg three times a day."),
        )

    async def with_record(size):
        await ward.open_case(files={"notes.txt": notes(size).encode()})

    show(
        "Masking and both rule checks",
        "600, 60,000 characters",
        await timed(rules, 600),
        await timed(rules, 60_000),
    )
    show(
        "A case with a record",
        "10, 100 KB",
        await timed(with_record, 10_000),
        await timed(with_record, 100_000),
    )
    ward.model.script["Opinion"] = lambda asked: {"answer": asked.seat}
    times = []
    for rounds in (1, 10):
        await ward.start(defaults={"rounds": rounds})
        times.append(await timed(ward.open_case))
    ward.model.script.clear()
    show("A case", "1, 10 rounds", *times)


async def in_a_thread(ward, length):
    thread = await ward.open_case()
    for _ in range(length):
        await thread.say(notes(140))
    await thread.settle()

    async def then_settle(action, *arguments, **values):
        await action(*arguments, **values)
        await thread.settle()

    return {
        "A reply, stored and acknowledged": await timed(lambda: thread.say(notes(140))),
        "An alert, from its message": await alerts(thread),
        "A vote": await timed(lambda: then_settle(thread.press, "Vote", position="1")),
        "The Word record": await timed(then_settle, thread.press, "Record (Word)"),
        "Reconsidering": await timed(then_settle, thread.say, "@MDT reconsider"),
    }


async def mdt(folder, *arguments):
    site = os.environ | {"MDT_DATA_DIR": str(folder)}
    quiet = dict.fromkeys(("stdout", "stderr"), asyncio.subprocess.DEVNULL)
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "mdt", *arguments, env=site, **quiet
    )
    assert await process.wait() == 0


async def in_a_store(ward):
    commands = (
        "--help",
        "cases list",
        "cases show 1",
        "cases export 1 --json",
        "lessons list",
        "audit",
        "calc",
    )
    times = {f"`mdt {words}`": await timed(mdt, ward.folder, *words.split()) for words in commands}
    for words in ("list", "digest", "new-case"):
        times[f"`/mdt {words}`"] = await timed(ward.chat.command, DR_OKAFOR, WARD, words)
    return times | {"App Home": await timed(ward.chat.home, DR_OKAFOR)}


async def fill(ward):
    """Copies of a finished case's row, and lessons of another channel."""
    [row] = await ward.app.database.read(select(cases).where(cases.c.id == 1))
    async with ward.app.database.write() as sql:
        await sql.execute(insert(cases), [row._asdict() | {"id": 1000 + n} for n in range(STORED)])
    text = {"question": notes(600), "answer": "Hypertension", "takeaway": "Check it again."}
    await ward.app.lessons.add(
        Lesson(id=str(n), scope="slack:COTHER", learned=now(), **text) for n in range(STORED)
    )


async def main(folder):
    del SERVER_JOBS[index_lessons]  # Embedding so many takes an hour; recall has its own benchmark.
    async with ModelStandIn().serving() as model, SlackChat(free_port()).serving() as chat:
        ward = Ward(chat, model, Path(folder))
        await ward.start(limits=UNLIMITED)
        print("| | Sizes | Usual, ms | Large, ms | Ratio |\n" + "|---" * 5 + "|")
        await cases_of_each_size(ward)
        short, long = await after_a_record(ward, 10_000), await after_a_record(ward, 900_000)
        for name in short:
            show(name, "10 KB, 1 MB", short[name], long[name])
        short, long = await in_a_thread(ward, 5), await in_a_thread(ward, 500)
        for name in short:
            show(name, "5, 500 replies", short[name], long[name])
        small = await in_a_store(ward)
        await fill(ward)
        for name, large in (await in_a_store(ward)).items():
            show(name, "20, 100,000 stored", small[name], large)
        await ward.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(scratch))
