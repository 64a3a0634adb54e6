"""Finding a rule's phrases among the words of a text.

Words are looked up in an index, so that a thousand phrases need no compiling and cost little.
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from mdt.chart.assertion import Span, fold

GAP = 5
_SHORTEST_STEM, _LONGEST_STEM = 3, 20
# "Blood pressure" and "bloods" say nothing of blood lost, so that word is passed over.
_PASSED_OVER = (
    r"(?:\bbloods |\bblood (?=pressure|sugar|glucose|test|culture|gas|count|result|work))?"
)
_QUERY = r"(?P<query>\?(?=[a-z])|(?<!\S)\?)"
_TOKEN = rf"[a-z]+(?:'[ts]\b)?|\d+(?:[.,]\d+)?|{_QUERY}|[.;!?](?!\S)|\+ve|[+,\n]"
_NOT = {"cannot", "cant", "unable", "wont", "isnt", "doesnt", "dont", "hasnt", "didnt", "inability"}
_SHORTHAND = {"+": "positive", "+ve": "positive"}
_FILLERS = {"his", "her", "my", "their", "the", "very", "really", "quite", "all"}
_ENDS_A_GAP = {".", ";", "!", "?", "\n", "no", "not", "non", "without", "nor", "but", "denie"}


class Slot(NamedTuple):
    """The words that may stand at one place in a phrase, and how many may come before them."""

    words: frozenset[str]
    gap: int


def check(phrase: str) -> None:
    """Raise ValueError for a phrase that could never match."""
    stem = rf"[^\W\d_]{{{_SHORTEST_STEM},{_LONGEST_STEM}}}\*"
    word = rf"(?:{stem}|[^\W\d_]+|\d+|\d{{1,3}}~\d{{1,3}}|[#?])"
    slot = rf"{word}(?:\|{word})*"
    if not re.fullmatch(rf"{slot}(?:(?: \.\.\. |[ -]){slot})*", phrase):
        raise ValueError(f'"{phrase}" is neither a phrase nor a comparison such as "ph < 7.2"')


class Words:
    """A text, indexed by word and stem."""

    def __init__(self, text: str) -> None:
        self._positions: list[tuple[int, int]] = []
        self._written: list[str] = []
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, token in enumerate(re.finditer(f"{_PASSED_OVER}({_TOKEN})", fold(text))):
            written = "query" if token["query"] else token[1]
            self._positions.append(token.span(1))
            self._written.append(written)
            self._places[written].append(place)
        self._keys = {written: _keys(written) for written in self._places}
        self._forms: dict[str, list[str]] = defaultdict(list)
        for written, keys in self._keys.items():
            for key in keys:
                self._forms[key].append(written)
        self._present = set(self._forms)
        self._covered: dict[str, set[int]] = {}

    def may_hold(self, phrase: str) -> bool:
        """Whether the phrase's first word is here. Most phrases need no more than this check."""
        return not self._present.isdisjoint(_first(phrase))

    def overlaps(self, phrase: str, span: Span) -> bool:
        """Whether the phrase stands on either end of the span."""
        if phrase not in self._covered:
            self._covered[phrase] = {at for found in self.find(phrase) for at in range(*found)}
        return not self._covered[phrase].isdisjoint((span.start, span.end - 1))

    def find(self, phrase: str) -> Iterator[Span]:
        """Each place where the phrase stands, in order."""
        first, *rest = slots = _slots(phrase)
        if any(self._present.isdisjoint(slot.words) for slot in slots):
            return
        forms = {form for word in first.words & self._present for form in self._forms[word]}
        for start in sorted(place for form in forms for place in self._places[form]):
            if (last := self._follow(start, rest)) is not None:
                yield Span(self._positions[start][0], self._positions[last][1])

    def _follow(self, place: int, slots: list[Slot]) -> int | None:
        """The place of the last word, if the slots can be filled after this place."""
        if not slots:
            return place
        spare = slots[0].gap
        for at, written in enumerate(self._written[place + 1 : place + 4 + spare], place + 1):
            keys = self._keys[written]
            if not keys.isdisjoint(slots[0].words) and (last := self._follow(at, slots[1:])):
                return last
            spare -= written not in _FILLERS
            # "Sudden, severe headache" is one finding; "chest clear, knee pain" is two.
            if spare < 0 or not keys.isdisjoint(_ENDS_A_GAP) or (written == "," and at > place + 1):
                break
        return None


def _keys(written: str) -> set[str]:
    """Everything in a phrase that this word of a text would match."""
    return _own_keys(written).union(_everyday().get(_spelling(written), ()))


def _own_keys(written: str) -> set[str]:
    if written[0].isdigit():
        return {written, "#"}
    word = _spelling(written)
    stems = range(_SHORTEST_STEM, min(len(word), _LONGEST_STEM) + 1)
    return {word, _singular(word), *(word[:length] + "*" for length in stems)}


@cache
def _everyday() -> dict[str, set[str]]:
    """For an everyday word, the keys of the words that it stands for."""
    listed = tomllib.loads(Path(__file__).with_name("everyday_words.toml").read_text("utf-8"))
    keys: dict[str, set[str]] = defaultdict(set)
    for word, others in listed.items():
        for other in others.split():
            keys[_spelling(other)] |= _own_keys(word)
    return keys


@cache
def _first(phrase: str) -> frozenset[str]:
    return _slot(phrase.partition(" ")[0].partition("-")[0])


@cache
def _slots(phrase: str) -> list[Slot]:
    parts = re.findall(r"(\.\.\. )?([^ -]+)", phrase)
    return [Slot(_slot(words), GAP if gap else 0) for gap, words in parts]


@cache
def _slot(words: str) -> frozenset[str]:
    keys: set[str] = set()
    for word in words.split("|"):
        if "~" in word:
            low, high = map(int, word.split("~"))
            keys.update(map(str, range(low, high + 1)))
        else:
            # An abbreviation has no singular: PRES is not "pre".
            keys.add(_spelling(word) if word.isupper() else _singular(_spelling(word)))
    return frozenset(keys)


def _spelling(written: str) -> str:
    """One form for British and American spellings, and for the ways of saying "not"."""
    word = fold(written).removesuffix("'s")
    if word in _NOT or word.endswith("n't"):
        return "not"
    return _SHORTHAND.get(word, word).replace("ae", "e").replace("oe", "e")


def _singular(word: str) -> str:
    return word.removesuffix("s") if len(word) > 3 and not word.endswith("ss") else word
