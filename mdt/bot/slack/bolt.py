"""The Bolt app, over Socket Mode or signed HTTP."""

import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

import aiohttp
from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp
from slack_bolt.authorization import AuthorizeResult

from mdt.bot.channel import Platform, Unavailable, Undeliverable
from mdt.bot.handlers.context import BotContext
from mdt.bot.slack import PLATFORM, Json
from mdt.bot.slack.access import Access
from mdt.bot.slack.channel import SlackChannel
from mdt.bot.slack.client import QUIET, Client, credentials, well_formed
from mdt.bot.slack.events import Events
from mdt.bot.slack.interactions import Interactions
from mdt.bot.slack.socket import Socket
from mdt.case.values import Problem
from mdt.settings import Settings

logger = logging.getLogger(__name__)

PATH = "/slack/events"
TIMEOUT = aiohttp.ClientTimeout(total=30)


@asynccontextmanager
async def connect(settings: Settings, bot: BotContext) -> AsyncIterator[Platform]:
    bot_token, app_token, secret = credentials(settings)
    if not (app_token or secret):
        raise Problem("Set SLACK_APP_TOKEN for Socket Mode, or SLACK_SIGNING_SECRET for HTTP.")
    async with aiohttp.ClientSession(timeout=TIMEOUT) as session:
        client = Client(bot_token, settings.slack_api_url, session)
        identity = (await _checked(client.auth_test(), "SLACK_BOT_TOKEN (xoxb-…)")).data
        access = Access(client, identity, settings.of, settings.admins)
        bot.meetings.directories[PLATFORM] = access.clinician
        on_gap: list[Callable[[], None]] = []
        events = Events(bot, client, access, on_gap)
        bolt = _bolt(client, secret, Interactions(bot, client, access), events)

        async def receive(request: web.Request) -> web.Response:
            try:
                signed = await to_bolt_request(request)
                return await to_aiohttp_response(await bolt.async_dispatch(signed))
            except ValueError:
                return web.Response(status=400)

        channel = SlackChannel(client, session, identity)
        routes = [web.post(PATH, receive)] if secret else []
        slack = Platform(
            PLATFORM,
            channel,
            routes,
            events.catch_up,
            on_reconnect=on_gap,
            last_replies=channel.last_replies,
        )
        if not app_token:
            yield slack
            return
        # The SDK would retry a bad token for ever.
        await _checked(
            client.apps_connections_open(app_token=app_token), "SLACK_APP_TOKEN (xapp-…)"
        )
        socket = Socket(bolt, app_token, on_gap)
        try:
            yield replace(slack, listen=socket.connect, connected=socket.is_connected)
        finally:
            await socket.close()  # type: ignore[no-untyped-call]


async def _checked(call: Awaitable[Any], setting: str) -> Any:
    try:
        return await call
    except (Unavailable, Undeliverable) as error:
        raise Problem(f"{error}. Check {setting} and that Slack can be reached.") from None


def _bolt(client: Client, secret: str, interactions: Interactions, events: Events) -> AsyncApp:
    identity = events.access.identity

    async def authorize() -> AuthorizeResult:
        """Gives the known identity. Bolt would ask Slack, and drop the event if that failed."""
        return AuthorizeResult(
            enterprise_id=None, team_id=identity["team_id"], bot_token=client.token
        )

    async def clean(body: Json, next: Callable[[], Awaitable[None]]) -> None:
        body.update(well_formed(body))
        await next()

    async def failed(error: Exception) -> None:
        why = error if isinstance(error, Unavailable) else type(error).__name__
        logger.error("a request from Slack was not handled, so Slack will send it again: %s", why)

    bolt = AsyncApp(
        name="bolt",  # Bolt silences the logger of this name, so it must not be ours.
        client=client,
        authorize=authorize,
        signing_secret=secret,
        request_verification_enabled=bool(secret),
        process_before_response=True,  # Otherwise an event is acknowledged before it is stored.
        logger=QUIET,
    )
    anything = re.compile("")
    bolt.use(clean)
    bolt.error(failed)
    bolt.command(anything)(interactions.command)
    bolt.block_action(anything)(interactions.button)
    bolt.view_submission(anything)(interactions.form)
    bolt.event("message")(events.message)
    bolt.event("app_mention")(events.mention)
    bolt.event(re.compile("^reaction_(added|removed)$"))(events.reaction)
    bolt.event("app_home_opened")(events.home)
    return bolt
