"""Backing up and restoring a site."""

import asyncio
import json
import sqlite3
from contextlib import closing
from zipfile import ZipFile

import pytest

from mdt.kb.documents import Document, Documents
from tests.ward import PNEUMONIA, until

SEPSIS = Document(name="sepsis.md", origin="sepsis.md", passages=["Take cultures first."])


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data"


@pytest.fixture
async def backup(mdt, tmp_path):
    """Of a site with one case."""
    await mdt("consult", "-", stdin=PNEUMONIA)
    assert (await mdt("backup", "site.zip")).code == 0
    return tmp_path / "site.zip"


async def numbers(mdt, **site):
    return sorted(case["id"] for case in (await mdt("cases", "list", "--json", **site)).json)


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and path.stat().st_size)
    return {path: path.read_bytes() for path in found}


def repack(backup, change):
    with ZipFile(backup) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with ZipFile(backup, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)


async def test_a_running_site_comes_back_whole_on_another_machine(slack, mdt, folder, tmp_path):
    thread = await slack.open_case()
    await thread.press("❌ Incorrect", answer="Pulmonary embolism")
    await thread.settle()
    Documents(folder / "guidelines/documents").put(SEPSIS)
    made = (await mdt("backup", tmp_path, "--json")).json
    other = {"MDT_DATA_DIR": str(tmp_path / "other")}
    restored = await mdt("restore", made["file"], **other)

    assert (made["cases"], made["lessons"], made["guidelines"], restored.code) == (1, 1, 1, 0)
    for command in ("cases show 1", "lessons list", "guidelines list"):
        here, there = [await mdt(*command.split(), "--json", **site) for site in ({}, other)]
        assert here.json
        assert here.json == there.json
    private = [tmp_path / made["file"], tmp_path / "other", *(tmp_path / "other").rglob("*")]
    assert [path for path in private if path.stat().st_mode & 0o077] == []


async def test_a_backup_made_while_cases_are_written_is_of_one_moment(slack, mdt, tmp_path):
    backing_up = asyncio.create_task(mdt("backup", "busy.zip"))
    await slack.open_case()
    while not backing_up.done():
        await slack.open_case()
    with ZipFile(tmp_path / "busy.zip") as archive:
        copy = archive.extract("mdt.db", tmp_path / "copy")

    with closing(sqlite3.connect(copy)) as store:
        lengths = store.execute("SELECT id, length FROM cases").fetchall()
        events = store.execute("SELECT case_id, count(*) FROM events GROUP BY 1").fetchall()
    assert lengths
    assert lengths == events


async def test_the_restored_bot_finishes_a_case_and_gives_out_no_number_twice(
    slack, mdt, monkeypatch
):
    unfinished, pause = await slack.open_paused("Review")
    await mdt("backup", "site.zip")
    later = await slack.open_case(settle=False)
    await until(lambda: len(slack.model.asked("Review")) == 2 and later.by("Pharmacy"))
    await slack.stop()
    monkeypatch.setenv("MDT_DATA_DIR", "other")
    await mdt("restore", "site.zip")
    pause.release()
    await slack.start()
    fresh = await slack.open_case()

    assert "Agreed" in unfinished.reply.text
    assert fresh.number > later.number
    assert "no longer has" in (await later.press("More")).text


async def test_replacing_sets_the_old_data_aside_and_keeps_the_erased_erased(mdt, backup, folder):
    await mdt("consult", "-", stdin="A later case of gout.")
    await mdt("cases", "erase", 1, "--yes")
    before = files(folder)
    refused = await mdt("restore", backup)

    assert (refused.code, files(folder)) == (2, before)
    assert "--replace" in refused.err
    done = (await mdt("restore", backup, "--replace", "--json")).json
    assert done["erased_again"] == [1]
    assert not any(b"Crackles" in data for data in files(folder).values())
    assert await numbers(mdt) == []
    assert await numbers(mdt, MDT_DATA_DIR=done["set_aside"]) == [2]


async def test_a_damaged_store_can_be_replaced(mdt, backup, folder):
    (folder / "mdt.db").write_bytes(b"rubble" * 1000)

    assert (await mdt("backup", "again.zip")).code == 2
    assert (await mdt("restore", backup, "--replace")).code == 0
    assert await numbers(mdt) == [1]


async def test_nothing_is_restored_under_a_running_bot(slack, mdt):
    await mdt("backup", "site.zip")
    await slack.open_case()
    refused = await mdt("restore", "site.zip", "--replace")

    assert refused.code == 2
    assert "is in use" in refused.err
    assert await numbers(mdt) == [1]


async def test_nothing_is_restored_under_another_command(mdt, backup, folder):
    with closing(sqlite3.connect(folder / "mdt.db")) as store:
        store.execute("SELECT count(*) FROM cases").fetchall()
        assert "is in use" in (await mdt("restore", backup, "--replace")).err


async def test_a_bad_backup_is_refused_and_nothing_changes(mdt, backup, folder, tmp_path):
    sound, before = backup.read_bytes(), files(folder)

    def newer(members):
        (file := tmp_path / "newer.db").write_bytes(members["mdt.db"])
        with closing(sqlite3.connect(file)) as store:
            store.executescript("UPDATE alembic_version SET version_num = '9999'")
        members["mdt.db"] = file.read_bytes()

    def short_of_a_guideline(members):
        members["backup.json"] = json.dumps(json.loads(members["backup.json"]) | {"guidelines": 1})

    for spoil, said in [
        (lambda: backup.write_bytes(sound[: len(sound) // 2]), "damaged"),
        (lambda: backup.write_bytes(sound[:900] + bytes(9) + sound[909:]), "damaged"),
        (lambda: repack(backup, lambda members: members.pop("mdt.db")), "damaged"),
        (lambda: repack(backup, short_of_a_guideline), "damaged"),
        (lambda: repack(backup, newer), "newer mdt-assistant"),
        (backup.unlink, "No such file"),
    ]:
        backup.write_bytes(sound)
        spoil()
        ran = await mdt("restore", backup, "--replace")
        assert (ran.code, files(folder)) == (2, before)
        assert said in ran.err


async def test_only_the_store_and_guidelines_are_unpacked(mdt, backup, tmp_path):
    repack(backup, lambda members: members.update({"../stray": "x", "guidelines/../stray": "x"}))

    assert (await mdt("restore", backup, "--replace")).code == 0
    assert not list(tmp_path.rglob("stray"))


async def test_a_backup_overwrites_nothing_and_is_never_of_nothing(mdt, backup, tmp_path):
    before = backup.read_bytes()

    assert "exists already" in (await mdt("backup", backup)).err
    assert backup.read_bytes() == before
    assert "No such file" in (await mdt("backup", "no/folder.zip")).err
    assert "no store" in (await mdt("backup", "none.zip", MDT_DATA_DIR="mistyped")).err
    assert {path.name for path in tmp_path.iterdir()} == {"data", "site.zip"}


@pytest.mark.parametrize("command", ["backup", "restore"])
async def test_a_postgres_site_is_told_what_to_use(mdt, command):
    ran = await mdt(command, "site.zip", MDT_DATABASE_URL="postgresql://127.0.0.1/mdt")

    assert ran.code == 2
    assert "pg_dump" in ran.err
