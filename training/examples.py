"""Turns notes into passages, and varies them so that the tagger learns contexts and not names."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from string import ascii_lowercase, digits
from typing import NamedTuple

from mdt.safety.identifiers.masked_text import MaskedText
from mdt.safety.identifiers.shapes import mask_shapes
from mdt.safety.identifiers.tagger.features import Spelling, Word, read
from mdt.safety.identifiers.vocabulary import listed, terms
from training.notes import Note

WORDS = 70
"""A note is cut at the first end of a line or sentence after this many words."""
UNKNOWN = "?"
"""The kind of a word that teaches nothing, such as a date that the rules missed."""
_SWAPPED = ("given", "family", "towns", "regions", "drugs")
_STRUCTURE = (
    *("title", "stop", "particle", "foreign", "service", "facility", "institution", "saint"),
    *("institution_first", "street", "street_first", "street_after_number", "bed", "person"),
    *("person_abroad", "name_label", "number_label", "naming", "regions", "state", "premises"),
)


class Label(NamedTuple):
    kind: str
    continues: bool


class Passage(NamedTuple):
    source: str
    words: list[Word]
    labels: list[Label]

    @property
    def has_identifier(self) -> bool:
        return any(label.kind not in ("-", UNKNOWN) for label in self.labels)

    @property
    def weight(self) -> float:
        """How many times a pass reads it. Plain prose teaches little, and German is scarce."""
        if self.source in ("notes_german", "phrases"):
            return 3
        if self.source == "privacy/meddocan_train":
            return 0.45 if self.has_identifier else 0.12
        if self.source == "notes" or self.has_identifier:
            return 1
        proper = sum(word.text.istitle() and not word.has("english") for word in self.words)
        return min(0.12 + 0.15 * proper, 1.5) * (4 if self.source == "notes/gp_notes" else 1)


def passages(note: Note, spellings: dict[str, Spelling]) -> Iterator[Passage]:
    """The note as the rules leave it, and again with its numbers, for those that rules miss."""
    marked = MaskedText(note.text)
    mask_shapes(marked, {})
    yield from _cut(note, read(marked.text, spellings))
    numbered = MaskedText(note.text)
    numbered.mask(span for span in marked.spans if span.kind not in ("NUMBER", "PHONE", "ADDRESS"))
    is_turn = note.source != "privacy/meddocan_train"
    if numbered.text != marked.text and is_turn:
        yield from _cut(note, read(numbered.text, spellings))


def _cut(note: Note, words: list[Word]) -> Iterator[Passage]:
    labels, last = [], None
    for word in words:
        span = next((s for s in note.spans if s[0] < word.end and word.start < s[1]), None)
        if span and span[2] == "NAME" and word.has("title") and span != last:
            span = span if word.end >= span[1] else None
        if word.has("mark"):
            labels.append(Label(UNKNOWN, False))
        else:
            labels.append(Label(span[2] or UNKNOWN, span == last) if span else Label("-", False))
        last = span
    start = 0
    for n, word in enumerate(words):
        is_break = "\n" in word.gap or (word.gap == ". " and len(words[n - 1].text) > 4)
        if is_break and n - start >= WORDS and len(words) - n > WORDS / 2:
            yield Passage(note.source, words[start:n], labels[start:n])
            start = n
    if words:
        yield Passage(note.source, words[start:], labels[start:])


class Variations:
    """Swaps names, places and terms for others of their class, and adds slips of the keys."""

    def __init__(self, seen: list[Passage], spellings: dict[str, Spelling], seed: int) -> None:
        self._chance, self._spellings = random.Random(seed), spellings
        self._counts = Counter(word.key for passage in seen for word in passage.words)
        met = defaultdict(set)
        for passage in seen:
            for word, label in zip(passage.words, passage.labels, strict=True):
                met[self._class_of(word, label, passage.source)].add(word.text.lower())
        self._met = {name: sorted(words) for name, words in met.items()}
        lists = {name: listed(name) for name in _SWAPPED} | terms()
        self._listed = {
            name: sorted(word for word in words if word.isalpha() and word.isascii())
            for name, words in lists.items()
        }

    def of(self, passage: Passage) -> Passage:
        chance = self._chance
        rate = chance.choice((0, 0.5, 0.9))
        [case] = chance.choices((str, str.lower, str.upper), (80, 15, 5))
        if not passage.has_identifier and chance.random() < 0.5:
            case = str
        text, labels = "", {}
        for word, label in zip(passage.words, passage.labels, strict=True):
            written = self._swapped(word, label, passage.source, rate)
            labels[len(text + word.gap)] = label
            text += word.gap + case(written)
        words = read(text, self._spellings)
        unknown = Label(UNKNOWN, False)
        return Passage(passage.source, words, [labels.get(w.start, unknown) for w in words])

    def _class_of(self, word: Word, label: Label, source: str) -> str:
        """The words that could stand in its place, or "" if it must stay."""
        if label.kind == "-" and word.has("regions") and not word.has("english"):
            return "regions"
        if not word.has("letters") or len(word.key) < 3 or word.has(*_STRUCTURE):
            return ""
        if word.text[-2:] in ("'s", "’s") or label.kind == UNKNOWN:
            return ""
        if label.kind == "NAME":
            return "given" if word.has("given") else "family"
        if label.kind in ("PLACE", "ADDRESS"):
            if word.text.isupper() and len(word.key) < 6:
                return ""
            if word.has("english"):
                return "scenery" if word.has("scenery") else ""
            return "towns" if word.has("towns") or self._counts[word.key] < 6 else ""
        if label.kind != "-" or word.has("english"):
            return ""
        for name in ("drugs", "product", "namesake", "organism", "abbreviation", "towns"):
            if word.has(name):
                return name
        is_noun = word.text.istitle() and len(word.key) > 6 and self._counts[word.key] < 6
        return f"nouns of {source}" if is_noun else ""

    def _swapped(self, word: Word, label: Label, source: str, rate: float) -> str:
        chance, written = self._chance, word.text
        if label.kind == "-":
            rate /= 2
            if word.has("english") and len(written) > 4 and chance.random() < rate / 12:
                return self._slip(written)
        elif label.kind != UNKNOWN and not word.has("letters") and rate:
            return re.sub("[1-9]", lambda _: chance.choice(digits[1:]), written)
        if chance.random() >= rate or not (name := self._class_of(word, label, source)):
            return written
        pool = chance.choice((self._met[name], self._listed.get(name, self._met[name])))
        other = chance.choice(pool)
        # Half of one word and half of another is a word that no list holds.
        if name != "scenery" and chance.random() < 0.25:
            second = chance.choice(pool)
            other = other[: len(other) // 2 + 1] + second[len(second) // 2 :]
        if written.isupper():
            return other.upper()
        return other.title() if written[0].isupper() else other

    def _slip(self, word: str) -> str:
        n = self._chance.randrange(1, len(word) - 1)
        dropped, doubled, turned = "", word[n] * 2, word[n + 1] + word[n]
        typed = self._chance.choice(
            (dropped, doubled, turned, self._chance.choice(ascii_lowercase))
        )
        return word[:n] + typed + word[n + 1 + (typed is turned) :]
