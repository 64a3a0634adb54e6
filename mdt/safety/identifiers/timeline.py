"""Dates as days from the first one in the case, and birth dates as ages.

Until a case shows whether it writes the day or the month first, everything is worked out
both ways, and a placeholder gives both answers where they differ.
"""

from calendar import monthrange
from collections.abc import Iterator, MutableMapping
from datetime import date

from mdt.safety.identifiers.dates import Mention, Reading, mentions
from mdt.safety.identifiers.masked_text import Span
from mdt.safety.identifiers.vocabulary import pattern

_ORDERS = ("dmy", "mdy")
_CUSTOM = {
    "dmy": r"\bnhs\b|\+44|\b\d\d?\.\d\d?\.(?:19|20)\d\d\b",
    "mdy": r"\bssn\b|\b(?-i:[A-Z][a-z]+, [A-Z]{2}) \d{5}\b",
}
# A date with no year is surely in the year that puts it this near to the others.
_NEAR_DAYS = 120
# Older dates are history, and an age is not counted to them.
_RECENT_DAYS = 3 * 365


def dates(text: str, entries: MutableMapping[str, str], today: date) -> Iterator[Span]:
    found = mentions(text, today)
    orders = _orders(text, found, entries)
    events = [mention for mention in found if not mention.is_birth]
    lines = {order: _Line(order, events, entries, today) for order in _ORDERS}
    for mention in found:
        # 25/03 can be read one way only, whatever the rest of the case does.
        ways = [lines[order] for order in orders]
        shown = _age(mention, ways, today) if mention.is_birth else _day(mention, ways)
        yield Span(mention.start, mention.end, "DATE", shown=shown)


def _orders(text: str, found: list[Mention], entries: MutableMapping[str, str]) -> list[str]:
    """The orders that the evidence allows. A date such as 25/03 outweighs a country's custom."""
    for mention in found:
        if len(mention.readings) == 1 and mention.readings[0].order:
            entries[f"ORDER:{mention.readings[0].order}"] = "seen"
    for order, sign in _CUSTOM.items():
        if pattern(sign).search(text):
            entries[f"CUSTOM:{order}"] = "seen"
    for evidence in ("ORDER", "CUSTOM"):
        if shown := [order for order in _ORDERS if f"{evidence}:{order}" in entries]:
            return shown
    return list(_ORDERS)


class _Line:
    """The case's dates, if it writes them in one order."""

    def __init__(
        self, order: str, events: list[Mention], entries: MutableMapping[str, str], today: date
    ) -> None:
        self.order = order
        prefix = f"DATE:{order}:"
        past = [key.removeprefix(prefix) for key in entries if key.startswith(prefix)]
        full = [_on(r, r.year) for r in map(self.reading, events) if r.year]
        dated = [*map(date.fromisoformat, past), *full]
        self.has_years = bool(dated)
        recent = [day for day in dated if abs((today - day).days) < _RECENT_DAYS]
        self.latest = max((day for day in dated if day <= today), default=None)
        self.present = max(recent, default=today)
        self.is_adrift = entries.get("START:year") == "assumed" or not recent
        if full:
            entries[f"{prefix}{max(full)}"] = "seen"
        if events and f"START:{order}" not in entries:
            first = self.reading(events[0])
            entries[f"START:{order}"] = self.day(events[0]).isoformat()
            entries["START:day"] = "given" if first.day else "assumed"
            entries["START:year"] = "given" if first.year or self.has_years else "assumed"
        self.start = date.fromisoformat(entries.get(f"START:{order}", today.isoformat()))
        self.is_rough = entries.get("START:day") == "assumed"
        self.lacks_year = entries.get("START:year") == "assumed"

    def reading(self, mention: Mention) -> Reading:
        return next((r for r in mention.readings if r.order == self.order), mention.readings[0])

    def day(self, mention: Mention) -> date:
        reading = self.reading(mention)
        if reading.year:
            return _on(reading, reading.year)
        years = (_on(reading, self.present.year + step) for step in (-1, 0, 1))
        # Notes look back further than they look ahead.
        return min(years, key=lambda day: abs((day - self.present).days + 45))

    def guesses_year(self, mention: Mention) -> bool:
        day = self.day(mention)
        if self.reading(mention).year:
            return self.lacks_year
        if not self.has_years:
            return abs((day - self.start).days) > 182
        return self.is_adrift or abs((day - self.present).days) > _NEAR_DAYS


def _on(reading: Reading, year: int) -> date:
    return date(year, reading.month, min(reading.day or 15, monthrange(year, reading.month)[1]))


def _signed(days: int) -> str:
    return f"{days:+}" if days else "0"


def _day(mention: Mention, lines: list[_Line]) -> str:
    days = dict.fromkeys((line.day(mention) - line.start).days for line in lines)
    is_rough = mention.readings[0].day is None or lines[0].is_rough
    doubt = ", year assumed" if any(line.guesses_year(mention) for line in lines) else ""
    return f"[{'ABOUT ' * is_rough}DAY {' or '.join(map(_signed, days))}{doubt}]"


def _age(mention: Mention, lines: list[_Line], today: date) -> str:
    """The age on the case's latest date, or today if it has no recent one."""
    latest = {line.latest and (line.latest, line.latest - line.start) for line in lines}
    counted = latest.pop() if len(latest) == 1 else None
    born = [line.day(mention) for line in lines]
    when, suffix = today, ""
    if counted and (today - counted[0]).days < _RECENT_DAYS and counted[0] >= max(born):
        when, suffix = counted[0], f" ON DAY {_signed(counted[1].days)}"
    born = [day for day in born if day <= when] or [when]
    months = [(when.year - b.year) * 12 + when.month - b.month - (when.day < b.day) for b in born]
    if min(months) >= 24:
        ages, unit = [str(n // 12) if n < 90 * 12 else "90+" for n in months], ""
    elif max(months) >= 3:
        ages, unit = [str(n) for n in months], " MONTHS"
    else:
        ages, unit = [str((when - day).days) for day in born], " DAYS"
    return f"[AGE {' or '.join(dict.fromkeys(ages))}{unit}{suffix}]"
