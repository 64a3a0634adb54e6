"""Slack refusing or lagging, a store that is lost or down, and what happened while we were away."""

from datetime import UTC, datetime

import aiohttp
import pytest

from mdt.case.events import OutcomeRecorded, Retracted
from mdt.case.values import Person, Place
from mdt.operations.doctor.slack import checks
from mdt.settings import Settings
from mdt.store.database import StoreUnavailable
from tests.standins.block_kit import nodes
from tests.standins.chat import ADMIN, DR_LIND, DR_OKAFOR, GUEST, WARD, User
from tests.ward import until

SHOCK = "BP 70/40 and unresponsive"


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("mdt.bot.rate_limiter.FIRST_WAIT", 0.01)
    monkeypatch.setattr("mdt.bot.rate_limiter.LONGEST_WAIT", 0.2)


async def unavailable(*_, **__):
    raise StoreUnavailable("The disk is full.")


def alerts(thread):
    return [post for post in thread.posts if "may be an emergency" in post.text]


async def marks(thread):
    case = await thread.ward.app.log.load(thread.number)
    return {who: outcome.verdict for (who, _), outcome in case.outcomes.items()}


# Refusals


async def test_a_reply_waits_for_a_private_channel_that_the_bot_has_left(slack):
    thread, pause = await slack.open_paused("Review")
    await slack.app.showing.rest()
    slack.chat.api.channels[WARD] |= {"is_private": True, "is_member": False}
    pause.release()
    await until(lambda: "/invite" in slack.chat.told(DR_OKAFOR))
    await slack.app.advancing.rest()
    await slack.start()
    slack.chat.api.channels[WARD]["is_member"] = True
    await thread.settle()

    assert len(thread.replies) == 1 and len(slack.chat.api.whispers) == 1


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"is_member": False}, "/invite"),
        ({"is_member": False, "is_private": True}, "/invite"),
        ({"is_read_only": True}, "does not let the bot post"),
    ],
)
async def test_the_form_stays_open_if_its_case_could_not_be_posted(slack, change, said):
    form, channel = await slack.chat.command(DR_OKAFOR, WARD, "new-case"), slack.chat.api.channels
    before, channel[WARD] = channel[WARD], channel[WARD] | change
    [error] = (await slack.chat.submit(DR_OKAFOR, form, {"background": SHOCK})).errors.values()

    assert said in error and "may be an emergency" in error
    assert not await slack.app.index.latest(None, 1)

    channel[WARD] = before
    assert not (await slack.chat.submit(DR_OKAFOR, form, {"background": SHOCK})).errors
    await until(lambda: slack.chat.posts(WARD))


async def test_an_alert_that_the_channel_refuses_reaches_the_opener_without_its_details(slack):
    api = slack.chat.api
    api.fault = lambda m, sent: (
        "restricted_action" if (m, sent.get("channel")) == ("chat.postMessage", WARD) else None
    )
    await slack.submit_case(f"A 67-year-old with a cough. {SHOCK}.")
    await until(lambda: "may be an emergency" in slack.chat.told(DR_OKAFOR))
    assert "70/40" not in slack.chat.told(DR_OKAFOR)

    api.fault = lambda *_: None
    await slack.settle()
    [root] = slack.chat.posts(WARD)
    assert "may be an emergency" in slack.chat.posts(WARD, root.id)[0].text


async def test_a_record_that_cannot_be_uploaded_is_held_and_holds_up_nothing(slack):
    thread = await slack.open_case()
    slack.chat.api.fault = lambda m, _: "file_uploads_disabled" if m.startswith("files.") else None
    await thread.press("Record (Word)")
    await until(lambda: "does not take the bot's files" in slack.chat.told(DR_OKAFOR))
    await thread.say("@MDT reconsider")
    await until(lambda: len(thread.replies) == 2)
    slack.chat.api.fault = lambda *_: None
    await thread.settle()

    assert sum(bool(post.file) for post in thread.posts) == 1


async def test_the_doctor_notices_a_channel_where_the_bot_may_not_post(slack):
    slack.chat.api.channels[WARD]["is_read_only"] = True
    settings = Settings(**slack.settings, channels={f"slack:{WARD}": {}})

    assert "may not post" in str([check async for check in checks(settings)][-1])


async def test_the_opener_is_notified_of_the_reply_without_having_written(slack):
    thread = await slack.open_case()

    assert thread.reply in slack.chat.notified(DR_OKAFOR, WARD, thread.root)
    assert not slack.chat.notified(DR_LIND, WARD, thread.root)


async def test_an_overruled_reply_loses_its_sign_button_once_edits_work(slack):
    thread = await slack.open_case()
    slack.chat.api.fault = lambda method, _: "update_failed" if method == "chat.update" else None
    await thread.press("Sign", decision="Overrule", note="It is heart failure.")
    await until(lambda: "Overruled by Dr Okafor" in thread.posts[-1].text)
    assert "Sign" in thread.reply.buttons

    slack.chat.api.fault = lambda *_: None
    await thread.settle()
    assert "Sign" not in thread.reply.buttons


async def test_an_edited_post_still_says_who_spoke(slack):
    thread = await slack.open_case()
    await thread.press("Sign", decision="Accept")
    await thread.settle()

    assert "username" not in slack.chat.api.messages[WARD][thread.reply.id]
    assert f"{thread.reply.author} (AI)" in thread.reply.text


# A thread without its case


async def test_a_thread_from_a_lost_store_still_raises_an_alert_and_says_what_it_is(
    slack, monkeypatch
):
    thread = await slack.open_case()
    monkeypatch.setenv("MDT_DATA_DIR", str(slack.folder.with_name("fresh")))
    await slack.start()
    await thread.say(f"@MDT {SHOCK}")

    assert len(alerts(thread)) == 1
    assert slack.chat.told(DR_OKAFOR).count("no longer a case") == len(slack.chat.api.whispers) == 1


async def test_an_erased_cases_thread_still_raises_an_alert(slack):
    thread = await slack.open_case()
    form = await slack.chat.command(ADMIN, WARD, f"erase {thread.number}")
    await slack.chat.submit(ADMIN, form, {"number": str(thread.number)})
    await thread.settle()
    await thread.say(SHOCK)

    assert alerts(thread) and "no longer a case" in slack.chat.told(DR_OKAFOR)


async def test_a_colleagues_own_thread_is_left_alone(slack):
    root = await slack.chat.say(DR_LIND, WARD, None, "Handover")
    await slack.chat.say(DR_OKAFOR, WARD, root, SHOCK)

    assert not slack.chat.posts(WARD, root) and not slack.chat.api.whispers


@pytest.mark.parametrize("failing", ["read", "write"])
async def test_a_reply_that_cannot_be_stored_raises_its_alert_and_is_read_later(
    slack, monkeypatch, failing
):
    thread = await slack.open_case()
    with monkeypatch.context() as patch:
        if failing == "read":
            patch.setattr(type(slack.app.outbox.sent), "find", unavailable)
        else:
            patch.setattr(slack.app.log, "append", unavailable)
        with pytest.raises(aiohttp.ClientResponseError, match="500"):
            await thread.say(SHOCK)
        [said] = (m for m in slack.chat.api.messages[WARD].values() if m.get("text") == SHOCK)
        with pytest.raises(aiohttp.ClientResponseError, match="500"):
            await slack.chat.event(said | {"channel": WARD}, retry=1)
        assert len(alerts(thread)) == len(slack.chat.api.whispers) == 1

    await until(lambda: "not yet seen" in thread.status.text)


async def test_a_form_that_cannot_be_stored_stays_open_and_shows_its_alert(slack, monkeypatch):
    monkeypatch.setattr(slack.app.log, "open", unavailable)
    [error] = (await slack.submit_case(SHOCK)).errors.values()

    assert "may be an emergency" in error and "has not counted" in error
    assert "disk" not in error


# Reactions while the bot was down


async def test_a_reaction_made_while_the_bot_was_down_counts_once(slack):
    thread = await slack.open_case()
    slack.chat.online = False
    await thread.react("✅")
    await thread.react("❌", by=GUEST)
    await slack.start()
    await thread.settle()
    length = len((await slack.app.log.load(thread.number)).log)
    await slack.start()
    await thread.settle()

    assert await marks(thread) == {DR_OKAFOR.id: "correct"}
    assert len((await slack.app.log.load(thread.number)).log) == length


async def test_a_reaction_changed_while_the_bot_was_down_changes_the_mark(slack):
    thread = await slack.open_case()
    await thread.react("✅")
    await thread.react("✅", by=DR_LIND)
    slack.chat.online = False
    await thread.react("✅", added=False)
    await thread.react("❌")
    await thread.react("✅", by=DR_LIND, added=False)
    await slack.start()

    assert await marks(thread) == {DR_OKAFOR.id: "incorrect"}


async def test_a_retracted_mark_that_was_stored_without_its_emoji_stays_retracted(slack):
    thread = await slack.open_case()
    by = Person(id=DR_OKAFOR.id, name=DR_OKAFOR.name)
    stored = [OutcomeRecorded(by=by, reply=1, verdict="correct"), Retracted(by=by)]
    await slack.app.log.append(thread.number, lambda _: stored)
    slack.chat.online = False
    await thread.react("✅")
    await slack.start()

    assert await marks(thread) == {}


async def test_a_restart_does_not_bring_back_a_mark_that_was_changed(slack):
    thread = await slack.open_case()
    await thread.react("✅")
    await thread.press("❌ Incorrect", answer="Embolism")
    await slack.start()

    assert await marks(thread) == {DR_OKAFOR.id: "incorrect"}


async def test_slack_says_which_threads_have_had_replies_and_when(slack):
    thread = await slack.open_case()
    await slack.chat.say(DR_LIND, WARD, None, "Handover")
    place, since = Place(platform="slack", channel=WARD), datetime.fromtimestamp(0, UTC)

    latest = await slack.app.channels["slack"].last_replies(place, since)
    assert latest == {thread.root: float(thread.posts[-1].id)}


# Access and forms


async def test_the_checks_of_a_press_take_one_round_trip_in_a_channel_of_a_thousand(slack):
    api = slack.chat.api
    api.groups = {"SA": [DR_OKAFOR.id], "SB": [DR_LIND.id]}
    api.channels[WARD]["members"][:0] = [f"U{n}" for n in range(1000)]
    thread = await slack.open_case()
    await slack.start(defaults={"user_groups": ["SA", "SB"]})
    api.latency, before, asked_by_then = 0.5, len(api.calls), []
    api.fault = lambda *_: asked_by_then.append(len(api.calls) - before)

    assert (await thread.press("Sign", by=DR_LIND)).fields
    assert asked_by_then == [5, 5, 5, 5, 5, 6]


async def test_a_form_that_opens_too_late_says_to_try_again(slack):
    thread = await slack.open_case()
    slack.chat.api.trigger_seconds = 0

    assert "try again" in (await thread.press("Sign")).text


@pytest.mark.parametrize(("enterprise", "admitted"), [("E1", True), ("E2", False)])
async def test_a_colleague_from_a_sibling_workspace_is_a_clinician_but_no_admin(
    slack, enterprise, admitted
):
    api, other = slack.chat.api, User("UOTHER", "Other")
    grid = {"enterprise_user": {"enterprise_id": enterprise, "teams": ["T2"]}, "team_id": "T2"}
    api.users[other.id] = {"id": other.id, "name": other.name, "is_admin": True, **grid}
    api.enterprise = "E1"
    await slack.start()

    assert bool((await slack.chat.command(other, WARD, "new-case")).fields) == admitted
    assert "team is paused" not in (await slack.chat.command(other, WARD, "pause")).text


async def test_a_refused_press_is_explained_where_it_was_made(slack):
    thread = await slack.open_case()
    await thread.press("Record (Word)", by=GUEST)
    await thread.press("Sign", by=GUEST)

    told = [sent for method, sent in slack.chat.api.calls if method == "chat.postEphemeral"]
    assert [sent.get("thread_ts") for sent in told] == [None, thread.root]


async def test_the_form_says_what_to_do_with_more_than_a_box_holds(slack):
    form = await slack.chat.command(DR_OKAFOR, WARD, "new-case")
    [box] = (node for node in nodes(form.view) if node.get("block_id") == "background")

    assert "3,000 characters here: attach more" in box["hint"]["text"]
