"""What each drug is: its names, its ingredients and its classes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from mdt.case.values import Problem
from mdt.drugs.lexicon import Lexicon
from mdt.drugs.phrasing import table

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
    def __init__(self, names: Lists, contains: Lists, members: Lists) -> None:
        parents = {name: set(contains.get(name, ())) for name in names}
        for group, listed in members.items():
            for member in listed:
                parents[member].add(group)
        drugs = {
            name: Drug(
                name,
                kinds=_ancestry(name, parents),
                ingredients=frozenset([name, *contains.get(name, ())]),
                is_class=name in members,
            )
            for name in names
        }
        self._lexicon = Lexicon(
            (spelling, drugs[name]) for name in names for spelling in (name, *names[name])
        )
        if clash := next(self._lexicon.clashes(), None):
            raise Problem(
                f"The drug rules give {clash[0].name!r} and {clash[-1].name!r} the same name. "
                "To add names to a bundled drug, use its heading exactly."
            )

    def find(self, plain: str) -> Iterator[tuple[Drug, int, int]]:
        """Each drug in folded text, with its start and end."""
        for drugs, start, end in self._lexicon.find(plain):
            sign = table("ambiguous").get(plain[start:end])
            if sign is None or sign.match(plain, end):
                yield drugs[0], start, end


def _ancestry(name: str, parents: Mapping[str, set[str]]) -> frozenset[str]:
    found, waiting = {name}, [name]
    while waiting:
        new = parents[waiting.pop()] - found
        found |= new
        waiting += new
    return frozenset(found)
