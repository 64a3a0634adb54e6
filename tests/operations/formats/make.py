"""Writes a sample of today's stored format: python -m tests.operations.formats.make

Run it once for each new format. A sample is never made again once its format has been released:
test_formats.py shows that later versions can still read it.
"""

import asyncio
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from mdt.kb.documents import Document, Documents
from mdt.store.database import FORMATS
from tests.meetings.room import (
    ACTION,
    CUT_OFF,
    HOUR,
    MONDAY,
    THURSDAY,
    WITHOUT_HISTOLOGY,
    Room,
)
from tests.standins.chat import ADMIN, DR_LIND, DR_OKAFOR, WARD
from tests.standins.fhir import NUMBER, FhirStandIn, refusal
from tests.standins.loopback import free_port
from tests.standins.model import ModelStandIn, cited, differential, error, every_sentence
from tests.standins.slack_chat import SlackChat
from tests.ward import OPTIONS, Ward

GUIDELINE = Document(name="chest.md", origin="chest.md", passages=["Pneumonia: treat for 5 days."])


async def rounds(ward):
    """Case 1: clinicians join in, sign, and mark it correct."""
    ward.model.script["Opinion"] = {"requests": [{"tool": "guidelines", "query": "pneumonia"}]}
    ward.model.script["Decision"] = {"plan": "Amoxicillin 500 mg three times a day."}
    background = "Mrs Ann Lee, 67, has a cough and crushing chest pain. BP 70/40."
    thread = await ward.open_case(background, files={"bloods.txt": b"CRP 140 mg/L"})
    await thread.delete(await thread.say("That was another patient."))
    for words in ("@MDT ask the pharmacist which dose?", "@MDT add cardiology", "@MDT reconsider"):
        await thread.say(words)
        await thread.settle()
    await thread.press("Vote", by=DR_LIND, position="1")
    await thread.say("She is allergic to penicillin.")
    await thread.press("Sign", decision="Amend", note="Doxycycline instead.", unseen="yes")
    await thread.react("✅", by=DR_LIND)
    await thread.react("✅", by=DR_LIND, added=False)
    await thread.react("✅")
    await thread.press(next(iter(thread.posts[-1].buttons)))
    await thread.press("Record (Word)")


async def report(ward):
    """Case 2: a wrong reply, whose lesson is retracted and then learned afresh."""
    thread = await ward.open_case(options=OPTIONS, protocol="report")
    await thread.press("❌ Incorrect", answer="C")
    await thread.settle()
    await thread.press("Retract")
    await thread.press("❌ Incorrect", answer="B", why="The culture grew Mycoplasma.")


async def workup(ward):
    """Case 3: it waits for its second test's result."""
    ward.model.script["Differential"] = differential(Pneumonia=55, Embolism=45)
    ward.model.script["Choice"] = {"tests": ["Chest X-ray"]}
    thread = await ward.open_case(protocol="workup")
    ward.model.script["Choice"] = {"tests": ["D-dimer"]}
    await thread.say("The chest X-ray is clear.")


async def troubled(ward):
    """Case 4: a prompt that is too long, a failure, a retry, a wait for votes, and a stop."""
    await ward.start(defaults={"vote_wait": 0.05})
    ward.model.script["Opinion"] = lambda _: error(413)
    thread = await ward.open_case(files={"notes.txt": b"No change overnight. " * 200})
    del ward.model.script["Opinion"]
    await thread.press("Retry")
    await thread.settle()
    await ward.chat.command(ADMIN, WARD, "pause")
    await thread.say("@MDT reconsider")
    await thread.settle()
    await thread.say("@MDT stop")
    await ward.chat.command(ADMIN, WARD, "resume")


async def erased(ward):
    """Case 5: a tombstone."""
    thread = await ward.open_case()
    form = await ward.chat.command(ADMIN, WARD, f"erase {thread.number}")
    await ward.chat.submit(ADMIN, form, {"number": str(thread.number)})


async def corrected(ward):
    """Case 6: an alert that is dismissed, one that is corrected, and masking that is corrected."""
    thread = await ward.open_case("A 67-year-old from Leeds has a cough.")
    await thread.say("Potassium 7.4 mmol/L.")
    await thread.settle()
    await thread.press("Dismiss")
    slip = await thread.say("Now BP 70/40.")
    await thread.settle()
    await thread.edit(slip, "Now BP 170/90.")
    await thread.settle()
    form = await ward.chat.press(
        DR_OKAFOR, await thread.press("What the panel saw"), "Correct the masking"
    )
    await ward.chat.submit(DR_OKAFOR, form, {"words": "cough", "change": "mask"})


async def met(ward):
    """Cases 7 and 8: a meeting decides one and defers the other. The next one is cancelled."""
    room = Room(ward)
    meeting = await room.make()
    decided, deferred = [await room.refer(meeting, WITHOUT_HISTOLOGY) for _ in range(2)]
    await deferred.press("Take off the list")
    await room.submit(meeting, "Add cases", cases=str(deferred.number))
    await room.more(meeting, "Move or change", time="15:00")
    for moment in (CUT_OFF - HOUR, THURSDAY):
        await room.clock(moment)
    await room.submit(meeting, "I'm here", specialty="Oncology")
    await room.submit(
        meeting, "Decide next", **ACTION, **{"owner-1": DR_LIND.id, "due-1": ACTION["due-2"]}
    )
    await room.submit(meeting, "Decide next", decision="Defer", note="No histology.")
    await room.submit(meeting, "End the meeting")
    await meeting.press("Minutes (Word)")
    await room.clock(MONDAY)
    await decided.press("Done")
    await room.more(room.meetings()[1], "Cancel it")


async def fetched(ward):
    """Case 9: from the record system, with a brief, a refresh, and a filing that fails at first."""
    async with FhirStandIn().serving() as fhir:
        await ward.start(**fhir.settings, fhir_channels=[f"slack:{WARD}"], fhir_filing=True)
        ward.model.script["Abstract"] = every_sentence
        ward.model.script["Synopsis"] = lambda asked: {
            "summary": [cited(asked, "Cancer.", "Biopsy")]
        }
        thread = await ward.open_case(patient=NUMBER)
        await thread.press("Refresh")
        fhir.faults["DocumentReference"] = lambda r: refusal(403) if r.method == "POST" else None
        await thread.press("Sign", decision="Accept")
        await thread.settle()
        fhir.faults = {}
        await thread.press("File it again")
        await thread.settle()


async def unfinished(ward):
    """The last case: the bot stops in the middle of it."""
    await ward.open_paused("Review", by=DR_OKAFOR)


async def make(folder):
    Documents(folder / "guidelines/documents").put(GUIDELINE)
    async with ModelStandIn().serving() as model, SlackChat(free_port()).serving() as chat:
        ward = Ward(chat, model, folder)
        # A smaller roster keeps the sample small, since each case stores its own.
        away = ("surgery", "paediatrics", "obstetrics", "neurology", "pathology")
        await ward.start(seats={seat: {"enabled": False} for seat in away})
        try:
            for story in (rounds, report, workup, troubled, erased, corrected, met, fetched):
                await story(ward)
                await ward.settle()
                model.script.clear()
            await unfinished(ward)
        finally:
            await ward.stop()


if __name__ == "__main__":
    for name in list(os.environ):  # A real site's settings would win over ours.
        if name.upper().startswith(("MDT_", "OPENAI_", "AZURE_OPENAI_", "SLACK_", "TEAMS_")):
            del os.environ[name]
    with TemporaryDirectory() as scratch:
        asyncio.run(make(Path(scratch)))
        with closing(sqlite3.connect(Path(scratch, "mdt.db"))) as store:
            dump = "\n".join(store.iterdump())
    Path(__file__).with_name(f"{FORMATS[-1]}.sql").write_text(f"{dump}\n", "utf-8")
