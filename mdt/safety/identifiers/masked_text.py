"""A text whose identifiers are covered as they are found, so that no later rule reads them."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

Stretch = TypeVar("Stretch", bound=tuple[Any, ...])

_KINDS = ("NAME", "PLACE", "ADDRESS", "BED", "NUMBER", "PHONE", "EMAIL", "URL")
# Private-use characters keep every offset, and tell later rules what stood there.
MARKS = {kind: chr(0xE000 + n) for n, kind in enumerate((*_KINDS, "DATE", "AGE"))}
KIND_OF_MARK = {mark: kind for kind, mark in MARKS.items()}
MARK = r"[\ue000-\ue009]"
PLACEHOLDER = (
    rf"\[(?P<kind>{'|'.join(_KINDS)}) (?P<number>\d{{1,6}})\]"
    r"|\[(?:ABOUT )?DAY [+-]?\d{1,6}(?: or [+-]?\d{1,6})?(?:, year assumed)?\]"
    r"|\[AGE \d{1,3}\+?(?: or \d{1,3}\+?)?(?: [A-Z]{4,6})?(?: ON DAY [+-]?\d{1,6})?\]"
)


class Span(NamedTuple):
    """An identifier. `key` is the same however it was spelled; `shown` is a ready placeholder."""

    start: int
    end: int
    kind: str
    key: str = ""
    shown: str = ""


class MaskedText:
    """`keeps` says whether a clinician has asked for a stretch of the text to stay."""

    def __init__(self, text: str, keeps: Callable[[int, int], bool] | None = None) -> None:
        self._keeps = keeps
        self.spans: list[Span] = []
        # Word processors put in spaces and hyphens that only look like the plain ones.
        plain = re.sub(r"[\xa0\u2000-\u200b\u202f]", " ", text)
        self.text = re.sub(r"[\u2010\u2011]", "-", plain)

    @property
    def entries(self) -> set[str]:
        return {f"{span.kind}:{span.key}" for span in self.spans}

    def mask(self, spans: Iterable[Span]) -> None:
        """Covers the spans, but for any to be kept. Of two that overlap, only the first counts."""
        wanted = (s for s in spans if not (self._keeps and self._keeps(s.start, s.end)))
        fresh = without_overlaps(wanted, len(self.text))
        pieces, done = [], 0
        for span in sorted(fresh):
            pieces += [self.text[done : span.start], MARKS[span.kind] * (span.end - span.start)]
            done = span.end
        self.text = "".join(pieces) + self.text[done:]
        self.spans += fresh


def without_overlaps(found: Iterable[Stretch], length: int) -> list[Stretch]:
    """Those that overlap no earlier one that was kept. Each begins with its start and end."""
    taken, kept = bytearray(length), []
    for stretch in found:
        start, end = stretch[:2]
        if not any(taken[start:end]):
            taken[start:end] = b"\1" * (end - start)
            kept.append(stretch)
    return kept


def before(found: re.Match[str], reach: int = 30) -> str:
    """What leads up to a match on its line."""
    start = found.start()
    return found.string[max(0, start - reach) : start].rpartition("\n")[2]


def after(found: re.Match[str], reach: int = 30) -> str:
    return found.string[found.end() : found.end() + reach]
