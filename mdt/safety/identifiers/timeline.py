"""Dates as days from the case's DAY 0, and birth dates as ages.

Until a case shows whether it writes the day or the month first, everything is worked out
both ways, and a placeholder gives both answers where they differ.
"""

from bisect import bisect
from calendar import monthrange
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from datetime import date

from mdt.safety.identifiers.dates import Mention, Reading, mentions
from mdt.safety.identifiers.masked_text import Span
from mdt.safety.identifiers.vocabulary import pattern

ORDERS = ("dmy", "mdy")
_CUSTOM = {
    "dmy": r"\bnhs\b|\+44|\b\d\d?\.\d\d?\.(?:19|20)\d\d\b",
    "mdy": r"\bssn\b|\b(?-i:[A-Z][a-z]+, [A-Z]{2}) \d{5}\b",
}
_NEAR_DAYS, _CLOSE_DAYS = 120, 45
_RECENT_DAYS = 3 * 365


def starting_on(day: date, known: Mapping[str, str]) -> dict[str, str]:
    """The entries that make a day DAY 0, or none if the case has its DAY 0 already."""
    if any(f"START:{order}" in known for order in ORDERS):
        return {}
    return {f"START:{order}": day.isoformat() for order in ORDERS} | {"START:opened": "seen"}


def day_placeholder(day: date, known: Mapping[str, str]) -> str:
    """A day on the case's scale, such as `[DAY +3]`. The case must have its DAY 0."""
    starts = (date.fromisoformat(known[f"START:{order}"]) for order in allowed_orders(known))
    return f"[DAY {_either((day - start).days for start in starts)}]"


def order_evidence(text: str, found: Iterable[Mention]) -> set[str]:
    """The entries that say how a text orders day and month."""
    sure = (m.readings[0].order for m in found if len(m.readings) == 1)
    customary = (order for order, sign in _CUSTOM.items() if pattern(sign).search(text))
    return {f"ORDER:{order}" for order in sure if order} | {f"CUSTOM:{o}" for o in customary}


def allowed_orders(evidence: Iterable[str]) -> list[str]:
    """The orders that the evidence allows. A date such as 25/03 outweighs a country's custom."""
    for kind in ("ORDER", "CUSTOM"):
        if shown := [order for order in ORDERS if f"{kind}:{order}" in evidence]:
            return shown
    return list(ORDERS)


class Calendar:
    """Reads the dates of one text in one order, and finds the years that it leaves out."""

    def __init__(
        self, order: str, found: Iterable[Mention], today: date, earlier: Iterable[date] = ()
    ) -> None:
        self.order, self._today = order, today
        events = (self._reading(mention) for mention in found if not mention.is_birth)
        self.full = [_on(reading, reading.year) for reading in events if reading.year]
        self.dated = sorted({*earlier, *self.full})
        self._recent = [day for day in self.dated if abs((today - day).days) < _RECENT_DAYS]

    def day(self, mention: Mention) -> date:
        return self._place(mention)[0]

    def guesses_year(self, mention: Mention) -> bool:
        return self._place(mention)[1]

    def _reading(self, mention: Mention) -> Reading:
        return next((r for r in mention.readings if r.order == self.order), mention.readings[0])

    def _place(self, mention: Mention) -> tuple[date, bool]:
        """A date with no year is near today, or else near the latest full date."""
        reading = self._reading(mention)
        if reading.year:
            return _on(reading, reading.year), False
        lately = _nearest(reading, self._today)
        is_lately = -_NEAR_DAYS <= (lately - self._today).days <= _CLOSE_DAYS
        if not self.dated:
            return lately, abs((lately - self._today).days) > 182
        last = self.dated[max(bisect(self.dated, self._today) - 1, 0)]
        then = _nearest(reading, last)
        apart = abs((then - last).days)
        if then == lately:
            return lately, not is_lately and apart > _NEAR_DAYS
        if not is_lately and apart <= _NEAR_DAYS:
            return then, not self._recent and apart > _CLOSE_DAYS
        # One old date is a patient's history; several close together are an old letter.
        company = sum(abs((day - then).days) <= _NEAR_DAYS for day in self.dated[-20:])
        if apart <= _CLOSE_DAYS and company > 1:
            return then, True
        return lately, not (is_lately and self._recent and apart > _CLOSE_DAYS)


def dates(text: str, entries: MutableMapping[str, str], today: date) -> Iterator[Span]:
    """A placeholder for each date. What later texts need to know is added to `entries`."""
    found = mentions(text, today)
    entries.update(dict.fromkeys(order_evidence(text, found), "seen"))
    first = next((mention for mention in found if not mention.is_birth), None)
    starts: dict[Calendar, date] = {}
    for order in ORDERS:
        prefix = f"DATE:{order}:"
        earlier = [key.removeprefix(prefix) for key in entries if key.startswith(prefix)]
        calendar = Calendar(order, found, today, map(date.fromisoformat, earlier))
        if calendar.full:
            entries[f"{prefix}{max(calendar.full)}"] = "seen"
        if first:
            entries.setdefault(f"START:{order}", calendar.day(first).isoformat())
        if order in allowed_orders(entries):
            starts[calendar] = date.fromisoformat(entries.get(f"START:{order}", today.isoformat()))
    for mention in found:
        if mention.is_birth:
            shown = _age(mention, starts, today, in_a_case="START:opened" in entries)
        else:
            shown = _day(mention, starts)
        yield Span(mention.start, mention.end, "DATE", shown=shown)


def _on(reading: Reading, year: int) -> date:
    return date(year, reading.month, min(reading.day or 15, monthrange(year, reading.month)[1]))


def _nearest(reading: Reading, day: date) -> date:
    """The reading in the year that suits a note of that day, which looks back more than ahead."""
    years = (_on(reading, day.year + step) for step in (-1, 0, 1))
    return min(years, key=lambda each: abs((each - day).days + _CLOSE_DAYS))


def _either(days: Iterable[int]) -> str:
    return " or ".join(f"{n:+}" if n else "0" for n in dict.fromkeys(days))


def _day(mention: Mention, starts: Mapping[Calendar, date]) -> str:
    days = _either((calendar.day(mention) - start).days for calendar, start in starts.items())
    about = "ABOUT " if mention.readings[0].day is None else ""
    doubt = ", year assumed" if any(c.guesses_year(mention) for c in starts) else ""
    return f"[{about}DAY {days}{doubt}]"


def _age(mention: Mention, starts: Mapping[Calendar, date], today: date, in_a_case: bool) -> str:
    """The age today. A lone text has no today, so its age is on its latest recent date."""
    born = [calendar.day(mention) for calendar in starts]
    latest = {
        (day, (day - start).days)
        for calendar, start in starts.items()
        for day in ([today] if in_a_case else [d for d in calendar.dated if d <= today][-1:])
    }
    when, suffix = today, ""
    if len(latest) == 1:
        [(day, number)] = latest
        if (today - day).days < _RECENT_DAYS and day >= min(born):
            when, suffix = day, f" ON DAY {_either([number])}"
    born = [day for day in born if day <= when] or [when]
    months = [(when.year - b.year) * 12 + when.month - b.month - (when.day < b.day) for b in born]
    if min(months) >= 24:
        ages, unit = [str(n // 12) if n < 90 * 12 else "90+" for n in months], ""
    elif max(months) >= 3:
        ages, unit = [str(n) for n in months], " MONTHS"
    else:
        ages, unit = [str((when - day).days) for day in born], " DAYS"
    return f"[AGE {' or '.join(dict.fromkeys(ages))}{unit}{suffix}]"
