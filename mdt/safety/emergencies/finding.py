"""Applying the emergency rules to a chart."""

import operator
import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import combinations, groupby
from pathlib import Path
from typing import NamedTuple

from mdt.case.values import Assertion, RedFlag
from mdt.chart.assertion import Span, assertion, fold
from mdt.chart.caching import cached_by_text
from mdt.chart.model import Chart, Fact, Source
from mdt.safety.emergencies.phrases import Words
from mdt.safety.emergencies.rulebook import Limit, Line, Rule, Rulebook, Sign, Term, rulebook

LONG_AGO = timedelta(days=90)
"""A result or a note dated before this says nothing of today."""
_LATELY = timedelta(days=3)
_CHILD_AGE = 12
_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TOGETHER = 250
_PASSAGE, _ROUTINE_PASSAGE = 900, 300
"""How close the current findings that a line joins must stand in a text, and in a routine note."""


class _Counts(NamedTuple):
    """How words must be meant if they are to count, and how long ago a file may date them."""

    assertions: frozenset[Assertion]
    within: timedelta = timedelta.max


_NOW = _Counts(frozenset({"present"}), LONG_AGO)
_EVER = _Counts(_NOW.assertions | {"past", "resolved"})
_THIS_YEAR = _Counts(_EVER.assertions, timedelta(days=365))
_SAID = _Counts(_EVER.assertions | {"planned", "relative"})
_PASSING = {
    *("newborn", "young_infant", "infant", "pregnant", "early_pregnancy", "postpartum"),
    *("chemotherapy", "injury", "head_injury", "limb_injury", "transfused", "clot_risk"),
}
"""Background that does not last: a record's pregnancy of years ago says nothing of today."""


class _Evidence(NamedTuple):
    """The words of a source that show something. `current` words are no value or background."""

    source: Source
    span: Span
    measured: bool = False
    current: bool = False


def red_flags(text: str, site_rules: Path | None = None) -> list[RedFlag]:
    """The emergencies that the text shows to be happening now, each once.

    `site_rules` is a folder. The rules in its `emergencies.toml` add to the bundled ones, or
    replace those of the same name.
    """
    return find(Chart.of_text(text), site_rules)


def find(
    chart: Chart, site_rules: Path | None = None, new: Collection[str] | None = None
) -> list[RedFlag]:
    """The emergencies that the chart shows now, each once.

    With `new`, only those that rest at least partly on the sources with these ids. The sources are
    searched together and then each alone, so that an `unless` in one cannot silence another.
    """
    book = rulebook(site_rules)
    sources = [source for source in chart.sources if not source.second_reading]
    chosen = [source for source in reversed(sources) if new is None or source.id in new]
    if not chosen:
        return []
    searches = [_Search(book, chart, sources, () if new is None else chosen)]
    if len(sources) > 1:
        searches += [_Search(book, chart, [source]) for source in chosen]
    flags = []
    for name, rule in book.rules.items():
        if found := next((e for search in searches for e in search.shown(rule)), None):
            flags.append(RedFlag(name=name, quote=_quote(chart, found), source=rule.source))
    return flags


class _Index:
    """Where each phrase stands in one text, and how it is meant there. Each is worked out once."""

    def __init__(self, text: str) -> None:
        self._text, self.words = text, Words(text)
        self._spans: dict[str, list[Span]] = {}
        self._assertions: dict[Span, Assertion] = {}

    def spans(self, phrase: str) -> Sequence[Span]:
        if not self.words.may_hold(phrase):
            return ()
        if phrase not in self._spans:
            self._spans[phrase] = list(self.words.find(phrase))
        return self._spans[phrase]

    def assertion(self, span: Span) -> Assertion:
        if span not in self._assertions:
            self._assertions[span] = assertion(self._text, *span)
        return self._assertions[span]


_index = cached_by_text(_Index)


class _Search:
    """A search of some of a chart's sources. Each method gives the evidence, or none.

    With `new` sources, it prefers evidence from them and reports only rules that have some.
    With `passages`, it takes current findings only from those.
    `against` is set while looking for what would silence a rule.
    """

    def __init__(
        self,
        book: Rulebook,
        chart: Chart,
        sources: list[Source],
        new: Collection[Source] = (),
        passages: dict[Source, Span] | None = None,
    ) -> None:
        self._book, self._chart, self._sources = book, chart, sources
        self._new, self._passages = set(new), passages
        self._whole = self
        self._narrower: dict[object, _Search] = {}
        newest_first = sorted(sources, key=lambda source: source in self._new)[::-1]
        self._indexes = {source: _index(source.text) for source in newest_first}
        self._signs: dict[tuple[Sign, bool], list[_Evidence]] = {}
        self._values: dict[tuple[str, bool], list[Fact]] = {}

    def shown(self, rule: Rule) -> Iterator[list[_Evidence]]:
        """For each line that holds, unless it is said in passing: see `urgency.toml`."""
        ending = next(self._met(rule.ended_by, _NOW, against=True), None)
        search = self._after(ending) if ending else self
        for line in rule.lines:
            found = next(search._met([line], _NOW, against=False), [])
            if self._is_news(found):
                found = self._close_enough(line, found)
            if self._is_news(found) and not (self._in_passing(found) or self._is_retold(found)):
                yield found

    def _after(self, ending: list[_Evidence]) -> "_Search":
        """A search whose current findings are only those written after the first of these words."""
        words = min(ending, key=lambda each: (self._sources.index(each.source), each.span))
        later = self._sources[self._sources.index(words.source) :]
        passages = {source: Span(0, len(source.text)) for source in later}
        return self._within(passages | {words.source: Span(words.span.end, len(words.source.text))})

    def _is_news(self, found: list[_Evidence]) -> bool:
        return self._is_new(found) if self._new else bool(found)

    def _is_new(self, found: list[_Evidence]) -> bool:
        return any(each.source in self._new for each in found)

    def _close_enough(self, line: Line, found: list[_Evidence]) -> list[_Evidence]:
        """This evidence or, if its current findings are scattered, any that stand together."""
        current = [each for each in found if each.current]
        if all(self._go_together(*pair) for pair in combinations(current, 2)):
            return found
        options = (next(part._met([line], _NOW, False), []) for part in self._parts(current))
        return self._best(options)

    def _go_together(self, first: _Evidence, second: _Evidence) -> bool:
        """Whether they are in one passage, or in a message and anything but a routine note."""
        if first.source is second.source:
            apart = abs(first.span.start - second.span.start)
            return apart <= _ROUTINE_PASSAGE or apart <= self._passage_length(first.source)
        records = [source for source in (first.source, second.source) if _is_record(source)]
        return len(records) < 2 and not any(map(self._is_routine, records))

    def _passage_length(self, source: Source) -> int:
        return _ROUTINE_PASSAGE if self._is_routine(source) else _PASSAGE

    def _parts(self, current: list[_Evidence]) -> Iterator["_Search"]:
        """A search of the messages, then one of each passage of the records that these are in."""
        yield self._within({s: Span(0, _PASSAGE) for s in self._sources if not _is_record(s)})
        for source in filter(_is_record, dict.fromkeys(each.source for each in current)):
            length = self._passage_length(source)
            for start in range(0, len(source.text), length // 3):
                yield self._within({source: Span(start, start + length)})

    def _within(self, passages: dict[Source, Span]) -> "_Search":
        key = tuple(passages.items())
        if key not in self._narrower:
            search = _Search(self._book, self._chart, self._sources, self._new, passages)
            search._values, search._whole = self._values, self
            self._narrower[key] = search
        return self._narrower[key]

    def _alone(self, source: Source) -> "_Search":
        if source not in self._narrower:
            self._narrower[source] = _Search(self._book, self._chart, [source])
        return self._narrower[source]

    def _is_routine(self, source: Source) -> bool:
        alone = self._alone(source)
        planned = len(source.text) > _PASSAGE and alone._cues("routine")
        return bool(planned) and not alone._sign(Sign("escalated"), against=False)

    def _in_passing(self, found: list[_Evidence]) -> bool:
        """Whether it is a bare name, in a routine note or beside unhurried business."""
        if len(found) > 1 or found[0].measured:
            return False
        span, alone = found[0].span, self._alone(found[0].source)
        if self._is_routine(found[0].source):
            return not self._is_beside(found[0], "new_today", 60)
        cues = alone._cues("academic") + [cue for cue in alone._cues("settled") if cue > span]
        calm = any(abs(cue.start - span.start) <= _TOGETHER for cue in cues)
        return calm and not alone._sign(Sign("acute"), against=False)

    def _is_retold(self, found: list[_Evidence]) -> bool:
        """Whether it rests on a value that a routine note quotes from an emergency visit."""
        return any(
            each.measured and self._is_routine(each.source) and self._is_beside(each, "visit", 80)
            for each in found
        )

    def _is_beside(self, words: _Evidence, sign: str, reach: int) -> bool:
        passage = Span(words.span.start - reach, words.span.end + reach)
        beside = self._alone(words.source)._within({words.source: passage})
        return bool(beside._sign(Sign(sign), against=False))

    def _cues(self, sign: str) -> list[Span]:
        """Where each line of a sign is first said, however it is meant, short of being denied."""
        return [found[0].span for found in self._met(self._book.signs[sign], _SAID, against=True)]

    def _met(self, lines: list[Line], counts: _Counts, against: bool) -> Iterator[list[_Evidence]]:
        """For each line that holds, taking words that are meant in one of these ways."""
        for line in lines:
            evidence = []
            for term in line:
                meant = _EVER if term.unless and counts == _NOW else counts
                found = self._best(self._choices(term, meant, against != term.unless))
                if bool(found) == term.unless:
                    break
                evidence += found
            else:
                yield evidence

    def _best(self, options: Iterable[list[_Evidence]]) -> list[_Evidence]:
        """The first evidence that is new, or else the first."""
        first: list[_Evidence] = []
        for found in filter(None, options):
            if self._is_news(found):
                return found
            first = first or found
        return first

    def _choices(self, term: Term, counts: _Counts, against: bool) -> Iterator[list[_Evidence]]:
        for choice in term.choices:
            if isinstance(choice, str):
                yield self._phrase(choice, term, counts)
            elif isinstance(choice, Sign):
                yield self._sign(choice, against)
            else:
                yield self._limit(choice, against)

    def _sign(self, sign: Sign, against: bool) -> list[_Evidence]:
        if self._passages is not None and (against or sign.name in self._book.background):
            return self._whole._sign(sign, against)
        if (sign, against) not in self._signs:
            self._signs[sign, against] = self._look_for(sign, against)
        return self._signs[sign, against]

    def _look_for(self, sign: Sign, against: bool) -> list[_Evidence]:
        lasting = sign.name in self._book.background
        if lasting and self._new:
            # Naming the chemotherapy once more is no news.
            old = [source for source in self._sources if source not in self._new]
            earlier = _Search(self._book, self._chart, old)
            if self._known(sign, against) and (found := earlier._sign(sign, against)):
                return found
        return self._known(sign, against)

    def _known(self, sign: Sign, against: bool) -> list[_Evidence]:
        counts = _EVER if sign.name in self._book.background else _NOW
        if sign.name in _PASSING:
            counts = _THIS_YEAR
        lines = self._met(self._book.signs[sign.name], counts, against)
        if sign.together:
            return self._best(_close_runs(lines, sign.needed))
        if sign.needed == 1:
            return self._best(lines)
        met = sorted(lines, key=lambda found: not self._is_new(found))[: sign.needed]
        return [each for found in met for each in found] if len(met) == sign.needed else []

    def _limit(self, limit: Limit, against: bool) -> list[_Evidence]:
        """Of values that may each be the latest, any can raise an alert and only all stop one."""
        facts = self._latest(limit.measure, against)
        met = [fact for fact in facts if _COMPARE[limit.comparison](fact.value, limit.value)]
        if against and len(met) < len(facts):
            return []
        return self._best([_Evidence(f.source, Span(f.start, f.end), measured=True)] for f in met)

    def _latest(self, measure: str, against: bool) -> list[Fact]:
        if (measure, against) not in self._values:
            self._values[measure, against] = self._read(measure, against)
        return self._values[measure, against]

    def _read(self, measure: str, against: bool) -> list[Fact]:
        chart = self._chart
        facts = [fact for fact in chart.latest(measure) if not fact.source.second_reading]
        if measure == "age":
            # A child's pulse is judged as a child's, wherever the age was given.
            known = [f for f in facts if f.source in self._indexes or f.value < _CHILD_AGE]
            return known or Chart(self._indexes, chart.today).latest("age")
        first = min((source.at for source in self._indexes), default=chart.today)
        return [
            fact
            for fact in facts
            if not self._is_old(fact)
            and (fact.source in self._indexes or (against and fact.time > first))
        ]

    def _is_old(self, fact: Fact, limit: timedelta = LONG_AGO) -> bool:
        return fact.dated and self._chart.today - fact.time > limit

    def _phrase(self, phrase: str, term: Term, counts: _Counts) -> list[_Evidence]:
        for source, index in self._indexes.items():
            spans = index.spans(phrase)
            if spans and counts == _NOW and self._passages is not None:
                start, end = self._passages.get(source, (0, 0))
                spans = spans[bisect_left(spans, (start,)) : bisect_left(spans, (end,))]
            for span in spans:
                if any(index.words.overlaps(other, span) for other in term.excepted):
                    continue
                found = _Evidence(source, span, current=counts == _NOW)
                if _meant(source, span) not in counts.assertions or self._is_stale(found, counts):
                    continue
                if not (found.current and self._is_over(found)):
                    return [found]
        return []

    def _is_stale(self, found: _Evidence, counts: _Counts) -> bool:
        """Whether a file dates it too long ago, or it was current days before the new sources."""
        written = found.source.at
        if found.current and self._new and all(new.at - written > _LATELY for new in self._new):
            return True
        if not found.source.attached or counts.within == timedelta.max:
            return False
        entry = found.source.entry_at(found.span.start)
        if entry and (entry.kind, entry.assertion) == ("medicine", "present") and not found.current:
            return False  # Its date is when it was started.
        return self._is_old(
            self._chart.fact("condition", "", found.source, *found.span), counts.within
        )

    def _is_over(self, found: _Evidence) -> bool:
        """Whether a later message denies these words, or says that what they name has ended."""
        source, span = found.source, found.span
        for later in self._chart.sources:
            if later.at <= source.at or later.second_reading or later.attached:
                continue
            for phrase, denied in _denials(later.text, self._book):
                for other in self._indexes[source].spans(phrase):
                    # "No chest pain" ends "crushing chest pain", and "no knee pain" does not.
                    touches = other.start < span.end and span.start < other.end
                    same = touches and denied == _stems(source.text[other.start : other.end])
                    if same and (other == span or len(denied) > 1):
                        return True
        return False


@cached_by_text
def _denials(text: str, book: Rulebook) -> list[tuple[str, set[str]]]:
    """Each phrase that the text last names as absent or over, with the stems of the words used."""
    index = _index(text)
    return [
        (phrase, _stems(text[spans[-1].start : spans[-1].end]))
        for phrase in book.phrases
        if (spans := index.spans(phrase)) and index.assertion(spans[-1]) in ("absent", "resolved")
    ]


def _is_record(source: Source) -> bool:
    """Whether it is a file or a long text, which may tell of another time than the others do."""
    return source.attached or len(source.text) > _PASSAGE


def _meant(source: Source, span: Span) -> Assertion:
    """How the words are meant. In a current entry of a record, they can still be denied."""
    entry = source.entry_at(span.start)
    if entry and entry.assertion != "present":
        return entry.assertion
    if entry and entry.kind == "allergy":
        return "past"
    return _index(source.text).assertion(span)


def _stems(text: str) -> set[str]:
    return {word[:4] for word in re.findall(r"[a-z]+", fold(text))}


def _close_runs(lines: Iterable[list[_Evidence]], needed: int) -> Iterator[list[_Evidence]]:
    """Each run of so many findings within a few sentences. One phrase counts once."""
    once = {(found[0].source, found[0].span.end): found for found in lines}
    ordered = sorted(once.values(), key=lambda found: (found[0].source.id, found[0].span))
    for _, group in groupby(ordered, key=lambda found: found[0].source):
        near = list(group)
        for run in (near[at : at + needed] for at in range(len(near) - needed + 1)):
            if run[-1][0].span.start - run[0][0].span.start <= _TOGETHER:
                yield [each for found in run for each in found]


def _quote(chart: Chart, evidence: list[_Evidence]) -> str:
    """The words as written and in order, with an ellipsis where others came between."""
    pieces = []
    for source in chart.sources:
        joined: list[Span] = []
        for span in sorted(each.span for each in evidence if each.source is source):
            if joined and span.start <= joined[-1].end + 2:
                joined[-1] = Span(joined[-1].start, max(span.end, joined[-1].end))
            else:
                joined.append(span)
        pieces += [" ".join(source.text[start:end].split()) for start, end in joined]
    return " … ".join(pieces)
