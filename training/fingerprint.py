"""A digest of all that the tagger is told, which ties its weights to its features."""

import hashlib

from mdt.safety.identifiers.masked_text import MARKS
from mdt.safety.identifiers.tagger.features import CUES, LISTS, features, read
from mdt.safety.identifiers.tagger.network import KINDS, STRIDES, pieces_of, trained
from mdt.safety.identifiers.vocabulary import cues, hints, listed, terms
from training.notes import own


def fingerprint(piece_rows: dict[str, int] | None = None) -> str:
    """Digests the lists, and the features and pieces of every twentieth of our own notes."""
    rows = piece_rows or trained().piece_rows
    lists = {name: listed(name) for name in LISTS} | {name: cues()[name] for name in CUES}
    told: list[object] = [KINDS, STRIDES]
    for tables in (lists, hints(), terms()):
        told += [(name, sorted(entries)) for name, entries in sorted(tables.items())]
    for text in (" ".join(MARKS.values()), *(note.text for note in own()[::20])):
        words = read(text)
        told += [features(words), [pieces_of(word.text, rows) for word in words]]
    return hashlib.sha256(ascii(told).encode()).hexdigest()
