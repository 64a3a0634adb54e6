"""What every handler is given, and the one way that it changes a case."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from mdt.bot.card import Card, Form
from mdt.bot.cards.wording import ticket
from mdt.bot.digests import Digests
from mdt.bot.handlers.coordinator import Coordinator
from mdt.bot.outbox import Outbox
from mdt.bot.record_system import RecordSystem
from mdt.case.config import CaseConfig
from mdt.case.events import Event, Upload
from mdt.case.state import Case
from mdt.case.values import Person, Place, Problem
from mdt.kb.memory import Memory
from mdt.orchestrator.limits import Limits
from mdt.safety.rules import Rules
from mdt.store.case_index import CaseIndex
from mdt.store.log import CaseNotFound, Decide, Log

STALE = (
    "That belongs to a post or a case that the bot no longer has, so nothing was changed. "
    "Use the case's latest posts (/mdt list finds them), or open a new case."
)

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
        """One of the value's parts as a number. The first is the case's."""
        try:
            return int(self.part(index))
        except ValueError:
            raise Problem("Say which case, by its number.") from None

    def part(self, index: int) -> str:
        """One of the value's parts, which stand between colons and before any ticket."""
        return "".join(self.value.partition("#")[0].split(":")[index : index + 1])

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
    case_config: Callable[[Place, str], CaseConfig]
    """A new case's config, from the channel and a protocol such as `workup/budgeted`."""
    meetings: Coordinator
    record_system: RecordSystem
    set_aside: dict[str, tuple[Upload, ...]] = field(default_factory=dict)
    """The files of forms whose patient is yet to be confirmed."""
    alerted: set[str] = field(default_factory=set)
    """The keys of alerts that were posted without the store."""
    _recent: dict[tuple[str, str], deque[float]] = field(default_factory=lambda: defaultdict(deque))

    async def case(self, press: Press) -> Case:
        return _own(await self.log.load(press.number(0)), press)

    async def change(self, press: Press, decide: Decide) -> Case:
        def checked(case: Case) -> Sequence[Event]:
            return decide(_own(case, press))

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


def _own(case: Case, press: Press) -> Case:
    """The case, if the press comes from its own channel and any ticket is its own."""
    if case.opened.place != press.caller.place:
        raise CaseNotFound(f"There is no case {case.id} in this channel.")
    if press.value.partition("#")[2] not in ("", ticket(case).partition("#")[2]):
        raise Problem(STALE)
    return case
