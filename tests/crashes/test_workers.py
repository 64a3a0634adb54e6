"""Several machines on one Postgres."""

import asyncio
import signal
from contextlib import AsyncExitStack
from datetime import timedelta

import pytest
from sqlalchemy import make_url

from benchmarks.faults.site import Site, environment
from mdt.app.working import working
from mdt.case.values import Place, now
from mdt.settings import Settings
from tests.postgres import administer
from tests.standins.chat import ADMIN, WARD
from tests.standins.loopback import free_port
from tests.standins.slack_chat import SlackChat
from tests.ward import PNEUMONIA, until


@pytest.fixture
async def bot(wards, postgres):
    """`mdt serve`, whose model has a name of its own, so that its calls can be told."""
    return await wards(SlackChat(free_port()), database_url=postgres, model="serve")


@pytest.fixture
async def workers(bot, tmp_path):
    """Starts a worker in this process, with a folder of its own."""
    async with AsyncExitStack() as stack:

        async def start(name, **settings):
            own = {"model": name, "data_dir": tmp_path / name, **settings}
            worker = await stack.enter_async_context(working(Settings(**bot.settings | own)))
            await has_workers(bot)
            return worker

        yield start


@pytest.fixture
async def machines(launcher, bot, postgres, tmp_path):
    """Starts a worker as a process, to be killed."""
    site = Site(launcher, tmp_path, environment(bot.chat, bot.model, postgres))

    async def start(name):
        site.variables["MDT_MODEL"] = name
        await site.start(name)
        await until(lambda: "working with" in site.said(name))
        await has_workers(bot)
        return site.processes[name]

    yield start
    for name in list(site.processes):
        await site.stop(name)


async def has_workers(bot):
    async with asyncio.timeout(30):
        while not await bot.app.queue.has_workers():
            await asyncio.sleep(0.02)


def askers(model, task=None):
    return [asked.body["model"] for asked in model.asked(task)]


async def test_a_worker_does_the_panels_work_and_fetches_its_files(bot, workers):
    await workers("worker")
    thread = await bot.open_case(files={"note.txt": b"Sputum is green."}, settle=False)
    await until(lambda: thread.replies)

    prompts = bot.model.prompts()
    assert set(askers(bot.model)) == {"worker"} and len(prompts) == len(set(prompts))
    assert all("Sputum is green" in prompt for prompt in bot.model.prompts("Opinion"))


async def test_with_no_worker_the_bot_does_the_work_itself(bot):
    assert len((await bot.open_case()).replies) == 1


async def test_a_stop_reaches_the_worker_in_the_middle_of_a_call(bot, workers):
    busy = [await workers("one"), await workers("two")]
    thread, _ = await bot.open_paused("Review")
    await thread.press("Stop")

    await until(lambda: not any(worker.log.claims.held for worker in busy))
    assert len(bot.model.asked("Review")) == 1


async def test_a_dead_workers_case_is_taken_over(bot, machines):
    first = await machines("worker-1")
    thread, pause = await bot.open_paused("Review")
    second = await machines("worker-2")
    await first.end()
    pause.release()
    await until(lambda: thread.replies)
    await second.end(signal.SIGTERM)

    assert askers(bot.model) == ["worker-1"] * 8 + ["worker-2"]


async def test_a_frozen_worker_loses_its_case_and_adds_nothing_when_it_wakes(bot, machines):
    frozen = await machines("worker-1")
    thread, pause = await bot.open_paused("Summary")
    await machines("worker-2")
    frozen.signal(signal.SIGSTOP)
    review = bot.model.pause_before("Review")
    pause.release()
    await asyncio.wait_for(review.reached.wait(), 60)
    frozen.signal(signal.SIGCONT)
    async with asyncio.timeout(30):
        while "cut short" not in str(await bot.app.audit.latest(thread.number, 5)):
            await asyncio.sleep(0.05)
    review.release()
    await until(lambda: thread.replies)

    assert askers(bot.model, "Review") == ["worker-2"]
    assert len(thread.by("Lead physician")) == 1


async def test_every_process_comes_back_from_a_database_outage(bot, workers, postgres):
    await workers("worker")
    thread, pause = await bot.open_paused("Summary")
    name = make_url(postgres).database
    administer(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    administer(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'")
    pause.release()
    await asyncio.sleep(3)
    administer(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    await until(lambda: thread.replies)
    assert len(bot.model.asked("Opinion")) == 3 and len(thread.by("Lead physician")) == 1

    await has_workers(bot)
    later = await bot.open_case(settle=False)
    await until(lambda: later.replies)
    assert askers(bot.model)[-1] == "worker"


async def test_the_days_limit_and_a_pause_hold_across_workers(bot, workers):
    await bot.start(limits={"day_calls": 8})
    spender = await workers("one")
    first = await bot.open_case(settle=False)
    await until(lambda: first.replies)
    await spender.advancing.close()  # The next case falls to a worker that has spent nothing.
    other = await workers("two")
    second = await bot.open_case(settle=False)
    await until(lambda: "all of today's" in second.status.text)
    await bot.chat.command(ADMIN, WARD, "pause")
    await until(
        lambda: "paused" in second.status.text and other.services.limits.site_cause == "paused"
    )

    assert len(bot.model.requests) == 8


async def test_a_digest_is_sent_once_whoever_is_running(bot, workers, tmp_path):
    await workers("one"), await workers("two")
    thread = await bot.open_case(settle=False)
    await until(lambda: thread.replies)
    next_week = now() + timedelta(days=7)
    bot.chat.api.fault = lambda method, _: "lost" * (method == "chat.postMessage")
    await bot.app.digests.send_due(next_week)
    bot.chat.api.fault = lambda *_: None
    await bot.start(data_dir=tmp_path / "another machine")
    for _ in range(2):
        await bot.app.digests.send_due(next_week)

    assert sum("MDT digest" in post.text for post in bot.chat.posts(WARD)) == 1


async def test_every_worker_recalls_a_lesson_and_forgets_it_when_it_is_erased(
    bot, workers, embedding
):
    await bot.start(embedding=embedding)
    both = [await workers("one"), await workers("two")]
    thread = await bot.open_case(f"{PNEUMONIA} Keeps quokkas.", settle=False)
    await until(lambda: thread.replies)
    await thread.press("❌ Incorrect", answer="Psittacosis")
    await until(lambda: "Confirmed answer" in thread.text)
    ward = Place(platform="slack", channel=WARD)

    def traces():
        files = (f for worker in both for f in worker.settings.data_dir.rglob("*") if f.is_file())
        return [file for file in files if b"quokkas" in file.read_bytes()]

    for worker in both:
        recalled = await worker.memory.recall(PNEUMONIA, ward, "Cough.\nPsittacosis")
        assert [lesson.answer for lesson in recalled] == ["Psittacosis"]
    assert traces()
    await bot.chat.submit(ADMIN, await bot.chat.command(ADMIN, WARD, "erase 1"), {"number": "1"})
    await until(lambda: all((worker.settings.data_dir / "purged").exists() for worker in both))

    assert not traces()
