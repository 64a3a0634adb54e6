"""Servers that are broken, or strict in the ways that their makers document."""

import asyncio
import json
from base64 import b64decode, b64encode

from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import ec

from tests.ehr.test_record_system import connect, signed, smart
from tests.standins.fhir import MRN, NUMBER, OURS, note, refusal, result
from tests.ward import PNEUMONIA, until

OTHER = {"reference": "Patient/p2"}


def page(*resources, **more):
    entries = [{"resource": resource} for resource in resources]
    return web.json_response({"resourceType": "Bundle", "entry": entries, **more})


def binary(id, text, kind="text/plain", **more):
    data = b64encode(text.encode()).decode()
    return {"resourceType": "Binary", "id": id, "contentType": kind, "data": data, **more}


def outcome(severity, code, text):
    details = {"coding": [{"system": "urn:oid:1.2.840.114350.1.13", "code": code}], "text": text}
    issue = {"severity": severity, "code": "processing", "details": details}
    return {"resourceType": "OperationOutcome", "issue": [issue]}


async def refreshed(thread):
    before = len(thread.posts)
    await thread.press("Refresh")
    await thread.settle()
    return "\n".join(post.text for post in thread.posts[before:])


async def test_nothing_of_another_patient_comes_in_by_a_link_or_inside_an_entry(slack, fhir):
    by_number = [{"identifier": {"system": MRN, "value": number}} for number in (NUMBER, "55")]
    results = [
        result("own", 133, subject=by_number[0]),
        result("a", 41, subject=by_number[1]),
        result("b", 42, subject={"reference": "urn:uuid:p2"}),
        result("c", 43, subject=[OURS, OTHER]),
        result("d", 134) | {"contained": [result("inner", 44, subject=OTHER)]},
    ]
    fhir.resources += (
        note("n2", url="Binary/b2"),
        binary("b2", "Gout.", securityContext=OTHER),
    )
    fhir.faults["Observation"] = lambda _: page(*results)
    fhir.faults["Medication"] = lambda _: web.json_response(result("x", 45, name="Lithium level"))
    await connect(slack, fhir)
    thread = await slack.open_case(patient=NUMBER)

    prompt = slack.model.prompts("Opinion")[0]
    assert "133 g/L" in prompt
    for words in ("41 g/L", "42 g/L", "43 g/L", "44 g/L", "Gout", "Lithium"):
        assert words not in prompt
    assert "this patient's were left out: 4" in thread.text
    assert "A linked drug or document was not read" in thread.text


async def test_a_malformed_entry_is_named_and_costs_only_itself(slack, fhir, caplog):
    fhir.resources[0]["name"] = [None, {"given": 7, "family": None}, {"text": "Quen\ud800\0nell"}]
    deep = json.loads('{"extension": [' * 300 + "]}" * 300)
    fhir.resources += (
        result("bad", 41) | {"contained": ["text"], "referenceRange": "wide", "code": 5},
        result("deep", 42) | deep,
        result(None, 43),
    )
    fhir.faults["Condition"] = lambda _: page("text", None, total=10**3000, link="next")
    await connect(slack, fhir)
    asked = await slack.submit_case(PNEUMONIA, patient=NUMBER)
    assert "None" not in asked.text and "nell, born 1958" in asked.text
    thread = await slack.open_case(patient=NUMBER)

    prompt = slack.model.prompts("Opinion")[0]
    assert all(f"{value} g/L" in prompt for value in range(101, 108)) and "Penicillin" in prompt
    assert "Results that are damaged were left out: 2" in thread.text
    assert "Entries that are damaged were left out: 1" in thread.text
    assert "too long" not in thread.text and "000,000" not in thread.text
    assert "nell" not in caplog.text


async def test_paging_follows_relative_links_over_empty_pages_and_stops_at_a_loop(slack, fhir):
    def results(request):
        number = int(request.query.get("page", 0))
        found = [result("far", 133)] if number == 2 else []
        return page(*found, link=[{"relation": "next", "url": f"?page={min(number + 1, 3)}"}])

    fhir.faults["Observation"] = results
    await connect(slack, fhir)
    thread = await slack.open_case(patient=NUMBER)
    assert "133 g/L" in slack.model.prompts("Opinion")[0]
    assert "did not come to an end" in thread.text


async def test_a_server_with_required_and_unknown_parameters_gives_its_record(slack, fhir):
    def results(request):
        if request.query.get("category") == "vital-signs":
            return refusal(403)
        if request.query.get("category") == "social-history":
            return page(result("s", 20, name="Pack years"))
        return None if "category" in request.query else refusal(400)

    twice = note("n2", url="Binary/html")
    twice["content"][0]["attachment"]["contentType"] = "text/html"
    twice["content"].append({"attachment": {"contentType": "text/rtf", "url": "Binary/rtf"}})
    fhir.resources += (
        twice,
        binary("html", "<p>Walks a mile.</p>", "text/html"),
        binary("rtf", r"{\rtf1 Walks a mile.}", "text/rtf"),
    )
    fhir.faults = {
        "Observation": results,
        "AllergyIntolerance": lambda r: refusal(422) if "_count" in r.query else None,
        "MedicationRequest": lambda r: None if "intent" in r.query else refusal(400),
        "DocumentReference": lambda r: None if "category" in r.query else refusal(400),
        "Condition": lambda _: page(outcome("warning", "4101", "Returns no results."), total=0),
        "Procedure": lambda _: page(outcome("error", "1", "The index is down.")),
    }
    await connect(slack, fhir)
    thread = await slack.open_case(patient="447 1902")

    prompt = slack.model.prompts("Opinion")[0]
    assert all(words in prompt for words in ("Penicillin", "Warfarin", "107 g/L", "Pack years"))
    assert prompt.count("Walks a mile") == 1
    assert "Results were read only in part" in thread.text
    assert "Procedures were not read" in thread.text and "no results" not in thread.text


async def test_sign_in_names_each_resource_and_outlasts_a_form_that_gave_up(
    slack, fhir, monkeypatch
):
    offered = ["system/Patient.read", "system/Condition.read", "system/Account.read"]
    fhir.configuration = {"capabilities": ["permission-v1"], "scopes_supported": offered}
    slow = asyncio.Event()
    fhir.faults["token"] = slow.wait
    await connect(slack, fhir, **smart(fhir, ec.generate_private_key(ec.SECP384R1())))
    with monkeypatch.context() as patch:
        patch.setattr("mdt.bot.handlers.opening.FORM_TIMEOUT", 0.2)
        assert "took over" in (await slack.submit_case(PNEUMONIA, patient=NUMBER)).errors["patient"]
    slow.set()

    assert "Marisol" in (await slack.submit_case(PNEUMONIA, patient=NUMBER)).text
    assert [each["scope"].split() for each in fhir.assertions] == [offered[:2]]


async def test_a_look_up_does_not_wait_for_a_slow_fetch(slack, fhir):
    held = asyncio.Event()

    async def slow(_):
        await held.wait()

    kinds = "AllergyIntolerance Condition MedicationRequest MedicationStatement Procedure"
    kinds += " Observation DiagnosticReport DocumentReference"
    fhir.faults = dict.fromkeys(kinds.split(), slow)
    await connect(slack, fhir)
    await slack.open_case(patient=NUMBER, settle=False)
    await until(lambda: sum(r.match_info["kind"] != "Patient" for r in fhir.requests) == 8)
    asked = await slack.submit_case(PNEUMONIA, patient=NUMBER)
    held.set()
    assert not asked.errors


async def test_refresh_brings_a_document_that_failed_a_death_and_word_of_a_change(slack, fhir):
    fhir.faults["Binary"] = lambda _: refusal(403)
    await connect(slack, fhir)
    thread = await slack.open_case(patient=NUMBER)
    assert "has nothing new" in await refreshed(thread)

    fhir.faults = {}
    assert "was read" in await refreshed(thread)
    assert "adenocarcinoma" in (await thread.press("What the panel saw")).text
    assert "has nothing new" in await refreshed(thread)

    fhir.resources[0]["deceasedBoolean"] = True
    assert "replaces what was read" in await refreshed(thread)

    del fhir.resources[1]
    fhir.faults["Observation"] = lambda _: refusal(403)
    assert "have changed or gone: 1" in await refreshed(thread)


async def test_a_server_that_takes_plain_notes_and_drops_identifiers_gets_one(slack, fhir):
    async def only_plain(request):
        sent = await request.json() if request.method == "POST" else None
        if sent and (len(sent["content"]) > 1 or "author" in sent or "context" not in sent):
            return refusal(422)
        return None

    def forgetful():
        del fhir.resources[-1]["identifier"]
        return refusal(504)

    await connect(slack, fhir, fhir_filing=True)
    thread = await slack.open_case(patient=NUMBER)
    fhir.faults["DocumentReference"], fhir.after_create = only_plain, forgetful
    await signed(thread)

    [filed] = fhir.filed
    assert b"Dr Okafor" in b64decode(filed["content"][0]["attachment"]["data"])
    assert "is filed" in thread.text and "has nothing new" in await refreshed(thread)


async def test_a_record_that_has_been_replaced_is_not_filed_after_its_successor(slack, fhir):
    await connect(slack, fhir, fhir_filing=True)
    thread = await slack.open_case(patient=NUMBER)
    fhir.faults["DocumentReference"] = lambda r: refusal(403) if r.method == "POST" else None
    await signed(thread)
    await thread.say("@MDT reconsider")
    await thread.settle()
    await signed(thread)

    fhir.faults = {}
    await thread.press("File it again")
    await thread.settle()
    assert len(fhir.filed) == 1
    assert not any("File it again" in post.buttons for post in thread.posts)
