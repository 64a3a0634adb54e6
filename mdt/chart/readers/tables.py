"""Tables of every origin, written one way: a row to a line, with bars between cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from io import StringIO
from itertools import accumulate, zip_longest

from mdt.case.values import Problem
from mdt.chart.readers import limits
from mdt.chart.readers.document import Writer
from mdt.chart.readers.results import Row, table_entries

BAR = " | "
# On a tie the earlier one wins. A comma between two digits may be a decimal comma.
_SEPARATORS = {"\t": r"\t", ";": ";", "|": r"\|", ",": r"(?<!\d),|,(?!\d)"}
_LIST_TITLE = re.compile(
    r"(?i)(?:\w+ ){0,2}(?:medications|medicines|meds|drugs|allergies|intolerances|problems"
    r"|problem list|diagnoses|conditions|comorbidities|history|immuni[sz]ations|investigations)"
    r"(?: (?:and|&|on|at) [\w ]{1,25})?:?|(?:current|regular|repeat) medication:?"
)
_VALUE = re.compile(r"[<>]? ?\d[\d.,]*(?: ?\S{1,8})?")


def write_table(out: Writer, rows: Iterable[Row], *, entries: bool = True) -> None:
    """Writes the rows, with the results and allergies that they clearly hold as entries."""
    table, size = [], 0
    for stacked in rows:
        for row in _unstacked(stacked):
            if any(cells := [_one_line(cell) for cell in row]):
                limits.CHARACTERS.check(size := size + sum(map(len, cells)))
                table.append(cells)
    lists = next((n for n, row in enumerate(table) if are_list_titles(row)), len(table))
    table, side_by_side = table[:lists], table[lists:]
    found = table_entries(table, out) if entries else {}
    for number, row in enumerate(table):
        row = row[: max(column for column, cell in enumerate(row) if cell) + 1]
        starts = [0, *accumulate(len(cell) + len(BAR) for cell in row)]
        coded = [
            replace(item, shown=slice(starts[first], starts[min(last + 1, len(row))] - len(BAR)))
            for item, first, last in found.get(number, [])
        ]
        out.line(BAR.join(row), *coded)
    for title, *items in zip_longest(*side_by_side, fillvalue=""):
        out.write("\n".join(["", title and title.rstrip(":") + ":", *filter(None, items)]))


def are_list_titles(cells: Row) -> bool:
    """Whether these head lists that stand side by side, as "Medicines" beside "Allergies" do."""
    titles = [cell.strip() for cell in cells if cell.strip()]
    return len(titles) > 1 and all(map(_LIST_TITLE.fullmatch, titles))


def is_stack_of_values(cell: str) -> bool:
    lines = cell.strip().splitlines()
    return len(lines) > 1 and all(_VALUE.fullmatch(line.strip()) for line in lines)


def _unstacked(row: Row) -> list[Row]:
    """A row whose cells each list several things, line against line, as several rows."""
    if not any("\n" in cell for cell in row):
        return [row]
    stacks = [cell.strip().splitlines() for cell in row]
    filled = [len(stack) for stack in stacks if stack]
    in_step = len(filled) > 1 and len(set(filled)) == 1 and any(map(is_stack_of_values, row))
    titled = are_list_titles([stack[0] for stack in stacks if stack])
    if in_step or titled:
        return [list(cells) for cells in zip_longest(*stacks, fillvalue="")]
    return [row]


def _one_line(cell: str) -> str:
    if not cell or cell.isalnum():
        return cell
    lines = filter(None, (" ".join(line.split()) for line in cell.splitlines()))
    return "; ".join(lines).replace(":; ", ": ")


def is_tab_separated(text: str) -> bool:
    """Whether the whole text is one table, as Excel's "Unicode text" is."""
    tabs = [line.count("\t") for line in text.splitlines() if line.strip()]
    return len(tabs) > 1 and min(tabs) == max(tabs) > 1


def read_csv(text: str, out: Writer) -> None:
    text = StringIO(text, newline=None).read()
    text = re.sub(r"(?i)\Asep=.\s*?\n", "\n", text)  # Excel's hint
    unquoted = re.sub(r'"[^"]*"', "x", text).splitlines()[:1000]
    uses = {
        separator: sum(bool(re.search(pattern, line)) for line in unquoted)
        for separator, pattern in _SEPARATORS.items()
    }
    separator = max(uses, key=uses.__getitem__)
    out.spend(limits.CELLS, text.count(separator) + text.count("\n"))
    csv.field_size_limit(2**31 - 1)  # Its own is less than one long note.
    rows = csv.reader(StringIO(text), delimiter=separator)
    write_table(out, _without_split_decimals(rows) if separator == "," else rows)


def _without_split_decimals(rows: Iterable[Row]) -> Iterator[Row]:
    """Yields the rows, but refuses `Potassium,4,2` under two headings: the result is not 4."""
    headings = 0
    for number, row in enumerate(rows, 1):
        if not any(cell.strip()[:1].isdigit() for cell in row):
            headings = max(headings, len(row))
        elif 1 < headings < len(row) and any(row[headings:]) and re.search(r"\d,\d", ",".join(row)):
            raise Problem(
                f"Row {number} has more cells than the heading, so a comma may be part of a "
                "number. Save it with semicolons between cells, or as .xlsx."
            )
        yield row
