"""Which of a text's dates, if any, says when a given fact in it held.

A date counts only where its place leaves little doubt: over the fact's column, in its row, right
after it, at the head of its sentence, or in a heading. In "Transplanted on 2 May 2019, K 7.1" the
result has no date.
"""

import re
from bisect import bisect, bisect_left
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from typing import NamedTuple

from mdt.chart.assertion import fold
from mdt.chart.caching import cached_by_text
from mdt.chart.tables import Cell, Row, rows
from mdt.safety.identifiers.dates import Mention, Reading, either_way, mentions
from mdt.safety.identifiers.timeline import order_evidence

_CLOCK = re.compile(r"(?:T|,? (?:at )?)([01]?\d|2[0-3]):([0-5]\d)(?::\d\d)?(?: ?([ap])m\b)?", re.I)
_SEPARATOR = re.compile(r"[\t|]|;(?! )")
_BARE_CLOCK = r"([01]?\d|2[0-3]):([0-5]\d)\b(?: ?([ap])m\b)?"
_CLOCK_AFTER = re.compile(rf" ?(?:[\w/%]{{1,10}} )?(?:at |@ ?|\(){_BARE_CLOCK}", re.I)
_CLOCK_AHEAD = re.compile(rf"[-•* ]*(?:at )?{_BARE_CLOCK}", re.I)
_CLOCK_CELL = re.compile(_BARE_CLOCK, re.I)
_SHORT_DATE = re.compile(r"^[-•* ]*((\d\d?)/(\d\d?))[: -]+[A-Za-z][\w+]{0,12}:? +\d", re.M)
# Between a value and a date that ends its line: a unit, a flag and a reference range.
_REST_OF_ROW = re.compile(r"(?: +(?:\S*[/%]\S*|[HL*!]{1,2}|[(\[]?[\d.]+ ?- ?[\d.]+[)\]]?)){0,4} +")
_UNDATED = re.compile(r"^Undated:", re.M)
_SENTENCE_END = re.compile(r"[.!?]\s")
_TRAILS = re.compile(r" ?(?:[\w/%^]{1,10} )?(?:\((?:on )?|(?:on|am|vom|le|el|dated|as of) )", re.I)
_LABELS = re.compile(r"\)?(?: ?[:=]| was| is)? +[<>]?\d")
_LEADS = re.compile(
    r"(?:^|[,;(] ?)[\s•*-]*(?:(?:on|am|le|el) )?$"
    r"|\b(?:bloods?|labs?|results?|tests?|samples?|obs|u&es?|gas|labor|repeat\w*|taken|collected)"
    r"(?: (?:on|from|of|dated|vom))?[ :(]{1,2}$",
    re.I,
)
_RESULTS = re.compile(r"\W*(?:bloods?|labs?|results?|obs|u&es?|labor)(?: \w+){0,2}[ :-]+$", re.I)
_NOW = re.compile(r"\b(?:today|now|currently|latest|tonight|this (?:morning|evening))\b", re.I)
_DOCUMENT_DATE = re.compile(
    r"(?:^\W*|\b(?:visit|clinic|note|report|letter|collection|sample|service|exam) )"
    r"(?:date|datum|fecha|collected|reported)"
    r"(?: of (?:service|visit|report|letter|collection|exam\w*|clinic))?[\s:.=|-]+$",
    re.I,
)
# These date a whole file only at its head. Further down they may be part of a history.
_HEAD_DATE = re.compile(
    r"(?:(?:\t|  |\b(?:encounter|study|consult\w*|discharge|principal) )date"
    r"|^\W*(?:dictated|date/time|date of (?:consult\w*|discharge)))[\s:.=|-]+$",
    re.I,
)
_TITLE = re.compile(r"\W*(?:\w+ )?(?:note|letter|report|summary)(?: of| dated)?[ ,:-]+", re.I)
_GREETING = re.compile(r"^Dear ", re.M)
_PATIENT = re.compile(r"\b(?:re|patient|name|mrs?|ms|miss)\b", re.I)
"""Under these words, a date with no label may be a birth date."""
_COMPACT_DATE = re.compile(r"(?<!birth )\bdate[ :.=]+((?:19|20)\d{6})\b", re.I)
_HEAD = 600
_LONGEST_HEADING = 60
_LONGEST_ITEM = 20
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
        short = _short_dates(text, written, self.mentions)
        self.mentions = sorted([*self.mentions, *short, *_compact_dates(text)])
        self._stamps = [self._stamp(mention) for mention in self.mentions if not mention.is_birth]
        self._starts = [stamp.mention.start for stamp in self._stamps]
        self._lines = [0, *(found.end() for found in re.finditer("\n", text)), len(text) + 1]
        self._gaps = [*(found.start() for found in re.finditer(r"\n\s*\n", text)), len(text)]
        self._undated = [found.start() for found in _UNDATED.finditer(text)]
        self._headings = [stamp for stamp in self._stamps if self._heads(stamp)]
        self._documents = [stamp for stamp in self._stamps if self._dates_a_document(stamp)]
        pieces, done = [], 0
        for stamp in self._stamps:
            start = max(stamp.mention.start, done)
            pieces += [text[done:start], "z" * (stamp.end - start)]
            done = max(done, stamp.end)
        self.blanked = "".join(pieces) + text[done:]
        self._rows = list(rows(fold(self.blanked))) if self._stamps else []

    def trailing(self, end: int) -> Stamp | None:
        """The date of "K 7.1 on 3 Jan" or "K 7.1 (3 Jan)", for the words that end at `end`."""
        for stamp in self._within(end, end + 24)[:1]:
            if _TRAILS.fullmatch(self._text, end, stamp.mention.start):
                return stamp
        for stamp in self._within(end, end + 80)[:1]:
            ends_line = not self._around(stamp)[1].strip(" .\r")
            if ends_line and _REST_OF_ROW.fullmatch(self._text, end, stamp.mention.start):
                return stamp
        return None

    def line(self, position: int) -> int:
        """The number of the line that holds this position, from 0."""
        return bisect(self._lines, position) - 1

    def clock(self, start: int, end: int) -> time | None:
        """A time of day with no date: right after these words, or at the head of their line."""
        line = self._lines[self.line(start)]
        found = _CLOCK_AFTER.match(self._text, end) or _CLOCK_AHEAD.match(self._text, line)
        return _time(found) if found else None

    def covering(self, start: int, end: int) -> Stamp | None:
        """The date of the column, row, sentence or section that holds these words."""
        if not self._stamps:
            return None
        for stamp in self._within(start, end)[-1:]:  # "eGFR on 3 Jan: 18"
            if _LABELS.match(self._text, stamp.end):
                return stamp
        if over := self._in_table(end):
            return over
        line = self.line(end - 1)
        first, last = self._lines[line], self._lines[line + 1] - 1
        if last - first < 2000 and _SEPARATOR.search(self._text, first, last):
            in_row = self._within(first, last)
            if len(in_row) == 1:
                return in_row[0]
        first = max(first, start - _REACH)
        for stamp in reversed(self._within(first, end)):
            if _NOW.search(self._text, stamp.end, end):
                break
            if self._leads(stamp, first, start):
                return stamp
        if self._attached and (listed := self._item(line)):
            return listed
        sentence = _SENTENCE_END.split(self._text[first:end])[-1]
        return None if _NOW.search(sentence) and not self._attached else self._section(start)

    def _stamp(self, mention: Mention) -> Stamp:
        found = _CLOCK.match(self._text, mention.end)
        return (
            Stamp(mention, _time(found), found.end())
            if found
            else Stamp(mention, None, mention.end)
        )

    def _within(self, start: int, end: int) -> list[Stamp]:
        return self._stamps[bisect_left(self._starts, start) : bisect_left(self._starts, end)]

    def _in_table(self, end: int) -> Stamp | None:
        """The date over a cell, or else the first in its row, with the time in any other cell."""
        index = bisect_left(self._rows, end, key=lambda row: row[0][1].start)
        row: Row = self._rows[index - 1] if index else []
        head = next((head for head, cell in row if cell.start < end <= cell.end), None)
        if head is None:
            return None
        cells: list[Cell] = [cell for _, cell in row]
        dated = next((cell for cell in [head, *cells] if cell.is_date), None)
        for stamp in self._within(dated.start, dated.end)[:1] if dated else ():
            clocks = filter(None, (_CLOCK_CELL.fullmatch(cell.text) for cell in cells))
            return stamp._replace(clock=stamp.clock or next(map(_time, clocks), None))
        return None

    def _item(self, line: int) -> Stamp | None:
        """The date that closes a record's list item, for that line and any indented under it.

        Of "- Chemotherapy, 2011-02-27 until 2011-10-02" it is the second.
        """
        for head in range(line, max(line - _LONGEST_ITEM, -1), -1):
            if not self._text.startswith("  ", self._lines[head]):
                break
        first, last = self._lines[head], self._lines[head + 1] - 1
        index = bisect_left(self._starts, last)
        if not (index and self._text.startswith("- ", first)):
            return None
        stamp = self._stamps[index - 1]
        closes = stamp.end == last and self._text.endswith(
            (", ", " until "), first, stamp.mention.start
        )
        return stamp if closes else None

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
        alone = not after.strip(" #*-\r") and (not before.strip(" #*-") or _RESULTS.match(before))
        return bool(alone) or (len(before) <= _LONGEST_HEADING and after.strip(" )*") == ":")

    def _dates_a_document(self, stamp: Stamp) -> bool:
        """Whether it has a label that says so, ends the title, or stands above a greeting."""
        (before, after), start = self._around(stamp), stamp.mention.start
        if _DOCUMENT_DATE.search(before):
            return True
        if not self._attached or start > _HEAD:
            return False
        above = self._text[:start]
        if not (before + after).strip() and not _PATIENT.search(above):
            return _GREETING.search(self._text, start, 2 * _HEAD) is not None
        return bool(_HEAD_DATE.search(before) or (_TITLE.fullmatch(above) and not after.strip()))

    def _section(self, start: int) -> Stamp | None:
        """A heading's date holds to the next empty line, and a file's own date to its next one."""
        heading, document = (_last_before(s, start) for s in (self._headings, self._documents))
        for stamp in sorted(filter(None, [heading, document]), key=lambda s: -s.end):
            if bisect(self._undated, stamp.end) != bisect(self._undated, start):
                break
            gap = self._gaps[min(bisect(self._gaps, stamp.end + 2), len(self._gaps) - 1)]
            if start < gap or (self._attached and stamp is document):
                return stamp
        return None


def _last_before(stamps: list[Stamp], position: int) -> Stamp | None:
    index = bisect(stamps, position, key=lambda stamp: stamp.end)
    return stamps[index - 1] if index else None


def _time(found: re.Match[str]) -> time:
    hour = int(found[1])
    if found[3]:
        hour = hour % 12 + (12 if found[3].lower() == "p" else 0)
    return time(hour, int(found[2]))


def _short_dates(text: str, written: date, known: list[Mention]) -> list[Mention]:
    """Pairs such as 27/12 that each open a line of results, and can be a recent day."""
    lines = list(_SHORT_DATE.finditer(text))
    recent = {(day.day, day.month) for day in (written - timedelta(days=n) for n in range(60))}
    taken = {mention.start for mention in known}
    found = []
    for line in lines if len(lines) > 1 else ():
        first, second = int(line[2]), int(line[3])
        ways = {(first, second), (second, first)} & recent
        if ways and line.start(1) not in taken:
            readings = (r for r in either_way(None, first, second) if (r.day, r.month) in ways)
            found.append(Mention(*line.span(1), tuple(readings), False))
    return found


def _compact_dates(text: str) -> Iterator[Mention]:
    """Dates such as 20100205, after the word "date"."""
    for found in _COMPACT_DATE.finditer(text):
        with suppress(ValueError):
            day = date.fromisoformat(found[1])
            yield Mention(*found.span(1), (Reading(day.year, day.month, day.day),), False)


dates_of = cached_by_text(Dates)
