"""A store that is damaged, emptied, cut short or replaced is noticed and named."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from pydantic import SecretStr
from sqlalchemy import delete, select, text, update

from mdt.bot.terminal import operator
from mdt.case.lesson import Lesson
from mdt.case.values import Problem, now
from mdt.operations.doctor import store as doctor
from mdt.operations.restore import accept_store
from mdt.settings import Settings
from mdt.store import tables as t
from mdt.store.database import StoreUnavailable, open_database
from mdt.store.errors import CaseDamaged
from mdt.store.lessons import Lessons
from mdt.store.log import Log
from tests.operations.test_health import get
from tests.standins.chat import DR_OKAFOR, WARD
from tests.store.test_log import numbered, opening
from tests.ward import PNEUMONIA


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def url(database_url):
    return database_url and SecretStr(database_url)


async def open_cases(folder, count, url=None):
    async with open_database(folder, url) as database:
        return [(await Log(database).open(opening())).id for _ in range(count)]


async def verdict(url=None):
    checks = [check async for check in doctor.checks(Settings(database_url=url))]
    [found] = [check for check in checks if check.name == "store"]
    return f"{found.status}: {found.detail} {found.fix}"


async def emptied(folder):
    await open_cases(folder, 3)
    (folder / "mdt.db").write_bytes(b"")


async def deleted(folder):
    await open_cases(folder, 3)
    (folder / "mdt.db").unlink()


async def another_sites(folder):
    await open_cases(folder, 3)
    await open_cases(folder.with_name("other"), 5)
    shutil.copy(folder.with_name("other") / "mdt.db", folder)


async def cut(folder, last_change):
    """As a crash leaves the store, but with the end of its write-ahead log missing."""
    await open_cases(folder, 2)
    async with open_database(folder) as database:
        await Log(database).append(1, numbered)
        await last_change(Log(database))
        left = {name: (folder / name).read_bytes() for name in ("mdt.db", "mdt.db-wal")}
    (folder / "mdt.db").write_bytes(left["mdt.db"])
    (folder / "mdt.db-wal").write_bytes(left["mdt.db-wal"][:-100])


@pytest.mark.parametrize(
    ("harm", "said"),
    [
        (emptied, "is empty or missing, though it had reached case 3"),
        (deleted, "is empty or missing, though it had reached case 3"),
        (another_sites, "has been replaced"),
        (lambda folder: cut(folder, lambda log: log.open(opening())), "has lost cases"),
        (lambda folder: cut(folder, lambda log: log.append(1, numbered)), "its latest changes"),
        (lambda folder: cut(folder, lambda log: log.erase(1, operator().person)), "its latest"),
    ],
)
async def test_a_store_that_lost_data_is_refused_until_it_is_accepted(folder, harm, said):
    await harm(folder)

    assert (await verdict()).startswith("fail") and said in await verdict()
    for _ in range(2):
        with pytest.raises(Problem, match=said):
            await open_cases(folder, 1)
    next_case = await accept_store(folder, None, "root")
    assert await open_cases(folder, 1) == [next_case] and next_case > 5
    assert (await verdict()).startswith("ok")
    assert await accept_store(folder, None, "root") is None


async def test_an_emptied_store_is_not_backed_up_and_can_be_restored_or_accepted(mdt, folder):
    await open_cases(folder, 1)
    await mdt("backup", "site.zip")
    await emptied(folder)

    for command in ("cases list", "consult -", "backup empty.zip"):
        ran = await mdt(*command.split(), stdin=PNEUMONIA)
        assert ran.code == 2 and "had reached case 4" in ran.err
    assert (await mdt("restore", "site.zip", "--replace")).code == 0
    assert [case["id"] for case in (await mdt("cases", "list", "--json")).json] == [1]
    await emptied(folder)
    assert (await mdt("accept-store", "--json")).json["next_case"] > 200


async def test_a_store_that_goes_back_while_in_use_gives_out_no_number_twice(folder, url):
    """As when Postgres fails over to a replica that was behind."""
    await open_cases(folder, 2, url)
    async with open_database(folder, url) as database:
        async with database.write() as sql:
            await sql.execute(delete(t.events).where(t.events.c.case_id == 2))
            await sql.execute(delete(t.cases).where(t.cases.c.id == 2))
            if url:
                await sql.execute(text("SELECT setval('cases_id_seq', 1)"))
        with pytest.raises(StoreUnavailable, match="has lost case 2"):
            await Log(database).open(opening())

    assert "has lost cases" in await verdict(url)
    assert await accept_store(folder, url, "root") == 103
    assert await open_cases(folder, 1, url) == [103]


async def test_a_file_that_is_swapped_under_the_bot_takes_no_more_writes(slack, folder):
    await slack.open_case()
    (folder / "mdt.db").rename(folder / "moved.db")

    with pytest.raises(StoreUnavailable, match="deleted or replaced while in use"):
        await slack.app.log.append(1, numbered)
    assert (await get(slack, "/readyz"))[0] == 503


@pytest.mark.parametrize(
    "harm",
    [
        update(t.events).values(body=text("replace(body, ':', ';')")),
        update(t.events).values(body=text("replace(body, '\"opened\"', '\"opemed\"')")),
        delete(t.events).where(t.events.c.position == 0),
        delete(t.events).where(t.events.c.position == 1),
        delete(t.events),
    ],
)
async def test_a_damaged_case_is_named_and_can_be_erased(folder, url, harm):
    await open_cases(folder, 2, url)
    async with open_database(folder, url) as database:
        await Log(database).append(1, numbered)
        async with database.write() as sql:
            await sql.execute(harm.where(t.events.c.case_id == 1))

        assert "fail: These are damaged and cannot be read: case 1. " in await verdict(url)
        with pytest.raises(CaseDamaged, match="mdt cases erase 1"):
            await Log(database).load(1)
        assert await Log(database).load(2)
        await Log(database).erase(1, operator().person)
        assert await database.read(select(t.events.c.case_id)) == [(2,)]
    assert not (await verdict(url)).startswith("fail")


async def test_a_damaged_case_does_not_hide_the_others_from_a_list(slack):
    await slack.open_case()
    await slack.open_case()
    async with slack.app.database.write() as sql:
        await sql.execute(delete(t.events).where(t.events.c.case_id == 1))
    await slack.start()
    listed = await slack.chat.command(DR_OKAFOR, WARD, "list")

    for shown in (listed.text, await slack.chat.home(DR_OKAFOR)):
        assert "Case 1 is damaged" in shown and "Case 2 · " in shown


async def test_a_byte_that_is_not_text_is_named_without_quoting_the_case(mdt, folder):
    await open_cases(folder, 1)
    file = folder / "mdt.db"
    file.write_bytes(file.read_bytes().replace(b"A cough.", b"A c\xffugh."))
    shown = await mdt("cases", "show", 1)

    assert shown.code == 2 and "Case 1 is damaged" in shown.err and "Why?" not in shown.err
    assert "case 1" in await verdict()


async def test_a_damaged_page_is_named_by_any_command(mdt, folder):
    await open_cases(folder, 1)
    with closing(sqlite3.connect(folder / "mdt.db")) as store:
        [page] = store.execute("SELECT rootpage FROM sqlite_master WHERE name='events'").fetchone()
    with (folder / "mdt.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"rubble" * 100)
    shown = await mdt("cases", "show", 1)

    assert shown.code == 2 and "malformed" in shown.err and "mdt doctor" in shown.err


async def test_a_damaged_lesson_is_named(folder, url):
    told = {"scope": "slack:C1", "question": "Why?", "answer": "Gout", "takeaway": "Look."}
    async with open_database(folder, url) as database:
        await Lessons(database).add([Lesson(id="abc", case_id=None, learned=now(), **told)])
        async with database.write() as sql:
            await sql.execute(update(t.lessons).values(body="{"))

        with pytest.raises(Problem, match="Lesson abc is damaged"):
            await Lessons(database).latest(None, 10)
    assert "lesson abc" in await verdict(url)
