"""The address that Teams calls, and what a request must be to get past it."""

import asyncio
import logging
from dataclasses import dataclass, field

from aiohttp import web

from mdt.bot.channel import Unavailable, Undeliverable
from mdt.bot.teams.activity import Activity
from mdt.bot.teams.directory import Directory
from mdt.bot.teams.events import Events
from mdt.bot.teams.interactions import Interactions
from mdt.bot.teams.signatures import Signatures
from mdt.store.log import CaseNotFound
from mdt.tasks import log_failure, stop

logger = logging.getLogger(__name__)

PATH = "/teams/messages"
ANSWER_WITHIN = 10.0
"""Teams gives up on a request after 15 seconds."""
FIRST_WAIT, LONGEST_WAIT = 0.5, 60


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

    async def close(self) -> None:
        await stop(*self._handling)

    async def _admit(self, request: web.Request) -> Activity:
        """The body is not read until the token has passed."""
        client = self.directory.client
        try:
            service = await self.signatures.vouched_for(request.headers.get("Authorization", ""))
        except Unavailable as error:
            logger.warning("a request from Teams was not handled: %s", error)
            raise web.HTTPServiceUnavailable from None
        if not service:
            raise web.HTTPUnauthorized
        try:
            activity = Activity.model_validate_json(await request.read())
        except ValueError:
            raise web.HTTPBadRequest from None
        if service.rstrip("/") != activity.service_url.rstrip("/"):
            raise web.HTTPUnauthorized
        # Microsoft signs for Web Chat too, where the sender can claim any tenant.
        is_teams = activity.channel_id == "msteams" and client.is_connector(activity.service_url)
        if not is_teams or activity.tenant != client.tenant:
            logger.warning("refused a request that is not from Teams in TEAMS_TENANT_ID")
            raise web.HTTPForbidden
        return activity

    async def _handle(self, activity: Activity) -> None:
        task = asyncio.create_task(self._persist(activity))
        self._handling.add(task)
        task.add_done_callback(self._handled)
        await asyncio.wait([task], timeout=ANSWER_WITHIN)
        if task.done() and not task.cancelled() and task.exception():
            raise web.HTTPInternalServerError

    async def _persist(self, activity: Activity) -> None:
        """Teams does not promise to send it again, so it is we who try again while it is busy."""
        wait = FIRST_WAIT
        while True:
            try:
                return await self.events.handle(activity)
            except (CaseNotFound, Undeliverable):
                return None
            except Unavailable as error:
                logger.warning("a message or reaction in Teams waits: %s", error)
                await asyncio.sleep(error.retry_after or wait)
                wait = min(2 * wait, LONGEST_WAIT)

    def _handled(self, task: asyncio.Task[None]) -> None:
        self._handling.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log_failure("a request from Teams", error)
