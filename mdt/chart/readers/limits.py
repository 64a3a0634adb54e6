"""How large a record may be. Past a limit it is refused, never cut."""

from typing import NamedTuple

from mdt.case.values import Problem

MB = 2**20
MAX_BYTES = 10 * MB
TOO_DEEP = "It is nested too deeply. Export it again, or paste its text."


class PastLimit(Problem):
    """A smaller part of the same record could be read."""


class Limit(NamedTuple):
    most: int
    unit: str
    per_unit: int = 1

    def check(self, amount: int) -> None:
        """Raises a problem that names this limit if the amount is past it."""
        if amount > self.most * self.per_unit:
            raise PastLimit(
                f"It has more than {self.most:,} {self.unit}. Attach only the part that matters."
            )


SIZE = Limit(MAX_BYTES // MB, "MB", MB)
UNPACKED = Limit(30, "MB once unpacked", MB)
CHARACTERS = Limit(1_000_000, "characters of text")
PIXELS = Limit(64_000_000, "pixels")
PAGES = Limit(300, "pages")
PAGE_SIZE = Limit(5, "MB on one page", MB)
PAGE_CHARACTERS = Limit(100_000, "characters on one page")
OCR_PICTURES = Limit(20, "scanned pages or pictures")
ATTACHMENTS = Limit(1000, "attachments")
DEPTH = Limit(5, "levels of files inside files")
# These take time whether or not they hold text.
ELEMENTS = Limit(1_000_000, "elements of text and layout")
CELLS = Limit(1_000_000, "cells")
DRAWN = Limit(3_000_000, "drawing steps")
PAGE_DRAWN = Limit(250_000, "drawing steps on one page")
WORDED = Limit(20_000_000, "characters once its references are followed")
