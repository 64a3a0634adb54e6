"""Signing in to Microsoft, and serving the address that Teams calls."""

import asyncio
import logging
import os
import warnings
from collections.abc import AsyncIterator, Coroutine
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from itertools import count

from aiohttp import web
from jwt import PyJWKClientConnectionError, PyJWTError
from microsoft_teams.common import Client as Http
from microsoft_teams.common import ClientOptions
from microsoft_teams.common.experimental import ExperimentalWarning

from mdt.backoff import Backoff
from mdt.bot.channel import Platform, Refused, Unavailable, Undeliverable
from mdt.bot.handlers.context import BotContext
from mdt.bot.teams import PLATFORM, guid, parse_json
from mdt.bot.teams.channel import TeamsChannel
from mdt.bot.teams.client import MICROSOFT, Client, Cloud
from mdt.bot.teams.directory import Access, Directory
from mdt.bot.teams.events import Events
from mdt.bot.teams.files import Tray
from mdt.bot.teams.history import History
from mdt.bot.teams.inbound import Activity
from mdt.bot.teams.interactions import Interactions
from mdt.case.values import Problem
from mdt.settings import Settings
from mdt.store.database import StoreUnavailable
from mdt.store.log import CaseNotFound
from mdt.tasks import log_failure, stop

logger = logging.getLogger(__name__)

PATH = "/teams/messages"
ANSWER_WITHIN = 10.0
"""Teams gives up on a request after 15 seconds."""
TIMEOUT = 30
BACKOFF = Backoff(0.5, 60)


@asynccontextmanager
async def signed_in(settings: Settings) -> AsyncIterator[Client]:
    """Yields a client that has signed in. Raises Problem if the ids or the secret are wrong."""
    client_id = guid(settings.teams_client_id, "TEAMS_CLIENT_ID")
    tenant = guid(settings.teams_tenant_id, "TEAMS_TENANT_ID")
    if not settings.teams_client_secret:
        raise Problem("Set TEAMS_CLIENT_SECRET to the value of the app's client secret.")
    secret = settings.teams_client_secret.get_secret_value().strip()
    _quieten_the_sdk()
    http = Http(ClientOptions(timeout=TIMEOUT))
    async with http.http:
        client = Client(client_id, secret, tenant, MICROSOFT, http)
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
        access, history = Access(directory, settings), History(directory)
        bot.meetings.directories[PLATFORM] = access.clinician
        interactions = Interactions(bot, access, Tray(directory.site_state))
        events = Events(bot, access, history, interactions)
        signatures = Signatures(client.client_id, client.cloud, threads)
        endpoint = Endpoint(signatures, directory, events, interactions)
        stack.push_async_callback(endpoint.close)
        routes = [web.post(PATH, endpoint.receive)]
        channel = TeamsChannel(directory, history, bot.outbox.sent)
        yield Platform(PLATFORM, channel, routes, events.catch_up, endpoint.open)


def _quieten_the_sdk() -> None:
    """Turns off the SDK's log, and with it httpx's: they quote requests and files' addresses."""
    for name in ("microsoft_teams", "microsoft_teams.common.http.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    warnings.filterwarnings("ignore", category=ExperimentalWarning)


class Signatures:
    """Checks that a request comes from Microsoft's bot service and is meant for this bot.

    The SDK's validator is used without its `App`, which lets an environment variable turn the
    check off, and accepts a second kind of token that does not vouch for the service's address.
    """

    def __init__(self, client_id: str, cloud: Cloud, threads: Executor) -> None:
        # Importing the SDK would load any .env file in or above the working directory.
        os.environ["PYTHON_DOTENV_DISABLED"] = "1"
        from microsoft_teams.apps.auth import TokenValidator

        self._validator = TokenValidator.for_service(client_id, cloud=cloud.identity)
        self._threads = threads

    async def vouched_for(self, authorization: str) -> str | None:
        """The service address that a valid token names."""
        scheme, _, token = authorization.partition(" ")
        if scheme != "Bearer" or not token.isascii():
            return None
        try:  # The validator is a coroutine, but it blocks while it fetches Microsoft's keys.
            claims = await asyncio.get_running_loop().run_in_executor(
                self._threads, lambda: asyncio.run(self._validator.validate_token(token))
            )
        except PyJWKClientConnectionError:
            raise Unavailable("Microsoft's signing keys cannot be fetched") from None
        except PyJWTError:
            return None
        return claims.get("serviceurl")


@dataclass
class Endpoint:
    signatures: Signatures
    directory: Directory
    events: Events
    interactions: Interactions
    _handling: set[asyncio.Task[None]] = field(default_factory=set)

    async def receive(self, request: web.Request) -> web.Response:
        activity = await self._admit(request)
        if activity.scope not in ("channel", "personal"):
            return web.Response()
        if activity.scope == "channel":
            await self.directory.note(activity)
        try:
            if activity.type != "invoke":
                await self._handle(activity)
            elif answer := await self.interactions.invoke(activity):
                return web.json_response(answer)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            log_failure("a request from Teams", error)
            raise web.HTTPBadRequest from None
        return web.Response()

    async def open(self) -> None:
        """Starts the work that only the serving process does."""
        self._start(self.interactions.tray.keep_swept())

    async def close(self) -> None:
        await stop(*self._handling)

    async def _admit(self, request: web.Request) -> Activity:
        """Returns the activity if it is from our tenant's Teams. The token is checked first."""
        client = self.directory.client
        try:
            service = await self.signatures.vouched_for(request.headers.get("Authorization", ""))
        except Unavailable as error:
            logger.warning("a request from Teams was not handled: %s", error)
            raise web.HTTPServiceUnavailable from None
        if not service:
            raise web.HTTPUnauthorized
        try:
            activity = Activity.model_validate(parse_json(await request.read()))
        except (ValueError, RecursionError):
            raise web.HTTPBadRequest from None
        if service.rstrip("/") != activity.service_url.rstrip("/"):
            raise web.HTTPUnauthorized
        # Microsoft signs for Web Chat too, where the sender can claim any tenant.
        is_teams = activity.channel_id == "msteams" and client.is_connector(activity.service_url)
        if not is_teams or activity.tenant != client.tenant:
            logger.warning("refused a request that is not from Teams in TEAMS_TENANT_ID")
            raise web.HTTPForbidden
        return activity

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._handling.add(task)
        task.add_done_callback(self._handled)
        return task

    async def _handle(self, activity: Activity) -> None:
        task = self._start(self._persist(activity))
        await asyncio.wait([task], timeout=ANSWER_WITHIN)
        if task.done() and not task.cancelled() and task.exception():
            raise web.HTTPInternalServerError

    async def _persist(self, activity: Activity) -> None:
        """Handles an activity, trying again while Teams or the store fails. Teams may not."""
        for failures in count(1):
            try:
                await self.events.handle(activity)
                return
            except (CaseNotFound, Undeliverable):
                return
            except Refused as error:  # It is read with its thread, at the next start.
                logger.warning("a message or reaction in Teams was not handled: %s", error)
                return
            except Unavailable as error:
                logger.warning("a message or reaction in Teams waits: %s", error)
                await asyncio.sleep(error.retry_after or BACKOFF.after(failures))
            except StoreUnavailable:
                logger.warning("a message or reaction in Teams waits for the store")
                await asyncio.sleep(BACKOFF.after(failures))

    def _handled(self, task: asyncio.Task[None]) -> None:
        self._handling.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log_failure("a request from Teams", error)
