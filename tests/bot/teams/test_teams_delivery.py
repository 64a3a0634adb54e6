"""Restarts, lost answers, rate limits, and replies that Teams never delivered."""

import asyncio
import json
import shutil
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from mdt.backoff import Backoff
from mdt.bot.card import Card, Section
from mdt.bot.channel import Refused, ThreadGone, Unavailable, Undeliverable
from mdt.bot.teams.channel import MOST_404S
from mdt.case.values import Person, Place
from mdt.store.database import StoreUnavailable
from tests.standins.chat import ADMIN, DR_LIND, DR_OKAFOR, GUEST, WARD
from tests.standins.loopback import free_port
from tests.standins.teams import BOT_TOKEN
from tests.standins.teams_chat import TeamsChat
from tests.ward import PNEUMONIA, until

HERE = Place(platform="teams", channel=WARD)
NOT_FOUND = 404, "ActivityNotFoundInConversation"
FULL, DOWN = ["write"], ["write", "read", "connect"]
EMERGENCY = "Potassium 7.4 mmol/L"


@contextmanager
def failing_store(ward, *methods):
    with patch.multiple(ward.app.database, **dict.fromkeys(methods, _fail)):
        yield


def _fail(*_, **__):
    raise StoreUnavailable("The disk is full.")


async def case_log(thread):
    return (await thread.ward.app.log.load(thread.number)).log


async def verdicts(thread):
    case = await thread.ward.app.log.load(thread.number)
    return {person: outcome.verdict for (person, _), outcome in case.outcomes.items()}


async def facts(thread):
    case = await thread.ward.app.log.load(thread.number)
    return [said.text.raw for said in case.posted().values()]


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


@pytest.mark.parametrize("call", ["history", "team", "token"])
async def test_a_passing_failure_of_the_search_does_not_double_a_post(teams, call):
    teams.chat.api.faults |= {"post": [None, None, "lost"], call: [503, "lost"]}
    thread = await teams.open_case()

    assert len(thread.posts) == 6 and not teams.chat.api.faults[call]


@pytest.mark.parametrize("status", [403, 503])
async def test_if_graph_cannot_say_it_is_sent_again_and_nothing_is_lost(
    teams, status, caplog, monkeypatch
):
    monkeypatch.setattr("mdt.bot.teams.channel.SEARCH_SECONDS", 1)
    teams.chat.api.faults |= {"post": [None, None, "lost"], "history": [status] * 100}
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


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("BotNotInConversationRoster", "add it again"),
        ("ConversationBlockedByUser", "moderation"),
        ("BotDisabledByAdmin", "administrator"),
        ("SomethingNew", "HTTP 403"),
    ],
)
async def test_a_refused_post_names_what_to_change_and_the_opener_can_be_told(teams, code, reason):
    thread, channel = await teams.open_case(), teams.app.channels["teams"]
    teams.chat.api.refusing[WARD] = code
    with pytest.raises(Refused, match=reason):
        await channel.post(HERE, thread.root, "key", Card("Hello"))
    with pytest.raises(Refused, match=reason):
        await channel.edit(HERE, thread.root, Card("Hello"))

    await channel.tell(HERE, Person(id=DR_OKAFOR.id, name=DR_OKAFOR.name), Card("It waits"))
    assert teams.chat.offered(DR_OKAFOR).text == "It waits"


async def test_telling_someone_who_cannot_be_reached_fails_and_posts_nothing(teams):
    await teams.chat.command(DR_OKAFOR, WARD, "list")
    teams.chat.api.refusing[WARD] = "ConversationBlockedByUser"
    teams.chat.api.faults["open_chat"] = [(403, "ForbiddenOperationException")]

    with pytest.raises(Refused, match="not installed"):
        await teams.app.channels["teams"].tell(HERE, Person(id=DR_LIND.id, name="L"), Card("Hi"))
    assert not teams.chat.posts(WARD)


async def test_a_case_in_a_channel_that_refuses_posts_is_shown_once_it_takes_them(teams):
    form = await teams.chat.command(DR_OKAFOR, WARD, f"new-case {PNEUMONIA}")
    teams.chat.api.refusing[WARD] = "ConversationBlockedByUser"
    await teams.chat.submit(DR_OKAFOR, form, {})
    await until(lambda: "moderation" in teams.chat.told(DR_OKAFOR))

    teams.chat.api.refusing.clear()
    await until(lambda: "Agreed" in "".join(post.text for post in teams.chat.posts(WARD)))


async def test_an_update_that_gets_404_in_passing_is_made_after_all(teams):
    thread = await teams.open_case()
    teams.chat.api.faults["update"] = [NOT_FOUND]
    reply = thread.reply
    await thread.say("@MDT reconsider")
    await teams.settle()

    assert not teams.chat.api.faults["update"]
    assert "Sign" not in next(post for post in thread.posts if post.id == reply.id).buttons


@pytest.mark.parametrize("call", ["update", "delete"])
async def test_a_404_in_passing_does_not_leave_a_post_that_is_to_be_erased(teams, call):
    thread, channel = await teams.open_case(), teams.app.channels["teams"]
    post = thread.posts[0]
    teams.chat.api.faults[call] = [NOT_FOUND]

    with pytest.raises(Unavailable):
        await channel.remove(HERE, post.id)
    await channel.remove(HERE, post.id)
    await channel.remove(HERE, post.id)
    assert post.id not in [each.id for each in thread.posts]


@pytest.mark.parametrize(("graph", "final"), [(403, Undeliverable), (None, Refused)])
async def test_a_404_that_keeps_coming_is_final_unless_graph_has_the_post(teams, graph, final):
    thread, channel = await teams.open_case(), teams.app.channels["teams"]
    teams.chat.api.faults |= {"update": [NOT_FOUND] * MOST_404S, "reply": [graph] * MOST_404S}
    raised = []
    for _ in range(MOST_404S):
        with pytest.raises((Unavailable, Undeliverable)) as error:
            await channel.edit(HERE, thread.reply.id, Card("Hello"))
        raised.append(error.type)

    assert raised == [Unavailable] * (MOST_404S - 1) + [final]


async def test_a_thread_that_graph_says_was_deleted_is_gone_at_once(teams):
    thread = await teams.open_case()
    teams.chat.api.messages[WARD][thread.root]["activity"] = None

    with pytest.raises(ThreadGone):
        await teams.app.channels["teams"].post(HERE, thread.root, "key", Card("Hello"))


@pytest.mark.parametrize("body", [b"", b"null", b"{}"])
async def test_a_thread_whose_first_post_got_no_id_is_found_and_goes_on(teams, body):
    teams.chat.api.faults["post"] = [None, body]
    thread = await teams.open_case()

    assert len(teams.chat.posts(WARD)) == 1
    assert len(thread.replies) == 1


async def test_a_post_that_teams_took_with_no_id_is_not_sent_again_while_graph_fails(teams):
    await teams.chat.command(DR_OKAFOR, WARD, "list")
    teams.chat.api.faults |= {"post": [b""], "history": [503, 404, 403]}
    channel = teams.app.channels["teams"]
    for reason in ("without giving its id", "not yet show", "administrator"):
        with pytest.raises(Unavailable, match=reason):
            await channel.post(HERE, None, "key", Card("Hello"))

    assert [await channel.post(HERE, None, "key", Card("Hello"))] == [
        post.id for post in teams.chat.posts(WARD)
    ]


async def test_graph_is_read_at_its_pace_and_a_429_costs_no_page_that_was_read(wards):
    teams = await wards(TeamsChat(free_port(), graph_rate=20))
    thread, api = await teams.open_case(), teams.chat.api
    await asyncio.gather(*(thread.say(f"Sodium 13{n}") for n in range(3)))
    await teams.stop()
    teams.chat.online = False
    for n in range(12):
        await thread.say(f"Day {n}: no change")
    pages = -(-sum(m["thread"] == thread.root for m in api.messages[WARD].values()) // 5)
    api.requests.clear()
    api.faults["history"] = [None, None, 429]
    await teams.start()

    assert len(await facts(thread)) == 15
    assert (api.calls("history"), api.throttled) == (pages + 1, 0)


async def test_a_mention_names_its_person_and_an_alert_is_marked_important(teams):
    thread, channel = await teams.open_case(), teams.app.channels["teams"]
    person = Person(id=DR_OKAFOR.id, name="O’Kafor, Ada [tap](https://x.example) *</at>")
    link = channel.link(HERE, thread.reply.id, thread.root)
    card = Card("Look", (Section("Reply", "", link),), mention=person, broadcast=True, warning=True)
    ref = await channel.post(HERE, thread.root, "key", card)

    post, sent = thread.posts[-1], json.dumps(teams.chat.api.messages[WARD][ref])
    assert (post.id, post.mentions, post.broadcast) == (ref, (DR_OKAFOR.id,), True)
    assert f"29:{DR_OKAFOR.id}" in sent and "[tap]" not in sent and "://x" not in sent
    assert f"/{thread.reply.id}?" in link and link.endswith(f"parentMessageId={thread.root}")
    assert post.links == (link,) and len(teams.chat.posts(WARD)) == 1


async def test_an_emergency_in_a_thread_of_ours_with_no_case_still_gets_its_alert(teams):
    thread, chat = await teams.open_case(), teams.chat
    theirs = await chat.say(DR_LIND, WARD, None, "Teaching at noon")
    await teams.stop()
    shutil.rmtree(teams.folder)
    await teams.start()
    before = len(thread.posts)
    await thread.say("She is eating well")
    await chat.say(DR_LIND, WARD, theirs, EMERGENCY)
    activity = chat.write(DR_LIND, WARD, thread.root, EMERGENCY)
    for _ in range(2):
        await chat.deliver(activity)

    [alert] = thread.posts[before:]
    assert "may be an emergency" in alert.text and "has not read this" in alert.text
    assert not chat.posts(WARD, theirs)


@pytest.mark.parametrize(("failing", "graph"), [(FULL, None), (DOWN, None), (DOWN, 503)])
async def test_while_the_store_fails_an_alert_goes_out_and_the_reply_is_kept(
    teams, monkeypatch, failing, graph
):
    thread = await teams.open_case()
    teams.chat.api.faults["root"] = [graph] * 1000
    monkeypatch.setattr("mdt.bot.teams.connection.ANSWER_WITHIN", 0.3)
    monkeypatch.setattr("mdt.bot.teams.connection.BACKOFF", Backoff(0.05, 0.05))
    with failing_store(teams, *failing):
        await thread.say(EMERGENCY, by=DR_LIND)
        await until(lambda: "may be an emergency" in thread.text)
    assert thread.text.count("may be an emergency") == 1

    async with asyncio.timeout(30):
        while await facts(thread) != [EMERGENCY]:
            await asyncio.sleep(0.02)


@pytest.mark.parametrize("failing", [FULL, DOWN])
async def test_a_form_that_cannot_be_stored_shows_its_alert_and_keeps_its_text(teams, failing):
    form = await teams.chat.command(DR_OKAFOR, WARD, "new-case")
    with failing_store(teams, *failing):
        shown = await teams.chat.submit(DR_OKAFOR, form, {"background": EMERGENCY})
        asked = await teams.chat.mention(DR_LIND, WARD, EMERGENCY)

    assert shown.text.count("may be an emergency") == 1 and "nothing was saved" in shown.text
    assert shown.fields["background"] == EMERGENCY
    assert "may be an emergency" in asked.text
    await teams.chat.submit(DR_OKAFOR, shown, {})
    assert await until(lambda: teams.chat.posts(WARD))


async def test_half_an_emoji_does_not_cost_a_reply_or_a_form(teams):
    thread = await teams.open_case(f"{PNEUMONIA} \ud83d")
    await thread.say("Allergic to penicillin \ud83d")
    await teams.stop()
    teams.chat.online = False
    await thread.say("\ude00 And to latex 😀")
    await teams.start()

    assert await facts(thread) == ["Allergic to penicillin \ufffd", "\ufffd And to latex 😀"]


async def test_a_reaction_made_while_the_bot_was_away_counts_once(teams):
    thread = await teams.open_case()
    await teams.stop()
    teams.chat.online = False
    for person, emoji in ((DR_OKAFOR, "👍🏽"), (DR_LIND, "❌"), (ADMIN, "❤️"), (GUEST, "✅")):
        await teams.chat.react(person, thread.reply, emoji)
    await teams.start()
    await teams.settle()
    assert await verdicts(thread) == {DR_OKAFOR.id: "correct", DR_LIND.id: "incorrect"}

    before = await case_log(thread)
    await teams.start()
    await teams.settle()
    assert await case_log(thread) == before


async def test_an_old_reaction_read_again_does_not_undo_what_its_person_said_later(teams):
    thread = await teams.open_case()
    await thread.react("❌")
    await thread.press("✅ Correct")
    await teams.settle()
    before = await case_log(thread)
    await teams.start()
    await teams.settle()

    assert await verdicts(thread) == {DR_OKAFOR.id: "correct"}
    assert await case_log(thread) == before
