"""Counting a round. Code counts; a model at most says which wordings mean the same."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mdt.case.events import Voted
from mdt.case.outputs import Ballot, Differential, Opinion, Report, Summary
from mdt.case.panel import panel
from mdt.case.reply import Position
from mdt.case.state import Case, Round
from mdt.case.values import Consensus, Deidentified, gist


@dataclass(frozen=True)
class Tally:
    positions: dict[str, list[str]]
    """Each answer with the seats that hold it, the most held first."""
    seats: int

    @property
    def opinions(self) -> int:
        return sum(map(len, self.positions.values()))

    @property
    def quorate(self) -> bool:
        return self.opinions >= 2 and self.opinions * 2 > self.seats

    @property
    def consensus(self) -> Consensus:
        most = max(map(len, self.positions.values()), default=0)
        if self.quorate and most * 2 > self.seats:
            return "agreed" if most == self.seats else "majority"
        return "no_consensus"

    @property
    def answer(self) -> str | None:
        return None if self.consensus == "no_consensus" else next(iter(self.positions))


def count(answers: Mapping[str, str], seats: int, groups: Sequence[Sequence[str]] = ()) -> Tally:
    """Tallies each seat's answer.

    The same words are always one position. Different words are one only where `groups` says so,
    and a seat that it puts in two groups is in neither: a muddled lead cannot invent agreement.
    """
    position = {seat: gist(answer) for seat, answer in answers.items()}
    mentions = Counter(seat for group in groups for seat in set(group))
    for group in groups:
        same = {position[seat] for seat in group if seat in position and mentions[seat] == 1}
        position = {seat: min(same) if p in same else p for seat, p in position.items()}
    holders: dict[str, list[str]] = {}
    for seat in answers:
        holders.setdefault(position[seat], []).append(seat)
    ranked = sorted(holders.values(), key=len, reverse=True)
    return Tally({answers[held[0]]: held for held in ranked}, seats)


def tally(case: Case, round: Round) -> Tally:
    seats = [seat.id for seat in panel(case, round)]
    opinions = case.outputs(round.topic, Opinion)
    summary = case.output(round.topic, Summary)
    groups = summary.positions if summary and not case.opened.options else ()
    return count({s: opinions[s].answer for s in seats if s in opinions}, len(seats), groups)


def positions(case: Case, round: Round) -> list[Position]:
    """The round's answers as a reader needs them, each with its first holder's reasons."""
    titles = {seat.id: seat.title for seat in panel(case, round)}
    opinions = case.outputs(round.topic, Opinion)
    return [
        Position(
            answer=recommendation(case, answer),
            holders=tuple(titles[seat] for seat in seats),
            reasons=opinions[seats[0]].reasons,
        )
        for answer, seats in tally(case, round).positions.items()
    ]


def recommendation(case: Case, answer: str) -> Deidentified:
    """An option's letter with its text; any other answer as it is."""
    option = case.opened.options.get(answer)
    return Deidentified(f"{answer}. {option.clean}" if option else answer)


def ballots(case: Case, round: Round) -> Tally:
    """The experts' yes and no. One that failed to vote keeps its seat, so it is never a yes."""
    cast = {seat: ballot.vote for seat, ballot in case.outputs(round.topic, Ballot).items()}
    return count(cast, len(panel(case, round)))


def on_offer(case: Case, round: Round) -> list[str]:
    """What a clinician can vote for after this round, the panel's leading position first."""
    if case.output(round.topic, Report):
        return ["Yes: I agree with the report.", "No: I object to the report."]
    for call in case.calls_on(round.topic):
        if isinstance(call.result, Differential):
            return [diagnosis.name for diagnosis in call.result.ranked]
    if not case.calls(round.topic, Summary):
        return []
    held = [position.answer for position in positions(case, round)]
    return list(dict.fromkeys([*held, *(recommendation(case, x) for x in case.opened.options)]))


def dissents(case: Case, round: Round, vote: Voted) -> bool:
    """From where the panel stood after this round, which may not be where it did at the vote."""
    offered = on_offer(case, round)
    return vote.answer != offered[0] if vote.answer in offered else vote.dissent
