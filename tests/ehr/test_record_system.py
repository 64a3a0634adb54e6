import asyncio
from base64 import b64decode
from pathlib import Path

import jwt
import pytest
from aiohttp import web
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from fhir.resources.R4B.documentreference import DocumentReference

from mdt.ehr.fetch import Fetch
from mdt.ehr.reading import read_fetch
from tests.standins.chat import CLINIC, DR_OKAFOR, WARD
from tests.standins.fhir import (
    CLIENT,
    NUMBER,
    TOKEN,
    FhirStandIn,
    note,
    patient,
    refusal,
    result,
    small_record,
)
from tests.standins.model import steps
from tests.ward import PNEUMONIA, YES, Thread, until


async def connect(ward, fhir, **more):
    await ward.start(**fhir.settings | more, fhir_channels=[f"{ward.chat.name}:{WARD}"])


async def signed(thread):
    await thread.press("Sign", decision="Accept")
    await thread.settle()


async def test_a_record_number_becomes_a_case_and_a_filed_document(ward, fhir):
    ward.model.script["Decision"] = {"plan": steps(start="Amoxicillin 1 g three times a day")}
    await connect(ward, fhir, fhir_filing=True)

    asked = await ward.submit_case(PNEUMONIA, patient=NUMBER, files={"ecg.txt": b"Sinus rhythm."})
    assert "Marisol Quennell, born 1958-03-14" in asked.text
    assert asked.fields["background"] == PNEUMONIA
    assert not ward.chat.posts(WARD)
    assert [request.match_info["kind"] for request in fhir.requests] == ["Patient"]

    await ward.chat.submit(DR_OKAFOR, asked, YES)
    [root] = await until(lambda: ward.chat.posts(WARD))
    await ward.settle()
    thread, prompt = Thread(ward, WARD, root.id, 1), ward.model.prompts("Opinion")[0]
    for words in ("Warfarin 5 mg", "adenocarcinoma", "Sinus rhythm", *map(str, range(101, 108))):
        assert words in prompt
    for words in ("Quennell", "1958", NUMBER):
        assert words not in "".join(ward.model.prompts())
    assert "Marisol" not in thread.text
    assert "Held for your decision" in thread.reply.text

    await signed(thread)
    [filed] = fhir.filed
    DocumentReference.model_validate(filed)
    assert filed["subject"] == {"reference": "Patient/p1"}
    assert "Signed decision" in b64decode(filed["content"][0]["attachment"]["data"]).decode()
    assert "is filed in the record system" in thread.text
    audited = [row["what"] for row in await ward.app.audit.latest(None, 100)]
    assert sum(what.startswith("looked up a patient") for what in audited) == 2


async def test_only_the_listed_channels_may_use_it(slack, fhir):
    assert "patient" not in (await slack.chat.command(DR_OKAFOR, WARD, "new-case")).fields
    await connect(slack, fhir)
    assert "patient" not in (await slack.chat.command(DR_OKAFOR, CLINIC, "new-case")).fields

    form = await slack.chat.command(DR_OKAFOR, WARD, "new-case")
    await slack.start(fhir_channels=[])
    shown = await slack.chat.submit(DR_OKAFOR, form, {"background": PNEUMONIA, "patient": NUMBER})
    assert "may not use" in shown.errors["patient"]
    assert not fhir.requests


async def test_a_look_up_that_fails_is_named_in_the_form_and_opens_nothing(
    slack, fhir, monkeypatch
):
    async def refused(number=NUMBER):
        return (await slack.submit_case(PNEUMONIA, patient=number)).errors["patient"]

    merged = patient("p4", "77") | {"link": [{"type": "replaced-by"}]}
    fhir.resources += patient("p2", "55"), patient("p3", "55"), merged
    await connect(slack, fhir)
    assert "No patient" in await refused("123")
    assert "No patient" in await refused(f"123,{NUMBER}")
    assert "More than one" in await refused("55")
    assert "merged" in await refused("77")

    fhir.faults["Patient"] = lambda r: web.json_response(fhir.bundle(r, [patient("p2", "55")]))
    assert "No patient" in await refused()
    fhir.faults["Patient"] = lambda _: refusal(429, **{"Retry-After": "600"})
    assert "too many requests" in await refused()
    fhir.faults["Patient"] = lambda _: web.Response(text="<html>Sign in</html>")
    assert "other than FHIR" in await refused()
    fhir.faults["Patient"] = lambda _: refusal(403)
    assert "Quennell" not in (said := await refused()) and "(403)" in said
    monkeypatch.setattr("mdt.bot.handlers.opening.FORM_TIMEOUT", 0.05)
    fhir.faults["Patient"] = lambda _: asyncio.sleep(60)
    assert "took over" in await refused()
    assert not slack.chat.posts(WARD)


async def test_a_changed_number_is_confirmed_again_and_no_means_no(slack, fhir):
    fhir.resources.append(patient("p2", "55", "Tobias", "Ferrand"))
    await connect(slack, fhir)
    asked = await slack.submit_case("Unresponsive, BP 60/30.", patient="447 1902")
    assert "may be an emergency" in asked.text

    declined = await slack.chat.submit(DR_OKAFOR, asked, {"confirm": "No"})
    assert "Correct the record number" in declined.errors["patient"]
    other = await slack.chat.submit(DR_OKAFOR, asked, YES | {"patient": "55"})
    assert "Tobias Ferrand" in other.text
    assert not slack.chat.posts(WARD)


async def test_what_is_refused_cut_or_someone_elses_is_named_in_thread_and_prompt(slack, fhir):
    def with_a_stranger(request):
        stranger = result("x", 47, subject={"reference": "Patient/p2"})
        page = fhir.bundle(request, [result("y", 133), stranger, result("z", 88, "2001-01-01")])
        link = {"relation": "next", "url": f"{elsewhere.url}/Observation"}
        return web.json_response(page | {"link": [link]})

    async with FhirStandIn().serving() as elsewhere:
        fhir.resources.append(note("n2", url=f"{elsewhere.url}/Binary/b9"))
        fhir.faults = {
            "AllergyIntolerance": lambda _: refusal(403),
            "Observation": with_a_stranger,
            "Condition": lambda _: web.Response(status=302, headers={"Location": elsewhere.url}),
            "Procedure": lambda r: web.json_response(fhir.bundle(r, []) | {"total": 9}),
        }
        await connect(slack, fhir)
        thread = await slack.open_case(patient=NUMBER)

    prompt = slack.model.prompts("Opinion")[0]
    for told in (thread.text, prompt):
        assert "Allergies were not read" in told
        assert "Problems were not read" in told
        assert "counts more than the 0 that it gave" in told
        assert "Results were read only in part" in told and "another host" in told
        assert "not marked as this patient's were left out: 1" in told
        assert "10 years before the newest were left out: 1" in told
    assert "133 g/L" in prompt and "47 g/L" not in prompt and "88 g/L" not in prompt
    assert not elsewhere.requests


async def test_a_part_past_its_limit_is_cut_and_named(slack, fhir, monkeypatch):
    monkeypatch.setattr("mdt.ehr.searches.MAX_RESOURCES", 5)
    await connect(slack, fhir)
    assert "Results were read only in part (5)" in (await slack.open_case(patient=NUMBER)).text


def test_a_record_too_long_for_the_readers_loses_old_notes_and_keeps_its_allergies():
    old = [note(f"old{n}", "Slept well. " * 350_000, day="2020-01-01") for n in range(2)]
    document = read_fetch(Fetch([*small_record(), *old]))

    assert "older results and notes were left out" in document.gaps[0]
    assert all(words in document.text for words in ("Penicillin", "adenocarcinoma", "107 g/L"))


async def test_a_busy_server_is_tried_again_and_a_strict_one_is_asked_by_category(slack, fhir):
    busy = [refusal(429, **{"Retry-After": "0"}), refusal(503)]
    fhir.faults["AllergyIntolerance"] = lambda _: busy.pop() if busy else None
    fhir.faults["Observation"] = lambda r: None if "category" in r.query else refusal(400)
    await connect(slack, fhir)
    thread = await slack.open_case(patient=NUMBER)

    assert "do not take it" not in thread.text and "kinds other than these" in thread.text
    assert "Penicillin" in (prompt := slack.model.prompts("Opinion")[0])
    assert prompt.count("Haemoglobin: 107") == 1


async def test_refresh_adds_what_is_new_and_replaces_what_has_changed(slack, fhir):
    async def refreshed():
        await thread.press("Refresh")
        await thread.settle()
        if "Reconsider" in thread.status.buttons:
            await thread.press("Reconsider")
            await thread.settle()
        return slack.model.prompts("Opinion")[-1]

    fhir.faults["Patient"] = lambda request: refusal(403) if request.match_info["id"] else None
    await connect(slack, fhir)
    thread = await slack.open_case(patient=NUMBER)
    assert "The record system was not read" in thread.text
    assert "could not be read" in slack.model.prompts("Opinion")[0]

    fhir.faults = {}
    assert "107 g/L" in await refreshed()
    await refreshed()
    assert "has nothing new" in thread.text
    assert len(thread.replies) == 2

    fhir.resources.append(result("new", 64))
    prompt = await refreshed()
    assert prompt.count("Haemoglobin: 64") == prompt.count("Haemoglobin: 107") == 1

    fhir.resources[-1] = result("new", 64) | {"status": "entered-in-error"}
    prompt = await refreshed()
    assert "64 g/L" not in prompt and prompt.count("Haemoglobin: 107") == 1
    assert "replaces what was read before" in thread.text

    fhir.resources[0] = patient(number="another")
    await refreshed()
    assert "no longer leads to the patient" in thread.text


async def test_a_correction_fetched_during_a_round_is_in_its_reply(slack, fhir):
    await connect(slack, fhir)
    thread, pause = await slack.open_paused("Decision", patient=NUMBER)
    fhir.resources[-1] = result("o6", 125)
    await asyncio.gather(thread.press("Refresh"), thread.press("Refresh"))
    await until(lambda: "has nothing new" in thread.text)
    pause.release()
    await thread.settle()

    prompt = slack.model.prompts("Decision")[-1]
    assert len(thread.replies) == 1
    assert prompt.count("Haemoglobin: 125") == 1 and "107 g/L" not in prompt


async def test_filing_is_off_by_default(slack, fhir):
    await connect(slack, fhir)
    await signed(await slack.open_case(patient=NUMBER))
    assert not fhir.filed


async def test_a_record_is_filed_once_when_the_answer_is_lost_or_the_bot_restarts(slack, fhir):
    await connect(slack, fhir, fhir_filing=True)
    thread = await slack.open_case(patient=NUMBER)
    fhir.after_create = lambda: refusal(504)

    await thread.press("Sign", decision="Accept")
    await until(lambda: fhir.filed)
    await slack.start()
    await until(lambda: "is filed" in thread.text)
    assert len(fhir.filed) == 1

    await thread.press("Refresh")
    await until(lambda: "has nothing new" in thread.text)


async def test_a_refused_filing_tells_the_signer_and_a_later_record_replaces_it(slack, fhir):
    await connect(slack, fhir, fhir_filing=True)
    thread = await slack.open_case(patient=NUMBER)
    fhir.faults["DocumentReference"] = lambda r: refusal(403) if r.method == "POST" else None
    await signed(thread)
    assert thread.posts[-1].mentions == (DR_OKAFOR.id,)
    assert "may not have been filed" in thread.text

    fhir.faults = {}
    await thread.press("File it again")
    await thread.settle()
    await thread.say("@MDT reconsider")
    await thread.settle()
    await signed(thread)
    first, second = fhir.filed
    assert second["relatesTo"][0]["target"]["reference"] == f"DocumentReference/{first['id']}"


def public(key):
    return jwt.Key.load(
        key.public_key(), "RS384" if isinstance(key, rsa.RSAPrivateKey) else "ES384"
    )


def smart(fhir, key):
    Path("key.pem").write_bytes(
        key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    )
    fhir.public_key, fhir.tokens = public(key), {}
    own = {"fhir_client_id": CLIENT, "fhir_key_file": "key.pem", "fhir_key_id": "k1"}
    return own | {"fhir_token": None}


@pytest.mark.parametrize(
    "new_key",
    [
        lambda: rsa.generate_private_key(65537, 2048),
        lambda: ec.generate_private_key(ec.SECP384R1()),
    ],
    ids=["RS384", "ES384"],
)
async def test_smart_signs_in_once_and_again_when_the_token_ends(slack, fhir, new_key):
    await connect(slack, fhir, **smart(fhir, new_key()))
    thread = await slack.open_case(patient=NUMBER)
    assert "Penicillin" in slack.model.prompts("Opinion")[0]
    [assertion] = fhir.assertions
    assert "system/Binary.rs" in assertion["scope"] and "*" not in assertion["scope"]

    def between_pages(request):
        if request.query.get("_offset") == "3":
            fhir.tokens = {}

    fhir.faults["Observation"] = between_pages
    await thread.press("Refresh")
    await thread.settle()
    assert "has nothing new" in thread.text and "⚠️" not in thread.text
    assert len(fhir.assertions) == 2

    fhir.tokens, fhir.public_key = {}, public(new_key())
    assert (
        "refused the sign-in" in (await slack.submit_case("?!a", patient=NUMBER)).errors["patient"]
    )


async def test_the_terminal_asks_before_it_attaches_and_the_doctor_signs_in(mdt, model, fhir):
    Path("case.txt").write_text(PNEUMONIA)
    site = {"MDT_FHIR_URL": fhir.url, "MDT_FHIR_TOKEN": TOKEN}
    consult = "consult", "case.txt", "--patient", NUMBER

    declined = await mdt(*consult, stdin="n\n", **site)
    assert declined.code and "Marisol Quennell, born 1958-03-14" in declined.err
    assert not model.requests
    assert (await mdt(*consult, "--yes", "--json", **site)).json["status"] == "agreed"
    assert "Penicillin" in model.prompts("Opinion")[0]

    fhir.faults = {
        "metadata": lambda r: web.json_response(fhir.bundle(r, [])),
        "AllergyIntolerance": lambda _: refusal(403),
    }
    assert "may not read: Allergies." in (await mdt("doctor", "--json", **site)).out
    found = (await mdt("doctor", "--json", **site | {"MDT_FHIR_TOKEN": "a-wrong-one"})).out
    assert "refused the request (401)" in found and "a-wrong-one" not in found
