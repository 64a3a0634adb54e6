"""What the outside sources share: short terms, a steady pace, a deadline and plain errors."""

import asyncio
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from http import HTTPStatus
from itertools import accumulate
from typing import ClassVar

import aiohttp
from aiolimiter import AsyncLimiter

from mdt.case.passages import passages
from mdt.case.values import Problem, Source

MAX_WORDS = 8
MAX_TERMS_CHARACTERS = 100
MAX_SOURCES = 3
MAX_SOURCE_CHARACTERS = 1200
MAX_PAGES = 3
MAX_REPLY_BYTES = 20 * 1024 * 1024

_EXCERPT = " … [excerpt]"
_OPERATORS = {"and", "or", "not"}
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, SyntaxError, RecursionError)

Rate = tuple[int, float]
"""A burst of requests, and the seconds in which that many more become due."""


class Service(ABC):
    name: ClassVar[str]
    default_url: ClassVar[str]
    paces: ClassVar[tuple[Rate, ...]]
    paces_with_key: ClassVar[tuple[Rate, ...] | None] = None
    """None for a service that has no keys, which is then never sent one."""
    seconds = 8.0

    def __init__(
        self, session: aiohttp.ClientSession, url: str | None = None, api_key: str | None = None
    ) -> None:
        self._session = session
        self._url = (url or self.default_url).rstrip("/")
        self._key = {"api_key": api_key} if api_key and self.paces_with_key else {}
        paces = (self._key and self.paces_with_key) or self.paces
        self._limiters = [AsyncLimiter(*pace) for pace in paces]
        self._resume_at = 0.0

    async def search(self, terms: str) -> list[Source]:
        """The best few matches. A Problem never repeats the terms or the key."""
        if not (words := _short_words(terms)):
            return []
        # The library's errors hold the address, and so the terms and the key: none is chained.
        try:
            async with asyncio.timeout(self.seconds):
                return (await self._find(words))[:MAX_SOURCES]
        except TimeoutError:
            raise self._problem(f"gave no answer within {self.seconds:g} seconds") from None
        except aiohttp.ClientError:
            raise self._problem("could not be reached") from None
        except _MALFORMED:
            raise self._problem("sent a reply that could not be read") from None

    @abstractmethod
    async def _find(self, words: list[str]) -> list[Source]: ...

    def _means_no_match(self, status: int, body: bytes) -> bool:
        return False

    async def _get(self, path: str, query: Mapping[str, str | int]) -> bytes:
        """One reply, tried once more after a 429 if the wait is short."""
        for _attempt in range(2):
            if not await self._take_turn():
                break
            # A redirect would carry the terms to an address that the operator did not choose.
            async with self._session.get(
                self._url + path,
                params={**self._key, **query},
                allow_redirects=False,
                raise_for_status=False,
            ) as reply:
                body = await self._read(reply)
            if reply.status == HTTPStatus.OK or self._means_no_match(reply.status, body):
                return body
            if reply.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise Problem(f"{self.name} refused access. Check its API key and address.")
            if reply.status != HTTPStatus.TOO_MANY_REQUESTS:
                raise self._problem(f"answered with error {reply.status}")
            wait = reply.headers.get("Retry-After", "")
            self._resume_at = time.monotonic() + (min(int(wait), 3600) if wait.isdigit() else 1)
        raise self._problem("has had too many requests")

    async def _take_turn(self) -> bool:
        """Wait behind other callers, and for as long as a 429 asked, unless that is too long."""
        wait = self._resume_at - time.monotonic()
        if wait > self.seconds / 2:
            return False
        await asyncio.sleep(max(wait, 0))
        for limiter in self._limiters:
            await limiter.acquire()
        return True

    async def _read(self, reply: aiohttp.ClientResponse) -> bytes:
        body = bytearray()
        async for chunk in reply.content.iter_any():
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                raise self._problem("sent a reply that was too large")
        return bytes(body)

    def _problem(self, what: str) -> Problem:
        return Problem(f"{self.name} {what}. Try again later.")


def _short_words(terms: str) -> list[str]:
    """Plain lower-case words: no placeholder, and nothing that a query language would obey."""
    text = re.sub(r"\[[^\]]*\]?", " ", terms).lower()
    words = [w for w in re.findall(r"[^\W_]+(?:[-.'][^\W_]+)*", text) if w not in _OPERATORS]
    lengths = accumulate(len(word) + 1 for word in words[:MAX_WORDS])
    return words[: sum(length - 1 <= MAX_TERMS_CHARACTERS for length in lengths)]


def excerpt(text: str, size: int = MAX_SOURCE_CHARACTERS) -> str:
    """The text, or its opening with a mark that says so."""
    text = " ".join(text.split())
    if len(text) <= size:
        return text
    return passages(text, size - len(_EXCERPT))[0].rstrip() + _EXCERPT
