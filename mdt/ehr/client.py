"""Requests to the FHIR server: signed in, retried, bounded, and sent to no other host."""

import asyncio
import json
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from http import HTTPStatus
from typing import Any, TypeVar

import aiohttp
import jwt
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from yarl import URL

from mdt.backoff import Backoff
from mdt.case.values import Problem
from mdt.ehr.fetch import PARTS, Json
from mdt.network import is_this_machine
from mdt.settings import Settings

T = TypeVar("T")

FHIR_JSON = "application/fhir+json"
REQUEST_TIMEOUT = 30
MAX_REPLY_BYTES = 16 * 2**20
MAX_PAGES = 500
TRIES = 4
WAITS = Backoff(0.25, 4)
LONGEST_WAIT = 30
"""A server that asks for a longer wait is not tried again."""
ASSERTION_SECONDS = 240
"""SMART allows five minutes, by the server's clock."""


class Unreachable(Problem):
    """A failure that may pass. `wait` is how many seconds the server asked for."""

    def __init__(self, what: str, wait: float = 0) -> None:
        super().__init__(f"The record system {what}. Try again later.")
        self.wait = wait


class Refused(Problem):
    def __init__(self, status: int) -> None:
        advice = " Check the bot's sign-in and rights." if status in (401, 403) else ""
        super().__init__(f"The record system refused the request ({status}).{advice}")
        self.status = status

    @property
    def is_of_form(self) -> bool:
        """Whether the same thing may be taken if it is put more plainly."""
        return self.status in (400, 415, 422)


class Client:
    """Its errors hold no address and none of the server's words, which may name the patient."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.base = _address(settings.fhir_url or "", "MDT_FHIR_URL")
        self._key = _signing_key(settings) if settings.fhir_client_id else None
        self._session = aiohttp.ClientSession(
            trust_env=not is_this_machine(self.base.host or ""),
            timeout=aiohttp.ClientTimeout(REQUEST_TIMEOUT),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        self._signing_in: asyncio.Task[None] | None = None
        self._token = settings.fhir_token.get_secret_value().strip() if settings.fhir_token else ""
        self._renew_at = 0.0

    async def aclose(self) -> None:
        if self._signing_in:
            self._signing_in.cancel()
        await self._session.close()

    async def read(self, reference: str) -> Json:
        """The resource at an address, which may be relative to the server's."""
        return await self._get(self._own(reference))

    async def create(self, resource: Json, unless: Mapping[str, str]) -> None:
        """Stores the resource, unless the search finds one. It is sent only once."""
        headers = {
            "Content-Type": FHIR_JSON,
            "If-None-Exist": URL.build(query=unless).raw_query_string,
        }
        url = self.base / resource["resourceType"]
        await self._request("POST", url, headers, json.dumps(resource))

    async def pages(self, kind: str, query: Mapping[str, str]) -> AsyncIterator[Json]:
        """Each bundle of a search. Raises Problem, after those that came, if one is not had."""
        url, seen = (self.base / kind).with_query(query), set[URL]()
        while url not in seen and len(seen) < MAX_PAGES:
            seen.add(url)
            page = await self._get(url)
            if page.get("resourceType") != "Bundle":
                raise Problem("The record system answered a search with no list of results.")
            yield page
            links = [link for link in objects(page.get("link")) if link.get("relation") == "next"]
            if not links:
                return
            url = self._own(str(links[0].get("url")), url)
        raise Problem("The record system's pages did not come to an end.")

    def _own(self, address: str, beside: URL | None = None) -> URL:
        """The address in full. Raises Problem unless it is on the record system's own server."""
        try:
            # A link to a page is opaque, so it is sent as it was written.
            url = (beside or self.base / "").join(URL(address.replace(" ", "%20"), encoded=True))
            if (url.scheme, url.host, url.port, url.user) == (
                *(self.base.scheme, self.base.host, self.base.port, None),
            ):
                return url
        except ValueError:
            pass
        raise Problem("The record system linked to another host, which was not followed.")

    async def _get(self, url: URL) -> Json:
        # HAPI otherwise answers a search as it did a minute ago.
        return await retried(lambda: self._request("GET", url, {"Cache-Control": "no-cache"}))

    async def _request(
        self, method: str, url: URL, headers: Mapping[str, str], body: str | None = None
    ) -> Json:
        async def send(token: str) -> Json:
            signed = {"Authorization": f"Bearer {token}"} if token else {}
            sent = {"Accept": FHIR_JSON, **signed, **headers}
            return await self._exchange(method, url, headers=sent, data=body)

        token = await self._signed_in()
        try:
            return await send(token)
        except Refused as refusal:
            if refusal.status != HTTPStatus.UNAUTHORIZED or not self._key:
                raise
        return await send(await self._signed_in(refused=token))

    async def _exchange(self, method: str, url: URL, **options: Any) -> Json:
        body = bytearray()
        try:
            async with self._session.request(
                method, url, allow_redirects=False, **options
            ) as reply:
                async for chunk in reply.content.iter_any():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise Problem("The record system sent a reply of over 16 MB.")
        except TimeoutError:
            raise Unreachable(f"gave no answer within {REQUEST_TIMEOUT} seconds") from None
        except aiohttp.ClientSSLError:
            raise Problem(
                "The record system's certificate is not trusted. Set SSL_CERT_FILE."
            ) from None
        except (aiohttp.ClientError, ValueError):
            raise Unreachable("could not be reached") from None
        asked = reply.headers.get("Retry-After", "")
        wait = int(asked[:9]) if asked.isdecimal() else 0
        if reply.status == HTTPStatus.TOO_MANY_REQUESTS:
            raise Unreachable("has had too many requests", wait)
        if reply.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise Unreachable(f"answered with error {reply.status}", wait)
        if reply.status >= HTTPStatus.MULTIPLE_CHOICES:
            raise Refused(reply.status)
        try:
            found = json.loads(body) if body or method == "GET" else {}
        except (ValueError, RecursionError):
            found = None
        if not isinstance(found, dict):
            raise Problem("The record system sent something other than FHIR in JSON.")
        return found

    async def _signed_in(self, refused: str | None = None) -> str:
        """The token to send. With SMART, it is renewed before it runs out, or once refused."""
        if self._key and (time.monotonic() >= self._renew_at or self._token == refused):
            if not self._signing_in or self._signing_in.done():
                self._signing_in = asyncio.create_task(self._renew(self._key))
                self._signing_in.add_done_callback(lambda t: t.cancelled() or t.exception())
            # It outlasts a form that gives up, so that the next try has a token.
            await asyncio.shield(self._signing_in)
        return self._token

    async def _renew(self, key: jwt.Key) -> None:
        asked_at = time.monotonic()
        try:
            self._token, seconds = await self._new_token(key)
        except Refused as refusal:
            raise Problem(
                f"The record system refused the sign-in ({refusal.status}). "
                "Check the client's id, key and scope."
            ) from None
        self._renew_at = asked_at + 0.8 * seconds

    async def _new_token(self, key: jwt.Key) -> tuple[str, float]:
        """Signs in by SMART's backend services. Returns the token and the seconds that it lasts."""
        site, plain = self._settings, {"Accept": "application/json"}
        discovery = self.base / ".well-known/smart-configuration"
        offered = await self._exchange("GET", discovery, headers=plain)
        endpoint = str(offered.get("token_endpoint"))
        url = _address(endpoint, "The record system's token endpoint")
        claims = {
            "iss": site.fhir_client_id,
            "sub": site.fhir_client_id,
            "aud": endpoint,
            "exp": int(time.time()) + ASSERTION_SECONDS,
            "jti": secrets.token_urlsafe(),
        }
        form = {
            "grant_type": "client_credentials",
            "scope": site.fhir_scope or _scope(offered, site.fhir_filing),
            "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            "client_assertion": jwt.encode(claims, key, headers={"kid": site.fhir_key_id}),
        }
        granted = await self._exchange("POST", url, headers=plain, data=form)
        try:
            return str(granted["access_token"]), float(granted.get("expires_in", 300))
        except (KeyError, TypeError, ValueError, OverflowError):
            raise Problem("The record system's sign-in gave no token.") from None


async def retried(attempt: Callable[[], Awaitable[T]]) -> T:
    """What the attempt gives, with a few more tries after a failure that may pass."""
    for failures in range(1, TRIES):
        try:
            return await attempt()
        except Unreachable as error:
            if error.wait > LONGEST_WAIT:
                raise
            await asyncio.sleep(max(error.wait, WAITS.after(failures)))
    return await attempt()


def objects(value: object) -> list[Json]:
    """The objects in a list that a server sent, whatever else it holds."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _scope(configuration: Json, filing: bool) -> str:
    """The rights to ask for, one type of resource at a time, since not all servers take `*`."""
    versions, listed = (str(configuration.get(k)) for k in ("capabilities", "scopes_supported"))
    is_old = "permission-v1" in versions and "permission-v2" not in versions
    read, write = ("read", "write") if is_old else ("rs", "c")
    wanted = [f"system/{kind}.{read}" for kind in ("Patient", *PARTS, "Medication", "Binary")]
    if wanted[0] in listed:
        wanted = [scope for scope in wanted if scope in listed]
    return " ".join([*wanted, *([f"system/DocumentReference.{write}"] if filing else [])])


def _address(text: str, name: str) -> URL:
    try:
        url = URL(text.strip().rstrip("/"))
        is_local = url.scheme == "http" and is_this_machine(url.host or "")
        if url.host and not url.user and (url.scheme == "https" or is_local):
            return url
    except ValueError:
        pass
    raise Problem(f"{name} cannot be used. It must begin with https://, and hold no password.")


def _signing_key(settings: Settings) -> jwt.Key:
    if not (settings.fhir_key_file and settings.fhir_key_id):
        raise Problem("SMART sign-in is half set up. Set MDT_FHIR_KEY_FILE and MDT_FHIR_KEY_ID.")
    try:
        key: Any = load_pem_private_key(settings.fhir_key_file.read_bytes(), None)
        return jwt.Key.load(key, "RS384" if isinstance(key, RSAPrivateKey) else "ES384")
    except (OSError, ValueError, TypeError, jwt.PyJWTError):
        raise Problem(
            "MDT_FHIR_KEY_FILE cannot be used. Give an RSA or P-384 key in PEM, with no password."
        ) from None
