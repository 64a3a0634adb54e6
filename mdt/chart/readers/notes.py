"""JSON and JSON Lines: notes with their fields, or FHIR resources."""

import json
import re
from collections.abc import Iterator
from typing import Any

from mdt.case.values import Problem
from mdt.chart.readers.fhir import fhir_lines

_VALUE_START = re.compile(r"[^\s\ufeff]")


def json_lines(text: str) -> Iterator[str]:
    values = list(_values(text))
    resources = [value for value in values if _is_resource(value)]
    if resources:
        yield from fhir_lines(resources)
    for value in values:
        if not _is_resource(value):
            yield ""
            yield from _fields(value)


def _is_resource(value: object) -> bool:
    return isinstance(value, dict) and "resourceType" in value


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


def _fields(value: object, *keys: str) -> Iterator[str]:
    if isinstance(value, dict):
        # A note's own id tells a clinician nothing, and may identify the patient.
        for key, field in value.items():
            if key.lower() != "id":
                yield from _fields(field, *keys, key)
    elif isinstance(value, list):
        for item in value:
            yield from _fields(item, *keys)
    elif value not in (None, ""):
        label = " ".join(" ".join(keys).replace("_", " ").split())
        yield f"{label}: {value}" if label.lower() not in ("", "text") else str(value)
