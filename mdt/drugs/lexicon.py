"""Finding any of thousands of names in one pass over a text."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Generic, TypeVar

T = TypeVar("T")

# Letters and digits part, so that "ramipril5mg" and "CKD4" are read.
_WORD = re.compile(r"[^\W\d_]+|\d+")
_NEXT_WORD = re.compile(r"[ ]?[-‐/.'#*:]?[ ]?([^\W\d_]+|\d+)")
_SILENT = re.compile(r"(.)(?=\1)|(?<=[nl])[aeo]$")


class Lexicon(Generic[T]):
    """Names and what they mean. A hyphen, a slash and a space between words are the same."""

    def __init__(self, entries: Iterable[tuple[str, T]]) -> None:
        self._meanings: dict[tuple[str, ...], list[T]] = defaultdict(list)
        for name, meaning in entries:
            self._meanings[tuple(map(_sound, _WORD.findall(_unaccented(name))))].append(meaning)
        self._openings = {words[:n] for words in self._meanings for n in range(1, len(words) + 1)}

    def clashes(self) -> Iterator[list[T]]:
        """The meanings of each name that has several."""
        return (found for found in self._meanings.values() if len(set(found)) > 1)

    def find(self, plain: str) -> Iterator[tuple[list[T], int, int]]:
        """The meanings, start and end of each name in folded text; the longest name wins."""
        reached = 0
        for first in _WORD.finditer(plain):
            words: tuple[str, ...] = (_sound(first[0]),)
            if words not in self._openings or first.start() < reached:
                continue
            end, meanings = first.end(), None
            while words in self._openings:
                if words in self._meanings:
                    reached, meanings = end, self._meanings[words]
                following = _NEXT_WORD.match(plain, end)
                if not following or (following[0].startswith(". ") and len(words[-1]) > 2):
                    break
                words, end = (*words, _sound(following[1])), following.end()
            if meanings:
                yield meanings, first.start(), reached


def _unaccented(name: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name.lower()))


@lru_cache(maxsize=4096)
def _sound(word: str) -> str:
    """One spelling for "amoxycillin", "amoxicilin" and "amoxicilina". Short words are exact."""
    if len(word) < 7 or word.isdigit():
        return word
    word = word.replace("ph", "f").replace("th", "t").replace("y", "i")
    return _SILENT.sub("", word)
