"""Calls to Microsoft, and what each kind of failure means."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

import httpx
from microsoft_teams.api import ApiClient
from microsoft_teams.api.auth.cloud_environment import PUBLIC, CloudEnvironment
from microsoft_teams.common import Client as Http
from microsoft_teams.common import ClientOptions

from mdt.bot.channel import Refused, Unavailable, Undeliverable
from mdt.bot.teams import Json, parse_json

RENEW_EARLY = 300
PASSING = (401, 408, 409, 412)
REFUSALS = {
    "BotNotInConversationRoster": "MDT has been removed from the team. An owner must add it again.",
    "ConversationBlockedByUser": (
        "The channel's moderation keeps bots from posting. An owner must allow it."
    ),
    "BotDisabledByAdmin": "MDT is blocked in Teams. A Teams administrator must allow it.",
    "ForbiddenOperationException": "MDT is not installed for this person. Add it under Apps.",
}


@dataclass(frozen=True)
class Cloud:
    """Microsoft's addresses and limits. No setting or environment variable changes them."""

    identity: CloudEnvironment
    """Who signs Teams's requests, and who issues our tokens."""
    graph: str
    connectors: tuple[str, ...]
    """The only addresses that are given the bot's token. Each ends with a slash."""
    drives: re.Pattern[str]
    """Where people's files are. These addresses carry their own permission and get no token."""
    graph_pace: float = 1
    """Requests a second that Graph takes about one channel."""


MICROSOFT = Cloud(
    PUBLIC,
    "https://graph.microsoft.com/v1.0/",
    # Whole hosts: any customer of Azure can have a name under trafficmanager.net.
    ("https://smba.trafficmanager.net/", "https://smba.infra.gcc.teams.microsoft.com/"),
    re.compile(r"https://[a-z0-9-]+\.sharepoint\.com/"),
)


@dataclass
class Client:
    client_id: str
    secret: str = field(repr=False)
    tenant: str
    cloud: Cloud
    http: Http
    _tokens: dict[str, tuple[float, str]] = field(default_factory=dict, repr=False)
    _signing_in: asyncio.Lock = field(default_factory=asyncio.Lock)

    @asynccontextmanager
    async def connector(self, service_url: str) -> AsyncIterator[ApiClient]:
        if not self.is_connector(service_url):
            raise Unavailable("the channel's service address is not Microsoft's")
        signed = ClientOptions(token=partial(self.token, self.cloud.identity.bot_scope))
        async with self.calling("Teams"):
            yield ApiClient(service_url, self.http.clone(signed, share_http=True))

    async def send(self, service_url: str, conversation: str, activity: Json) -> str | None:
        """Posts a message, for its `recipient` alone if it has one. Returns its id, if given one.

        Teams may answer 202 with no id, for which the SDK's own method makes one up.
        """
        targeted = {"isTargetedActivity": "true"} if "recipient" in activity else {}
        async with self.connector(service_url) as api:
            url = _activities(service_url, conversation)
            answer = await api.http.post(url, params=targeted, json=activity)
        with suppress(ValueError, LookupError, TypeError):
            return str(answer.json()["id"] or "") or None
        return None

    async def update(self, service_url: str, conversation: str, id: str, activity: Json) -> None:
        async with self.connector(service_url) as api:
            await api.http.put(f"{_activities(service_url, conversation)}/{id}", json=activity)

    def is_connector(self, url: str) -> bool:
        return f"{url}/".startswith(self.cloud.connectors)

    async def graph(self, path: str, body: Json | None = None) -> Json:
        """Returns Graph's answer. `path` may also be the whole address of a next page."""
        url = self.cloud.graph + path.removeprefix(self.cloud.graph)
        token = await self.token(self.cloud.identity.graph_scope)
        async with self.calling("Microsoft Graph"):
            call = partial(self.http.post, json=body) if body else self.http.get
            return dict(parse_json((await call(url, token=token)).content))

    async def token(self, scope: str) -> str:
        """Returns a token. The SDK's way, through MSAL, blocks the loop and has no timeout."""
        async with self._signing_in:
            expires, token = self._tokens.get(scope, (0, ""))
            if time.time() > expires - RENEW_EARLY:
                granted = await self._sign_in(scope)
                token = granted["access_token"]
                self._tokens[scope] = time.time() + float(granted["expires_in"]), token
            return token

    @asynccontextmanager
    async def calling(self, service: str) -> AsyncIterator[None]:
        """Turns the SDK's errors into ours, without their text, which quotes requests."""
        try:
            yield
        except httpx.HTTPStatusError as error:
            if error.response.status_code == 401:
                self._tokens.clear()
            raise _fault(service, error.response) from None
        except (httpx.HTTPError, ValueError, KeyError) as error:  # The last two: a garbled reply.
            raise Unavailable(f"{service} failed: {type(error).__name__}") from None

    async def _sign_in(self, scope: str) -> Json:
        url = f"{self.cloud.identity.login_endpoint}/{self.tenant}/oauth2/v2.0/token"
        form = {"client_id": self.client_id, "client_secret": self.secret, "scope": scope}
        try:
            async with self.calling("Microsoft Entra"):
                reply = await self.http.post(url, data=form | {"grant_type": "client_credentials"})
                return dict(reply.json())
        except (Refused, Undeliverable) as refusal:  # A secret can be fixed, so posts wait.
            raise Unavailable(str(refusal).rstrip(".")) from None


def _activities(service_url: str, conversation: str) -> str:
    return f"{service_url.rstrip('/')}/v3/conversations/{conversation}/activities"


def _fault(service: str, response: httpx.Response) -> Exception:
    status = response.status_code
    answered = f"{service} answered HTTP {status}"
    if status == 429:
        wait = response.headers.get("retry-after", "")
        return Unavailable(f"{service} limits our rate", int(wait) if wait.isdecimal() else 1)
    if status in PASSING or status >= 500:
        return Unavailable(answered)
    if status in (404, 410):
        return Undeliverable(answered)
    known = (reason for code, reason in REFUSALS.items() if code in response.text)
    return Refused(next(known, f"{answered}."))
