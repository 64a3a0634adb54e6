"""Stopping, starting again, and a second process on the same store."""

import asyncio
import os
import sqlite3
import sys
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from aiohttp import ClientResponseError

from benchmarks.faults.site import environment
from mdt.app import jobs
from mdt.app.serving import serving
from mdt.bot.terminal import operator
from mdt.case.values import Problem, now
from mdt.settings import Settings
from mdt.store.database import open_database
from mdt.store.log import Log
from tests.standins.chat import ADMIN, DR_OKAFOR, WARD
from tests.standins.loopback import free_port
from tests.standins.slack_chat import SlackChat
from tests.ward import PNEUMONIA, until


async def started(*arguments, **variables):
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "mdt", *arguments),
        env=os.environ | variables,
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
    )


async def audited_calls(ward):
    return (await ward.app.audit.use(now() - timedelta(days=1))).calls


def on_disk(folder, word):
    return [f.name for f in folder.rglob("*") if f.is_file() and word.encode() in f.read_bytes()]


async def test_sigterm_ends_it_in_order_and_the_next_start_goes_on(either, database_url):
    thread, pause = await either.open_paused("Review")
    await either.stop()
    bot = await started("serve", **environment(either.chat, either.model, database_url))
    try:
        await until(lambda: len(either.model.asked("Review")) == 2)
    finally:
        bot.terminate()
    _, logged = await bot.communicate()
    pause.release()
    await either.start()
    await either.settle()

    assert bot.returncode == 0 and b'"error"' not in logged
    assert len(thread.replies) == 1 and len(either.model.asked("Opinion")) == 3
    assert await audited_calls(either) == len(either.model.requests)


async def test_a_killed_consultation_is_resumed_without_asking_again(mdt, model, database_url):
    site = {"MDT_DATABASE_URL": database_url or ""}
    pause = model.pause_before("Review")
    Path("case.txt").write_text(PNEUMONIA)
    first = await started("consult", "case.txt", MDT_MODEL="m", OPENAI_BASE_URL=model.url, **site)
    try:
        await asyncio.wait_for(pause.reached.wait(), 60)
    finally:
        first.kill()
    await first.wait()
    pause.release()
    resumed = await mdt("cases", "resume", 1, "--json", **site)

    assert resumed.json["status"] == "agreed"
    assert [len(model.asked(task)) for task in ("Opinion", "Summary", "Review")] == [3, 1, 2]


async def test_the_terminal_waits_for_a_case_that_the_bot_has(either, mdt, database_url):
    thread, pause = await either.open_paused("Opinion")
    site = {"MDT_DATABASE_URL": database_url or ""}
    resuming = asyncio.create_task(
        mdt("cases", "resume", 1, "--reply", "Smokes.", "--json", **site)
    )
    await until(lambda: "1 reply not yet seen" in thread.status.text)
    await asyncio.wait([resuming], timeout=3)  # Time enough for it to ask, if it were going to.
    assert len(either.model.asked("Opinion")) == 3
    pause.release()

    assert (await resuming).json["status"] == "agreed"
    prompts = either.model.prompts()
    assert len(prompts) == len(set(prompts))


async def test_a_second_bot_is_refused(either, database_url, tmp_path):
    elsewhere = {"data_dir": tmp_path / "other machine"} if database_url else {}
    with pytest.raises(Problem, match=r"running on .* already"):
        async with serving(Settings(**either.settings | elsewhere | {"port": free_port()})):
            pass

    assert len((await either.open_case()).replies) == 1


async def test_a_call_that_a_stop_cuts_short_is_still_counted(either):
    thread, _ = await either.open_paused("Review")
    await thread.press("Stop")
    await thread.settle()

    case = await either.app.log.load(thread.number)
    assert case.use.calls == await audited_calls(either) == len(either.model.requests) == 8


async def test_a_reply_written_while_the_socket_was_down_is_read(wards):
    ward = await wards(SlackChat(free_port(), socket_mode=True))
    await until(lambda: ward.chat.api.socket is not None)
    thread = await ward.open_case()
    ward.chat.online = False
    await thread.say("Now BP 70/40 and unresponsive.")
    await ward.chat.api.socket.send_json({"type": "disconnect", "reason": "refresh_requested"})

    await until(lambda: "Possible emergency" in thread.status.text)


async def test_a_reply_to_a_card_that_the_bot_does_not_know_it_posted_is_read(slack):
    api = slack.chat.api
    api.fault = lambda method, _: {"chat.postMessage": "lost", "conversations.history": 500}.get(
        method
    )
    thread = await slack.open_case(settle=False)
    said = await thread.say("Allergic to penicillin.")
    api.fault = lambda *_: None

    await until(lambda: said in api.messages[WARD] and "not yet seen" in thread.status.text)
    assert len(slack.chat.posts(WARD)) == 1


async def test_a_press_under_a_post_that_is_in_doubt_is_to_be_tried_again(slack):
    faults = {"chat.postMessage": "lost", "conversations.history": 500}
    slack.chat.api.fault = lambda method, _: faults.get(method)
    thread, _ = await slack.open_paused("Triage")
    assert "Please try again" in (await thread.press("Stop")).text
    faults["chat.postEphemeral"] = 500
    with pytest.raises(ClientResponseError):  # So Slack itself shows that the press has failed.
        await thread.press("Stop")

    faults.clear()
    await until(lambda: thread.posts)
    assert not (await thread.press("Stop")).text
    await thread.settle()
    assert "Stopped" in thread.status.text


async def test_forms_that_were_opened_before_a_restart_still_count(slack):
    thread = await slack.open_case()
    owned = {"owner-1": DR_OKAFOR.id, "due-1": f"{now() + timedelta(days=7):%F}"}
    for button, values in (("Sign", {"decision": "Accept"}), ("Actions", owned)):
        form = await thread.press(button)
        await slack.start()
        assert not (await slack.chat.submit(DR_OKAFOR, form, values)).errors
        await slack.settle()

    assert "Action for Dr Okafor" in thread.text


async def test_a_thread_that_cannot_be_read_again_does_not_hide_the_others(slack, monkeypatch):
    monkeypatch.setattr("mdt.app.backfill.HEAD_START", 0)
    older, newer = await slack.open_case(), await slack.open_case()
    await slack.stop()
    slack.chat.online = False
    await older.say("Allergic to penicillin.", by=DR_OKAFOR)
    slack.chat.api.fault = lambda _, sent: 500 if sent.get("ts") == newer.root else None
    await slack.start()

    await until(lambda: "1 reply not yet seen" in older.status.text)


async def consulted_in_the_terminal(mdt, folder):
    await mdt("consult", "-", stdin="A cough after a trip to see quokkas.")
    (folder / "lessons" / "chain_kb.lance").mkdir(parents=True, exist_ok=True)
    (folder / "lessons" / "chain_kb.lance" / "rows").write_text("quokkas")


async def test_a_purge_that_was_cut_short_is_finished_by_the_next_command(mdt, tmp_path):
    folder = tmp_path / "data"
    await consulted_in_the_terminal(mdt, folder)
    async with open_database(folder) as database:
        await Log(database).erase(1, operator().person)
    assert on_disk(folder, "quokkas")
    await mdt("unpause")

    assert not on_disk(folder, "quokkas")


async def test_retention_purges_a_terminal_case_too(slack, mdt, monkeypatch):
    await consulted_in_the_terminal(mdt, slack.folder)
    monkeypatch.setattr(jobs, "now", lambda: now() + timedelta(days=2))
    await slack.start(retention_days=1)
    await until((slack.folder / "purged").exists)
    await slack.stop()

    assert not on_disk(slack.folder, "quokkas")


@pytest.mark.parametrize(("few", "order"), [(3, [0, 2, 1]), (2, [1, 0, 2])])
async def test_threads_are_read_again_by_activity_and_not_by_number(slack, monkeypatch, few, order):
    monkeypatch.setattr("mdt.app.backfill.FEW_THREADS", few)
    threads = [await slack.open_case() for _ in range(3)]
    await threads[0].say("Eating well.")
    await slack.settle()
    await slack.stop()
    slack.chat.online = False
    await threads[1].say("Allergic to penicillin.")
    read = []
    slack.chat.api.fault = lambda method, sent: (
        read.append(sent["ts"]) if method == "conversations.replies" else None
    )
    await slack.start()

    assert list(dict.fromkeys(read)) == [threads[number].root for number in order]


async def test_half_an_emoji_in_a_form_or_a_reply_is_stored(ward):
    thread = await ward.open_case(f"{PNEUMONIA} \ud83d")
    await thread.say("Now BP 70/40 and unresponsive \ud83d")
    await thread.settle()

    case = await ward.app.log.load(thread.number)
    assert thread.replies and "🚨" in thread.text and len(case.messages) == 1


async def test_a_hold_stored_without_its_cause_gets_one_and_is_then_left_alone(slack):
    await slack.chat.command(ADMIN, WARD, "pause")
    thread = await slack.open_case()
    await slack.stop()
    with closing(sqlite3.connect(slack.folder / "mdt.db")) as store, store:
        store.execute("UPDATE cases SET held = 'An administrator has paused the team.'")
        store.execute("UPDATE events SET body = json_remove(body, '$.cause')")
    await slack.start()
    await slack.settle()

    assert await slack.app.index.held(["slack"], but=["paused"]) == {}
    await slack.chat.command(ADMIN, WARD, "resume")
    await until(lambda: "paused" not in thread.status.text and slack.model.asked("Review"))
