"""Our outgoing calls, against a Slack emulator that we did not write (Vercel's `emulate`)."""

import asyncio
import json
import shutil
import socket

import aiohttp
import pytest
from slack_sdk.web.async_client import AsyncWebClient

from mdt.bot.card import Card
from mdt.bot.cards import posts
from mdt.bot.channel import File
from mdt.bot.handlers.opening import case_form
from mdt.bot.slack.channel import SlackChannel
from mdt.bot.slack.client import Client
from mdt.bot.slack.views import modal
from mdt.bot.terminal import operator
from mdt.case.events import Upload
from mdt.case.values import Place
from tests.standins.block_kit import words
from tests.standins.loopback import free_port
from tests.ward import until

GENERAL = Place(platform="slack", channel="C000000001")
APP = {
    "client_id": "1.2",
    "client_secret": "x",
    "name": "MDT",
    "redirect_uris": ["http://127.0.0.1:9/"],
}
BOT = {"token": "xoxb-t", "type": "bot", "user_id": "UBOT", "bot_id": "B1"}
SEED = {"slack": {"oauth_apps": [APP | {"bot_id": "B1", "bot_user_id": "UBOT"}], "tokens": [BOT]}}

pytestmark = pytest.mark.skipif(not shutil.which("emulate"), reason="`emulate` is not on the PATH")


@pytest.fixture
async def emulated(tmp_path, monkeypatch):
    port, seed = free_port(), tmp_path / "seed.json"
    seed.write_text(json.dumps(SEED))
    root = f"http://127.0.0.1:{port}"
    arguments = (
        "start",
        "--service",
        "slack",
        "--port",
        str(port),
        "--seed",
        seed,
        "--base-url",
        root,
    )
    process = await asyncio.create_subprocess_exec(
        "emulate", *arguments, stdout=asyncio.subprocess.DEVNULL
    )
    stock = AsyncWebClient.api_call

    async def as_a_post(self, api_method, http_verb="POST", params=None, **request):
        """Slack takes a query string as it takes a form. The emulator reads only the form."""
        form = {name: value for name, value in (params or {}).items() if value is not None}
        return await stock(self, api_method, **request | ({"data": form} if form else {}))

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    monkeypatch.setattr(AsyncWebClient, "api_call", as_a_post)
    try:
        await until(listening)
        async with aiohttp.ClientSession() as session:
            client = Client("xoxb-t", f"{root}/api/", session)
            yield SlackChannel(client, session, (await client.auth_test()).data)
    finally:
        process.terminate()
        await process.wait()


async def test_a_whole_thread_is_posted_found_edited_and_removed(slack, emulated):
    await slack.open_case()
    status, *rest = posts(await slack.app.log.load(1), emulated.room)

    async def thread():
        read = await emulated.client.conversations_replies(channel=GENERAL.channel, ts=root)
        return read["messages"]

    root = await emulated.post(GENERAL, None, status.key, status.card)
    refs = [await emulated.post(GENERAL, root, post.key, post.card) for post in rest]
    assert (await thread())[-1]["username"] == "Safety reviewer (AI)"
    assert words((await thread())[-1]["blocks"]).startswith("Pneumonia\n")
    assert await emulated.find(GENERAL, None, status.key, 1000) == root
    assert await emulated.find(GENERAL, root, rest[-1].key, 1000) == refs[-1]
    assert await emulated.find(GENERAL, root, "never-sent", 1000) is None

    await emulated.edit(GENERAL, root, Card("Edited"))
    await emulated.remove(GENERAL, refs[0])
    assert words((await thread())[0]["blocks"]) == "Edited"
    assert [message["ts"] for message in await thread()] == [root, *refs[1:]]


async def test_a_file_goes_up_and_comes_down_and_the_form_opens(slack, emulated):
    root = await emulated.post(GENERAL, None, "status", Card("A case"))
    ref = await emulated.post(GENERAL, root, "1-record", File("case-1-record.docx", b"minutes"))
    assert await emulated.download(GENERAL, Upload(name="minutes", ref=ref)) == b"minutes"

    trigger = await emulated.client.api_call("views.generateTriggerId", json={"user_id": "UBOT"})
    form = modal(await case_form(slack.app.bot, operator(), "A cough"), GENERAL.channel)
    opened = await emulated.client.views_open(trigger_id=trigger["trigger_id"], view=form)
    assert opened["view"]["callback_id"] == "open"
