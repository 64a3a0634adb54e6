"""Restarts, lost answers, rate limits, and replies that Teams never delivered."""

import pytest

from tests.standins.chat import DR_LIND, DR_OKAFOR, WARD
from tests.standins.teams import BOT_TOKEN
from tests.ward import until


async def facts(thread):
    case = await thread.ward.app.log.load(thread.number)
    return [said.text.raw for said in case.facts(case.revision)]


async def test_a_case_goes_on_after_a_restart_with_no_word_from_teams(teams):
    thread, pause = await teams.open_paused("Review")
    await teams.stop()
    pause.release()
    await teams.start()

    assert await until(lambda: thread.replies)


@pytest.mark.parametrize("nth", [1, 2], ids=["the status card", "a post in the thread"])
async def test_a_post_whose_answer_was_lost_is_found_and_not_sent_again(teams, nth):
    teams.chat.api.faults["post"] = [None] * nth + ["lost"]
    thread = await teams.open_case()

    assert len(teams.chat.posts(WARD)) == 1
    assert len(thread.posts) == 6
    assert "Agreed" in thread.status.text


@pytest.mark.parametrize("status", [403, 503])
async def test_if_graph_cannot_say_it_is_sent_again_and_nothing_is_lost(teams, status, caplog):
    teams.chat.api.faults |= {"post": [None, None, "lost"], "history": [status]}
    thread = await teams.open_case()

    assert thread.posts[0].text == thread.posts[1].text
    assert len(thread.posts) == 7
    assert "may show twice" in caplog.text


@pytest.mark.parametrize("status", [401, 412, 429, 502])
async def test_a_post_that_teams_puts_off_arrives_once_and_in_order(teams, status):
    teams.chat.api.faults["post"] = [None, None, status]
    thread = await teams.open_case()

    assert thread.posts[0].text.startswith("Background")
    assert len(thread.posts) == 6
    assert teams.chat.api.calls(BOT_TOKEN) == 1 + (status == 401)


async def test_a_reply_is_kept_and_its_alert_goes_out_while_teams_cannot_say_who_wrote_it(
    teams, monkeypatch
):
    thread, _ = await teams.open_paused("Review")
    monkeypatch.setattr("mdt.bot.teams.connection.ANSWER_WITHIN", 0)
    teams.chat.api.faults["member"] = [503] * 1000
    message = await thread.say("Potassium 7.4 mmol/L", by=DR_LIND)
    await until(lambda: "may be an emergency" in thread.text)
    assert await facts(thread) == []

    teams.chat.api.faults.clear()
    await until(lambda: teams.chat.acknowledged(WARD, message))
    assert await facts(thread) == ["Potassium 7.4 mmol/L"]


async def test_what_was_written_changed_or_deleted_while_the_bot_was_away_is_read(teams):
    thread = await teams.open_case()
    edited, deleted = await thread.say("Sodium 131"), await thread.say("She keeps parrots")
    await teams.stop()
    teams.chat.online = False
    await thread.edit(edited, "Sodium 121")
    await thread.delete(deleted)
    await thread.say("Allergic to penicillin")
    await thread.say("@MDT reconsider")
    await teams.start()
    await teams.settle()

    assert await facts(thread) == ["Sodium 121", "Allergic to penicillin"]
    assert len(thread.replies) == 2


async def test_nothing_counts_twice_though_it_is_delivered_twice_and_read_again(teams):
    thread = await teams.open_case()
    await thread.edit(await thread.say("Sodium 131"), "Sodium 132")
    order = teams.chat.write(DR_OKAFOR, WARD, thread.root, "reconsider", mention=True)
    await teams.chat.deliver(order)
    await teams.settle()
    before = (await teams.app.log.load(thread.number)).log

    await teams.chat.deliver(order)
    teams.chat.api.messages[WARD][order["id"]]["graph"]["body"]["content"] += "."
    await teams.start()
    await teams.settle()
    assert (await teams.app.log.load(thread.number)).log == before


async def test_a_restored_message_stays_withdrawn_and_its_writer_is_told(teams):
    thread = await teams.open_case()
    message = await thread.say("She keeps parrots")
    await thread.delete(message)
    await teams.chat.restore(WARD, message, "She keeps parrots")

    assert await facts(thread) == []
    assert "Write it again" in teams.chat.told(DR_OKAFOR)
