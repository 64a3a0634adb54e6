"""The chart, its sources and its facts. It is derived from a case each time, and never stored."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import cache, cached_property, partial

from mdt.case.values import Assertion, Entry, FactKind, now
from mdt.chart import observations
from mdt.chart.assertion import assertion, fold
from mdt.chart.caching import cached_by_text
from mdt.chart.dates import Dates, Stamp, dates_of
from mdt.safety.identifiers.timeline import Calendar, allowed_orders

ADULT_AGE = 16
USUAL_AGE, USUAL_WEIGHT = 50, 70
"""What a clearance is worked out from, for an adult whose age or weight is not given."""
UNSETTLED = timedelta(days=7)
"""An undated value may be older or newer than one that was dated this lately."""

_STRUCK = re.compile(r"\[struck out: [^\]]{0,2000}\]")
_AND = re.compile(r"(?: ?[\w/%^]{1,10})??(?:,|,? (?:and|with)) ")
_SEX = re.compile(
    r"\b(?:(?P<female>\d\d ?(?:yo ?)?f|female|woman|lady|girl|she)"
    r"|\d\d ?(?:yo ?)?m|male|man|gentleman|boy|he)\b"
)

Times = tuple[datetime, datetime]
"""A time if the case writes the day first, and if it writes the month first. Mostly the same."""


@dataclass(frozen=True, eq=False)
class Source:
    """Something that was written about the patient. `at` is its author's time, with its zone."""

    id: str
    name: str
    at: datetime
    written: str
    attached: bool = False
    entries: Sequence[Entry] = ()
    """What a structured record states, in the order of the text."""
    opinion: bool = False
    """A vote, an amendment or a question. Only allergies and results are read from it."""
    second_reading: bool = False
    """A model's list of what the source with the same id says."""

    @cached_property
    def text(self) -> str:
        """What was written, with spaces for what is struck out. Positions do not move."""
        return _STRUCK.sub(lambda struck: " " * len(struck[0]), self.written)

    @cached_property
    def dates(self) -> Dates:
        return dates_of(self.text, self.at.date(), self.attached)

    def entry_at(self, position: int) -> Entry | None:
        """The entry whose words include this position, which overrules the rules for prose."""
        index = bisect(self.entries, position, key=lambda entry: entry.start)
        return self.entries[index - 1] if index and position < self.entries[index - 1].end else None


@dataclass(frozen=True, eq=False)
class Fact:
    """What `source.text[start:end]` says of the patient. Undated, it takes its source's time."""

    kind: FactKind
    code: str
    source: Source
    start: int
    end: int
    times: Times
    dated: bool = False
    value: float = 0
    unit: str = ""
    stated: Assertion | None = None
    """Its assertion, where that does not have to be read from the words round it."""

    @property
    def quote(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def time(self) -> datetime:
        """The later of its times."""
        return max(self.times)

    @cached_property
    def assertion(self) -> Assertion:
        # A result's date orders it among the others, and does not make it history.
        measured = self.kind in ("observation", "demographic")
        text = self.source.dates.blanked if measured and self.dated else self.source.text
        return self.stated or _assertions_in(text)(self.start, self.end, measured=measured)


class Chart:
    """A patient's sources in the order they were written, and the facts in them as of `today`."""

    def __init__(self, sources: Iterable[Source], today: datetime) -> None:
        self.sources = sorted(sources, key=lambda source: source.at)
        self.today = today
        self._rank = {source: rank for rank, source in enumerate(self.sources)}
        self._calendars: dict[Source, list[Calendar]] = {}
        self._latest: dict[tuple[str, ...], list[Fact]] = {}

    @classmethod
    def of_text(cls, text: str) -> "Chart":
        """The chart of one text that was written just now."""
        return cls([Source("text", "The text", now(), text)], now())

    def fact(
        self,
        kind: FactKind,
        code: str,
        source: Source,
        start: int,
        end: int,
        stated: Assertion | None = None,
    ) -> Fact:
        """A fact at these words, dated and asserted by their entry or by the text round them."""
        return self._fact(kind, code, source, start, end, source.entry_at(start), stated)

    def _fact(
        self,
        kind: FactKind,
        code: str,
        source: Source,
        start: int,
        end: int,
        entry: Entry | None,
        stated: Assertion | None = None,
    ) -> Fact:
        times = _entry_times(entry, source) if entry else None
        if times is None and source.dates.mentions:
            stamp = source.dates.trailing(end) or source.dates.covering(start, end)
            times = self._times(stamp, source)
        stated = entry.assertion if entry else stated
        return Fact(
            kind, code, source, start, end, times or (source.at,) * 2, bool(times), stated=stated
        )

    def in_order(self, facts: Iterable[Fact], way: int = 0) -> list[Fact]:
        """The facts by time, then as they were written. `way` is an index into their `times`."""
        return sorted(facts, key=lambda f: (f.times[way], self._rank[f.source], f.end))

    @cached_property
    def observations(self) -> dict[str, list[Fact]]:
        """Every value that the sources give, current or not, by its measure."""
        found: dict[str, list[Fact]] = defaultdict(list)
        for source in self.sources:
            for fact in self._observations(source):
                if not (
                    source.second_reading
                    and any(f.source.id == source.id for f in found[fact.code])
                ):
                    found[fact.code].append(fact)
        return dict(found)

    def latest(self, *codes: str) -> list[Fact]:
        """The patient's present value among these measures: no baseline, target or relative's.

        There are several where values disagree and no date settles which is the latest, and a rule
        must then heed the most dangerous.
        """
        if codes == ("age",):
            return self._ages
        if codes not in self._latest:
            facts = [fact for code in codes for fact in self.observations.get(code, ())]
            two_ways = any(fact.times[0] != fact.times[1] for fact in facts)
            found = (f for way in range(1 + two_ways) for f in self._present(facts, way))
            self._latest[codes] = list({(f.code, f.value): f for f in found}.values())
        return self._latest[codes]

    @cached_property
    def clearances(self) -> list[Fact]:
        """The latest stated renal clearance, or one worked out from a newer creatinine."""
        stated, creatinines = self.latest("egfr", "crcl"), self.latest("creatinine")
        age = min((fact.value for fact in self._ages), default=USUAL_AGE)
        weight = min(
            (f.value for f in self.latest("weight") if f.value >= 25), default=USUAL_WEIGHT
        )
        if age < ADULT_AGE:
            return stated
        newer = [c for c in creatinines if not any(_reported_with(s, c) for s in stated)]
        female = self.sex == "female"
        worked_out = [
            replace(
                fact,
                code="crcl",
                unit="mL/min",
                value=observations.creatinine_clearance(age, weight, fact.value, female),
            )
            for fact in newer
        ]
        current = self.latest("egfr", "crcl", "creatinine") if newer else stated
        return [
            *(fact for fact in current if fact.code != "creatinine"),
            *(
                fact
                for fact, creatinine in zip(worked_out, newer, strict=True)
                if creatinine in current
            ),
        ]

    @cached_property
    def sex(self) -> str | None:
        """As a structured record states it, or else by the first word that gives it away."""
        for _, entry in self._demographics():
            if entry.name in ("male", "female"):
                return entry.name
        for source in self.sources:
            if not source.opinion and (word := _SEX.search(fold(source.text[:2000]))):
                return "female" if word["female"] else "male"
        return None

    def _observations(self, source: Source) -> Iterator[Fact]:
        coded = [
            (reading, entry)
            for entry in source.entries
            if entry.kind == "observation" and (reading := observations.from_entry(entry))
        ]
        prose = [
            (r, None) for r in _readings(source.dates.blanked) if not source.entry_at(r.end - 1)
        ]
        following: Fact | None = None
        # Entries can share their words, as in a table's row, so each reading keeps its own.
        for reading, entry in sorted([*coded, *prose], key=lambda pair: -pair[0].end):
            kind: FactKind = "demographic" if reading.name == "age" else "observation"
            fact = self._fact(kind, reading.name, source, reading.start, reading.end, entry)
            fact = replace(fact, value=reading.value, unit=reading.unit)
            if not entry and source.dates.trailing(fact.end):
                following = fact
            elif following and _AND.fullmatch(source.text, fact.end, following.start):
                if fact.code != following.code:  # "K 7.1 and eGFR 18 on 3 Jan"
                    fact = following = replace(fact, times=following.times, dated=following.dated)
            elif following and fact.end != following.end:
                following = None
            yield fact

    def _present(self, facts: list[Fact], way: int) -> Iterator[Fact]:
        """The latest value, then each that may be as late."""
        newest: Fact | None = None
        older: list[Fact] = []
        seen: dict[tuple[Source, datetime, int | None], Fact] = {}
        plain = cache(lambda source: self._has_a_plain_value(source, facts))
        for fact in reversed(self.in_order(facts, way)):
            if newest and newest.times[way] - fact.times[way] > UNSETTLED:
                break
            if fact.assertion != "present":
                continue
            said = observations.said_to_be_older(fact.source.text, fact.start, fact.end)
            if said and not (fact.dated or fact.stated):
                if not newest and (said == "surely" or plain(fact.source)):
                    older.append(fact)
                    continue
                if newest:
                    continue
            line = fact.source.dates.line(fact.start) if fact.dated else None
            last = seen.setdefault((fact.source, fact.times[way], line), fact)
            if last is not fact:
                if last is newest and _timed_later(fact, last):
                    yield fact
            elif not newest or self._unsettled(newest, fact, way):
                newest = newest or fact
                yield fact
        if not newest:
            yield from older[:1]

    def _has_a_plain_value(self, source: Source, facts: list[Fact]) -> bool:
        """Whether the source gives a value that it does not put in the past."""
        return any(
            other.source is source
            and other.assertion == "present"
            and not observations.said_to_be_older(other.source.text, other.start, other.end)
            for other in facts
        )

    def _unsettled(self, newest: Fact, other: Fact, way: int) -> bool:
        if newest.times[way] == other.times[way]:
            return newest.source is not other.source or newest.dated or other.dated
        if newest.dated or not other.dated:
            return False
        written_after = (newest.source.at, newest.source is other.source and newest.end > other.end)
        return newest.source.attached or written_after <= (other.source.at, False)

    @cached_property
    def _ages(self) -> list[Fact]:
        """The age today: from the first one typed, the birth date, or the first in a file."""
        stated = [f for f in self.observations.get("age", ()) if not f.source.opinion]
        stated.sort(key=lambda fact: (self._rank[fact.source], fact.start))
        stated = [f for f in stated[:20] if f.assertion == "present"] or [
            f for f in stated[:20] if f.assertion == "past"
        ]
        typed = [fact for fact in stated if not fact.source.attached]
        if not typed and (born := list(self._births())):
            return born
        return [
            replace(fact, value=fact.value + (self.today - fact.time).days / 365.25)
            if fact.source.attached or (self.today - fact.source.at).days
            else fact
            for fact in (typed or stated)[:1]
        ]

    def _births(self) -> Iterator[Fact]:
        def age(source: Source, start: int, end: int, born: date) -> Fact:
            today = self.today.date()
            birthday = date(today.year, born.month, min(born.day, 28 if born.month == 2 else 31))
            years = today.year - born.year - (today < birthday)
            value = years if years >= 2 else (today - born).days / 365.25
            times = (source.at, source.at)
            return Fact(
                "demographic", "age", source, start, end, times, False, value, "years", "present"
            )

        for source, entry in self._demographics():
            if entry.name == "birth date" and (times := _entry_times(entry, source)):
                yield age(source, entry.start, entry.end, times[0].date())
                return
        for source in self.sources:
            for mention in (m for m in source.dates.mentions if m.is_birth):
                if assertion(source.text, mention.start, mention.end, measured=True) != "relative":
                    days = dict.fromkeys(c.day(mention) for c in self._calendars_of(source))
                    past = (day for day in days if day <= self.today.date())
                    yield from (age(source, mention.start, mention.end, day) for day in past)
                    return

    def _demographics(self) -> Iterator[tuple[Source, Entry]]:
        return ((s, e) for s in self.sources for e in s.entries if e.kind == "demographic")

    @cached_property
    def _orders(self) -> list[str]:
        return allowed_orders({sign for s in self.sources for sign in s.dates.evidence})

    def _calendars_of(self, source: Source) -> list[Calendar]:
        if source not in self._calendars:
            found, written = source.dates.mentions, source.at.date()
            self._calendars[source] = [Calendar(order, found, written) for order in self._orders]
        return self._calendars[source]

    def _times(self, stamp: Stamp | None, source: Source) -> Times | None:
        """None for a date after its source was written, which cannot be when something held."""
        days = [c.day(stamp.mention) for c in self._calendars_of(source)] if stamp else []
        past = [day for day in days if day <= source.at.date() + timedelta(days=1)]
        if not (stamp and past):
            return None
        first, last = (
            min(datetime.combine(day, stamp.clock or time.max, source.at.tzinfo), source.at)
            for day in (past[0], past[-1])
        )
        return first, last


_readings = cached_by_text(observations.readings)


@cached_by_text
def _assertions_in(text: str) -> Callable[..., Assertion]:
    return cache(partial(assertion, text))


def _entry_times(entry: Entry, source: Source) -> Times | None:
    """A year or a month counts from its middle, and a day from its end."""
    middle = {4: "-07-01", 7: "-15"}.get(len(entry.when), "")
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(entry.when + middle)
        if len(entry.when) <= 10:
            moment = datetime.combine(moment, time.max)
        moment = min(
            moment if moment.tzinfo else moment.replace(tzinfo=source.at.tzinfo), source.at
        )
        return moment, moment
    return None


def _timed_later(first: Fact, second: Fact) -> bool:
    """Whether the one written first has a time of day up to 12 hours after the other's.

    The list may be newest first, or may run into the next day, so neither is surely the latest.
    """
    one, other = (fact.source.dates.clock(fact.start, fact.end) for fact in (first, second))
    if one is None or other is None:
        return False
    return 0 < (one.hour - other.hour) * 60 + one.minute - other.minute <= 12 * 60


def _reported_with(clearance: Fact, creatinine: Fact) -> bool:
    """Whether the two come from one sample, so that the laboratory's own clearance counts."""
    if clearance.source is not creatinine.source or clearance.times != creatinine.times:
        return False
    between = clearance.source.text[clearance.end : creatinine.start]
    return clearance.dated or clearance.source.attached or "\n" not in between.rstrip("\n")
