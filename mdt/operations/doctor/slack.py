"""Checks of Slack's tokens and scopes, and of the channels and groups that the settings name."""

from collections.abc import AsyncIterator, Awaitable
from typing import Any

import aiohttp

from mdt.bot.channel import Refused, Unavailable, Undeliverable
from mdt.bot.slack import PLATFORM
from mdt.bot.slack.client import Client, credentials
from mdt.case.values import Place
from mdt.operations.doctor.check import Check
from mdt.settings import Settings

SCOPES = {
    "app_mentions:read", "channels:history", "channels:read", "chat:write",
    "chat:write.customize", "commands", "files:read", "files:write", "groups:history",
    "groups:read", "reactions:read", "reactions:write", "usergroups:read", "users:read",
}  # fmt: skip
"""Those of manifests/slack.yaml, which is not installed with the package."""

BOT_TOKEN = "Set SLACK_BOT_TOKEN to the Bot User OAuth Token (xoxb-…), under OAuth & Permissions."
APP_TOKEN = (
    "Set SLACK_APP_TOKEN to an App-Level Token (xapp-…) with connections:write, under Basic "
    "Information, and turn on Socket Mode."
)
SECRET = "Set SLACK_SIGNING_SECRET to the Signing Secret, under Basic Information."
REINSTALL = "Paste manifests/slack.yaml under App Manifest, then reinstall the app."
NETWORK = "Check that this machine can reach Slack (HTTPS_PROXY), and try again."


async def checks(settings: Settings) -> AsyncIterator[Check]:
    bot_token, app_token, secret = credentials(settings)
    if not (bot_token or app_token or secret):
        return
    if not (app_token or secret):
        fix = "Set SLACK_APP_TOKEN for Socket Mode, or SLACK_SIGNING_SECRET for HTTP."
        yield Check("slack transport", "fail", "Slack has no way to reach the bot.", fix)
    if secret:
        yield _signing_secret(secret)
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(15)) as session:
        client = Client(bot_token, settings.slack_api_url, session)
        if app_token:
            yield await _app_token(client, app_token)
        async for check in _bot(client, settings):
            yield check


def _signing_secret(secret: str) -> Check:
    if secret.startswith(("xox", "xapp-")):
        return Check("slack signing secret", "fail", "It is a token, not the secret.", SECRET)
    return Check("slack signing secret", "ok", "It is set. Only a request from Slack can try it.")


async def _app_token(client: Client, token: str) -> Check:
    """Tries the token by asking for an address. No socket opens, so a running bot loses nothing."""
    name = "slack app token"
    if not token.startswith("xapp-"):
        return Check(name, "fail", "It is not an app-level token.", APP_TOKEN)
    reply = await _tried(name, client.apps_connections_open(app_token=token), APP_TOKEN)
    return reply if isinstance(reply, Check) else Check(name, "ok", "Socket Mode accepts it.")


async def _bot(client: Client, settings: Settings) -> AsyncIterator[Check]:
    name = "slack bot token"
    if not (client.token or "").startswith("xoxb-"):
        detail = "It is not a bot token that lasts." if client.token else "It is not set."
        yield Check(name, "fail", detail, BOT_TOKEN)
        return
    if isinstance(identity := await _tried(name, client.auth_test(), BOT_TOKEN), Check):
        yield identity
        return
    yield Check(name, "ok", f"It is {identity['user_id']} in the workspace {identity['team_id']}.")
    yield _scopes({key.lower(): value for key, value in identity.headers.items()})
    for place in map(Place.named, settings.channels):
        if place.platform == PLATFORM:
            yield await _channel(client, place.channel, settings.of(place).allow_shared)
    own = (own for key, own in settings.channels.items() if key.startswith(f"{PLATFORM}:"))
    for group in sorted(
        {group for each in (settings.defaults, *own) for group in each.user_groups}
    ):
        yield await _group(client, group)


def _scopes(headers: dict[str, str]) -> Check:
    name = "slack scopes"
    if "x-oauth-scopes" not in headers:
        fix = "Compare them with manifests/slack.yaml by eye. A proxy may drop the header."
        return Check(name, "warn", "Slack's reply did not list them.", fix)
    granted = set(headers["x-oauth-scopes"].replace(",", " ").split())
    if missing := SCOPES - granted:
        return Check(name, "fail", f"The bot lacks {', '.join(sorted(missing))}.", REINSTALL)
    if extra := granted - SCOPES:
        fix = "Remove them from the app, revoke its token and install it again."
        return Check(name, "warn", f"The bot has no use for {', '.join(sorted(extra))}.", fix)
    return Check(name, "ok", f"It has the manifest's {len(SCOPES)} and no others.")


async def _channel(client: Client, channel: str, allow_shared: bool) -> Check:
    name = f"slack channel {channel}"
    invite = "Name the channel by its id, as in slack:C0123ABCD, and type /invite @MDT there."
    reply = await _tried(name, client.conversations_info(channel=channel), invite)
    if isinstance(reply, Check):
        return reply
    info = reply["channel"]
    if info.get("is_archived"):
        return Check(name, "warn", "It is archived.", "Remove it from [channels].")
    if not info.get("is_member"):
        return Check(name, "fail", "The bot is not in it.", "Type /invite @MDT there.")
    if info.get("is_read_only"):
        return Check(name, "fail", "The bot may not post in it.", "Ask its manager to allow that.")
    if (info.get("is_ext_shared") or info.get("is_pending_ext_shared")) and not allow_shared:
        detail = "It is shared with another organisation, so the team does not work there."
        return Check(name, "fail", detail, "Stop sharing it, or set allow_shared for it.")
    return Check(name, "ok", "The bot is in it.")


async def _group(client: Client, group: str) -> Check:
    name, fix = f"slack group {group}", "Name the user group by its id, as in S0123ABCD."
    reply = await _tried(name, client.usergroups_users_list(usergroup=group), fix)
    if isinstance(reply, Check):
        return reply
    if not reply["users"]:
        return Check(name, "warn", "It is empty, so it admits nobody.", "Add clinicians to it.")
    return Check(name, "ok", f"Members: {len(reply['users'])}.")


async def _tried(name: str, call: Awaitable[Any], fix: str) -> Any:
    """Returns Slack's reply, or the failed check."""
    try:
        return await call
    except (Undeliverable, Refused) as error:
        return Check(name, "fail", f"{error}.", fix)
    except Unavailable as error:
        return Check(name, "fail", f"{error}.", NETWORK)
