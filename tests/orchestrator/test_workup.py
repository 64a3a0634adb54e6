"""The `workup` protocol."""

import itertools

import pytest

from tests.standins.model import differential
from tests.ward import until

UNSURE = differential(Pneumonia=50, Embolism=30, Cancer=10)


@pytest.fixture(autouse=True)
def prices_shown(no_site_settings, monkeypatch):
    monkeypatch.setenv("MDT_SHOW_PRICES", "true")


def sure_once(finding):
    return lambda asked: {} if finding in asked.prompt else UNSURE


async def answer(thread, text):
    await thread.say(text)
    await thread.settle()


async def test_the_panel_asks_orders_waits_and_diagnoses(ward):
    ward.model.script["Differential"] = sure_once("consolidation")
    ward.model.script["Choice"] = {"questions": ["Any leg swelling?"], "tests": ["CBC"]}
    thread = await ward.open_case(protocol="workup")
    assert "50%  Pneumonia" in thread.by("Dr Hypothesis")[0].text
    assert "1. Any leg swelling?" in thread.posts[-1].text
    assert "Any leg swelling?" in ward.model.prompts("Review")[0]
    assert "Waiting for your answers" in thread.status.text
    assert "300.00 USD" in thread.status.text

    await answer(thread, "No")
    assert (
        "1. Any leg swelling?\nAdded later by a clinician: No"
        in ward.model.prompts("Differential")[-1]
    )
    assert "Please order" in thread.posts[-1].text

    await ward.start()
    await answer(thread, "White count 17, and the film shows consolidation")
    assert thread.label.startswith("Agreed")
    assert "Pneumonia 90%" in thread.reply.text
    assert not thread.by("Dr Checklist")


async def test_a_test_is_priced_whole_by_name_or_alias_or_marked_as_an_estimate(slack, tmp_path):
    prices = tmp_path / "prices.csv"
    prices.write_text("name,price,aliases\nFull blood count,12,FBC;CBC\nChest X-ray,40,CXR\n")
    await slack.start(prices=prices, currency="GBP")
    slack.model.script |= {"Differential": UNSURE, "Choice": {"tests": ["fbc", "Sweat test"]}}
    thread = await slack.open_case(protocol="workup")

    assert "1. Full blood count: 12.00 GBP\n2. Sweat test: 26.00 GBP (estimate)" in thread.text
    assert "38.00 GBP" in thread.status.text


async def test_code_enforces_the_budget_and_the_vetoes(slack, tmp_path):
    prices = tmp_path / "prices.csv"
    prices.write_text("name,price\nCBC,10\nMRI,900\nPET,50\nCT,200\nCXR,40\n")
    await slack.start(prices=prices, defaults={"budget": 100})
    slack.model.script |= {
        "Differential": UNSURE,
        "Choice": {"tests": ["MRI", "PET", "CT"]},
        "Challenge": {"test": "CBC"},
        "Stewardship": {"vetoes": ["PET"], "substitutes": [{"test": "CT", "cheaper": "CXR"}]},
    }
    thread = await slack.open_case(protocol="workup/budgeted")

    request = thread.posts[-1].text
    assert "1. CXR: 40.00 USD\n2. CBC: 10.00 USD" in request
    for dropped in ("MRI: over the budget", "PET: vetoed", "CT: replaced by CXR"):
        assert dropped in request
    assert "<test>MRI</test> 900" in slack.model.prompts("Stewardship")[0]


async def test_what_is_not_available_is_not_asked_for_twice_or_made_up(ward):
    ward.model.script |= {"Differential": UNSURE, "Choice": {"tests": ["D-dimer"]}}
    thread = await ward.open_case(protocol="workup")
    await thread.press("Not available")
    await thread.settle()

    assert thread.text.count("Please order") == 1
    assert "is not available" in ward.model.prompts("Differential")[-1]
    assert thread.label.startswith("Unsure")


async def test_at_its_turn_limit_the_panel_gives_its_differential_and_says_it_is_unsure(slack):
    await slack.start(defaults={"workup_turns": 6})
    numbers = itertools.count()
    slack.model.script["Differential"] = UNSURE
    slack.model.script["Choice"] = lambda _: {"questions": [f"Sign {next(numbers)}?"]}
    thread = await slack.open_case(protocol="workup")
    for _ in range(5):
        await answer(thread, "No")

    assert "The panel is unsure" in thread.reply.text
    assert "Pneumonia 50%, Embolism 30%, Cancer 10%" in thread.reply.text
    assert "Cost: 300.00 USD" in thread.reply.text
    # A turn adds its question and the answer to later prompts, and none of its debate.
    lengths = [len(prompt) for prompt in slack.model.prompts("Differential")[1:-1]]
    [growth] = {after - before for before, after in itertools.pairwise(lengths)}
    assert 0 < growth < 70


async def test_an_order_that_the_gate_blocks_never_reaches_the_clinician(slack):
    slack.model.script |= {"Differential": UNSURE, "Choice": {"tests": ["Lung biopsy"]}}
    slack.model.script["Review"] = lambda a: {"verdict": "block"} if "biopsy" in a.prompt else {}
    thread = await slack.open_case(protocol="workup")

    assert "Please order" not in thread.text
    assert "Cost: 0.00 USD" in thread.reply.text


@pytest.mark.parametrize(
    ("variant", "tasks"),
    [
        ("instant", {"Differential", "Review"}),
        ("questions-only", {"Differential", "Choice", "Challenge", "Checklist", "Review"}),
    ],
)
async def test_a_variant_without_tests_orders_none(slack, variant, tasks):
    slack.model.script["Differential"] = UNSURE
    slack.model.script["Choice"] = {"questions": ["Any travel?"], "tests": ["CBC"]}
    thread = await slack.open_case(protocol=f"workup/{variant}")

    assert {asked.task for asked in slack.model.requests} == tasks | {"Facts", "Decision"}
    assert "CBC" not in thread.text


async def test_an_ensemble_pays_once_for_a_repeated_test_and_is_merged_at_the_end(slack):
    slack.model.script |= {"Differential": sure_once("White"), "Choice": {"tests": ["CBC"]}}
    thread = await slack.open_case(protocol="workup/ensemble")
    assert len(thread.by("Dr Hypothesis")) == 3
    assert "2. " not in thread.posts[-1].text

    await answer(thread, "White count 17")
    assert slack.model.prompts("Decision")[0].count("<panel>") == 3
    assert thread.label.startswith("Agreed")


async def test_a_question_or_a_promise_does_not_end_the_wait_for_results(ward):
    ward.model.script["Differential"] = UNSURE | {"awaiting": "yes"}
    ward.model.script["Choice"] = {"tests": ["D-dimer"]}
    thread = await ward.open_case(protocol="workup")
    for text in ("@MDT why the D-dimer?", "Ordered, back tomorrow"):
        await answer(thread, text)
        assert "Waiting for your answers" in thread.status.text
    assert len(ward.model.asked("Choice")) == 1

    await thread.press("Not available")
    await thread.settle()
    assert thread.label.startswith("Unsure")


async def test_a_clinician_can_tell_a_waiting_panel_to_go_on(slack):
    slack.model.script["Differential"] = UNSURE | {"awaiting": "yes"}
    slack.model.script["Choice"] = {"tests": ["D-dimer"]}
    thread = await slack.open_case(protocol="workup")
    await answer(thread, "Ordered")
    await thread.press("Continue")
    await thread.settle()

    assert thread.replies


async def test_a_test_that_the_reviewer_strikes_out_is_not_charged(slack):
    slack.model.script |= {"Differential": UNSURE, "Choice": {"tests": ["CBC", "CT chest"]}}
    plan = "1. Complete blood count with differential"
    slack.model.script["Review"] = {"verdict": "amend", "plan": plan}
    thread = await slack.open_case(protocol="workup")

    assert "Cost so far\n7.77 USD" in thread.status.text


async def test_dissent_during_the_review_prompts_another_turn(slack):
    thread, pause = await slack.open_paused("Review", protocol="workup")
    await until(lambda: thread.by("Dr Hypothesis"))
    await thread.press("Vote", position="Embolism")
    pause.release()
    await thread.settle()

    assert "A clinician votes for: Embolism" in slack.model.prompts("Differential")[-1]
