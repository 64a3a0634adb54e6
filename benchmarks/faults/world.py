"""A model and a Slack that fail at random, and remember what they were asked."""

import asyncio
import json
from collections import Counter
from collections.abc import Mapping
from random import Random
from typing import Any

from aiohttp import web

from tests.standins.loopback import free_port
from tests.standins.model import Asked, ModelStandIn, differential, error
from tests.standins.slack_chat import SlackChat

FAULTS: Mapping[int | str, float] = {429: 0.02, 500: 0.03, "lost": 0.03}
SENDS = ("chat.postMessage", "chat.update", "chat.delete", "files.completeUploadExternal")


class Weather:
    """Decides which requests fail, and lets a killer wait for the nth."""

    def __init__(self, seed: str, rates: Mapping[int | str, float] = FAULTS) -> None:
        self._random = Random(seed)
        self._rates = {None: 1 - sum(rates.values()), **rates}
        self.faults: Counter[str] = Counter()
        self._requests = 0
        self._requested = asyncio.Event()

    def fault(self, counts: bool = True) -> int | str | None:
        self._requests += counts
        self._requested.set()
        [fault] = self._random.choices(list(self._rates), list(self._rates.values()))
        if fault:
            self.faults[str(fault)] += 1
        return fault

    def delay(self) -> float:
        return self._random.uniform(0.01, 0.2)

    async def after(self, requests: int) -> None:
        wanted = self._requests + requests
        while self._requests < wanted:
            self._requested.clear()
            await self._requested.wait()


def faulty_slack(weather: Weather) -> SlackChat:
    """It also notes which post each message began as, since an edit wipes that out."""
    chat = SlackChat(free_port())
    chat.api.fault = lambda method, _: weather.fault(counts=method in SENDS)
    return chat


class FaultyModel(ModelStandIn):
    """Gives each request's number as its count of tokens, so the log shows which it recorded."""

    def __init__(self, weather: Weather) -> None:
        super().__init__()
        self._weather = weather
        self.answered: set[int] = set()
        self.script = {"Opinion": _opinion, "Differential": _differential, "Choice": _choice}

    def text(self, asked: Asked, name: str) -> str:
        """Never the same twice, so equal prompts mean the same step."""
        letters = "".join(chr(ord("a") + int(digit)) for digit in str(len(self.requests)))
        return f"The {name} is {letters}."

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        await request.read()
        number, self.delay = len(self.requests), self._weather.delay()
        response = await super()._complete(request)
        if isinstance(fault := self._weather.fault(), int):
            return error(fault, wait_ms=50)
        if fault and request.transport:
            request.transport.abort()
            return response
        self.answered.add(number)
        body = json.loads(response.text)
        body["usage"]["completion_tokens"] = number
        return web.json_response(body)


def _opinion(asked: Asked) -> dict[str, Any]:
    return {"answer": "Embolism"} if (asked.round, asked.seat) == (1, "Radiology") else {}


def _differential(asked: Asked) -> dict[str, Any]:
    return {} if "consolidation" in asked.prompt else differential(Pneumonia=55, Embolism=45)


def _choice(_: Asked) -> dict[str, Any]:
    return {"tests": ["Chest X-ray"]}
