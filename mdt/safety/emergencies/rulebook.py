"""Reading and checking the rules: the bundled ones, and a site's additions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from mdt.case.values import Problem
from mdt.chart.observations import measures
from mdt.safety.emergencies import phrases
from mdt.toml_files import read_toml

SITE_FILE = "emergencies.toml"


class Sign(NamedTuple):
    """`@name`, `2 of @name` or `2 of @name together`."""

    name: str
    needed: int = 1
    together: bool = False


class Limit(NamedTuple):
    """`potassium >= 6.5`."""

    measure: str
    comparison: str
    value: float


class Term(NamedTuple):
    """Any one of these must be in the text or, after "unless", none. A string is a phrase."""

    choices: list[Sign | Limit | str]
    unless: bool
    excepted: list[str]
    """Phrases in which the same words mean something else."""


Line = list[Term]
"""Terms that must all hold."""


class Rule(NamedTuple):
    """A finding told before all the words of a line of `ended_by` no longer counts."""

    source: str
    lines: list[Line]
    ended_by: list[Line]


@dataclass(eq=False)
class Rulebook:
    rules: dict[str, Rule] = field(default_factory=dict)
    signs: dict[str, list[Line]] = field(default_factory=dict)
    background: set[str] = field(default_factory=set)
    """The signs that count even when they are in the past."""

    @cached_property
    def phrases(self) -> set[str]:
        groups = [*self.signs.values(), *(rule.lines for rule in self.rules.values())]
        terms = (term for lines in groups for line in lines for term in line)
        return {choice for term in terms for choice in term.choices if isinstance(choice, str)}


def rulebook(site_rules: Path | None) -> Rulebook:
    """The rules in force. A site's file is read again whenever it changes."""
    if site_rules is None or not (path := site_rules / SITE_FILE).exists():
        return _bundled()
    try:
        saved = path.stat()
        return _with_site(path, (saved.st_mtime_ns, saved.st_size))
    except (OSError, ValueError) as error:
        raise Problem(f"{path} cannot be used: {error}. Correct the file or remove it.") from error


@cache
def _bundled() -> Rulebook:
    book, folder = Rulebook(), Path(__file__).parent
    shared = [folder / f"{name}.toml" for name in ("background", "signs", "urgency")]
    for path in [*shared, *sorted(folder.glob("rules/*.toml"))]:
        _add(book, read_toml(path))
    return book


@lru_cache(maxsize=4)
def _with_site(path: Path, _version: object) -> Rulebook:
    bundled = _bundled()
    book = Rulebook(dict(bundled.rules), dict(bundled.signs), set(bundled.background))
    _add(book, read_toml(path))
    return book


def _add(book: Rulebook, data: dict[str, Any]) -> None:
    for table, content in data.items():
        if not isinstance(
            content, {"rule": list, "signs": dict, "background": dict}.get(table, ())
        ):
            raise ValueError(f'"{table}" should be [[rule]], [signs] or [background]')
    # A sign may use only those above it and is never redefined, so none can depend on itself.
    for table in ("background", "signs"):
        for name, lines in data.get(table, {}).items():
            if name in book.signs:
                raise ValueError(f'the sign "{name}" already exists, so choose another name')
            book.signs[name] = _lines(lines, book, f'sign "{name}"')
    book.background.update(data.get("background", ()))
    names = {name.casefold(): name for name in book.rules}
    for number, rule in enumerate(data.get("rule", ()), 1):
        name = rule.get("name") if isinstance(rule, dict) else None
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f"rule number {number} has no name")
        fields = rule.keys() - {"ended_by"}
        if fields != {"name", "source", "when"} or not isinstance(rule["source"], str):
            raise ValueError(
                f'rule "{name}" must have a name, a source and `when`, and may have `ended_by`'
            )
        lines = _lines(rule["when"], book, f'rule "{name}"')
        ended_by = _lines(rule.get("ended_by", []), book, f'rule "{name}"')
        book.rules[names.get(name.casefold(), name)] = Rule(rule["source"], lines, ended_by)


def _lines(lines: object, book: Rulebook, owner: str) -> list[Line]:
    if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
        raise ValueError(f"{owner} needs a list of quoted lines")
    try:
        return [_line(line, book) for line in lines]
    except ValueError as error:
        raise ValueError(f"in {owner}, {error}") from error


def _line(line: str, book: Rulebook) -> Line:
    terms = []
    for written in map(str.strip, line.split("+")):
        sought, *others = written.removeprefix("unless ").split(" except ")
        choices = [_choice(way, book) for way in _ways(sought)]
        excepted = [way for other in others for way in _ways(other)]
        for phrase in excepted:
            phrases.check(phrase)
        terms.append(Term(choices, written.startswith("unless "), excepted))
    if terms[0].unless:
        raise ValueError(f'"{line}" should start with something to look for, not with "unless"')
    return terms


def _ways(written: str) -> Iterator[str]:
    """Each choice between slashes. `a near b` stands for `a ... b` and `b ... a`."""
    for choice in map(str.strip, written.split("/")):
        first, near, second = choice.partition(" near ")
        yield from [f"{first} ... {second}", f"{second} ... {first}"] if near else [choice]


def _choice(written: str, book: Rulebook) -> Sign | Limit | str:
    if sign := re.fullmatch(r"(?:([1-9]) of )?@(\w+)( together)?", written):
        if sign[2] not in book.signs:
            raise ValueError(f'no sign called "{sign[2]}" is defined before it is used')
        return Sign(sign[2], int(sign[1] or 1), bool(sign[3]))
    if limit := re.fullmatch(r"(\w+) *([<>]=?) *(\d+(?:\.\d+)?)", written):
        if limit[1] not in measures():
            raise ValueError(f'"{limit[1]}" is not one of the measures: {", ".join(measures())}')
        return Limit(limit[1], limit[2], float(limit[3]))
    phrases.check(written)
    return written
