"""The identifiers that a label or their own shape gives away."""

import re
from collections.abc import Callable, Iterator, MutableMapping

from mdt.case.values import now
from mdt.safety.identifiers import numbers, timeline
from mdt.safety.identifiers.beds import beds
from mdt.safety.identifiers.links import links
from mdt.safety.identifiers.masked_text import PLACEHOLDER, MaskedText, Span


def without_shapes(
    text: str, entries: MutableMapping[str, str], keeps: Callable[[int, int], bool] | None = None
) -> MaskedText:
    """The surest rule goes first, and the next sees what it left. Dates are added to `entries`."""
    page = MaskedText(text, keeps)
    page.mask(_placed(text))
    page.mask(links(page.text))
    page.mask(numbers.labelled(page.text))
    page.mask(timeline.dates(page.text, entries, now().date()))
    page.mask(numbers.shaped(page.text, page.entries | entries.keys()))
    page.mask(beds(page.text))
    return page


def _placed(text: str) -> Iterator[Span]:
    for found in re.finditer(PLACEHOLDER, text):
        yield Span(*found.span(), found["kind"] or "DATE", shown=found[0])
