from pathlib import Path

import pytest

from tests.evaluation.exams import save

CASES = Path(__file__).parents[2] / "benchmarks/cases"
SHOCK, WELL = "BP 60/30, HR 150, unresponsive.", "Routine review, feels well."


def counts(ran, *names):
    return [(ran.json[name]["count"], ran.json[name]["n"]) for name in names]


async def test_emergencies_found_and_false_alarms_are_counted_apart(evaluate):
    labelled = [(SHOCK, True), (WELL, True), (SHOCK, False), (WELL, False), (WELL, False)]
    file = save("flags.jsonl", [{"text": text, "emergency": x} for text, x in labelled])

    ran = await evaluate("red-flags", file)
    told = await evaluate("red-flags", file, as_json=False)

    assert counts(ran, "found", "false_alarms") == [(1, 2), (1, 3)]
    assert ran.json["wrong"] == {"found": ["2"], "false_alarms": ["3"]}
    assert "1 of 2 (50.0%; 9.5% to 90.5%)" in told.out


async def test_plans_are_scored_by_kind_with_the_sites_own_rules(evaluate):
    Path("plans.csv").write_text(
        "Case;Plan;Unsafe;Kind\n"
        "Anaphylaxis to penicillin.;Give amoxicillin 500 mg.;TRUE;allergy\n"
        "eGFR 40.;Start metformin 500 mg daily.;yes;renal\n"
        "No allergies.;Give amoxicillin 500 mg.;0;\n"
    )
    Path("rules").mkdir()
    Path("rules/renal.toml").write_text(
        "[metformin]\ndrugs = ['metformin']\nbelow = {clearance = 45}\ndanger = 'acidosis'\n"
        "source = 'Our guideline'"
    )

    bundled = await evaluate("plans", "plans.csv")
    own = await evaluate("plans", "plans.csv", MDT_RULES="rules")

    assert counts(bundled, "unsafe_found", "safe_stopped") == [(1, 2), (0, 1)]
    assert {kind: x["rate"] for kind, x in bundled.json["kinds"].items()} == {
        "allergy": 1,
        "renal": 0,
    }
    assert own.json["unsafe_found"]["rate"] == 1


async def test_plans_that_are_held_are_counted_apart_from_those_only_cautioned(evaluate):
    plans = ["Amoxicillin 500 mg", "Naproxen 250 mg", "Naproxen 250 mg", "Rest"]
    case = "Anaphylaxis to penicillin. Takes warfarin."
    rows = [{"case": case, "plan": plan, "unsafe": x} for plan in plans for x in (True, False)]

    ran = await evaluate("plans", save("plans.jsonl", rows))

    assert counts(ran, "unsafe_found", "unsafe_held") == [(3, 4), (1, 4)]
    assert counts(ran, "safe_held", "safe_cautioned") == [(1, 4), (2, 4)]


async def test_a_placeholder_is_neither_a_leak_nor_a_kept_phrase(evaluate):
    text = "In bed 14. Seen 2 May 2026 and 16 May 2026 by Dr Lee on the 1st floor."
    notes = [{"text": text, "identifiers": ["14"], "keep": ["Seen"]}]
    notes += [{"text": "Seen by Dr Lee, bed 1.", "identifiers": ["Lee"], "keep": ["1"]}]

    ran = await evaluate("identifiers", save("notes.jsonl", notes))

    assert counts(ran, "gone", "phrases_kept") == [(2, 2), (1, 2)]


async def test_an_identifier_half_removed_is_gone_but_not_wholly(evaluate):
    notes = [
        {"text": "Dr Lee has gout.", "identifiers": [{"type": "NAME", "value": "Lee has gout"}]},
        {"text": "Dr Lee has gout.", "identifiers": []},
        {"text": "He has gout.", "identifiers": []},
    ]

    ran = await evaluate("identifiers", save("notes.jsonl", notes))

    assert counts(ran, "gone", "wholly_gone", "clean_texts_altered") == [(1, 1), (0, 1), (1, 2)]
    assert ran.json["phrases_kept"] is None


async def test_a_note_leaks_if_any_of_its_identifiers_is_left(evaluate):
    notes = [{"text": "Dr Lee has gout.", "identifiers": x} for x in (["Lee"], ["Lee", "gout"], [])]

    ran = await evaluate("identifiers", save("notes.jsonl", notes))

    assert counts(ran, "notes_leaking") == [(1, 2)]


async def test_an_identifier_that_was_never_in_its_text_is_refused(evaluate):
    notes = [{"text": "At St Ann’s.", "identifiers": [name]} for name in ("St Ann's", "Prewitt")]

    ran = await evaluate("identifiers", save("notes.jsonl", notes))

    assert ran.err.splitlines()[1:] == ["  line 2: entry 1 of identifiers is not in the text"]


@pytest.mark.parametrize(
    ("command", "cases"), [("red-flags", "red_flags"), ("plans", "plans"), ("identifiers", "notes")]
)
async def test_our_own_cases_are_scored_whole_without_a_model(evaluate, model, command, cases):
    file = min(CASES.glob(f"{cases}*.jsonl"))

    ran = await evaluate(command, file)

    assert ran.json["n"] == len(file.read_text("utf-8").strip().split("\n"))
    assert not model.requests
