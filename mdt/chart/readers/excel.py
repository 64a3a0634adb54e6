"""Reads an Excel workbook as it looks on the screen, without what is hidden or filtered out.

openpyxl's quick mode gives no hidden rows, merged cells or notes, and its full mode makes an object
for every cell of a merged range, so this walks the XML and uses openpyxl for dates and addresses.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, time
from typing import NamedTuple

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

from mdt.chart.readers import limits
from mdt.chart.readers.document import Writer, joined
from mdt.chart.readers.flow import Piece, Run, in_font, is_white, styled, write_flow
from mdt.chart.readers.markup import Element, tag
from mdt.chart.readers.office import Link, Package, attribute, is_on
from mdt.chart.readers.tables import write_table

_NO_VALUE = "[a formula, not read]"
_UNSEEN = "[hidden, not read]"
Cells = dict[int, dict[int, str]]
"""The text of the cells, by row and then column."""


class _Font(NamedTuple):
    struck: bool = False
    raised: bool = False
    name: str = ""
    white: bool = False
    on_colour: bool = False

    @classmethod
    def of(cls, font: Element, *, on_colour: bool = False) -> "_Font":
        name = attribute(font.find("{*}name")) or attribute(font.find("{*}rFont"))
        raised = attribute(font.find("{*}vertAlign")) == "superscript"
        white = _is_white(font.find("{*}color"))
        return cls(is_on(font.find("{*}strike")), raised, name, white, on_colour)

    def run(self, text: str | None) -> Run:
        if self.white and not self.on_colour and text and text.strip():
            return Run(_UNSEEN)
        # A character that XML cannot hold is written as _x000D_.
        text = re.sub(r"_x([0-9A-F]{4})_", lambda code: chr(int(code[1], 16)), text or "")
        return Run(in_font(text, self.name), self.struck, self.raised)


def read_excel(package: Package, out: Writer) -> None:
    main = package.main()
    root, links = package.xml(main), package.links(main)
    book = _Workbook(package, root, out)
    sheets = root.findall("{*}sheets/{*}sheet")
    shown = [sheet for sheet in sheets if sheet.get("state", "visible") == "visible"]
    for sheet in shown:
        if len(shown) > 1:
            out.write(f"\n{sheet.get('name')}:")
        book.write_sheet(links[attribute(sheet, "id")].part)
    if len(shown) < len(sheets):
        out.unread("Hidden sheets were not read.")


class _Workbook:
    def __init__(self, package: Package, root: Element, out: Writer) -> None:
        self.package, self.out = package, out
        is_mac = attribute(root.find("{*}workbookPr"), "date1904") in ("1", "true")
        self.epoch = MAC_EPOCH if is_mac else WINDOWS_EPOCH
        main = package.main()
        self.strings = [
            s for part in package.linked(main, "sharedStrings") for s in package.xml(part)
        ]
        self.texts: dict[tuple[int, _Font], str] = {}
        self.styles: dict[str, tuple[_Font, str]] = {}
        self.striking_rules: set[str] = set()
        for part in package.linked(main, "styles"):
            self._read_styles(package.xml(part))

    def _read_styles(self, styles: Element) -> None:
        fonts = dict(enumerate(map(_Font.of, styles.iterfind("{*}fonts/{*}font"))))
        fills = dict(enumerate(map(_is_coloured, styles.iterfind("{*}fills/{*}fill"))))
        formats = {str(number): code for number, code in BUILTIN_FORMATS.items()}
        for own in styles.iterfind("{*}numFmts/{*}numFmt"):
            formats[own.get("numFmtId")] = own.get("formatCode", "")[:255]
        for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
            font = fonts.get(int(style.get("fontId", 0)), _Font())
            font = font._replace(on_colour=fills.get(int(style.get("fillId", 0)), False))
            self.styles[str(number)] = (font, formats.get(style.get("numFmtId"), ""))
        for number, rule in enumerate(styles.iterfind("{*}dxfs/{*}dxf")):
            if is_on(rule.find("{*}font/{*}strike")):
                self.striking_rules.add(str(number))

    def write_sheet(self, part: str) -> None:
        sheet = self.package.xml(part)
        cells, hidden_rows = self._cells(sheet)
        self._repeat_merged(sheet, cells)
        self._add_notes(part, cells)
        used = {column for row in cells.values() for column in row}
        hidden_columns = used & self._hidden_columns(sheet)
        columns = sorted(used - hidden_columns)
        rows = [cells[number] for number in sorted(cells.keys() - hidden_rows)]
        self.out.spend(limits.CELLS, len(rows) * len(columns))
        write_table(self.out, ([row.get(column, "") for column in columns] for row in rows))
        for drawing in self.package.linked(part, "drawing"):
            write_flow(
                self.out, self._drawn(self.package.xml(drawing), self.package.links(drawing))
            )
        if hidden_rows & cells.keys():
            self.out.unread("Rows that are hidden or filtered out were not read.")
        if hidden_columns:
            self.out.unread("Hidden columns were not read.")
        if any(_UNSEEN in text for row in rows for text in row.values()):
            self.out.gap("Cells whose format hides them were not read.")
        if any(_NO_VALUE in row.values() for row in rows):
            self.out.gap("Formulas with no saved value were not read. Save it from Excel.")
        if self.striking_rules & {rule.get("dxfId") for rule in sheet.iter("{*}cfRule")}:
            self.out.unread("A formatting rule strikes cells out. Which cells was not read.")

    def _cells(self, sheet: Element) -> tuple[Cells, set[int]]:
        """The cells that show something, and the rows that are hidden."""
        cells: Cells = defaultdict(dict)
        hidden, number = set(), 0
        # Each of these can colour cells that have no fill of their own.
        may_colour = any(
            tag(e) in ("tableParts", "conditionalFormatting", "picture") for e in sheet
        )
        for row in sheet.iterfind("{*}sheetData/{*}row"):
            number, column = int(row.get("r", number + 1)), 0
            if _is_hidden(row, "ht"):
                hidden.add(number)
            for cell in row.iterfind("{*}c"):
                column = coordinate_to_tuple(cell.get("r"))[1] if cell.get("r") else column + 1
                if len(cell) and (text := self._text(cell, may_colour)).strip():
                    cells[number][column] = text
        return cells, hidden

    def _hidden_columns(self, sheet: Element) -> set[int]:
        hidden: set[int] = set()
        for group in sheet.iterfind("{*}cols/{*}col"):
            if _is_hidden(group, "width"):
                columns = range(int(group.get("min")), int(group.get("max")) + 1)
                self.out.spend(limits.CELLS, len(columns) // 100)
                hidden.update(columns[:16384])
        return hidden

    def _text(self, cell: Element, may_colour: bool) -> str:
        font, number_format = self.styles.get(cell.get("s", "0"), (_Font(), ""))
        if may_colour:
            font = font._replace(on_colour=True)
        kind, value = cell.get("t", "n"), cell.findtext("{*}v")
        if number_format == ";;;":
            return _UNSEEN
        if kind == "inlineStr":
            return "".join(_rich_text(string, font) for string in cell.iterfind("{*}is"))
        if not value:
            return _NO_VALUE if kind != "str" and cell.find("{*}f") is not None else ""
        if kind == "s":
            if (key := (int(value), font)) not in self.texts:
                self.texts[key] = _rich_text(self.strings[key[0]], font)
            return self.texts[key]
        if kind == "e" and cell.get("vm"):
            self.out.gap("A picture in a cell was not read.")
            return "[picture, not read]"
        if kind == "b":
            value = "TRUE" if value == "1" else "FALSE"
        elif kind == "n":
            value = self._number(float(value), number_format)
        if font.white and not font.on_colour:
            return _UNSEEN
        return styled([Run(value, font.struck)]) if font.struck else str(value)

    def _number(self, value: float, number_format: str) -> str:
        if (
            number_format not in ("", "General")
            and is_date_format(number_format)
            and 0 <= value < 3e6
        ):
            moment = from_excel(value, self.epoch, is_timedelta_format(number_format))
            if isinstance(moment, datetime):
                return moment.isoformat(" ", "minutes").removesuffix(" 00:00")
            return moment.isoformat("minutes") if isinstance(moment, time) else str(moment)
        # Excel stores 94% as 0.94, and can keep a sign or a unit in the format: "<"0.0 "mg".
        before, after, seen_digit, scale = "", "", False, 1
        parts = re.findall(r'"([^"]*)"|\\(.)|\[[^\]]*\]|(%)|([0#?G])', number_format.split(";")[0])
        for quoted, escaped, percent, digit in parts:
            seen_digit |= bool(digit)
            scale = 100 if percent else scale
            if seen_digit:
                after += quoted + escaped + percent
            else:
                before += quoted + escaped
        return f"{before}{value * scale:.15g}{after}"

    def _repeat_merged(self, sheet: Element, cells: Cells) -> None:
        """Gives each row of a cell that is merged downwards that cell's text."""
        last_row = max(cells, default=0)
        for merged in sheet.iterfind("{*}mergeCells/{*}mergeCell"):
            column, top, _, bottom = range_boundaries(merged.get("ref"))
            if column and top and bottom and (text := cells.get(top, {}).get(column)):
                below = range(top + 1, min(bottom, last_row) + 1)
                self.out.spend(limits.CELLS, len(below))
                for number in filter(cells.__contains__, below):
                    cells[number][column] = text

    def _add_notes(self, part: str, cells: Cells) -> None:
        for comments in self.package.linked(part, "comments"):
            for note in self.package.xml(comments).iter("{*}comment"):
                row, column = coordinate_to_tuple(note.get("ref"))
                text = joined("".join(text.text or "" for text in note.iter("{*}t")))
                cells[row][column] = f"{cells[row].get(column, '')} [note: {text}]"

    def _drawn(self, element: Element, links: dict[str, Link]) -> Iterator[Piece]:
        if (pieces := self.package.drawn(element, links)) is not None:
            yield from pieces
        elif tag(element) != "Fallback":
            for child in element:
                yield from self._drawn(child, links)


def _is_hidden(line: Element, size: str) -> bool:
    return line.get("hidden") in ("1", "true") or float(line.get(size) or 1) == 0


def _is_white(colour: Element | None) -> bool:
    by_number = attribute(colour, "theme") == "0" or attribute(colour, "indexed") in ("1", "9")
    is_darkened = attribute(colour, "tint").startswith("-")
    return (by_number or is_white(attribute(colour, "rgb")[-6:])) and not is_darkened


def _is_coloured(fill: Element) -> bool:
    if (pattern := fill.find("{*}patternFill")) is None:
        return True
    kind = pattern.get("patternType", "none")
    return kind != "none" and not (kind == "solid" and _is_white(pattern.find("{*}fgColor")))


def _rich_text(string: Element, font: _Font) -> str:
    runs = [font.run(string.findtext("{*}t"))]
    for run in string.iterfind("{*}r"):
        own = run.find("{*}rPr")
        look = font if own is None else _Font.of(own, on_colour=font.on_colour)
        runs.append(look.run(run.findtext("{*}t")))
    return styled(runs)
