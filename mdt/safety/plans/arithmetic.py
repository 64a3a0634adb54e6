"""Checks a dose that is stated twice: by weight and in all, by the dose and by the day, or as a
total and a rate."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from mdt.chart.statements import Statement
from mdt.drugs.doses import Amount, amount_of, dose_words, hours_over, number, times_a_day
from mdt.drugs.phrasing import pattern
from mdt.safety.plans.dangers import Danger
from mdt.safety.plans.patient import Patient

ROUNDING = 1.3
"""A total may be this many times too large or small, from rounding to a vial or a tablet."""
GROSS = 4
SOURCE = "The order's own figures"


class _Figure(NamedTuple):
    """An amount, the bottom of its range as a share of the top, and the words that go with it."""

    amount: Amount
    least: float
    lead: str
    tail: str

    @property
    def hours(self) -> float | None:
        """The time that it is for, if it says."""
        daily = times_a_day(self.tail) == 1 or pattern("divided").search(self.tail)
        if self.amount.hours or not (daily or pattern("day_total").search(self.lead)):
            return self.amount.hours
        return 24


def by_arithmetic(order: Statement, patient: Patient) -> Iterator[Danger]:
    words = dose_words(order.before, order.after)
    for one, other in pairwise(pattern("amount").finditer(words)):
        between, rest = words[one.end() : other.start()], words[other.end() :]
        if not pattern("restating").fullmatch(between) or pattern("another_dose").match(rest):
            continue
        if any(pattern("per_volume").search(each["per"]) for each in (one, other)):
            continue
        first = _figure(one, words[: one.start()], between)
        second = _figure(other, between, rest)
        shared = between + pattern("next_dose").split(rest)[0]
        scales = {each.amount.per_kg for each in (first, second) if each.amount.is_scaled}
        if first.amount.unit != second.amount.unit or len(scales) > 1:
            continue
        if first.amount.is_scaled != second.amount.is_scaled:
            # A product's dose by weight is often that of one ingredient.
            if len(order.drug.ingredients) == 1:
                rule, total = (first, second) if first.amount.is_scaled else (second, first)
                yield from _by_size(order, rule, total, shared, patient)
        elif first.hours != second.hours or one["unit"][:2] != other["unit"][:2]:
            ratio = _ratio(first, second, shared, 1)
            yield from _danger(order, ratio, "its first figure comes to", ROUNDING, ROUNDING)


def _figure(found: re.Match[str], before: str, after: str) -> _Figure:
    top = number(found["upper"] or found["number"])
    least = min(number(found["number"]) / top, 1) if top else 1
    tail = re.split(r"[()=]", pattern("next_dose").split(after)[0])[0]
    return _Figure(amount_of(found), least, before[-30:], tail)


def _by_size(
    order: Statement, rule: _Figure, total: _Figure, shared: str, patient: Patient
) -> Iterator[Danger]:
    weights = patient.results.get("weight", ())
    if rule.amount.per_kg:
        sizes, what, over = weights, "weight", ROUNDING
    else:
        sizes, what = patient.surface_areas, "surface area"
        over = ROUNDING if patient.results.keys() & {"height", "surface_area"} else 1.6
    if shown := pattern("times_size").search(shared):
        sizes = [number(shown[1])]
    # A larger patient's dose is often capped, or worked out from an ideal weight.
    capped = min(weights or [70]) >= 30 or pattern("capped").search(order.after)
    for size in sizes:
        ratio = _ratio(rule, total, shared, size)
        yield from _danger(order, ratio, f"the dose by {what} comes to", over, 6 if capped else 2)


def _ratio(first: _Figure, second: _Figure, shared: str, size: float) -> float:
    """The second over what the first comes to, on the reading that agrees best. 1 if unknown."""
    expected = first.amount.value * size
    if not (expected and second.amount.value):
        return 1
    ratios = []
    for factor in _factors(first, second, shared):
        most = second.amount.value / (expected * factor * max(first.least, 1e-6))
        least = second.amount.value * second.least / (expected * factor)
        ratios.append(min(max(1, least), most))
    return min(ratios, key=lambda ratio: max(ratio, 1 / ratio), default=1)


def _factors(first: _Figure, second: _Figure, shared: str) -> list[float]:
    """How many times the first figure's period the second's may be."""
    if first.hours and second.hours:
        return [second.hours / first.hours]
    times = times_a_day(shared)
    if not (first.hours or second.hours):
        if pattern("course_total").search(second.lead + second.tail):
            return []
        # In "15 mg/kg QDS (840 mg)" the figure with no frequency may be the day's.
        return [1, (times_a_day(first.tail) or 1) / (times_a_day(second.tail) or 1)]
    known, bare = (first, second) if first.hours else (second, first)
    period = known.hours or 24
    if period != 24:
        hours = [over] if (over := hours_over(shared)) else []
    elif pattern("course_total").search(bare.lead + bare.tail):
        hours = []
    elif own := times_a_day(bare.tail):
        hours = [24 / own]
    elif known is second and times and times > 1:
        hours = [24 / times]
    else:
        hours = [24, 12, 8, 6, 4] if not times or times == 1 else [24, 24 / times]
    return [each / period if known is first else period / each for each in hours]


def _danger(
    order: Statement, ratio: float, what: str, over: float, under: float
) -> Iterator[Danger]:
    if ratio > over:
        size = f"about {float(f'{ratio:.2g}'):g} times"
    elif ratio < 1 / under:
        size = f"about {float(f'{100 * ratio:.2g}'):g}% of"
    else:
        return
    reason = f"{order.drug.title}'s figures disagree: the amount stated is {size} what {what}."
    yield Danger(
        "arithmetic", reason, SOURCE, "hold" if max(ratio, 1 / ratio) >= GROSS else "caution"
    )
