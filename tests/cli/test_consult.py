"""`mdt consult`, watched and joined from a terminal."""

from pathlib import Path

import pytest

from tests.standins.model import differential, error
from tests.ward import PNEUMONIA


@pytest.fixture
def case():
    Path("case.txt").write_text(f"{PNEUMONIA}\nWhich drug?\nA. Amoxicillin\nB. Doxycycline\n")
    return "case.txt"


async def test_the_discussion_is_shown_in_order_and_model_text_stays_text(mdt, model, case):
    model.script["Opinion"] = {"reasons": "[red]Plain[/red] \x1b[2Jtext :pill:"}
    Path("labs.csv").write_text("Test,Result\nCRP,180\n")
    ran = await mdt("consult", case, "--attach", "labs.csv")

    order = [
        "Crackles",
        "labs.csv was read",
        "Pharmacy (AI)",
        "Lead physician (AI)",
        "Safety reviewer",
    ]
    assert sorted(order, key=ran.out.index) == order
    assert "[red]Plain[/red] [2Jtext :pill:" in ran.out
    assert "180" in model.prompts("Review")[0]
    assert ran.code == 0


@pytest.mark.parametrize("protocol", ["mdt", "report", "WORKUP"])
async def test_json_from_standard_input(mdt, case, protocol):
    ran = await mdt("consult", "-", "--json", "--protocol", protocol, stdin=Path(case).read_text())
    wanted = {"id": 1, "status": "agreed", "answer": "A", "rounds": 1}

    assert wanted.items() <= ran.json.items()


async def test_a_failed_case_exits_with_1_is_kept_and_can_be_resumed(mdt, model, case):
    model.script["*"] = lambda _: error(401)
    failed = await mdt("consult", case)
    assert failed.code == 1
    assert "OPENAI_API_KEY" in failed.out and "mdt cases resume 1" in failed.out

    model.script.clear()
    assert (await mdt("cases", "resume", 1, "--json")).json["status"] == "agreed"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-"], "empty"),
        (["absent.txt"], "cannot be read"),
        (["huge.txt"], "attach the rest as a file"),
        (["case.txt", "--protocol", "debate"], "Choose from: mdt, report, workup"),
        (["case.txt", "--rounds", "0"], "from 1 to 30"),
        (["case.txt", "--attach", "absent.pdf"], "no file absent.pdf"),
    ],
)
async def test_bad_input_is_refused_before_any_call(mdt, model, case, arguments, message):
    Path("huge.txt").write_text("A cough. " * 30_000)
    ran = await mdt("consult", *arguments)

    assert ran.code == 2
    assert message in ran.err
    assert not model.requests


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[defaults]\nround = 2", "defaults.round"),
        ("[defaults", "not TOML"),
        ("[models.pharmacist]\nmodel = 'x'", "is no role"),
        ("[defaults]\ntimezone = 'Mars'", "timezone"),
        pytest.param("#" * 2**21, "larger than 1 MB", id="large"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep"),
    ],
)
async def test_a_bad_setting_is_named(mdt, case, text, message):
    Path("mdt.toml").write_text(text)
    assert message in (await mdt("consult", case)).err


async def test_a_clinician_replies_asks_votes_signs_and_marks(mdt, model, case):
    typed = [
        "CRP is 108", "/edit CRP is 180", "@mdt reconsider", "@MDT ask the pharmacist for how long",
        "/vote", "2", "Atypical picture",
        "/sign", "amend", "", "Seven days",
        "/correct", "/confirm-result",
    ]  # fmt: skip
    ran = await mdt("consult", case, "--interactive", stdin="\n".join(typed) + "\n")

    assert "CRP is 180" in model.prompts("Opinion")[-1]
    assert "CRP is 108" not in "".join(model.prompts("Opinion"))
    for shown in (
        "Superseded",
        "Answer to your question",
        "Atypical picture",
        "Seven days",
        "Lesson",
    ):
        assert shown in ran.out
    result = (await mdt("cases", "show", 1, "--json")).json
    assert (result["signature"]["decision"], result["outcome"]) == ("amended", "correct")


async def test_a_workup_waits_for_as_long_as_it_takes(mdt, model, case):
    unsure = differential(Pneumonia=50, Embolism=40)
    model.script["Differential"] = lambda asked: {} if "White count" in asked.prompt else unsure
    model.script["Choice"] = {"tests": ["CBC"]}
    waiting = (await mdt("consult", case, "--protocol", "workup", "--json")).json
    assert (waiting["status"], waiting["answer"]) == ("waiting", None)
    assert "Please order" in waiting["reply"]

    done = (await mdt("cases", "resume", 1, "--reply", "White count 17", "--json")).json
    assert (done["status"], done["rounds"]) == ("agreed", 2)


async def test_no_part_of_an_endless_line_becomes_a_reply(mdt, case):
    ran = await mdt("consult", case, "--interactive", stdin="x" * 400_000 + " allergic\n")

    assert "a reply may have 40,000 characters" in ran.out
    assert "not yet seen" not in (await mdt("cases", "show", 1)).out
