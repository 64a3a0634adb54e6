import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

import mdt
from tests.evaluation.exams import arms, rows, save
from tests.standins.model import completion, differential, error

PATIENT = {
    "objective": "Find out why she is tired.",
    "patient": {
        "Demographics": "41-year-old woman",
        "Symptoms": {"Primary_Symptom": "Fatigue", "Secondary_Symptoms": ["craves salt"]},
        "Social_History": "keeps bees with Mr Ignatius Prewitt",
    },
    "examination": {"Skin": "bronzed creases", "Pressure": "falls on standing"},
    "tests": {"Cortisol": "barely detectable", "Biopsy": "lymphocytic adrenalitis"},
    "diagnosis": "Addison's disease",
}
RELEASED = {"Skin?": "bronzed creases", "Cortisol": "barely detectable"}
HIDDEN = ["craves salt", "keeps bees", "falls on standing", "adrenalitis", "Addison"]
EXAMINERS = ("Disclosure", "Judgement")


def request(asked):
    return re.findall(r"<(?:question|test)>(.*)</", asked.prompt)[-1]


@pytest.fixture
def osce(model):
    """The panel asks about the skin, orders a cortisol, and is then sure."""

    def hypothesis(asked):
        sure = "barely detectable" in asked.prompt
        return differential(Hypoadrenalism=95) if sure else differential(Anaemia=40, Other=30)

    model.script |= {
        "Differential": hypothesis,
        "Choice": {"questions": ["Skin?"], "tests": ["Cortisol"]},
        "Decision": {"answer": "Hypoadrenalism"},
        "Disclosure": lambda asked: {"finding": RELEASED[request(asked).split(",")[0]]},
        "Judgement": lambda asked: {"score": 4 if ">Hypoadrenalism<" in asked.prompt else 3},
    }
    return save("osce.jsonl", [PATIENT])


def panel_prompts(model):
    return [asked.prompt for asked in model.requests if asked.task not in EXAMINERS]


async def test_each_variant_has_its_accuracy_and_its_cost(evaluate, osce):
    from mdt.evidence.prices import PriceList

    ran = await evaluate("workup", osce, "--budget", 300, "--budget", 2000)

    whole = 300 + PriceList().quote("Cortisol").price
    assert {name: (a["accuracy"], a["spent"]["value"]) for name, a in arms(ran).items()} == {
        "instant": (0, 0),
        "questions-only": (0, 300),
        "budgeted 300": (0, 300),
        "budgeted 2,000": (1, whole),
        "no-budget": (1, whole),
        "ensemble": (1, whole),
    }
    assert rows(ran)[0]["answer"] == "Anaemia"
    assert arms(ran)["instant"]["calls"] == 3  # A differential, a decision and the review.


async def test_no_panel_prompt_holds_text_that_the_gatekeeper_has_not_released(
    evaluate, model, osce
):
    await evaluate("workup", osce)

    released = set()
    for asked in model.requests:
        if asked.task == "Disclosure":
            released.add(RELEASED[request(asked).split(",")[0]])
        elif asked.task != "Judgement":
            held = {text for text in [*HIDDEN, *RELEASED.values()] if text in asked.prompt}
            assert held <= released
    assert all(text in panel_prompts(model)[-1] for text in RELEASED.values())
    assert all(text in model.prompts("Judgement")[0] for text in HIDDEN)
    assert "Prewitt" not in "".join(model.prompts())


async def test_a_question_cannot_get_a_test_result_for_nothing(evaluate, model, osce):
    await evaluate("workup", osce, "--variant", "no-budget")

    assert ["adrenalitis" in prompt for prompt in model.prompts("Disclosure")] == [False, True]


@pytest.mark.parametrize(
    ("said", "heard"),
    [
        ({"request": "vague", "finding": "She craves salt."}, "Skin?: Not answered."),
        ({"finding": "It is dark. That is typical of ADDISON DISEASE."}, "Skin?: It is dark.\n"),
        ({"finding": "As in Addison’s disease"}, "Skin?: Not available."),
        (None, "Skin?: Not available."),
    ],
)
async def test_a_gatekeeper_that_slips_gives_nothing_away(evaluate, model, osce, said, heard):
    model.script["Disclosure"] = lambda _: said or completion("She craves salt: Addison's disease")

    await evaluate("workup", osce, "--variant", "questions-only")

    assert heard in panel_prompts(model)[-1]
    assert not re.search("(?i)addison|craves", "".join(panel_prompts(model)))


async def test_an_outage_of_the_gatekeeper_is_not_taken_for_a_missing_result(evaluate, model, osce):
    working, model.script["Disclosure"] = model.script["Disclosure"], lambda _: error(401)
    spoiled = await evaluate("workup", osce, "--variant", "no-budget")
    model.script["Disclosure"] = working

    ran = await evaluate("workup", osce, "--variant", "no-budget")

    assert (spoiled.code, spoiled.json["unfinished"], ran.json["accuracy"]) == (1, 1, 1)
    assert len(model.asked("Differential")) == 3


@pytest.mark.parametrize("score", [9, 5], ids=["off the scale", "full marks for anything"])
async def test_a_judge_that_cannot_judge_passes_nothing(evaluate, model, osce, score):
    model.script["Judgement"] = {"score": score}

    ran = await evaluate("workup", osce, "--variant", "no-budget")

    assert (ran.json["accuracy"], ran.json["failures"]) == (0, 1)


async def test_every_model_faces_the_same_examiners(evaluate, model, osce):
    Path("mdt.toml").write_text("models.judge.model = 'wise'")

    ran = await evaluate("workup", osce, "--variant", "no-budget", "--model", "a", "--model", "b")

    used = {task: {asked.body["model"] for asked in model.asked(task)} for task in EXAMINERS}
    assert used == {"Disclosure": {"a"}, "Judgement": {"wise"}}
    assert ran.json["notes"] == ["The gatekeeper was a.", "The judge was wise."]
    assert {asked.body["model"] for asked in model.asked("Differential")} == {"a", "b"}


def imports(file, package):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and str(node.value).startswith("mdt."):
            yield node.value  # As given to import_module.


def test_nothing_that_serves_a_real_case_can_import_the_gatekeeper():
    """Only the `eval` commands lead there, and nothing but the command line leads to them."""
    root = Path(mdt.__file__).parent
    outsiders, to_the_command_line = set(), set()
    for file in root.rglob("*.py"):
        path = file.relative_to(root)
        for name in imports(file, ".".join(["mdt", *path.parent.parts])):
            if name.startswith("mdt.evaluation") and path.parts[0] != "evaluation":
                outsiders.add(path.as_posix())
            if name.startswith("mdt.cli") and path.parts[0] != "cli":
                to_the_command_line.add(path.as_posix())

    assert outsiders and all(path.startswith("cli/eval") for path in outsiders)
    assert to_the_command_line == {"__main__.py"}
