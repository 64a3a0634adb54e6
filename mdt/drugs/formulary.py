"""What each drug is: its names, its ingredients and its classes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from mdt.case.values import Problem
from mdt.drugs import DATA
from mdt.drugs.lexicon import Lexicon, spelling
from mdt.drugs.phrasing import pattern, table

Lists = Mapping[str, Sequence[str]]


@dataclass(frozen=True, eq=False)
class Drug:
    """A drug or a class. `kinds` holds its own name, its ingredients and all its classes."""

    name: str
    kinds: frozenset[str]
    ingredients: frozenset[str]
    is_class: bool

    @property
    def title(self) -> str:
        return self.name[0].upper() + self.name[1:]


class Formulary:
    """The drugs of the rule files, laid over those of `published_drugs.tsv`."""

    def __init__(self, names: Lists, contains: Lists, members: Lists) -> None:
        self._classes = set(members)
        self._contains = {name: list(parts) for name, parts in contains.items()}
        self._parents: dict[str, list[str]] = defaultdict(list)
        for group, listed in members.items():
            for member in listed:
                self._parents[member].append(group)
        self._drugs: dict[str, Drug] = {}
        self._lexicon = Lexicon((each, name) for name in names for each in (name, *names[name]))
        if clash := next((m for m in self._lexicon.meanings.values() if len(set(m)) > 1), None):
            raise Problem(
                f"The drug rules give {clash[0]!r} and {clash[-1]!r} the same name. "
                "To add names to a bundled drug, use its heading exactly."
            )
        self._words: set[str] = set()
        self.names = set(names)
        for name, parts, classes, others, words in published("drugs"):
            self._add(name, _split(parts), _split(classes), _split(others), _split(words))

    def find(self, plain: str, *, only_drugs: bool = False) -> Iterator[tuple[Drug, int, int]]:
        """Each drug in folded text, with its start and end.

        A name that is also an everyday word needs a dose after it, unless the text is a list of
        `only_drugs`.
        """
        reached = -2
        for names, start, end in self._lexicon.find(plain):
            key = spelling(plain[start:end])
            sign = _ambiguous().get(key)
            if only_drugs and plain[end : end + 1] in ("", ",", ";"):
                sign = None
            if not only_drugs and key in self._words:
                if start - reached <= 1:
                    continue  # The dose in "atorvastatin calcium 80 mg" is not calcium's.
                sign = pattern("dose_follows")
            if sign is None or sign.match(plain, end):
                reached = end
                yield self.drug(names[0]), start, end

    def drug(self, name: str) -> Drug:
        if name not in self._drugs:
            kinds, waiting = {name}, [name]
            while waiting:
                each = waiting.pop()
                new = {*self._parents.get(each, ()), *self._contains.get(each, ())} - kinds
                kinds |= new
                waiting += new
            ingredients = frozenset([name, *self._contains.get(name, ())])
            made = Drug(name, frozenset(kinds), ingredients, name in self._classes)
            self._drugs.setdefault(name, made)  # Threads must agree on one object.
        return self._drugs[name]

    def _add(
        self, name: str, parts: list[str], classes: list[str], names: list[str], words: list[str]
    ) -> None:
        """Adds a published drug. A site's drug that has one of its names becomes a kind of it."""
        self.names.add(name)
        if parts:
            self._contains.setdefault(name, parts)
        if classes:
            self._parents[name] += classes
        for each in (*names, *words):
            key = spelling(each)
            if taken := self._lexicon.meanings.get(key):
                if taken[0] not in self._classes:
                    self._parents[taken[0]].append(name)
            else:
                self._lexicon.add(key, name)
                if each in words:
                    self._words.add(key)


def published(what: str) -> Iterator[list[str]]:
    """The rows of a table that `build.py` wrote."""
    with (DATA / f"published_{what}.tsv").open(encoding="utf-8") as lines:
        yield from (line.rstrip("\n").split("\t") for line in lines if not line.startswith("#"))


@dataclass(frozen=True)
class Pair:
    """An interaction of the published thesaurus, between any of `drugs` and any of `others`."""

    drugs: frozenset[str]
    others: frozenset[str]
    hold: bool
    danger: str


@cache
def published_pairs() -> list[Pair]:
    return [
        Pair(frozenset(_split(drugs)), frozenset(_split(others)), severity == "hold", danger)
        for severity, danger, drugs, others in published("interactions")
    ]


@cache
def _ambiguous() -> dict[str, re.Pattern[str]]:
    return {spelling(name): sign for name, sign in table("ambiguous").items()}


def _split(cell: str) -> list[str]:
    return cell.split(";") if cell else []
