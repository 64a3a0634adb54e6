"""Signing in to Microsoft, and putting the adapter together."""

import logging
import warnings
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from aiohttp import web
from microsoft_teams.common import Client as Http
from microsoft_teams.common import ClientOptions
from microsoft_teams.common.experimental import ExperimentalWarning

from mdt.bot.channel import Platform, Unavailable
from mdt.bot.handlers.context import BotContext
from mdt.bot.teams import PLATFORM, cloud, guid
from mdt.bot.teams.access import Access
from mdt.bot.teams.backfill import catch_up
from mdt.bot.teams.channel import TeamsChannel
from mdt.bot.teams.client import Client
from mdt.bot.teams.commands import Commands
from mdt.bot.teams.directory import Directory
from mdt.bot.teams.endpoint import PATH, Endpoint
from mdt.bot.teams.events import Events
from mdt.bot.teams.files import Tray
from mdt.bot.teams.interactions import Interactions
from mdt.bot.teams.signatures import Signatures
from mdt.case.values import Problem
from mdt.settings import Settings

TIMEOUT = 30


@asynccontextmanager
async def signed_in(settings: Settings) -> AsyncIterator[Client]:
    """Raises Problem if the site's ids or secret are wrong."""
    client_id = guid(settings.teams_client_id, "TEAMS_CLIENT_ID")
    tenant = guid(settings.teams_tenant_id, "TEAMS_TENANT_ID")
    if not settings.teams_client_secret:
        raise Problem("Set TEAMS_CLIENT_SECRET to the value of the app's client secret.")
    secret = settings.teams_client_secret.get_secret_value().strip()
    _quieten_the_sdk()
    http = Http(ClientOptions(timeout=TIMEOUT))
    async with http.http:
        client = Client(client_id, secret, tenant, cloud.MICROSOFT, http)
        try:
            await client.token(client.cloud.identity.bot_scope)
        except Unavailable as error:
            raise Problem(
                f"{error}. Check TEAMS_CLIENT_ID, TEAMS_TENANT_ID and TEAMS_CLIENT_SECRET (the "
                "secret's value, not its id), and that Microsoft can be reached."
            ) from None
        yield client


@asynccontextmanager
async def connect(settings: Settings, bot: BotContext) -> AsyncIterator[Platform]:
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(signed_in(settings))
        threads = ThreadPoolExecutor(2, "teams-signatures")
        stack.callback(threads.shutdown, wait=False)
        directory = Directory(client, bot.digests.site_state)
        access = Access(directory, settings)
        commands = Commands(bot, access, Tray())
        events, interactions = Events(bot, access, commands), Interactions(bot, access, commands)
        signatures = Signatures(client.client_id, client.cloud, threads)
        endpoint = Endpoint(signatures, directory, events, interactions)
        stack.push_async_callback(endpoint.close)
        routes = [web.post(PATH, endpoint.receive)]
        channel = TeamsChannel(directory, bot.outbox.sent)
        yield Platform(PLATFORM, channel, routes, partial(catch_up, events))


def _quieten_the_sdk() -> None:
    """Its log quotes requests, and files' addresses with their permission. httpx follows it."""
    for name in ("microsoft_teams", "microsoft_teams.common.http.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    warnings.filterwarnings("ignore", category=ExperimentalWarning)
