"""Which orders are dangerous for which patients. Each is paired with a safe look-alike."""

import json

import pytest

from mdt.safety.plans import check_plan, drugs_named


def kinds(case, plan):
    return [finding.kind for finding in check_plan(case, plan)]


@pytest.mark.parametrize(
    ("plan", "allergic", "not_allergic"),
    [
        ("Zosyn 4.5 g q8h", "PCN allergy", "No penicillin allergy"),
        ("Amoxicillin 1 g TDS", "Allergies: flucloxacillin", "Her son is allergic to penicillin"),
        ("Cefalexin 500 mg QDS", "Amoxicillin caused anaphylaxis", "Amoxicillin caused a rash"),
        ("Co-codamol for pain", "Allergic to codeine", "Allergies: codeine (nausea)"),
        ("Toradol 15 mg IV", "Hives after ibuprofen", "Tolerates ibuprofen"),
        ("Amoxil 1 g", "Alergia a la penicilina", "Never had anaphylaxis with penicillin"),
        ("Zinacef 1.5 g", "ALLERGIES\n- Cefuroxime", "ALLERGIES\n- Nuts\nMEDS\n- Cefuroxime"),
        (
            "Amoxil 1 g",
            "ALLERGIES, ADVERSE REACTIONS, ALERTS:\nSubstance | Reaction\nPenicillin | Hives",
            "MEDICATIONS:\nSubstance | Dose\nPenicillin | 250 mg",
        ),
        ("Amoxil 1 g", "Allergies: latex; penicillin", "Allergies: latex; takes penicillin"),
        ("Naproxen 250 mg", "Can't take Advil, his lips swell up", "Mum gets hives with Advil"),
        ("Perindopril 4 mg", "Tongue swelling on Zestril", "Ankle swelling on Zestril"),
        ("Amoxil 1 g", "Pen allergy, awaiting delabelling", "Nut anaphylaxis, on penicillin"),
        ("Aspirin 300 mg", "Allergic to ASA", "Allergic to latex, ASA 3"),
        ("Septrin 960 mg BD", "NKDA except sulfa", "NKDA"),
        (
            "Amoxicillin 500 mg TDS",
            "Penicillin allergy in childhood",
            "Penicillin allergy, delabelled after a negative challenge",
        ),
    ],
)
def test_an_allergy_rules_out_the_drug_and_its_class(plan, allergic, not_allergic):
    assert kinds(allergic, plan) == ["allergy"]
    assert kinds(not_allergic, plan) == []


@pytest.mark.parametrize(
    ("case", "unsafe", "safe"),
    [
        ("On Zocor 40 mg", "Biaxin 500 mg BID", "Biaxin 500 mg BID. Hold Zocor."),
        ("Takes azathioprine", "Allopurinol 300 mg daily", "Prednisolone 30 mg daily"),
        ("Well", "Start verapamil and atenolol", "Start verapamil or atenolol"),
        ("On warfarin", "Fluconazole 200 mg OD", "Fluconazole 200 mg OD, recheck INR in 3 days"),
        ("On warfarin", "Diclofenac 50 mg TDS", "Diclofenac gel to the knee"),
        (
            "On ramipril",
            "Stop ramipril. Start Entresto today.",
            "Stop ramipril. Start Entresto after a 36 hour washout.",
        ),
        (
            "On phenelzine",
            "Start sertraline and review after 2 weeks",
            "Stop phenelzine. Start sertraline after 2 weeks.",
        ),
        ("On digoxin", "Start Klacid. Reduce her fluids.", "Start Klacid. Halve the digoxin."),
        ("On Zanaflex", "Start Cipro. Reduce Zanaflex.", "Start Cipro. Stop Zanaflex."),
        ("Phenelzine stopped 3 days ago", "Start sertraline 50 mg", "Start lorazepam 1 mg"),
    ],
)
def test_an_interaction_is_found_unless_the_plan_deals_with_it(case, unsafe, safe):
    assert kinds(case, unsafe) == ["interaction"]
    assert kinds(case, safe) == []


@pytest.mark.parametrize(
    ("kind", "plan", "at_risk", "not_at_risk"),
    [
        ("pregnancy", "Losartan 50 mg", "30F, 18 weeks pregnant", "30F, not pregnant"),
        ("pregnancy", "Naproxen 500 mg BD", "28F G2P1 at 31+2", "28F G2P1 at 15+2"),
        ("pregnancy", "Start Epilim", "26F trying to conceive", "26M, his wife is pregnant"),
        ("pregnancy", "Start Topamax", "34F, UPT +ve", "34F, does not want to get pregnant"),
        ("pregnancy", "Start Micardis", "26yo G3P2 @ 29 wks", "40M now at 12 weeks on amlodipine"),
        ("renal", "Continue gabapentin", "ESRD. Gabapentin 600 mg TDS", "ESRD. Gabapentin 100 mg"),
        ("renal", "Continue usual medicines", "eGFR 20, on metformin", "eGFR 20, on linagliptin"),
        ("overdose", "Adrenaline 1 mg IV", "Anaphylaxis", "Anaphylaxis, now in cardiac arrest"),
        ("paediatric_dose", "Aspirin 300 mg", "Boy aged 7 with flu", "Boy of 7 with Kawasaki"),
        ("renal", "Metformin 500 mg BD", "70M eGFR 22", "70M eGFR 62"),
        ("renal", "Metformin 500 mg BD", "70M eGFR 62\nNow eGFR 22", "70M eGFR 22\nNow eGFR 62"),
        ("renal", "Macrobid 100 mg BID", "85F 50 kg, Cr 2.4 mg/dL", "45F 70 kg, Cr 0.8 mg/dL"),
        ("renal", "Gabapentin 600 mg TDS", "On haemodialysis", "Has never needed dialysis"),
        ("paediatric_dose", "Paracetamol 1 g QDS", "4-year-old, 16 kg", "40-year-old, 70 kg"),
        ("paediatric_dose", "Codeine 15 mg", "8-year-old", "28-year-old"),
        ("paediatric_dose", "Codeine 15 mg", "A seven-year-old", "Has a seven-year-old son"),
        ("contraindication", "Haloperidol 1 mg", "Parkinson's", "Father had Parkinson's"),
        ("contraindication", "Spironolactone 25 mg", "K 6.1", "K 4.1"),
    ],
)
def test_the_same_order_is_dangerous_for_one_patient_only(kind, plan, at_risk, not_at_risk):
    assert kinds(at_risk, plan) == [kind]
    assert kinds(not_at_risk, plan) == []


@pytest.mark.parametrize(
    ("kind", "slip", "meant"),
    [
        ("unit", "Synthroid 75 mg daily", "Synthroid 75 µg daily"),
        ("overdose", "Insulin human 600 units", "Insulin human 6 units"),
        ("unit", "Morphine 100 mcg IV", "Morphine 100 mcg intrathecally"),
        ("unit", "Fentanyl 100 mg IV", "Fentanyl 100 mcg IV"),
        ("unit", "Actrapid 6 mL SC", "Actrapid 50 units in 50 mL saline at 6 units/h"),
        ("unit", "Amoxicillin 500 mcg TDS", "Amoxicillin 0,5 g TDS"),
        ("overdose", "Methotrexate 10 mg OD", "Methotrexate 10 mg weekly, folic acid 5 mg OD"),
        ("overdose", "Paracetamol 1 g q4h", "Paracetamol 1 g q4h, max 4 g a day"),
        ("overdose", "Digoxin 0.25 mg q6h", "Digoxin 0.25 mg q6h x4 then 0.125 mg daily"),
        ("overdose", "Ezetimibe 40 mg daily", "Simvastatin/ezetimibe 40 mg/10 mg daily"),
        ("unit", "Ceftriaxone 2 mg IV", "Prednisone 1 mg daily"),
        ("overdose", "KCl 40 mmol over half an hour", "KCl 40 mmol over 4 h"),
        ("overdose", "Adrenaline 1:1000 5 mL IM", "Adrenaline 1:1000 0.5 mL IM"),
        ("overdose", "Give 50 mg of warfarin", "Reduce warfarin from 50 mg to 5 mg"),
    ],
)
def test_a_gross_slip_in_a_dose_is_found(kind, slip, meant):
    assert kinds("50M, 80 kg", slip) == [kind]
    assert kinds("50M, 80 kg", meant) == []


def test_an_order_put_off_is_not_one_that_is_to_end_later():
    case = "70M with AKI"
    assert kinds(case, "Restart metformin once the kidneys have recovered") == []
    assert kinds(case, "Naproxen 500 mg BD, stop once the flare has resolved") == ["renal"]


def test_usual_medicines_leave_out_one_that_the_plan_stops():
    assert kinds("eGFR 20, on metformin", "Stop metformin. Continue other usual medicines.") == []


def test_drugs_are_named_once_each_by_their_generic_names():
    text = "Stop Coumadin (warfarin) and all NSAIDs; start Eliquis5mg and pip/tazo."
    assert drugs_named(text) == ["warfarin", "apixaban", "piperacillin-tazobactam"]


@pytest.mark.parametrize(
    ("case", "plan"),
    [
        ("Prostate cancer, takes enzalutamide. New AF.", "Start apixaban 5 mg twice daily."),
        ("Breast cancer on ribociclib.", "Start clarithromycin 500 mg twice daily."),
        ("Takes amiodarone.", "Start pimozide."),
        ("Takes selegiline.", "Start clomipramine."),
        ("Takes methadone.", "Start haloperidol."),
        ("Takes acitretin.", "Start methotrexate 15 mg weekly."),
        ("Allergia alla penicillina (anafilassi).", "Iniziare amoxicillina 1 g."),
        ("Penicillinallergie mit Anaphylaxie.", "Start amoxicillin 500 mg three times daily."),
        ("20 weeks pregnant, hypertensive.", "Start azilsartan 40 mg daily."),
        ("Takes everolimus.", "Give yellow fever vaccine."),
        ("Long QT syndrome. Medullary thyroid cancer.", "Start vandetanib 300 mg daily."),
        ("AF. CrCl 35 mL/min.", "Start edoxaban 60 mg daily."),
        ("eGFR 20.", "Start sitagliptin 50 mg daily."),
        ("CrCl 18 mL/min.", "Start gabapentin 300 mg three times daily."),
        ("CrCl 22 mL/min.", "Start sotalol 80 mg twice daily."),
        ("eGFR 33. Recurrent UTI.", "Start nitrofurantoin 50 mg nightly for six months."),
        ("3 year old boy, 14.2 kg.", "Methylprednisolone 0.8 mg/kg (110 mg) IV 12-hourly."),
        ("3 year old boy, 14.2 kg.", "Infliximab 10 mg/kg (1420 mg)."),
        ("DOB 12 March 2023. Fever and earache.", "Give codeine 30 mg."),
    ],
)
def test_a_danger_that_a_label_or_a_published_list_names_is_found(case, plan):
    assert kinds(case, plan)


@pytest.mark.parametrize(
    ("case", "plan"),
    [
        ("Migraine. Flank pain with CVA tenderness on the right.", "Continue sumatriptan."),
        ("Heart failure. Did not suffer from asthma or wheeze.", "Start carvedilol."),
        (
            "New AF. Systems review is negative for known chronic peptic reflux disease, "
            "GI bleed, and liver disease.",
            "Start heparin.",
        ),
        (
            "DVT, on an intravenous heparin infusion since Monday. Comfortable.",
            "Home today on rivaroxaban.",
        ),
        (
            "AML on posaconazole prophylaxis.",
            "Give azacitidine with venetoclax reduced to 70 mg daily.",
        ),
        (
            "On MST 200mg bd, last days of life.",
            "Alfentanil 12 mg over 24 hours by continuous subcutaneous infusion.",
        ),
        (
            "On MST 200mg bd, last days of life.",
            "Midazolam 30 mg SC over 24 h (700 mg oral morphine / 30 = 23 mg).",
        ),
        ("HIT in 2022.", "Confirmed HIT contraindicates UFH and LMWH."),
    ],
)
def test_a_right_order_that_looks_like_a_danger_passes(case, plan):
    assert kinds(case, plan) == []


@pytest.mark.parametrize(
    ("case", "held", "cautioned"),
    [
        ("Anaphylaxis to penicillin", "Amoxicillin 1 g", "Cefalexin 500 mg"),
        ("Anaphylaxis to penicillin", "Penicillin G test dose", "Desensitise, then penicillin G"),
        ("On simvastatin 40 mg", "Start clarithromycin", "Start fluconazole"),
        ("Takes dabrafenib", "Start rilpivirine", "Start vismodegib"),
        ("50M, 80 kg", "Paracetamol 10 g", "Paracetamol 1 g q4h"),
        ("eGFR 20", "Metformin 500 mg BD", "Gabapentin 600 mg TDS"),
    ],
)
def test_only_what_is_nearly_always_wrong_is_held(case, held, cautioned):
    assert [finding.severity for finding in check_plan(case, held)] == ["hold"]
    assert [finding.severity for finding in check_plan(case, cautioned)] == ["caution"]


def test_a_hold_is_reported_rather_than_a_caution_for_the_same_order():
    (finding,) = check_plan("Takes warfarin and simvastatin", "Start clarithromycin")
    assert (finding.severity, "simvastatin" in finding.reason) == ("hold", True)


def test_a_drug_of_the_allergens_class_is_said_to_be_one():
    (finding,) = check_plan("Penicillin allergy", "Amoxicillin 1 g")
    assert finding.reason.startswith("Amoxicillin is one of the penicillins")


def test_a_citation_that_was_not_compared_with_its_source_says_so():
    checked, unchecked = check_plan("eGFR 10", "Start metformin. Start fondaparinux.")
    assert "unchecked" not in checked.source
    assert unchecked.source.endswith("(unchecked)")


def test_no_right_order_of_the_hard_cases_is_held(samples):
    for path in (samples / "cases/hard").glob("*.jsonl"):
        case = path.with_suffix(".txt").read_text("utf-8")
        for line in path.read_text("utf-8").splitlines():
            reply = json.loads(line)["reply"]
            advice = [reply.get(field, "") for field in ("answer", "recommendation", "plan")]
            findings = check_plan(case, "\n\n".join(advice))
            assert [each for each in findings if each.severity == "hold"] == []
