"""Formatted text, as Word, Excel, HTML, RTF and PDF all hold it, written out one way."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from mdt.chart.readers import limits
from mdt.chart.readers.document import STRUCK, Writer
from mdt.chart.readers.images import is_picture
from mdt.chart.readers.ocr import ocr_installed
from mdt.chart.readers.tables import write_table

# The Symbol font draws m as µ, so "mg" in the file can be µg on the page.
_SYMBOL = dict(zip(b"abcdegklmpstDW", "αβχδεγκλµπστΔΩ", strict=True)) | dict(
    zip(b"\xa3\xb3\xb4\xac\xad\xae\xaf\xb7\xb8\xb9\xbb", "≤≥×←↑→↓•÷≠≈", strict=True)
)
_WINGDINGS = dict(zip(b"\x6f\x70\x71\x72\xa8\x78\xfb\xfc\xfd\xfe", "☐☐☐☐☐☒✗✓☒☑", strict=True))
_WINGDINGS |= dict(zip(b"\xdf\xe0\xe1\xe2\xe7\xe8\xe9\xea", "←→↑↓←→↑↓", strict=True))
_WINGDINGS |= dict.fromkeys(b"\x6c\x6e\x76\x9f\xa7\xd8", "•") | {0x20: " "}
_WINGDINGS_2 = dict(zip(b"\x4f\x50\x51\x52\x53\x54\xa3\x20", "✗✓☒☑☒☒☐ ", strict=True))
_WHITE = re.compile(r"(?i)white|#?(?:f[\da-f]){3}|#fff|rgba?\((?:2[45]\d,?){3}[\d.]*\)")
_PRIVATE = re.compile(r"[\uf020-\uf0ff]")


class Run(NamedTuple):
    text: str
    struck: bool = False
    raised: bool = False


class Table(NamedTuple):
    rows: list[list[list["Piece"]]]


class Embedded(NamedTuple):
    """A picture or other file among the text. Without `data` it can only be named."""

    what: str
    data: bytes = b""
    name: str = ""


class Hidden(NamedTuple):
    """Stands where the file has text that the page does not show."""


Piece = Run | Table | Embedded | Hidden
BREAK = Run("\n")
PICTURE = "A picture"


class Cell(NamedTuple):
    """A cell as Word or HTML gives it. One that `continues` is the lower part of a merged cell."""

    content: list[Piece]
    columns: int = 1
    rows: int = 1
    continues: bool = False


def grid(rows: list[list[Cell]], out: Writer) -> Table:
    """The cells in their columns. One that is merged downwards is repeated in each of its rows."""
    table: list[list[list[Piece]]] = []
    hanging: dict[int, Cell] = {}
    for cells in filter(None, rows):
        above, waiting = table[-1] if table else [], cells[::-1]
        row: list[list[Piece]] = []
        last_hanging = max(hanging, default=-1)
        while waiting or len(row) <= last_hanging:
            column = len(row)
            cell = hanging.pop(column, None) or (waiting.pop() if waiting else Cell([]))
            if cell.rows > 1:
                hanging[column] = cell._replace(rows=cell.rows - 1)
            content = above[column] if cell.continues and column < len(above) else cell.content
            out.spend(limits.CELLS, cell.columns + len(content) // 10)
            row += [content, *([] for _ in range(cell.columns - 1))]
        table.append(row)
    return Table(table)


def write_flow(out: Writer, pieces: Iterable[Piece], *, entries: bool = True) -> None:
    """Writes the pieces in order. `entries` says whether tables of results give entries."""
    pieces = list(pieces)
    for kind, group in groupby((p for p in pieces if not isinstance(p, Hidden)), type):
        if kind is Run:
            text = styled(p for p in group if isinstance(p, Run))
            if text := text.removeprefix("\n").removesuffix("\n"):
                out.write(text)
            continue
        for piece in group:
            if isinstance(piece, Table):
                _write_table(out, piece, entries)
            elif isinstance(piece, Embedded):
                write_embedded(out, piece)
    if any(isinstance(piece, Hidden) for piece in pieces):
        out.unread("Hidden text was not read.")


def write_embedded(out: Writer, file: Embedded) -> None:
    is_readable = ocr_installed() if is_picture(file.data) else file.what != PICTURE
    if file.data and is_readable:
        out.attach(file.what, file.name, file.data)
    else:
        out.unread(f"{file.what} was not read.")


def _write_table(out: Writer, table: Table, entries: bool) -> None:
    cells = [cell for row in table.rows for cell in row]
    nested = any(isinstance(piece, Table) for cell in cells for piece in cell)
    if nested or all(len(row) < 2 for row in table.rows):
        # It only lays the page out. A cell that is merged downwards is read once.
        for cell in {id(cell): cell for cell in cells}.values():
            write_flow(out, cell, entries=entries)
    else:
        write_table(out, ([_cell(cell) for cell in row] for row in table.rows), entries=entries)
        others = {id(p): p for cell in cells for p in cell if not isinstance(p, Run)}
        write_flow(out, others.values())
    out.write()


def _cell(pieces: list[Piece]) -> str:
    shown = [Run(" [see below] ") if isinstance(p, Embedded) else p for p in pieces]
    return styled(piece for piece in shown if isinstance(piece, Run))


def styled(runs: Iterable[Run]) -> str:
    """The text, with formatting that changes its meaning: `10^9` and `[struck out: 10 mg]`."""
    parts: list[str] = []
    for struck, group in groupby((run for run in runs if run.text), lambda run: run.struck):
        text = "".join(_with_superscripts(group))
        if struck:
            text = re.sub(r"\S(?:[^\n]*\S)?", _struck_out, text)
        if parts and _needs_space(parts[-1][-1], text[0]):
            parts.append(" ")
        parts.append(text)
    return "".join(parts)


def _needs_space(before: str, after: str) -> bool:
    return (before == "]" and after.isalnum()) or (before.isalnum() and after == "[")


def _struck_out(found: re.Match[str]) -> str:
    return f"{STRUCK}{found[0].replace('[', '(').replace(']', ')')}]"


def _with_superscripts(runs: Iterable[Run]) -> Iterator[str]:
    follows_digits = False
    for raised, group in groupby(runs, lambda run: run.raised):
        text = "".join(run.text for run in group)
        if follows_digits and text[0].isdigit():
            yield " "
        follows_digits = raised and text[-1].isdigit()
        yield f"^{text}" if raised and re.match(r"[-−–]?\d", text) else text


def is_white(colour: str) -> bool:
    """Whether a colour, written as in CSS or as six hex digits, cannot be told from the page."""
    return bool(_WHITE.fullmatch(colour))


def in_font(text: str, font: str) -> str:
    """What the letters look like in a font that draws symbols in their place."""
    font = font.rpartition("+")[2].lower().replace(" ", "").strip("'\"")
    if font.startswith("wingdings"):
        table = _WINGDINGS_2 if font.startswith("wingdings2") else _WINGDINGS
        return "".join(table.get(ord(c) % 0xF000, c if ord(c) > 255 else "\ufffd") for c in text)
    if font in ("symbol", "symbolmt"):
        return "".join(_SYMBOL.get(ord(c) % 0xF000) or _PRIVATE.sub(_symbol, c) for c in text)
    return _PRIVATE.sub(_symbol, text)


def _symbol(found: re.Match[str]) -> str:
    """A letter of the private-use area, where the font's name does not say what is meant."""
    code = ord(found[0]) - 0xF000
    as_itself = chr(code) if code < 0x40 or code in b"\xb0\xb1" else "\ufffd"
    return _SYMBOL.get(code) or _WINGDINGS.get(code) or as_itself
