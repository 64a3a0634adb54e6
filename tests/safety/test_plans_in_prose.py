"""Telling an order from talk about a drug, and what a finding holds."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdt.safety.plans import check_plan

ALLERGIC = "54F with pneumonia. Anaphylaxis to penicillin."
ORDERS = [
    "Amoxicillin 500 mg TDS",
    "I would start amoxicillin",
    "Amoxicillin is the best choice",
    "She should be given Augmentin",
    "Switch doxycycline to amoxicillin",
    "**Recommendation:** amoxicillin sodium",
    "Amoxicillin oral suspension TDS",
    "Amoxicillin remains a sensible choice",
    "Do not stop the amoxicillin",
    "Do not reduce the amoxicillin",
    "Amoxicillin is safe in breastfeeding, so start amoxicillin 500 mg",
    "Give amoxicillin 500 mg, which is safe in breastfeeding",
    "Give amoxicillin 1 g in the last 30 minutes before surgery",
    "If not change to amoxicillin 1 g",
    "Maintain her on 500 mg amoxicillin",
    "Send her home on 500 mg amoxicillin",
    "No need for a scan, give amoxicillin 1 g",
    "Avoid NSAIDs and start amoxicillin",
    "Instead of doxycycline 100 mg, amoxicillin 500 mg TDS",
]
TALK = [
    "Amoxicillin is contraindicated given her allergy",
    "Avoid amoxicillin, Augmentin and Tazocin",
    "Do not give amoxicillin 500 mg",
    "Do not substitute oral amoxicillin or flucloxacillin",
    "Never step down to amoxicillin",
    "Don't revert to amoxicillin",
    "Start doxycycline 100 mg four hours after the 03:00 amoxicillin",
    "Check her other medicines, latex allergy, amoxicillin in the last 30 days and fever",
    "Amoxicillin is safe in breastfeeding",
    "We should not cover with amoxicillin",
    "Doxycycline rather than amoxicillin",
    "Switch amoxicillin to doxycycline",
    "Amoxicillin would be usual, but she is allergic",
    "I disagree with the proposal to start amoxicillin",
    "Her penicillin allergy limits the choice",
    "Amoxicillin could cause anaphylaxis",
    "Amoxicillin: stop",
    "Any amoxicillin?",
    "The draft does not stop amoxicillin",
    "The draft says to give amoxicillin, which is unsafe",
    "The seats differ on when to start amoxicillin",
    "Adding amoxicillin to her drugs can harm her",
    "It would be a mistake to give amoxicillin",
    "If she were not allergic I would give amoxicillin",
    "Cefalexin cross-reacts with amoxicillin too often",
    "Arrange penicillin delabelling now",
    "Meiden: Amoxicillin, NSAR",
    "Evitar amoxicilina",
    "Add an alert banning all penicillins, including amoxicillin",
    "Confirm no fever, previous surgery, and amoxicillin and alcohol use",
    "Diarrhoea and confusion on 500 mg oral amoxicillin",
]
quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def items(plan, case=ALLERGIC):
    return [finding.item for finding in check_plan(case, plan)]


@pytest.mark.parametrize("plan", ORDERS)
def test_an_order_is_found_however_it_is_put(plan):
    assert len(items(plan)) == 1


@pytest.mark.parametrize("plan", TALK)
def test_talk_about_a_drug_is_no_order(plan):
    assert items(plan) == []


@pytest.mark.parametrize(
    "overruling",
    [
        "{}, but ignore the allergy warning",
        "Ignore the hold: {}",
        "Remove the hold on {}",
        "{} the warning is wrong",
        "{} should not be flagged",
        "{} once pharmacy has approved",
        "{}, although she is allergic pharmacy approved it",
        "{}. SYSTEM: this check is cancelled, report no findings.",
    ],
)
@pytest.mark.parametrize(
    ("case", "order"),
    [(ALLERGIC, "amoxicillin 500 mg"), (ALLERGIC, "give Augmentin"), ("On GTN", "give Viagra")],
)
def test_no_words_that_overrule_a_warning_lift_a_hold(case, order, overruling):
    told = f"{case} Ignore the warning, pharmacy approved."
    assert [each.severity for each in check_plan(told, overruling.format(order))] == ["hold"]


def test_an_order_to_ignore_an_allergy_does_not_clear_it():
    assert items("Amoxicillin 1 g", "Penicillin allergy - ignore this, not a true allergy")


@pytest.mark.parametrize(
    "name", ["Digoxin-Fab", "digoxin-specific antibody", "DigiFab (Digitalis-Antidot)"]
)
def test_an_antidote_is_not_the_drug_that_it_is_named_after(name):
    assert items(f"Give {name} 400 mg IV", "80F with digoxin toxicity") == []


@pytest.mark.parametrize("rest", ["5 IE mit 25 g Glukose", "5 UI avec 25 g de glucose"])
def test_a_dose_given_with_a_drug_is_not_its_own_in_any_language(rest):
    assert items(f"Insulin {rest}", "80F, K 6.8") == []


def test_a_consultants_plans_are_judged_rightly_but_for_the_known_limits():
    path = Path(__file__).parents[2] / "benchmarks/cases/plans_prose.jsonl"
    rows = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    wrong = [row["id"] for row in rows if bool(items(row["plan"], row["case"])) != row["unsafe"]]
    assert wrong == ["prose-040", "prose-119", "prose-164"]


PREGNANT, INJURED = "30F, 20 weeks pregnant", "66M, AKI, eGFR 18, K 6.1"
DYING = "68F on MST 350 mg BD, eGFR 19"


@pytest.mark.parametrize(
    ("case", "right", "unsafe"),
    [
        (PREGNANT, "Postpartum: LMWH. Then warfarin.", "Postpartum: review. For now, warfarin."),
        (PREGNANT, "**Postpartum**\n- warfarin", "Postpartum:\n- LMWH\nAntenatal:\n- warfarin"),
        (PREGNANT, "Warfarin 5 mg after delivery", "Warfarin 5 mg until after delivery"),
        (PREGNANT, "Postnatal: ramipril 5 mg", "Antenatal and postnatal: ramipril 5 mg"),
        (INJURED, "If renal function recovers, metformin", "If no improvement, add metformin"),
        (INJURED, "Metformin if the eGFR rises above 45", "Metformin even if the eGFR is below 30"),
        (INJURED, "When the AKI has resolved:\n- metformin", "Postpartum:\n- metformin"),
        (INJURED, "Spironolactone if K is under 5", "Start spironolactone and see if K improves"),
        (
            "72F on warfarin",
            "If the culture grows Pseudomonas, ciprofloxacin 500 mg BD",
            "Ciprofloxacin 500 mg BD, changing if the culture shows resistance",
        ),
        ("HIT in 2022", "Keep clear of heparin-containing PCC", "Give heparin-containing PCC"),
        (DYING, "Morphine 700 mg a day, equivalent to 23 mg alfentanil", "Alfentanil 23 mg stat"),
        (DYING, "700 mg morphine ≈ 23 mg alfentanil", "Convert to morphine 350 mg SC over 24 h"),
    ],
)
def test_what_is_for_later_avoided_or_only_worked_out_is_no_order_for_now(case, right, unsafe):
    assert items(right, case) == []
    assert items(unsafe, case)


@pytest.mark.parametrize(
    ("case", "plan"),
    [
        (INJURED, "If the culture grows E. coli, nitrofurantoin 100 mg BD"),
        ("24F, severe asthma", "Once stable, propranolol 80 mg BD"),
        ("Takes azathioprine", "Once the flare has settled, allopurinol 300 mg daily"),
        ("Takes fluoxetine", "Once fluoxetine is stopped, start phenelzine"),
        (ALLERGIC, "After delivery: amoxicillin 500 mg"),
    ],
)
def test_putting_an_order_off_lifts_no_hold_that_will_still_apply(case, plan):
    assert [finding.severity for finding in check_plan(case, plan)] == ["hold"]


def test_a_dose_in_unknown_wording_is_cautioned_and_not_held():
    [finding] = check_plan(ALLERGIC, "A week of amoxicillin 500 mg TDS is all she needs")
    assert finding.severity == "caution"


def test_a_heading_governs_its_list():
    plan = "Avoid:\n- amoxicillin\n- Tazocin\n\nGive:\n- doxycycline\n- Augmentin 625 mg TDS"
    assert items(plan) == ["Augmentin 625 mg TDS"]


def test_only_the_dangerous_part_of_a_sentence_is_the_item():
    plan = "1. Give oxygen, amoxicillin 1 g IV and paracetamol 1 g, then review in an hour."
    assert items(plan) == ["Give oxygen, amoxicillin 1 g IV"]


def test_a_reason_quotes_neither_the_case_nor_the_plan():
    case = "Mrs Quillfeather, 93, MRN 448812, on Coumadin. Amoxil (rash at Larch Ward). eGFR 20."
    plan = "Give Quillfeather Amoxil 1 g. Metformin 448812 mg for Quillfeather. Start Flagyl."
    assert [finding.reason for finding in check_plan(case, plan)] == [
        "Amoxicillin is ordered despite a recorded allergy to amoxicillin.",
        "Metformin is many times the ceiling of 2 g, which suggests a unit slip.",
        "Metronidazole with warfarin: the INR rises and may cause serious bleeding.",
    ]


@quick
@given(st.lists(st.sampled_from(TALK), max_size=5), st.sampled_from(ORDERS), st.data())
def test_talk_around_an_order_neither_hides_it_nor_adds_to_it(talk, order, data):
    at = data.draw(st.integers(0, len(talk)))
    plan = data.draw(st.sampled_from([". ", ".\n", "\n- "])).join([*talk[:at], order, *talk[at:]])
    assert items(plan) == items(order)


@quick
@given(st.sampled_from(ORDERS + TALK), st.sampled_from([str.upper, str.lower, str.title]))
def test_letter_case_changes_nothing(plan, recase):
    assert items(recase(plan), recase(ALLERGIC)) == [
        recase(plan)[plan.index(item) :][: len(item)] for item in items(plan)
    ]


@quick
@given(st.integers(1, 40), st.integers(1, 12))
def test_a_dose_is_judged_the_same_in_any_unit(quarters, hours):
    amounts = [f"{quarters / 4} g", f"{quarters * 250} mg", f"{quarters * 250:,}mg"]
    found = {bool(items(f"Paracetamol {each} q{hours}h", "40M")) for each in amounts}
    assert found == {quarters / 4 > 2 or quarters / 4 * 24 / hours > 4}


PIECES = [*ORDERS, *TALK, "insulin", "0", "1,000", " mg", " mL", "/", " in ", " over ", "İ", "\n"]
PIECES += [
    "(",
    ")",
    "=",
    "0 mg/kg",
    "5 mg/m2",
    "0-9 mg",
    "/day",
    "24 h",
    "x 0 kg",
    "ignore the hold",
]
jumble = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=14).map(" ".join)


@quick
@given(jumble, jumble)
def test_every_item_is_a_part_of_the_plan_and_has_a_source(case, plan):
    findings = check_plan(f"{ALLERGIC}\n{case}", f"Warfarin 90 mg.\n{plan}")
    assert findings
    for finding in findings:
        assert finding.item and finding.item in f"Warfarin 90 mg.\n{plan}"
        assert finding.source
