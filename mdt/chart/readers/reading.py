"""Choose the reader for a file, by its content first and its name second."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from io import BytesIO
from pathlib import PurePath
from zipfile import ZipFile

from mdt.case.values import Entry, Problem
from mdt.chart.readers.limits import (
    MAX_ELEMENTS,
    check_limit,
    check_size,
    check_unpacked_size,
    join_within_limit,
)
from mdt.chart.readers.notes import json_lines
from mdt.chart.readers.pdf import pdf_text
from mdt.chart.readers.tables import csv_lines, workbook_lines
from mdt.chart.readers.word import word_lines

_TABLES = {".csv", ".tsv"}
_JSON = {".json", ".jsonl", ".ndjson"}
_PROSE = {"", ".txt", ".text", ".md", ".markdown", ".log"}
_PACKED = {".pdf", ".docx", ".xlsx"}
# Old Office files, and new ones that have a password, are both OLE compound files.
_OLE = b"\xd0\xcf\x11\xe0"
_BINARY = re.compile(r"[\x00-\x08\x0e-\x19]")
_PADDING = re.compile(r'(?<!\0)\0++(?=[,;"\s]|$)')  # Fixed-width exports fill fields with NUL.
_DAMAGED = "It is damaged or incomplete. Save or export it again, or paste its text."
_UNKNOWN = (
    "This kind of file cannot be read. "
    "Attach text, CSV, PDF, Word (.docx), Excel (.xlsx) or FHIR JSON, or paste its text."
)


@dataclass(frozen=True)
class Document:
    """A file's text, the coded entries in that text, and what was left out or is in doubt."""

    text: str
    entries: tuple[Entry, ...] = ()
    gaps: tuple[str, ...] = ()


def read_document(name: str, data: bytes) -> Document:
    return Document(read_record(name, data))


def read_record(name: str, data: bytes) -> str:
    """The text of a file. Raises Problem, which does not repeat the name, if there is none."""
    check_size(len(data))
    try:
        text = join_within_limit(_lines(PurePath(name).suffix.lower(), data))
    except (Problem, ImportError):
        raise
    except RecursionError:
        raise Problem("It is nested too deeply. Export it again, or paste its text.") from None
    except Exception:
        # Parsers fail on damaged files in every way, and their messages may quote the patient.
        raise Problem(_DAMAGED) from None
    text = "\n".join(line.rstrip() for line in text.splitlines())
    # Half of a surrogate pair, which JSON and PDF can both hold, could not be stored or sent.
    text = re.sub(r"[\ud800-\udfff]", "\ufffd", text).replace("\0", "")
    if not (text := re.sub(r"\n{3,}", "\n\n", text).strip()):
        raise Problem("It is empty. Check that it was saved, and attach it again.")
    return text


def _lines(suffix: str, data: bytes) -> Iterable[str]:
    if not data:
        return []
    if data.startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in data[:1024]):
        return [pdf_text(data)]
    if data.startswith(b"PK\x03\x04"):
        return _office_lines(data)
    if data.startswith(_OLE):
        raise Problem(
            "It is locked with a password, or in an old Office format. "
            "Save it as .docx or .xlsx without a password."
        )
    if suffix in _PACKED:
        raise Problem(_DAMAGED)
    if suffix not in _TABLES | _JSON | _PROSE:
        raise Problem(_UNKNOWN)
    text = _PADDING.sub("", _decode(data))
    if _BINARY.search(text) or text.startswith("{\\rtf"):
        raise Problem(_UNKNOWN)
    if suffix in _JSON or re.match(r'\s*(\[\s*)?\{\s*"', text):
        return json_lines(text)
    return csv_lines(text) if suffix in _TABLES else [text]


def _decode(data: bytes) -> str:
    from bs4.dammit import UnicodeDammit

    # A fixed order, after any byte order mark. Guessing by statistics misreads a lone µ or °.
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def _office_lines(data: bytes) -> Iterable[str]:
    with ZipFile(BytesIO(data)) as archive:
        check_unpacked_size(sum(part.file_size for part in archive.infolist()))
        elements = 0
        for part in archive.infolist():
            with archive.open(part) as file:  # A plain `read` would unpack past a misstated size.
                xml = file.read(part.file_size + 1)
            elements += xml.count(b"<") - xml.count(b"</")
            check_limit(elements, MAX_ELEMENTS, "elements of text and layout")
        folders = {name.partition("/")[0] for name in archive.namelist()}
    if "word" in folders:
        return word_lines(data)
    if "xl" in folders:
        return workbook_lines(data)
    raise Problem(_UNKNOWN)
