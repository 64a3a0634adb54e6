"""`mdt serve`: the chat platforms, the web server and the timed jobs, around one app."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.util import find_spec

from aiohttp import web
from filelock import FileLock, Timeout

from mdt.app import health
from mdt.app.backfill import backfilling
from mdt.app.jobs import SERVER_JOBS, running_jobs, running_schedules, sweep
from mdt.app.wiring import App, open_app
from mdt.bot.channel import Platform
from mdt.bulk import always_in_processes
from mdt.case.values import Problem
from mdt.llm.embedded import CHOICES
from mdt.settings import Settings
from mdt.store.engine import SITE

logger = logging.getLogger(__name__)


@asynccontextmanager
async def serving(settings: Settings) -> AsyncIterator[App]:
    check_model(settings)
    async with AsyncExitStack() as stack:
        app = await stack.enter_async_context(open_app(settings))
        await _lock_site(app, stack)
        platforms = await get_ready(app, stack)
        await _listen(app, platforms, stack)
        for platform in platforms:
            await stack.enter_async_context(backfilling(app, platform))
        app.advancing.offer(await app.index.held(app.channels))  # Limits may have been raised.
        await sweep(app)
        await stack.enter_async_context(running_jobs(app, SERVER_JOBS))
        await stack.enter_async_context(running_schedules(app))
        logger.info(
            "serving %s with %s", " and ".join(app.channels), app.choices.models.default.model
        )
        yield app


def check_model(settings: Settings) -> None:
    if not (settings.model or ("default" in settings.models and settings.models["default"].model)):
        raise Problem(f"Choose the model that cases are sent to. {CHOICES}")


async def get_ready(app: App, stack: AsyncExitStack) -> list[Platform]:
    """Connects the chat, queue and models, which the bot and a worker both need."""
    stack.enter_context(always_in_processes())
    platforms = await _connect(app, stack)
    if app.settings.database_url:
        from mdt.app.queue import open_queue

        app.queue = await stack.enter_async_context(open_queue(app.database))
    for runner in (app.showing, app.advancing):  # They stop while the platforms still work.
        stack.push_async_callback(runner.close)
    await app.models.start()
    await asyncio.gather(asyncio.to_thread(app.services.rules.warm_up), app.memory.warm_up())
    return platforms


async def _lock_site(app: App, stack: AsyncExitStack) -> None:
    """Refuses to be a second bot. The lock file also keeps `mdt restore` out."""
    try:
        stack.enter_context(FileLock(app.settings.data_dir / "serve.lock", timeout=0))
    except Timeout:
        raise Problem(f"`mdt serve` is running on {app.settings.data_dir} already.") from None
    if not await app.log.claims.take(SITE):
        raise Problem("`mdt serve` is running on this database already. Add `mdt worker` instead.")


async def _connect(app: App, stack: AsyncExitStack) -> list[Platform]:
    platforms = []
    if app.settings.slack_bot_token:
        from mdt.bot.slack.bolt import connect

        platforms.append(await stack.enter_async_context(connect(app.settings, app.bot)))
    if app.settings.teams_client_id or app.settings.teams_client_secret:
        if not find_spec("microsoft_teams"):
            raise Problem("Teams needs its extra: install mdt-assistant[teams].")
        from mdt.bot.teams import connection

        teams = connection.connect(app.settings, app.bot)
        platforms.append(await stack.enter_async_context(teams))
    if not platforms:
        raise Problem(
            "There is no chat to serve. Set SLACK_BOT_TOKEN or TEAMS_CLIENT_ID: see docs/slack.md "
            "or docs/teams.md."
        )
    app.channels.update({platform.name: platform.channel for platform in platforms})
    for channel in app.channels.values():
        channel.pace = app.settings.posts_per_second or channel.pace
    return platforms


async def _listen(app: App, platforms: list[Platform], stack: AsyncExitStack) -> None:
    settings, server = app.settings, web.Application()
    server.add_routes(await health.routes(app.database, platforms))
    for platform in platforms:
        server.add_routes(platform.routes)
    runner = web.AppRunner(server, access_log=None, shutdown_timeout=5)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    try:
        await web.TCPSite(runner, settings.host, settings.port).start()
    except OSError as error:
        where = f"{settings.host}:{settings.port}"
        if "port" in settings.model_fields_set or any(p.routes for p in platforms):
            raise Problem(f"Cannot listen on {where}: {error.strerror}. Set MDT_PORT.") from None
        logger.warning("%s is taken, so health and metrics are off. Set MDT_PORT.", where)
    for platform in platforms:
        if platform.listen:
            await platform.listen()
