"""The text layer of a PDF, with a mark wherever a page could not be read."""

import logging
from collections.abc import Iterator
from io import BytesIO
from itertools import count
from typing import TYPE_CHECKING

from mdt.case.values import Problem
from mdt.chart.readers.limits import (
    MAX_PAGE_BYTES,
    MAX_PAGES,
    MAX_STEPS,
    check_limit,
    check_size,
    check_unpacked_size,
    join_within_limit,
)

if TYPE_CHECKING:
    from pypdf import PageObject

# A scanner or fax stamps a line or two of real text on the picture of a page.
_STAMP_CHARACTERS = 200


def pdf_text(data: bytes) -> str:
    from pypdf import apply_configuration
    from pypdf.errors import LimitReachedError

    try:
        # Pages are counted by listing them, which must not take long.
        with apply_configuration(page_tree_maximum_entries=10 * MAX_PAGES):
            return join_within_limit(_pages(data))
    except LimitReachedError:
        raise Problem("It is too large once unpacked. Attach only the pages that matter.") from None


def _pages(data: bytes) -> Iterator[str]:
    from pypdf import PdfReader

    # Its warnings about a damaged file quote the file, and logs must hold no clinical text.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    reader = PdfReader(BytesIO(data))
    # A file that only restricts printing or editing opens with the empty password.
    if reader.is_encrypted and not reader.decrypt(""):
        raise Problem("It is locked with a password. Attach an unlocked copy, or paste its text.")
    check_limit(len(reader.pages), MAX_PAGES, "pages")
    unpacked, any_text, steps = 0, False, count(1)

    def count_step(*_: object) -> None:
        check_limit(next(steps), MAX_STEPS, "drawing steps")

    for page in reader.pages:
        if (contents := page.get_contents()) is not None:
            check_size(size := len(contents.get_data()), MAX_PAGE_BYTES, "MB on one page")
            check_unpacked_size(unpacked := unpacked + size)
    for number, page in enumerate(reader.pages, 1):
        drawn = page.extract_text(visitor_operand_before=count_step)
        count_step()  # pypdf passes over a refusal from inside a nested drawing.
        text = "\n".join([drawn, *_typed_in(page)]).strip()
        any_text = any_text or bool(text)
        if not text:
            yield f"[Page {number} was not read: it is a scan, or blank.]"
        elif len(text) < _STAMP_CHARACTERS and len(page.images):
            yield f"[A picture on page {number} was not read: it may be a scan.]"
        yield text + "\n"
    if not any_text:
        raise Problem("It is a scan with no text. Attach a copy with text (OCR), or type it in.")


def _typed_in(page: "PageObject") -> Iterator[str]:
    """Form fields and comments, which are not part of the page's own text."""
    for reference in page.annotations or []:
        note = reference.get_object()
        if not isinstance(note, dict):
            continue
        if note.get("/Subtype") == "/Widget":
            field = note if "/T" in note or "/Parent" not in note else note["/Parent"]
            if "/V" in field and field["/V"] not in ("", "/Off") and field.get("/FT") != "/Sig":
                label = field.get("/TU") or field.get("/T", "Field")
                yield f"{label}: {str(field['/V']).removeprefix('/')}"
        elif note.get("/Subtype") != "/Link" and "/Contents" in note:
            yield str(note["/Contents"])
