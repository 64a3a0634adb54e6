"""Which model answers for which role."""

import asyncio
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pydantic import SecretStr

from mdt.case.values import Problem
from mdt.llm import embedded
from mdt.llm.call import Call, Completed, R
from mdt.settings.models import ModelSettings

if TYPE_CHECKING:
    from openai import AsyncOpenAI

    from mdt.llm.endpoint import Endpoint


def context_of(settings: ModelSettings) -> int:
    """Tokens that the model can read. Too high a guess costs one failed call, and is mended."""
    usual = 16384 if embedded.is_embedded(settings.model) else 65536
    return settings.context_tokens or (8192 if is_toy(settings.model) else usual)


class Models:
    """Routes each call to its role's endpoint. `specialist` covers the seats without their own."""

    STAFF = frozenset(
        {"triage", "reader", "lead", "reviewer", "reflector", "clerk", "gatekeeper", "judge"}
    )

    def __init__(self, default: ModelSettings, roles: Mapping[str, ModelSettings]) -> None:
        self._settings = {"default": default, **roles}
        self._endpoints: dict[str, Endpoint] = {}
        self._servers: dict[str, embedded.Running] = {}
        self._starting = asyncio.Lock()

    async def start(self) -> None:
        """Downloads and loads whatever is embedded. The first call does this if nobody has."""
        async with self._starting:
            if not self._endpoints:
                self._endpoints = await asyncio.to_thread(self._connect)

    async def close(self) -> None:
        for endpoint in self._endpoints.values():
            await endpoint.client.close()
        self._servers.clear()

    async def ask(self, call: Call[R]) -> Completed[R]:
        await self.start()
        group = "default" if call.role in self.STAFF else "specialist"
        role = next(r for r in (call.role, group, "default") if r in self._endpoints)
        return await self._endpoints[role].ask(call)

    def _connect(self) -> dict[str, "Endpoint"]:
        from mdt.llm.endpoint import Endpoint

        endpoints = {}
        slots: dict[tuple[str | None, str], asyncio.Semaphore] = {}
        for role, settings in self._settings.items():
            if local := embedded.is_embedded(settings.model):
                settings = self._embed(settings)
            queue = (settings.base_url, settings.model)
            endpoints[role] = Endpoint(
                client(settings, loopback=local),
                settings.model,
                slots.setdefault(queue, asyncio.Semaphore(settings.concurrency)),
                # A reasoning model's thoughts count against the limit too.
                settings.reply_tokens or min(4096, context_of(settings) // 4),
                settings.field_length,
                settings.options,
            )
        return endpoints

    def _embed(self, settings: ModelSettings) -> ModelSettings:
        if settings.model not in self._servers:
            self._servers[settings.model] = embedded.start(settings.model, context_of(settings))
        server = self._servers[settings.model]
        toy = is_toy(server.name)
        sampling = {"temperature": 0, "repeat_penalty": 1.1} if toy else {"temperature": 0.7}
        return ModelSettings(
            model=server.name,
            base_url=server.url,
            api_key=SecretStr(server.key),
            timeout=max(settings.timeout, 900),
            retries=1,
            concurrency=1,
            context_tokens=context_of(settings),
            reply_tokens=settings.reply_tokens,
            field_length=settings.field_length or (180 if toy else 900),
            options={"chat_template_kwargs": {"enable_thinking": False}}
            | sampling
            | settings.options,
        )


def is_toy(model: str) -> bool:
    """The demonstration model and its kin, which are at chance on medicine."""
    return model == "demo" or "smollm" in model.casefold()


def client(settings: ModelSettings, loopback: bool = False) -> "AsyncOpenAI":
    import openai

    key = settings.api_key.get_secret_value() if settings.api_key else None
    if settings.api_key_env and not (key := os.environ.get(settings.api_key_env)):
        raise Problem(f"{settings.api_key_env} is not set; it holds the key for {settings.model}.")
    if not key and not settings.base_url:
        raise Problem(
            f"{settings.model} needs OPENAI_API_KEY, or OPENAI_BASE_URL for an endpoint of your "
            f"own. {embedded.CHOICES}"
        )
    shared: dict[str, Any] = {
        "api_key": key or "none",  # Left out, the SDK would send OpenAI's key to this endpoint.
        "timeout": openai.Timeout(settings.timeout, connect=5),
        "max_retries": settings.retries,
        # A proxy set in the environment must not see a case that is meant to stay on this machine.
        "http_client": openai.DefaultAsyncHttpxClient(trust_env=not loopback),
    }
    if settings.api_version:
        return openai.AsyncAzureOpenAI(
            azure_endpoint=settings.base_url or "", api_version=settings.api_version, **shared
        )
    return openai.AsyncOpenAI(base_url=settings.base_url or "https://api.openai.com/v1", **shared)
