"""Which model answers for which role."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import SecretStr

from mdt.llm import embedded
from mdt.llm.call import Call, Completed, R
from mdt.llm.faults import SettingNames
from mdt.settings.models import ModelSettings

if TYPE_CHECKING:
    from mdt.llm.endpoint import Endpoint

REPLY_TOKENS = 8192
"""Room for a long plan, and for a reasoning model's thoughts, which count against it too."""


def context_of(settings: ModelSettings) -> int:
    """Returns how many tokens the model can read. If this is too high, one call fails first."""
    usual = 16384 if embedded.is_embedded(settings.model) else 65536
    return settings.context_tokens or (8192 if is_toy(settings.model) else usual)


class Models:
    """Routes each call to its role's endpoint. `specialist` covers the seats without their own."""

    STAFF = frozenset(
        {"triage", "reader", "lead", "reviewer", "reflector", "clerk", "gatekeeper", "judge"}
    )

    def __init__(
        self,
        default: ModelSettings,
        roles: Mapping[str, ModelSettings],
        names: SettingNames | None = None,
    ) -> None:
        self._names = names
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
            await endpoint.connection.close()
        self._servers.clear()

    async def ask(self, call: Call[R]) -> Completed[R]:
        await self.start()
        group = "default" if call.role in self.STAFF else "specialist"
        role = next(r for r in (call.role, group, "default") if r in self._endpoints)
        return await self._endpoints[role].ask(call)

    def _connect(self) -> dict[str, "Endpoint"]:
        from mdt.llm.connection import Connection
        from mdt.llm.endpoint import Endpoint

        endpoints = {}
        slots: dict[tuple[str | None, str], asyncio.Semaphore] = {}
        for role, given in self._settings.items():
            settings = self._embed(given) if embedded.is_embedded(given.model) else given
            limit = settings.reply_tokens or min(REPLY_TOKENS, context_of(settings) // 2)
            queue = (settings.base_url, settings.model)
            endpoints[role] = Endpoint(
                settings.model_copy(update={"reply_tokens": limit}),
                Connection(
                    settings, self._names or setting_names(role, given, self._settings["default"])
                ),
                slots.setdefault(queue, asyncio.Semaphore(settings.concurrency)),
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
            timeout=max(settings.timeout, 1800),
            retries=1,
            concurrency=1,
            context_tokens=context_of(settings),
            reply_tokens=settings.reply_tokens,
            field_length=settings.field_length or (180 if toy else 900),
            options={"chat_template_kwargs": {"enable_thinking": False}}
            | sampling
            | settings.options,
        )


def setting_names(role: str, own: ModelSettings, default: ModelSettings) -> SettingNames:
    """Names the variables for what a role shares with the default model, and else its table."""
    table = SettingNames.under(f"models.{role}")
    site = SettingNames("OPENAI_API_KEY", "OPENAI_BASE_URL", "MDT_MODEL")
    if own.provider == "azure" or own.api_version:
        site = replace(site, key="AZURE_OPENAI_API_KEY", url="AZURE_OPENAI_ENDPOINT")
    same_url = own.base_url == default.base_url
    same_key = same_url and own.api_key == default.api_key
    return SettingNames(
        key=own.api_key_env or (site if same_key else table).key,
        url=(site if same_url else table).url,
        model=(site if own.model == default.model else table).model,
    )


def is_toy(model: str) -> bool:
    """Whether this is the demonstration model or its kin, which are at chance on medicine."""
    return model == "demo" or "smollm" in model.casefold()
