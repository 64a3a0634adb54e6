"""How a round ends, in any protocol: waiting for votes, another round, or failure."""

import asyncio
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from mdt.case import events as e
from mdt.case.outputs import Abstention
from mdt.case.state import Case
from mdt.case.values import now
from mdt.case.voting import dissents
from mdt.orchestrator.services import Next, Services

MAX_LATE_ROUNDS = 2


@dataclass(frozen=True)
class AwaitVotes:
    until: datetime

    @property
    def key(self) -> Hashable:
        return self

    async def run(self, services: Services, case: Case) -> Sequence[e.Event]:
        await asyncio.sleep((self.until - now()).total_seconds())
        return [e.Polled()]


def poll(case: Case) -> Next:
    """The channel's wait for clinicians' votes, counted from the round's last word."""
    if not case.config.vote_wait or case.round.polled:
        return []
    ended = max(call.at for call in case.calls_on(case.round.topic))
    return [AwaitVotes(ended + timedelta(seconds=case.config.vote_wait))]


def rounds_left(case: Case) -> bool:
    return sum(not round.late for round in case.sitting) < case.config.rounds


def unheard_dissent(case: Case) -> bool:
    pending = (vote for vote in case.votes.values() if vote not in case.round.votes_heard)
    return any(dissents(case, case.round, vote) for vote in pending)


def catch_up(case: Case) -> Next:
    """Facts came that the last round did not read. A thread that never rests must not loop."""
    last = case.sitting[-MAX_LATE_ROUNDS:]
    if len(last) == MAX_LATE_ROUNDS and all(round.late for round in last):
        reason = "New messages keep coming. Press Continue when the thread has all the facts."
        return [e.Halted(status="waiting", reason=reason)]
    return [e.Began(late=True)]


def fail(what: str, abstentions: Sequence[Abstention]) -> Next:
    why = "; ".join(dict.fromkeys(abstention.reason for abstention in abstentions))
    outage = any(abstention.cause == "unreachable" for abstention in abstentions)
    return [e.Halted(status="failed", reason=f"{what}: {why}." if why else what, outage=outage)]
