"""Reads how much of a drug is given, how often and by which route, from the words round it."""

import re
from typing import Literal, NamedTuple

from mdt.drugs.phrasing import choice, pattern

Unit = Literal["mg", "units", "mL", "mmol"]

# By prefix; the first that fits is taken.
_UNITS: tuple[tuple[tuple[str, ...], Unit, float], ...] = (
    (("mic", "mcg", "ug"), "mg", 1e-3),
    (("mg", "millig"), "mg", 1),
    (("g",), "mg", 1e3),
    (("nano",), "mg", 1e-6),
    (("u", "i"), "units", 1),
    (("mmol", "meq"), "mmol", 1),
    (("ml", "millil", "cc"), "mL", 1),
)
_WORDS = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_COUNTS = {"half an": 0.5, "a": 1, "an": 1} | {w: n for n, w in enumerate(_WORDS.split("|"), 1)}
_HOURS = {"24": 24, "d": 24, "h": 1, "min": 1 / 60, "w": 168}
_WIDER_ROUTES = {
    "push": ("intravenous", "injected"),
    "intravenous": ("injected",),
    "intramuscular": ("injected",),
    "subcutaneous": ("injected",),
}
ROUTES = {*_WIDER_ROUTES, "injected", "intrathecal", "sublingual", "patch", "topical", "oral"}


class Amount(NamedTuple):
    """`hours` is the time that it is spread over, for an amount written "per" a time."""

    value: float
    unit: Unit
    written: str
    per_kg: bool = False
    hours: float | None = None
    per_m2: bool = False

    @property
    def is_scaled(self) -> bool:
        return self.per_kg or self.per_m2

    @property
    def is_rate(self) -> bool:
        return self.hours is not None and self.hours < 24

    def times(self, limit: "Amount", weight: float) -> float:
        """How many times the limit it is, or 0 if they cannot be compared. Rates go by the hour."""
        value, most = self.value, limit.value
        if self.hours and limit.hours:
            value, most = value / self.hours, most / limit.hours
        if self.per_kg != limit.per_kg:
            if not weight:
                return 0
            value = value * weight if self.per_kg else value / weight
        if self.unit != limit.unit:
            return 0
        return round(value / max(most, 1e-12), 6)


def amount_of(found: re.Match[str]) -> Amount:
    """The amount in a match of the `amount` pattern. Of a range, the top."""
    unit, factor = next((u, f) for starts, u, f in _UNITS if found["unit"].startswith(starts))
    value = number(found["upper"] or found["number"]) * number(found["times"] or "1")
    period = re.search(r"(?:/|per) ?(24|d(?![ol])|h|min|w)", found["per"])
    return Amount(
        value * factor * (1e6 if found["million"] else 1),
        unit,
        found[0],
        per_kg=bool(re.search("kg|kilo", found["per"])),
        hours=_HOURS[period[1]] if period else None,
        per_m2=bool(re.search(r"m\^?2", found["per"])),
    )


def parse_amount(written: object) -> Amount:
    found = pattern("amount").fullmatch(str(written).lower())
    if not found:
        raise ValueError(f'{written!r} is not an amount such as "500 mg" or "15 mg/kg"')
    return amount_of(found)._replace(written=str(written))


def number(written: str) -> float:
    if written in _COUNTS:
        return _COUNTS[written]
    thousands = re.fullmatch(r"[1-9]\d{0,2}(?:,\d{3})+", written)
    return float(written.replace(",", "" if thousands else "."))


class Dose(NamedTuple):
    """One step of a regimen. Each amount is None when the words do not give it."""

    single: Amount | None = None
    daily: Amount | None = None
    rate: Amount | None = None
    speed: Amount | None = None
    infused: Amount | None = None
    """The total of an infusion that runs all day."""


def routes(words: str) -> frozenset[str]:
    """The first route named, and those that include it. "IV" may turn out to be a push."""
    named = [found.lastgroup or "" for found in choice("route").finditer(words)]
    if "topical" in named or (named[:1] == ["intravenous"] and "push" in named):
        named = ["topical" if "topical" in named else "push"]
    return frozenset([*named[:1], *_WIDER_ROUTES.get(named[0], ())] if named else ())


def dose_words(before: str, after: str) -> str:
    """The words that give a drug's dose, without a conversion's working or the next drug's dose."""
    leading = list(pattern("amount").finditer(before))
    if leading and pattern("dose_first").match(before, leading[-1].end()):
        after = " " + before[leading[-1].start() :] + after
    after = pattern("working").sub(" ", after)
    found = list(pattern("amount").finditer(after))
    leads = len(found) > 1 and pattern("dose_first").match(after, found[-1].end())
    if leads and pattern("next_drugs_dose").search(after, 0, found[-1].start()):
        return after[: found[-1].start()]
    return after


def doses(before: str, after: str, *, all_day: bool = False) -> list[Dose]:
    """The steps of the regimen: "1 g, then 500 mg BD" has two.

    With `all_day`, the rest of the sentence says that the drug is in a 24-hour infusion.
    """
    if before in ("/", "-") and re.match(r"[^/]{0,12}\d ?(?:mg)?/\d", after):
        return []  # In "A/B 40 mg/10 mg" the first strength is not B's.
    after = dose_words(before, after)
    found = list(pattern("amount").finditer(after))
    strength = _strength(found, after)
    infused = any(amount_of(each).is_rate for each in found)
    steps: list[Dose] = []
    reached = 0
    for each, following in zip(found, [*found[1:], None], strict=False):
        lead, reached = after[reached : each.start()], each.end()
        amount = amount_of(each)
        if not steps and pattern("other_subject").search(lead):
            break
        if _is_no_dose(each, lead, after) or (steps and not pattern("further_dose").search(lead)):
            continue
        if infused and pattern("in_volume").match(after, each.end()):
            continue  # What the syringe holds.
        if amount.unit == "mL" and strength:
            amount = amount._replace(value=amount.value * strength.value, unit=strength.unit)
        elif amount.unit == "mL" and steps:
            continue
        restated = following and (
            following["unit"][:2] == "ml" or after[following.start() - 1] == "("
        )
        words = after[reached : following.start() if following and not restated else len(after)]
        step = _step(amount, words, all_day)
        if steps and pattern("limit").search(lead) and (step.daily or not amount.per_kg):
            steps = _capped(steps, step)
        else:
            steps.append(step)
    return steps


def times_a_day(words: str) -> float | None:
    """How often a dose is given. Of "every 4 to 6 hours", the longer interval."""
    words = pattern("other_task").split(words, maxsplit=1)[0]
    named = [found.lastgroup or "" for found in choice("frequency").finditer(words)]
    times: float | None = None
    if apart := pattern("hours_apart").search(words):
        times = 24 / (number(apart[1] or apart[2]) or 24)
    elif counted := pattern("times_a_day").search(words):
        times = number(counted[1])
    elif "weekly" in named:
        times = 1 / 7
    elif named:
        times = 1 / 2 if "sparse" in named else float(named[0][1:])
    in_all = pattern("doses_in_all").search(words)
    return min(times, number(in_all[1])) if times and in_all else times


def hours_over(words: str) -> float | None:
    """How long a dose is given over. Of a range, the longer."""
    if over := pattern("duration").search(words):
        return number(over[2] or over[1]) / (60 if over[3] == "min" else 1)
    return None


def _step(amount: Amount, words: str, all_day: bool) -> Dose:
    if amount.is_rate:
        return Dose(rate=amount)
    hours = hours_over(words)
    continuous = all_day or pattern("all_day").search(words)
    slow = (hours_over(pattern("next_dose").split(words)[0]) or 0) >= 12
    if slow or (continuous and not hours and (times_a_day(words) or 1) == 1):
        rate = amount._replace(hours=hours or 24)
        a_day = min(24 / (hours or 24), times_a_day(words) or 1)
        total = amount._replace(value=amount.value * a_day, hours=None)
        return Dose(daily=total, rate=rate, speed=rate, infused=total)
    if amount.hours == 24 or pattern("divided").search(words):
        return Dose(daily=amount._replace(hours=None))
    is_load = pattern("doses_in_all").search(words) and " then" in words
    times = None if amount.hours or is_load else times_a_day(words)
    daily = amount._replace(value=amount.value * times) if times else None
    speed = amount._replace(hours=hours) if hours else None
    return Dose(amount._replace(hours=None), daily, speed=speed)


def _capped(steps: list[Dose], cap: Dose) -> list[Dose]:
    """A stated maximum stands for the day's total, and for a dose by weight."""
    last = steps[-1]
    by_weight = last.single and last.single.per_kg and not cap.daily
    single = cap.single if by_weight else last.single
    return [*steps[:-1], last._replace(single=single, daily=cap.daily, rate=cap.rate or last.rate)]


def _is_no_dose(found: re.Match[str], lead: str, after: str) -> bool:
    """A strength, a result, a dose by surface area, a diluent or the dose being replaced."""
    diluting = lead.endswith(" in ") or pattern("diluent").match(after, found.end())
    return bool(
        pattern("per_volume").search(found["per"])
        or amount_of(found).per_m2
        or pattern("former_dose").search(lead)
        or (found["unit"][:2] == "ml" and diluting)
    )


def _strength(found: list[re.Match[str]], after: str) -> Amount | None:
    """The amount in one millilitre: from "250 mg/5 mL", "10 mg in 5 mL" or "1:1000"."""
    for each in found:
        per = pattern("per_volume").search(each["per"])
        if not (per and per[2] == "ml"):
            per = pattern("in_volume").match(after, each.end())
        if per and (volume := number(per[1] or "1")):
            amount = amount_of(each)
            return amount._replace(value=amount.value / volume)
    ratio = pattern("ratio").search(after)
    return Amount(1000 / number(ratio[1]), "mg", ratio[0]) if ratio else None
