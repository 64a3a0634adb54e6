"""What the outside sources share: short terms, a rate limit, a deadline and plain errors."""

import asyncio
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from http import HTTPStatus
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
OPERATORS = ("OR", "NOT")
_WORD = r"[^\W_]+(?:[-.'][^\W_]+)*"
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, SyntaxError, RecursionError)

Rate = tuple[int, float]
"""A burst of requests, and the seconds in which that many more become due."""


class Service(ABC):
    name: ClassVar[str]
    default_url: ClassVar[str]
    rates: ClassVar[tuple[Rate, ...]]
    rates_with_key: ClassVar[tuple[Rate, ...] | None] = None
    """None for a service that has no keys, which is then never sent one."""
    seconds = 8.0

    def __init__(
        self, session: aiohttp.ClientSession, url: str | None = None, api_key: str | None = None
    ) -> None:
        self._session = session
        self._url = (url or self.default_url).rstrip("/")
        self._key = {"api_key": api_key} if api_key and self.rates_with_key else {}
        rates = (self._key and self.rates_with_key) or self.rates
        self._limiters = [AsyncLimiter(*rate) for rate in rates]
        self._resume_at = 0.0

    async def search(self, terms: str) -> list[Source]:
        """Returns the best few matches. A Problem never repeats the terms or the key."""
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
        """Returns one reply, tried once more after a 429 if the wait is short."""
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
        """Waits behind other callers, and for as long as a 429 asked, unless that is too long."""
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
    """Returns a few plain lower-case words, with any `OR` or `NOT` that stands between two.

    Placeholders go, and all else that a query language would obey. Without its operator, a search
    for one thing or another would need both, and one for not a thing would need that thing.
    """
    words: list[str] = []
    operator, count, size = "", 0, -1
    for word in re.findall(_WORD, re.sub(r"\[[^\]]*\]?", " ", terms)):
        # In small letters, "not" is prose: "fever not responding".
        if word == "NOT" or word.lower() == "or":
            operator = word.upper()
        elif word.lower() not in ("and", "not"):
            count, size = count + 1, size + len(word) + 1
            if count > MAX_WORDS or size > MAX_TERMS_CHARACTERS:
                break
            if words and operator:
                words.append(operator)
            if words or operator != "NOT":
                words.append(word.lower())
            operator = ""
    return words


def boolean_query(words: list[str]) -> str:
    """Returns the words as a query, with alternatives in brackets.

    PubMed reads operators from left to right, so that "a b OR c" would find anything with c.
    """
    return re.sub(r"\S+(?: OR \S+)+", r"(\g<0>)", " ".join(words))


def excerpt(text: str, size: int = MAX_SOURCE_CHARACTERS) -> str:
    """Returns the text, or its opening with a mark that says so."""
    text = " ".join(text.split())
    if len(text) <= size:
        return text
    return passages(text, size - len(_EXCERPT))[0].rstrip() + _EXCERPT
