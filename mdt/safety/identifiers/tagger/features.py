"""Splits a text into words, and describes each one to the tagger.

After any change here, or to the lists that it reads, train the tagger again.
"""

import re
from collections.abc import Iterator
from functools import cache
from string import ascii_lowercase
from typing import NamedTuple

from mdt.safety.identifiers.masked_text import KIND_OF_MARK, MARK
from mdt.safety.identifiers.vocabulary import WORD, cues, fold, hints, listed, terms

LISTS = (
    *("english", "rare", "clinical", "drugs", "remedies"),
    *("eponyms", "given", "family", "towns", "regions"),
)
CUES = ("title", "person", "person_abroad", "unit", "duration", "measure", "number_label")
"""The cues of the rules that the tagger reads too, beside its own hints."""
_ORDINARY = frozenset({"english", "clinical", "drugs", "shorthand", "stop", "service", "unit"})
_LONGEST = 24
"""Letters of a word that are looked at."""
# The article of "l'Hôpital" is a word of its own, unlike that of "dell'Acqua".
_TOKEN = re.compile(rf"[lL]['’](?=[^\W\d_])|{WORD}|({MARK})\1*|&")


class Spelling(NamedTuple):
    """What is known of a word wherever it stands. `tags` names the lists that hold it."""

    key: str
    shape: str
    tags: frozenset[str]
    features: tuple[str, ...]


class Word(NamedTuple):
    """A word, and in `gap` the spaces and punctuation before it."""

    text: str
    start: int
    end: int
    gap: str
    spelling: Spelling

    @property
    def key(self) -> str:
        return self.spelling.key

    def has(self, *tags: str) -> bool:
        return not self.spelling.tags.isdisjoint(tags)


def read(text: str, spellings: dict[str, Spelling] | None = None) -> list[Word]:
    """The words in order. `spellings` saves looking a word up again in a later text."""
    spellings = {} if spellings is None else spellings
    words, done = [], 0
    for found in _TOKEN.finditer(text):
        if (written := found[0]) not in spellings:
            spellings[written] = _spelling(written)
        # Chat's marks for bold and italics part nothing.
        gap = re.sub(r"[*_\r]", "", text[done : found.start()]) or " "
        words.append(Word(written, *found.span(), gap if done else "\n", spellings[written]))
        done = found.end()
    return words


def features(words: list[Word]) -> list[list[str]]:
    """The names of each word's features."""
    style = _style(words)
    gaps = [re.sub(r"(\s)\1+", r"\1\1", word.gap) for word in words] + ["\n"]
    found = [
        [
            *word.spelling.features,
            f"shape {word.spelling.shape} {style}",
            f"before {gaps[n][:3]}",
            f"just before {gaps[n].rstrip(' ')[-1:]}",
            f"after {gaps[n + 1][:3]}",
            f"just after {gaps[n + 1].lstrip(' ')[:1]}",
        ]
        for n, word in enumerate(words)
    ]
    for n, name in _in_phrases([word.key for word in words]):
        found[n].append(name)
    return found


def _style(words: list[Word]) -> str:
    """A capital says little in a text that is all capitals, and its lack little in a hasty one."""
    shapes = [word.spelling.shape[:2] for word in words if word.has("letters")]
    if shapes.count("AA") > 0.7 * len(shapes):
        return "upper"
    return "lower" if shapes.count("Aa") < 0.04 * len(shapes) else "mixed"


def _in_phrases(keys: list[str]) -> Iterator[tuple[int, str]]:
    """The position and feature of each word that is part of a listed phrase."""
    for n in range(len(keys) - 1):
        pair = f"{keys[n]} {keys[n + 1]}"
        names = [name for name in ("towns", "regions", "eponyms") if pair in listed(name)]
        if pair in terms()["namesake"]:
            names.append("namesake")
        for name in names:
            yield from ((n, f"in {name}"), (n + 1, f"in {name}"))
        for phrase, lists in _phrases().get(keys[n], {}).items():
            if len(phrase) > 1 and phrase == tuple(keys[n : n + len(phrase)]):
                yield from ((n + k, f"in {name}") for name in lists for k in range(len(phrase)))


@cache
def _phrases() -> dict[str, dict[tuple[str, ...], list[str]]]:
    """For each first word, the hints and cues that start with it and the lists that hold them."""
    index: dict[str, dict[tuple[str, ...], list[str]]] = {}
    for name, entries in (hints() | {name: cues()[name] for name in CUES}).items():
        for phrase in entries:
            keys = tuple(map(fold, re.findall(WORD, phrase)))
            index.setdefault(keys[0], {}).setdefault(keys, []).append(name)
    return index


def _spelling(written: str) -> Spelling:
    if kind := KIND_OF_MARK.get(written[0]):
        return Spelling("", kind, frozenset({"mark"}), (f"mark {kind}",))
    key = fold(written)
    tags, stem = _tags(key), key[:_LONGEST]
    shape = _shape(re.sub(r"['’][sS]$", "", written[:_LONGEST]))
    found = [
        *(f"word {stem}", f"shape {shape}", f"length {min(len(key), 12)}"),
        *(f"start {stem[:3]}", f"end {key[-2:]}", f"end {key[-3:]}", f"end {key[-4:]}"),
        *(f"is {tag}" for tag in sorted(tags)),
        f"lists {' '.join(sorted(tags.intersection(LISTS)))} {shape[:2]}",
    ]
    if written[-2:].lower() in ("'s", "’s"):
        found.append("possessive")
    if "letters" in tags and "ordinary" not in tags:
        found += [f"has {stem[n : n + 3]}" for n in range(len(stem) - 2)]
    return Spelling(key, shape, frozenset(tags), tuple(found))


def _tags(key: str) -> set[str]:
    tags = {name for name in LISTS if key in listed(name)}
    tags.update(name for name, entries in terms().items() if key in entries)
    tags.update(_phrases().get(key, {}).get((key,), ()))
    if "-" in key:
        parts = [_tags(part) for part in key.split("-")[:4]]
        tags.update(f"partly {tag}" for part in parts for tag in part)
        tags.update(set.intersection(*parts) - {"letters"})
    if tags & {"given", "family", "forename"}:
        tags.add("name")
    if tags & _ORDINARY:
        tags.add("ordinary")
    if not tags and _is_slip(key):
        tags.add("slip")
    if re.fullmatch(r"[^\W\d_]+(?:['-][^\W\d_]+)*", key):
        tags.add("letters")
    return tags


def _is_slip(key: str) -> bool:
    """Whether it is one key away from an English word: "confusd"."""
    if not (4 < len(key) < 11 and key.isalpha() and key.isascii()):
        return False
    english = listed("english")
    for n in range(1, len(key)):
        head, tail, rest = key[:n], key[n:], key[n + 1 :]
        slips = [head + rest, head + tail[1::-1] + tail[2:]]
        slips += [head + letter + tail for letter in ascii_lowercase]
        slips += [head + letter + rest for letter in "aeiouycsz"]
        if not english.isdisjoint(slips):
            return True
    return False


def _shape(spelling: str) -> str:
    """Aaa0 for Ward7. A run of letters counts up to two, and one of digits up to seven."""
    classes = "".join(
        "0" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in spelling
    )
    return re.sub(r"(?<=aa)a+|(?<=AA)A+|(?<=0{7})0+", "", classes)[:9]
