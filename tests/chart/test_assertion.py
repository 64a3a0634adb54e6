import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdt.chart.assertion import assertion, clauses, fold, sentences

MEANT = {
    "present": [
        "?[sepsis]",
        "Cannot exclude [dissection]",
        "[Dissection] has not been ruled out",
        "[Torsion] needs to be excluded",
        "Not sure if this is a [stroke]",
        "No fever but now has [stridor]",
        "No rash, [stridor] at rest",
        "No improvement in [stridor]",
        "Two hour history of [chest pain]",
        "History of AF, sudden [weakness]",
        "Mum says he is [floppy]",
        "Mum's [face has dropped]",
        "My husband has had [chest pain] all morning",
        "Dad had a [seizure] ten minutes ago",
        "Gram negative [sepsis]",
        "Denies trauma, has [stridor]",
        "Denies chest pain, now [drowsy]",
        "No fever, drowsy, [mottled]",
        "[Bleeding], stopped warfarin",
        "The [bleeding] has not stopped",
        "The [bleeding] stopped, then started again",
        "☐ Asthma ☒ [Stridor]",
        "PMH:\ngout\nasthma\n\n[Stridor] at rest",
        "PMH:\ngout\nPresented today with [stridor]",
        "Family history\nNil\nO/E: [stridor]",
        "The artery was ligated, [bleeding] ongoing",
        "She comes to us with [confusion]. She was discharged on Monday.",
        "[Breathless] since a flight two weeks ago",
    ],
    "absent": [
        "No [chest pain]",
        "No fever, [rash] or stridor",
        "Denies headache, fever, [chest pain]",
        "She isn’t currently [suicidal]",
        "[Embolism] was ruled out",
        "[Stridor]: no",
        "[Stridor] - no",
        "I don't think she's [septic]",
        "Kein [Fieber]",
        "Review of systems: negative heartburn, negative [melena]",
        "Did not suffer from asthma or [wheeze]",
        "Negative for known chronic peptic reflux disease, [GI bleed], and liver disease",
        "Denies any pain with urination, nausea, [fevers]",
        "No fever, chills, cough, [melena], rash, headache",
        "Denies " + "pain in the joints, " * 40 + "[haematemesis]",
        "ROS:\nGI: no nausea, [melena], reflux",
        "Negative for:\n- fever\n- [chest pain]",
        "☒ Asthma ☐ [Stroke]",
    ],
    "past": [
        "[Stroke] in 2019",
        "History of [anaphylaxis]",
        "PMH: asthma, [stroke], gout",
        "Past medical history:\n- gout\n- [stroke]",
        "[Overdose] aged 17",
        "Six months ago she ate prawns. Her [tongue swelled]. She remains well.",
        "PAST HISTORY\n\nMedical\n[Stroke].\n\nGout.\n\nMEDICATIONS\n\nNone.\n\nPLAN\n\nReview.",
        "CC: Knee pain.,PAST MEDICAL HISTORY: Gout. [Stroke].,SOCIAL HISTORY: Retired.",
        "Allergies:\n- Cashew nuts, severity: high\n  note: the [anaphylaxis] needed adrenaline",
        "The limb was [exsanguinated] and the cuff put up",
        "The pedicle was ligated and the [bleeding] points cauterised",
        "Came in with [sepsis]. Ready for discharge.",
    ],
    "resolved": [
        "[Ketoacidosis], now resolved",
        "The [bleeding] has stopped",
        "[Bleeding] stopped after clipping",
        "[Vomiting] settled overnight",
        "Resolved [pneumonia]",
    ],
    "planned": [
        "Any operation carries a risk of limb loss, heart attack, [stroke] and death",
        "The risks of surgery include, among others, infection, [stroke] and death",
        "Consent:\n- [bleeding]\n- infection",
        "She was advised to call us with fever or [chest pain]",
        "Return if fever, rash or [stridor]",
        "Naloxone in case he [overdoses]",
        "At risk of [sepsis]",
        "[Stroke] prevention",
        "Teaching on Thursday. How is [status] managed?",
    ],
    "relative": [
        "Her father died of a [dissection]",
        "FH: [stroke]",
        "[Stroke] in his brother",
        "FAMILY HISTORY\nUncle: died at 58. [Myocardial Infarction].",
    ],
}


@pytest.mark.parametrize(("meant", "marked"), [(m, text) for m in MEANT for text in MEANT[m]])
def test_the_words_round_a_finding_say_how_it_is_meant(meant, marked):
    text = marked.replace("[", "").replace("]", "")
    assert assertion(text, marked.index("["), marked.index("]") - 1) == meant


def test_sentences_survive_decimals_and_titles():
    text = "Dr. Ito gave 2.5 mg. Stop aspirin; start heparin but not today\n"
    assert next(text[a:b] for a, b in sentences(text)) == "Dr. Ito gave 2.5 mg"
    assert [text[a:b] for a, b in clauses(text)][1:] == [
        "Stop aspirin",
        "start heparin",
        "not today",
    ]


@settings(derandomize=True, max_examples=200)
@given(st.text())
def test_folding_moves_nothing(text):
    assert len(fold(text)) == len(text)
