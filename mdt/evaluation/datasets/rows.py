"""Reading a benchmark's file, as JSON Lines or CSV. Every bad row is named by its line."""

import csv
import json
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from bs4.dammit import UnicodeDammit
from pydantic import ConfigDict, StringConstraints, ValidationError

from mdt.case.values import Problem, Value

MAX_MEGABYTES = 200
MAX_ROWS = 250_000
LONGEST_CSV_LINE = 5_000_000
MAX_FAULTS = 10
TITLE_ROWS = 20
Text = Annotated[str, StringConstraints(min_length=1, max_length=100_000)]
Cells = dict[str, Any]


class Item(Value):
    """One row of a benchmark. Without an id, it is known by its place in the file."""

    model_config = ConfigDict(str_strip_whitespace=True, coerce_numbers_to_str=True)
    SYNONYMS: ClassVar[Mapping[str, str]] = {}
    UNIQUE_IDS: ClassVar[bool] = True

    id: str


T = TypeVar("T", bound=Item)


def read_rows(file: Path, kind: type[T]) -> list[T]:
    text = _text(file)
    is_json = file.suffix.lower() in (".jsonl", ".ndjson", ".json") or re.match(r"[\s\[]*{", text)
    items: list[T] = []
    faults: list[str] = []
    first_lines: dict[str, int] = {}
    rows = _json_rows(text) if is_json else _table_rows(file, text, kind)
    for number, (line, cells) in enumerate(rows, 1):
        if number > MAX_ROWS:
            raise Problem(f"{file} has more than {MAX_ROWS:,} rows. Take a sample of it.")
        try:
            place = {"id": str(number)} if kind.UNIQUE_IDS else {}
            item = kind.model_validate(place | _named(cells, kind))
            if kind.UNIQUE_IDS and first_lines.setdefault(item.id, line) != line:
                raise ValueError(f"its id is also that of line {first_lines[item.id]}")
            items.append(item)
        except ValueError as error:
            faults.append(f"line {line}: {_explained(error)}")
        if len(faults) == MAX_FAULTS:
            faults.append("The rest was not read.")
            break
    if faults:
        raise Problem("\n  ".join([f"Fix {file}, and run this again.", *faults]))
    if not items:
        raise Problem(f"{file} has no rows.")
    return items


def _text(file: Path) -> str:
    try:
        with file.open("rb") as source:
            data = source.read(MAX_MEGABYTES * 2**20 + 1)
    except OSError as error:
        raise Problem(f"{file} cannot be read: {error.strerror}.") from None
    if len(data) > MAX_MEGABYTES * 2**20:
        raise Problem(f"{file} is larger than {MAX_MEGABYTES} MB. Take a sample of it.")
    if not data.strip():
        raise Problem(f"{file} has no rows.")
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise Problem(f"{file} is not text. Save it as CSV or JSON Lines.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _json_rows(text: str) -> Iterator[tuple[int, Cells | str]]:
    """Each object with its line, or what is wrong there. One array of objects reads the same."""
    between, decoder = re.compile(r"[\s,\[\]\ufeff]*"), json.JSONDecoder(strict=False)
    line, start, end = 1, 0, 0
    while (gap := between.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            found, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            found = None
        if not isinstance(found, dict):
            found, end = "it is not a JSON object", text.find("\n", start) + 1 or len(text)
        yield line, found


def _table_rows(file: Path, text: str, kind: type[Item]) -> Iterator[tuple[int, Cells | str]]:
    csv.field_size_limit(MAX_MEGABYTES * 2**20)
    separator, start, headings = _headings(file, text, kind)
    reader = csv.reader(_lines(file, text), delimiter=separator, skipinitialspace=True)
    line = 1
    for number, row in enumerate(reader):
        if number > start and any(map(str.strip, row)) and row != headings:
            if any(map(str.strip, row[len(headings) :])):
                yield line, f"it has more cells than headings; quote any cell with {separator!r}"
            else:
                yield line, {h: cell for h, cell in zip(headings, row, strict=False) if h.strip()}
        line = reader.line_num + 1


def _lines(file: Path, text: str) -> Iterator[str]:
    for number, line in enumerate(re.finditer(r".+\n?|\n", text), 1):
        if line.end() - line.start() > LONGEST_CSV_LINE:
            raise Problem(f"Line {number} of {file} has more than {LONGEST_CSV_LINE:,} characters.")
        yield line[0]


def _headings(file: Path, text: str, kind: type[Item]) -> tuple[str, int, list[str]]:
    """The separator, and the place and cells of the first row that names two of the fields."""
    for separator in ",;\t|":
        rows = csv.reader(_lines(file, text), delimiter=separator, skipinitialspace=True)
        for number, row in enumerate(islice(rows, TITLE_ROWS)):
            names = [_name(cell, kind) for cell in row if cell.strip()]
            if len(kind.model_fields.keys() & names) > 1:
                if twice := next((name for name in names if names.count(name) > 1), None):
                    raise Problem(f"Two columns of {file} are headed {twice}. Rename one.")
                return separator, number, row
    needed = [n for n, field in kind.model_fields.items() if field.is_required() and n != "id"]
    raise Problem(f"{file} is neither JSON Lines nor CSV with the headings {', '.join(needed)}.")


def _name(heading: str, kind: type[Item]) -> str:
    name = "_".join(re.findall(r"[^\W_]+", heading.casefold()))
    return kind.SYNONYMS.get(name, name)


def _named(cells: Cells | str, kind: type[Item]) -> Cells:
    """Returns the cells by their fields' names, without the empty ones."""
    if isinstance(cells, str):
        raise ValueError(cells)
    tidy = {key: cell.strip() if isinstance(cell, str) else cell for key, cell in cells.items()}
    return {_name(key, kind): cell for key, cell in tidy.items() if cell not in (None, "")}


def _explained(error: ValueError) -> str:
    """Says what is wrong with a row, without its text, which may be about a patient."""
    if not isinstance(error, ValidationError):
        return str(error)
    faults = []
    for fault in error.errors():
        field = ".".join(map(str, fault["loc"][:4]))
        why = fault["msg"].removeprefix("Value error, ")
        named = f"{field}: {why}" if field else why
        faults.append(f"it has no {field}" if fault["type"] == "missing" else named)
    return "; ".join(faults)
