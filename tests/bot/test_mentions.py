"""Mentions as people really write them."""

from pathlib import Path

import pytest

from mdt.bot.handlers.mentions import intent
from tests.standins.chat import DR_OKAFOR

ORDERS = ("stop", "reconsider", "add")
NAMED = "Mrs Ann Whitfield, treated at the Royal Marsden Hospital, has a cough."


@pytest.mark.parametrize("text", ["stop, wrong patient", "STOP STOP", "please stop the case now!"])
async def test_ways_to_say_stop(slack, text):
    thread, _ = await slack.open_paused("Summary")
    await thread.say(f"@MDT {text}")
    await thread.settle()

    assert "Stopped" in thread.status.text


@pytest.mark.parametrize("text", ["thanks!", "ok, thank you all", ":+1:", "help", ""])
async def test_a_courtesy_reopens_nothing(slack, text):
    thread = await slack.open_case()
    await thread.say(f"@MDT {text}")
    await thread.settle()

    assert "Superseded" not in thread.replies[0].text
    assert "not yet seen" not in thread.status.text
    assert ("@MDT reconsider" in slack.chat.told(DR_OKAFOR)) == (text in ("help", ""))


@pytest.mark.parametrize(
    ("text", "seats", "fact"),
    [
        ("add obgyn, hCG positive", ["Obstetrics and gynaecology"], "hCG positive"),
        ("add a cardiologist and neurology", ["Cardiology", "Neurology"], None),
        ("add palliative care, renal function is worse", ["Palliative care"], "function is worse"),
        ("add vancomycin", [], "add vancomycin"),
        ("add Royal Marsden oncology", [], "oncology"),
    ],
)
async def test_adding_seats_loses_no_fact_and_leaks_no_name(slack, text, seats, fact):
    thread = await slack.open_case(NAMED)
    await thread.say(f"@MDT {text}")
    await thread.settle()
    if not seats:
        assert thread.rounds == 1
        await thread.press("Reconsider")
        await thread.settle()

    asked = slack.model.asked("Opinion", round=2)
    assert {a.seat for a in asked} == {"Pharmacy", "Internal medicine", "Radiology", *seats}
    assert fact in asked[0].prompt if fact else "Added later" not in asked[0].prompt
    assert "marsden" not in "".join(slack.model.prompts()).lower()


@pytest.mark.parametrize(
    ("text", "seat"),
    [
        ("ask a haematologist about the film", "Haematology"),
        ("pharmacist, is that dose right?", "Pharmacy"),
        ("what dose would you give", "Lead physician"),
        ("ask about renal dosing", "Lead physician"),
        ("ask Mrs Whitfield oncologist about it", "Lead physician"),
    ],
)
async def test_a_question_finds_its_seat(slack, text, seat):
    thread = await slack.open_case(NAMED)
    await thread.say(f"@MDT {text}")
    await thread.settle()

    assert [asked.seat for asked in slack.model.asked("Answer")] == [seat]
    assert len(thread.replies) == 1


async def test_only_an_order_acts_as_one(slack):
    """The phrases were written and labelled by a model that had not seen the code."""
    thread = await slack.open_case()
    case = await slack.app.log.load(thread.number)
    lines = Path(__file__).with_name("mentions.tsv").read_text().splitlines()
    read = [
        (label, intent(case, text).verb, text) for label, text in (x.split("\t") for x in lines)
    ]

    assert [row for row in read if row[1] in ORDERS and row[1] != row[0]] == []


THINK_AGAIN = [
    "have another look",
    "can you rethink this given the new K",
    "please review again",
    "Could the panel take a fresh look at the case?",
    "think again, she is pregnant",
    "please look at this again in light of the CT",
    "reassess with today's bloods",
    "Cultures grew MRSA. Please reconsider.",
]
ABOUT_THE_PATIENT = [
    "have another look at the wound",
    "review again tomorrow",
    "please review again in 2 hours",
    "review again with the family",
    "reassess after the bolus",
    "reassess fluid status",
    "rethink anticoagulation once the drain is out",
    "surgeons will have another look",
    "no need to review again",
    "if he spikes, please review again",
    "Seen by ICU. Please reassess at 6pm.",
    "reconsider in 48 hours",
]


async def test_a_plain_request_to_think_again_is_an_order_and_a_plan_to_review_is_not(slack):
    case = await slack.app.log.load((await slack.open_case()).number)

    assert {text: intent(case, text).verb for text in THINK_AGAIN + ABOUT_THE_PATIENT} == (
        dict.fromkeys(THINK_AGAIN, "reconsider") | dict.fromkeys(ABOUT_THE_PATIENT, "fact")
    )


async def test_the_panel_thinks_again_with_the_reason_that_was_given(slack):
    thread = await slack.open_case()
    await thread.say("@MDT have another look, she is pregnant")
    await thread.settle()

    assert "she is pregnant" in slack.model.asked("Opinion", round=2)[0].prompt
