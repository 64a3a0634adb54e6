"""Words that a clinician has asked to keep, or to mask, for the rest of a case."""

import re
from collections.abc import Iterator, Mapping

from mdt.safety.identifiers.masked_text import MARK, Span, without_overlaps
from mdt.safety.identifiers.vocabulary import fold

_PREFIX = "CORRECTION:"
# Chinese and Japanese have no spaces, so each character is a part.
_PART = re.compile(r"[\u3040-\u9fff]|(?:[^\W_\u3040-\u9fff][\u0300-\u036f]*)+")


def with_correction(known: Mapping[str, str], words: str, mask: bool) -> dict[str, str]:
    """The entries to add to `known` so that later calls mask these words, or keep them.

    Case, accents and punctuation are ignored. A placeholder, such as "[NAME 2]", means all
    that it has stood for. A later correction of the same words has the same key, and so wins.
    Raises ValueError if there is no letter or digit to correct.
    """
    meant = [entry.partition(":")[2] for entry, shown in known.items() if shown == words.strip()]
    if not (meant and words.strip().startswith("[")):
        meant = [words]
    keys = [_key(re.sub(r"^mrs? |['’]s$", "", phrase.strip())) for phrase in meant]
    if not all(keys):
        raise ValueError("Give the words to keep or to mask.")
    return {_PREFIX + key: "mask" if mask else "keep" for key in keys}


def _key(words: str) -> str:
    """The words without spaces, so that "943 476 5919" and "9434765919" are one."""
    return "".join(map(fold, _PART.findall(words)))


class Corrections:
    """Where a case's corrections fall in one text. Of two that overlap, the longer counts."""

    def __init__(self, known: Mapping[str, str], text: str) -> None:
        changes = {k.removeprefix(_PREFIX): v for k, v in known.items() if k.startswith(_PREFIX)}
        self._kept = bytearray(len(text))
        self._masked: list[tuple[int, int]] = []
        longest_first = sorted(_occurrences(text, changes), key=lambda at: at[0] - at[1])
        for start, end, change in without_overlaps(longest_first, len(text)):
            if change == "keep":
                self._kept[start:end] = b"\1" * (end - start)
            else:
                self._masked.append((start, end))

    def keeps(self, start: int, end: int) -> bool:
        """Whether all of this stretch is to be kept."""
        return all(self._kept[start:end])

    def still_to_mask(self, text: str) -> Iterator[Span]:
        """What is to be masked, and still stands in the text after every rule has run."""
        for start, end in self._masked:
            for found in re.compile(rf"\w(?:(?:(?!{MARK}).)*\w)?").finditer(text, start, end):
                parts = [fold(part) for part in _PART.findall(found[0])]
                if re.search(r"\d", found[0]):
                    yield Span(*found.span(), "NUMBER", "".join(parts))
                else:
                    yield Span(*found.span(), "NAME", " ".join(parts))


def _occurrences(text: str, changes: Mapping[str, str]) -> Iterator[tuple[int, int, str]]:
    if not changes:
        return
    starts = {key[:n] for key in changes for n in range(1, len(key) + 1)}
    parts = [(fold(found[0]), *found.span()) for found in _PART.finditer(text)]
    for first, (_, start, _) in enumerate(parts):
        key = ""
        for last in range(first, len(parts)):
            key += parts[last][0]
            if key not in starts:
                break
            if key in changes:
                yield start, parts[last][2], changes[key]
