"""Checks of the settings themselves, the site's own rules and prices, and the port."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Iterator
from difflib import get_close_matches

from aiohttp import ClientError, ClientSession, ClientTimeout
from yarl import URL

from mdt.app.choices import Choices, site_rules
from mdt.app.serving import check_model
from mdt.case.values import Problem
from mdt.evidence.prices import PriceList
from mdt.operations.doctor.check import Check
from mdt.settings import Settings


async def checks(settings: Settings) -> AsyncIterator[Check]:
    yield Check("settings", "ok", f"They are valid, with {len(Choices(settings).pool)} seats.")
    for check in _misspelt(settings):
        yield check
    yield await asyncio.to_thread(_rules, settings)
    if not (settings.slack_bot_token or settings.teams_client_id):
        detail = "No chat is set up, so only the terminal's commands work."
        yield Check("chat", "warn", detail, "For mdt serve, follow docs/slack.md or docs/teams.md.")
        return
    yield await _port(settings.host, settings.port)
    check_model(settings)


def _misspelt(settings: Settings) -> Iterator[Check]:
    """Warns of each MDT_ variable that is not a setting, since nothing else mentions it."""
    known = {"MDT_CONFIG"} | {
        (name if field.validation_alias else f"mdt_{name}").upper()
        for name, field in Settings.model_fields.items()
    }
    keys = {own.api_key_env for own in (*settings.models.values(), settings.embedding) if own}
    for name in sorted(os.environ.keys() - keys):
        if name.upper().startswith("MDT_") and name.upper() not in known:
            near = get_close_matches(name.upper(), known, 1)
            fix = f"Did you mean {near[0]}?" if near else "Remove it."
            yield Check("settings", "warn", f"{name} is not a setting, and is ignored.", fix)


def _rules(settings: Settings) -> Check:
    try:
        site_rules(settings).warm_up()
        if settings.prices:
            PriceList(settings.prices).quote("")
    except Problem as problem:
        return Check.of("rules", problem)
    return Check("rules", "ok", "The safety rules and the prices load.")


async def _port(host: str, port: int) -> Check:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        if (ready := await _is_ready(host, port)) is None:
            detail = f"Cannot listen on {host}:{port}: {error.strerror}."
            return Check("server", "fail", detail, "Set MDT_HOST and MDT_PORT to a free address.")
        if not ready:
            detail = "mdt serve is running, but is not ready."
            return Check("server", "fail", detail, "See which part is down at /readyz.")
        return Check("server", "ok", f"mdt serve is running on {host}:{port}, and is ready.")
    return Check("server", "ok", f"{host}:{port} is free for mdt serve.")


async def _is_ready(host: str, port: int) -> bool | None:
    """Asks the bot on that port if it is ready. Returns None if something else has the port."""
    here = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    try:
        url = URL.build(scheme="http", host=here, port=port, path="/readyz")
        async with ClientSession(timeout=ClientTimeout(5)) as session, session.get(url) as reply:
            return bool((await reply.json())["ready"])
    except (ClientError, TimeoutError, LookupError, TypeError, ValueError):
        return None
