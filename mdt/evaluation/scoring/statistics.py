"""Rates, macro F1 and paired differences, each with a 95% interval."""

from collections.abc import Callable, Iterable, Sequence
from math import comb, sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from mdt.case.values import Value

Z = NormalDist().inv_cdf(0.975)
RESAMPLES = 2000

Interval = tuple[float, float]


class Rate(Value):
    count: int
    n: int
    rate: float
    interval: Interval

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.count:,} of {self.n:,} ({self.rate:.1%}; {low:.1%} to {high:.1%})"


class Estimate(Value):
    value: float
    interval: Interval


def rate(hits: Iterable[bool]) -> Rate | None:
    """The share of hits with Wilson's interval, or None if there is nothing to count."""
    if not (seen := list(hits)):
        return None
    count, n = sum(seen), len(seen)
    return Rate(count=count, n=n, rate=count / n, interval=wilson(count, n))


def wilson(count: int, n: int) -> Interval:
    centre, half = count + Z**2 / 2, Z * sqrt(count * (n - count) / n + Z**2 / 4)
    low, high = (centre - half) / (n + Z**2), (centre + half) / (n + Z**2)
    return low if count else 0.0, high if count < n else 1.0


def macro_f1(right: Sequence[str], given: Sequence[str | None]) -> Estimate:
    """Mean F1 over the answers that were right or given. Giving none is a miss, not a class."""
    classes = sorted({*right, *filter(None, given)})
    wanted = np.array([[answer == c for c in classes] for answer in right], float)
    chosen = np.array([[answer == c for c in classes] for answer in given], float)
    hits, either = 2 * wanted * chosen, wanted + chosen

    def f1(weights: NDArray[np.float64]) -> float:
        found, met = weights @ hits, weights @ either
        return float(np.mean(found[met > 0] / met[met > 0]))

    return _bootstrap(f1, len(right))


def mean(values: Sequence[float]) -> Estimate:
    array = np.array(values, float)
    return _bootstrap(lambda weights: float(weights @ array) / len(array), len(array))


def _bootstrap(statistic: Callable[[NDArray[np.float64]], float], n: int) -> Estimate:
    """Percentiles over resampled rows. A resample is a weight for each row."""
    random = np.random.default_rng(0)
    draws = (np.bincount(random.integers(n, size=n), minlength=n) for _ in range(RESAMPLES))
    low, high = np.percentile([statistic(draw.astype(float)) for draw in draws], [2.5, 97.5])
    value = statistic(np.ones(n))
    return Estimate(value=value, interval=(min(low, value), max(high, value)))


def paired_difference(both: int, first: int, second: int, neither: int) -> Estimate:
    """The first's accuracy less the second's, by method 10 of Newcombe (Stat Med 1998;17:2635).

    `first` and `second` count the questions that only that one got right.
    """
    n = both + first + second + neither
    margins = (both + first) * (second + neither) * (both + second) * (first + neither)
    excess = both * neither - first * second
    corrected = max(excess - n / 2, 0) if excess > 0 else excess
    phi = corrected / sqrt(margins) if margins else 0

    def spread(a: float, b: float) -> float:
        return sqrt(max(a * a - 2 * phi * a * b + b * b, 0))

    p, q = (both + first) / n, (both + second) / n
    (p_low, p_high), (q_low, q_high) = wilson(both + first, n), wilson(both + second, n)
    interval = p - q - spread(p - p_low, q_high - q), p - q + spread(p_high - p, q - q_low)
    return Estimate(value=p - q, interval=interval)


def mcnemar(first: int, second: int) -> float:
    """The exact two-sided p-value."""
    n = first + second
    tail = sum(comb(n, k) for k in range(min(first, second) + 1))
    return min(1.0, 2 * tail / (1 << n))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusts p-values for their number: among ten ablations, one often looks real by luck."""
    adjusted, floor = list(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted
