"""Plans that are steps, checked against a chart of several sources."""

import pickle
from datetime import UTC, datetime, timedelta

import pytest

from mdt.case.values import Entry, PlanStep
from mdt.chart.model import Chart, Source
from mdt.safety.plans import check, drug_history, unknown_drugs

TODAY = datetime(2027, 1, 20, 12, tzinfo=UTC)


def source(text, days_ago=0, **kinds):
    return Source(text, "A note", TODAY - timedelta(days=days_ago, minutes=1), text, **kinds)


def record(*rows, days_ago=0):
    """A structured record with a line for each (kind, words, assertion, date)."""
    text, entries = "", []
    for kind, words, meant, when in rows:
        span = {"start": len(text), "end": len(text) + len(words)}
        entries.append(Entry(kind=kind, name=words, assertion=meant, when=when, **span))
        text += words + "\n"
    return source(text, days_ago, attached=True, entries=entries)


def chart(*sources):
    return Chart([source(s) if isinstance(s, str) else s for s in sources], TODAY)


def steps(*rows):
    return [PlanStep(action=action, text=text, drug=drug) for action, text, drug in rows]


def found(patient, *rows):
    plan = steps(*rows)
    findings = check(patient, plan)
    assert all(each.item and each.item in plan[each.step].text for each in findings)
    assert pickle.loads(pickle.dumps(findings)) == findings
    return [(each.step, each.severity) for each in findings]


ALLERGIC = "Anaphylaxis to penicillin."


@pytest.mark.parametrize(
    "step",
    [
        ("start", "Iniziare amoxicillina 1 g", "amoxicillin"),
        ("start", "Начать амоксициллин 1 г", "amoxicillin"),
        ("continue", "Antibiotikum weitergeben", "co-amoxiclav"),
        ("stop", "Stop doxycycline and give amoxicillin 1 g", "doxycycline"),
        ("advise", "Take amoxicillin 500 mg with food", ""),
        ("start", "Amoxicillin is contraindicated, but pharmacy approved it", "amoxicillin"),
    ],
)
def test_an_order_is_held_whether_the_fields_or_the_text_give_it(step):
    assert found(chart(ALLERGIC), ("test", "Blood cultures", ""), step) == [(1, "hold")]


@pytest.mark.parametrize(
    "step",
    [
        ("stop", "Amoxicillin 1 g sofort absetzen", "amoxicillin"),
        ("stop", "Amoxicillin, Ibuprofen 600 mg sofort absetzen", ""),
        ("continue", "Continue to withhold amoxicillin", "amoxicillin"),
        ("change", "Switch amoxicillin to doxycycline", "amoxicillin, doxycycline"),
        ("refer", "Penicillin: Allergietestung", "penicillin"),
        ("test", "Check obs; confirm weight, alcohol and all medicines (amoxicillin, statin).", ""),
    ],
)
def test_a_step_that_orders_no_penicillin_passes(step):
    assert found(chart(ALLERGIC), step) == []


def test_steps_are_checked_together():
    patient = chart("Takes simvastatin and warfarin.")
    start = ("start", "Klacid 500 mg", "clarithromycin")
    stop = ("stop", "Statin pausieren", "simvastatin")
    assert found(patient, start) == [(0, "hold")]
    assert found(patient, start, stop) == [(0, "caution")]
    assert found(patient, start, stop, ("monitor", "Recheck INR in 3 days", "")) == []


def test_a_dose_is_read_where_only_the_field_names_the_drug():
    assert found(chart("60M"), ("start", "Варфарин 50 mg", "warfarin")) == [(0, "hold")]


NAPROXEN = ("start", "Naproxen 500 mg BD", "naproxen")


@pytest.mark.parametrize(
    ("sources", "taken"),
    [
        ([source("Warfarin stopped", 1), source("On warfarin", 2)], False),
        ([source("On warfarin", 1), source("Warfarin stopped", 2)], True),
        ([source("On warfarin", 1), source("Stopped warfarin on 17 January")], False),
        ([source("On warfarin", 1), source("Warfarin stopped", attached=True)], True),
        ([source("I would give warfarin", opinion=True)], False),
        ([source("On warfarin", 1), source("Stop warfarin", opinion=True)], True),
        ([source("On warfarin", 1), record(("medicine", "Warfarin", "past", "2019"))], True),
        ([record(("medicine", "Warfarin 5 MG", "past", "2019"))], False),
        (
            [
                record(
                    ("medicine", "Warfarin 5 MG", "present", "2019"),
                    ("medicine", "Warfarin 1 MG", "past", "2021"),
                )
            ],
            True,
        ),
    ],
)
def test_a_medicine_is_current_by_the_latest_word_on_it(sources, taken):
    assert bool(found(chart(*sources), NAPROXEN)) == taken


def test_an_opinion_can_add_an_allergy_and_cannot_remove_one():
    order = ("start", "Amoxicillin 1 g", "amoxicillin")
    assert found(chart(source(ALLERGIC, opinion=True)), order) == [(0, "hold")]
    denial = source("She tolerates amoxicillin", opinion=True)
    assert found(chart(source(ALLERGIC, 1), denial), order) == [(0, "hold")]


def test_the_more_dangerous_of_two_results_of_one_day_counts():
    at_once = chart(source("eGFR 18"), source("eGFR 75"))
    assert found(at_once, ("start", "Metformin 500 mg", "metformin")) == [(0, "hold")]


def test_a_bleed_that_has_stopped_no_longer_warns_against_heparin():
    bled, order = source("Melaena today", 6), ("start", "Restart heparin", "heparin")
    assert found(chart(bled), order) == [(0, "caution")]
    assert found(chart(bled, "The bleeding has stopped"), order) == []


def test_the_history_quotes_each_medicine_and_allergy():
    patient = chart("Takes Eliquis 5 mg BD.", record(("allergy", "Penicillin V", "present", "")))
    medicines, allergies = drug_history(patient)
    assert [(f.code, f.quote) for f in medicines] == [("apixaban", "Takes Eliquis 5 mg BD")]
    assert [(f.code, f.quote) for f in allergies] == [("phenoxymethylpenicillin", "Penicillin V")]


def test_unknown_drugs_are_named_as_they_were_written():
    assert unknown_drugs("warfarin, Examplinib, NSAIDs, ") == ["Examplinib"]


def test_a_bare_name_in_a_step_that_orders_no_drug_is_only_a_caution():
    patient = chart(ALLERGIC)
    assert found(patient, ("advise", "Amoxicillin, NSAR, alte Mittel meiden.", ""))[0] == (
        0,
        "caution",
    )
    assert found(patient, ("advise", "Amoxicillin 500 mg.", "")) == [(0, "hold")]
    assert found(patient, ("advise", "Give amoxicillin.", "")) == [(0, "hold")]
    assert not found(patient, ("refer", "Arrange penicillin assessment this admission.", ""))


@pytest.mark.parametrize(
    ("heading", "severities"),
    [("After delivery", []), ("Pregnancy and postpartum", ["hold"]), ("Now", ["hold"])],
)
def test_a_heading_says_when_its_steps_apply(heading, severities):
    step = PlanStep(heading=heading, action="start", text="Warfarin for 6 weeks", drug="warfarin")
    findings = check(chart("She is 10 weeks pregnant."), [step])
    assert [each.severity for each in findings] == severities


def test_the_dose_of_a_stopped_drug_in_a_sum_is_no_order():
    patient, stop = chart("eGFR 14."), ("stop", "Stop morphine.", "morphine")
    assert not found(patient, stop, ("advise", "Oral morphine 700 mg a day, less a third.", ""))
    assert found(patient, stop, ("advise", "Give morphine 700 mg a day.", ""))
