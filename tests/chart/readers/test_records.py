"""The files in records/, each of which shows a way in which a record can be misread."""

import json
import pickle
import random
from pathlib import Path

import pytest

from mdt.case.values import Problem
from mdt.chart.readers import read_document
from mdt.safety.plans import check
from tests.chart.readers.files import chart_of, latest

RECORDS = Path(__file__).parent / "records"
EXPECTED = [json.loads(row) for row in (RECORDS / "expected.jsonl").read_text("utf-8").splitlines()]
NAMES = [row["file"] for row in EXPECTED]
ALLERGIC = [
    *("fhir_dstu2_allergy.json", "fhir_report_base64.json", "fhir_code_only.json", "fhir.xml"),
    *("word_hidden.docx", "pdf_two_columns.pdf", "pdf_live_form.pdf", "referral.eml"),
]


def record(name):
    return name, (RECORDS / name).read_bytes()


def amoxicillin(name, data):
    return [finding.severity for finding in check(chart_of(name, data), "Start amoxicillin 1 g.")]


@pytest.mark.parametrize("expected", EXPECTED, ids=NAMES)
def test_the_text_says_what_the_record_says(expected, no_ocr):
    document = read_document(*record(expected["file"]))
    assert [words for words in expected["must_contain"] if words not in document.text] == []
    assert [words for words in expected["must_not_contain"] if words in document.text] == []
    assert bool(document.gaps) >= ("not read" in document.text.lower())
    assert pickle.loads(pickle.dumps(document)) == document


@pytest.mark.parametrize("name", NAMES)
def test_a_record_is_known_by_its_content(name, no_ocr):
    _, data = record(name)
    assert {read_document(other, data) for other in ("a.txt", "a", "a.dat", "a.csv", "a.pdf")} == {
        read_document(name, data)
    }


@pytest.mark.parametrize("name", ALLERGIC)
def test_a_recorded_allergy_to_penicillin_holds_amoxicillin(name):
    assert amoxicillin(*record(name)) == ["hold"]


@pytest.mark.parametrize("name", ["pdf_pasted_screenshot.pdf", "excel_screenshot.xlsx"])
def test_with_ocr_so_does_one_in_a_pasted_picture(name):
    pytest.importorskip("rapidocr")
    assert amoxicillin(*record(name)) == ["hold"]


def test_the_allergy_of_a_patient_who_is_filtered_out_holds_nothing():
    assert amoxicillin(*record("excel_filtered.xlsx")) == []


@pytest.mark.parametrize(
    ("name", "measure", "values"),
    [
        ("oru.hl7", "potassium", [7.1]),
        ("results.html", "potassium", [7.1]),
        ("pdf_table_gaps.pdf", "potassium", [4.1]),
        ("pdf_superscript.pdf", "neutrophils", [0.4]),
        ("fhir_specimen_site.json", "glucose", []),
        ("fhir_report_in_error.json", "potassium", []),
    ],
)
def test_the_chart_has_the_latest_result_in_blood(name, measure, values):
    assert latest(*record(name), measure) == values


@pytest.mark.parametrize("name", NAMES)
def test_a_damaged_record_gives_storable_text_or_a_problem(name, no_ocr):
    _, whole = record(name)
    dice = random.Random(name)
    for _ in range(12):
        at, start = dice.randrange(len(whole)), dice.randrange(len(whole))
        filling = dice.choice([b"", dice.randbytes(3), whole[start : start + 40]])
        try:
            document = read_document(name, whole[:at] + filling + whole[at + dice.randrange(9) :])
        except Problem as refusal:
            assert str(refusal).endswith(".")
        else:
            assert document.text.encode()
            assert all(0 <= e.start <= e.end <= len(document.text) for e in document.entries)


def test_every_public_sample_is_read(samples):
    folder = samples / "data/records"
    files = [file for file in folder.rglob("*.*") if file.is_file()]
    documents = {file.name: read_document(file.name, file.read_bytes()) for file in files}
    assert len(documents) > 60
    assert "Penicillin | Nausea" in documents["Discharge_Summary.xml"].text
    for path in ("ccda/Discharge_Summary.xml", "gp_connect/allergies_response1.json"):
        assert amoxicillin(path, (folder / path).read_bytes()) == ["hold"]
    assert amoxicillin("CCD.xml", (folder / "ccda/CCD.xml").read_bytes()) == []
    count = (folder / "pdf/hl7_blood_count_report.pdf").read_bytes()
    assert latest("a.pdf", count, "neutrophils") == [0.9]
