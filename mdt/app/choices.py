"""What follows from the settings: the pool of seats, each role's model, and a new case's config."""

import tomllib
from dataclasses import dataclass
from functools import cached_property

from mdt import prompts
from mdt.case.config import CaseConfig
from mdt.case.panel import SMALLEST_PANEL
from mdt.case.values import Place, Problem, Seat
from mdt.llm.models import is_toy
from mdt.llm.roles import Roles
from mdt.meetings.checklists import checklists
from mdt.orchestrator.protocols import PROTOCOLS, protocol_choices
from mdt.orchestrator.protocols.workup import ROLES
from mdt.safety.rules import Rules
from mdt.settings import Settings

CHARACTERS_A_TOKEN = 3
"""Low on purpose: results and drug names take more tokens than prose."""
REST_OF_A_PROMPT = 20_000
REPLY_TOKENS = 3_000
MIN_BUDGET = 3_000
FOR_A_TOY = {"panel_size": SMALLEST_PANEL, "without": ["calculators"]}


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
    def models(self) -> Roles:
        return Roles(self.settings, [seat.id for seat in (*self.pool, *ROLES)])

    def case_config(self, place: Place, protocol: str, guidelines: bool = False) -> CaseConfig:
        """Returns a new case's config. `protocol` may have a variant, as in `workup/budgeted`."""
        protocol = protocol.strip().lower().removesuffix("/no-budget")
        if protocol not in protocol_choices():
            raise Problem(
                f"There is no such protocol. Choose from: {', '.join(protocol_choices())}."
            )
        site, channel = self.settings, self.settings.of(place)
        name, _, variant = protocol.partition("/")
        context = self.models.context_tokens
        return CaseConfig.model_validate(
            {
                "version": 2,
                "protocol": name,
                "timezone": channel.timezone.key,
                "show_prices": site.show_prices or bool(site.prices) or variant == "budgeted",
                "variant": variant or "no-budget",
                "pool": self.pool,
                "rounds": PROTOCOLS[name].round_limit(channel),
                "vote_wait": channel.vote_wait,
                "room": max(
                    (context - REPLY_TOKENS) * CHARACTERS_A_TOKEN - REST_OF_A_PROMPT, MIN_BUDGET
                ),
                "tools": ["guidelines", *site.evidence] if guidelines else list(site.evidence),
                "budget": channel.budget if variant == "budgeted" else None,
                "visit_price": site.visit_price,
                "currency": site.currency,
                "filing": site.fhir_filing,
                # A toy model fills every seat and asks for every calculator, to no purpose.
                **(FOR_A_TOY if name == "mdt" and is_toy(self.models.default.model) else {}),
            }
        )


def site_rules(settings: Settings) -> Rules:
    """Returns the rules. A site's own are read now, so that a bad one fails no case half way."""
    rules = Rules(folder := settings.rules)
    if folder:
        if not folder.is_dir():
            raise Problem(f"There is no folder of rules at {folder}. Fix MDT_RULES.")
        rules.warm_up()
        checklists(folder)
    return rules
