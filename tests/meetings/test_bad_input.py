"""What people get wrong, and what changes under them. Each gets an answer, and nothing is lost."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from tests.conftest import CHATS
from tests.meetings.room import (
    ACTION,
    AWAITED,
    BUSY,
    COMPLETE,
    CUT_OFF,
    DAY,
    HOUR,
    MONDAY,
    THURSDAY,
    WEEK,
    WITHOUT_HISTOLOGY,
    Room,
    listed,
    refusal,
    saying,
    words_of,
)
from tests.standins.chat import ADMIN, CLINIC, DR_LIND, DR_OKAFOR, GUEST, WARD
from tests.standins.loopback import free_port
from tests.standins.model import error, steps


async def test_a_meeting_that_cannot_be_is_refused_beside_its_field(room):
    today = datetime.now(UTC).replace(hour=0, minute=0)
    for values, field, words in [
        ({"at": THURSDAY - 4 * WEEK}, "day", "has passed"),
        ({"at": today}, "time", "has passed"),
        ({"at": THURSDAY + 520 * WEEK}, "day", "Check the year"),
        ({"time": "2"}, "time", "14:00 or 2pm"),
        ({"cut-off": "a day"}, "cut-off", "number of hours"),
    ]:
        assert words in (await room.ask_for_a_meeting(**values)).errors[field]
    meeting = await room.make(time="2pm")

    assert "meeting 1 already" in refusal(await room.ask_for_a_meeting())
    assert room.meetings() == [meeting] and "14:00 UTC" in meeting.status.text
    shown = await room.chat.command(DR_OKAFOR, WARD, "meeting")
    assert "Lung MDT" in shown.text and "Add cases" in shown.buttons
    assert "no meeting 1 in this" in (await room.chat.command(DR_LIND, CLINIC, "meeting 1")).text
    assert "Only this channel's clinicians" in (await meeting.press("I'm here", GUEST)).text


async def test_a_case_from_elsewhere_or_listed_twice_is_refused(room):
    meeting, other = await room.make(), await room.make(name="Breast MDT")
    case = await room.refer(meeting)
    await room.ward.open_case(channel=CLINIC)
    await room.ward.open_case()

    for thread, numbers, words in [
        (meeting, "3, 2", "There is no case 2 in this channel"),
        (meeting, "3 1", "Case 1 is on this list already"),
        (other, "1", "listed for Lung MDT (meeting 1)"),
        (meeting, "99", "There is no case 99"),
        (meeting, "the lung one", "cases' numbers"),
    ]:
        assert words in refusal(await room.submit(thread, "Add cases", cases=numbers))
    assert (listed(meeting), listed(other)) == ([1], [])

    await case.press("Take off the list")
    await room.submit(other, "Add cases", cases="Case #1 and 3, 3")
    assert (listed(meeting), listed(other)) == ([], [1, 3])


async def test_an_owner_must_be_a_clinician_of_the_channel_and_have_a_day(room):
    meeting = await room.make()
    case = await room.refer(meeting)
    room.chat.api.channels[WARD]["members"].remove(ADMIN.id)

    for values, field, words in [
        ({"owner-2": GUEST.id}, "owner-2", "may not see the case"),
        ({"owner-2": ADMIN.id}, "owner-2", "may not see the case"),
        ({"due-2": ""}, "due-2", "by when"),
        ({"due-2": "2020-01-01"}, "due-2", "has passed"),
        ({"decision": "Overrule", "note": "Watch and wait."}, "owner-2", "overruled"),
        ({"decision": "Defer", "note": "No scan."}, "owner-2", "no actions"),
    ]:
        assert words in (await room.submit(meeting, "Decide next", **ACTION | values)).errors[field]
    assert "Draft until" in case.reply.text and not saying(case, "Action for")


async def test_of_two_people_deciding_at_once_one_counts_and_the_other_is_told(room):
    meeting = await room.make()
    case = await room.refer(meeting)
    forms = {by: await meeting.press("Decide next", by) for by in (DR_OKAFOR, DR_LIND, ADMIN)}

    answers = await asyncio.gather(
        room.chat.submit(DR_OKAFOR, forms[DR_OKAFOR], {}),
        room.chat.submit(DR_LIND, forms[DR_LIND], {"decision": "Amend", "note": "PET first."}),
    )
    late = await room.chat.submit(ADMIN, forms[ADMIN], {"decision": "Defer", "note": "No scan."})
    await room.settle()

    [lost] = [answer for answer in answers if answer.errors]
    assert "has decided case 1 already" in refusal(lost)
    assert "has decided case 1 already" in refusal(late)
    assert case.reply.text.count("✍️") == 1 and len(room.meetings()) == 1


async def test_a_moved_meeting_keeps_its_list_and_its_usual_time(room):
    meeting = await room.make()
    case = await room.refer(meeting)
    friday = THURSDAY + DAY

    await room.more(meeting, "Move or change", day=f"{friday:%Y-%m-%d}", time="09:30")
    await room.clock(CUT_OFF)
    assert not saying(meeting, "Agenda") and listed(meeting) == [1]
    [told] = saying(case, "Lung MDT has moved")
    assert told.mentions == (DR_OKAFOR.id,) and f"Fri {friday.day}" in told.text

    await room.clock(THURSDAY)
    assert "09:30" in saying(meeting, "Agenda: Lung MDT")[0].text
    assert f"Thu {(THURSDAY + WEEK).day}" in room.meetings()[1].status.text

    await room.more(meeting, "Move or change", day=f"{friday + 3 * DAY:%Y-%m-%d}")
    assert not saying(meeting, "Agenda") and not any(post.file for post in meeting.posts)
    await room.clock(friday + 3 * DAY)
    assert len(saying(meeting, "Agenda")) == 1 and len(room.meetings()) == 2


async def test_a_cancelled_meetings_cases_wait_for_the_next(room):
    meeting = await room.make()
    case = await room.refer(meeting)
    open_form = await meeting.press("Decide next")

    await room.more(meeting, "Cancel it", which="all")
    assert "was cancelled" in refusal(await room.chat.submit(DR_OKAFOR, open_form, {}))
    await room.clock(THURSDAY + WEEK)
    assert room.meetings() == [meeting] and not saying(meeting, "Agenda")
    assert [post.mentions for post in saying(case, "Lung MDT is cancelled")] == [(DR_OKAFOR.id,)]

    later = await room.make(at=THURSDAY + WEEK)
    assert listed(later) == [1] and "Not reached last time" in later.status.text


async def test_a_meeting_that_nobody_ends_ends_itself_and_passes_its_cases_on(slack_room):
    meeting = await slack_room.make()
    for _ in range(2):
        await slack_room.refer(meeting)
    await slack_room.submit(meeting, "Decide next")

    await slack_room.clock(THURSDAY + 3 * WEEK + HOUR)

    assert "Not reached" in saying(meeting, "Minutes: Lung MDT")[0].text
    _, following = slack_room.meetings()
    assert listed(following) == [2] and f"Thu {(THURSDAY + 4 * WEEK).day}" in following.status.text


async def test_an_erased_case_leaves_the_list_the_minutes_the_files_and_the_actions(room):
    meeting = await room.make()
    await room.refer(meeting, title="Zebra")
    await room.refer(meeting, title="Horse")
    await room.clock(CUT_OFF)
    await room.submit(meeting, "Decide next", decision="Amend", note="Count stripes.", **ACTION)
    await room.submit(meeting, "Decide next")
    await room.submit(meeting, "End the meeting")
    assert "stripes" in meeting.text and "Zebra" in await room.chat.home(DR_OKAFOR)

    form = await room.chat.command(ADMIN, WARD, "erase 1")
    await room.chat.submit(ADMIN, form, {"number": "1"})
    await room.clock(MONDAY)

    assert not any(post.file for post in meeting.posts)
    minutes = await room.file(meeting, "Minutes (Word)")
    actions = (await room.chat.command(DR_LIND, WARD, "actions")).text
    seen = [meeting.status.text, meeting.text, minutes, actions, await room.chat.home(DR_OKAFOR)]
    assert not any("Zebra" in text or "stripes" in text for text in seen)
    assert all("Horse" in text for text in seen[:3])
    await room.ward.app.purge.catch_up()
    assert not any(b"stripes" in file.read_bytes() for file in room.ward.folder.glob("mdt.db*"))


async def test_retention_erases_a_meeting_once_its_cases_have_gone(slack_room):
    meeting, app = await slack_room.make(repeat="once"), slack_room.ward.app
    await slack_room.refer(meeting)
    await slack_room.submit(meeting, "Decide next")
    await slack_room.submit(meeting, "End the meeting")

    await app.meetings.store.erase_before(THURSDAY + WEEK, "retention")
    await slack_room.settle()
    assert slack_room.meetings() == [meeting]
    await app.log.erase(1, meeting_owner := (await app.meetings.store.load(1)).scheduled.by)
    await app.meetings.store.erase_before(THURSDAY + WEEK, "retention")
    await slack_room.settle()

    assert not slack_room.chat.posts(WARD)
    trail = [(row["who"], row["what"]) for row in await app.audit.latest(None, 100)]
    assert {(meeting_owner.id, "meeting 1: ended"), ("retention", "meeting 1: erased")} <= {*trail}


async def test_an_item_is_met_only_by_a_quotation_that_is_in_the_case(slack_room):
    meeting, script = await slack_room.make(), slack_room.ward.model.script
    script["Readiness"] = {
        "items": [
            {"item": "histology", "quote": AWAITED, "status": "pending"},
            {"item": "stage", "quote": "t2a  n0 M0", "status": "met"},
            {"item": "markers", "quote": "ALK positive", "status": "met"},
            {"item": "history", "quote": "", "status": "met"},
        ]
    }
    case = await slack_room.refer(meeting, f"Mrs Ann Lee. {WITHOUT_HISTOLOGY} The {AWAITED}.")

    [listing] = saying(case, "Listed for Lung MDT")
    assert f"Histology, pending: “{AWAITED}” (the referral)" in listing.text
    assert "✅ Stage" in listing.text and listing.text.count("✅") == 1
    assert "Ann Lee" not in slack_room.ward.model.prompts("Readiness")[0]


async def test_a_checklist_that_the_model_failed_on_is_not_called_ready(slack_room):
    meeting, script = await slack_room.make(), slack_room.ward.model.script
    working, script["Readiness"] = script["Readiness"], lambda _: error(400)
    case, _ = await slack_room.refer(meeting), await slack_room.refer(meeting)
    assert meeting.status.text.count("Not checked yet") == 2

    script["Readiness"] = working
    await case.press("Check again")
    await slack_room.settle()
    assert "1 ready, 1 not ready" in meeting.status.text
    await slack_room.clock(CUT_OFF - HOUR)
    assert "2 cases: 2 ready" in meeting.status.text


async def test_a_held_step_is_in_no_action_and_a_later_hold_stops_its_reminders(slack_room):
    room, meeting = slack_room, await slack_room.make()
    plan = steps(start=["Amoxicillin 500 mg three times a day.", "Ibuprofen 400 mg for pain."])
    room.ward.model.script["Decision"] = {"plan": plan}
    case = await room.refer(meeting, f"{COMPLETE} Anaphylaxis to penicillin.")

    form = await meeting.press("Decide next")
    assert {"hold-1", "owner-2"} <= form.fields.keys() and "owner-1" not in form.fields
    assert not (await room.chat.submit(DR_OKAFOR, form, ACTION)).errors
    await case.say("She also had anaphylaxis to ibuprofen.")
    await room.clock(MONDAY + DAY)

    [action] = saying(case, "Action for Dr Okafor")
    assert "Do not carry it out" in action.text and not action.buttons
    assert not saying(case, "your action is")


async def test_a_meeting_may_overrule_a_reply_that_was_signed_before_it(slack_room):
    room, meeting = slack_room, await slack_room.make()
    case = await room.refer(meeting)
    await room.submit(case, "Sign", DR_OKAFOR, decision="Amend", note="PET first.")
    await room.submit(case, "Actions", **ACTION)

    form = await meeting.press("Decide next", DR_LIND)
    assert (form.fields["decision"], form.fields["note"]) == ("Amend", "PET first.")
    own = {"owner-note": DR_LIND.id, "due-note": ACTION["due-2"]}
    await room.submit(meeting, "Decide next", decision="Overrule", note="Radiotherapy.", **own)

    assert "Overruled by Dr Lind" in case.reply.text
    assert "no longer in the signed plan" in saying(case, "Action for Dr Okafor")[0].text
    assert "Radiotherapy." in await room.chat.home(DR_LIND)


async def test_an_amendment_in_a_meeting_is_checked_like_any_other(room):
    meeting = await room.make()
    case = await room.refer(meeting, f"{COMPLETE} Anaphylaxis to penicillin.")

    again = await room.submit(
        meeting, "Decide next", decision="Amend", note="Start amoxicillin 500 mg.", **ACTION
    )
    assert "Not signed yet" in again.text and again.fields["owner-2"] == DR_OKAFOR.id
    assert "reason" in (await room.chat.submit(DR_LIND, again, {})).errors
    await room.chat.submit(DR_LIND, again, {"reason": "She has since been desensitised."})
    await room.settle()

    assert "1 decided" in meeting.status.text and saying(case, "Action for Dr Okafor")


async def test_any_signed_reply_takes_actions_and_one_not_done_needs_its_reason(room):
    case = await room.ward.open_case()
    await room.submit(case, "Sign", decision="Accept")
    await room.submit(case, "Actions", **ACTION)
    await room.clock(MONDAY + WEEK)
    assert ["overdue" in post.text for post in saying(case, "your action is")] == [True]
    digest = await room.ward.app.digests.gather(
        (await room.ward.app.log.load(1)).opened.place, MONDAY, MONDAY + WEEK
    )
    assert "Actions overdue: Case 1." in str(digest)

    form = await case.press("Not done")
    assert "reason" in (await room.chat.submit(DR_OKAFOR, form, {"reason": " "})).errors
    await room.submit(case, "Not done", reason="She has crushing chest pain and BP 70/40.")

    assert "Not done: Dr Lind" in saying(case, "Action for")[0].text
    assert saying(case, "This may be an emergency") and not saying(case, "How did it turn out")


async def test_an_ordinary_signature_during_the_meeting_is_its_decision(slack_room, monkeypatch):
    meeting = await slack_room.make()
    before, during = await slack_room.refer(meeting), await slack_room.refer(meeting)

    await slack_room.submit(before, "Sign", decision="Accept")
    monkeypatch.setattr("mdt.bot.handlers.deciding.now", lambda: THURSDAY)
    await slack_room.submit(during, "Sign", decision="Accept")

    assert "2 cases: 1 decided, 1 ready" in meeting.status.text
    assert saying(during, "The panel's plan was accepted by Dr Lind.")


async def test_a_button_under_another_meetings_card_does_nothing(slack_room):
    first, second = await slack_room.make(), await slack_room.make(name="Breast MDT")
    card = replace(first.status, buttons=second.status.buttons)

    assert "no longer has" in (await slack_room.chat.press(DR_LIND, card, "I'm here")).text


async def test_a_backup_keeps_the_list_and_the_actions(slack_room, mdt, tmp_path):
    meeting = await slack_room.make()
    await slack_room.refer(meeting)
    await slack_room.submit(meeting, "Decide next", **ACTION)
    elsewhere = {"MDT_DATA_DIR": str(tmp_path / "restored")}

    await mdt("backup", "site.zip")
    await mdt("restore", "site.zip", **elsewhere)

    [case] = (await mdt("meetings", "show", 1, "--json", **elsewhere)).json["cases"]
    assert case["actions"] == (await mdt("meetings", "actions", "--json", **elsewhere)).json
    assert [action["owner"] for action in case["actions"]] == ["Dr Okafor"]


@pytest.mark.parametrize("platform", CHATS)
async def test_sixty_cases_stay_within_the_platforms_limits(wards, platform):
    """The stand-ins refuse a message that is too large, so whatever shows has fitted."""
    room = Room(await wards(CHATS[platform](free_port()), limits=BUSY))
    meeting = await room.make()
    for number in range(60):
        title = f"{number} «Опухоль» of the right upper lobe, with nodes and an effusion to drain"
        await room.ward.submit_case(WITHOUT_HISTOLOGY, title=title)
    await room.submit(meeting, "Add cases", cases=" ".join(map(str, range(1, 61))))
    await room.clock(CUT_OFF)
    for _ in range(30):
        await room.chat.submit(DR_LIND, await meeting.press("Decide next", DR_LIND), {})
    await room.more(meeting, "End the meeting")

    assert listed(meeting) == list(range(1, 61))
    assert meeting.text.count("«Опухоль»") == 60 + 30  # In the agenda, and in the minutes.
    assert all(words_of(post.file).count("«Опухоль»") >= 30 for post in meeting.posts if post.file)
    assert listed(room.meetings()[1]) == list(range(31, 61))
