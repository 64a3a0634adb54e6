"""Plain text, JSON notes, and what holds for every kind of file."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdt.case.values import Problem
from mdt.chart.readers import MAX_BYTES, essentials, read_document, read_record
from tests.chart.readers.files import latest, pdf, text_at

NOTE = "Müller’s note\nCreatinine 88 µmol/L, 38,5 °C"


def notepad(text, encoding):
    mark = "\ufeff" if encoding.startswith("utf-16") else ""
    return (mark + text.replace("\n", "\r\n")).encode(encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("text", [NOTE, "5 µg", "38°"])
def test_text_reads_the_same_however_notepad_saves_it(text, encoding):
    assert read_record("NOTE.TXT", notepad(text, encoding)) == text


@given(st.lists(st.text("abcK019,.µ°±é²–%", min_size=1), min_size=1))
def test_clinical_symbols_survive_every_encoding(words):
    text = " ".join(words)
    assert {read_record("a.md", notepad(text, e)) for e in ("utf-8", "utf-16-le", "cp1252")} == {
        text
    }


def test_notes_keep_their_dates_and_lose_their_ids():
    notes = [{"id": "x1", "date": "2020-04-16", "note_type": "CT", "text": NOTE}, {"text": "Well."}]
    expected = f"date: 2020-04-16\nnote type: CT\n{NOTE}\n\nWell."
    assert read_record("n.jsonl", "\n\n".join(map(json.dumps, notes)).encode()) == expected
    assert read_record("n.json.txt", json.dumps(notes, indent=2).encode("utf-16")) == expected


def test_the_thread_is_told_of_a_dozen_gaps_at_most_and_the_model_of_all():
    issues = [{"severity": "warning", "diagnostics": f"Part {n}."} for n in range(30)]
    resources = [{"resourceType": "OperationOutcome", "issue": issues}, {"resourceType": "Patient"}]
    found = read_document("a", json.dumps(resources).encode())
    assert len(found.gaps) == 12 and found.gaps[-1].startswith("19 more")
    assert found.text.count("The server said") == 30


@pytest.mark.parametrize(
    ("name", "make", "reason"),
    [
        ("a.txt", lambda: " \r\n".encode("utf-16"), "empty"),
        ("a.txt", lambda: b"", "empty"),
        ("a.txt", lambda: b"\xef\xbb\xbf", "empty"),
        ("a.jsonl", lambda: b'{"text": "a"}\n{"text": ', "line 2"),
        ("a.json", lambda: b"[" * 100_000, "nested too deeply"),
        ("a.csv", lambda: b"Test,Result\nPotassium,4,2", "Row 2"),
        ("a.csv", lambda: b",\n" * 600_000, "1,000,000 cells"),
        ("a.csv", lambda: b"1\r" * 1_000_001, "1,000,000 cells"),
        ("a.dcm", lambda: bytes(128) + b"DICM", "DICOM"),
        ("a.jpg", lambda: b"\0\0\0\x18ftypheic", "HEIC"),
        ("a.exe", lambda: b"MZ", "cannot be read"),
        ("a.txt", lambda: b"a" * (MAX_BYTES + 1), "10 MB"),
        ("a.txt", lambda: b"a" * 1_000_001, "1,000,000 characters"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(name, make, reason):
    with pytest.raises(Problem, match=reason) as refusal:
        read_record(name, make())
    assert name not in str(refusal.value)


@given(st.sampled_from(["a.txt", "a.csv", "a.json", "a.pdf"]), st.binary(), st.integers(0, 600))
def test_any_bytes_give_storable_text_or_a_problem(name, noise, at):
    whole = pdf(text_at(9, 9, "K 4.2")) if name == "a.pdf" else b'{"text": "K \\ud83d 4.2"}'
    try:
        assert read_record(name, whole[:at] + noise + whole[at:]).encode()
    except Problem as refusal:
        assert str(refusal).endswith(".")


@pytest.mark.parametrize(
    ("path", "fact"),
    [
        ("fhir/hl7_lab_report_bundle.json", "- Haemoglobin: 176 g/L"),
        ("fhir/synthea_alberto_atencio.json", "Current medicines:\n- Clonazepam"),
        ("fhir/synthea_alfreda_wyman.json", "Prediabetes"),
        ("fhir/synthea_kermit_trantow.json", "Allergy to peanuts"),
        ("notes/tumour_board_patient.jsonl", "98.9°F"),
        ("notes/visit_notes.jsonl", "Ibuprofen, digoxin."),
        ("pdf/hl7_blood_count_report.pdf", "Platelet Count | x10*9/L | 444"),
    ],
)
def test_the_samples_give_the_same_facts_as_notepad_saves_them(samples, path, fact):
    text = read_record(path, (samples / "data/records" / path).read_bytes())
    assert fact in text
    if not path.endswith(".pdf"):
        assert (
            read_record(
                path, notepad((samples / "data/records" / path).read_text("utf-8"), "utf-16-le")
            )
            == text
        )


def test_the_tumour_board_essentials_are_short(samples):
    notes = (samples / "data/records" / "notes/tumour_board_patient.jsonl").read_bytes()
    kept = "\n".join(essentials(read_record("notes.jsonl", notes)))
    assert all(fact in kept for fact in ("No known allergies", "Levothyroxine", "Keytruda"))
    assert len(kept) < 2500


@pytest.mark.parametrize("key", ["date", "timestamp", "noteDate"])
def test_a_notes_date_is_its_own_even_after_its_text(key):
    notes = [{"text": "K 4.2", key: "2026-10-25"}, {"text": "K 7.1", key: "2026-11-02"}]
    for order in (notes, notes[::-1]):
        assert latest("a.json", json.dumps(order).encode(), "potassium") == [7.1]
