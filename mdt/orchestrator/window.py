"""The residual window: what a later round is told of those before it."""

from dataclasses import dataclass

from mdt.case.outputs import Summary
from mdt.case.reply import Position
from mdt.case.state import Case, Round
from mdt.case.voting import positions

WIDTH = 2


@dataclass(frozen=True)
class Past:
    number: int
    positions: list[Position]
    summary: Summary | None


def window(case: Case) -> list[Past]:
    """The last two rounds, but none that read a fact which has since been corrected."""
    return looking_back(case, case.rounds[:-1], None if "window" in case.config.without else WIDTH)


def looking_back(case: Case, rounds: list[Round], width: int | None) -> list[Past]:
    past: list[Past] = []
    for round in reversed(rounds):
        if len(past) != width and not round.void and (held := positions(case, round)):
            past.insert(0, Past(round.number, held, case.output(round.topic, Summary)))
    return past
