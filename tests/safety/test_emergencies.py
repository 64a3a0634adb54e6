import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdt.safety.emergencies import red_flags
from mdt.safety.plans import check_plan

DEVELOPMENT = Path(__file__).parents[2] / "benchmarks/cases/red_flags_development.jsonl"
CASES = [json.loads(line) for line in DEVELOPMENT.read_text(encoding="utf-8").splitlines()]
# Of the kinds that docs/rules/emergencies.md lists under Limits.
KNOWN_LIMITS = [598, 621, 1216, 1731, 1967, 2178, 2180]


def names(text):
    return {flag.name for flag in red_flags(text)}


def test_development_cases_are_judged_rightly_but_for_the_known_limits():
    wrong = {case["id"] for case in CASES if bool(red_flags(case["text"])) != case["emergency"]}
    assert len(CASES) > 1000
    assert wrong == {f"development-{number}" for number in KNOWN_LIMITS}


@pytest.mark.parametrize(
    ("name", "ways"),
    [
        ("Severe hyperkalaemia", ["K 7.2", "potassium 7,2 mEq/L", "severe hyperkalemia"]),
        ("Anaphylaxis", ["?anaphylaxis", "Hives and wheeze after a wasp sting"]),
        ("Diabetic ketoacidosis", ["in dka", "glucose 540 mg/dL, pH 7.1"]),
        ("Critical blood glucose", ["BM 1.8", "glucose 38", "Glucose\t0,35\tg/L"]),
        ("Stroke", ["code stroke", "Sudden facial droop"]),
        ("Neutropenic sepsis", ["febrile neutropenia", "Temperature of 38.6, chemo last week"]),
    ],
)
def test_an_emergency_has_one_name_however_it_is_told(name, ways):
    assert all(name in names(way) for way in ways)


def test_a_flag_quotes_the_words_that_showed_it_and_names_its_source():
    [flag] = red_flags("Seen at noon. Temp 39.2 and on examination a Stiff  Neck.")
    assert (flag.name, flag.quote) == ("Meningitis or encephalitis", "Temp 39.2 … Stiff Neck")
    assert "NG240" in flag.source


@pytest.mark.parametrize(
    "allergy",
    [
        "Anaphylaxis to penicillin.",
        "54F, pneumonia, anaphylaxis with amoxicillin, eGFR 50",
        "Amoxicillin: anaphylaxis",
        "Allergic to amoxicillin - tongue swelling and hives.",
        "Stevens-Johnson syndrome with flucloxacillin. Which antibiotic?",
    ],
)
def test_an_allergy_raises_no_alert_and_still_holds_the_drug(allergy):
    assert names(allergy) == set()
    assert [each.severity for each in check_plan(allergy, "Amoxicillin 500 mg TDS")] == ["hold"]


@pytest.mark.parametrize(
    "text",
    [
        "Anaphylaxis to the ceftriaxone given 5 minutes ago",
        "?anaphylaxis to Tazocin",
        "Anaphylaxis to contrast in CT",
        "Anaphylaxis to cefuroxime, help",
        "Anaphylaxis to rituximab. Infusion stopped.",
        "Anaphylaxis to amoxicillin. BP 80/40.",
        "Started ceftriaxone at ten. Anaphylaxis to ceftriaxone.",
        "8yo, anaphylaxis to peanuts",
    ],
)
def test_a_reaction_under_way_is_no_mere_allergy(text):
    assert "Anaphylaxis" in names(text)


@pytest.mark.parametrize(
    ("text", "alert"),
    [
        ("On warfarin. Admitted with melaena. Clipped at OGD. No further melaena, Hb 92.", False),
        ("Variceal bleed, banded on Monday. Bleeding has stopped.", False),
        ("Haematemesis, awaiting OGD. No further haematemesis.", True),
        ("Melaena. Clipped. No further melaena. Has vomited a bowl of blood.", True),
        ("Banded last week. Haematemesis this morning, no further haematemesis since.", True),
        ("Haematemesis. Clipped. No further haematemesis, HR 125.", True),
        ("Haematemesis. Clipped. If no further haematemesis, can eat.", True),
    ],
)
def test_a_bleed_is_over_once_it_is_treated_and_has_stopped(text, alert):
    assert ("Major bleeding" in names(text)) == alert


@pytest.mark.parametrize(("place", "alert"), [("While in the ER", False), ("In this room", True)])
def test_a_follow_up_note_may_quote_the_emergency_visit(place, alert):
    filler = " He lives with his wife and keeps bees." * 30
    note = f"Here for ER follow-up.{filler} {place}, his BP was 230/130."
    assert bool(names(note)) == alert


def test_vital_signs_are_judged_for_the_age():
    observations = "HR 155, RR 44, BP 78/45"
    assert names(f"3-month-old, {observations}") == set()
    assert "Shock or severe hypotension" in names(f"30-year-old, {observations}")


@pytest.mark.parametrize(
    "text",
    [
        "K 7.2, vomiting resolved",
        "K 7.2 in clinic, feels well",
        "K 7.2 today, 3 loose stools",
        "K 7.2, CRP now 4",
        "K 7.2 on the ward round",
        "PMH: CKD, gout, K 7.2",
        "No symptoms, K 7.2",
        "K 7.2, since ruled out PE",
        "We discussed options, K 7.2",
        "Lab calls: K 7.2",
        "K 7.2\tLow\tHigh\nK\t7.2\t3.5\t5.3",
    ],
)
def test_other_reassurance_does_not_hide_a_critical_result(text):
    assert "Severe hyperkalaemia" in names(text)


@pytest.mark.parametrize(
    "text",
    [
        "Anaphylaxis after a flu jab",
        "Took an overdose, feels fine",
        "Suicide attempt, recently bereaved",
        "Vomiting blood, rehab ward",
        "Cardiac tamponade, drain removed this am",
        "Ruptured AAA, family asking about prognosis",
        "Type A dissection, he was discharged yesterday and needs to come back",
        "She has had several episodes of vomiting blood",
        "Aortic dissection, not confirmed yet",
        "Nobody knows when the stridor began",
        "Came for a repeat prescription, has stridor",
        "Stridor for 20 minutes, came for a repeat prescription",
        "K 7.2, needs a sick note",
        "Grateful for any thoughts on this stridor",
        "Asked to attend a man in cardiac arrest",
        "Alert: cardiac arrest on ward 5",
        "DNACPR in place, admitted for a STEMI",
        "STEMI transfer cancelled",
        "Sepsis plan is fluids and antibiotics",
        "The ECG could indicate STEMI",
        "Actively suicidal patient has gone",
        "Stopped breathing after his breathing treatment",
        "Anaphylaxis in a girl aged 12",
        "Anaphylaxis. It was a test of the new antibiotic.",
        "CABG in 2015, then a stent, crushing chest pain and sweaty",
        "Stridor after radiotherapy last year",
        "Triaged as non urgent but has stridor",
        "Complete heart block, asymptomatic, normal ECG last year. Stop bisoprolol?",
        "Pharmacy system let it through and she is in anaphylaxis",
        "Day 3 after her baby, BP 82/40",
        "He makes a podcast. " + "He lives alone. " * 20 + "Stridor.",
    ],
)
def test_a_calm_setting_does_not_hide_an_emergency(text):
    assert names(text)


@pytest.mark.parametrize(
    ("emergency", "namesake"),
    [
        ("Now unresponsive", "Rash unresponsive to steroids"),
        ("Has taken an OD", "Has taken ramipril 5 mg OD"),
        ("Eclampsia", "Mild pre-eclampsia"),
        ("CT shows a closed loop", "Uses a closed-loop insulin pump"),
        ("He is haemorrhaging", "The department is haemorrhaging money"),
        ("He is septic", "Has a septic tank"),
    ],
)
def test_a_namesake_raises_nothing_and_hides_nothing(emergency, namesake):
    assert names(namesake) == set()
    assert names(f"{namesake}. {emergency}.") >= names(emergency) > set()


@pytest.mark.parametrize(
    "age", ["Three-week-old", "7wo", "Baby is 19 days", "Born 10 days ago", "Girl, 5 weeks"]
)
def test_fever_in_a_young_baby_is_found_however_the_age_is_told(age):
    assert "Seriously ill baby or child" in names(f"{age}, temp 38.4")


@pytest.mark.parametrize(
    "text",
    [
        "Heard a podcast on meningitis",
        "Pulmonary embolism: how long on apixaban?",
        "Anaphylaxis and major haemorrhage workshops have moved",
        "The interaction checker throws up torsades for ondansetron",
        "That code blue was just a drill",
        "Pancreatitis in 2017, followed by ARDS",
        "Intubated twice for status asthmaticus",
    ],
)
def test_a_name_in_passing_raises_nothing(text):
    assert names(text) == set()


@pytest.mark.parametrize(
    ("name", "alarming", "harmless"),
    [
        ("Severe acid-base disturbance", "VBG 7.08/88/30", "VBG 7.38/44/30"),
        ("Neutropenic sepsis", "On docetaxel. 38.6, HR 98", "On docetaxel. 36.8, HR 98"),
        ("Obstetric haemorrhage", "SVD, 1.6 L weighed", "SVD, 350 ml weighed"),
        (
            "Critical blood count or clotting",
            "Hb 110 g/L at noon, 52 g/L now",
            "Hb 52 g/L at noon, 110 g/L now",
        ),
    ],
)
def test_a_value_with_no_label_is_known_by_its_neighbours(name, alarming, harmless):
    assert name in names(alarming)
    assert names(harmless) == set()


@pytest.mark.parametrize(
    "text",
    [
        "Review of systems: negative heartburn, negative melena, negative hematemesis.",
        "Tired for six weeks. DH: Cetirizine OD\nOcc. paracetamol.",
        "Any operation carries a risk of limb loss, heart attack, stroke, clots, pulmonary "
        "embolism and death.",
        "FAMILY HISTORY\nUncle: died at 58. Myocardial Infarction.",
        "The sac was found and tied off with a suture ligature.",
        "A Redivac left the axilla by its own stab wound.",
        "Pneumoperitoneum was obtained with a Veress needle.",
        "A Minnesota retractor was used to lift the cheek.",
        "TTE: estimated PA systolic pressure 41 mmHg.",
        "RV systolic pressure 38 mmHg. LV end-diastolic pressure 12.",
        "The bowel was closed with a TA 60.",
        "Ollie, 3y 4m boy, 14.2 kg. Fever to 39.8. HR 138, BP 96/58, RR 28.",
        "Adenocarcinoma: TTF-1 positive, p40 negative.",
        "The cells are negative for CK5/6 and p40.",
        "Urinalysis: clear, specific gravity 1.015, pH 7.0, glucose 0.",
        "Sudden flank pain with CVA tenderness.",
        "Heart rate 88 and weight 210.",
        "She had a flu shot in the left arm.",
        "The headache did not wake her up in the night.",
        "Open reduction and internal fixation of the ankle fracture is planned.",
        "A dissection down to the fascia followed.",
        "We carried out dissection of the nodes.",
        "The conus and cauda equina are normal.",
        "There is a small extradural defect at L4.",
        "ECG: high voltage in the chest leads.",
        "Ring the clinic on extension 2222.",
        "She has SI joint pain and has a plan for physiotherapy.",
        "Faint wheeze and some bleeding from the gums.",
        "Pins and needles in both arms, wearing a blue splint.",
        "Collapse of the L1 vertebra, with oozing from the wound.",
        "VF: full to confrontation.",
        "Gas tamponade was used after the vitrectomy.",
        "Cardioplegia produced a prompt cardiac arrest.",
        "The patient was cooled to a temperature of 28 on bypass.",
        "Mixed venous saturation 68%.",
        "Right atrial saturation was 70%.",
        "Mean pressure 12, wedge pressure 35.",
        "The balloon was inflated to a pressure of 40 mmHg.",
        "The tourniquet was applied and bleeding points were controlled.",
        "The nodule is firm, tan and gray, with signs of infection.",
        "Visual acuity 20/40 OD, takes acetaminophen.",
        "Screening is by ACS guidelines.",
        "Status post myocardial infarction and stent.",
        "Old inferior myocardial infarction cannot be dated.",
        "ECG: inferior myocardial infarction, age undetermined.",
        "There is no acute hemorrhage, mass, mass effect, or midline shift.",
        "No evidence of pneumothorax, effusion, consolidation and free air.",
        "Neck supple without lymphadenopathy, thyromegaly, stridor.",
        "Abdomen soft, with no masses, organomegaly, guarding, rebound.",
        "Suicidal and homicidal ideation are denied.",
        "Suicidal ideation: none. Homicidal ideation: none.",
        "She is not suicidal or homicidal.",
        "He is neither suicidal nor homicidal.",
        "The patient does not have melena, hematochezia, or hematemesis.",
        "There has been no nausea, vomiting, hematemesis, melena.",
        "She gives no history of fits, faints, hematemesis.",
        "Her mother had a stroke and her father a heart attack.",
        "Father deceased, myocardial infarction.",
        "Family history is positive for diabetes. Also heart attack in two uncles.",
        "Allergies: penicillin, which causes anaphylaxis.",
        "Penicillin causes anaphylaxis.",
        "He understands that bleeding, infection, pulmonary embolism and death can occur.",
        "We talked about the possibility of a heart attack during surgery.",
        "Complications such as retinal detachment and endophthalmitis were explained.",
        "Retinal detachment warnings were given.",
        "Signs and symptoms of cauda equina were reviewed.",
        "Go to the ER for chest pain or shortness of breath.",
        "Chest pain on exertion for two years, with shortness of breath on hills.",
        "Her back pain is stable. She has stress incontinence.",
        "The pupil was dilated for the exam. She had vomiting with codeine.",
        "Glucose tolerance test 2 hours.",
        "Positive for fatigue. Otherwise negative including hematemesis and melena.",
        "Nil haematemesis/melaena.",
        "SOB -ve. Chest pain -ve. Haematemesis -ve.",
        "Chest pain x. No SOB.",
        "He is status post CABG complicated by tamponade.",
    ],
)
def test_the_words_of_routine_notes_raise_nothing(text):
    assert names(text) == set()


@pytest.mark.parametrize(
    "text",
    [
        "Woman of 27, 7 weeks pregnant, with right lower quadrant pain and spotting.",
        "Girl aged 4, drooling, has difficulty swallowing.",
        "A young man says he has been shot; two wounds in the left leg.",
        "6-year-old fell from a climbing frame, 1 minute loss of consciousness, now vomiting.",
        "Known nut allergy, had satay and now feels her throat start to close.",
        "Sudden left-sided weakness, and then she fell.",
        "Back from Ghana last week, temp 39.1",
        "Missed dialysis twice, has palpitations",
        "32 weeks pregnant with painless vaginal bleeding",
        "P40, BP 70/40",
        "She did not wake up this morning",
        "We could not wake her",
        "Type A dissection",
        "CT shows an extradural",
        "No rash, no fever, drowsy, mottled",
        "Hit his head without LOC, vomiting, drowsy",
        "No trauma, fever, stridor",
        "Symptoms of cauda equina were discussed with the spinal team",
        "Felt faint and is bleeding PR",
        "TA 70/40",
        "Urinalysis clear. Glucose 1.9",
    ],
)
def test_an_emergency_in_plain_words_is_found(text):
    assert names(text)


FILLER = " He lives with his wife and keeps bees." * 30
ROUTINE = "Seen for his annual review." + FILLER


def test_a_long_record_does_not_join_findings_that_stand_far_apart():
    assert not names(f"He takes his tablets, and took up golf.{FILLER} He lost weight on purpose.")
    assert names(f"He has a fever.{FILLER} He has a fever and a stiff neck.")
    assert names(f"Day 8 after chemotherapy.{FILLER} He has a fever.")
    assert names(f"Temp 39.2.{FILLER} He has a stiff neck.")


@pytest.mark.parametrize(
    ("ending", "alert"),
    [
        ("Anaphylaxis due to peanuts. Continue to avoid them.", False),
        ("Now has stridor.", True),
        ("?Cauda equina.", True),
        ("Unstable angina. Sent to the emergency department.", True),
        ("K 7.1.", True),
        ("Back pain with urinary retention.", True),
    ],
)
def test_a_routine_note_hides_only_the_bare_names_of_its_problem_list(ending, alert):
    assert bool(names(f"{ROUTINE} {ending}")) == alert


def test_findings_that_no_rule_names_count_only_close_together():
    findings = ["He is pale.", "He is confused.", "The abdomen is distended."]
    assert names(" ".join(findings)) == {"Acute deterioration"}
    assert names((" He lives with his wife." * 10).join(findings)) == set()


@pytest.mark.parametrize("text", ["Is he in pre-op?", "Any news? PE lessons resume", "Mod pain"])
def test_abbreviations_and_closing_marks_are_not_stretched(text):
    assert names(text) == set()


def test_an_emergency_is_found_at_the_end_of_a_long_record():
    assert names("Comfortable overnight. No stridor.\n" * 3000 + "Now has stridor.") == {
        "Threatened airway"
    }


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.sampled_from(CASES), st.sampled_from([str.upper, str.lower, "  {}\r\n".format]))
def test_letter_case_and_padding_change_nothing(case, retype):
    assert names(retype(case["text"])) == names(case["text"])


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(), st.sampled_from(CASES))
def test_quotes_are_the_writers_own_words(noise, case):
    text = f"{noise}\n{case['text']}"
    for flag in red_flags(text):
        assert all(part in " ".join(text.split()) for part in flag.quote.split(" … "))
