"""Which model's settings each role gets, from a site's settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from mdt.case.values import Problem
from mdt.llm.models import Models, context_of
from mdt.settings import Settings
from mdt.settings.models import ModelSettings

CONNECTION = ("base_url", "api_key", "api_key_env", "api_version")


@dataclass(frozen=True)
class Roles:
    settings: Settings
    seats: Sequence[str]
    """The ids of the seats, each of which may have a model of its own."""

    @property
    def context_tokens(self) -> int:
        """What the smallest of the models can read."""
        return min(map(context_of, [self.default, *self.roles.values()]))

    @cached_property
    def default(self) -> ModelSettings:
        """With no model named, the embedded one, whatever keys lie in the environment."""
        site = self.settings
        own = site.models.get("default", ModelSettings())
        named = {"model": site.model or own.model or "local"}
        limited = {"context_tokens": site.context_tokens} if site.context_tokens else {}
        return self.connected(own).model_copy(update=named | limited)

    @cached_property
    def roles(self) -> dict[str, ModelSettings]:
        known = ["specialist", *sorted(Models.STAFF), *self.seats]
        roles = {role: own for role, own in self.settings.models.items() if role != "default"}
        if unknown := roles.keys() - set(known):
            raise Problem(f"[models.{min(unknown)}] is no role. Choose from: {', '.join(known)}.")
        return {role: self._for_role(own) for role, own in roles.items()}

    def connected(self, own: ModelSettings) -> ModelSettings:
        """The environment's key goes to the environment's endpoint, and never to another."""
        site = self.settings
        if own.base_url:
            return own
        shared: dict[str, object] = {
            "base_url": site.openai_base_url,
            "api_key": site.openai_api_key,
        }
        if (azure := site.azure_openai_endpoint) and not site.openai_base_url:
            version = own.api_version or site.openai_api_version
            url = azure if version else f"{azure.rstrip('/')}/openai/v1"
            shared = {"base_url": url, "api_key": site.azure_openai_api_key, "api_version": version}
        return own.model_copy(
            update=shared | own.model_dump(include={"api_key"}, exclude_none=True)
        )

    def _for_role(self, own: ModelSettings) -> ModelSettings:
        """A role with no endpoint of its own uses the default model's."""
        inherited = {} if own.base_url else {n: getattr(self.default, n) for n in CONNECTION}
        inherited["model"] = self.default.model
        return own.model_copy(update={n: v for n, v in inherited.items() if not getattr(own, n)})
