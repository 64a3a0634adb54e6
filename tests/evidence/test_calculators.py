import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdt.case.values import Problem
from mdt.chart.model import Chart, Source
from mdt.evidence.calculators import calculate, calculate_for, calculators, parse_inputs
from mdt.evidence.tools import offer

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)

WELL = "resp_rate=16 spo2=97 spo2_scale=1 on_oxygen=no sbp=120 heart_rate=70 consciousness=alert temperature=37"  # noqa: E501
LIVER = "bilirubin=1 mg/dL albumin=40 g/L inr=1 ascites=none encephalopathy=none"
CHEST = "age=50 urea=5 mmol/L resp_rate=18 sbp=120 dbp=80"


def run(name, *texts):
    """Later texts override earlier ones, and criteria that no text mentions are absent."""
    inputs = {field.name: "no" for field in calculators()[name].inputs if field.is_yes_or_no}
    for text in texts:
        inputs |= parse_inputs(text)
    return calculate(name, inputs)


@pytest.mark.parametrize(
    ("name", "inputs", "published"),
    [
        # The vignette of the R package egfr.
        ("egfr", "age=50 sex=female creatinine=1.0 mg/dL", 68.6),
        ("egfr", "age=50 sex=female creatinine=88.4 umol/L", 68.6),
        ("egfr", "age=40 sex=female creatinine=0.8 mg/dL", 95.5),
        ("egfr", "age=65 sex=male creatinine=1.2 mg/dL", 67.1),
        ("egfr", "age=72 sex=female creatinine=1.5 mg/dL", 36.8),
        # The worked examples of MedCalc-Bench (Khandekar et al., 2024).
        ("egfr", "age=81 sex=male creatinine=1.7 mg/dL", 40.0),
        ("crcl", "age=53 sex=male weight=77.0788 kg creatinine=1.39 mg/dL", 67.0),
        ("bmi", "weight=68 kg height=182 cm", 20.5),
        ("bmi", "weight=87 kg height=175 cm", 28.4),
        ("bsa", "weight=85 kg height=180 cm", 2.06),
        ("qtc", "qt=373 ms heart_rate=161", 518),
        ("has_bled", "age=43 sbp_over_160=yes", 1),
        ("curb65", "age=77 confusion=yes bun=40 mg/dL resp_rate=23 bp=105/52", 4),
        ("anion_gap", "sodium=143 chloride=120 bicarbonate=12.5", 10.5),
        ("corrected_calcium", "calcium=8.4 mg/dL albumin=33 g/L", 8.96),
        ("anion_gap", "sodium=140 mEq/L chloride=106 mEq/L bicarbonate=20 mEq/L", 14),
        ("cha2ds2_vasc", "age=62 sex=male stroke_tia_embolism=yes", 2),
        ("wells_pe", "heart_rate=150", 1.5),
        (
            "wells_dvt",
            "active_cancer=y immobile_or_surgery=y collateral_veins=y deep_vein_tenderness=y",
            4,
        ),
        (
            "child_pugh",
            "bilirubin=2.6 µmol/L albumin=3.7 g/dL inr=2 ascites=no encephalopathy=no",
            6,
        ),
        # thenursingdirectory.com/bsa-calculator
        ("bsa", "weight=70 kg height=170 cm", 1.82),
        # ehow.co.uk/how_5718169_calculate-dosage-based-height-weight.html
        ("bsa", "weight=90.7 kg height=61 in", 1.98),
        # The README of the Go package github.com/kscarlett/news2.
        ("news2", "rr=22 spo2=93 scale=1 oxygen=no sbp=98 pulse=112 acvpu=A temp=38.4", 9),
    ],
)
def test_published_worked_examples(name, inputs, published):
    assert run(name, inputs).value == published


# MDCalc's results, as the R package github.com/raminrzn/meld3pexa records them.
@pytest.mark.parametrize(
    ("sex", "bilirubin", "inr", "creatinine", "sodium", "albumin", "published"),
    [
        ("M", 0.8, 0.9, 0.7, 140, 4.0, 6),
        ("F", 1.2, 1.1, 0.9, 135, 3.0, 12),
        ("M", 2.5, 1.4, 1.0, 137, 3.2, 14),
        ("F", 2.5, 1.4, 1.0, 137, 3.2, 15),
        ("M", 3.0, 1.6, 1.2, 126, 2.2, 25),
        ("M", 5.7, 1.8, 1.5, 133, 2.7, 26),
        ("F", 5.7, 1.8, 1.5, 133, 2.7, 28),
        ("M", 8.0, 2.0, 2.0, 130, 2.5, 32),
        ("F", 12.0, 2.5, 4.5, 128, 2.0, 41),
    ],
)
def test_published_meld_scores_up_to_the_allocation_cap(
    sex, bilirubin, inr, creatinine, sodium, albumin, published
):
    liver = f"bilirubin={bilirubin} mg/dL inr={inr} albumin={albumin} g/dL"
    rest = f"sex={sex} creatinine={creatinine} mg/dL sodium={sodium}"
    assert run("meld3", liver, rest).value == min(published, 40)


# The table in Thrombosis Journal, doi:10.1186/s12959-015-0056-y (Table 4).
def test_has_bled_gives_a_point_for_each_criterion_and_is_high_from_three():
    criteria = [f"{f.name}=yes" for f in calculators()["has_bled"].inputs if f.is_yes_or_no]
    assert [run("has_bled", "age=65", one).value for one in criteria] == [1] * 8
    assert run("has_bled", "age=66", *criteria[:1]).meaning.startswith("Low or moderate")
    assert run("has_bled", "age=66", *criteria[:2]).meaning.startswith("High")


# The 450 and 460 ms limits of Rautaharju et al. At 60 beats a minute, QTc is QT.
@pytest.mark.parametrize(
    ("qt", "band"),
    [(449, "Not"), (450, "Prolonged in a man"), (459, "Prolonged in a man"), (460, "Prolonged.")],
)
def test_qtc_at_its_limits(qt, band):
    assert run("qtc", f"qt={qt} heart_rate=60").meaning.startswith(band)


def test_qtc_is_fridericia_with_bazett_beside_it():
    result = run("qtc", "qt=330 ms heart_rate=113")
    assert result.value == 408  # 330 / 0.531^(1/3)
    assert "By Bazett it is 453 ms" in result.meaning  # MedCalc-Bench gives 452.9.


@pytest.mark.parametrize(
    ("name", "inputs", "value", "meaning"),
    [
        ("egfr", "age=18 sex=male creatinine=0.5 mg/dL", 151.6, "G1"),
        ("egfr", "age=18 sex=female creatinine=0.5 mg/dL", 139.3, "G1"),
        ("crcl", "age=68 sex=female weight=60 kg creatinine=1 mg/dL", 51, "stable"),
        ("bsa", "weight=80 kg height=180 cm", 2, "square metre"),
        ("bmi", "weight=120 kg height=2 m", 30, "class I,"),
        ("corrected_calcium", "calcium=2.0 mmol/L albumin=25 g/L", 2.3, "ionised"),
        ("qtc", "qt=0.5 s heart_rate=60", 500, "Markedly"),
        ("cha2ds2_vasc", "age=64 sex=female", 1, "Low risk"),
        ("cha2ds2_vasc", "age=65 sex=female", 2, "Consider"),
        ("cha2ds2_vasc", "age=74 sex=male", 1, "Consider"),
        ("cha2ds2_vasc", "age=75 sex=male", 2, "recommended"),
        ("has_bled", "age=65", 0, "Low"),
        ("has_bled", "age=66 stroke=yes labile_inr=yes", 3, "High"),
        ("wells_pe", "heart_rate=100 dvt_signs=yes haemoptysis=yes", 4, "unlikely"),
        ("wells_pe", "heart_rate=101 dvt_signs=yes", 4.5, "PE likely"),
        ("wells_dvt", "alternative_as_likely=yes", -2, "unlikely"),
        ("curb65", "age=64 urea=7 mmol/L resp_rate=29 sbp=90 dbp=61", 0, "Low"),
        ("curb65", "age=65 urea=7.1 mmol/L resp_rate=30 bp=89/60 confusion=yes", 5, "High"),
        ("curb65", "age=64 bun=19 mg/dL resp_rate=20 bp=120/60", 1, "Low"),
        ("curb65", "age=64 bun=20 mg/dL resp_rate=20 bp=85/65", 2, "Moderate"),
    ],
)
def test_sums_worked_from_the_definitions(name, inputs, value, meaning):
    result = run(name, inputs)
    assert result.value == value
    assert meaning in result.meaning


@pytest.mark.parametrize(
    ("name", "measurements", "highest"),
    [
        ("cha2ds2_vasc", "age=80 sex=F", 9),
        ("has_bled", "age=80", 9),
        ("wells_pe", "heart_rate=120", 12.5),
        ("wells_dvt", "alternative_as_likely=no", 9),
    ],
)
def test_every_criterion_counts(name, measurements, highest):
    criteria = " ".join(f"{f.name}=yes" for f in calculators()[name].inputs if f.is_yes_or_no)
    assert run(name, criteria, measurements).value == highest


@pytest.mark.parametrize(
    ("change", "score"),
    [
        ("", 6),
        ("sex=F", 7),
        ("dialysis=yes", 18),  # 6 + 11.14 ln 3
        ("creatinine=8 mg/dL", 18),
        ("sodium=110", 16),  # 6 + 0.82 x 12
        ("albumin=1 g/dL", 10),  # 6 + 1.85 x 2
        # 6 + 1.33 + 8.17 + 4.92 - 2.58 + 7.17 + 4.52 + 2.41 - 0.96
        ("sex=F bilirubin=6 mg/dL sodium=131 inr=2.2 creatinine=1.5 mg/dL albumin=22 g/L", 31),
        ("bilirubin=40 mg/dL inr=6 creatinine=3 mg/dL", 40),
    ],
)
def test_meld_keeps_its_bounds(change, score):
    healthy = "sex=M bilirubin=0.5 mg/dL inr=0.9 creatinine=0.7 mg/dL sodium=142 albumin=45 g/L"
    assert run("meld3", healthy, change).value == score


# Chart 1 of the Royal College of Physicians' NEWS2 (2017). Oxygen itself adds 2.
@pytest.mark.parametrize(
    ("change", "chart"),
    [
        ("resp_rate={}", {8: 3, 9: 1, 11: 1, 12: 0, 20: 0, 21: 2, 24: 2, 25: 3}),
        ("spo2={}", {91: 3, 92: 2, 93: 2, 94: 1, 95: 1, 96: 0}),
        ("spo2_scale=2 spo2={}", {83: 3, 84: 2, 85: 2, 86: 1, 87: 1, 88: 0, 99: 0}),
        ("spo2_scale=2 on_oxygen=yes spo2={}", {92: 2, 93: 3, 94: 3, 95: 4, 96: 4, 97: 5}),
        ("sbp={}", {90: 3, 91: 2, 100: 2, 101: 1, 110: 1, 111: 0, 219: 0, 220: 3}),
        (
            "heart_rate={}",
            {40: 3, 41: 1, 50: 1, 51: 0, 90: 0, 91: 1, 110: 1, 111: 2, 130: 2, 131: 3},
        ),
        ("temperature={}", {35: 3, 35.1: 1, 36: 1, 36.1: 0, 38: 0, 38.1: 1, 39: 1, 39.1: 2}),
        ("temperature={} °F", {95: 3, 96.8: 1, 100.4: 0, 102.2: 1, 102.4: 2}),
        ("consciousness={}", {"A": 0, "new confusion": 3, "V": 3, "P": 3, "U": 3}),
    ],
)
def test_news2_at_every_edge_of_the_chart(change, chart):
    assert {edge: run("news2", WELL, change.format(edge)).value for edge in chart} == chart


# The Royal College's thresholds, as the README of github.com/kscarlett/news2 gives them.
@pytest.mark.parametrize(
    ("change", "total", "risk"),
    [
        ("", 4, "Low risk"),
        ("heart_rate=95", 5, "Medium"),
        ("heart_rate=115", 6, "Medium"),
        ("heart_rate=115 temperature=38.5", 7, "High"),
    ],
)
def test_news2_at_every_threshold_of_response(change, total, risk):
    result = run("news2", WELL, "resp_rate=22 sbp=95", change)
    assert result.value == total
    assert result.meaning.startswith(risk)


def test_one_extreme_observation_is_urgent_although_the_total_is_low():
    assert "urgent" in run("news2", WELL, "sbp=85").meaning
    assert "urgent" not in run("news2", WELL, "sbp=95 heart_rate=95").meaning


# The Child-Turcotte-Pugh table of the MSD Manual, professional edition.
@pytest.mark.parametrize(
    ("change", "table"),
    [
        ("bilirubin={} mg/dL", {1.9: 5, 2: 6, 3: 6, 3.1: 7}),
        ("bilirubin={} umol/L", {33: 5, 34: 6, 51: 6, 52: 7}),
        ("albumin={} g/dL", {3.6: 5, 3.5: 6, 2.8: 6, 2.7: 7}),
        ("inr={}", {1.6: 5, 1.7: 6, 2.3: 6, 2.4: 7}),
        ("ascites={}", {"slight": 6, "severe": 7}),
        ("encephalopathy={}", {"grade II": 6, "3": 7}),
    ],
)
def test_child_pugh_at_every_edge(change, table):
    assert {edge: run("child_pugh", LIVER, change.format(edge)).value for edge in table} == table


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("egfr", "age=60 sex=female creatinine=88.4 umol/L"),
        ("eGFR", "Age = 60 years, Sex = F, Creatinine = 88,4 µmol/l"),
        ("CKD-EPI", "age: 60y; gender: woman; serum creatinine: 88.4 mcmol/L."),
        ("egfr", 'age=60 sex=f Cr="88.4 μmol/L"'),
        ("egfr", '{"age": 60, "sex": "female", "scr": "88.4umol/L"}'),
        ("egfr", "age=60,sex=f,creat=88.4 micromol / L\n"),
    ],
)
def test_spelling_does_not_matter(name, text):
    result = calculate(name, parse_inputs(text))
    assert (result.name, result.value) == ("egfr", 64.5)
    assert result.inputs == {"age": "60 years", "sex": "female", "creatinine": "88.4 umol/L"}


@pytest.mark.parametrize("height", ["5 ft 10 in", "5'10\"", "5’10”", "70 in", "1,78 m", "177.8"])
def test_heights_and_weights_as_people_write_them(height):
    assert run("bmi", f"weight=154 lbs height={height}").value == pytest.approx(22.1, abs=0.11)


def test_every_missing_input_is_named_and_no_criterion_is_assumed():
    with pytest.raises(Problem, match="Missing: sex, heart_failure, diabetes, vascular_disease"):
        calculate("CHA₂DS₂-VASc score", parse_inputs("age=70 htn=true stroke=no diabetes=unknown"))


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("egfr", "age=60 sex=f creatinine=88", "Give creatinine in mg/dL or umol/L"),
        ("egfr", "age=60 sex=f creatinine=88 mg/dL", "outside the valid range, 0.1 to 30 mg/dL"),
        ("egfr", "age=60 sex=f creatinine=1,200 umol/L", "decimals or thousands"),
        ("egfr", "age=60 sex=f creatinine=>2 mg/dL", "one number"),
        ("egfr", "age=60 sex=f creatinine=1-2 mg/dL", "one number"),
        ("egfr", "age=12 sex=f creatinine=1 mg/dL", "18 to 120 years"),
        ("egfr", "age=30 months sex=f creatinine=1 mg/dL", "outside the valid range"),
        ("egfr", "age=nan sex=f creatinine=1 mg/dL", "one number"),
        ("egfr", "age=60 sex=1 creatinine=1 mg/dL", "female or male"),
        ("egfr", "age=60 sex=f creatinine=1 mg/dL race=black", "no input called race"),
        ("egfr", "age=60 sex=f creatinine=1 mg/dL cr=2 mg/dL", "twice"),
        ("egfr", "age=60 age=70", "twice"),
        ("egfr", "60, female", "name=value"),
        ("egfr", "age=" + "6" * 3000, "2,000 characters"),
        ("bmi", "weight=150 height=170 cm", "Give weight in kg or lb"),
        ("bmi", "weight=70 kg height=70", "Give height in"),
        ("bmi", "weight=70 kg height=5.10 ft", "Give height in"),
        ("curb65", CHEST.replace("5 mmol/L", "40 mg/dL") + " confusion=no", "or bun"),
        ("curb65", CHEST + " confusion=no?", "yes or no"),
        ("child_pugh", LIVER.replace("ascites=none", "ascites=yes"), "none or mild or moderate"),
        ("wells", "heart_rate=80", "wells_pe, wells_dvt"),
    ],
)
def test_what_is_unclear_is_refused(name, text, reason):
    with pytest.raises(Problem, match=re.escape(reason)):
        calculate(name, parse_inputs(text))


@pytest.mark.parametrize("text", ["Kreatinin 180 µmol/l, Vorhofflimmern", "体重 14 kg", "72M, AF"])
def test_calculators_are_offered_in_any_language(text):
    assert offer([text], []).keys() == calculators().keys()


def test_a_case_with_no_figure_is_offered_only_the_searches():
    assert list(offer(["An itchy rash"], ["pubmed"])) == ["pubmed"]


@pytest.mark.parametrize(
    ("current", "dose", "new", "published"),
    [
        # The Faculty of Pain Medicine's tables, and UK hospice charts for the injected doses.
        ("codeine", "100 mg", "morphine_oral", 10),
        ("tapentadol", "25 mg", "morphine_oral", 10),
        ("morphine_oral", "10 mg", "hydromorphone_oral", 2),
        ("oral morphine", "30 mg", "oral oxycodone", 20),
        ("fentanyl patch", "75 micrograms/hour", "morphine_oral", 180),
        ("buprenorphine_patch", "35 mcg/h", "morphine_oral", 84),
        ("morphine_oral", "120 mg", "fentanyl_patch", 50),
        ("morphine_oral", "360 mg", "alfentanil", 12),
        ("morphine_oral", "180 mg", "diamorphine_sc", 60),
        ("morphine_oral", "60 mg", "morphine_sc", 30),
        ("morphine_oral", "30 mg", "oxycodone_sc", 10),
    ],
)
def test_opioid_doses_match_the_published_tables(current, dose, new, published):
    assert run("opioid", f"current={current}, dose_in_24h={dose}, new={new}").value == published


def test_a_change_of_opioid_starts_lower_and_a_change_of_route_does_not():
    switch = run("opioid", "from=morphine_oral dose_in_24h=360 mg to=alfentanil_sc")
    assert switch.unit == "mg in 24 hours"
    assert "alfentanil sc equals 360 mg a day of oral morphine" in switch.meaning
    assert "6 to 9 mg" in switch.meaning
    assert "specialist" in switch.meaning
    route = run("opioid", "from=morphine_oral dose_in_24h=60 mg to=morphine_sc")
    assert "cross-tolerance" not in route.meaning
    assert "3 to 5 mg" in route.meaning


def test_a_dose_below_the_smallest_patch_says_so():
    result = run("opioid", "from=codeine dose_in_24h=120 mg to=fentanyl_patch")
    assert "below the smallest patch" in result.meaning


@pytest.mark.parametrize(
    ("name", "inputs", "reason"),
    [
        ("opioid", "from=fentanyl_patch dose_in_24h=25 mg to=morphine_sc", "mcg/h"),
        ("opioid", "from=morphine_oral dose_in_24h=25 mcg/h to=morphine_sc", "mcg/h"),
        ("opioid", "from=fentanyl_patch dose_in_24h=600 mcg/h to=morphine_sc", "specialist"),
        ("opioid", "from=methadone dose_in_24h=25 mg to=morphine_sc", "current must be"),
        ("opioid", "from=morphine dose_in_24h=25 mg to=morphine_sc", "current must be"),
        ("opioid", "from=morphine_oral dose_in_24h=100 mg to=tramadol", "new must be"),
        ("dose_by_weight", "dose=15 mg weight=14 kg", "mg/kg"),
        ("carboplatin", "auc=50 gfr=90", "outside the valid range"),
        ("carboplatin_by_creatinine", "auc=5 age=90 sex=f weight=40 kg cr=5 mg/dL", "under 15"),
    ],
)
def test_a_dose_that_cannot_be_worked_out_safely_is_refused(name, inputs, reason):
    with pytest.raises(Problem, match=reason):
        run(name, inputs)


@pytest.mark.parametrize(
    ("name", "inputs", "value", "unit"),
    [
        ("dose_by_weight", "dose=0.8 mg/kg weight=14.2 kg", 11.36, "mg"),
        ("dose_by_weight", "dose=10 micrograms/kg weight=850 g", 8.5, "mcg"),
        ("dose_by_weight", "dose=0.1 units/kg/hr weight=70 kg", 7, "units/h"),
        ("carboplatin", "auc=5 gfr=90", 575, "mg"),
        ("carboplatin", "auc=6 gfr=160", 900, "mg"),  # The FDA's highest dose for AUC 6.
        ("carboplatin_by_creatinine", "auc=5 age=68 sex=m weight=70 kg cr=1 mg/dL", 475, "mg"),
        ("carboplatin_by_creatinine", "auc=5 age=68 sex=m weight=70 kg cr=0.4 mg/dL", 625, "mg"),
    ],
)
def test_doses_worked_from_their_definitions(name, inputs, value, unit):
    result = run(name, inputs)
    assert (result.value, result.unit) == (value, unit)


TODAY = datetime(2027, 1, 4, 12, tzinfo=UTC)
CRCL = "age=70 sex=male weight=72 kg creatinine=180 umol/L"


def on_chart(told, name, query):
    sources = [
        Source(str(number), "Message", TODAY - timedelta(minutes=10 - number), text)
        for number, text in enumerate(told)
    ]
    return calculate_for(Chart(sources, TODAY), name, query).text


@pytest.mark.parametrize(
    "told",
    [
        ["70M, 72 kg, creatinine 180"],
        ["Man, DOB 12 March 1956. Weight 72 kg. Creatinine 180"],
        ["70M, 80 kg, creatinine 95", "Weighed today: 72 kg. Creatinine 180"],
        ["70M, weight 159 lb, creatinine 2.04 mg/dL"],
        ["70M, weight 72 kg, ideal weight 60 kg, creatinine 180"],
        ["Uomo di 70 anni, 72 chili, kreatynina 180"],
    ],
)
def test_the_latest_values_count_however_the_chart_gives_them(told):
    assert on_chart(told, "crcl", CRCL).startswith("34.4 mL/min")


@pytest.mark.parametrize(
    ("told", "reason"),
    [
        (["70M, 72 kg, creatinine 180", "Weight now 64 kg"], "latest weight is 64 kg"),
        (
            ["70M, 72 kg. Creatinine 260 on 3 Jan 2027. Creatinine 180 on 27 Dec 2026."],
            "latest creatinine is 260 umol/L",
        ),
        (["70M, weight 72 lb, creatinine 180"], "latest weight is 32.66 kg"),
        (["70M, creatinine 180"], "does not give: weight"),
        (["70M, pulse 72, weight 90 kg, creatinine 180"], "latest weight is 90 kg"),
        (["70M, [struck out: 72 kg], creatinine 180"], "does not give: weight"),
    ],
)
def test_an_old_or_assumed_value_is_refused(told, reason):
    with pytest.raises(Problem, match=reason):
        on_chart(told, "crcl", CRCL)


def test_an_age_that_the_model_cannot_see_is_taken_from_the_chart():
    told = ["Man, DOB 12 March 1956. Weight 72 kg. Creatinine 180"]
    assert "age 70 years" in on_chart(told, "crcl", CRCL.removeprefix("age=70 "))


@pytest.mark.parametrize("age", ["age=90+", "age=94", "Age=90+ years", ""])
def test_an_age_over_89_is_used_and_stays_masked(age):
    shown = on_chart(["94M, 72 kg, creatinine 180"], "crcl", CRCL.replace("age=70", age))
    assert shown.startswith("22.6 mL/min")
    assert "age 90+" in shown
    assert "94" not in shown


def test_a_refusal_does_not_give_away_an_age_over_89():
    with pytest.raises(Problem, match=r"latest age is 90\+\.") as refusal:
        on_chart(["94M, 72 kg, creatinine 180. His wife is aged 70."], "crcl", CRCL)
    assert "94" not in str(refusal.value)


def test_a_dose_that_the_model_proposes_need_not_be_in_the_case():
    shown = on_chart(["Boy of 3, 14.2 kg"], "dose_by_weight", "dose=15 mg/kg weight=14.2 kg")
    assert shown.startswith("213 mg")


def written(field, value):
    return f"{field.in_unit(value, field.units[0]):.3f} {field.units[0]}"


@st.composite
def valid_requests(draw):
    # These two also refuse some combinations of inputs that are each in range.
    names = sorted(calculators().keys() - {"opioid", "carboplatin_by_creatinine"})
    calculator = calculators()[draw(st.sampled_from(names))]
    inputs = {
        field.name: written(field, draw(st.floats(*field.range)))
        if field.units
        else draw(st.sampled_from(list(field.options)))
        for field in calculator.inputs
        if not field.stands_for
    }
    return calculator.name, inputs


@quick
@given(valid_requests(), st.sampled_from([" ", ", ", ";", "\n"]))
def test_the_inputs_shown_reproduce_the_result(request, separator):
    result = calculate(*request)
    shown = separator.join(f"{name}={value}" for name, value in result.inputs.items())
    assert calculate(result.name, parse_inputs(shown)) == result
    assert result.meaning


@quick
@given(valid_requests(), st.data())
def test_no_input_can_be_left_out(request, data):
    name, inputs = request
    del inputs[left_out := data.draw(st.sampled_from(list(inputs)))]
    with pytest.raises(Problem, match=f"Missing: {left_out}\\."):
        calculate(name, inputs)


def test_the_manual_lists_every_calculator_as_it_is():
    page = (Path(__file__).parents[2] / "docs/calculators.md").read_text(encoding="utf-8")
    for name, calculator in calculators().items():
        signature = calculator.signature.replace("|", "\\|")
        assert f"| `{name}` | {calculator.title} | `{signature}` | {calculator.source} |" in page
