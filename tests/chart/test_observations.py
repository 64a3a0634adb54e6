import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdt.chart.model import Chart
from mdt.chart.observations import measures, readings


def latest(text):
    chart = Chart.of_text(text)
    return {name: facts[0] for name in measures() if (facts := chart.latest(name))}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("BP 82/40, HR 128, RR 32", {"systolic": 82, "diastolic": 40, "pulse": 128}),
        ("bp82/40 hr128 spo2 84%", {"systolic": 82, "pulse": 128, "saturation": 84}),
        ("Temperature is 104°F", {"temperature": 40}),
        ("Temperature of 39", {"temperature": 39}),
        ("RR 120/80", {"systolic": 120}),
        ("K 7.2 due to 2 missed sessions", {"potassium": 7.2}),
        ("K\t4.1\t5.6\t7.3", {"potassium": 7.3}),
        ("BP  82 / 40,  K :  7.1", {"systolic": 82, "diastolic": 40, "potassium": 7.1}),
        ("T 102.2 F", {"temperature": 39}),
        ("Kalium 7,1 mmol/l", {"potassium": 7.1}),
        ("pH 7,012", {"ph": 7.012}),
        ("platelets 8,000/mm3", {"platelets": 8}),
        ("glucose 36 mg/dL", {"glucose": 2}),
        ("Glucose (mg/dL): 18", {"glucose": 1}),
        ("Hb 6.1", {"haemoglobin": 61}),
        ("creatinine 2.0 mg/dL, eGFR 28", {"creatinine": 176.8, "egfr": 28}),
        ("CrCl ~13, weight ~48", {"crcl": 13, "weight": 48}),
        ("72M, weighs 154 lb", {"age": 72, "weight": 69.85}),
        ("A 6-month-old, 7.5 kg", {"age": 0.5, "weight": 7.5}),
        ("34-year-old whose 60-year-old mother is here", {"age": 34}),
        ("Boy aged 7 with flu", {"age": 7}),
        ("A seven-year-old", {"age": 7}),
        ("glomerular filtration rate 20", {"egfr": 20}),
        ("potassium is seven point four, pulse thirty-two", {"potassium": 7.4, "pulse": 32}),
        ("BP one eighty over one hundred and ten", {"systolic": 180, "diastolic": 110}),
        ("Swallowed about sixty of her venlafaxine", {"tablets_taken": 60}),
        ("Sats 78%, 98% on the ear probe", {"saturation": 98}),
        ("K 4.2 -> 7.2", {"potassium": 7.2}),
        ("K 7.2 (was 4.2)", {"potassium": 7.2}),
        ("K 7.2 today. K was 4.2 yesterday", {"potassium": 7.2}),
        ("Sodium has fallen from 134 to 116", {"sodium": 116}),
        ("K 6.9, haemolysed. Repeat 4.3.", {"potassium": 4.3}),
        ("BP was 70/40 on arrival, now 124/78", {"systolic": 124, "diastolic": 78}),
        ("Creatinine 300, baseline creatinine 90", {"creatinine": 300}),
        ("Potassium\t7.1\tmmol/L\t3.5-5.3\nSodium\t138", {"potassium": 7.1, "sodium": 138}),
        ("Time\tNa\tK\n08:00\t138\t4.0\n14:00\t137\t7.0", {"potassium": 7, "sodium": 137}),
    ],
)
def test_the_present_value_is_read_in_one_unit(text, expected):
    found = {name: reading.value for name, reading in latest(text).items() if name in expected}
    assert found == pytest.approx(expected, rel=0.002)


@pytest.mark.parametrize(
    "text",
    [
        "vitamin K 10 mg",
        "potassium 10 mmol over an hour",
        "glucose 10% infusion",
        "CSF glucose 1.1",
        "CA 125 raised, T4 lesion",
        "fever 30 minutes after the dose",
        "potassium, two samples sent",
        "Took 20 mg tablets",
        "Has had 56 tablets dispensed",
        "Has a 7-year-old son",
        "Cirrhosis, Child 9",
        "Call if BP < 90",
        "Target sats 88-92%",
    ],
)
def test_doses_names_and_targets_are_not_results(text):
    assert latest(text) == {}


def test_a_reading_points_at_the_words_that_spelled_it():
    text = "Seventy-year-old, pulse thirty, K 7.2"
    assert [text[r.start : r.end] for r in readings(text)] == [
        "Seventy-year-old",
        "pulse thirty",
        "K 7.2",
    ]


PIECES = ["K", "BP", "Hb", " ", "\t", "\n", "7", "1,000", ".", ",", "/", "->", "İ", "²", "٣", "kg"]
PIECES += ["six", "forty", " point "]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_every_reading_points_into_the_text(text):
    for reading in readings(text):
        assert 0 <= reading.start < reading.end <= len(text)
        assert reading.unit == measures()[reading.name]
