import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdt.chart.readers import essentials

FILLER = "The wound is clean and dry."
PASSAGES = [
    "Allergies: penicillin (rash)",
    "ALLERGIES\n\nPenicillin\nLatex",
    "## Allergies and intolerances\n- Codeine\n\n- Latex",
    "**Current medications:**\n1. Apixaban\n2. Bisoprolol",
    "Medications on admission\nWarfarin: 5 mg\nDigoxin: 125 µg",
    "Medications:\nWarfarin: as per INR\nInsulin: sliding scale",
    "Medications:\n\nWarfarin\n\nDigoxin",
    "Medications:\nScheduled:\n- Warfarin\nAs needed:\n- Morphine",
    "Medication | Dose\nWarfarin | as per INR\nInsulin | variable",
    "DH: ramipril, amlodipine",
    "Drug history - ramipril",
    "NKDA",
    "[NAME 1] had anaphylaxis to cefuroxime on [DAY -3].",
    "She came out in a rash after amoxicillin.",
    "He takes St John's wort.",
    "He is on warfarin.",
    "Continue metformin 500 mg b.i.d. with meals.",
    "She was well until last winter, and tells me today that she is allergic to\nPenicillin V.",
    "She is allergic to\npenicillin.",
    "She is allergic to the following:\n- Penicillin\n- Latex",
    "She currently takes:\n- Warfarin\n- Digoxin",
]


@pytest.mark.parametrize("passage", PASSAGES)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_allergies_and_medicines_are_kept_word_for_word(passage, newline):
    record = f"{FILLER}\n\n{passage}\n\nExamination:\n{FILLER}".replace("\n", newline)
    assert essentials(record) == [passage.replace("\n", newline)]


def test_a_note_run_into_one_line_gives_only_its_fields():
    record = (
        f"{FILLER * 30} Meds: warfarin 5 mg. Digoxin 125 mcg. Allergies: latex. Pcp: none. {FILLER}"
    )
    assert essentials(record) == ["Meds: warfarin 5 mg.", "Digoxin 125 mcg.", "Allergies: latex."]


def test_text_without_full_stops_gives_only_the_words_nearby():
    [kept] = essentials("well " * 2000 + "allergic to latex " + "well " * 2000)
    assert "allergic to latex" in kept and len(kept) < 500


def test_a_list_ends_where_the_prose_resumes():
    assert essentials(f"Medications:\n- Warfarin\n{FILLER}\n{FILLER}") == [
        "Medications:\n- Warfarin"
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Discontinued medications:\n- Warfarin 5 mg daily",
        "Seen today. Previous medications: warfarin 5 mg daily.",
        "Glucose 88 mg/dL on admission. She is on the ward and is taking a walk.",
    ],
)
def test_what_is_not_a_current_medicine_is_left(text):
    assert essentials(text) == []


def test_repeats_are_dropped_but_changes_are_not():
    days = ["Meds: warfarin 5 mg", "Meds: warfarin 3 mg", "MEDS:  Warfarin 5 mg"]
    assert essentials("\n\n".join(days * 50)) == days[1:]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*PASSAGES, FILLER])), st.sampled_from(["\n", "\n\n", " "]))
def test_in_any_arrangement_passages_are_exact_and_no_drug_is_lost(parts, separator):
    record = separator.join(parts)
    kept = essentials(record)
    assert all(passage in record for passage in kept)
    assert len(set(kept)) == len(kept)
    if separator != " ":
        for word in ("Latex", "cefuroxime", "Digoxin", "Morphine", "amlodipine"):
            assert (word in record) == (word in "".join(kept))


@pytest.mark.parametrize(
    "result",
    ["- Potassium 4.{} mmol/L", "Day {}: seen on the ward round, and the chest was clear today"],
)
def test_results_that_follow_an_allergy_at_once_are_not_kept_with_it(result):
    kept = essentials("\n".join(["Allergy: penicillin.", *map(result.format, range(300))]))
    assert kept == ["Allergy: penicillin."]
