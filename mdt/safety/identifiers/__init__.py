"""Replace identifiers with placeholders that stay the same throughout a case."""

import unicodedata
from collections.abc import Mapping
from types import MappingProxyType

from mdt.case.values import Deidentified
from mdt.safety.identifiers.corrections import Corrections, with_correction
from mdt.safety.identifiers.masked_text import MaskedText
from mdt.safety.identifiers.patient import own_identifiers
from mdt.safety.identifiers.placeholders import PlaceholderMap
from mdt.safety.identifiers.shapes import ages_over_89, mask_shapes
from mdt.safety.identifiers.tagger import tagged

__all__ = ["deidentify", "identities", "redact", "with_correction"]


def deidentify(
    text: str, known: Mapping[str, str] = MappingProxyType({})
) -> tuple[Deidentified, dict[str, str]]:
    """The text without its identifiers, and the entries to add to `known` for the next call.

    `known` is everything that earlier calls for the same case returned. It holds identifiers.
    """
    text = unicodedata.normalize("NFC", text)  # Some systems store an accent apart from its letter.
    placeholders = PlaceholderMap(known, text)
    marked = masked(text, placeholders.entries)

    pieces, done = [], 0
    for span in sorted(marked.spans):
        pieces += [text[done : span.start], span.shown or placeholders.placeholder(span)]
        done = span.end
    new = {key: value for key, value in placeholders.entries.items() if key not in known}
    return Deidentified("".join(pieces) + text[done:]), new


def redact(text: str) -> str:
    """One text without its identifiers."""
    return deidentify(text)[0]


def identities(text: str) -> tuple[set[str], set[str]]:
    """The names and the record numbers that the text gives as the patient's own.

    A name is in lower case, without accents or title, and its words are in alphabetical order,
    so "SMITH, José" and "Jose Smith" are both "jose smith". A number keeps its letters and digits.
    """
    return own_identifiers(masked(text, {}))


def masked(text: str, entries: dict[str, str]) -> MaskedText:
    """Finds every identifier in the text. What its dates show is added to `entries`."""
    corrections = Corrections(entries, text)
    marked = MaskedText(text, corrections.keeps)
    mask_shapes(marked, entries)
    marked.mask(tagged(marked.text, entries, corrections.keeps))
    marked.mask(ages_over_89(marked.text))
    marked.mask(corrections.still_to_mask(marked.text))
    return marked
