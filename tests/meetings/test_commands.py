"""A meeting from the terminal."""

from tests.meetings.room import (
    COMPLETE,
    MONDAY,
    PLAN,
    THURSDAY,
    WEEK,
    WITHOUT_HISTOLOGY,
    listed,
    reading,
    saying,
    words_of,
)
from tests.standins.chat import WARD

AT = f"{THURSDAY:%Y-%m-%d %H:%M}"


async def test_a_meeting_is_run_from_the_terminal(mdt, model, tmp_path):
    model.script |= {"Readiness": reading, "Decision": {"plan": PLAN}}
    for text in (f"{COMPLETE} Anaphylaxis to penicillin.", WITHOUT_HISTOLOGY):
        (tmp_path / "case.txt").write_text(text)
        await mdt("consult", "case.txt")

    async def meetings(*arguments):
        return await mdt("meetings", *arguments)

    assert "has passed" in (await meetings("new", "Lung MDT", "--at", "2020-01-01T10:00")).err
    await meetings("new", "Lung MDT", "--at", AT, "--weekly", "--checklist", "cancer")
    added = (await meetings("add", 1, 1, 2, "--json")).json
    assert [(case["id"], case["ready"]) for case in added["cases"]] == [(1, True), (2, False)]
    twice = await meetings("add", 1, 2)
    assert twice.code == 2 and "on this list already" in twice.err

    await meetings("pack", 1, "-o", "pack.docx")
    _, first, second = words_of((tmp_path / "pack.docx").read_bytes()).split("Referred by")
    assert "Allergies: Anaphylaxis to penicillin" in first and "Missing: histology." in second

    unsafe = await meetings("decide", 1, 1, "--amend", "Start amoxicillin 500 mg.")
    assert unsafe.code == 2 and "--reason" in unsafe.err
    await meetings("decide", 1, 1, "--action", f"2,Dr Lind,{MONDAY:%Y-%m-%d}")
    await meetings("decide", 1, 2, "--defer", "No histology.")
    minutes = (await meetings("minutes", 1)).out
    assert "accepted by" in minutes and "No histology." in minutes

    following = (await meetings("show", 2, "--json")).json
    assert following["at"] == (THURSDAY + WEEK).isoformat(timespec="minutes")
    assert [(case["id"], case["carried"]) for case in following["cases"]] == [(2, "deferred")]
    [action] = (await meetings("actions", "--json")).json
    assert (action["owner"], action["text"]) == ("Dr Lind", "Refer to thoracic surgery.")
    assert "mdt cases outcome 1" in (await meetings("done", 1, action["id"])).out


async def test_a_command_changes_a_chats_meeting_and_the_bot_shows_it(slack_room, mdt):
    case = await slack_room.ward.open_case(COMPLETE)
    await mdt("meetings", "new", "Lung MDT", "--at", AT, "--channel", f"slack:{WARD}")
    await mdt("meetings", "add", 1, 1)
    stranger = await mdt("meetings", "decide", 1, 1, "--action", "1,Dr Nobody,friday")
    await mdt("meetings", "decide", 1, 1, "--action", "1,Dr Okafor,friday")
    await slack_room.settle()

    [meeting] = slack_room.meetings()
    assert "who took part" in stranger.err
    assert listed(meeting) == [1] and saying(case, "Action for Dr Okafor")
