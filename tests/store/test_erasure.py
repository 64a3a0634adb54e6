"""Erasure on Postgres, judged by the bytes of the server's own files."""

import psycopg
import pytest
from pydantic import SecretStr

from mdt.app.wiring import open_app
from mdt.bot.terminal import operator
from mdt.case.lesson import Lesson
from mdt.case.values import now
from mdt.settings import Settings
from tests.operations.test_damage import verdict
from tests.store.test_log import opening

HOLDING = """
    SELECT count(*) FROM pg_database, concat('base/', oid) AS folder, pg_ls_dir(folder) AS file
    WHERE datname = current_database()
    AND position(%s IN pg_read_binary_file(folder || '/' || file, 0, 100000000, true)) > 0
"""


@pytest.fixture
async def app(postgres):
    async with open_app(Settings(database_url=postgres)) as opened:
        await opened.advancing.close()  # These cases are only stored.
        for title in ("Tames wombats", "Tames wombats", "Keeps quokkas"):
            await opened.log.open(opening(title))
        told = {"scope": "slack:C1", "question": "wombats?", "answer": "Gout", "takeaway": "Look."}
        await opened.lessons.add([Lesson(id="1", case_id=1, learned=now(), **told)])
        yield opened


def on_disk(url, word):
    with psycopg.connect(url, autocommit=True) as server:
        server.execute("ANALYZE")
        server.execute("CHECKPOINT")
        return server.execute(HOLDING, [word.encode()]).fetchone()[0] > 0


async def erase(app, *numbers):
    for number in numbers:
        await app.log.erase(number, operator().person, quietly=True)
    return await app.purge.catch_up()


async def scrubbed(app):
    """Any transaction on the server, such as another test's, can put it off."""
    for _ in range(30):
        if await app.purge.catch_up():
            return True
    return False


async def test_no_file_of_the_database_holds_an_erased_case(app, postgres):
    assert on_disk(postgres, "wombats")
    await erase(app, 1, 2)

    assert await scrubbed(app)
    assert not on_disk(postgres, "wombats") and on_disk(postgres, "quokkas")


async def test_it_waits_for_a_reader_that_can_still_see_the_case(app, postgres):
    with psycopg.connect(postgres) as dump:
        dump.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        dump.execute("SELECT count(*) FROM audit")
        assert not await erase(app, 1, 2)
        assert "still holds the bytes" in await verdict(SecretStr(postgres))

    assert await scrubbed(app) and not on_disk(postgres, "wombats")
    assert (await verdict(SecretStr(postgres))).startswith("ok")


async def test_large_tables_are_rewritten_once_a_day(app, postgres, monkeypatch):
    monkeypatch.setattr("mdt.store.postgres.LARGE_BYTES", 0)
    await erase(app, 3)
    assert await scrubbed(app)
    assert not await erase(app, 1, 2)

    with psycopg.connect(postgres) as server:
        server.execute("UPDATE switches SET value = '2020-01-01' WHERE name = 'last rewrite'")
    assert await scrubbed(app) and not on_disk(postgres, "wombats")
