import csv
import io
import json
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdt.chart.readers import read_document, read_record
from mdt.safety.plans import drug_history
from tests.chart.readers.files import chart_of, latest

LABS = [["Test", "Result", "Unit"], ["Potassium", "4,2", "mmol/L"], ["Creatinine", "", "µmol/L"]]
LABS_READ = "Test | Result | Unit\nPotassium | 4,2 | mmol/L\nCreatinine |  | µmol/L"


def results(table):
    return [
        (e.name, e.value, e.unit, e.when) for e in read_document("a.csv", table.encode()).entries
    ]


@pytest.mark.parametrize(
    ("separator", "encoding"), [(",", "utf-8-sig"), (";", "cp1252"), ("\t", "utf-16")]
)
@pytest.mark.parametrize("title", ["", "Bloods, ward 4\r\n\r\n"])
def test_a_lab_table_reads_the_same_however_excel_saves_it(separator, encoding, title):
    csv.writer(file := io.StringIO(), delimiter=separator).writerows([*LABS, ["", "", ""]])
    found = read_document("labs.csv", (title + file.getvalue()).encode(encoding))
    assert found.text.endswith(LABS_READ)
    assert ("ward 4" in found.text) == bool(title)
    assert [(entry.name, entry.value) for entry in found.entries] == [("Potassium", 4.2)]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("Potassium 4,2\nSodium 131", "Potassium 4,2\nSodium 131"),
        ("K\0\0,4.2", "K | 4.2"),
        ("sep=;\nK;4,2", "K | 4,2"),
        ("K,Na\n4,131\n5,140", "K | Na\n4 | 131\n5 | 140"),
        ("Test,Result\nK,4.2", "Test | Result\nK | 4.2"),
        ("Test;Result\nBilirubin, total;1,2", "Test | Result\nBilirubin, total | 1,2"),
        ("Test,Note\nK,high; repeat", "Test | Note\nK | high; repeat"),
    ],
)
def test_a_decimal_comma_is_not_taken_for_a_separator(table, expected):
    assert read_record("labs.csv", table.encode()) == expected


def test_one_cell_may_hold_a_long_note():
    assert read_record("a.csv", b"Note\n" + b"Well. " * 50_000).count("Well.") == 50_000


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.dictionaries(
        st.dates(date(2020, 1, 1), date(2026, 12, 31)), st.integers(25, 75), min_size=2, max_size=5
    ),
    st.sampled_from(["%Y-%m-%d", "%d %b %Y", "%b %d, %Y %H:%M", "%d-%b-%y"]),
    st.sampled_from(["long", "wide", "across", "json"]),
)
def test_the_latest_result_is_found_in_any_shape_and_order(tenths, spelling, shape):
    days, values = [day.strftime(spelling) for day in tenths], [n / 10 for n in tenths.values()]
    pairs = list(zip(days, values, strict=True))
    long = [["Range", "Test", "Collected", "Value"], *(["3.5-5.3", "K", d, v] for d, v in pairs)]
    rows = {
        "wide": [["Date", "Sodium", "Potassium (mmol/L)"], *([d, 140, v] for d, v in pairs)],
        "across": [["Test", "Reference", *days], ["Potassium", "3.5-5.3", *values]],
    }.get(shape, long)
    csv.writer(file := io.StringIO()).writerows(rows)
    objects = json.dumps([dict(zip(long[0], row, strict=True)) for row in long[1:]])
    data = objects if shape == "json" else file.getvalue()
    assert latest("a.csv", data.encode(), "potassium") == [tenths[max(tenths)] / 10]


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        (("01/02/2026", "03/02/2026"), ["", ""]),
        (("01/02/2026", "13/02/2026"), ["2026-02-01", "2026-02-13"]),
        (("01/02/2026", "02/13/2026 8:05 pm"), ["2026-01-02", "2026-02-13T20:05"]),
    ],
)
def test_a_date_that_could_be_read_two_ways_is_not_guessed(dates, expected):
    table = "Date,K\n" + "".join(f"{day},4\n" for day in dates)
    assert [when for *_, when in results(table)] == expected


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("7.1 H", [(7.1, "")]),
        ("*7.1 mmol/L", [(7.1, "mmol/L")]),
        ("<0.1 x10^9/L", [(0.1, "x10^9/L")]),
        ("[struck out: 7.1] 4.1", [(4.1, "")]),
        ("1,234", []),
        ("1,234.5", [(1234.5, "")]),
        ("1 234,5", [(1234.5, "")]),
        ("7.10E+00", [(7.1, "")]),
        ("７．１", [(7.1, "")]),
        ("3.5-5.3", []),
        ("Haemolysed", []),
    ],
)
def test_a_cell_is_a_result_only_if_its_number_is_clear(cell, expected):
    assert [row[1:3] for row in results(f"Test;Result\nPotassium;{cell}")] == expected


def test_a_blood_pressure_is_two_results_and_one_in_urine_has_no_value():
    table = "Test,Result\nBP,80/50\nUrine,\nSodium,20"
    assert [value for _, value, *_ in results(table)] == [80, 50, None]


@pytest.mark.parametrize(
    "table",
    [
        "Date,Comment,K\n2026-11-02,Allergic to penicillin,4.1",
        "Name,Allergy,Ward\nAda,Penicillin,4",
        "Medications,Allergies\nRamipril,Penicillin\nDigoxin,",
    ],
)
def test_an_allergy_in_a_table_reaches_the_chart(table):
    _, allergies = drug_history(chart_of("a.csv", table.encode()))
    assert ["penicillin" in fact.code for fact in allergies] == [True]


def test_a_table_of_several_patients_gives_no_entries_and_says_so():
    found = read_document("a.csv", b"Patient,Test,Result\nAda,K,4.1\nTom,K,7.2")
    assert not found.entries and "more than one patient" in found.gaps[0]


@pytest.mark.parametrize(
    ("other", "written", "values"),
    [
        ("4.1", "1,310", [1310]),
        ("4,1", "1.310", [1310]),
        ("4,1", "1,310", [1.31]),
        ("4", "1,310", []),
    ],
)
def test_the_rest_of_a_table_shows_what_a_mark_before_three_digits_means(other, written, values):
    found = read_document("a.csv", f"Test;Result\nK;{other}\nCreatinine;{written}".encode())
    assert [entry.value for entry in found.entries[1:]] == values
    assert ["1,310" in gap for gap in found.gaps] == ([] if values else [True])


def test_a_time_with_an_impossible_offset_loses_no_result():
    table = b"Test,Result,Date\nPotassium,7.1,2026-11-02T09:00+99:99"
    assert latest("a.csv", table, "potassium") == [7.1]


@pytest.mark.parametrize(
    "row",
    [
        "Potassium,7.100E+00",
        "Potassium,about 7.1",
        "**Potassium**,7.1",
        "<b>Potassium</b>&nbsp;,7.1",
        "\x1b[31mPotassium\x1b[0m,7.1",
    ],
)
def test_a_result_that_is_dressed_up_is_still_the_latest(row):
    table = f"Date,Test,Result\n2026-10-25,Potassium,4.2\n2026-11-02,{row}"
    assert latest("a.csv", table.encode(), "potassium") == [7.1]


def test_an_exponent_is_no_unit():
    table = "Test,Result,Unit\nCreatinine,1.240E+03,µmol/L"
    assert latest("a.csv", table.encode(), "creatinine") == [1240]


@pytest.mark.parametrize("label", ["Total", "Average", "Max"])
def test_a_row_that_sums_up_the_others_is_no_result(label):
    table = f"Date,Potassium,Sodium\n2026-10-25,4.9,135\n2026-11-02,4.2,131\n{label},9.1,"
    assert latest("a.csv", table.encode(), "potassium") == [4.2]
