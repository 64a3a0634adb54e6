"""A model or a platform that is down, slow or limiting the rate, and faults of our own."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

import pytest

from mdt.app import runner
from mdt.app.jobs import sweep
from mdt.app.serving import serving
from mdt.backoff import Backoff
from mdt.orchestrator.steps.gate import Release
from mdt.settings import Settings
from tests.standins.chat import ADMIN, CLINIC, WARD
from tests.standins.model import error
from tests.ward import until

ONE_TRY = {"default": {"retries": 0}}


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("mdt.store.case_index.RETRIES", Backoff(first=1, longest=900))
    monkeypatch.setattr("mdt.bot.rate_limiter.FIRST_WAIT", 0.01)


@pytest.mark.parametrize("status", [429, 503])
async def test_a_case_says_that_the_model_is_down_and_goes_on_by_itself(either, status):
    await either.start(models=ONE_TRY)
    either.model.script["Review"] = lambda _: error(status)
    thread = await either.open_case(settle=False)
    await until(lambda: "will keep trying" in thread.status.text)
    assert not thread.replies
    del either.model.script["Review"]

    await until(lambda: thread.replies)
    assert len(either.model.asked("Opinion")) == 3


async def test_a_fault_of_our_own_is_told_and_tried_again_ever_less_often(either, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(Release, "run", lambda *_: asyncio.to_thread(lambda: 1 / 0))
        thread = await either.open_case(settle=False)
        await until(lambda: "error of its own" in thread.status.text)
        await asyncio.sleep(2)
    await until(lambda: thread.replies)

    log = (await either.app.log.load(thread.number)).log
    halts, retries = ([x.at for x in log if x.kind == kind] for kind in ("halted", "retried"))
    assert len(halts) == len(retries) and len(either.model.asked("Review")) == 1
    assert all((retries[n] - halt).total_seconds() >= 2**n for n, halt in enumerate(halts))


async def test_the_sweep_leaves_a_failing_job_alone_for_ever_longer(monkeypatch):
    clock, tried = SimpleNamespace(monotonic=lambda: second), []
    monkeypatch.setattr(runner, "time", clock)

    async def job(*_):
        tried.append(second)
        raise KeyError

    jobs = runner.Runner(job)
    for second in range(1000):  # noqa: B007
        jobs.offer([1])
        await asyncio.sleep(0)

    assert tried == [0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 811]


async def test_the_sweep_does_not_disturb_a_case_that_is_waiting_for_the_model(either):
    await either.open_paused("Review")
    await either.app.showing.rest()
    woken = []
    either.app.advancing.wake = either.app.showing.wake = woken.append
    await sweep(either.app)
    assert woken == []


async def test_the_bot_stops_even_if_a_library_drops_the_cancellation(slack, monkeypatch):
    waiting = asyncio.Event()

    async def drops_it(*_):
        waiting.set()
        with suppress(asyncio.CancelledError):
            await asyncio.Future()
        return {}

    with monkeypatch.context() as patched:
        patched.setattr(type(slack.app.index), "to_show", drops_it)
        await waiting.wait()
    stopped, _ = await asyncio.wait([asyncio.create_task(slack.stop())], timeout=60)

    assert stopped


async def test_the_panel_works_through_a_chat_outage_and_the_thread_catches_up(either):
    usual = [post.author for post in (await either.open_case(channel=CLINIC)).posts]
    thread, pause = await either.open_paused("Summary")
    await either.app.showing.rest()
    api = either.chat.api
    api.fault, calls = lambda *_: 500, len(api.calls)
    pause.release()
    await until(lambda: len(api.calls) > calls + 4)
    assert (await either.app.log.load(thread.number)).status == "agreed"
    api.fault = lambda *_: None
    await either.settle()

    assert [post.author for post in thread.posts][-2:] == usual[-2:]
    assert len(thread.posts) == len(usual)


async def test_an_archived_channel_and_a_deleted_thread_block_nothing(either):
    pause = either.model.pause_before("Summary")
    await either.open_case(channel=CLINIC, settle=False)
    deleted = await either.open_case(settle=False)
    either.chat.api.channels[CLINIC]["is_archived"] = True
    del either.chat.api.messages[WARD][deleted.root]
    pause.release()
    await either.settle()
    thread = await either.open_case()

    assert len(thread.replies) == 1
    assert await either.app.index.to_show(["slack"]) == {}


async def test_a_post_that_always_fails_blocks_neither_its_thread_nor_its_channel(slack):
    slack.chat.api.fault = lambda _, sent: 500 * ("Radiology" in sent.get("username", ""))
    threads = [await slack.open_case(settle=False) for _ in range(2)]
    await until(lambda: all(thread.replies for thread in threads))
    slack.chat.api.fault = lambda *_: None
    await slack.settle()

    assert [len(thread.by("Radiology")) for thread in threads] == [1, 1]


async def test_the_pace_is_a_setting_and_keeps_within_the_platforms_rate(slack):
    await slack.stop()
    slack.chat.api.posts_per_second = 20
    async with serving(Settings(**slack.settings, posts_per_second=8)) as app:
        threads = [await slack.open_case(settle=False) for _ in range(3)]
        await until(lambda: all(thread.replies for thread in threads))

    assert (app.channels["slack"].pace, slack.chat.api.throttled) == (8, 0)


async def test_an_alert_goes_ahead_of_a_channels_queue(slack):
    await slack.start(pace=1)
    threads = [await slack.open_case(settle=False) for _ in range(3)]
    await slack.app.advancing.rest()
    said = await threads[-1].say("Now BP 70/40 and unresponsive.")
    await until(lambda: "🚨" in threads[-1].text)

    assert sum(post.id > said for thread in threads for post in thread.posts) <= 3
    shown = sum(len(thread.posts) for thread in threads[:-1])
    slack.app.channels["slack"].pace = 500
    await slack.settle()
    assert sum(len(thread.posts) for thread in threads[:-1]) > shown  # There was a queue.


async def test_a_limit_on_reading_threads_holds_up_no_post_that_was_only_refused(slack):
    refusals = [429]

    def fault(method, sent):
        if method == "chat.postMessage" and sent.get("thread_ts") and refusals:
            return refusals.pop()
        return 429 * (method == "conversations.replies")

    slack.chat.api.fault = fault

    assert len((await slack.open_case()).replies) == 1 and not refusals


async def test_an_edit_whose_answer_was_lost_is_undone_when_the_case_changes_back(slack):
    thread = await slack.open_case()
    slack.chat.api.fault = lambda method, _: "lost" * (method == "chat.update")
    said = await thread.say("Sorry, wrong thread.")
    await until(lambda: "not yet seen" in thread.status.text)
    await thread.delete(said)
    slack.chat.api.fault = lambda *_: None
    await slack.settle()

    assert "not yet seen" not in thread.status.text


async def test_a_superseded_mark_does_not_wait_behind_new_posts(slack):
    thread = await slack.open_case()
    api, first = slack.chat.api, thread.reply
    api.fault = lambda method, _: 500 * (method in ("chat.postMessage", "chat.update"))
    await thread.say("@MDT reconsider")
    await slack.app.advancing.rest()
    api.fault = lambda method, _: 429 * (method == "chat.postMessage")

    await until(lambda: "Superseded" in next(p.text for p in thread.posts if p.id == first.id))


async def test_a_huge_record_does_not_keep_other_cases_from_the_model(slack):
    await slack.start(context_tokens=4096)
    record = "\n\n".join(f"Day {n}: comfortable overnight, and eating well." for n in range(8000))
    await slack.open_paused("Abstract", files={"notes.txt": record.encode()})
    thread = await slack.open_case(channel=CLINIC, settle=False)

    await until(lambda: thread.replies)
    assert len(slack.model.asked("Abstract")) == 32


async def test_a_pause_stops_the_calls_that_are_queueing_for_the_model(slack):
    await slack.start(models={"default": {"concurrency": 1}})
    pauses = [slack.model.pause_before(task) for task in ("Triage", "Opinion")]
    threads = [await slack.open_case(settle=False) for _ in range(3)]
    await slack.chat.command(ADMIN, WARD, "pause")
    await until(lambda: all("paused" in thread.status.text for thread in threads))
    for pause in pauses:
        pause.release()
    await slack.settle()
    assert len(slack.model.requests) == 1

    await slack.chat.command(ADMIN, WARD, "resume")
    await until(lambda: all(thread.replies for thread in threads))
