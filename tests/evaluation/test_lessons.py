import json
import re
from pathlib import Path

import pytest

from mdt.evaluation.methods import arms as question_arms
from tests.evaluation.exams import arms, exam, number, rows
from tests.standins.model import error

pytestmark = pytest.mark.downloads


def lessons_in(prompt):
    return re.findall(r"<lesson>\nId: \w+\nCase: A man has had a (\w+) for (\d+) days", prompt)


def checks_on(model, ailment):
    """The panel agrees at once, so lessons reach it in the reflective check."""
    return [p for p in model.prompts("Check") if f"Question: A man has had a {ailment}" in p]


async def test_a_test_question_never_becomes_a_lesson(evaluate, mdt, model):
    test = exam("BB")
    leaked = [json.loads(line) for line in Path(test).read_text().splitlines()]
    disguised = [
        row | {"id": f"x{row['id']}", "question": row["question"].upper()} for row in leaked
    ]
    with Path(exam("AB", "train.jsonl", "rash")).open("a") as train:
        train.writelines(f"{json.dumps(row)}\n" for row in disguised)
    words = "--method", "mdt,few-shot", "--train", "train.jsonl", "--errors", "--out", "run"

    ran = await evaluate("questions", test, *words, "--limit", 1)

    kept = (await mdt("lessons", "list", "--json", MDT_DATA_DIR="run/store")).json
    assert len(kept) == 2 and "cough" not in json.dumps(kept).lower()
    assert "COUGH" not in "".join(model.prompts())
    assert ran.json["errors"] == {"missing knowledge": 1}
    assert "as test questions or repeats: 2." in ran.json["notes"][0]
    assert (await mdt("lessons", "list", "--json")).json == []
    assert (await mdt("cases", "list", "--json")).json == []


async def test_the_curve_learns_once_and_recalls_the_top_five_however_far(evaluate, model):
    exam("ABABABA", "train.jsonl", "rash")

    ran = await evaluate("curve", exam("A"), "--train", "train.jsonl", "--at", 2, "--at", 7)

    assert [(row["arm"], row["lessons_recalled"]) for row in rows(ran)] == [
        ("after 0", 0),
        ("after 2", 2),
        ("after 7", 5),
    ]
    assert set(lessons_in(checks_on(model, "cough")[0])) == {("rash", "1"), ("rash", "2")}
    assert len(model.asked("Reflection")) == 3
    assert "Accuracy as lessons gather" in Path(ran.json["report"]).read_text()


async def test_training_cases_know_earlier_batches_and_not_their_own(evaluate, model, monkeypatch):
    monkeypatch.setattr(question_arms, "BATCH", 2)
    exam("AAAA", "train.jsonl", "rash")

    await evaluate("questions", exam("A"), "--method", "mdt", "--train", "train.jsonl")

    recalled = [sorted(lessons_in(prompt)) for prompt in checks_on(model, "rash")]
    assert recalled == [[("rash", "1"), ("rash", "2")]] * 2


async def test_each_lesson_table_can_be_left_out(evaluate, model):
    exam("AAB", "train.jsonl", "rash")
    only = "no-correct-kb,no-chain-kb,no-lessons"

    ran = await evaluate("ablations", exam("A"), "--train", "train.jsonl", "--only", only)

    assert [row["lessons_recalled"] for row in rows(ran)] == [3, 1, 2, 0]
    assert lessons_in(checks_on(model, "cough")[1]) == [("rash", "3")]


async def test_lessons_from_one_set_are_carried_to_another_and_kept_apart(evaluate, model):
    def taught(asked):
        return "Confirmed answer: C. Surgery" in asked.prompt

    model.script["Check"] = lambda asked: {"contradicted": "yes" if taught(asked) else "no"}
    model.script["Opinion"] = lambda asked: {"answer": "C" if taught(asked) else "A"}
    sets = "--train", exam("C", "knees.jsonl", "limp"), "--train", exam("B", "skin.jsonl", "rash")

    ran = await evaluate("transfer", exam("CC"), *sets)
    again = await evaluate("transfer", exam("CC"), *sets)

    assert {name: arm["accuracy"] for name, arm in arms(ran).items()} == {
        "no lessons": 0,
        "lessons from knees": 1,
        "lessons from skin": 0,
    }
    assert (again.json["arms"], again.json["paid"]["calls"]) == (ran.json["arms"], 0)


@pytest.mark.parametrize("task", ["Review", "Reflection"])
async def test_an_outage_in_training_leaves_no_gap_in_the_lessons(evaluate, model, task):
    model.script[task] = lambda asked: error(401) if number(asked) == 2 else {}
    words = "questions", exam("A"), "--method", "mdt", "--train", exam("BBB", "t.jsonl", "rash")
    stopped = await evaluate(*words)
    model.script.clear()

    ran = await evaluate(*words)

    assert stopped.code == 2 and "cut short at question 'q2'" in stopped.err
    assert rows(ran)[0]["lessons_recalled"] == 3
    assert len(model.asked("Triage")) == 4


async def test_worked_examples_come_from_the_training_file(evaluate, model):
    model.script["Answer"] = {"answer": "A rash wants oxygen."}
    train = exam("DDDDDDD", "train.jsonl", "rash")

    await evaluate("questions", exam("A"), "--method", "few-shot-cot", "--train", train)

    [prompt] = model.prompts("Opinion")
    assert prompt.count("Reasons: A rash wants oxygen.\nAnswer: D") == 5
