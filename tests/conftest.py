import asyncio
import json
import os
import sys
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from tests.postgres import ADDRESS, scratch_database
from tests.standins.loopback import free_port
from tests.standins.model import ModelStandIn
from tests.standins.slack_chat import SlackChat
from tests.standins.teams_chat import TeamsChat
from tests.ward import Ward

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile(
    "long", settings.get_profile("seeded"), max_examples=3000, derandomize=False
)
settings.load_profile("seeded")

CHATS = {"slack": SlackChat, "teams": TeamsChat}
"""Every story told to the `ward` fixture is told on each of these."""


@pytest.fixture(autouse=True)
def no_site_settings(monkeypatch, tmp_path):
    """A developer's own settings and data are never read or touched."""
    for name in list(os.environ):
        if name.startswith(("MDT_", "OPENAI_", "AZURE_OPENAI_", "SLACK_", "TEAMS_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("MDT_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def samples():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the public samples are not beside this checkout")
    return folder


@pytest.fixture
def postgres():
    """The address of an empty database."""
    if not ADDRESS:
        pytest.skip("MDT_TEST_POSTGRES_URL does not name a Postgres server")
    with scratch_database() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    """The setting, for a test that is run on both engines."""
    return request.getfixturevalue("postgres") if request.param == "postgres" else None


@pytest.fixture
async def model():
    async with ModelStandIn().serving() as served:
        yield served


@pytest.fixture
async def wards(model, tmp_path):
    """Opens a ward on a given chat."""
    async with AsyncExitStack() as stack:

        async def open_ward(chat, **start):
            ward = Ward(await stack.enter_async_context(chat.serving()), model, tmp_path / "data")
            stack.push_async_callback(ward.stop)
            await ward.start(**start)
            return ward

        yield open_ward


@pytest.fixture(params=CHATS)
async def ward(request, wards):
    return await wards(CHATS[request.param](free_port()))


@pytest.fixture
async def slack(wards):
    """A ward, for what is particular to Slack or is the same everywhere."""
    return await wards(SlackChat(free_port()))


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def mdt(model):
    """Runs the command in a process of its own, on the scripted model."""

    async def run(*arguments, stdin="", **variables):
        site = {"MDT_MODEL": "scripted", "OPENAI_BASE_URL": model.url, "COLUMNS": "200"}
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "mdt", *map(str, arguments)),
            **dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE),
            env=os.environ | site | variables,
        )
        out, err = await process.communicate(stdin.encode())
        assert b"Traceback" not in err, err.decode()
        return Ran(process.returncode, out.decode(), err.decode())

    return run
