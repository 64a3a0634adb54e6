"""Chooses the reader for a file, by its content first and its name second.

Each reader is imported when it is needed, so that commands start quickly.
"""

import re
from pathlib import PurePath

from mdt.case.values import Problem
from mdt.chart.readers import limits
from mdt.chart.readers.document import Document, Writer, decode
from mdt.chart.readers.images import is_picture

_TABLES = {".csv", ".tsv"}
_JSON = {".json", ".jsonl", ".ndjson"}
_HTML = {".html", ".htm", ".xhtml"}
_PROSE = {"", ".txt", ".text", ".md", ".markdown", ".log", ".eml"}
_PACKED = {".pdf", ".docx", ".xlsx"}
_PROLOGUE = r"(?:\s++|<\?.*?\?>|<!--.*?-->)*+"
_XML_ROOT = re.compile(rf"{_PROLOGUE}(?:<!DOCTYPE.*?>\s*)?<(?:\w+:)?([A-Z]\w*)(\s[^>]*)?>", re.S)
_HTML_START = re.compile(
    rf"{_PROLOGUE}<(?:!doctype html|html|head|body|meta|style|table|div|p|h[1-6]|ul|pre)[\s>]",
    re.I | re.S,
)
_HL7_START = re.compile(r"[\s\x0b]*(?:MSH|FHS|BHS)[^\w\s][^\w\s]{3,5}")
_BINARY = re.compile(r"[\x00-\x08\x0e-\x19]")
_PADDING = re.compile(r'(?<!\0)\0++(?=[,;"\s]|$)')  # Fixed-width exports fill fields with NUL.
_DAMAGED = "It is damaged or incomplete. Save or export it again, or paste its text."
_UNKNOWN = (
    "This kind of file cannot be read. Attach text, CSV, PDF, Word (.docx), Excel (.xlsx), RTF, "
    "HTML, mail (.eml), FHIR, C-CDA or HL7 v2, or paste its text."
)
_REFUSED = {
    # Old Office files, Outlook's mail and files with a password are all OLE compound files.
    rb"\xd0\xcf\x11\xe0": "It is locked with a password, or in an old Office or Outlook format. "
    "Save it as .docx, .xlsx or .eml, without a password.",
    rb"....ftyp(?:hei|mif1|avif)": "It is a HEIC or AVIF photo. Attach it as a JPEG.",
    rb".{128}DICM": "It is a DICOM image, which cannot be read. Attach its report.",
    rb"PK.{28}mimetypeapplication/vnd.oasis": "It is an OpenDocument file, which cannot be read. "
    "Save it as .docx, .xlsx or PDF.",
}


def read_document(name: str, data: bytes) -> Document:
    """Reads a file. Raises Problem, which does not repeat the name, if none of it can be read."""
    out = Writer(_read)
    _read(name, data, out)
    return out.document()


def read_record(name: str, data: bytes) -> str:
    """The text alone of `read_document`."""
    return read_document(name, data).text


def _read(name: str, data: bytes, out: Writer) -> None:
    limits.SIZE.check(len(data))
    try:
        if data:
            _read_bytes(PurePath(name).suffix.lower(), data, out)
    except (Problem, ImportError, MemoryError):
        raise
    except RecursionError:
        raise Problem(limits.TOO_DEEP) from None
    except Exception:
        # Parsers fail on damaged files in every way, and their messages may quote the patient.
        raise Problem(_DAMAGED) from None
    out.refuse_if_empty()


def _read_bytes(suffix: str, data: bytes, out: Writer) -> None:
    for signature, reason in _REFUSED.items():
        if re.match(signature, data, re.DOTALL):
            raise Problem(reason)
    if data.lstrip().startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in data[:1024]):
        from mdt.chart.readers.pdf import read_pdf

        read_pdf(data, out)
    elif data.startswith(b"PK\x03\x04"):
        _read_office(data, out)
    elif is_picture(data):
        from mdt.chart.readers.ocr import read_picture

        read_picture(data, out)
    else:
        _read_text(suffix, data, out)


def _read_office(data: bytes, out: Writer) -> None:
    from mdt.chart.readers.office import Package

    package = Package(data, out)
    if package.main().startswith("word/"):
        from mdt.chart.readers.word import read_word

        read_word(package, out)
    elif package.main().startswith("xl/") and package.main().endswith(".xml"):
        from mdt.chart.readers.excel import read_excel

        read_excel(package, out)
    else:
        raise Problem(_UNKNOWN)


def _read_text(suffix: str, data: bytes, out: Writer) -> None:
    from mdt.chart.readers import cda, fhir, hl7, mail, markup, notes, rtf, tables

    declared = re.search(
        rb"(?i)<(?:\?xml|meta)[^>]{0,200}(?:encoding|charset)=\W?([\w-]+)", data[:2000]
    )
    # A file that was saved again as UTF-8 may still declare its first encoding.
    encoding = declared[1].decode() if declared and not _is_utf8(data) else None
    text = _PADDING.sub("", decode(data, encoding))
    is_saved_again = not data.lstrip().startswith(text.lstrip()[:5].encode(errors="replace"))
    root = _XML_ROOT.match(text[:100_000])
    is_html = suffix in _HTML or _HTML_START.match(text[:100_000])
    if text.lstrip().startswith("{\\rtf"):
        rtf.read_rtf(text.encode("cp1252", "replace") if is_saved_again else data, out)
    elif _BINARY.search(text):
        raise Problem(_DAMAGED if suffix in _PACKED else _UNKNOWN)
    elif _HL7_START.match(text):
        hl7.read_hl7(text, out)
    elif root and root[1] == "ClinicalDocument":
        cda.read_cda(markup.parse_xml(text.strip().encode(), out, "utf-8"), out)
    elif root and "http://hl7.org/fhir" in (root[2] or ""):
        fhir.read_fhir([fhir.from_xml(markup.parse_xml(text.strip().encode(), out, "utf-8"))], out)
    elif suffix in _JSON or re.match(r'\s*(\[\s*)?\{\s*"', text):
        notes.read_json(text, out)
    elif mail.is_mail(text, suffix):
        mail.read_mail(text.encode() if is_saved_again else data, out)
    # A web page with no table under such a name is a sign-in page, saved in the file's place.
    elif is_html and (suffix not in _PACKED or "<table" in text.lower()):
        markup.read_html(text, out)
    elif suffix in _TABLES or tables.is_tab_separated(text):
        tables.read_csv(text, out)
    elif suffix in _PROSE:
        out.write(text.strip())
    else:
        raise Problem(_DAMAGED if suffix in _PACKED else _UNKNOWN)


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data
