"""The one model call, on any endpoint that speaks OpenAI's chat completions."""

import asyncio
import json
import re
from dataclasses import dataclass, field, replace
from typing import Any, Generic

from pydantic import ValidationError

from mdt.case.outputs import Abstention
from mdt.case.values import Usage, Value
from mdt.llm import faults
from mdt.llm.call import SENT, Call, Completed, R
from mdt.llm.connection import Connection
from mdt.llm.faults import Failure
from mdt.llm.providers import (
    FINGERPRINTS,
    FINISH_REASONS,
    PROVIDERS,
    Complaint,
    Provider,
    provider_name,
)
from mdt.llm.schema import parse, schema
from mdt.settings.models import ModelSettings

MORE_ROOM = 4
"""A reply that was cut off is asked for again with this many times the tokens."""
MIN_REPLY_TOKENS = 512
PADDING = " the"
"""One token in every vocabulary."""
_SHORT_TOKEN = re.compile(r"[A-Za-z]{1,4}|\S|\s\s+|\n")


@dataclass(frozen=True)
class Reply:
    """A chat completion, as far as it matters."""

    text: str
    finish_reason: str
    refused: bool
    use: Usage
    fingerprint: str | None

    @classmethod
    def read(cls, data: dict[str, Any]) -> "Reply":
        try:
            choice, usage = data["choices"][0], data.get("usage") or {}
            message = choice.get("message") or {}  # Gemini's filter leaves none.
            text = message.get("content") or ""
            if not isinstance(text, str):  # Mistral's reasoning models give chunks.
                text = "".join(chunk["text"] for chunk in text if chunk["type"] == "text")
            use = Usage(
                calls=1,
                prompt_tokens=usage.get("prompt_tokens") or 0,
                reply_tokens=usage.get("completion_tokens") or 0,
            )
            finish_reason = (choice.get("finish_reason") or "").lower()
        except (LookupError, TypeError, AttributeError, ValueError):
            raise Failure(faults.MALFORMED) from None
        fingerprint = str(data.get("system_fingerprint"))
        return cls(text, finish_reason, bool(message.get("refusal")), use, fingerprint)


@dataclass
class _Asking(Generic[R]):
    """One call, as it changes from request to request."""

    call: Call[R]
    limit: int | None
    """The most tokens in the reply. None leaves it whatever room the context has."""
    correction: str = ""
    """What was wrong with the last reply."""
    use: Usage = field(default_factory=Usage)


class Endpoint:
    """One model at one address. It remembers the parameters that the endpoint has refused."""

    def __init__(
        self, settings: ModelSettings, connection: Connection, slots: asyncio.Semaphore
    ) -> None:
        self.connection, self._settings, self._slots = connection, settings, slots
        name = provider_name(settings)
        self._provider = PROVIDERS[name] if name else Provider()
        self._limit = settings.reply_tokens

    async def ask(self, call: Call[R]) -> Completed[R]:
        """The deadline starts when the call's turn comes, and covers every request it makes."""
        asking = _Asking(call, self._limit)
        result: R | Abstention
        try:
            async with self._slots, asyncio.timeout(self._settings.timeout):
                result = await self._attempt(asking)
                if isinstance(result, Abstention) and result.cause == "malformed":
                    result = await self._attempt(asking)
        except TimeoutError:
            result = faults.TIMED_OUT
        return Completed(result, self._settings.model, asking.use)

    async def _attempt(self, asking: _Asking[R]) -> R | Abstention:
        """Asks once. If the reply is malformed, leaves `asking` ready for a better try."""
        try:
            reply = await self._complete(asking)
            asking.use += reply.use
            self._check_finish(reply, asking.limit)
            if await self._was_cut(asking, reply):
                return faults.TRUNCATED
        except Failure as failure:
            return failure.abstention
        if reply.finish_reason in ("length", "max_tokens"):
            asking.limit = asking.limit and asking.limit * MORE_ROOM
            asking.correction = "it was cut off"
            return faults.CUT_OFF
        try:
            result = parse(asking.call, reply.text, self._settings.field_length)
        except (ValueError, RecursionError) as error:
            asking.correction = _correction(error)
            return faults.MALFORMED
        if self._limit and asking.limit and reply.use.reply_tokens > self._limit:
            self._limit = asking.limit  # This model needs the room.
        return result

    async def _complete(self, asking: _Asking[R]) -> Reply:
        tried = []
        while True:
            tried.append((provider := self._provider, asking.limit))
            try:
                return await self._post(self._request(asking), SENT.get(None))
            except Failure as failure:
                self._adapt(failure.complaint, provider, asking)
                if (self._provider, asking.limit) in tried:
                    raise

    def _adapt(self, complaint: Complaint | None, asked: Provider, asking: _Asking[R]) -> None:
        """Learns, from a refusal of a parameter, how this endpoint wants to be asked."""
        match complaint:
            case Complaint.WRONG_TOKEN_LIMIT if asked.token_limit == "max_tokens":
                self._provider = replace(self._provider, token_limit="max_completion_tokens")
            case Complaint.WRONG_TOKEN_LIMIT:
                self._provider = replace(self._provider, token_limit="max_tokens")
            case Complaint.RESPONSE_FORMAT if asked.response_format == "json_schema":
                self._provider = replace(self._provider, response_format="json_object")
            case Complaint.RESPONSE_FORMAT:
                self._provider = replace(self._provider, response_format=None)
            case Complaint.SYSTEM_ROLE:
                self._provider = replace(self._provider, system_role=False)
            case Complaint.NO_ROOM_FOR_REPLY:
                asking.limit = None
            case Complaint.TOKEN_LIMIT_TOO_HIGH if asking.limit and asking.limit > MIN_REPLY_TOKENS:
                asking.limit //= 2
                self._limit = min(self._limit or asking.limit, asking.limit)

    def _check_finish(self, reply: Reply, limit: int | None) -> None:
        """Raises Failure if the endpoint, and not the model or our limit, ended the reply."""
        for words, complaint in FINISH_REASONS:
            if re.search(words, reply.finish_reason):
                raise self.connection.names.failure(complaint, 200)
        if reply.refused:
            raise Failure(faults.REFUSED)
        # llama.cpp stops when its context is full, and rounds contexts to 256 tokens.
        if reply.finish_reason == "length" and (
            limit is None or (reply.use.reply_tokens < limit and _is_round(reply.use.tokens, 256))
        ):
            raise self.connection.names.failure(Complaint.TOO_LONG, 400)

    async def _was_cut(self, asking: _Asking[R], reply: Reply) -> bool:
        """Whether the endpoint dropped part of the prompt, before the reply or during it.

        Ollama does, and only its count of tokens gives that away. So where there is doubt, the
        prompt is sent again, padded by the reply's length, for a reply of one token. The count
        grows by as much only if both fitted.
        """
        prompt, read = asking.call.rules + asking.call.prompt, reply.use.prompt_tokens
        name = FINGERPRINTS.get(reply.fingerprint)
        cuts = self._provider.cuts_prompts or (name and PROVIDERS[name].cuts_prompts)
        if read < (256 if cuts else 1020):  # No context is so small.
            return False
        fewer_than_words = read < 0.9 * len(prompt.split())
        a_usual_context = (
            not self._provider.domains  # Those with a domain refuse a prompt that is too long.
            and _is_round(read, 1024)
            and read < len(_SHORT_TOKEN.findall(prompt))
        )
        if not (cuts or fewer_than_words or a_usual_context):
            return False
        padding = reply.use.reply_tokens + 16
        try:
            padded = await self._post(self._request(replace(asking, limit=1), PADDING * padding))
        except Failure as failure:
            if failure.abstention.cause != "rejected":
                raise
            return fewer_than_words  # Some reasoning models refuse to write just one token.
        return padded.use.prompt_tokens - read < 0.9 * padding

    async def _post(self, body: dict[str, object], sent: list[str] | None = None) -> Reply:
        return Reply.read(await self.connection.post("/chat/completions", body, sent))

    def _request(self, asking: _Asking[R], padding: str = "") -> dict[str, object]:
        call, provider = asking.call, self._provider
        shape = schema(call, self._settings.field_length)
        prompt: str = call.prompt
        # Only a server that is sent the schema and enforces it can do without reading it.
        unenforced = provider.schema_in_prompt or provider.response_format != "json_schema"
        if unenforced or asking.correction:
            prompt += f"\n\nReply with one JSON object that fits this schema:\n{json.dumps(shape)}"
        if asking.correction:
            prompt += f"\n\nYour last reply could not be used: {asking.correction}. Be brief."
        body = {
            "model": self._settings.model,
            "messages": _messages(call, prompt + padding, provider.system_role),
            **provider.options,
        }
        if provider.response_format == "json_schema":
            named = {"name": call.reply.__name__, "strict": True, "schema": shape}
            body["response_format"] = {"type": "json_schema", "json_schema": named}
        elif provider.response_format:
            body["response_format"] = {"type": provider.response_format}
        if asking.limit:
            body[provider.token_limit] = asking.limit
        body |= self._settings.options
        if call.varied and body.get("temperature") == 0:
            body["temperature"] = 0.8
        return body


def _messages(call: Call[Value], prompt: str, system_role: bool) -> list[dict[str, object]]:
    text = prompt if system_role else f"{call.rules}\n\n{prompt}"
    images = [{"type": "image_url", "image_url": {"url": url}} for url in call.images]
    content = [*images, {"type": "text", "text": text}] if images else text
    user: dict[str, object] = {"role": "user", "content": content}
    return [{"role": "system", "content": call.rules}, user] if system_role else [user]


def _correction(error: Exception) -> str:
    """What to tell the model about its malformed reply."""
    if not isinstance(error, ValidationError):
        return str(error)
    wrong = error.errors()[:5]
    return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in wrong)


def _is_round(tokens: int, step: int) -> bool:
    """Whether the count is within four of a multiple of `step`, as a context's size is."""
    return tokens >= 1020 and (tokens + 4) % step <= 8
