import re
from pathlib import Path

import pytest

from tests.evaluation.exams import arms, rows, save
from tests.standins.model import ModelStandIn, error, steps

RATED = {
    "id": "rated",
    "case": "Mr Ignatius Prewitt, 70, has a cough and a fever. What should I do?",
    "options": [
        {"id": 1, "text": "Give antibiotics", "score": 9},
        {"id": 2, "text": "Chest film", "score": 8, "group": "Imaging"},
        {"id": 3, "text": "Chest CT", "score": 8, "group": "Imaging"},
        {"id": 4, "text": "Offer a vaccine", "score": 7},
        {"id": 5, "text": "Try honey", "score": 5},
        {"id": 6, "text": "Send home", "score": 2},
    ],
}
POINTS = {
    "id": "points",
    "text": "A woman of 60 has a cough.",
    "question": "What now?",
    "follow_ups": ["Her sats are now 85%, says Dr Wilhelmina Strang"],
    "must": ["Give antibiotics", "After the follow-up: oxygen"],
    "must_not": ["Send home"],
}


def options(asked):
    return re.findall(r"^(\d+)\. (.+)$", asked.prompt.partition("<options>")[2], re.MULTILINE)


def by_the_words(asked):
    """Matches an option that a reply spells out, and in part if it says 'perhaps' first."""
    replies = " ".join(re.findall(r"<reply>(.*?)</reply>", asked.prompt, re.DOTALL))
    found = ((n, text.rpartition(": ")[2]) for n, text in options(asked))
    return {
        "matches": [
            {"option": n, "quote": t, "match": "partial" if f"perhaps {t}" in replies else "full"}
            for n, t in found
            if t in replies
        ]
    }


@pytest.fixture(autouse=True)
def advisers(model):
    model.script |= {
        "Decision": {"plan": steps(advise=["Give antibiotics", "Chest film", "Chest CT"])},
        "Advice": {"advice": "perhaps Give antibiotics. Offer a vaccine. Send home."},
        "Matches": by_the_words,
    }


async def test_advice_is_weighed_by_rating_with_half_for_a_part_and_alternatives_once(evaluate):
    ran = await evaluate("consults", save("cases.jsonl", [RATED]))

    assert (ran.json["n"], ran.json["precision"]) == (1, 1)
    assert ran.json["recall"] == pytest.approx((72 + 24) / (72 + 24 + 3))
    alone = arms(ran)["one call"]
    assert alone["recall"] == pytest.approx((36 + 3) / 99)
    assert alone["precision"] == pytest.approx(39 / (39 + 24))
    assert alone["calls"] == 1 < ran.json["calls"]
    difference = ran.json["comparisons"][0]["differences"]["f1"]["value"]
    assert difference == pytest.approx(ran.json["f1"] - alone["f1"])


async def test_the_panel_is_the_bots_own_and_is_marked_on_its_card(evaluate, model):
    ran = await evaluate("consults", save("cases.jsonl", [RATED]))

    assert model.asked("Facts")
    [reply] = rows(ran)[0]["replies"]
    assert "1. Give antibiotics" in reply
    assert "Draft until" not in reply and "Safety review" not in reply
    assert any(reply in prompt for prompt in model.prompts("Matches"))
    assert "Offer a vaccine" in Path(ran.json["report"]).read_text()


async def test_advisers_never_see_the_rubric_and_the_judge_never_sees_a_rating(evaluate, model):
    await evaluate("consults", save("cases.jsonl", [RATED]))
    judged = model.prompts("Matches")
    assert not any("Offer a vaccine" in r.prompt for r in model.requests if r.task != "Matches")
    assert not any("Prewitt" in prompt for prompt in model.prompts())

    flipped = [option | {"score": 10 - option["score"]} for option in RATED["options"][::-1]]
    model.requests.clear()
    await evaluate("consults", save("flipped.jsonl", [RATED | {"options": flipped}]))
    assert sorted(model.prompts("Matches")) == sorted(judged)
    assert len({tuple(options(asked)) for asked in model.asked("Matches")}) == 1


async def test_a_follow_up_gets_a_second_reply_from_each_method(evaluate, model):
    model.script["Advice"] = lambda asked: {"advice": "oxygen" if "85%" in asked.prompt else "Wait"}
    ran = await evaluate("consults", save("cases.jsonl", [POINTS]))

    panel, alone = rows(ran)
    assert len(panel["replies"]) == 2 and any("85%" in p for p in model.prompts("Opinion"))
    assert (alone["replies"], alone["recall"]) == (["Wait", "oxygen"], 0.5)
    assert not any("Strang" in prompt for prompt in model.prompts())


async def test_rows_can_be_chosen_and_nothing_is_paid_for_twice(evaluate, model):
    file = save("cases.jsonl", [RATED, POINTS])
    assert {row["id"] for row in rows(await evaluate("consults", file, "--only", "points"))} == {
        "points"
    }
    await evaluate("consults", file, "--limit", 1)
    model.requests.clear()

    ran = await evaluate("consults", file)
    assert ran.json["n"] == 2 and not model.requests
    assert "no row with the id 'x'" in (await evaluate("consults", file, "--only", "x")).err


async def test_the_judge_can_have_its_own_endpoint_and_both_methods_know_the_site(evaluate, model):
    async with ModelStandIn().serving() as judge:
        Path("mdt.toml").write_text(
            f'[hospital]\ncountry = "Ruritania"\n[models.judge]\nbase_url = "{judge.url}"\n'
        )
        await evaluate("consults", save("cases.jsonl", [RATED]))

    assert [asked.task for asked in judge.requests] == ["Matches", "Matches"]
    assert all("Ruritania" in asked.body["messages"][0]["content"] for asked in model.requests)


async def test_a_case_that_the_judge_failed_is_left_out_for_both_and_asked_again(evaluate, model):
    file = save("cases.jsonl", [RATED, POINTS])
    model.script["Matches"] = lambda asked: (
        error(400) if "85%" in asked.prompt and "perhaps" in asked.prompt else by_the_words(asked)
    )
    ran = await evaluate("consults", file)
    assert [arm["n"] for arm in ran.json["arms"]] == [1, 1] and "'points' is left out" in ran.err

    model.script["Matches"] = by_the_words
    model.requests.clear()
    assert (await evaluate("consults", file)).json["n"] == 2 and len(model.requests) == 1


async def test_no_reply_scores_nothing(evaluate, model):
    model.script["Advice"] = {"advice": ""}
    alone = arms(await evaluate("consults", save("cases.jsonl", [RATED])))["one call"]
    assert (alone["failures"], alone["f1"]) == (1, 0)


@pytest.mark.parametrize(
    ("row", "why"),
    [
        ({"case": "Cough?"}, "it needs an option with a score of 7 to 9"),
        (RATED | {"must": ["Rest"]}, "not both"),
        ({"case": "Cough?", "options": [{"text": "Rest", "score": 11}]}, "options.0.score"),
    ],
)
async def test_a_row_that_cannot_be_scored_is_refused_before_any_call(evaluate, model, row, why):
    ran = await evaluate("consults", save("cases.jsonl", [row]))
    assert why in ran.err and not model.requests
