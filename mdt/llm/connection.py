"""Requests to an endpoint, through OpenAI's SDK: its address, signing in, proxies and retries."""

import asyncio
import json
import os
import random
import ssl
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, suppress
from typing import Any
from urllib.request import getproxies

import httpx2
import openai

from mdt.backoff import Backoff
from mdt.case.values import Problem
from mdt.llm import embedded, faults
from mdt.llm.faults import Failure, SettingNames
from mdt.llm.providers import BROKE_OFF, OPENAI_URL, Complaint, complaint_in, host_of, provider_name
from mdt.network import is_this_machine
from mdt.settings.models import ModelSettings

CONNECT_TIMEOUT = 5
BACKOFF = Backoff(first=0.5, longest=8)
MAX_WAIT = 60
"""An endpoint that asks for a longer rest than this is left to the case's own later retry."""
MAX_COMPLAINT = 10_000
"""How many characters of a refusal are searched for its cause."""


class Connection:
    """Build it off the event loop: it loads certificates, and may look a name up."""

    def __init__(self, settings: ModelSettings, names: SettingNames) -> None:
        self.names, self._retries = names, settings.retries
        key = _key(settings, names)
        azure = provider_name(settings) == "azure"
        url = _base_url(settings, names, azure)
        self._entra_id = settings.entra_id or (settings.entra_id is None and azure and not key)
        token = _token_provider(url.host) if self._entra_id else None
        key = key or "none"  # Left out, the SDK would send OpenAI's key to this endpoint.
        shared: dict[str, Any] = {
            "base_url": str(url.copy_with(query=None)),
            "default_query": dict(url.params),
            "timeout": openai.Timeout(None, connect=CONNECT_TIMEOUT),
            "max_retries": 0,  # The SDK would retry an empty account, and no error inside a 200.
            "http_client": _http_client(url.host),
        }
        self._client: openai.AsyncOpenAI
        if azure and (version := url.params.get("api-version")):
            shared |= {"azure_ad_token_provider": token} if token else {"api_key": key}
            self._client = openai.AsyncAzureOpenAI(api_version=version, **shared)
        else:
            self._client = openai.AsyncOpenAI(api_key=token or key, **shared)
        self._alone = asyncio.Lock()

    async def close(self) -> None:
        await self._client.close()

    async def post(
        self, path: str, body: Mapping[str, object], sent: list[str] | None = None
    ) -> dict[str, Any]:
        """Returns the reply, after retrying passing faults. Raises Failure.

        The caller sets the deadline. `sent` holds the model's name while a request is under way,
        and keeps it unless the request fails.
        """
        sent = [] if sent is None else sent
        crowded, attempt = False, 0
        while True:
            try:
                async with AsyncExitStack() as turn:
                    if crowded:  # Requests that overflowed a shared context take turns.
                        await turn.enter_async_context(self._alone)
                    sent.append(str(body["model"]))
                    return await self._send(path, body)
            except Failure as failure:
                sent.pop()
                crowded = crowded or failure.complaint is Complaint.SHARED_CONTEXT_FULL
                passing = failure.abstention.cause == "unreachable" or (
                    failure.complaint is Complaint.SHARED_CONTEXT_FULL
                )
                wait = failure.wait or BACKOFF.after(attempt + 1) * random.uniform(0.75, 1)
                if not passing or attempt == self._retries or wait > MAX_WAIT:
                    raise
            await asyncio.sleep(wait)
            attempt += 1

    async def _send(self, path: str, body: Mapping[str, object]) -> dict[str, Any]:
        try:
            reply = await self._client.post(path, body=body, cast_to=httpx2.Response)
        except openai.APIStatusError as refusal:
            reply = refusal.response
        except Exception as error:  # A SOCKS proxy's errors are not the SDK's own kind.
            raise self._not_delivered(error) from None
        status, text = reply.status_code, reply.text
        if reply.is_success:
            data = _json_object(text)
            if not (error_inside := _error_inside(data)):
                return data
            status, text = error_inside
        complaint = complaint_in(status, text[:MAX_COMPLAINT])
        if self._entra_id and complaint in (Complaint.BAD_KEY, Complaint.FORBIDDEN):
            raise Failure(faults.TOKEN_REFUSED)
        raise self.names.failure(complaint, status, _retry_after(reply.headers))

    def _not_delivered(self, error: BaseException) -> Failure:
        cause: BaseException | None = error
        while cause:
            if isinstance(cause, Failure):
                return cause
            if isinstance(cause, ssl.SSLCertVerificationError):
                return Failure(faults.UNTRUSTED)
            if isinstance(cause, httpx2.ProxyError) and str(cause).startswith("407"):
                return self.names.failure(Complaint.PROXY_SIGN_IN, 407)
            cause = cause.__cause__ or cause.__context__
        return self.names.unreachable()


def _http_client(host: str) -> httpx2.AsyncClient:
    """Returns a client that follows no redirect, and takes no proxy to reach this machine."""
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=100)
    try:
        # Given a transport, the client takes no proxy from the environment.
        direct = not getproxies() or is_this_machine(host)
        return httpx2.AsyncClient(
            transport=httpx2.AsyncHTTPTransport(limits=limits) if direct else None,
            limits=limits,
        )
    except OSError:
        raise Problem("No certificates could be read from SSL_CERT_FILE. Check it.") from None
    except (ValueError, httpx2.InvalidURL):
        raise Problem(
            "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used. Its address must "
            "start with http://, https:// or socks5://."
        ) from None


def _key(settings: ModelSettings, names: SettingNames) -> str:
    key = settings.api_key.get_secret_value() if settings.api_key else ""
    if settings.api_key_env and not (key := os.environ.get(settings.api_key_env, "")):
        raise Problem(f"{settings.api_key_env} is not set; it holds the key for {settings.model}.")
    if not key and not settings.base_url:
        raise Problem(
            f"{settings.model} needs OPENAI_API_KEY, or OPENAI_BASE_URL for an endpoint of your "
            f"own. {embedded.CHOICES}"
        )
    key = key.strip()
    if not (key.isascii() and key.isprintable()):
        raise Problem(f"The API key has a character that no key has. Check {names.key}.")
    return key


def _base_url(settings: ModelSettings, names: SettingNames, azure: bool) -> httpx2.URL:
    """Takes an address as providers show it: a base, or the whole address of a request."""
    given = (settings.base_url or OPENAI_URL).strip()
    try:
        url = httpx2.URL(given)
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not host_of(given):
        raise Problem(f"The endpoint's address is not an http or https one. Check {names.url}.")
    path = url.path.rstrip("/").removesuffix("/chat/completions")
    # Azure's other APIs, and gateways before it, have paths of their own.
    usual = settings.provider or settings.api_version or not path or "/openai/" in f"{path}/"
    if not (azure and usual):
        return url.copy_with(path=path)
    root, found, rest = f"{path}/".rpartition("/openai/")
    if not found:
        root, rest = path, ""
    version = settings.api_version or url.params.get("api-version")
    if rest.startswith("v1/") or version in (None, "v1", "preview"):
        return url.copy_with(path=f"{root}/openai/v1").copy_remove_param("api-version")
    deployment = url.copy_with(path=f"{root}/openai/deployments/{settings.model}")
    return deployment.copy_set_param("api-version", version)


def _token_provider(host: str) -> Callable[[], Awaitable[str]]:
    """Returns a function that gives an Entra ID token, renewed when it is about to expire."""
    try:
        from azure.core.exceptions import AzureError
        from azure.identity import DefaultAzureCredential, get_bearer_token_provider
    except ImportError:
        raise Problem(
            "Azure has no key, and signing in with Entra ID needs an extra. Set "
            "AZURE_OPENAI_API_KEY, or install mdt-assistant[azure]."
        ) from None
    cloud = "us" if host.endswith(".azure.us") else "com"
    try:
        credential = DefaultAzureCredential()
    except ValueError:
        raise Problem("Entra ID cannot be used as it is set. Check the AZURE_ variables.") from None
    get = get_bearer_token_provider(credential, f"https://cognitiveservices.azure.{cloud}/.default")
    signing_in = asyncio.Lock()

    async def token() -> str:
        try:
            async with signing_in:
                return await asyncio.to_thread(get)
        except AzureError:
            raise Failure(faults.NOT_SIGNED_IN, wait=float("inf")) from None  # It has retried.

    return token


def _json_object(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(text), dict):
            return data
    raise Failure(faults.MALFORMED)  # Such as a proxy's page for signing in.


def _error_inside(data: Mapping[str, Any]) -> tuple[int, str] | None:
    """The status and words of an error that came with HTTP 200, as OpenRouter's can."""
    match data:
        case {"error": error} if error:
            pass
        case {"choices": [{"error": error}, *_]} if error:
            pass
        case {"choices": [{"finish_reason": str(error)}, *_]} if error in BROKE_OFF:
            pass
        case _:
            return None
    code = str(error.get("code")) if isinstance(error, dict) else ""
    return int(code) if code.isdecimal() and len(code) == 3 else 502, json.dumps(error)


def _retry_after(headers: httpx2.Headers) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            if (wait := float(headers.get(name, "")) * unit) > 0:
                return wait
    return None
