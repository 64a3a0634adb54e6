"""How a round ends, in any protocol: waiting for votes, another round, or failure."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from mdt.case import events as e
from mdt.case.outputs import Abstention
from mdt.case.reply import Position
from mdt.case.state import Case, Round
from mdt.case.values import now
from mdt.case.voting import dissents
from mdt.orchestrator.services import Next, Note, Services

MAX_LATE_ROUNDS = 2


@dataclass(frozen=True)
class Begin(Note):
    """Opens the next round."""

    late: bool = False

    def event(self) -> e.Event:
        return e.Began(late=self.late)


@dataclass(frozen=True)
class Halt(Note):
    status: Literal["failed", "waiting"]
    reason: str
    outage: bool = False

    def event(self) -> e.Event:
        return e.Halted(status=self.status, reason=self.reason, outage=self.outage)


@dataclass(frozen=True)
class AwaitVotes:
    until: datetime

    @property
    def key(self) -> Hashable:
        return self

    async def run(self, services: Services, case: Case) -> Sequence[e.Event]:
        await asyncio.sleep(min((self.until - now()).total_seconds(), case.config.vote_wait))
        return [e.Polled()]


def poll(case: Case) -> Next:
    """The channel's wait for clinicians' votes, counted from the round's last word."""
    if not case.config.vote_wait or case.round.polled:
        return []
    ended = max(call.at for call in case.calls_on(case.round.topic))
    return [AwaitVotes(ended + timedelta(seconds=case.config.vote_wait))]


def rounds_left(case: Case) -> bool:
    return sum(not round.late for round in case.sitting) < case.config.rounds


def unheard_dissent(case: Case, on_offer: Callable[[Case, Round], Sequence[Position]]) -> bool:
    """Whether a clinician dissents from where the panel stands, and it has not met as a result."""
    now_offered = on_offer(case, case.round) if case.votes else ()
    against = [vote for vote in case.votes.values() if dissents(vote, now_offered)]
    earlier = (on_offer(case, round) for round in reversed(case.rounds[:-1]))
    before = next(filter(None, earlier), ()) if against else ()
    return any(vote not in case.round.votes_heard or not dissents(vote, before) for vote in against)


def catch_up(case: Case) -> Next:
    """Opens a round for facts that the last one did not read, unless they keep coming."""
    last = case.sitting[-MAX_LATE_ROUNDS:]
    if len(last) == MAX_LATE_ROUNDS and all(round.late for round in last):
        reason = "New messages keep coming. Press Continue when the thread has all the facts."
        return [Halt("waiting", reason)]
    return [Begin(late=True)]


def fail(what: str, abstentions: Sequence[Abstention]) -> Next:
    """Halts the case, saying what failed and why."""
    why = "; ".join(dict.fromkeys(abstention.reason for abstention in abstentions))
    outage = any(abstention.cause == "unreachable" for abstention in abstentions)
    return [Halt("failed", f"{what}: {why}." if why else what, outage)]
