"""A store that cannot be written: its disk is full, or its server is down."""

import asyncio
import os
import resource
import sys
from contextlib import asynccontextmanager, closing, suppress

import pytest
from aiohttp import ClientResponseError
from pydantic import SecretStr
from sqlalchemy import make_url

from mdt.case import events as e
from mdt.store import sqlite
from mdt.store.database import StoreUnavailable, open_database
from mdt.store.log import Log
from tests.operations.test_health import get
from tests.postgres import administer
from tests.standins.loopback import free_port
from tests.ward import PNEUMONIA, until


@pytest.fixture
def outage(either, database_url, monkeypatch):
    """Within it, SQLite cannot grow by a page, and Postgres admits nobody."""

    @asynccontextmanager
    async def full_disk():
        with monkeypatch.context() as patched:
            patched.setattr(sqlite, "PRAGMAS", (*sqlite.PRAGMAS, "max_page_count = 1"))
            await either.app.database.engine.sql.dispose()
            yield
        await either.app.database.engine.sql.dispose()

    @asynccontextmanager
    async def server_down():
        name = make_url(database_url).database
        administer(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        administer(
            f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'"
        )
        try:
            yield
        finally:
            administer(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

    return server_down if database_url else full_disk


async def test_a_write_that_fails_is_named_and_the_bot_is_unready_until_it_can_write(
    either, outage
):
    thread = await either.open_case()
    async with outage():
        with pytest.raises(StoreUnavailable, match="cannot be written") as raised:
            await either.app.log.append(1, lambda _: [e.Withdrew(message="wombat " * 9000)])
        for _ in range(2):
            status, body = await get(either, "/readyz")
            assert (status, body["parts"]["store"]) == (503, False)

    assert "wombat" not in str(raised.value)
    async with asyncio.timeout(60):
        while (await get(either, "/readyz"))[0] != 200:
            await asyncio.sleep(0.1)
    await thread.say("Allergic to penicillin.")
    assert len((await either.app.log.load(1)).messages) == 1


async def test_an_emergency_is_answered_with_an_alert_while_the_store_cannot_be_written(
    either, outage
):
    thread = await either.open_case()
    async with outage():
        with suppress(ClientResponseError):  # It is not acknowledged, so Slack sends it again.
            await thread.say("Now BP 70/40 and unresponsive. " + "Seen on the round. " * 1500)
        await until(lambda: "🚨" in thread.text)

    assert thread.text.count("🚨") == 1


async def test_a_server_that_falls_silent_is_not_waited_for(postgres, tmp_path, monkeypatch):
    monkeypatch.setattr("mdt.store.postgres.HEARTBEAT", 0.3)
    url, passing = make_url(postgres), asyncio.Event()

    async def pipe(reader, writer):
        with closing(writer):
            while (data := await reader.read(65536)) and await passing.wait():
                writer.write(data)

    async def relay(reader, writer):
        answers, server = await asyncio.open_connection(url.host, url.port or 5432)
        await asyncio.gather(pipe(reader, server), pipe(answers, writer))

    passing.set()
    async with await asyncio.start_server(relay, "127.0.0.1", port := free_port()):
        relayed = url.set(host="127.0.0.1", port=port).render_as_string(hide_password=False)
        async with open_database(tmp_path, SecretStr(relayed)) as database:
            log = Log(database)
            await log.claims.take(1)
            passing.clear()
            await until(lambda: database.engine.silent)
            with pytest.raises(StoreUnavailable, match="does not answer"):
                await log.load(1)
            passing.set()
            await until(lambda: not database.engine.silent)
            assert not await log.has_seen("anything")


@pytest.mark.parametrize("command", ["cases list", "consult -", "pause"])
async def test_a_command_says_that_postgres_is_down(mdt, command):
    url = f"postgresql://mdt:hunter2hunter2@127.0.0.1:{free_port()}/mdt"
    ran = await mdt(*command.split(), stdin=PNEUMONIA, MDT_DATABASE_URL=url)

    assert ran.code == 2 and "the server is up" in ran.err and "hunter2" not in ran.err


@pytest.mark.parametrize("room", [0, 40_000, 150_000, 300_000])
async def test_a_command_says_that_the_disk_is_full_and_harms_nothing(mdt, model, room):
    await mdt("cases", "list")
    consulting = await asyncio.create_subprocess_exec(
        *(sys.executable, "-B", "-m", "mdt", "consult", "-"),
        **dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE),
        env=os.environ | {"MDT_MODEL": "scripted", "OPENAI_BASE_URL": model.url},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    _, said = await consulting.communicate(PNEUMONIA.encode())

    assert consulting.returncode == 2, said.decode()
    assert b"its disk has room" in said and b'File "' not in said
    assert (await mdt("cases", "list")).code == 0
