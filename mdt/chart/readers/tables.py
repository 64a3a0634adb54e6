"""Tables from CSV and Excel, written one way: a row to a line, with bars between cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime
from io import BytesIO, StringIO

from mdt.case.values import Problem
from mdt.chart.readers.limits import MAX_CELLS, check_limit

# On a tie the earlier one wins. A comma between two digits may be a decimal comma.
_SEPARATORS = {"\t": r"\t", ";": ";", "|": r"\|", ",": r"(?<!\d),|,(?!\d)"}


def row_line(cells: Iterable[str]) -> str:
    """Empty cells keep their place, so that a value stays under its heading."""
    return " | ".join(" ".join(cell.split()) for cell in cells).rstrip("| ")


def csv_lines(text: str) -> Iterator[str]:
    text = StringIO(text, newline=None).read()
    text = re.sub(r"(?i)\Asep=.\s*?\n", "\n", text)  # Excel's hint
    unquoted = re.sub(r'"[^"]*"', "x", text).splitlines()[:1000]
    uses = {
        separator: sum(bool(re.search(pattern, line)) for line in unquoted)
        for separator, pattern in _SEPARATORS.items()
    }
    separator = max(uses, key=uses.__getitem__)
    check_limit(text.count(separator) + text.count("\n"), MAX_CELLS, "cells")
    csv.field_size_limit(2**31 - 1)  # Its own is less than one long note.
    rows = list(csv.reader(StringIO(text), delimiter=separator))
    if separator == ",":
        _refuse_split_decimals(rows)
    return filter(None, map(row_line, rows))


def _refuse_split_decimals(rows: list[list[str]]) -> None:
    """In `Potassium,4,2` under two headings, the result must not be read as 4."""
    headings = 0
    for number, row in enumerate(rows, 1):
        if not any(cell.strip()[:1].isdigit() for cell in row):
            headings = max(headings, len(row))
        elif 1 < headings < len(row) and any(row[headings:]) and re.search(r"\d,\d", ",".join(row)):
            raise Problem(
                f"Row {number} has more cells than the heading, so a comma may be part of a "
                "number. Save it with semicolons between cells, or as .xlsx."
            )


def workbook_lines(data: bytes) -> Iterator[str]:
    from openpyxl import load_workbook

    cells = 0
    with closing(load_workbook(BytesIO(data), read_only=True, data_only=True)) as workbook:
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # Exporters misstate them.
            if len(workbook.worksheets) > 1:
                yield f"\n{sheet.title}:"
            for row in sheet.iter_rows():
                cells += len(row) or 1
                check_limit(cells, MAX_CELLS, "cells")
                if line := row_line(_shown(cell.value, cell.number_format) for cell in row):
                    yield line


def _shown(value: object, number_format: str | None) -> str:
    if isinstance(value, datetime):
        return value.isoformat(" ", "minutes").removesuffix(" 00:00")
    if isinstance(value, int | float) and not isinstance(value, bool):
        # Excel stores 94% as 0.94, and can keep a unit in the format: 0.0 "mg".
        literals = re.findall(r'"([^"]*)"|\\(.)|(%)', (number_format or "").partition(";")[0])
        scale = 100 if any(percent for *_, percent in literals) else 1
        return f"{value * scale:.15g}" + "".join(map("".join, literals))
    return "" if value is None else str(value)
