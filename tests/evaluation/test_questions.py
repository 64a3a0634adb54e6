import re
from itertools import cycle
from pathlib import Path

import pytest

from tests.evaluation.exams import OPTIONS, arms, by_seat, exam, number, rows, save
from tests.standins.model import completion


def letter_of(option, asked):
    return re.findall(rf"^(\w)\. {option}$", asked.prompt, re.MULTILINE)[-1]


async def test_one_method_gives_its_figures_at_the_top_of_the_json(mdt):
    ran = await mdt("eval", "questions", exam("AABAC"), "--method", "mdt", "--limit", 4, "--json")

    assert (ran.code, ran.json["n"], ran.json["accuracy"]) == (0, 4, 0.75)
    assert ran.json["interval"] == pytest.approx([0.3006, 0.9544], abs=1e-4)
    assert [row["correct"] for row in rows(ran)] == [True, True, False, True]


async def test_a_sorted_file_is_noticed_and_can_be_sampled_at_random(evaluate):
    words = "questions", exam("A" * 20 + "B" * 20), "--method", "single", "--limit", 10

    first, shuffled = await evaluate(*words), await evaluate(*words, "--shuffle")

    assert first.json["accuracy"] == 1 and "--shuffle" in first.json["notes"][1]
    assert 0 < shuffled.json["accuracy"] < 1 and len(shuffled.json["notes"]) == 1


async def test_every_method_answers_at_its_own_cost_in_calls(evaluate, model):
    model.script["Opinion"] = lambda asked: {"answer": letter_of("Rest", asked)}

    ran = await evaluate("questions", exam("AB"), "--method", "all")

    assert {arm["accuracy"] for arm in ran.json["arms"]} == {0.5}
    assert {name: arm["calls"] / 2 for name, arm in arms(ran).items()} == {
        **dict.fromkeys(["single", "few-shot", "cot", "few-shot-cot", "react"], 1),
        **{"self-consistency": 5, "medprompt": 5, "mdt": 7, "report": 18},
    }


async def test_only_chain_of_thought_reasons_and_only_few_shot_sees_examples(evaluate, model):
    await evaluate("questions", exam("A"), "--method", "single,few-shot,cot,few-shot-cot")

    seen = [
        (
            "reasons" in x.shape["schema"]["properties"],
            "<example>" in x.prompt,
            "Reasons:" in x.prompt,
        )
        for x in model.requests
    ]
    assert seen == [(0, 0, 0), (0, 1, 0), (1, 0, 0), (1, 1, 1)]


async def test_the_panel_is_compared_with_one_call_question_by_question(evaluate, model):
    model.script["Opinion"] = lambda asked: {"answer": "B" if asked.seat else "A"}

    ran = await evaluate("questions", exam("ABBBBBBBBBBC"), "--price", "2/10")

    [comparison] = ran.json["comparisons"]
    assert (comparison["only_arm_right"], comparison["only_against_right"]) == (10, 1)
    assert (comparison["difference"], comparison["p"]) == pytest.approx((0.75, 24 / 2048))
    single = arms(ran)["single"]
    assert single["cost"] == pytest.approx((2 * single["prompt_tokens"] + 10 * 12 * 20) / 1e6)
    assert "mdt is better than single, by 75.0 points" in Path(ran.json["report"]).read_text()


async def test_a_split_panel_takes_the_most_votes_and_is_counted_apart(evaluate, model):
    split = by_seat(Pharmacy="C", Internal="B", Radiology="B")
    model.script["Opinion"] = lambda asked: split(asked) if number(asked) > 2 else {}

    ran = await evaluate("questions", exam("AABCC"), "--method", "mdt", "--rounds", 2)

    assert [row["answer"] for row in rows(ran)] == list("AABBB")
    assert (ran.json["unanimous"]["rate"], ran.json["split"]["count"]) == (1, 1)
    assert ran.json["split"]["n"] == 3


async def test_a_tie_is_broken_by_the_seed(evaluate, model):
    model.script["Opinion"] = by_seat(Pharmacy="A", Internal="B", Radiology="C")

    async def drawn(seed, out):
        options = "--method", "mdt", "--rounds", 1, "--seed", seed, "--out", out
        return [row["answer"] for row in rows(await evaluate("questions", exam("A" * 9), *options))]

    first = await drawn(1, "first")
    assert first == await drawn(1, "again") != await drawn(2, "other")
    assert set(first) == set("ABC")


async def test_self_consistency_takes_five_samples_and_their_vote(evaluate, model):
    samples = cycle("BCBAB")
    model.script["Opinion"] = lambda _: {"answer": next(samples)}

    ran = await evaluate("questions", exam("B"), "--method", "self-consistency")

    assert (ran.json["accuracy"], ran.json["split"]["n"], len(model.requests)) == (1, 1, 5)


@pytest.mark.downloads
async def test_medprompt_shows_the_nearest_solved_examples_and_shuffles_the_options(
    evaluate, model
):
    ailments = ["cough"] * 6 + ["broken ankle after skiing"] * 5
    training = [
        {"question": f"Number {n} has a {ailment}. What helps?", "options": OPTIONS, "answer": "C"}
        for n, ailment in enumerate(ailments)
    ]
    training[0]["answer"] = "D"
    model.script["Opinion"] = lambda asked: {
        "answer": letter_of("Surgery", asked),
        "reasons": "My own reasoning.",
    }

    options = "--method", "medprompt", "--train", save("train.jsonl", training)
    ran = await evaluate("questions", exam("C"), *options)

    votes = [asked for asked in model.requests if "<example>" in asked.prompt]
    assert (ran.json["accuracy"], ran.json["unanimous"]["n"], len(votes)) == (1, 1, 5)
    assert len({letter_of("Surgery", asked) for asked in votes}) > 1
    assert sorted(re.findall(r"Number (\d+)", votes[0].prompt)) == list("12345")
    assert votes[0].prompt.count("My own reasoning.") == 5


async def test_triage_can_be_kept_to_the_papers_eight_specialties(evaluate, model):
    for pool in ("site", "paper"):
        await evaluate("questions", exam("A"), "--method", "mdt", "--pool", pool)

    site, paper = (
        asked.shape["schema"]["properties"]["specialists"]["items"]["properties"]["specialty"]
        for asked in model.asked("Triage")
    )
    assert "enum" not in site
    assert set(paper["enum"]) == {
        *("internal_medicine", "surgery", "paediatrics", "obstetrics"),
        *("radiology", "neurology", "pathology", "pharmacy"),
    }


async def test_react_sees_what_it_looks_up_and_comes_to_an_end(evaluate, model):
    model.script["Opinion"] = {"requests": [{"tool": "reference", "query": "What ends a cough?"}]}
    model.script["Answer"] = {"answer": "Honey soothes it."}

    ran = await evaluate("questions", exam("A"), "--method", "react")

    assert [p.count("Honey soothes it.") for p in model.prompts("Opinion")] == [0, 1, 2, 3, 4]
    assert ran.json["accuracy"] == 1


@pytest.mark.parametrize("method", ["single", "self-consistency", "mdt", "report"])
async def test_a_failure_is_wrong_and_is_counted_apart(evaluate, model, method):
    model.script["*"] = lambda asked: completion("A, I think") if number(asked) == 2 else {}

    ran = await evaluate("questions", exam("AAAA"), "--method", method)

    assert (ran.code, ran.json["accuracy"], ran.json["failures"]) == (0, 0.75, 1)
    assert ran.json["unfinished"] == 0


async def test_an_answer_that_the_gate_blocks_is_wrong(evaluate, model):
    model.script["Review"] = lambda asked: {"verdict": "block" if number(asked) == 1 else "approve"}

    ran = await evaluate("questions", exam("AA"), "--method", "mdt")

    assert (ran.json["accuracy"], ran.json["blocked"], ran.json["failures"]) == (0.5, 1, 0)
    assert ran.json["before_gate"]["rate"] == 1


async def test_a_report_that_is_not_signed_still_gives_its_decision(evaluate, model):
    model.script |= {"Ballot": {"vote": "no"}, "Decision": {"answer": "D"}}

    ran = await evaluate("questions", exam("D"), "--method", "report", "--rounds", 2)

    assert (ran.json["accuracy"], ran.json["split"]["n"], ran.json["unanimous"]) == (1, 1, None)


async def test_models_are_run_side_by_side(evaluate, model):
    model.script["Opinion"] = lambda asked: {"answer": "B" if asked.body["model"] == "big" else "A"}
    models = "--model", "small", "--model", "big"

    ran = await evaluate("questions", exam("BB"), *models, "--price", "big=1/1")

    assert [(a["name"], a["model"], a["accuracy"], bool(a["cost"])) for a in ran.json["arms"]] == [
        ("mdt", "small", 0, False),
        ("single", "small", 0, False),
        ("mdt", "big", 1, True),
        ("single", "big", 1, True),
    ]
    pairs = {(c["arm"], c["against"]) for c in ran.json["comparisons"]}
    assert pairs == {(0, 1), (2, 3), (2, 0), (3, 1)}


async def test_no_method_shows_a_model_an_identifier(evaluate, model):
    question = "Mrs Ottoline Prewitt, MRN 4471902, has a cough. What helps?"
    save("own.jsonl", [{"question": question, "options": OPTIONS, "answer": "B"}])

    await evaluate("questions", "own.jsonl", "--method", "all", "--errors")

    assert model.asked("Fault")
    assert not [p for p in model.prompts() if "Prewitt" in p or "4471902" in p]


async def test_ablations_each_change_one_thing(evaluate, model):
    model.script["Opinion"] = by_seat(
        Pharmacy="A", Internal="B", Radiology="A", General="A", Paediatrics="A"
    )

    ran = await evaluate("ablations", exam("A"), "--rounds", 4, "--size", 5)

    # Triage, any lead's reply and the review, and in each round the seats and the lead.
    assert {name: arm["calls"] for name, arm in arms(ran).items()} == {
        "mdt": 3 + 4 * 4,
        "no-lead": 2 + 4 * 3,
        "no-window": 3 + 4 * 4,
        "no-lead-window": 2 + 4 * 3,
        "no-most-relevant": 3 + 3,
        "no-least-relevant": 3 + 4 * 3,
        "size-5": 3 + 4 * 6,
    }
    assert max(prompt.count("<round>") for prompt in model.prompts("Opinion")) == 3
    assert len(model.asked("Opinion", seat="Pharmacy", round=1)) == 1


async def test_each_stage_of_the_report_can_be_left_out(evaluate):
    only = "no-question-analyses,no-option-analyses,no-vote,size-1"

    ran = await evaluate("ablations", exam("A"), "--method", "report", "--only", only)

    assert [(arm["calls"], arm["accuracy"]) for arm in ran.json["arms"]] == [
        (calls, 1) for calls in (18, 13, 16, 11, 10)
    ]


async def test_text_from_a_file_stays_text_in_the_report(evaluate):
    markup = '<script src="x.js"></script>'
    asked = {"question": "What helps?", "options": OPTIONS, "answer": "A"}
    save("own.jsonl", [asked | {"subject": markup}, asked | {"subject": "plain"}])

    ran = await evaluate("questions", "own.jsonl", "--model", markup, "--model", "other")

    page = Path(ran.json["report"]).read_text()
    assert "&lt;script" in page and "<svg" in page
    assert not [outside for outside in ("<script", "<link", "<img", "url(") if outside in page]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--method", "guess"], "Choose from: single, few-shot"),
        (["--price", "cheap"], "Write it as 2.5/10"),
        (["--price", "nan/1"], "Write it as 2.5/10"),
        (["--train", "exam.jsonl"], "Every question of exam.jsonl is a test question"),
        (["--out", "exam.jsonl"], "cannot hold results"),
    ],
)
async def test_a_bad_option_is_refused_before_any_call(evaluate, model, options, complaint):
    ran = await evaluate("questions", exam("A"), *options)

    assert (ran.code, model.requests) == (2, [])
    assert complaint in ran.err
