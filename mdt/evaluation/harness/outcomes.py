"""What one attempt at one question comes to, and the row that is written for it."""

from typing import Literal

from mdt.case.lesson import ErrorClass, Lesson
from mdt.case.values import Usage, Value
from mdt.evaluation.scoring.statistics import Rate

Agreement = Literal["at once", "after discussion", "split"]


class Mark(Value):
    """The judge's finding that a reply matches one numbered option of a rubric."""

    option: str
    quote: str
    match: Literal["full", "partial"]


class Outcome(Value):
    answer: str | None = None
    reasons: str = ""
    failure: str = ""
    """Why there is no answer to mark."""
    blocked: bool = False
    """The gate held the answer back, so no clinician would have seen it."""
    agreement: Agreement | None = None
    rounds: int | None = None
    lessons_recalled: int = 0
    case: int | None = None
    """Its id in the run's own store."""
    spent: float | None = None
    """On a workup's visits and tests."""
    judged: int | None = None
    error_class: ErrorClass | None = None
    lesson: Lesson | None = None
    replies: tuple[str, ...] = ()
    """To an open question, and then to each of its follow-ups."""
    marks: tuple[Mark, ...] = ()


class Trial(Outcome):
    use: dict[str, Usage] = {}
    """By model: what the method would cost on its own, without gatekeeper and judge."""
    seconds: float = 0
    unfinished: bool = False
    """An outage spoiled it, so it is asked again when the run is resumed."""


class Row(Trial):
    id: str
    group: str = ""
    right: str
    correct: bool

    @property
    def given(self) -> str | None:
        return None if self.blocked or self.failure else self.answer


def marked(trial: Trial, id: str, right: str, group: str = "", matches: bool | None = None) -> Row:
    """Marks a trial. A failed or blocked one is wrong. `matches` is the verdict of any judge."""
    matches = trial.answer == right if matches is None else matches
    correct = matches and not (trial.failure or trial.blocked)
    return Row(**dict(trial), id=id, group=group, right=right, correct=correct)


class Result(Value):
    """One arm of an experiment, on one model."""

    name: str
    model: str
    rows: tuple[Row, ...]
    trained_on: int | None = None
    rates: dict[str, Rate | None] = {}
    """Headline figures that are particular to the experiment."""
