"""A model, two chats and a record system that fail at random, and remember what they were sent."""

import asyncio
import json
from base64 import b64decode
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from random import Random
from typing import Any, NamedTuple

import aiohttp
from aiohttp import web

from mdt.bot.card import Card
from mdt.bot.slack import blocks
from mdt.bot.teams import cards
from tests.meetings.room import reading
from tests.standins import block_kit, teams_cards
from tests.standins.chat import User
from tests.standins.fhir import FhirStandIn, patient, refusal, result
from tests.standins.loopback import on_loopback
from tests.standins.model import Asked, ModelStandIn, differential, error, steps
from tests.standins.slack import BOT, BOT_ID
from tests.standins.slack_chat import SlackChat
from tests.standins.teams import TENANT, TeamsStandIn
from tests.standins.teams_chat import TeamsChat

FAULTS: Mapping[int | str, float] = {429: 0.02, 500: 0.03, "lost": 0.03}
SLACK_SENDS = ("chat.postMessage", "chat.update", "chat.delete", "files.completeUploadExternal")
TEAMS_SENDS = ("post", "update", "delete")
ALLERGY = "Allergic to penicillin."
DANGEROUS, HARMLESS = "Give amoxicillin 500 mg three times a day.", "Request a chest film."


class Weather:
    """Decides which requests fail, and lets a killer wait for the nth."""

    def __init__(self, seed: str, rates: Mapping[int | str, float] = FAULTS) -> None:
        self._random = Random(seed)
        self._rates = {None: 1 - sum(rates.values()), **rates}
        self.faults: Counter[str] = Counter()
        self._requests = 0
        self._requested = asyncio.Event()

    def count_request(self, weight: int = 1) -> None:
        self._requests += weight
        self._requested.set()

    def fault(self, counts: bool = True) -> int | str | None:
        if counts:
            self.count_request()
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

    def session(self) -> aiohttp.ClientSession:
        """Returns a session for people's input, whose requests count once the bot has them."""

        async def sent(*_: object) -> None:
            self.count_request()

        trace = aiohttp.TraceConfig()
        trace.on_request_headers_sent.append(sent)
        fresh = aiohttp.TCPConnector(force_close=True)
        return aiohttp.ClientSession(connector=fresh, trace_configs=[trace])


class Message(NamedTuple):
    """One of the bot's messages. `tag` names the post that it began as, which an edit wipes out."""

    tag: str
    words: str


class FaultySlack(SlackChat):
    room = blocks.ROOM

    def __init__(self, port: int, weather: Weather) -> None:
        super().__init__(port)
        self._weather = weather
        self.api.fault = lambda method, _: weather.fault(counts=method in SLACK_SENDS)

    @asynccontextmanager
    async def serving(self) -> AsyncIterator["FaultySlack"]:
        async with super().serving(), self._weather.session() as self.http:
            yield self

    def add_user(self, user: User) -> None:
        self.api.users[user.id] = {"id": user.id, "real_name": user.name}

    def write_reply(self, user: User, channel: str, thread: str, text: str) -> dict[str, Any]:
        """Adds a reply to a thread, and returns the event that tells the bot of it."""
        message = self.api.add_message(channel, user=user.id, text=text, thread_ts=thread)
        return message | {"channel": channel}

    def messages(self, channel: str) -> Iterator[Message]:
        for sent in self.api.messages[channel].values():
            if sent.get("bot_id") == BOT_ID:
                yield Message(sent["began_as"], block_kit.words(sent["blocks"]))
            elif sent["user"] == BOT and (file := sent["files"][0])["id"] in self.api.files:
                yield Message(file["name"].removesuffix(".docx").partition("-")[2], "")

    def words_of(self, card: Card) -> str:
        return block_kit.words(blocks.message(card)["blocks"])


class FaultyTeams(TeamsChat):
    room = cards.ROOM

    def __init__(self, port: int, weather: Weather) -> None:
        super().__init__(port)
        self._weather, self.api = weather, _FaultyMicrosoft(weather)

    @asynccontextmanager
    async def serving(self) -> AsyncIterator["FaultyTeams"]:
        async with super().serving(), self._weather.session() as self.http:
            yield self

    def add_user(self, user: User) -> None:
        ids = {"id": f"29:{user.id}", "aadObjectId": user.id, "tenantId": TENANT}
        self.api.members[user.id] = ids | {"name": user.name}

    def write_reply(self, user: User, channel: str, thread: str, text: str) -> dict[str, Any]:
        return self.write(user, channel, thread, f"<p>{text}</p>")

    def messages(self, channel: str) -> Iterator[Message]:
        for sent in self.api.messages[channel].values():
            if sent.get("activity"):
                body = teams_cards.card_of(sent["activity"])["body"]
                yield Message(sent["began_as"], teams_cards.words(body))

    def words_of(self, card: Card) -> str:
        return teams_cards.words(cards.adaptive(card)["body"])


Chat = FaultySlack | FaultyTeams


class _FaultyMicrosoft(TeamsStandIn):
    """The connector, Graph, OneDrive, signing in and the signing keys all fail."""

    def __init__(self, weather: Weather) -> None:
        super().__init__()
        self._weather = weather

    def _guarded(self, handler: Any) -> Any:
        name, guarded = handler.__name__, super()._guarded(handler)

        async def faulty(request: web.Request) -> web.Response:
            await request.read()
            self.faults[name] = [self._weather.fault(counts=name in TEAMS_SENDS)]
            return await guarded(request)

        return faulty

    async def post(self, request: web.Request, conversation: str) -> Any:
        answer = await super().post(request, conversation)
        messages = self.messages[conversation.partition(";")[0]]
        if isinstance(answer, dict) and (sent := messages.get(answer["id"])):
            sent["began_as"] = teams_cards.card_of(sent["activity"])["body"][0].get("id")
        return answer


class FaultyFhir(FhirStandIn):
    """It stores every document that it is sent, so only the bot can keep one from doubling."""

    def __init__(self, weather: Weather) -> None:
        super().__init__()
        self._weather = weather
        self.unanswered = 0
        """Documents that were stored for a process that was then killed before it heard so."""

    def add_patient(self, number: str) -> None:
        subject = {"reference": f"Patient/{number}"}
        own = 130 + int(number) % 1000 / 100  # So that no two records give the same prompt.
        self.resources += patient(number, number), result(f"hb{number}", own, subject=subject)

    def filed_for(self, number: str) -> list[str]:
        """Returns the text of each document that was filed for a patient."""
        its = (it for it in self.filed if it["subject"]["reference"] == f"Patient/{number}")
        return [b64decode(it["content"][0]["attachment"]["data"]).decode() for it in its]

    async def _handle(self, request: web.Request) -> web.Response:
        if isinstance(fault := self._weather.fault(counts=False), int):
            return refusal(fault, **{"Retry-After": "1"})
        response = await super()._handle(request)
        if request.method == "POST":  # The worst moment for a kill, so the next one comes now.
            self._weather.count_request(weight=1000)
            self.unanswered += 1
            await asyncio.sleep(0.2)  # It is cancelled if the caller dies.
            self.unanswered -= 1
        return web.Response(status=504) if fault else response


class FaultyModel(ModelStandIn):
    """Gives each request's number as its count of tokens, so the log shows which it recorded."""

    def __init__(self, weather: Weather) -> None:
        super().__init__()
        self._weather = weather
        self.answered: set[int] = set()
        self._seen: set[str] = set()
        self.script = {
            "Opinion": _opinion,
            "Differential": _differential,
            "Choice": lambda _: {"tests": ["Chest X-ray"]},
            "Decision": _decision,
            "Readiness": reading,
        }

    def text(self, asked: Asked, name: str) -> str:
        """Never the same twice, so equal prompts mean the same step."""
        letters = "".join(chr(ord("a") + int(digit)) for digit in str(len(self.requests)))
        return f"The {name} is {letters}."

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        await request.read()
        number, self.delay = len(self.requests), self._weather.delay()
        response = await super()._complete(request)
        prompt = self.requests[number].prompt
        fault = self._weather.fault(counts=prompt not in self._seen)  # Or kills could outrun work.
        self._seen.add(prompt)
        if isinstance(fault, int):
            return error(fault, wait_ms=50)
        if fault and request.transport:
            request.transport.abort()
            return response
        self.answered.add(number)
        body = json.loads(response.text)
        body["usage"]["completion_tokens"] = number
        return web.json_response(body)


@asynccontextmanager
async def embedder() -> AsyncIterator[str]:
    """Yields the address of an endpoint that gives each text a vector of its own."""

    async def embed(request: web.Request) -> web.Response:
        randoms = map(Random, (await request.json())["input"])
        vectors = ([random.gauss() for _ in range(16)] for random in randoms)
        return web.json_response({"data": [{"embedding": vector} for vector in vectors]})

    async with on_loopback(web.post("/embeddings", embed)) as url:
        yield url


def _opinion(asked: Asked) -> dict[str, Any]:
    disputed = "Seen twice" in asked.prompt and (asked.round, asked.seat) == (1, "Radiology")
    return {"answer": "Embolism"} if disputed else {}


def _differential(asked: Asked) -> dict[str, Any]:
    return {} if "consolidation" in asked.prompt else differential(Pneumonia=55, Embolism=45)


def _decision(asked: Asked) -> dict[str, Any]:
    return {"plan": steps(start=[DANGEROUS] if ALLERGY in asked.prompt else [], test=HARMLESS)}
