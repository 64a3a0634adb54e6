"""The one model call, on any endpoint that speaks OpenAI's chat completions."""

import asyncio
import re
from dataclasses import dataclass, field
from typing import Any

import openai
from openai.types.chat import ChatCompletion

from mdt.case.outputs import Abstention
from mdt.case.values import Usage, Value
from mdt.llm import faults
from mdt.llm.call import SENT, Call, Completed, R
from mdt.llm.schema import parse, schema

SECOND_TRY = "\n\nYour last reply was cut off or was not the JSON asked for. Be brief and exact."


@dataclass
class Endpoint:
    """429s, 5xx and time-outs are retried by the client, which honours Retry-After."""

    client: openai.AsyncOpenAI
    model: str
    slots: asyncio.Semaphore
    reply_tokens: int
    bound: int | None = None
    """The longest text field, for servers that enforce it."""
    options: dict[str, Any] = field(default_factory=dict)
    """Further fields of the request body."""
    takes_schema: bool = True
    # Ollama ignores max_completion_tokens without a word; those that want it say so.
    token_limit: str = "max_tokens"

    async def ask(self, call: Call[R]) -> Completed[R]:
        result, use = await self._attempt(call, call.prompt)
        if isinstance(result, Abstention) and result.cause == "malformed":
            result, more = await self._attempt(call, call.prompt + SECOND_TRY)
            use += more
        return Completed(result, self.model, use)

    async def _attempt(self, call: Call[R], prompt: str) -> tuple[R | Abstention, Usage]:
        try:
            async with self.slots:
                SENT.get([]).append(self.model)
                completion = await self._complete(call, prompt)
        except openai.APIError as error:
            return faults.of_request(error), Usage(calls=1)
        except ValueError:  # The body said that it was JSON and was not.
            return faults.MALFORMED, Usage(calls=1)
        # The SDK does not validate replies, so a proxy's HTML page arrives as a string.
        if not getattr(completion, "choices", None) or not completion.choices[0].message:
            return faults.MALFORMED, Usage(calls=1)
        usage = completion.usage
        use = Usage(
            calls=1,
            prompt_tokens=(usage and usage.prompt_tokens) or 0,
            reply_tokens=(usage and usage.completion_tokens) or 0,
        )
        choice = completion.choices[0]
        if fault := faults.of_reply(choice, call.rules + prompt, use.prompt_tokens):
            return fault, use
        content = choice.message.content
        try:
            return parse(call, content if isinstance(content, str) else "", self.bound), use
        except (ValueError, RecursionError):
            return faults.MALFORMED, use

    async def _complete(self, call: Call[Value], prompt: str) -> ChatCompletion:
        tried = []
        while True:
            tried.append((self.token_limit, self.takes_schema))
            try:
                return await self.client.post(
                    "/chat/completions",
                    body=self._request(call, prompt),
                    cast_to=ChatCompletion,
                )
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                self._adapt(error.message, *tried[-1])
                if (self.token_limit, self.takes_schema) in tried:
                    raise

    def _adapt(self, complaint: str, token_limit: str, takes_schema: bool) -> None:
        """Learns, from a refusal of a parameter, how this endpoint wants to be asked."""
        if faults.TOO_LONG_WORDS.search(complaint):
            return
        if token_limit == "max_tokens" and "max_completion_tokens" in complaint:
            self.token_limit = "max_completion_tokens"
        elif takes_schema and re.search("response_format|json_schema", complaint):
            self.takes_schema = False

    def _request(self, call: Call[Value], prompt: str) -> dict[str, Any]:
        images = [{"type": "image_url", "image_url": {"url": url}} for url in call.images]
        content = [*images, {"type": "text", "text": prompt}] if images else prompt
        shape = {"name": call.reply.__name__, "strict": True, "schema": schema(call, self.bound)}
        options = dict(self.options)
        if call.varied and options.get("temperature") == 0:
            options["temperature"] = 0.8
        return {
            "model": self.model,
            "messages": [
                {"role": "system", "content": call.rules},
                {"role": "user", "content": content},
            ],
            "response_format": {"type": "json_schema", "json_schema": shape}
            if self.takes_schema
            else {"type": "json_object"},
            self.token_limit: self.reply_tokens,
            **options,
        }
