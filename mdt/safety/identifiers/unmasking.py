"""From a masked text back to what was written: its words, and its dates."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta

from mdt.case.values import UserText
from mdt.safety.identifiers.masked_text import PLACEHOLDER
from mdt.safety.identifiers.timeline import ORDERS, allowed_orders

DAY = re.compile(r"\[(ABOUT )?DAY ([+-]?\d{1,6})(?: or ([+-]?\d{1,6}))?(, year assumed)?\]")


class Alignment:
    """Where each stretch of a masked text stands in the text as it was written."""

    def __init__(self, text: UserText) -> None:
        self._raw = unicodedata.normalize("NFC", text.raw)
        found = [match.span() for match in re.finditer(PLACEHOLDER, text.clean)]
        edges = [0, *(edge for span in found for edge in span), len(text.clean)]
        # The start and end of each stretch between placeholders, in the two texts.
        self._masked, self._written, at = edges, list[int](), 0
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            if end == len(text.clean):
                at = len(self._raw) - (end - start)
            else:
                at = self._raw.find(text.clean[start:end], at + 1) if start else 0
            self._written += at, (at := at + end - start)

    def written(self, start: int, end: int) -> str:
        """A masked span as it was written. An end inside a placeholder takes in all of it."""
        first, last = bisect_right(self._masked, start) - 1, bisect_left(self._masked, end)
        before = 0 if first % 2 else start - self._masked[first]
        after = self._masked[last] - end if last % 2 else 0
        return self._raw[self._written[first] + before : self._written[last] - after]


def with_dates(masked: str, known: Mapping[str, str]) -> str:
    """The text with each day placeholder as its date in ISO 8601, or as "A or B" if in doubt.

    A later text may have settled the order of day and month since this one was masked.
    """

    def written(found: re.Match[str]) -> str:
        about, first, second, assumed = found.groups()
        with suppress(KeyError, OverflowError):
            readings = dict(zip(ORDERS, (first, second or first), strict=True))
            days = sorted(
                date.fromisoformat(known[f"START:{order}"]) + timedelta(int(readings[order]))
                for order in allowed_orders(known)
            )
            shown = dict.fromkeys(day.isoformat()[: 7 if about else 10] for day in days)
            return " or ".join(shown) + (" (year assumed)" if assumed else "")
        return found[0]

    return DAY.sub(written, masked)
