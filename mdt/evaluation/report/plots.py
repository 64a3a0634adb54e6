"""Where things go on a plot. Places are percentages, so a plot fits any width with sharp text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10

from mdt.evaluation.harness.experiment import Findings
from mdt.evaluation.scoring.scores import Score

CROWDED = 4.0
"""Points nearer than this, in percent of the plot, share one label."""


@dataclass(frozen=True)
class Axis:
    ticks: list[float]

    def __call__(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)


def axis(values: Iterable[float], least_step: float = 0) -> Axis:
    """Round ticks, at most six, that span the values."""
    ordered = sorted(values)
    low, high = ordered[0], ordered[-1]
    span = high - low or 1
    power = 10.0 ** floor(log10(span / 5))
    steps = (max(factor * power, least_step) for factor in (1, 2, 2.5, 5, 10, 20))
    step = next(s for s in steps if ceil(high / s - 1e-9) - floor(low / s + 1e-9) <= 5)
    first = floor(low / step + 1e-9)
    return Axis([n * step for n in range(first, max(ceil(high / step - 1e-9), first + 1) + 1)])


def accuracy_axis(arms: Sequence[Score]) -> Axis:
    return axis(end for arm in arms for end in arm.interval)


def difference_axis(findings: Findings) -> Axis:
    return axis([0, *(end for c in findings.comparisons for end in c.interval)])


@dataclass(frozen=True)
class Scatter:
    """Accuracy against something else, with a series for each model."""

    title: str
    along: str
    across: Axis
    up: Axis
    series: dict[str, list[tuple[float, Score]]]
    joined: bool
    tags: list[tuple[float, float, str]]
    """The arms' numbers, each group of them at its place on the plot."""


def scatter(findings: Findings) -> Scatter | None:
    arms, money = findings.arms, findings.currency
    if len(arms) < 2 or not any(arm.calls for arm in arms):
        return None
    title, joined = "Accuracy against cost", findings.experiment == "curve"
    if joined:
        title, along = "Accuracy as lessons gather", "Training cases"
        xs = [float(arm.trained_on or 0) for arm in arms]
    elif findings.experiment == "workup":
        along = f"Visits and tests for a case, {money}"
        xs = [arm.spent.value if arm.spent else 0 for arm in arms]
    elif all(arm.cost for arm in arms):
        along, xs = f"Model cost of a question, {money}", [(a.cost or 0) / a.n for a in arms]
    elif all(arm.prompt_tokens for arm in arms):
        along, xs = (
            "Tokens for a question",
            [(a.prompt_tokens + a.reply_tokens) / a.n for a in arms],
        )
    else:
        along, xs = "Calls for a question", [arm.calls / arm.n for arm in arms]
    across, up = axis([0, *xs], least_step=1 if joined else 0), accuracy_axis(arms)
    series: dict[str, list[tuple[float, Score]]] = {}
    for x, arm in zip(xs, arms, strict=True):
        series.setdefault(arm.model, []).append((x, arm))
    places = [(across(x), up(arm.accuracy)) for x, arm in zip(xs, arms, strict=True)]
    return Scatter(title, along, across, up, series, joined, [] if joined else _tags(places))


def _tags(places: Sequence[tuple[float, float]]) -> list[tuple[float, float, str]]:
    groups: list[list[int]] = []
    for index, (x, y) in enumerate(places):
        near = (
            group
            for group in groups
            if any(max(abs(x - places[i][0]), abs(y - places[i][1])) < CROWDED for i in group)
        )
        if group := next(near, None):
            group.append(index)
        else:
            groups.append([index])
    in_order = (sorted(group, key=places.__getitem__) for group in groups)
    return [(*places[group[-1]], ", ".join(str(i + 1) for i in group)) for group in in_order]
