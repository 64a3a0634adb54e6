"""The tables in a text, each cell with the heading over it.

The text is in lower case and has each date as a run of z. A heading line sets how the rows under it
are divided: by tabs, bars, semicolons, commas or spaces.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_LONGEST_ROW = 5000
_DATE = re.compile(r"\W{0,2}z{3,}\W{0,2}")
_NUMBER = re.compile(r"[<>≤≥]?=? ?[.,]?\d")
_BETWEEN_FIGURES = r" +(?=[<>\d]|zzz|-(?: |$))"
_SEPARATORS = [r"[\t|]", r";(?! )", r"(?<=\S) {2,}(?=\S)", r",(?! )", _BETWEEN_FIGURES]


class Cell(NamedTuple):
    """`text` is what it holds, which stands at `start:end`, without the spaces round it."""

    text: str
    start: int
    end: int

    @property
    def is_date(self) -> bool:
        return _DATE.fullmatch(self.text) is not None

    @property
    def is_number(self) -> bool:
        return _NUMBER.match(self.text) is not None


Row = list[tuple[Cell, Cell]]
"""Each cell of a line, after the heading over it."""


def rows(text: str) -> Iterator[Row]:
    """Each line that stands under a line of headings. An empty line ends a table."""
    heads: list[Cell] = []
    separator = ""
    for line in re.finditer(r"(?m)^.*", text):
        if not line[0].strip() or len(line[0]) > _LONGEST_ROW:
            heads = []
        elif not line[0].strip("|+-=: \t\r"):
            continue
        elif (found := _heading(line)) and (not heads or _replaces(found[1], heads)):
            separator, heads = found
        elif heads and (row := _aligned(heads, _cells(line, separator), separator)):
            yield row


def _heading(line: re.Match[str]) -> tuple[str, list[Cell]] | None:
    for separator in _SEPARATORS:
        if not re.search(separator, line[0]):
            continue
        cells = _cells(line, separator)
        if len(cells) < 2 or any(cell.is_number for cell in cells):
            return None
        dates = sum(cell.is_date for cell in cells)
        return (separator, cells) if separator != _BETWEEN_FIGURES or dates > 1 else None
    return None


def _replaces(cells: list[Cell], heads: list[Cell]) -> bool:
    """Whether a line with no number starts a new table, and is not a row of results in words."""
    if any(cell.is_date for cell in cells[1:]):
        return True
    return not cells[0].is_date and (len(cells) != len(heads) or not any(h.is_date for h in heads))


def _cells(line: re.Match[str], separator: str) -> list[Cell]:
    text, offset = line[0], line.start()
    cuts = [0, *(at for found in re.finditer(separator, text) for at in found.span()), len(text)]
    cells = []
    for start, end in zip(cuts[::2], cuts[1::2], strict=True):
        held = text[start:end].strip(' "\r')
        start += max(text[start:end].find(held), 0)
        cells.append(Cell(held, offset + start, offset + start + len(held)))
    if text.lstrip().startswith("|"):
        return cells[1:-1] if text.rstrip().endswith("|") else cells[1:]
    return cells


def _aligned(heads: list[Cell], cells: list[Cell], separator: str) -> Row:
    """Pairs cells with headings. Spaces cannot mark an empty cell, so their rows must be full."""
    if heads[0].is_date and cells and not cells[0].is_number:
        heads = [Cell("", heads[0].start, heads[0].start), *heads]  # No heading over the labels.
    by_spaces = separator in (_BETWEEN_FIGURES, _SEPARATORS[2])
    if len(cells) < 2 or (by_spaces and len(cells) != len(heads)):
        return []
    return list(zip(heads, cells, strict=False))
