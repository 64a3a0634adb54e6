"""`/healthz`, `/readyz` and `/metrics`, for whatever watches the bot."""

import asyncio
import logging
from collections.abc import Sequence

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from mdt.app.metrics import Metrics
from mdt.bot.channel import Platform
from mdt.store.audit import Audit
from mdt.store.database import Database
from mdt.store.errors import StoreUnavailable

logger = logging.getLogger(__name__)

STORE_TIMEOUT = 2
"""Seconds. A store that takes longer leaves no time to answer a chat platform."""


async def routes(database: Database, platforms: Sequence[Platform]) -> list[web.RouteDef]:
    metrics = Metrics(database, await Audit(database).last_id())

    async def parts() -> dict[str, bool]:
        """Says which parts work. The model is left out, since alerts go out without it."""
        chats = {p.name: await p.connected() if p.connected else True for p in platforms}
        return {"store": await _is_usable(database), **chats}

    async def alive(_: web.Request) -> web.Response:
        return web.json_response({"alive": True})

    async def ready(_: web.Request) -> web.Response:
        up = await parts()
        well = all(up.values())
        return web.json_response({"ready": well, "parts": up}, status=200 if well else 503)

    async def scrape(_: web.Request) -> web.Response:
        body = generate_latest(await metrics.read(await parts()))
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    return [web.get("/healthz", alive), web.get("/readyz", ready), web.get("/metrics", scrape)]


async def _is_usable(database: Database) -> bool:
    try:
        async with asyncio.timeout(STORE_TIMEOUT):
            await database.confirm_whole()
            await database.confirm_writable()
    except (StoreUnavailable, TimeoutError) as error:
        logger.error("the store is not ready: %s", error)
        return False
    return True
