"""A store of every format that there has been still opens, reads the same, and carries on."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest

from mdt.app.metrics import KINDS
from mdt.meetings.events import MeetingEvent
from mdt.store.database import FORMATS, open_database
from mdt.store.log import Log
from mdt.store.meetings import Meetings

SAMPLES = Path(__file__).with_name("formats")
REMAKE = "Add a migration, and a sample of the new format: python -m tests.operations.formats.make"


def load(format, folder):
    folder.mkdir(mode=0o700)
    with closing(sqlite3.connect(folder / "mdt.db")) as store:
        store.executescript((SAMPLES / f"{format}.sql").read_text("utf-8"))


def query(folder, sql):
    with closing(sqlite3.connect(folder / "mdt.db")) as store:
        return store.execute(sql).fetchall()


def kept(stored, read):
    """Whether all that was stored has been read. Fields may have been added since."""
    if isinstance(stored, dict):
        return all(name in read and kept(value, read[name]) for name, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(read) and all(map(kept, stored, read))
    return stored == read


@pytest.fixture(params=FORMATS)
def folder(request, tmp_path):
    load(request.param, tmp_path / "data")
    return tmp_path / "data"


async def test_it_is_migrated_to_the_schema_of_a_new_store(folder, tmp_path):
    async with open_database(folder), open_database(tmp_path / "new"):
        pass
    schema = """
        SELECT m.name, c.name, c.type, c."notnull", c.pk
        FROM sqlite_master m LEFT JOIN pragma_table_info(m.name) c ORDER BY 1, 2
    """

    assert query(folder, schema) == query(tmp_path / "new", schema), REMAKE


async def test_every_event_is_read_with_nothing_dropped(folder):
    stored = query(folder, "SELECT case_id, position, body FROM events")
    async with open_database(folder) as database:
        cases = {id: await Log(database).load(id) for id in {row[0] for row in stored}}

    for id, position, body in stored:
        assert kept(json.loads(body), cases[id].log[position].model_dump(mode="json")), body
    statuses = query(folder, "SELECT id, status FROM cases WHERE length > 0")
    assert {id: case.status for id, case in cases.items()} == dict(statuses)


async def test_its_cases_and_lessons_are_there_and_the_unfinished_case_is_finished(folder, mdt):
    listed = (await mdt("cases", "list", "--json")).json
    lessons = (await mdt("lessons", "list", "--json")).json

    *finished, last = sorted((c["id"], c["protocol"], c["status"], c["answer"]) for c in listed)
    assert last[1:] == ("mdt", "running", None)
    assert finished[:4] == [
        (1, "mdt", "agreed", "Pneumonia"),
        (2, "report", "agreed", "A"),
        (3, "workup", "waiting", None),
        (4, "mdt", "stopped", None),
    ]
    assert sorted(lesson["table"] for lesson in lessons) == ["chain_kb", "correct_kb"]
    assert "Doxycycline instead." in (await mdt("cases", "show", 1)).out
    assert "erased" in (await mdt("cases", "show", 5)).err
    assert (await mdt("cases", "resume", last[0], "--json")).json["status"] == "agreed"


async def test_every_event_of_a_meeting_is_read_with_nothing_dropped(folder):
    async with open_database(folder) as database:
        meetings = {meeting.id: meeting for meeting in await Meetings(database).latest(None, 100)}

    for id, position, body in query(folder, "SELECT * FROM meeting_events"):
        assert kept(json.loads(body), meetings[id].log[position].model_dump(mode="json")), body


async def test_its_cases_can_be_listed_for_a_meeting_and_decided(folder, mdt):
    where = ("--channel", "slack:CWARD", "--json")
    made = (await mdt("meetings", "new", "Chest MDT", "--at", "friday 2pm", *where)).json
    await mdt("meetings", "add", made["id"], 2)
    decided = await mdt(
        "meetings", "decide", made["id"], 2, "--action", "1,Dr Okafor,friday", "--json"
    )

    [case] = decided.json["cases"]
    assert (case["id"], case["result"], len(case["actions"])) == (2, "accepted", 1)


def test_the_newest_sample_has_every_kind_of_event(tmp_path):
    load(FORMATS[-1], tmp_path / "data")
    bodies = query(tmp_path / "data", "SELECT body FROM events")

    assert {json.loads(body)["kind"] for (body,) in bodies} == KINDS - {"erased"}, REMAKE
    kinds = {event.model_fields["kind"].default for event in get_args(get_args(MeetingEvent)[0])}
    bodies = query(tmp_path / "data", "SELECT body FROM meeting_events")
    assert {json.loads(body)["kind"] for (body,) in bodies} == kinds, REMAKE
