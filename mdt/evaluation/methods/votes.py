"""Replaying answers that models gave elsewhere through our own tally, with no call."""

from collections import defaultdict
from collections.abc import Sequence

from pydantic import field_validator

from mdt.case.values import Problem
from mdt.case.voting import count
from mdt.evaluation.datasets.rows import Item, Text
from mdt.evaluation.harness.outcomes import Result, Trial, marked
from mdt.evaluation.methods.baselines import most_votes

NO_ANSWER = Trial(failure="no answer was recorded")


class Vote(Item):
    """`id` is the question's. No answer is an abstention."""

    UNIQUE_IDS = False

    model: Text
    answer: str = ""
    gold: Text
    dataset: str = ""
    method: str = ""

    @field_validator("answer", "gold")
    @classmethod
    def _in_capitals(cls, letter: str) -> str:
        return letter.upper()

    @field_validator("model", "dataset", "method")
    @classmethod
    def _in_lower_case(cls, name: str) -> str:
        return name.casefold()


def replay(
    votes: Sequence[Vote], models: Sequence[str], dataset: str | None, method: str | None, seed: int
) -> list[Result]:
    """The models as one panel, and then each alone, the best first."""
    votes = _of(_of(votes, "dataset", dataset), "method", method)
    known = list(dict.fromkeys(vote.model for vote in votes))
    seats = list(dict.fromkeys(_known(model, known, "model") for model in models)) or known
    keys: dict[str, str] = {}
    answers: dict[str, dict[str, str]] = defaultdict(dict)
    for vote in (vote for vote in votes if vote.model in seats):
        if keys.setdefault(vote.id, vote.gold) != vote.gold:
            raise Problem(f"Question {vote.id} has two right answers. Keep one.")
        if answers[vote.id].setdefault(vote.model, vote.answer) != vote.answer:
            raise Problem(f"{vote.model} has two answers to question {vote.id}. Keep one.")

    def result(name: str, seated: Sequence[str]) -> Result:
        rows = (marked(_tallied(answers[id], seated, seed, id), id, keys[id]) for id in keys)
        return Result(name=name, model="recorded answers", rows=tuple(rows))

    alone = [result(model, [model]) for model in seats]
    alone.sort(key=lambda result: -sum(row.correct for row in result.rows))
    return [result(f"panel of {len(seats)}", seats), *alone] if len(seats) > 1 else alone


def _tallied(answers: dict[str, str], seats: Sequence[str], seed: int, id: str) -> Trial:
    votes = count({seat: answers[seat] for seat in seats if answers.get(seat)}, len(seats))
    if len(seats) == 1:
        return Trial(answer=answers[seats[0]]) if votes.opinions else NO_ANSWER
    if not votes.quorate:
        return NO_ANSWER
    agreed = votes.consensus == "agreed"
    return Trial(answer=most_votes(votes, seed, id), agreement="at once" if agreed else "split")


def _of(votes: Sequence[Vote], column: str, wanted: str | None) -> Sequence[Vote]:
    known = list(dict.fromkeys(getattr(vote, column) for vote in votes))
    if wanted is None and len(known) == 1:
        return votes
    chosen = _known(wanted, known, column)
    return [vote for vote in votes if getattr(vote, column) == chosen]


def _known(wanted: str | None, known: Sequence[str], column: str) -> str:
    if wanted is not None and wanted.casefold() in known:
        return wanted.casefold()
    raise Problem(f"Set --{column} to one that is in the file: {', '.join(known[:50])}.")
