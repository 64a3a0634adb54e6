"""Finds any of thousands of names in one pass over a text."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

T = TypeVar("T")

# Letters and digits part, so that "ramipril5mg" and "CKD4" are read.
_WORD = re.compile(r"[^\W\d_]+|\d+")
_NEXT_WORD = re.compile(r"[ ]?[-‐/.'#*:]?[ ]?([^\W\d_]+|\d+)")
_SILENT = re.compile(r"(.)(?=\1)|(?:(?<=[nl])|(?<=mid))[aeo]$")


class Lexicon(Generic[T]):
    """Names and what they mean. A hyphen, a slash and a space between words are the same."""

    def __init__(self, entries: Iterable[tuple[str, T]] = ()) -> None:
        self.meanings: dict[str, list[T]] = defaultdict(list)
        self._openings: set[str] = set()
        for name, meaning in entries:
            self.add(spelling(name), meaning)

    def add(self, key: str, meaning: T) -> None:
        """Adds a name that `spelling` has already been applied to."""
        self.meanings[key].append(meaning)
        while key := key.rpartition(" ")[0]:
            self._openings.add(key)

    def find(self, plain: str) -> Iterator[tuple[list[T], int, int]]:
        """The meanings, start and end of each name in folded text. The longest name wins."""
        reached = 0
        for first in _WORD.finditer(plain):
            if first.start() < reached:
                continue
            word = first[0].partition("allerg")[0] or first[0]  # As in "Penicillinallergie".
            end = first.start() + len(word)
            key = _sound(word)
            meanings = self.meanings.get(key)
            reached = end
            while key in self._openings and (following := _NEXT_WORD.match(plain, end)):
                if following[0].startswith(". ") and len(word) > 2:
                    break
                word, end = following[1], following.end()
                key = f"{key} {_sound(word)}"
                if key in self.meanings:
                    reached, meanings = end, self.meanings[key]
            if meanings:
                yield meanings, first.start(), reached


def spelling(name: str) -> str:
    """One spelling for "amoxycillin", "amoxicilin" and "amoxicilina". Short words are exact."""
    if name.isalpha():
        return _sound(unaccented(name))
    return " ".join(map(_sound, _WORD.findall(unaccented(name))))


def unaccented(name: str) -> str:
    if name.isascii():
        return name.lower()
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name.lower()))


def _sound(word: str) -> str:
    if len(word) < 7 or word.isdigit():
        return word
    return _SILENT.sub("", word.replace("ph", "f").replace("th", "t").replace("y", "i"))
