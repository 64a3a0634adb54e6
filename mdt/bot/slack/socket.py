"""Socket Mode's connection."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from slack_bolt.adapter.socket_mode.async_internals import run_async_bolt_app, send_async_response
from slack_bolt.async_app import AsyncApp
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.async_client import AsyncBaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest

from mdt.bot.slack import Json
from mdt.bot.slack.client import QUIET

logger = logging.getLogger(__name__)

ATTEMPT_SECONDS = 15


class Socket(SocketModeClient):
    def __init__(
        self, bolt: AsyncApp, app_token: str, on_gap: Sequence[Callable[[], None]]
    ) -> None:
        super().__init__(app_token, QUIET, bolt.client, ping_interval=10)
        greeted = False

        async def dispatch(client: AsyncBaseSocketModeClient, request: SocketModeRequest) -> None:
            response = await run_async_bolt_app(bolt, request)
            await send_async_response(client, request, response, time.time())

        async def notice_gaps(_client: object, frame: Json, _raw: str | None) -> None:
            """Calls `on_gap` for each socket but the first: Slack may not replay lost events."""
            nonlocal greeted
            if frame.get("type") != "hello":
                return
            if greeted:
                for listener in on_gap:
                    listener()
            greeted = True

        self.socket_mode_request_listeners.append(dispatch)
        self.message_listeners.append(notice_gaps)

    async def connect(self) -> None:
        """Connects, with a new address for each try: the SDK would keep one that has expired."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(ATTEMPT_SECONDS):
                    await super().connect()  # type: ignore[no-untyped-call]
                    return
            logger.warning("Slack's socket did not open, so a new address is asked for")
            self.wss_uri = None
