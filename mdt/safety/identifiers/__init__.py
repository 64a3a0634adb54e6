"""Replace identifiers with placeholders that stay the same throughout a case."""

from collections.abc import Mapping
from types import MappingProxyType

from mdt.case.values import Deidentified
from mdt.safety.identifiers import ages, numbers
from mdt.safety.identifiers.beds import bare_beds
from mdt.safety.identifiers.corrections import Corrections, with_correction
from mdt.safety.identifiers.masked_text import MaskedText
from mdt.safety.identifiers.patient import own_identifiers
from mdt.safety.identifiers.placeholders import PlaceholderMap
from mdt.safety.identifiers.proposals import proposals
from mdt.safety.identifiers.recurrence import recurring
from mdt.safety.identifiers.shapes import without_shapes
from mdt.safety.identifiers.tagger import tagged
from mdt.safety.identifiers.words import read

__all__ = ["deidentify", "identities", "redact", "with_correction"]


def deidentify(
    text: str, known: Mapping[str, str] = MappingProxyType({})
) -> tuple[Deidentified, dict[str, str]]:
    """The text without its identifiers, and the entries to add to `known` for the next call.

    `known` is everything that earlier calls for the same case returned. It holds identifiers.
    """
    ledger = PlaceholderMap(known, text)
    page = _masked(text, ledger.entries)

    pieces, done = [], 0
    for span in sorted(page.spans):
        pieces += [text[done : span.start], span.shown or ledger.placeholder(span)]
        done = span.end
    new = {key: value for key, value in ledger.entries.items() if key not in known}
    return Deidentified("".join(pieces) + text[done:]), new


def redact(text: str) -> str:
    """One text without its identifiers."""
    return deidentify(text)[0]


def identities(text: str) -> tuple[set[str], set[str]]:
    """The names and the record numbers that the text gives as the patient's own.

    A name is in lower case, without accents or title, and its words are in alphabetical order,
    so "SMITH, José" and "Jose Smith" are both "jose smith". A number keeps its letters and digits.
    """
    return own_identifiers(_masked(text, {}))


def _masked(text: str, entries: dict[str, str]) -> MaskedText:
    corrections = Corrections(entries, text)
    page = without_shapes(text, entries, corrections.keeps)
    words = read(page.text)
    if page.mask(tagged(page.text, words, proposals(page.text, words, entries))):
        words = read(page.text, words)
    page.mask(recurring(words, page.entries | entries.keys()))
    page.mask(numbers.beside_names(page.text))
    page.mask(bare_beds(page.text))
    page.mask(ages.great_ages(page.text))
    page.mask(corrections.still_to_mask(page.text))
    return page
