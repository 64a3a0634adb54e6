"""Reads JSON and JSON Lines: FHIR resources, tables, or notes with their fields."""

import json
import re
from collections.abc import Iterator
from typing import Any

from mdt.case.values import Problem
from mdt.chart.readers import limits
from mdt.chart.readers.document import Writer
from mdt.chart.readers.fhir import read_fhir
from mdt.chart.readers.tables import write_table

_VALUE_START = re.compile(r"[^\s\ufeff]")
_DATE_KEY = re.compile(r"(?i)(?:note|chart)?[_ ]?date(?:[_ ]?time)?|timestamp")
_CELL_LENGTH = 120
"""A longer value is a note, and the items that hold one are not a table."""


def read_json(text: str, out: Writer) -> None:
    out.spend(limits.ELEMENTS, text.count("{") + text.count("["))
    values = list(_values(text))
    if resources := [found for value in values for found in _resources(value)]:
        read_fhir(resources, out)
    _write([value for value in values if not _is_resource(value)], "", out)


def _is_resource(value: object) -> bool:
    return isinstance(value, dict) and "resourceType" in value


def _resources(value: object) -> Iterator[dict[str, Any]]:
    """The FHIR resources in a value, under whatever an export has wrapped them in."""
    if isinstance(value, dict) and _is_resource(value):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _resources(inner)


def _values(text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(strict=False), 0
    while start := _VALUE_START.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise Problem(
                f"Its JSON is damaged at line {error.lineno}. Export it again, or paste its text."
            ) from None
        yield from value if isinstance(value, list) else [value]


def _write(value: object, label: str, out: Writer) -> None:
    if _is_resource(value):
        return
    if isinstance(value, dict):
        # The chart dates what follows a date, and JSON's keys come in any order.
        for key in sorted(filter(_is_shown, value), key=lambda key: not _DATE_KEY.fullmatch(key)):
            name = "date" if _DATE_KEY.fullmatch(key) and "date" not in value else key
            _write(value[key], " ".join(f"{label} {name}".replace("_", " ").split())[-200:], out)
    elif isinstance(value, list) and _is_table(value):
        keys = list(filter(_is_shown, dict.fromkeys(key for row in value for key in row)))
        out.spend(limits.CELLS, len(keys) * len(value))
        out.write(f"\n{label}:" if label else "")
        rows = [["" if row.get(key) is None else str(row[key]) for key in keys] for row in value]
        write_table(out, [[key.replace("_", " ") for key in keys], *rows])
        out.write()
    elif isinstance(value, list):
        for item in value:
            if isinstance(item, dict):
                out.write()
            _write(item, label, out)
    elif value not in (None, ""):
        out.write(f"{label}: {value}" if label.lower() not in ("", "text") else str(value))


def _is_shown(key: str) -> bool:
    """A note's own id tells a clinician nothing, and may identify the patient."""
    return key.lower() != "id"


def _is_table(items: list[Any]) -> bool:
    return len(items) > 1 and all(
        isinstance(item, dict) and not _is_resource(item) and all(map(_is_cell, item.items()))
        for item in items
    )


def _is_cell(field: tuple[str, object]) -> bool:
    key, value = field
    is_long = isinstance(value, str) and (len(value) > _CELL_LENGTH or "\n" in value)
    return key.lower() != "text" and not is_long and not isinstance(value, dict | list)
