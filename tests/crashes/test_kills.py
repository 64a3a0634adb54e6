"""The short version of `python -m benchmarks.faults`, and proof that its checks can fail."""

import asyncio

import pytest

from benchmarks.faults.checks import findings
from benchmarks.faults.stories import CaseStory, MeetingStory
from benchmarks.faults.trial import trial
from benchmarks.faults.world import FaultyFhir, FaultyModel, FaultySlack, FaultyTeams, Weather
from mdt.bot.handlers import coordinator
from mdt.case.state import Case
from tests.meetings.room import BUSY
from tests.standins.fhir import refusal
from tests.standins.loopback import free_port
from tests.ward import Ward

CALM = Weather("calm", rates={})
HELD_AND_FILED, WITH_A_FILE = 0, 9


async def test_nothing_is_lost_or_doubled_through_kills_and_faults(
    launcher, database_url, tmp_path
):
    done, found = await trial(launcher, tmp_path, 8, workers=2 if database_url else 0, seed="1")

    assert found == []
    assert all(
        done[f"{it} in {chat}"] for it in ("cases", "meetings") for chat in ("slack", "teams")
    )
    assert all(done[f"responses that were {fault}"] for fault in (429, 500, "lost"))


@pytest.fixture
async def calm(request, tmp_path, monkeypatch):
    """A ward where nothing fails or is slow, on Slack unless the test names a chat."""
    monkeypatch.setattr("benchmarks.faults.clinician.PAUSE", 0.02)
    monkeypatch.setattr(CALM, "delay", lambda: 0)
    chat = getattr(request, "param", FaultySlack)(free_port(), CALM)
    model, fhir = FaultyModel(CALM), FaultyFhir(CALM)
    async with model.serving(), chat.serving(), fhir.serving():
        ward = Ward(chat, model, tmp_path / "data")
        ward.fhir, filing = fhir, {"fhir_filing": True, "fhir_channels": ["slack:C0"]}
        await ward.start(limits=BUSY | {"case_tokens": 10**9}, **fhir.settings, **filing)
        yield ward
        await ward.stop()


async def found_in(ward, story):
    await ward.settle()
    return "\n".join(await findings(ward.app.database, [story], ward.model))


@pytest.mark.parametrize("calm", [FaultySlack, FaultyTeams], indirect=True)
async def test_the_fault_run_notices_a_post_or_a_call_that_is_lost_or_doubled(calm):
    await (story := CaseStory(calm.chat, WITH_A_FILE, calm.fhir)).tell()
    assert not await found_in(calm, story)

    story.case.said.append("Never stored.")
    calm.model.requests.append(calm.model.asked("Review")[-1])
    messages = calm.chat.api.messages[story.channel]
    status, first, second, third, *_ = (id for id, m in messages.items() if "began_as" in m)
    messages[status] |= {k: v for k, v in messages[first].items() if k in ("blocks", "activity")}
    messages["twice"], messages["later"] = messages[first], messages.pop(second)
    del messages[third]
    found = await found_in(calm, story)

    for fault in ("1 replies are stored of 2", "Review was asked for again", "status is out of"):
        assert fault in found
    for fault in ("shown 2 times", "shown 0 times", "not in order"):
        assert fault in found


async def test_the_fault_run_notices_a_hold_that_a_signature_lifts_unasked(calm, monkeypatch):
    held_steps = Case.held_steps
    monkeypatch.setattr(
        Case, "held_steps", lambda case, reply: {} if case.signature else held_steps(case, reply)
    )
    await (story := CaseStory(calm.chat, HELD_AND_FILED, calm.fhir)).tell()
    found = await found_in(calm, story)

    for place in (
        "signed plan",
        "plan in the thread",
        "Word record's plan",
        "actions",
        "filed plan",
    ):
        assert f"still held is in the {place}" in found
    assert "a signed step is not in the lesson" in found


async def test_the_fault_run_notices_a_record_that_is_filed_without_looking(calm, monkeypatch):
    monkeypatch.setattr("mdt.ehr.filing._filed", lambda *_: asyncio.sleep(0, result={}))
    answers = [None, refusal(504)]
    calm.fhir.after_create = answers.pop
    await (story := CaseStory(calm.chat, HELD_AND_FILED, calm.fhir)).tell()

    assert (await found_in(calm, story)).endswith("documents filed: 2, not 1")


async def test_the_fault_run_notices_a_meetings_duty_that_is_done_twice(calm, monkeypatch):
    remind, tell = coordinator._remind, coordinator._tell_referrer
    monkeypatch.setattr(coordinator, "_remind", lambda *it: remind(*it) * 2)
    monkeypatch.setattr(coordinator, "_tell_referrer", lambda *it: tell(*it) * 2)
    await (story := MeetingStory(calm.chat, 0, calm.app.meetings.run_due)).tell()
    found = await found_in(calm, story)

    assert "reminded: 4, not 2" in found and "action is overdue: 2, not 1" in found
    assert "The list for Lung MDT closes: 2, not 1" in found
