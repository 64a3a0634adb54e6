"""Which model's settings each role gets, from a site's settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from mdt.case.values import Problem
from mdt.llm.models import Models, context_of
from mdt.settings import Settings
from mdt.settings.models import ModelSettings

# What a role takes from the default model, if its own table leaves it out.
FOR_ANY_MODEL = ("model", "reply_tokens", "timeout", "retries")
FOR_THE_SAME_ENDPOINT = ("base_url", "provider", "api_version", "concurrency")
FOR_THE_SAME_MODEL = ("context_tokens", "field_length", "options")
CREDENTIALS = ("api_key", "api_key_env", "entra_id")


@dataclass(frozen=True)
class Roles:
    settings: Settings
    seats: Sequence[str]
    """The ids of the seats, each of which may have a model of its own."""

    @property
    def context_tokens(self) -> int:
        """How many tokens the smallest of the models can read."""
        return min(map(context_of, [self.default, *self.roles.values()]))

    @cached_property
    def default(self) -> ModelSettings:
        """The default model's settings. With none named it is `local`, whatever keys are set."""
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
        """Returns the settings with the environment's endpoint, if they name none.

        The environment's key goes to the environment's endpoint, and never to another.
        """
        site = self.settings
        if own.base_url:
            return own
        shared: dict[str, object] = {
            "base_url": site.openai_base_url,
            "api_key": own.api_key or site.openai_api_key,
        }
        if site.azure_openai_endpoint and not site.openai_base_url:
            shared = {
                "base_url": site.azure_openai_endpoint,
                "provider": "azure",
                "api_key": own.api_key or site.azure_openai_api_key,
                "api_version": own.api_version or site.openai_api_version,
            }
        return own.model_copy(update=shared)

    def _for_role(self, own: ModelSettings) -> ModelSettings:
        given = own.model_dump(exclude_unset=True, exclude_none=True).keys()
        inherited = [*FOR_ANY_MODEL]
        if not own.base_url:
            inherited += FOR_THE_SAME_ENDPOINT
            if given.isdisjoint(CREDENTIALS):
                inherited += CREDENTIALS
            if own.model in ("", self.default.model):
                inherited += FOR_THE_SAME_MODEL
        shared = {name: getattr(self.default, name) for name in inherited if name not in given}
        return own.model_copy(update=shared | {"model": own.model or self.default.model})
