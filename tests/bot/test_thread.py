"""The answer comes first, and nothing casual destroys anything."""

import shutil

import pytest

from tests.bot.test_holds import word
from tests.standins.chat import DR_LIND, DR_OKAFOR, WARD
from tests.standins.model import differential, steps
from tests.ward import PNEUMONIA

FOUR = ("cardiology", "respiratory", "radiology", "infectious_diseases")
FIVE_SEATS = {"specialists": [{"specialty": s, "reason": "relevant"} for s in FOUR]}
UNSURE = {"Differential": differential(Pneumonia=40, Embolism=30)}


def before_the_reply(thread):
    return [post.id for post in thread.posts].index(thread.reply.id)


async def test_the_answer_is_on_the_card_and_opens_the_reply_and_the_opener_is_told(ward):
    ward.model.script["Decision"] = {
        "recommendation": "Treat as pneumonia, at home.",
        "answers": [{"question": "Why not a CT?", "response": "The film is enough."}],
    }
    ward.model.script["Summary"] = {"conflict": "Radiology would rescan at six weeks."}
    thread, pause = await ward.open_paused("Review")
    assert "neumonia" not in thread.status.text.partition("Opened by")[2]
    pause.release()
    await thread.settle()

    assert "Recommendation\nTreat as pneumonia, at home." in thread.status.text
    order = ["Treat as", "The plan of", "The film is enough.", "The reasons of", "would rescan"]
    assert sorted(order, key=thread.reply.text.index) == order
    assert thread.reply.mentions == (DR_OKAFOR.id,)


async def test_seats_that_differ_on_a_dose_have_not_agreed_whatever_the_lead_says(slack):
    doses = {"Pharmacy": 2.5}
    slack.model.script["Opinion"] = lambda a: {"answer": f"Apixaban {doses.get(a.seat, 5)} mg BD"}
    slack.model.script["Summary"] = {"positions": [["pharmacy", "internal_medicine", "radiology"]]}
    thread = await slack.open_case()

    assert "Majority" in thread.reply.text
    assert "Apixaban 2.5 mg BD (Pharmacy)" in thread.reply.text


async def test_three_rounds_of_five_seats_take_at_most_fourteen_posts(slack):
    slack.model.script["Triage"] = FIVE_SEATS
    slack.model.script["Opinion"] = lambda a: {"answer": f"{a.seat} view {a.round}"}
    thread = await slack.open_case()

    assert thread.rounds == 3
    assert before_the_reply(thread) == 14
    assert "Also changed" in thread.by("Lead physician")[-1].text


async def test_a_seat_that_keeps_its_answer_does_not_post_again(slack):
    slack.model.script["Opinion"] = lambda a: {"answer": "A" if a.seat == "Pharmacy" else "B"}
    thread = await slack.open_case()

    assert (thread.rounds, len(thread.by("Pharmacy"))) == (3, 1)


async def test_a_ballot_is_one_post_with_objections_by_name(slack):
    objections = [{"vote": "no", "amendment": "Name the dose."}]
    slack.model.script["Ballot"] = lambda a: (
        objections.pop() if objections and a.seat == "Renal" else {}
    )
    thread = await slack.open_case(protocol="report")

    assert before_the_reply(thread) == 12
    assert "6 of 7 experts sign the report" in thread.text
    assert "Renal objects\nName the dose." in thread.text


async def test_triage_seats_at_most_five_and_may_name_a_field_that_the_pool_lacks(slack):
    named = ["Sleep medicine", "a nonsense", *FOUR, "urology"]
    slack.model.script["Triage"] = {"specialists": [{"specialty": s, "reason": ""} for s in named]}
    thread = await slack.open_case()

    seats = {asked.seat for asked in slack.model.asked("Opinion")}
    assert seats == {
        "Pharmacy",
        "Sleep medicine",
        "Cardiology",
        "Respiratory medicine",
        "Radiology",
    }
    assert "5 of 5" in thread.reply.text


async def test_every_prompt_knows_the_hospital(slack):
    await slack.start(hospital={"country": "Wales", "formulary": "No meropenem."})
    await slack.open_case()

    for asked in slack.model.asked():
        assert "Wales" in str(asked.body) and "No meropenem." in str(asked.body)


@pytest.mark.parametrize(
    "words", ["thanks, that was helpful", "got it", "ok stop", "summarise", "add chemotherapy"]
)
async def test_a_mention_that_is_no_order_to_reopen_leaves_a_signature_alone(slack, words):
    thread = await slack.open_case()
    await thread.press("Sign", decision="Accept")
    await thread.say(f"@MDT {words}")
    await thread.settle()

    assert "after 1 round. Accepted by Dr Okafor" in thread.status.text
    assert "Superseded" not in thread.text


async def test_a_fact_in_a_mention_is_kept_and_its_writer_is_offered_reconsider(ward):
    thread = await ward.open_case()
    await thread.say("@MDT D-dimer is 4000")
    await thread.settle()
    assert thread.rounds == 1

    await ward.chat.press(DR_OKAFOR, ward.chat.offered(DR_OKAFOR), "Reconsider")
    await thread.settle()
    assert "D-dimer is 4000" in ward.model.prompts("Opinion")[-1]


async def test_a_signed_reply_stays_in_force_until_a_new_one_is_released(slack):
    thread = await slack.open_case()
    await thread.press("Sign", decision="Accept")
    pause = slack.model.pause_before("Summary")
    await thread.say("@MDT reconsider")
    await pause.reached.wait()
    await thread.press("Stop")
    await thread.settle()

    assert "stays in force" in thread.reply.text and "Superseded" not in thread.text
    assert "still in force" in thread.status.text
    pause.release()


async def test_small_talk_votes_and_questions_are_not_unread_replies(slack):
    thread = await slack.open_case()
    await thread.say("thanks!")
    await thread.say("@MDT pharmacist, is this dose ok")
    await thread.press("Vote", position="1", why="Fits the film.")
    await thread.settle()

    assert "not yet seen" not in thread.status.text
    assert "Answer to your question" in thread.by("Pharmacy")[-1].text


async def test_an_answer_to_the_replys_question_offers_reconsider_in_the_thread(slack):
    slack.model.script["Decision"] = {"ask": "Any chest pain?"}
    thread = await slack.open_case()
    await thread.say("No")
    await thread.settle()

    assert "Reconsider" in thread.posts[-1].buttons


async def test_a_vote_is_dissent_or_not_against_the_answer_that_now_stands(slack):
    thread = await slack.open_case()
    await thread.press("Vote", position="1")
    slack.model.script["Opinion"] = {"answer": "Pulmonary embolism"}
    await thread.say("@MDT reconsider")
    await thread.settle()

    assert "Dr Okafor, dissenting: Pneumonia" in thread.reply.text
    assert thread.rounds == 3


async def test_a_thumbs_up_on_a_new_reply_leaves_a_colleagues_lesson(slack):
    thread = await slack.open_case()
    await thread.react("❌")
    await thread.react("-1")
    await thread.press("Give the right answer", answer="Tuberculosis")
    await thread.settle()
    await thread.react("-1", added=False)
    await thread.say("@MDT reconsider")
    await thread.settle()
    await thread.react("+1", by=DR_LIND)
    assert "keeps the lesson that it has" in thread.posts[-1].text
    await thread.settle()

    assert [lesson.answer for lesson in await slack.app.lessons.latest(None, 5)] == ["Tuberculosis"]


async def test_a_lessons_author_is_told_when_someone_else_retracts_it(slack):
    thread = await slack.open_case()
    await thread.react("✅")
    await thread.press("A result")
    await thread.settle()
    await thread.press("Retract", by=DR_LIND)
    await thread.settle()

    assert "Dr Lind has retracted the lesson" in thread.posts[-1].text
    assert thread.posts[-1].mentions == (DR_OKAFOR.id,)


async def test_an_old_button_signs_nothing_in_a_store_that_has_begun_afresh(ward):
    old = await ward.open_case("An 80-year-old with a swollen knee.")
    form = await old.press("Sign")
    await ward.stop()
    shutil.rmtree(ward.folder)
    await ward.start()
    new = await ward.open_case(PNEUMONIA)
    assert new.number == old.number

    assert "nothing was changed" in (await old.press("Sign")).text
    assert (await ward.chat.submit(DR_OKAFOR, form, {"decision": "Accept"})).errors
    await new.settle()
    assert "Waiting for a signature" in new.status.text


async def test_all_good_answers_a_workup(slack):
    slack.model.script |= UNSURE | {"Choice": {"questions": ["How are her pulses?"]}}
    thread = await slack.open_case(protocol="workup")
    await thread.say("thanks")
    message = await thread.say("@MDT all good")
    await thread.settle()

    assert slack.chat.acknowledged(WARD, message)
    assert "How are her pulses?\nAdded later by a clinician: all good" in slack.model.prompts()[-1]


async def test_fixing_a_typo_does_not_end_a_workup_or_charge_twice(slack):
    await slack.start(show_prices=True)
    slack.model.script |= UNSURE | {"Choice": {"questions": ["Any travel?"], "tests": ["CBC"]}}
    thread = await slack.open_case(protocol="workup")
    message = await thread.say("Spian, in May")
    await thread.settle()
    waiting = thread.status.text
    await thread.edit(message, "Spain, in May")
    await thread.settle()

    assert thread.status.text == waiting
    assert "Not available" in thread.posts[-1].buttons


async def test_what_is_not_available_leaves_a_line_and_is_not_charged(slack):
    await slack.start(show_prices=True)
    slack.model.script |= UNSURE | {"Choice": {"tests": ["CT chest"]}}
    thread = await slack.open_case(protocol="workup")
    await thread.press("Not available")
    await thread.settle()

    assert "what turn 1 asked for is not available" in thread.text
    assert "Cost so far\n0.00 USD" in thread.status.text


async def test_an_order_that_the_reviewer_rewords_is_still_paid_for(slack):
    await slack.start(show_prices=True)
    slack.model.script |= UNSURE | {"Choice": {"tests": ["CT chest", "CBC"]}}
    slack.model.script["Review"] = {"verdict": "amend", "plan": steps(test=["Chest CT", "FBC"])}
    reworded = await slack.open_case(protocol="workup")
    del slack.model.script["Review"]
    plain = await slack.open_case(protocol="workup")

    assert reworded.status.text.partition("Cost")[2] == plain.status.text.partition("Cost")[2]


async def test_a_workup_answers_at_once_ends_with_treatment_and_names_no_price(slack):
    slack.model.script |= UNSURE | {"Choice": {"tests": ["CT chest"]}}
    slack.model.script["Decision"] = {
        "plan": steps(stop="Hold the steroids."),
        "answers": [{"question": "Are steroids safe?", "response": "Not yet."}],
    }
    thread = await slack.open_case(protocol="workup")
    assert "Meanwhile\n1. Hold the steroids.\nAre steroids safe?\nNot yet." in thread.text

    slack.model.script = {"Decision": {"plan": steps(start="Start doxycycline 100 mg.")}}
    await thread.say("Consolidation at the right base.")
    await thread.settle()
    assert "Start doxycycline 100 mg." in thread.reply.text
    assert "USD" not in thread.text + thread.status.text


async def test_the_record_is_the_signed_decision_and_the_discussion_is_on_request(slack):
    thread = await slack.open_case()
    await thread.press("Sign", decision="Amend", note="Treat for five days.")
    await thread.press("Record (Word)")
    await thread.settle()
    order = ["Question", "Signed decision", "Treat for five days.", "Why", "Who took part"]
    assert sorted(order, key=word(thread).index) == order
    assert "The reasons of Radiology" not in word(thread)

    await thread.press("Full record")
    await thread.settle()
    assert "The reasons of Radiology" in word(thread)


async def test_a_clinician_sees_what_the_panel_saw_and_corrects_it(ward):
    thread = await ward.open_case("Mrs Ann Whitfield keeps bees and has a cough.")
    seen = await thread.press("What the panel saw")
    assert "Mrs [NAME 1] keeps bees" in seen.text

    form = await ward.chat.press(DR_OKAFOR, seen, "Correct the masking")
    earlier = len(ward.model.requests)
    await ward.chat.submit(DR_OKAFOR, form, {"words": "bees", "change": "mask"})
    await thread.settle()
    assert thread.rounds == 2
    assert not any("bees" in prompt for prompt in ward.model.prompts()[earlier:])
    assert "bees" not in thread.status.text


async def test_the_list_says_what_each_case_waits_for(slack):
    slack.model.script |= UNSURE
    await slack.open_case(protocol="workup/instant")
    listed = await slack.chat.command(DR_OKAFOR, WARD, "list")

    assert "Unsure after 1 turn. Waiting for a signature." in listed.text
