"""Applying the rules to a text."""

import operator
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from mdt.case.values import Assertion, RedFlag
from mdt.chart.assertion import Span, assertion
from mdt.chart.observations import latest
from mdt.safety.emergencies.phrases import Words
from mdt.safety.emergencies.rulebook import Limit, Line, Rule, Rulebook, Sign, Term, rulebook

_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TOGETHER = 250

Assertions = set[Assertion]
_NOW: Assertions = {"present"}
_EVER: Assertions = {"present", "past"}
_SAID: Assertions = {"present", "past", "planned", "relative"}


def red_flags(text: str, site_rules: Path | None = None) -> list[RedFlag]:
    """The emergencies that the text shows to be happening now, each once.

    `site_rules` is a folder. The rules in its `emergencies.toml` add to the bundled ones, or
    replace those of the same name.
    """
    book = rulebook(site_rules)
    search = _Search(text, book)
    return [
        RedFlag(name=name, quote=_quote(text, spans), source=rule.source)
        for name, rule in book.rules.items()
        if (spans := next(search.shown(rule), None))
    ]


class _Search:
    """Each method gives the words that show something, or nothing if it is not there."""

    def __init__(self, text: str, book: Rulebook) -> None:
        self._text, self._book = text, book
        self._words, self._readings = Words(text), latest(text)
        self._measured = {Span(found.start, found.end) for found in self._readings.values()}
        self._signs: dict[Sign, list[Span]] = {}
        self._assertions: dict[Span, Assertion] = {}

    def shown(self, rule: Rule) -> Iterator[list[Span]]:
        """For each line that holds, unless it is a name in passing: see `urgency.toml`."""
        for spans in self._met(rule.lines):
            if len(spans) > 1 or spans[0] in self._measured or not self._in_passing(spans[0]):
                yield spans

    def _in_passing(self, name: Span) -> bool:
        academic, settled = (self._met(self._book.signs[s], _SAID) for s in ("academic", "settled"))
        cues = [line[0] for line in academic] + [line[0] for line in settled if line[0] > name]
        calm = any(abs(cue.start - name.start) <= _TOGETHER for cue in cues)
        return calm and not self._sign(Sign("acute"))

    def _met(self, lines: list[Line], counts: Assertions = _NOW) -> Iterator[list[Span]]:
        """For each line that holds, taking words that are meant in one of these ways."""
        for line in lines:
            spans = []
            for term in line:
                found = self._term(term, counts | _EVER if term.unless else counts)
                if bool(found) == term.unless:
                    break
                spans += found
            else:
                yield spans

    def _term(self, term: Term, counts: Assertions) -> list[Span]:
        for choice in term.choices:
            if isinstance(choice, str):
                found = self._phrase(choice, term.excepted, counts)
            else:
                found = self._sign(choice) if isinstance(choice, Sign) else self._limit(choice)
            if found:
                return found
        return []

    def _sign(self, sign: Sign) -> list[Span]:
        if sign not in self._signs:
            counts = _EVER if sign.name in self._book.background else _NOW
            lines = self._met(self._book.signs[sign.name], counts)
            met = _close_run(lines, sign.needed) if sign.together else [*islice(lines, sign.needed)]
            spans = [span for line in met for span in line]
            self._signs[sign] = spans if len(met) == sign.needed else []
        return self._signs[sign]

    def _limit(self, limit: Limit) -> list[Span]:
        reading = self._readings.get(limit.measure)
        if reading and _COMPARE[limit.comparison](reading.value, limit.value):
            return [Span(reading.start, reading.end)]
        return []

    def _phrase(self, phrase: str, excepted: list[str], counts: Assertions) -> list[Span]:
        for span in self._words.find(phrase):
            if any(self._words.overlaps(other, span) for other in excepted):
                continue
            if span not in self._assertions:
                self._assertions[span] = assertion(self._text, *span)
            if self._assertions[span] in counts:
                return [span]
        return []


def _close_run(lines: Iterator[list[Span]], needed: int) -> list[list[Span]]:
    """The first run of so many findings within a few sentences, if there is one."""
    found = sorted({line[0].end: line for line in lines}.values())  # One phrase counts once.
    runs = (found[at : at + needed] for at in range(len(found) - needed + 1))
    return next((run for run in runs if run[-1][0].start - run[0][0].start <= _TOGETHER), [])


def _quote(text: str, spans: list[Span]) -> str:
    """The words as written and in order, with an ellipsis where others came between."""
    joined: list[Span] = []
    for span in sorted(spans):
        if joined and span.start <= joined[-1].end + 2:
            joined[-1] = Span(joined[-1].start, max(span.end, joined[-1].end))
        else:
            joined.append(span)
    return " … ".join(" ".join(text[start:end].split()) for start, end in joined)
