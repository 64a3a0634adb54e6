"""Reads JSON and JSON Lines: FHIR resources, tables, or notes with their fields."""

import json
import re
from collections.abc import Iterator
from typing import Any

from mdt.case.values import Problem
from mdt.chart.readers import limits
from mdt.chart.readers.document import Coded, Writer
from mdt.chart.readers.fhir import read_fhir
from mdt.chart.readers.summary import is_over
from mdt.chart.readers.tables import write_table

_VALUE_START = re.compile(r"[^\s\ufeff]")
_DATE_KEY = re.compile(r"(?i)(?:note|chart)?[_ ]?date(?:[_ ]?time)?|timestamp")
_MEDICINES = re.compile(r"(?i)medic(?:ation|ine)|\bmeds?\b|drug|prescri|\brx\b")
_ALLERGIES = re.compile(r"(?i)allerg|intoleran|adverse|reaction")
_DRUG_KEY = re.compile(
    r"(?i)(?:medication|medicine|med|drug|generic|brand|product)?_?(?:name)?"
    r"|sig|text|description|display|directions|dos(?:e|age)"
)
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


def _write(value: object, label: str, out: Writer, stopped: slice | None = None) -> None:
    """`stopped` is the part of each line that names a medicine which has been stopped."""
    if _is_resource(value):
        return
    if isinstance(value, dict):
        has_stopped = _has_stopped(value, label)
        # The chart dates what follows a date, and JSON's keys come in any order.
        for key in sorted(filter(_is_shown, value), key=lambda key: not _DATE_KEY.fullmatch(key)):
            name = "date" if _DATE_KEY.fullmatch(key) and "date" not in value else key
            inner = " ".join(f"{label} {name}".replace("_", " ").split())[-200:]
            # Its other fields may name what was started instead. Its label may be its own name.
            own = slice(None) if _DRUG_KEY.fullmatch(key) else slice(len(label))
            _write(value[key], inner, out, own if has_stopped else stopped)
    elif (
        isinstance(value, list)
        and _is_table(value)
        and not any(_has_stopped(row, label) for row in value)
    ):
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
        line = f"{label}: {value}" if label.lower() not in ("", "text") else str(value)
        if stopped and line[stopped] and len(line.splitlines()) == 1:
            out.line(line, Coded("medicine", line[stopped], "past", shown=stopped))
        else:
            out.write(line)


def _has_stopped(item: dict[str, Any], label: str) -> bool:
    """Whether an object is a medicine with a field that says that it is no longer taken."""
    if _ALLERGIES.search(label):
        return False
    is_medicine = bool(_MEDICINES.search(" ".join([label, *item])))
    for key, value in item.items():
        field = re.sub(r"^is|[\W_]", "", key.lower())
        said = "" if isinstance(value, dict | list) else str(value).lower()
        is_past = bool(re.match(r"\d{4}-\d\d", said)) and is_over(said)
        if field in ("stopped", "discontinued") and (said in ("true", "yes", "y", "1") or is_past):
            return True
        if is_medicine and (
            (field == "status" and said in ("stopped", "discontinued", "ceased", "inactive"))
            or (field in ("active", "current") and said in ("false", "no"))
            or (field in ("enddate", "stopdate", "datestopped", "stoppedon") and is_past)
        ):
            return True
    return False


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
