"""Clinicians reply, edit, delete and give orders while the panel talks, and after."""

import re

import pytest

from tests.standins.chat import GUEST, WARD
from tests.ward import PNEUMONIA, until

ALLERGY = "Anaphylaxis to amoxicillin last year"


def plan_for_the_facts(asked):
    return {
        "plan": "Doxycycline 100 mg." if "Anaphylaxis" in asked.prompt else "Amoxicillin 500 mg."
    }


async def test_an_allergy_reported_during_the_review_changes_the_reply(ward):
    ward.model.script["Decision"] = plan_for_the_facts
    thread, pause = await ward.open_paused("Review")
    await thread.say(ALLERGY)
    pause.release()
    await thread.settle()

    assert thread.rounds == 2
    assert [ALLERGY in p for p in ward.model.prompts("Opinion", round=2)] == [True] * 3
    [reply] = thread.replies
    assert "Doxycycline" in reply.text
    assert "Amoxicillin" not in reply.text


async def test_a_reply_during_the_discussion_is_acknowledged(ward):
    thread, _ = await ward.open_paused("Review")
    assert ward.chat.acknowledged(WARD, await thread.say("She also has diabetes"))


async def test_what_a_clinician_said_outlasts_the_window(ward):
    await ward.start(defaults={"rounds": 5})
    ward.model.script["Opinion"] = lambda asked: {"answer": asked.seat}
    thread, pause = await ward.open_paused("Summary")
    await thread.say(ALLERGY)
    pause.release()
    await thread.settle()

    assert [ALLERGY in p for p in ward.model.prompts("Opinion", round=5)] == [True] * 3


async def test_a_thread_that_never_stops_chatting_comes_to_rest(ward):
    thread, pause = await ward.open_paused("Review")
    for number in range(3):
        await pause.reached.wait()
        pause = ward.model.pause_before("Review")
        await thread.say(f"Thought {number}")
    await thread.settle()

    assert not thread.replies
    assert len(ward.model.asked("Summary")) == 3
    pause.release()
    await thread.press("Continue")
    await thread.settle()
    assert thread.replies
    assert "Thought 2" in ward.model.prompts("Review")[-1]


async def test_a_potassium_edited_from_4_2_to_7_2_is_never_answered_as_4_2(ward):
    ward.model.script["Decision"] = lambda asked: {
        "reasons": f"K is {re.findall(r'Potassium (...)', asked.prompt)}"
    }
    thread, pause = await ward.open_paused("Summary")
    message = await thread.say("Potassium 4.2 mmol/L")
    reviewing = ward.model.pause_before("Review")
    pause.release()
    await reviewing.reached.wait()
    await thread.edit(message, "Potassium 7.2 mmol/L")
    asked_before = len(ward.model.requests)
    reviewing.release()
    await thread.settle()

    [reply] = thread.replies
    assert "K is ['7.2']" in reply.text
    assert not any("4.2" in prompt for prompt in ward.model.prompts()[asked_before:])
    assert "may be an emergency" in thread.text
    assert "since been edited" in thread.by("Lead physician")[1].text


async def test_a_deleted_message_is_withdrawn(ward):
    thread = await ward.open_case()
    message = await thread.say("She keeps parrots")
    await thread.say("@MDT reconsider")
    await thread.settle()
    await thread.delete(message)
    await thread.settle()
    assert "edited or deleted" in thread.reply.text

    await thread.press("Reconsider")
    await thread.settle()
    assert "parrots" not in ward.model.prompts("Opinion")[-1]


async def test_stop_ends_calls_and_posts_at_once(ward):
    thread, pause = await ward.open_paused("Summary")
    await until(lambda: len(thread.posts) == 4)
    await thread.say("@MDT stop")
    await thread.settle()
    pause.release()
    await thread.settle()

    assert "Stopped by Dr Okafor" in thread.status.text
    assert len(thread.posts) == 4
    assert not ward.model.asked("Review")


@pytest.mark.parametrize(
    "text",
    ["Chest is clear", "should we stop the heparin?", "stop", "@MDT should we stop the heparin?",
     "@MDT stop the heparin"],
)  # fmt: skip
async def test_other_words_are_just_messages(ward, text):
    thread, pause = await ward.open_paused("Summary")
    await thread.say(text)
    pause.release()
    await thread.settle()

    assert thread.replies
    asks = text.startswith("@MDT") and text.endswith("?")
    last = ward.model.prompts("Answer" if asks else "Opinion")[-1]
    assert PNEUMONIA in last
    assert text.removeprefix("@MDT ") in last


async def test_chat_after_the_reply_starts_nothing_until_reconsider(ward):
    thread = await ward.open_case()
    calls = len(ward.model.requests)
    await thread.say("Thanks all")
    await thread.say("CRP is 180")
    await thread.settle()
    assert [asked.task for asked in ward.model.requests[calls:]] == ["Facts"]
    assert "1 reply not yet seen" in thread.status.text

    await thread.press("Reconsider")
    await thread.settle()
    old, new = thread.replies
    assert "Superseded" in old.text and not old.buttons
    assert "Superseded" not in new.text
    assert "CRP is 180" in ward.model.prompts("Opinion")[-1]


async def test_a_question_for_one_specialist_passes_the_gate(ward):
    thread = await ward.open_case()
    ward.model.script["Answer"] = {"answer": "Yes, for five days."}
    await thread.say("@MDT ask the pharmacist whether five days is enough")
    await thread.settle()

    assert "Yes, for five days." in thread.by("Pharmacy")[-1].text
    assert "Yes, for five days." in ward.model.prompts("Review")[-1]
    assert len(thread.replies) == 1

    ward.model.script |= {"Answer": {"answer": "Double it."}, "Review": {"verdict": "block"}}
    await thread.say("@MDT ask radiology about the dose")
    await thread.settle()
    assert "No answer can be given" in thread.by("Radiology")[-1].text
    assert "Double it" not in thread.text


async def test_a_specialty_is_added_by_mention(ward):
    thread = await ward.open_case()
    await thread.say("@MDT add cardiology")
    await thread.settle()

    assert thread.by("Cardiology")
    assert "4 of 4" in thread.reply.text
    assert "Cardiology: invited by a clinician" in thread.status.text


async def test_a_guest_cannot_open_steer_vote_or_sign_and_is_told_so(ward):
    thread = await ward.open_case()
    calls = len(ward.model.requests)
    refusals = [
        await ward.chat.command(GUEST, WARD, "new-case"),
        await thread.press("Vote", by=GUEST),
        await thread.press("Sign", by=GUEST),
        await thread.press("✅ Correct", by=GUEST),
    ]
    await thread.say("@MDT reconsider", by=GUEST)
    await thread.settle()

    assert all("clinicians can" in shown.text and not shown.fields for shown in refusals)
    assert "clinicians can" in ward.chat.told(GUEST)
    assert len(ward.model.requests) == calls
    assert not thread.by("Chain-of-thought reviewer")


async def test_an_answer_to_a_question_is_marked_when_its_facts_are_corrected(ward):
    thread = await ward.open_case()
    message = await thread.say("Potassium 4.2")
    await thread.say("@MDT ask the pharmacist whether the potassium is fine")
    await thread.settle()
    await thread.edit(message, "Potassium 5.9")
    await thread.settle()

    assert "since been edited" in thread.by("Pharmacy")[-1].text
