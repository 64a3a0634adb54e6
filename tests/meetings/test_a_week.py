"""A whole week, from the first referral to next week's list."""

import pytest

from tests.conftest import CHATS
from tests.meetings.room import (
    ACTION,
    BUSY,
    COMPLETE,
    CUT_OFF,
    DAY,
    HISTOLOGY,
    HOUR,
    MONDAY,
    THURSDAY,
    WITHOUT_HISTOLOGY,
    Room,
    listed,
    saying,
)
from tests.standins.chat import ADMIN, DR_LIND, DR_OKAFOR, WARD
from tests.standins.loopback import free_port


async def a_week(room, size, clock):
    """`clock` brings the time to a moment."""
    chat, meeting = room.chat, await room.make()

    # Cases join from their form, their own button, and the list's.
    chosen = f"Lung MDT, Thu {THURSDAY.day} {THURSDAY:%b %Y}, 14:00 UTC"
    first = await room.ward.open_case(COMPLETE, title="Mass 1", meeting=chosen)
    lacking = await room.ward.open_case(WITHOUT_HISTOLOGY, title="Mass 2")
    await room.submit(lacking, "List for a meeting")
    rest = [await room.ward.open_case(COMPLETE, title=f"Mass {n}") for n in range(3, size + 1)]
    await room.submit(meeting, "Add cases", cases=", ".join(str(case.number) for case in rest))
    assert listed(meeting) == list(range(1, size + 1))
    assert f"{size} cases: {size - 1} ready, 1 not ready" in meeting.status.text

    # The referrer is told what is missing: on listing, and before the cut-off.
    await clock(CUT_OFF - 23 * HOUR)
    told = saying(lacking, "Missing: histology.")
    assert [post.mentions for post in told] == [(DR_OKAFOR.id,)] * 2
    assert not saying(first, "Missing")
    await lacking.say(f"{HISTOLOGY}.")
    await room.settle()
    await lacking.press("Reconsider")
    await room.settle()
    assert saying(lacking, f"Histology: “{HISTOLOGY}” (Dr Okafor)")
    assert f"{size} cases: {size} ready" in meeting.status.text

    # The agenda and the pack.
    assert not saying(meeting, "Agenda")
    await clock(CUT_OFF)
    assert len(saying(meeting, "Agenda: Lung MDT")) == 1
    assert len([p for p in meeting.posts if p.file or "Pack (Word)" in p.text]) == 1
    pack = await room.file(meeting, "Pack (Word)")
    assert pack.count("Refer to thoracic surgery.") == size

    # The meeting.
    await clock(THURSDAY)
    await room.submit(meeting, "I'm here", DR_OKAFOR, specialty="Oncology")
    assert "No quorum: nobody for Radiology" in meeting.status.text
    await room.submit(meeting, "I'm here", DR_LIND, specialty="Radiology")
    assert "✅ Quorum. 2 present." in meeting.status.text

    decisions = [ACTION, {"decision": "Amend", "note": "Add a PET scan first."}]
    decisions += [{"decision": "Standard care"}] * 2 + [{}] * (size - 5)
    for values in [*decisions, {"decision": "Defer", "note": "The scan is not reported."}]:
        form = await meeting.press("Decide next", DR_LIND)
        assert "Refer to thoracic surgery." in form.text
        assert not (await chat.submit(DR_LIND, form, values)).errors
    await room.settle()
    assert "Accepted by Dr Lind" in first.reply.text
    assert f"{size - 3} decided, 2 standard care, 1 deferred" in meeting.status.text

    # The minutes.
    await room.submit(meeting, "End the meeting")
    await clock(THURSDAY + HOUR)
    assert len(saying(meeting, "Minutes: Lung MDT")) == 1
    for minutes in (meeting.text, await room.file(meeting, "Minutes (Word)")):
        assert "Dr Okafor (Oncology), Dr Lind (Radiology). ✅ Quorum." in minutes
        assert "Amendment: Add a PET scan first." in minutes
        assert minutes.count("Passed as standard care by Dr Lind.") == 2
        assert "Deferred by Dr Lind: The scan is not reported." in minutes
        assert "Refer to thoracic surgery. (Dr Okafor, by Mon" in minutes

    # The owner is reminded, and the outcome becomes a lesson.
    assert "Refer to thoracic surgery." in await chat.home(DR_OKAFOR)
    assert "Refer to thoracic surgery." not in await chat.home(ADMIN)
    await clock(MONDAY - HOUR)
    assert not saying(first, "your action is")
    await clock(MONDAY)
    await clock(MONDAY + DAY)
    reminders = saying(first, "your action is")
    assert [("overdue" in p.text, p.mentions) for p in reminders] == [
        (False, (DR_OKAFOR.id,)),
        (True, (DR_OKAFOR.id,)),
    ]
    assert not any("Mass" in post.text or "surgery" in post.text for post in reminders)
    await first.press("Done")
    await clock(MONDAY + DAY + HOUR)
    [asking] = saying(first, "How did it turn out?")
    await chat.press(DR_OKAFOR, asking, "✅ Correct")
    await room.settle()
    await first.press("A result")
    await room.settle()
    assert saying(first, "Confirmed answer: Pneumonia")
    assert "Refer to thoracic surgery." not in await chat.home(DR_OKAFOR)

    # The deferred case heads next week's list.
    _, following = room.meetings()
    newcomer = await room.refer(following)
    assert listed(following) == [size, newcomer.number]
    assert "Deferred last time." in following.status.text
    digest = (await chat.command(DR_LIND, WARD, "digest")).text
    assert f"{size - 3} cases discussed, 2 passed as standard care, 1 deferred." in digest
    assert f"kept the panel's plan in {size - 2} of {size - 1}." in digest


@pytest.mark.parametrize("platform", CHATS)
async def test_a_week_of_26_cases(wards, platform):
    room = Room(await wards(CHATS[platform](free_port()), limits=BUSY))

    await a_week(room, 26, room.clock)


async def test_nothing_is_lost_or_doubled_by_stops_and_a_clock_set_back(wards, database_url):
    """The bot dies after each write of each tick, and every moment then comes twice."""
    room = Room(await wards(CHATS["slack"](free_port()), limits=BUSY, database_url=database_url))

    async def clock(moment):
        while not await room.killed_tick(moment):
            pass
        for time in (moment, moment - 2 * DAY, moment):
            await room.clock(time)

    await a_week(room, 6, clock)
