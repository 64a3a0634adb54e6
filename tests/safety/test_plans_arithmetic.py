"""A dose that is stated twice must agree with itself, and an infusion is judged over its time."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdt.safety.plans import check_plan

CHILD, ADULT = "3 year old boy, 14.2 kg.", "60F, 80 kg, height 165 cm."


def severities(case, plan):
    return [finding.severity for finding in check_plan(case, plan)]


@pytest.mark.parametrize(
    ("case", "order", "right", "wrong", "severity"),
    [
        (CHILD, "Paracetamol {} mg (15 mg/kg) every 6 hours", 210, 21, "hold"),
        (CHILD, "Give {} mg of infliximab (10 mg/kg)", 142, 1420, "hold"),
        (CHILD, "Prednisolone 1-2 mg/kg, i.e. {} mg", 15, 50, "caution"),
        (CHILD, "Amoxicillin 40 mg/kg/day = {} mg three times daily", 190, 570, "caution"),
        (CHILD, "Mesna 20 mg/kg x 14 kg = {} mg", 280, 2800, "hold"),
        (CHILD, "Adrenaline 0.1 mcg/kg/min ({} mcg/h)", 85, 850, "hold"),
        (ADULT, "Oxaliplatin 85 mg/m² ({} mg) over 2 h", 160, 1600, "hold"),
        ("BSA 1.5", "Docetaxel 75 mg/m2 ({} mg)", 110, 175, "caution"),
        (ADULT, "Metformin 500 mg TDS ({} g/day)", 1.5, 3, "caution"),
        (ADULT, "Potassium chloride 40 mmol over 4 h ({} mmol/h)", 10, 20, "caution"),
        (ADULT, "Mesna 0.5 g ({} mg)", 500, 50, "hold"),
        (ADULT, "Alfentanil {} mg + midazolam 30 mg SC over 24 h", 12, 120, "hold"),
        (ADULT, "Syringe driver: alfentanil {} mg", 12, 120, "hold"),
    ],
)
def test_figures_that_disagree_are_found(case, order, right, wrong, severity):
    assert severities(case, order.format(right)) == []
    assert severities(case, order.format(wrong)) == [severity]


@pytest.mark.parametrize(
    "plan",
    [
        "Heparin 80 units/kg (5000 units) bolus, then 18 units/kg/h (1440 units/h)",
        "Alteplase 0.9 mg/kg (7.2 mg bolus, the rest over an hour)",
        "Dexamethasone 0.6 mg/kg (10 mg)",
        "Paracetamol 1 g QDS (max 3 g/day)",
        "Prednisolone 40 mg daily for 5 days (200 mg total)",
        "Vancomycin 15 mg/kg q12h (2.4 g/day)",
        "Morphine 10 mg (5 mg if frail)",
        "Vincristine 1.4 mg/m2 (2 mg)",
    ],
)
def test_a_cap_a_part_or_a_course_is_no_slip(plan):
    assert severities(ADULT, plan) == []


@pytest.mark.parametrize("more", ["review in 24 h", "fluids 3 L over 24 h", "then wean over 24 h"])
def test_a_day_that_is_mentioned_does_not_make_a_dose_an_infusion(more):
    assert severities(ADULT, f"Morphine 100 mg IV, {more}") == ["hold"]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.integers(3, 29), st.integers(1, 60), st.sampled_from([1, 10, 0.1, 1000]))
def test_a_childs_total_is_held_exactly_when_its_decimal_point_has_moved(weight, per_kg, slip):
    plan = f"Mesna {per_kg} mg/kg ({weight * per_kg * slip:.1f} mg) every 8 hours"
    assert severities(f"Child, {weight} kg", plan) == ([] if slip == 1 else ["hold"])
