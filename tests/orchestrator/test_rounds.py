"""The `mdt` protocol, and the faults that its public implementations have."""

import pytest

from tests.standins.chat import DR_OKAFOR
from tests.standins.model import completion, error
from tests.ward import OPTIONS, answering, until

SPLIT = answering(pharmacy="A", internal="B", radiology="C")


async def test_a_case_goes_from_the_form_to_a_reviewed_reply(ward):
    ward.model.script["Decision"] = {"plan": "Amoxicillin 500 mg three times a day."}
    thread = await ward.open_case(title="Cough and fever", question="What is it?")

    authors = [post.author for post in thread.posts]
    assert sorted(authors[1:4]) == ["Internal medicine", "Pharmacy", "Radiology"]
    assert authors[4:] == ["Lead physician", "Safety reviewer"]
    [summary] = thread.by("Lead physician")
    for head in ("3 of 3", "Consistency", "Conflict", "Independence", "Integration"):
        assert head in summary.text
    for said in ("Agreed", "Pneumonia", "Amoxicillin 500 mg", "Draft until", "Models: scripted"):
        assert said in thread.reply.text
    for said in ("Cough and fever", "Dr Okafor", "Pharmacy: standing seat", "Radiology: relevant"):
        assert said in thread.status.text
    assert len(ward.chat.posts(thread.channel)) == 1


async def test_the_rest_of_an_opinion_is_one_tap_away(ward):
    thread = await ward.open_case()
    [post] = thread.by("Pharmacy")
    more = await ward.chat.press(DR_OKAFOR, post, "More")

    assert "The plan of Pharmacy" not in post.text
    assert "The plan of Pharmacy" in more.text
    assert "not a probability" in more.text


async def test_seats_are_asked_together_and_alone_in_round_one(slack):
    pause = slack.model.pause_before("Opinion")
    thread = await slack.open_case(settle=False)
    await until(lambda: len(slack.model.asked("Opinion")) == 3)
    pause.release()
    await thread.settle()

    assert not any("The reasons of" in prompt for prompt in slack.model.prompts("Opinion"))


async def test_a_split_at_the_round_limit_is_no_consensus(ward):
    ward.model.script["Opinion"] = SPLIT
    thread = await ward.open_case(options=OPTIONS)

    assert thread.rounds == 3
    assert thread.label.startswith("No consensus")
    for position in ("A. Amoxicillin (Pharmacy)", "B. Doxycycline", "C. No antibiotic"):
        assert position in thread.reply.text


async def test_a_majority_is_not_called_agreement_and_shows_the_minority(slack):
    slack.model.script["Opinion"] = answering(pharmacy="B", rest="A")
    thread = await slack.open_case(options=OPTIONS)

    assert thread.label.startswith("Majority")
    assert "B. Doxycycline (Pharmacy). The reasons of Pharmacy." in thread.reply.text


async def test_unanimity_ends_the_discussion_and_a_seat_says_what_changed(slack):
    slack.model.script["Opinion"] = lambda asked: SPLIT(asked) if asked.round == 1 else {}
    thread = await slack.open_case(options=OPTIONS)

    assert thread.rounds == 2
    assert "Changed from C" in thread.by("Radiology")[-1].text
    assert len(thread.by("Pharmacy")) == 1


async def test_a_round_sees_two_summaries_and_no_opinion_so_prompts_stop_growing(slack):
    await slack.start(defaults={"rounds": 6})
    slack.model.script["Opinion"] = SPLIT
    await slack.open_case(options=OPTIONS)

    prompts = slack.model.prompts("Opinion", seat="Pharmacy")
    assert [prompt.count("Integration:") for prompt in prompts] == [0, 1, 2, 2, 2, 2]
    assert len({len(prompt) for prompt in prompts[2:]}) == 1
    assert not any("The reasons of" in prompt for prompt in prompts)


@pytest.mark.parametrize(
    ("positions", "label"),
    [
        ([["pharmacy", "internal_medicine", "radiology"]], "Agreed"),
        ([["pharmacy", "internal_medicine"], ["radiology"]], "Majority"),
        ([["pharmacy", "radiology"], ["pharmacy", "internal_medicine"]], "No consensus"),
        ([], "No consensus"),
    ],
)
async def test_the_lead_groups_wordings_but_code_counts(slack, positions, label):
    slack.model.script["Opinion"] = answering(pharmacy="PE", internal="Embolus", radiology="Clot")
    slack.model.script["Summary"] = {"positions": positions}
    thread = await slack.open_case()

    assert thread.label.startswith(label)


async def test_an_abstainer_keeps_its_seat_so_the_rest_are_only_a_majority(ward):
    ward.model.script["Opinion"] = lambda a: completion("Hm.") if a.seat == "Radiology" else {}
    thread = await ward.open_case()

    assert "Abstained" in thread.by("Radiology")[0].text
    assert thread.label.startswith("Majority")
    assert "1 abstained" in thread.reply.text


async def test_with_too_few_opinions_there_is_no_recommendation_until_retry(ward):
    ward.model.script["Opinion"] = lambda asked: {} if asked.seat == "Pharmacy" else error(401)
    thread = await ward.open_case()

    assert not thread.replies
    assert "Only 1 of 3" in thread.status.text
    assert "OPENAI_API_KEY" in thread.status.text

    ward.model.script.clear()
    await thread.press("Retry")
    await thread.settle()
    assert thread.label.startswith("Agreed")
    assert len(ward.model.asked("Opinion", seat="Pharmacy")) == 1


async def test_a_failed_triage_still_seats_three(slack):
    slack.model.script["Triage"] = lambda _: completion("")
    thread = await slack.open_case()

    assert "3 of 3" in thread.reply.text
    assert "to make up the panel" in thread.status.text


async def test_a_site_changes_the_roster(slack):
    seats = {"cardiology": {"lens": "Think of the valves.", "standing": True}}
    await slack.start(seats=seats | {"neurology": {"enabled": False}})
    thread = await slack.open_case()

    assert thread.by("Cardiology")
    assert "Think of the valves." in slack.model.prompts(seat="Cardiology")[0]
    assert "Already seated: pharmacy, cardiology." in slack.model.prompts("Triage")[0]
    assert "radiology, neurology" not in slack.model.prompts("Triage")[0]


async def test_the_panel_asks_for_a_fact_that_would_change_its_answer(ward):
    doubt = {"answer": "Embolism", "confidence": "low", "missing": "Any leg swelling?"}
    ward.model.script["Opinion"] = lambda asked: (
        doubt if (asked.seat, asked.round) == ("Radiology", 1) else {"confidence": "high"}
    )
    ward.model.script["Decision"] = {"ask": "What is the oxygen saturation?"}
    thread = await ward.open_case()

    split, agreed = thread.by("Lead physician")
    assert "Can you tell the panel\nAny leg swelling?" in split.text
    assert "❓" not in agreed.text
    assert "What is the oxygen saturation?" in thread.reply.text


async def test_two_cases_in_one_channel_share_no_text(ward):
    pause = ward.model.pause_before("Summary")
    first = await ward.open_case("A beekeeper has a cough.", settle=False)
    second = await ward.open_case("A trombonist has a rash.", settle=False)
    await first.say("The beekeeper also wheezes.")
    await second.say("The trombonist also itches.")
    pause.release()
    await ward.settle()

    assert first.replies and second.replies
    assert all(("beekeeper" in p) != ("trombonist" in p) for p in ward.model.prompts())
