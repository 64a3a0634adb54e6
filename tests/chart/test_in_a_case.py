"""The panel and the rules work from the patient's latest facts, however those arrive."""

import asyncio
import json
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdt.bot.handlers.context import Caller
from mdt.bot.handlers.opening import opening_events
from mdt.bot.handlers.referral import Referral
from mdt.case import events as e
from mdt.case.config import CaseConfig
from mdt.case.fold import fold
from mdt.case.values import Person, Place, Record, UserText, now
from mdt.chart.build import chart_of
from mdt.orchestrator.protocols.rounds import tally
from mdt.safety import redact
from mdt.safety.plans import drug_history
from tests.standins.chat import DR_LIND
from tests.standins.model import error, steps

DIABETES = "A 67-year-old with type 2 diabetes, HbA1c 70."
METFORMIN = {"plan": steps(start="Start metformin 1 g twice daily.")}
ALERT = "may be an emergency"


def ago(days):
    return now().date() - timedelta(days)


def case_block(ward):
    return ward.model.prompts("Review")[-1].partition("</case>")[0]


def bundle(*results):
    patient = {"resourceType": "Patient", "id": "p", "gender": "female", "birthDate": "1955-03-12"}
    observations = [
        {
            "resourceType": "Observation",
            "status": "final",
            "subject": {"reference": "Patient/p"},
            "code": {"text": name},
            "effectiveDateTime": str(day),
            "valueQuantity": {"value": value, "unit": unit},
        }
        for day, egfr, potassium in results
        for name, value, unit in [("eGFR", egfr, "mL/min"), ("Potassium", potassium, "mmol/L")]
    ]
    entries = [{"resource": resource} for resource in (patient, *observations)]
    return json.dumps({"resourceType": "Bundle", "type": "collection", "entry": entries}).encode()


def table(*results):
    rows = (f"{day},eGFR,{egfr}\n{day},Potassium,{potassium}" for day, egfr, potassium in results)
    return "\n".join(["date,test,value", *rows]).encode()


async def test_every_prompt_says_which_day_today_is(slack):
    await slack.open_case(f"Stent placed {ago(53):%d %B %Y}. Can we stop the ticagrelor now?")

    for prompt in slack.model.prompts():
        assert "Today is [DAY 0]." in prompt
        assert "Stent placed [DAY -53]." in prompt


async def test_a_case_that_is_reopened_weeks_later_knows_how_long_it_has_been(slack, monkeypatch):
    thread = await slack.open_case(f"Stent placed {ago(53):%d %B %Y}. Can we stop the ticagrelor?")
    monkeypatch.setattr("mdt.orchestrator.case_block.now", lambda: now() + timedelta(21))
    await thread.say("@MDT reconsider")
    await thread.settle()

    assert "Today is [DAY +21]." in case_block(slack)
    assert "opened on [DAY 0], 21 day(s) ago" in case_block(slack)


@pytest.mark.parametrize(("name", "make"), [("chart.json", bundle), ("labs.csv", table)])
@pytest.mark.parametrize("newest_first", [True, False])
@pytest.mark.parametrize("worse", [True, False])
async def test_the_latest_result_by_date_counts(slack, name, make, newest_first, worse):
    slack.model.script["Decision"] = METFORMIN
    values = [(18, 7.1), (75, 4.1)] if worse else [(75, 4.1), (18, 7.1)]
    results = [(ago(1), *values[0]), (ago(8), *values[1])]
    data = make(*(results if newest_first else reversed(results)))
    thread = await slack.open_case(DIABETES, files={name: data})

    assert (ALERT in thread.text) == worse
    assert ("lactic acidosis" in thread.reply.text) == worse


async def test_a_newer_file_beats_an_older_message(slack):
    slack.model.script["Decision"] = METFORMIN
    thread = await slack.open_case(DIABETES)
    await thread.say("eGFR 80")
    await thread.say("New bloods attached", files={"bloods.txt": b"eGFR 15"})
    await thread.settle()

    assert "New facts conflict" in thread.reply.text
    await thread.press("Reconsider")
    await thread.settle()
    assert case_block(slack).index("eGFR 80") < case_block(slack).index("bloods\neGFR 15")


async def test_a_message_that_is_recovered_late_keeps_its_place(slack):
    slack.model.script["Decision"] = METFORMIN
    thread = await slack.open_case(DIABETES)
    slack.chat.online = False
    await thread.say("eGFR 80")
    slack.chat.online = True
    await thread.say("eGFR 15")
    await slack.start()
    await thread.settle()

    assert "New facts conflict" in thread.reply.text
    await thread.press("Reconsider")
    await thread.settle()
    assert case_block(slack).index("eGFR 80") < case_block(slack).index("eGFR 15")


async def test_facts_that_no_date_settles_are_both_shown_and_the_worse_is_heeded(slack):
    slack.model.script["Decision"] = METFORMIN
    thread = await slack.open_case(DIABETES, files={"a.txt": b"eGFR 15", "b.txt": b"eGFR 80"})

    assert "egfr: 80 mL/min (undated) or 15 mL/min (undated)" in case_block(slack)
    assert "lactic acidosis" in thread.reply.text


@pytest.mark.parametrize(
    ("background", "news"),
    [
        ("A 29-year-old, 34 weeks pregnant, with heartburn.", "Now has a headache, BP 152/102"),
        ("A 3-week-old baby with a sticky eye.", "Temp now 38.4"),
        ("A 60-year-old, day 8 after chemotherapy, sore mouth.", "Temp now 38.6"),
    ],
)
async def test_an_alert_reads_the_new_fact_with_the_rest(slack, background, news):
    thread = await slack.open_case(background)
    assert ALERT not in thread.text
    await thread.say(news)
    await thread.settle()

    assert ALERT in thread.text


async def test_an_alert_reads_the_new_fact_with_a_long_record_too(slack):
    letter = "Day 8 after chemotherapy.\n" + "She walks her dog daily and sleeps well.\n" * 600
    thread = await slack.open_case("A 60-year-old.", files={"letter.txt": letter.encode()})
    await thread.say("Temp now 38.6")
    await thread.settle()

    assert thread.text.count(ALERT) == 1


async def test_a_birth_date_gives_the_rules_an_age(slack):
    slack.model.script["Decision"] = {"plan": steps(start="Give codeine 30 mg.")}
    thread = await slack.open_case(f"DOB {ago(3 * 365 + 200):%d %B %Y}. Fever and earache.")

    assert "[AGE 3 ON DAY 0]" in case_block(slack)
    assert "Codeine at this age" in thread.reply.text


async def test_a_message_during_a_download_shares_no_placeholder(slack):
    channel = slack.app.channels["slack"]
    download, started, go = channel.download, asyncio.Event(), asyncio.Event()

    async def slow(place, upload):
        started.set()
        await go.wait()
        return await download(place, upload)

    channel.download = slow
    letter = f"Mrs Ann Whitfield had her hip replaced on {ago(63):%d %B %Y}.".encode()
    thread = await slack.open_case("See the letter.", settle=False, files={"letter.txt": letter})
    await started.wait()
    await thread.say(f"Her husband Mr John Okonkwo says the leg swelled on {ago(7):%d %B %Y}.")
    go.set()
    await thread.settle()

    for placeholder in ("[NAME 1]", "[NAME 2]", "[DAY -63]", "[DAY -7]"):
        assert case_block(slack).count(placeholder) == 1


def test_a_date_with_no_year_or_no_day_spoils_no_interval():
    near = ago(200).replace(year=2021, day=22)
    text = f"Last dose {near:%d/%m/%Y}. Ring dilated 11/{near:%m}."
    assert redact(text) == "Last dose [DAY 0]. Ring dilated [DAY -11]."
    assert redact("Since March 2020. Seen 2 May 2020.") == "Since [ABOUT DAY 0]. Seen [DAY +48]."


async def test_a_file_name_reaches_the_prompt_without_its_identifiers(slack):
    await slack.open_case(files={"Okonkwo_John_4471902_CT_chest.txt": b"Clear lungs."})

    assert "CT chest\nClear lungs." in case_block(slack)
    assert not {"okonkwo", "john", "4471902"} & set(case_block(slack).lower().split())


@pytest.mark.parametrize(
    "text",
    [
        "Different patient: 54F with a painful knee.",
        "Mrs Olive Tranter, 81, MRN 5520981, has a painful knee.",
    ],
)
async def test_a_message_about_another_patient_waits_for_its_writer(ward, text):
    thread = await ward.open_case("Mr Alan Whitfield, 67, MRN 4471902, has a cough and fever.")
    await thread.say(f"@MDT {text}")
    await thread.say("@MDT reconsider")
    await thread.settle()
    assert "another patient" in thread.text
    assert not any("knee" in prompt for prompt in ward.model.prompts())

    assert "Only Dr Okafor" in (await thread.press("It is this patient", by=DR_LIND)).text
    await thread.press("It is this patient")
    await thread.say("@MDT reconsider")
    await thread.settle()
    assert "knee" in case_block(ward)


async def test_a_vote_is_not_the_patients_medicine(slack):
    slack.model.script["Decision"] = {"plan": steps(start="Start apixaban 5 mg twice daily.")}
    thread = await slack.open_case("A 70-year-old with new atrial fibrillation.")
    await thread.press("Vote", position="own", why="I would give enoxaparin rather than apixaban")
    await thread.settle()

    assert "two anticoagulants" not in thread.text
    assert "not yet seen" not in thread.status.text
    assert "I would give enoxaparin" in case_block(slack)


async def test_a_deleted_message_leaves_nothing_in_the_lesson(slack):
    slack.model.script["Decision"] = lambda asked: {
        "reasons": "HIV positive, so PCP." if "HIV" in asked.prompt else "Plain."
    }
    thread = await slack.open_case()
    message = await thread.say("HIV positive, CD4 40")
    await thread.say("@MDT reconsider")
    await thread.settle()
    await thread.react("✅")
    await thread.press("A result")
    await thread.settle()
    assert "HIV" in str(await slack.app.lessons.latest(None, 5))

    await thread.delete(message)
    await thread.settle()
    [lesson] = await slack.app.lessons.latest(None, 5)
    assert "HIV" not in lesson.model_dump_json()


async def test_reconsidering_leaves_the_first_round_as_it_was(slack):
    slack.model.script["Triage"] = lambda _: error(400)
    thread = await slack.open_case()
    before = await slack.app.log.load(thread.number)
    seats = [{"specialty": s, "reason": "x"} for s in ("neurology", "pathology", "urology")]
    slack.model.script["Triage"] = {"specialists": seats}
    await thread.say("@MDT reconsider")
    await thread.settle()

    after = await slack.app.log.load(thread.number)
    assert tally(after, after.rounds[0]) == tally(before, before.rounds[0])
    assert "Urology" in thread.status.text


GERMAN = "Patientin mit Fieber und Husten. Verträgt keine Betalaktame, damals Kreislaufschock."


def reading(quote, **more):
    fact = {"quote": quote, "kind": "allergy", "name": "penicillin", "value": ""}
    return {"facts": [fact | {"status": "current"} | more]}


@pytest.mark.parametrize(("quote", "held"), [("keine Betalaktame", True), ("Penicillin", False)])
async def test_the_second_readers_fact_counts_only_with_its_quotation(slack, quote, held):
    slack.model.script["Facts"] = reading(quote)
    plan = [{"action": "start", "text": "Antibiose mit 1 g beginnen.", "drug": "amoxicillin"}]
    slack.model.script["Decision"] = {"plan": plan}
    thread = await slack.open_case(GERMAN)

    assert ("Held for your decision" in thread.reply.text) == held
    assert "not in English" in thread.reply.text


@pytest.mark.parametrize("answer", [reading("penicillin", status="ended"), lambda _: error(400)])
async def test_the_second_reader_removes_no_warning_and_is_not_needed(slack, answer):
    slack.model.script["Facts"] = answer
    slack.model.script["Decision"] = {"plan": steps(start="Give amoxicillin 500 mg.")}
    thread = await slack.open_case("A cough. Anaphylaxis to penicillin.")

    assert "Held for your decision" in thread.reply.text
    assert "not in English" not in thread.reply.text


async def test_the_second_reader_alerts_on_a_later_message(slack):
    thread = await slack.open_case()
    slack.model.script["Facts"] = {"urgency": "emergency", "emergency": "Emorragia cerebrale"}
    await thread.say("TC cranio: sanguinamento, coscienza alterata.")
    await thread.settle()

    assert thread.text.count(ALERT) == 1
    assert "Emorragia cerebrale" in thread.text
    assert "<new>TC cranio" in slack.model.prompts("Facts")[-1]


def test_the_chart_is_the_same_in_whatever_order_things_arrive():
    by, start = Person(id="U1", name="Dr Okafor"), now()
    config = CaseConfig(version=2, pool=(), room=10_000)
    caller = Caller(by, Place(platform="terminal", channel="local"))
    opening = opening_events(caller, Referral("A 67-year-old on warfarin. K 4.1"), config)
    texts = ["eGFR 80", "K 6.9", "Warfarin stopped.", "Allergic to penicillin", "eGFR 15", "K 4.4"]
    texts += ["Started apixaban 5 mg BD", f"K 5.2 on {ago(3):%d %B %Y}", ""]

    def posted(number, version, text):
        return e.MessagePosted(
            by=by,
            message=f"m{number}",
            version=version,
            text=UserText(raw=text, clean=text),
            written=start + timedelta(minutes=number + 1),
            uploads=[e.Upload(name="labs.txt", ref=f"f{number}")] if number % 3 == 0 else [],
        )

    def facts(deliveries):
        log, versions = list(opening), {}
        for event in deliveries:
            if isinstance(event, e.MessagePosted):
                if event.version < versions.get(event.message, 0):
                    continue  # As the handler does with an edit that comes late.
                versions[event.message] = event.version
            log.append(event)
        chart = chart_of(fold(1, log))
        results = [*chart.latest("potassium"), *chart.latest("egfr")]
        found = [*results, *(fact for part in drug_history(chart) for fact in part)]
        return [(s.id, s.text) for s in chart.sources], [(f.code, f.value, f.time) for f in found]

    @settings(max_examples=40)
    @given(
        st.lists(st.lists(st.sampled_from(texts), min_size=1, max_size=2), max_size=6), st.data()
    )
    def holds(messages, data):
        events = [posted(n, v, t) for n, edits in enumerate(messages) for v, t in enumerate(edits)]
        for number in range(0, len(messages), 3):
            text = data.draw(st.sampled_from(texts[:-1]))
            record = Record(name="labs.txt", text=UserText(raw=text, clean=text))
            events.append(e.Read(ref=f"f{number}", record=record))
        twice = data.draw(st.lists(st.sampled_from(events), max_size=3)) if events else []
        assert facts(data.draw(st.permutations(events + twice))) == facts(events)

    holds()
