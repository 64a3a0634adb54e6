"""Reads a saved mail with its attachments. Who wrote it, and to whom, is not copied."""

import re
from contextlib import suppress
from email import message_from_bytes, policy
from email.message import EmailMessage
from typing import Any

from mdt.chart.readers import limits
from mdt.chart.readers.document import Writer, decode, joined
from mdt.chart.readers.flow import PICTURE, Embedded, write_embedded
from mdt.chart.readers.markup import read_html

_HEADERS = re.compile(r"(?:From .*\n)?(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*+)++")
_BY_A_PROGRAM = re.compile(r"(?im)^(?:MIME-Version: ?1|Message-ID: ?<|Content-Type: ?\w+/)")
_SIGNATURES = {"pkcs7-signature", "x-pkcs7-signature", "pgp-signature"}
_HEADER_SIZE = limits.Limit(4_000, "characters in one header")
_LONG_HEADER = re.compile(rb"(?im)^(?:content-[a-z-]+|subject|date):.*+(?:\n[ \t].*+)*+")


def is_mail(text: str, suffix: str) -> bool:
    """Whether it begins with a mail's headers. A typed memo's From and To are not enough."""
    headers = _HEADERS.match(re.sub(r"\r\n?", "\n", text[:100_000]))
    return bool(headers and (suffix == ".eml" or _BY_A_PROGRAM.search(headers[0])))


def read_mail(data: bytes, out: Writer) -> None:
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    # With a space after it, the parser does not know the encoding's name and leaves the text raw.
    data = re.sub(rb"(?im)^(content-transfer-encoding: ?[\w-]+)[ \t]+", rb"\1", data)
    limits.ATTACHMENTS.check(data.count(b"\n--") // 20)
    out.spend(limits.ELEMENTS, data.count(b"\n"))
    for header in _LONG_HEADER.finditer(data):
        _HEADER_SIZE.check(len(header[0]))
    _write_message(message_from_bytes(data, EmailMessage, policy=policy.default), out)


def _write_message(message: Any, out: Writer) -> None:
    with suppress(OverflowError):
        if sent := getattr(message["Date"], "datetime", None):
            out.write(f"Date: {sent.date().isoformat()}")
    if message["Subject"]:
        out.write(f"Subject: {joined(message['Subject'])}")
    out.write()
    _write_part(message, out)


def _write_part(part: Any, out: Writer) -> None:
    kind, name = part.get_content_type(), joined(part.get_filename())[:100]
    if kind == "multipart/alternative" and part.is_multipart():
        # The plain version of a mail does not show what was struck out.
        versions = sorted(part.get_payload(), key=lambda p: p.get_content_type() == "text/plain")
        texts = [p for p in versions if p.get_content_type() != "text/calendar"]
        for version in (texts or versions)[:1]:
            _write_part(version, out)
    elif part.is_multipart():
        write = _write_message if kind == "message/rfc822" else _write_part
        for inner in part.get_payload():
            write(inner, out)
    elif part.get_content_subtype() not in _SIGNATURES:
        data = part.get_payload(decode=True) or b""
        if kind in ("text/plain", "text/html") and not name:
            out.spend(limits.ATTACHMENTS)
            text = decode(data, _charset(part))
            if kind == "text/html":
                read_html(text, out)
            else:
                out.write(text)
        else:
            if part.get_content_maintype() == "text" and _charset(part):
                data = decode(data, _charset(part)).encode("utf-8-sig", "replace")
            is_picture = part.get_content_maintype() == "image"
            what = f"The attachment {name}" if name else PICTURE if is_picture else "An attachment"
            if name:
                out.mark(f"Attachment: {name}")
            write_embedded(out, Embedded(what, data, name))
        out.write()


def _charset(part: Any) -> str | None:
    """The declared encoding. Mail that says Latin-1 means Windows-1252, as on the web."""
    declared: str | None = part.get_content_charset()
    return "windows-1252" if declared == "iso-8859-1" else declared
