"""What every command has to hand, and the one way that it changes a case."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from mdt.bot.card import Card, Form
from mdt.bot.digests import Digests
from mdt.bot.outbox import Outbox
from mdt.case.config import CaseConfig
from mdt.case.events import Event, Upload
from mdt.case.state import Case
from mdt.case.values import Person, Place, Problem
from mdt.kb.memory import Memory
from mdt.orchestrator.limits import Limits
from mdt.safety.rules import Rules
from mdt.store.case_index import CaseIndex
from mdt.store.log import CaseNotFound, Decide, Log

Response = Card | Form | None
"""Shown to the caller alone."""


@dataclass(frozen=True)
class Caller:
    """Someone whom the platform has found to be a clinician in this channel."""

    person: Person
    place: Place
    admin: bool = False


@dataclass(frozen=True)
class Press:
    """A button pressed or, with `values`, a form submitted. `key` is the platform's id for it."""

    caller: Caller
    value: str = ""
    values: Mapping[str, str] | None = None
    uploads: tuple[Upload, ...] = ()
    key: str | None = None
    post: str | None = None
    """The platform's id for the message that a button is under. None for a form or a command."""

    def number(self, index: int) -> int:
        """Values are numbers between colons, the case's first."""
        try:
            return int(self.value.split(":")[index])
        except (ValueError, IndexError):
            raise Problem("Say which case, by its number.") from None

    def typed(self, name: str) -> str:
        return (self.values or {}).get(name, "").strip()


@dataclass(frozen=True)
class BotContext:
    log: Log
    index: CaseIndex
    outbox: Outbox
    rules: Rules
    limits: Limits
    memory: Memory
    digests: Digests
    terms: Callable[[Place, str], CaseConfig]
    """A new case's terms, from the channel and a protocol such as `workup/budgeted`."""
    alerted: set[str] = field(default_factory=set)
    """The keys of alerts that were posted without the store."""
    _recent: dict[tuple[str, str], deque[float]] = field(default_factory=lambda: defaultdict(deque))

    async def case(self, press: Press) -> Case:
        return _own(await self.log.load(press.number(0)), press.caller)

    async def change(self, press: Press, decide: Decide) -> Case:
        def checked(case: Case) -> Sequence[Event]:
            return decide(_own(case, press.caller))

        return await self.log.append_optimistic(press.number(0), checked, press.key)

    def count_action(self, caller: Caller) -> None:
        most = self.limits.allowance.person_actions_per_minute
        self._count(caller, f"{most} actions a minute", most, 60)

    def count_case(self, caller: Caller) -> None:
        most = self.limits.allowance.person_cases_per_hour
        self._count(caller, f"{most} new cases an hour", most, 3600)

    def _count(self, caller: Caller, limit: str, most: int, seconds: int) -> None:
        times, now = self._recent[caller.person.id, limit], time.monotonic()
        while times and times[0] <= now - seconds:
            times.popleft()
        if len(times) >= most:
            wait = times[0] + seconds - now
            raise Problem(f"You have reached the limit of {limit}. Try again in {wait:.0f} s.")
        times.append(now)


def _own(case: Case, caller: Caller) -> Case:
    """A case is reached only from its own channel."""
    if case.opened.place != caller.place:
        raise CaseNotFound(f"There is no case {case.id} in this channel.")
    return case
