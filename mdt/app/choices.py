"""What the settings come to: the pool of seats, each role's model, and a new case's terms."""

import tomllib
from dataclasses import dataclass
from functools import cached_property

from mdt import prompts
from mdt.bot.handlers.opening import PROTOCOLS
from mdt.case.config import CaseConfig
from mdt.case.panel import SMALLEST_PANEL, WORKUP_PANEL
from mdt.case.values import Place, Problem, Seat
from mdt.llm.models import Models, context_of
from mdt.settings import Settings
from mdt.settings.tables import ModelSettings

CHARACTERS_A_TOKEN = 3
"""Low on purpose: results and drug names take more tokens than prose."""
REST_OF_A_PROMPT = 16_000
MIN_BUDGET = 3_000
CONNECTION = ("base_url", "api_key", "api_key_env", "api_version")


@dataclass(frozen=True)
class Choices:
    settings: Settings

    @cached_property
    def pool(self) -> tuple[Seat, ...]:
        seats = tomllib.loads((prompts.FOLDER / "roster.toml").read_text("utf-8"))
        for id, own in self.settings.seats.items():
            bundled = seats.get(id, {"title": id.replace("_", " ").capitalize()})
            seats[id] = bundled | own.model_dump(exclude_unset=True)
        pool = tuple(Seat(id=id, **s) for id, s in seats.items() if s.pop("enabled", True))
        if len(pool) < SMALLEST_PANEL:
            raise Problem(f"A panel needs {SMALLEST_PANEL} seats. Enable more under [seats].")
        return pool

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
        seats = (seat.id for seat in (*self.pool, *WORKUP_PANEL))
        known = ["specialist", *sorted(Models.STAFF), *seats]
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

    def terms(self, place: Place, protocol: str, guidelines: bool = False) -> CaseConfig:
        """`protocol` is a name, or for a workup a name and variant such as `workup/budgeted`."""
        if (protocol := protocol.strip().lower().removesuffix("/no-budget")) not in PROTOCOLS:
            raise Problem(f"There is no such protocol. Choose from: {', '.join(PROTOCOLS)}.")
        site, channel = self.settings, self.settings.of(place)
        name, _, variant = protocol.partition("/")
        limit = {"report": channel.report_rounds, "workup": channel.workup_turns}
        context = min(map(context_of, [self.default, *self.roles.values()]))
        return CaseConfig.model_validate(
            {
                "protocol": name,
                "variant": variant or "no-budget",
                "pool": self.pool,
                "rounds": limit.get(name, channel.rounds),
                "vote_wait": channel.vote_wait,
                "room": max(context * CHARACTERS_A_TOKEN - REST_OF_A_PROMPT, MIN_BUDGET),
                "tools": ["guidelines"] * guidelines + list(site.evidence),
                "budget": channel.budget if variant == "budgeted" else None,
                "visit_price": site.visit_price,
                "currency": site.currency,
            }
        )
