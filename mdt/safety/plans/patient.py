"""What the plan rules need from a chart: results, conditions, allergies and current medicines."""

from dataclasses import dataclass

from mdt.chart.conditions import Results, conditions, results_in_words
from mdt.chart.medicines import History, history
from mdt.chart.model import ADULT_AGE, USUAL_AGE, USUAL_WEIGHT, Chart, Fact
from mdt.chart.statements import flatten
from mdt.drugs.phrasing import pattern
from mdt.safety.plans.rulebook import Rulebook

USUAL_SURFACE_AREA = 1.8


@dataclass(frozen=True)
class Patient:
    results: Results
    conditions: frozenset[str]
    history: History

    def fits(self, has: frozenset[str], unless: frozenset[str]) -> bool:
        """Whether the patient has one of the first conditions, if any, and none of the second."""
        return bool(has & self.conditions or not has) and not unless & self.conditions

    @property
    def is_child(self) -> bool:
        if ages := self.results.get("age"):
            return min(ages) < ADULT_AGE
        return min(self.results.get("weight") or [USUAL_WEIGHT]) < 30

    @property
    def weights(self) -> list[float]:
        """The weights given or, for a child without one, more than most weigh at that age."""
        if "weight" in self.results or not self.is_child:
            return list(self.results.get("weight", ()))
        return [12 + 5 * min(self.results["age"])]

    @property
    def surface_areas(self) -> list[float]:
        """In m²: as stated, by Mosteller, or roughly from the weight alone (Costeff, 1966)."""
        if stated := self.results.get("surface_area"):
            return list(stated)
        weights = self.results.get("weight", ())
        if heights := self.results.get("height"):
            return [(heights[0] * weight / 3600) ** 0.5 for weight in weights]
        if not weights and not self.is_child:
            return [USUAL_SURFACE_AREA]
        return [(4 * weight + 7) / (weight + 90) for weight in weights]


def read_patient(chart: Chart, book: Rulebook) -> Patient:
    facts = _latest(chart)
    results = {name: [fact.value for fact in found] for name, found in facts.items() if found}
    typed = [flatten(s.text) for s in chart.sources if not (s.opinion or s.attached)]
    if "age" not in results and any(map(pattern("adult").search, typed)):
        results["age"] = [USUAL_AGE]
    if min(results.get("age", [0])) >= ADULT_AGE and "weight" in results:
        # A lower one is her baby's, or a change in weight.
        results["weight"] = [weight for weight in results["weight"] if weight >= 25]
    named, ended = conditions(chart, book.conditions)
    has = set()
    for name, condition in book.conditions.by_name.items():
        shown = condition.within(results) if condition.measures else None
        measured = [fact for each in condition.measures for fact in facts.get(each, ())]
        if name in named:
            holds = not (condition.passes and shown is False and _as_new(measured, named[name]))
        else:
            holds = False
        if holds or (shown and (name not in ended or _newer(measured, ended[name]))):
            has.add(name)
            results = {key: [value] for key, value in condition.implies.items()} | results
    fertile = any(10 <= age <= 55 for age in results.get("age", [USUAL_AGE]))
    if not fertile or any(map(pattern("male").match, typed[:1])):
        has.discard("pregnancy")  # It is someone else's, or was long ago.
    return Patient(results, frozenset(has), history(chart, book.formulary))


def _latest(chart: Chart) -> dict[str, list[Fact]]:
    measured = {name: chart.latest(name) for name in {*chart.observations, "age"}}
    in_words = {name: [fact] for name, fact in results_in_words(chart).items()}
    return measured | in_words | {"clearance": chart.clearances}


def _as_new(results: list[Fact], words: Fact) -> bool:
    return any(fact.source is words.source or fact.time >= words.time for fact in results)


def _newer(results: list[Fact], words: Fact) -> bool:
    return any(fact.time > words.time for fact in results)
