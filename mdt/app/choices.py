"""What the settings come to: the pool of seats, each role's model, and a new case's terms."""

import tomllib
from dataclasses import dataclass
from functools import cached_property

from mdt import prompts
from mdt.bot.handlers.opening import PROTOCOLS
from mdt.case.config import CaseConfig
from mdt.case.panel import SMALLEST_PANEL, WORKUP_PANEL
from mdt.case.values import Place, Problem, Seat
from mdt.llm.roles import Roles
from mdt.settings import Settings

CHARACTERS_A_TOKEN = 3
"""Low on purpose: results and drug names take more tokens than prose."""
REST_OF_A_PROMPT = 16_000
MIN_BUDGET = 3_000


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
        return Roles(self.settings, [seat.id for seat in (*self.pool, *WORKUP_PANEL)])

    def terms(self, place: Place, protocol: str, guidelines: bool = False) -> CaseConfig:
        """`protocol` is a name, or for a workup a name and variant such as `workup/budgeted`."""
        if (protocol := protocol.strip().lower().removesuffix("/no-budget")) not in PROTOCOLS:
            raise Problem(f"There is no such protocol. Choose from: {', '.join(PROTOCOLS)}.")
        site, channel = self.settings, self.settings.of(place)
        name, _, variant = protocol.partition("/")
        limit = {"report": channel.report_rounds, "workup": channel.workup_turns}
        context = self.models.context_tokens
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
