"""How cards show in Slack, and what their buttons tell a handler."""

import time

import pytest

from mdt.bot.card import Button, Card, Field, Form, Section, note
from mdt.bot.handlers import messages, routes
from mdt.case.values import Person, Place, Problem
from tests.standins.chat import DR_OKAFOR, WARD

PLACE = Place(platform="slack", channel=WARD)
OKAFOR = Person(id=DR_OKAFOR.id, name=DR_OKAFOR.name)
OFFER = Card(
    sections=(Section("", "Which?"),),
    buttons=(Button("One", "try", "1"), Button("Two", "try", "2"), Button("No", "try")),
)


@pytest.fixture
def presses(monkeypatch):
    """Adds a button that asks for a reason, and a More that offers it."""
    seen = []

    async def handler(bot, press):
        seen.append(press)
        if not press.value:
            raise Problem("Not that one.")
        return None if press.values else Form("Why", "try", "1", (Field("why", "Why"),), "Save")

    async def offer(bot, press):
        seen.append(press)
        return OFFER

    monkeypatch.setitem(routes.ACTIONS, "try", handler)
    monkeypatch.setitem(routes.ACTIONS, "more", offer)
    return seen


async def test_a_button_in_a_modal_works_and_names_no_post(slack, presses):
    thread = await slack.open_case()
    opinion = next(post for post in thread.posts if "More" in post.buttons)
    offer = await slack.chat.press(DR_OKAFOR, opinion, "More")
    refusal = await slack.chat.press(DR_OKAFOR, offer, "No")
    form = await slack.chat.press(DR_OKAFOR, offer, "Two")
    await slack.chat.submit(DR_OKAFOR, form, {"why": "Because"})

    assert refusal.text == "Not that one."
    assert [press.post for press in presses] == [opinion.id, None, None, None]
    assert (presses[2].value, presses[3].typed("why")) == ("2", "Because")


async def test_a_card_in_answer_to_a_message_is_whispered_and_its_buttons_work(
    slack, presses, monkeypatch
):
    heard = []

    async def offer(bot, writer, case_id, message):
        heard.append((await writer, message))
        return OFFER

    thread = await slack.open_case()
    monkeypatch.setattr(messages, "on_message_from", offer)
    said = await thread.say("CRP 180")
    form = await slack.chat.press(DR_OKAFOR, slack.chat.offered(DR_OKAFOR), "One")

    assert form.fields == {"why": ""}
    assert presses[0].post is None
    assert slack.chat.acknowledged(WARD, said)
    assert heard[0][1].written.timestamp() == pytest.approx(time.time(), abs=60)


async def test_a_mention_notifies_one_person_and_a_broadcast_reaches_the_channel(slack):
    thread = await slack.open_case()
    card = Card("<@ULIND>", notice="<!here> Case 1", mention=OKAFOR, broadcast=True)
    await slack.app.channels["slack"].post(PLACE, thread.root, "key", card)

    assert (thread.posts[-1].mentions, thread.posts[-1].broadcast) == ((DR_OKAFOR.id,), True)
    assert slack.chat.api.calls[-1][1]["text"] == "<@UOKAFOR> &lt;!here&gt; Case 1"


async def test_an_id_that_is_not_slacks_is_not_mentioned(slack):
    card = Card("Done", mention=Person(id="x><!channel", name="Operator"))
    await slack.app.channels["slack"].post(PLACE, None, "key", card)

    assert slack.chat.posts(WARD)[0].mentions == ()
    assert slack.chat.api.calls[-1][1]["text"] == "MDT"


async def test_a_post_says_who_spoke_even_without_its_custom_name(slack):
    thread = await slack.open_case()

    assert "Pharmacy (AI)" in thread.by("Pharmacy")[0].text


@pytest.mark.parametrize("fault", [None, "messages_tab_disabled"])
async def test_one_person_can_be_told_something(slack, fault):
    slack.chat.api.channels[WARD]["is_member"] = bool(fault)
    slack.chat.api.fault = lambda method, _: fault if method == "chat.postMessage" else None
    await slack.app.channels["slack"].tell(PLACE, OKAFOR, note("Case 1 waits."))

    assert slack.chat.told(DR_OKAFOR) == "Case 1 waits."
    assert not slack.chat.posts(WARD)
