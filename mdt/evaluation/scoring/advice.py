"""Weighted recall, precision and F1 of advice, from a rubric and the judge's marks."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from statistics import fmean
from typing import Literal

from mdt.case.values import Usage, Value
from mdt.evaluation.datasets.consults import Option
from mdt.evaluation.scoring import statistics as s
from mdt.evaluation.scoring.scores import Prices, cost

CREDIT = {"full": 1.0, "partial": 0.5, "none": 0.0}
MEASURES = {"recall": "Recall", "precision": "Precision", "f1": "F1"}


class MarkedOption(Option):
    match: Literal["full", "partial", "none"] = "none"
    quote: str = ""

    @property
    def earned(self) -> float:
        return self.weight * CREDIT[self.match]


class Advised(Value):
    """One method's advice on one case, with its marks."""

    id: str
    method: str
    model: str
    case: int | None
    """Its id in the run's own store."""
    replies: tuple[str, ...]
    options: list[MarkedOption]
    failure: str
    """Why the method gave no reply, which then scores nothing."""
    judge_failure: str
    """Why the reply has no marks, which leaves the case out for every method."""
    unfinished: bool
    rounds: int | None
    use: dict[str, Usage]

    @property
    def characters(self) -> int:
        return sum(map(len, self.replies))

    @property
    def alternatives(self) -> list[list[MarkedOption]]:
        """The appropriate options in sets that count once. One with no group is a set alone."""
        sets: dict[str | int, list[MarkedOption]] = defaultdict(list)
        for place, option in enumerate(self.options):
            if option.appropriate:
                sets[option.group or place].append(option)
        return list(sets.values())

    @cached_property
    def figures(self) -> dict[str, float]:
        """Recall, precision and F1. All are 0 for a reply that earns nothing."""
        earned = sum(max(option.earned for option in group) for group in self.alternatives)
        if not earned:
            return dict.fromkeys(MEASURES, 0.0)
        possible = sum(max(option.weight for option in group) for group in self.alternatives)
        harm = sum(option.earned for option in self.options if not option.appropriate)
        recall, precision = earned / possible, earned / (earned + harm)
        f1 = 2 * recall * precision / (recall + precision)
        return {"recall": recall, "precision": precision, "f1": f1}


class AdviceScore(Value):
    """One method on one model. `cost` is a total, and the rest are means over the cases."""

    name: str
    model: str
    n: int
    recall: float
    precision: float
    f1: float
    intervals: dict[str, s.Interval]
    characters: float
    words: float
    calls: float
    tokens: float
    cost: float | None
    failures: int


class AdviceComparison(Value):
    """The panel less one call, on the same cases and model."""

    model: str
    differences: dict[str, s.Estimate]
    length_ratio: float | None


class AdviceFindings(Value):
    file: str
    at: datetime
    seed: int
    arms: list[AdviceScore]
    comparisons: list[AdviceComparison]
    unjudged: dict[str, str]
    """The cases that are left out, each with why the judge failed."""
    unfinished: int
    notes: list[str]
    paid: Usage
    currency: str


def score_advice(
    rows: Sequence[Advised], prices: Prices
) -> tuple[list[AdviceScore], list[AdviceComparison]]:
    """Returns each arm's figures, and each model's paired comparison of its two methods."""
    by_model: dict[str, dict[str, list[Advised]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        by_model[row.model][row.method].append(row)
    return (
        [_score(arm, prices) for methods in by_model.values() for arm in methods.values()],
        [_compare(*methods.values()) for methods in by_model.values()],
    )


def _score(rows: Sequence[Advised], prices: Prices) -> AdviceScore:
    means = {name: s.mean([row.figures[name] for row in rows]) for name in MEASURES}
    use = sum((use for row in rows for use in row.use.values()), Usage())
    return AdviceScore(
        name=rows[0].method,
        model=rows[0].model,
        n=len(rows),
        **{name: mean.value for name, mean in means.items()},
        intervals={name: mean.interval for name, mean in means.items()},
        characters=fmean(row.characters for row in rows),
        words=fmean(len(" ".join(row.replies).split()) for row in rows),
        calls=use.calls / len(rows),
        tokens=use.tokens / len(rows),
        cost=cost([row.use for row in rows], prices) if use.tokens else None,
        failures=sum(bool(row.failure) for row in rows),
    )


def _compare(panel: Sequence[Advised], alone: Sequence[Advised]) -> AdviceComparison:
    pairs = list(zip(panel, alone, strict=True))
    longer, shorter = (sum(row.characters for row in arm) for arm in (panel, alone))
    return AdviceComparison(
        model=panel[0].model,
        differences={
            name: s.mean([a.figures[name] - b.figures[name] for a, b in pairs]) for name in MEASURES
        },
        length_ratio=longer / shorter if shorter else None,
    )
