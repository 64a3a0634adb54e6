"""The labelled notes that the tagger learns from, and those held back to measure it on."""

import json
import re
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
OWN = ("notes", "notes_german", "phrases")
PUBLIC = {
    "privacy/meddocan_train": 4,
    "privacy/asq_phi": 2,
    "notes/case_reports": 4,
    "notes/clinic_notes": 4,
    "notes/gp_notes": 4,
    "questions/medqa_dev": 4,
    "questions/medmcqa": 4,
}
"""Each public file, and one in how many of its rows are held back, starting with the first."""
_KINDS = {
    "NAME": "NAME|NOMBRE",
    "PLACE": "PLACE|GEOGRAPHIC|TERRITORIO|HOSPITAL|INSTITUCION|CENTRO",
    "ADDRESS": "ADDRESS|CALLE",
    "BED": "BED",
    "NUMBER": ".*NUMBER|UNIQUE|ID_|NUMERO",
}


class Note(NamedTuple):
    source: str
    text: str
    spans: list[tuple[int, int, str]]
    """The start, end and kind of each identifier. Dates, ages and links have no kind."""


def own() -> list[Note]:
    return [_note(name, row) for name in OWN for row in _rows(HERE / f"{name}.jsonl")]


def public(folder: Path, held_back: bool = False) -> list[Note]:
    """The public notes to train on, or the others. Those with no labels take this project's."""
    labels = json.loads((HERE / "public_labels.json").read_text("utf-8"))
    return [
        _note(name, row)
        if "identifiers" in row
        else Note(name, row.get("text") or row["question"], labels.get(row["id"], []))
        for name, step in PUBLIC.items()
        for n, row in enumerate(_rows(folder / f"{name}.jsonl"))
        if (n % step == 0) == held_back
    ]


def _rows(file: Path) -> list[dict]:
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()]


def _note(source: str, row: dict) -> Note:
    """Labels each value wherever it occurs, the longest first."""
    spans: list[tuple[int, int, str]] = []
    for identifier in sorted(row["identifiers"], key=lambda found: -len(found["value"])):
        value, named = identifier["value"], identifier["type"]
        kind = next((kind for kind, names in _KINDS.items() if re.match(names, named)), "")
        if named == "TERRITORIO" and re.search(r"\d", value):
            kind = "ADDRESS"
        for at in re.finditer(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", row["text"]):
            if not any(start < at.end() and at.start() < end for start, end, _ in spans):
                spans.append((*at.span(), kind))
    return Note(source, row["text"], sorted(spans))
