import io

import docx
import pytest

from tests.standins.chat import CLINIC, DR_LIND, DR_OKAFOR, WARD
from tests.ward import OPTIONS, until


async def test_two_clinicians_against_a_unanimous_panel_stand_in_the_reply_by_name(ward):
    thread = await ward.open_case(options=OPTIONS)
    await thread.press("Vote", position="B. Doxycycline", why="Atypical picture")
    await thread.settle()
    await thread.press("Vote", by=DR_LIND, position="My own position", why="Treat as *viral*")
    await thread.settle()

    assert thread.rounds == 3
    assert "Atypical picture" in ward.model.prompts("Opinion")[-1]
    assert "3 of 3 seats" in thread.reply.text
    assert "Dr Okafor, dissenting: B. Doxycycline “Atypical picture”" in thread.reply.text
    assert "Dr Lind, dissenting: Their own position. “Treat as *viral*”" in thread.reply.text


async def test_a_clinician_has_one_vote_and_can_change_it(ward):
    await ward.start(defaults={"rounds": 1})
    thread = await ward.open_case(options=OPTIONS)
    await thread.press("Vote", position="B. Doxycycline")
    await thread.press("Vote", position="A. Amoxicillin")
    await thread.settle()

    assert thread.reply.text.count("Dr Okafor") == 1
    assert "Dr Okafor: A. Amoxicillin" in thread.reply.text


async def test_a_channel_can_have_each_round_wait_for_votes(slack):
    await slack.start(channels={f"slack:{WARD}": {"vote_wait": 3600}})
    waiting = await slack.open_case(settle=False)
    await until(lambda: waiting.by("Lead physician") and "votes" in waiting.status.text)
    elsewhere = await slack.open_case(channel=CLINIC, settle=False)
    await until(lambda: elsewhere.replies)
    assert not waiting.replies

    await slack.start(channels={f"slack:{WARD}": {"vote_wait": 0.01}})
    brief = await slack.open_case(settle=False)
    assert await until(lambda: brief.replies)


async def test_signing_names_the_clinician_and_keeps_an_amendment(ward):
    thread = await ward.open_case()
    assert "note" in (await thread.press("Sign", decision="Amend")).errors
    await thread.press("Sign", decision="Amend", note="Seven days, not five")
    await thread.settle()

    assert "Amended by Dr Okafor, " in thread.reply.text
    assert "Seven days, not five" in thread.reply.text
    assert "Draft" not in thread.reply.text
    assert "Sign" not in thread.reply.buttons
    assert "Amended by Dr Okafor" in thread.status.text


async def test_signing_over_unseen_replies_takes_a_confirmation(ward):
    thread = await ward.open_case()
    stale = await thread.press("Sign")
    await thread.say("CRP is 180", by=DR_LIND)

    assert (await ward.chat.submit(DR_OKAFOR, stale, {"decision": "Accept"})).errors
    assert (await thread.press("Sign", decision="Accept")).errors
    assert not (await thread.press("Sign", decision="Accept", unseen="yes")).errors
    await thread.settle()
    assert "Accepted by Dr Okafor" in thread.reply.text


async def test_a_superseded_reply_cannot_be_signed(ward):
    thread = await ward.open_case()
    form = await thread.press("Sign")
    await thread.say("@MDT reconsider")
    await thread.settle()

    refused = await ward.chat.submit(DR_OKAFOR, form, {"decision": "Accept"})
    assert "superseded" in refused.errors["decision"]


async def test_the_record_of_the_meeting_is_a_word_file(ward):
    await ward.start(defaults={"rounds": 1})
    thread = await ward.open_case(options=OPTIONS)
    await thread.press("Vote", by=DR_LIND, position="B. Doxycycline", why="Atypical picture")
    await thread.press("Sign", decision="Overrule", note="Going with Dr Lind", unseen="yes")
    await thread.press("Full record")
    await thread.settle()

    text = "\n".join(p.text for p in docx.Document(io.BytesIO(thread.posts[-1].file)).paragraphs)
    for part in (
        "Crackles", "Pharmacy: standing seat", "The reasons of Radiology", "Integration",
        "Dr Lind, dissenting", "Atypical picture", "Overruled by Dr Okafor", "Pharmacy: scripted",
    ):  # fmt: skip
        assert part in text


async def test_home_shows_my_unfinished_cases_from_channels_that_i_am_in(slack):
    await slack.open_case(title="Unsigned")
    signed = await slack.open_case(title="Signed already")
    await signed.press("Sign", decision="Accept")
    await slack.open_case(title="Left behind", channel=CLINIC)
    await slack.open_case(title="A colleague's", by=DR_LIND)
    await slack.open_paused("Review", title="Under way")
    slack.chat.api.channels[CLINIC]["members"].remove(DR_OKAFOR.id)

    home = await slack.chat.home(DR_OKAFOR)
    order = ["my signature", "Unsigned", "an outcome", "Signed already", "open cases", "Under way"]
    assert sorted(order, key=home.index) == order
    assert "Left behind" not in home
    assert "colleague" not in home


async def test_an_overruled_reply_does_not_look_endorsed(ward):
    thread = await ward.open_case()
    await thread.press("Sign", decision="Overrule", note="This is an embolism")
    await thread.settle()

    assert "Overruled by Dr Okafor" in thread.status.text
    assert "Pneumonia" not in thread.status.text
    assert (
        "🚫 Agreed after 1 round. Overruled"
        in (await ward.chat.command(DR_OKAFOR, WARD, "list")).text
    )


@pytest.mark.parametrize(
    ("button", "choice", "field"),
    [("Sign", {"decision": "Overrule"}, "note"), ("Vote", {"position": "1"}, "why")],
)
async def test_words_typed_into_a_form_can_alert_and_flag_the_reply(ward, button, choice, field):
    ward.model.script["Decision"] = {"plan": "Give amoxicillin 500 mg."}
    thread = await ward.open_case()
    await thread.press(button, **choice, **{field: "Allergic to penicillin. Now BP 70/40."})
    if button == "Vote":
        await thread.press("Vote", position="1")
    await thread.settle()
    assert "may be an emergency" in thread.text
    assert "New facts conflict" in thread.reply.text

    await thread.press("Reconsider")
    await thread.settle()
    assert "Allergic to penicillin" in ward.model.prompts("Opinion")[-1]
    assert "500 mg" in thread.reply.text.partition("Held for your decision")[2]


async def test_dissent_is_from_the_reply_that_the_panel_ends_with(slack):
    thread = await slack.open_case(options=OPTIONS)
    await thread.press("Vote", by=DR_LIND, position="A. Amoxicillin")
    slack.model.script["Opinion"] = {"answer": "B"}
    await thread.press("Vote", position="B. Doxycycline")
    await thread.settle()

    assert "Dr Lind, dissenting: A." in thread.reply.text
    assert "Dr Okafor: B." in thread.reply.text


async def test_a_form_takes_no_more_than_a_reply_and_its_refusal_still_alerts(ward):
    thread = await ward.open_case()
    shown = await thread.press("Vote", position="1", why="Potassium 7.4. " + "x" * 40_000)

    assert "40,000 characters" in shown.errors["why"] and "🚨" in shown.errors["why"]
    assert not (await ward.app.log.load(thread.number)).votes
