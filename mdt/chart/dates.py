"""Which of a text's dates, if any, says when a given fact in it held.

A date counts only where its place leaves little doubt: over the fact's column, in its row, right
after it, at the head of its sentence, or in a heading. In "Transplanted on 2 May 2019, K 7.1" the
result has no date.
"""

import re
from bisect import bisect, bisect_left
from datetime import date, time
from functools import lru_cache
from typing import NamedTuple

from mdt.safety.identifiers.dates import Mention, mentions
from mdt.safety.identifiers.timeline import order_evidence

_CLOCK = re.compile(r"(?:T|,? (?:at )?)([01]?\d|2[0-3]):([0-5]\d)(?::\d\d)?(?: ?([ap])m\b)?", re.I)
_SEPARATOR = re.compile(r"[\t|;]")
_SENTENCE_END = re.compile(r"[.!?]\s")
_TRAILS = re.compile(r" ?(?:[\w/%^]{1,10} )?(?:\((?:on )?|(?:on|am|vom|le|el|dated|as of) )", re.I)
_LABELS = re.compile(r"\)?(?: ?[:=]| was| is)? +[<>]?\d")
_LEADS = re.compile(
    r"(?:^|[,;(] ?)[\s•*-]*(?:(?:on|am|le|el) )?$"
    r"|\b(?:bloods?|labs?|results?|tests?|samples?|obs|u&es?|gas|labor|repeat\w*|taken|collected)"
    r"(?: (?:on|from|of|dated|vom))?[ :(]{1,2}$",
    re.I,
)
_NOW = re.compile(r"\b(?:today|now|currently|latest|tonight|this (?:morning|evening))\b", re.I)
_DOCUMENT_DATE = re.compile(
    r"(?:^\W*|\b(?:visit|clinic|note|report|letter|collection|sample|service|exam) )"
    r"(?:date|datum|fecha|collected|reported)"
    r"(?: of (?:service|visit|report|letter|collection|exam\w*|clinic))?[\s:.=|-]+$",
    re.I,
)
_LONGEST_HEADING = 60
_REACH = 400


class Stamp(NamedTuple):
    """A date as written, with any time of day. It ends at `end`."""

    mention: Mention
    clock: time | None
    end: int


class Dates:
    """The dates of one text. `blanked` is the text with each date as a run of z."""

    def __init__(self, text: str, written: date, attached: bool) -> None:
        self._text, self._attached = text, attached
        self.mentions = mentions(text, written)
        self.evidence = order_evidence(text, self.mentions)
        self._stamps = [self._stamp(mention) for mention in self.mentions if not mention.is_birth]
        self._starts = [stamp.mention.start for stamp in self._stamps]
        self._lines = [0, *(found.end() for found in re.finditer("\n", text)), len(text) + 1]
        self._gaps = [*(found.start() for found in re.finditer(r"\n\s*\n", text)), len(text)]
        self._headings = [stamp for stamp in self._stamps if self._heads(stamp)]
        self._documents = [stamp for stamp in self._stamps if self._dates_a_document(stamp)]
        pieces, done = [], 0
        for stamp in self._stamps:
            start = max(stamp.mention.start, done)
            pieces += [text[done:start], "z" * (stamp.end - start)]
            done = max(done, stamp.end)
        self.blanked = "".join(pieces) + text[done:]

    def trailing(self, end: int) -> Stamp | None:
        """The date of "K 7.1 on 3 Jan" or "K 7.1 (3 Jan)", for the words that end at `end`."""
        for stamp in self._within(end, end + 24)[:1]:
            if _TRAILS.fullmatch(self._text, end, stamp.mention.start):
                return stamp
        return None

    def covering(self, start: int, end: int) -> Stamp | None:
        """The date of the column, row, sentence or section that holds these words."""
        if not self._stamps:
            return None
        for stamp in self._within(start, end)[-1:]:  # "eGFR on 3 Jan: 18"
            if _LABELS.match(self._text, stamp.end):
                return stamp
        line = bisect(self._lines, end - 1) - 1
        first, last = self._lines[line], self._lines[line + 1] - 1
        if last - first < 2000 and _SEPARATOR.search(self._text[first:last].replace("; ", "")):
            in_row = self._within(first, last)
            if len(in_row) == 1:
                return in_row[0]
            if stamp := self._column(line, end):
                return stamp
        first = max(first, start - _REACH)
        for stamp in reversed(self._within(first, end)):
            if _NOW.search(self._text, stamp.end, end):
                break
            if self._leads(stamp, first, start):
                return stamp
        sentence = _SENTENCE_END.split(self._text[first:end])[-1]
        return None if _NOW.search(sentence) and not self._attached else self._section(start)

    def _stamp(self, mention: Mention) -> Stamp:
        if not (found := _CLOCK.match(self._text, mention.end)):
            return Stamp(mention, None, mention.end)
        hour = int(found[1])
        if found[3]:
            hour = hour % 12 + (12 if found[3].lower() == "p" else 0)
        return Stamp(mention, time(hour, int(found[2])), found.end())

    def _within(self, start: int, end: int) -> list[Stamp]:
        return self._stamps[bisect_left(self._starts, start) : bisect_left(self._starts, end)]

    def _column(self, line: int, end: int) -> Stamp | None:
        """The date over a cell, from the nearest row above that has dates."""
        above = bisect_left(self._starts, self._lines[line])
        if not above:
            return None
        head = bisect(self._lines, self._starts[above - 1]) - 1
        if self._gaps[bisect(self._gaps, self._lines[head])] < end:
            return None
        cell = len(_SEPARATOR.findall(self._text, self._lines[line], end))
        for stamp in self._within(self._lines[head], self._lines[head + 1])[:200]:
            place = len(_SEPARATOR.findall(self._text, self._lines[head], stamp.mention.start))
            if cell and place == cell:
                return stamp
        return None

    def _leads(self, stamp: Stamp, first: int, start: int) -> bool:
        """Whether it is a label for the rest of its line, or opens the fact's sentence."""
        before = _SENTENCE_END.split(self._text[first : stamp.mention.start])[-1]
        between = self._text[stamp.end : start]
        if not _LEADS.search(before[-40:]):
            return False
        if between.lstrip(") ").startswith(":"):
            return True
        first_figure = re.split(r"\d", between, maxsplit=1)[0]
        return not _SENTENCE_END.search(between) and len(first_figure.split()) <= 4

    def _around(self, stamp: Stamp) -> tuple[str, str]:
        """What stands before and after it on its line, as far as a heading could reach."""
        start = stamp.mention.start
        before = self._text[max(0, start - _LONGEST_HEADING - 1) : start].rpartition("\n")[2]
        return before, self._text[stamp.end : stamp.end + 10].partition("\n")[0]

    def _heads(self, stamp: Stamp) -> bool:
        before, after = self._around(stamp)
        alone = not (before + after).strip(" #*-")
        return alone or (len(before) <= _LONGEST_HEADING and after.strip(" )*") == ":")

    def _dates_a_document(self, stamp: Stamp) -> bool:
        return _DOCUMENT_DATE.search(self._around(stamp)[0]) is not None

    def _section(self, start: int) -> Stamp | None:
        """A heading's date holds to the next empty line, and a file's own date to its next one."""
        heading, document = (
            next(iter(stamps[: bisect(stamps, start, key=lambda s: s.end)][-1:]), None)
            for stamps in (self._headings, self._documents)
        )
        for stamp in sorted(filter(None, [heading, document]), key=lambda s: -s.end):
            gap = self._gaps[min(bisect(self._gaps, stamp.end + 2), len(self._gaps) - 1)]
            if start < gap or (self._attached and stamp is document):
                return stamp
        return None


dates_of = lru_cache(maxsize=512)(Dates)
