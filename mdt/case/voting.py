"""Counting a round. Code counts; a model at most says which wordings mean the same."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mdt.case.events import Voted
from mdt.case.reply import Position
from mdt.case.state import Case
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


def recommendation(case: Case, answer: str) -> Deidentified:
    """An option's letter with its text; any other answer as it is."""
    option = case.opened.options.get(answer)
    return Deidentified(f"{answer}. {option.clean}" if option else answer)


def dissents(vote: Voted, offered: Sequence[Position]) -> bool:
    """Whether a clinician's vote is against the leading one of these positions."""
    if not offered:
        return vote.dissent
    leading = {gist(words) for words in (offered[0].answer, *offered[0].wordings)}
    return leading.isdisjoint(gist(words) for words in (vote.answer, *vote.wordings))
