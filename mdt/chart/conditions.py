"""The conditions that the plan rules name, read from a chart by their words and by results."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from mdt.case.values import Assertion
from mdt.chart.caching import cached_by_text
from mdt.chart.model import Chart, Fact
from mdt.chart.statements import flatten, meant_as
from mdt.drugs.lexicon import Lexicon
from mdt.drugs.phrasing import pattern, table

Results = Mapping[str, Sequence[float]]
"""Each result's present value, or several where the chart does not settle which it is."""

IN_WORDS = ("gestation", "ejection_fraction", "surface_area")
"""Results that are read here, since they are told in phrases and not as labelled numbers."""


class Bounded(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    below: dict[str, float] = {}
    at_least: dict[str, float] = {}

    @property
    def measures(self) -> list[str]:
        return list(self.below | self.at_least)

    def meeting(self, name: str, results: Results) -> list[float]:
        """The values of one result that are within the bounds."""
        least, top = self.at_least.get(name, float("-inf")), self.below.get(name, float("inf"))
        return [value for value in results.get(name, ()) if least <= value < top]

    def within(self, results: Results) -> bool | None:
        """Whether some value of each result meets its bounds, or None if one is not known."""
        if not all(results.get(name) for name in self.measures):
            return None
        return all(self.meeting(name, results) for name in self.measures)


class Condition(Bounded):
    """An entry of `conditions.toml`, which explains the fields."""

    words: tuple[str, ...] = ()
    ended_by: tuple[str, ...] = ()
    passes: bool = False
    lasts: int | None = None
    implies: dict[str, float] = {}


class Conditions:
    """The conditions that can be read, and the words for each."""

    def __init__(self, by_name: Mapping[str, Condition]) -> None:
        self.by_name = by_name
        self.words = Lexicon(
            (words, (name, words))
            for name, condition in by_name.items()
            for words in (name, *condition.words, *condition.ended_by)
        )


class _Mention(NamedTuple):
    code: str
    start: int
    end: int
    meant: Assertion
    ends: bool = False
    value: float = 0


def conditions(chart: Chart, known: Conditions) -> tuple[dict[str, Fact], dict[str, Fact]]:
    """The conditions that words show the patient to have, and those that later words end."""
    said: dict[Fact, _Mention] = {}
    for source in (each for each in chart.sources if not each.opinion):
        for each in _mentions(source.text, known):
            entry = source.entry_at(each.start)
            if not entry or entry.kind not in ("medicine", "allergy"):
                fact = chart.fact("condition", each.code, source, each.start, each.end, each.meant)
                said[fact] = each
    present: dict[str, Fact] = {}
    ended: dict[str, Fact] = {}
    for fact in chart.in_order(said):
        condition, meant = known.by_name[fact.code], fact.assertion
        if said[fact].ends:
            over = meant not in ("relative", "planned")
        else:
            over = condition.passes and meant == "resolved"
        if over:
            if fact.code not in present or overrules(fact, present[fact.code]):
                present.pop(fact.code, None)
                ended[fact.code] = fact
        elif not said[fact].ends and _counts(fact, condition, chart):
            present[fact.code] = fact
            ended.pop(fact.code, None)
    return present, ended


def results_in_words(chart: Chart) -> dict[str, Fact]:
    """The latest of each of `IN_WORDS`. A gestation has grown since it was written."""
    facts = [
        replace(
            chart.fact("observation", each.code, source, each.start, each.end), value=each.value
        )
        for source in chart.sources
        if not source.opinion
        for each in _results(source.text)
    ]
    latest = {fact.code: fact for fact in chart.in_order(facts)}
    if fact := latest.pop("gestation", None):
        weeks = fact.value + (chart.today - fact.time).days // 7
        if weeks <= 44:
            latest["gestation"] = replace(fact, value=weeks)
    return latest


def overrules(later: Fact, earlier: Fact) -> bool:
    """Whether it can undo the earlier fact. An undated file may be older than what was typed."""
    return later.source.id == earlier.source.id or later.dated or not later.source.attached


def _counts(fact: Fact, condition: Condition, chart: Chart) -> bool:
    if condition.lasts and fact.dated and (chart.today - fact.time).days > condition.lasts:
        return False
    history = fact.assertion in ("past", "resolved")
    return fact.assertion == "present" or (history and not condition.passes)


@cached_by_text
def _mentions(text: str, known: Conditions) -> list[_Mention]:
    plain = flatten(text)
    return [
        _Mention(name, start, end, meant_as(text, plain, start, end), ends)
        for name, start, end, ends in _named(text, plain, known)
    ]


def _named(text: str, plain: str, known: Conditions) -> Iterator[tuple[str, int, int, bool]]:
    for meanings, start, end in known.words.find(plain):
        for name, words in meanings:
            in_capitals = words.isalpha() and words.isupper()
            if not in_capitals or (text[start:end] == words and not plain.startswith(":", end)):
                yield name, start, end, words in known.by_name[name].ended_by
    for ends, phrases in ((False, "conditions"), (True, "conditions_ended")):
        for name, phrase in table(phrases).items():
            yield from ((name, *found.span(), ends) for found in phrase.finditer(plain))


@cached_by_text
def _results(text: str) -> list[_Mention]:
    plain = flatten(text)
    return [
        _Mention(name, *found.span(), "present", value=float(found[found.lastindex or 0]))
        for name in IN_WORDS
        for found in pattern(name).finditer(plain)
        if meant_as(text, plain, *found.span()) == "present"
    ]
