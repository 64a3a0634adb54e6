"""The text of a Word file, as it reads with its tracked changes accepted.

python-docx's own `text` leaves out insertions, content controls and text boxes, where letters
and forms keep doses and allergies, so this walks the XML that it opens.
"""

import re
from collections.abc import Iterator
from io import BytesIO
from typing import Any

from mdt.case.values import Problem
from mdt.chart.readers.tables import row_line

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_PICTURE = "[A picture was not read.]"
_MARKS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_MARKS |= {"blip": _PICTURE, "imagedata": _PICTURE}
_SKIPPED = {"del", "moveFrom", "Fallback", "pPr", "rPr"}
# The Symbol font draws m as µ, so "mg" in the file can be µg on the page.
_SYMBOL_FONT = dict(zip(b"abgdDklm\xa3\xb3\xb4\xac\xad\xae\xaf", "αβγδΔκλµ≤≥×←↑→↓", strict=True))
_WINGDINGS = dict(zip(b"\x6f\xa8\xfb\xfc\xfd\xfe", "☐☐✗✓☒☑", strict=True))


def word_lines(data: bytes) -> Iterator[str]:
    from docx import Document
    from docx.oxml.parser import parse_xml

    document = Document(BytesIO(data))

    def parts(*kinds: str) -> list[str]:
        links = [link for link in document.part.rels.values() if link.reltype.endswith(kinds)]
        return list(dict.fromkeys(_text(parse_xml(link.target_part.blob)) for link in links))

    body = _text(document.element.body)
    if _PICTURE in body and not body.replace(_PICTURE, "").strip():
        raise Problem("It holds only pictures. Attach a copy with text, or type it in.")
    yield from parts("/header")
    yield body
    yield from parts("/footnotes", "/endnotes", "/comments", "/footer")


def _text(node: Any) -> str:
    tag = str(node.tag).rpartition("}")[2]
    if tag in _SKIPPED:
        return ""
    if tag in _MARKS:
        return _MARKS[tag]
    if tag == "t":
        return str(node.text or "")
    if tag == "sym":
        code = int(node.get(f"{_W}char"), 16)
        if node.get(f"{_W}font") == "Symbol":
            return _in_symbol_font(chr(code))
        return _WINGDINGS.get(code & 0xFF, "\ufffd") if code >= 0xF000 else chr(code)
    if tag == "checkBox":
        return "☒" if _is_on(node, "checked", otherwise=_is_on(node, "default")) else "☐"
    text = "".join(map(_text, node))
    match tag:
        case "r" if (style := node.find(f"{_W}rPr")) is not None:
            return _styled(text, style)
        case "p":
            return f"{text}\n" if node.find(f"{_W}pPr/{_W}numPr") is None else f"- {text}\n"
        case "tc":
            span = node.find(f"{_W}tcPr/{_W}gridSpan")
            columns = 1 if span is None else min(int(span.get(f"{_W}val")), 63)
            return "; ".join(filter(None, text.splitlines())) + "\0" * columns
        case "tr":
            return row_line(text.split("\0")) + "\n"
        case "tbl":
            return text + "\n"
    return text


def _styled(text: str, style: Any) -> str:
    """Formatting that changes the meaning: 10^9 is not 109, and a struck-out drug is not taken."""
    if style.find(f"{_W}rFonts[@{_W}ascii='Symbol']") is not None:
        text = _in_symbol_font(text)
    raised = style.find(f"{_W}vertAlign[@{_W}val='superscript']") is not None
    if raised and re.match(r"[-−]?\d", text):
        text = f"^{text}"
    if text.strip() and (_is_on(style, "strike") or _is_on(style, "dstrike")):
        return f"[struck out: {text}]"
    return text


def _in_symbol_font(text: str) -> str:
    return "".join(_SYMBOL_FONT.get(code, chr(code)) for code in (ord(c) % 0xF000 for c in text))


def _is_on(node: Any, name: str, otherwise: bool = False) -> bool:
    switch = node.find(_W + name)
    return otherwise if switch is None else switch.get(f"{_W}val") not in ("0", "false", "off")
