"""The tools that a seat can ask for, and the desk that serves them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

from mdt.case.outputs import Request
from mdt.case.state import Case
from mdt.case.values import Deidentified, Problem, Source
from mdt.chart.observations import latest
from mdt.evidence.calculators import CALCULATORS, calculate, parse_inputs
from mdt.safety.identifiers import deidentify

LABELS = "drug_label"
SEARCHES = {
    "guidelines": "this hospital's own guidelines",
    LABELS: "one generic drug name",
    "pubmed": "published studies",
    "trials": "registered trials, by condition and treatment",
}
NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
# A model may rightly work these out from the case: a scale's name, a coma score from "alert".
INFERRED = {"spo2_scale", "gcs"}


class Search(Protocol):
    async def search(self, terms: str) -> Sequence[Source]: ...


def offer(texts: Sequence[Deidentified], turned_on: Sequence[str]) -> dict[str, str]:
    """Calculators are offered only where the case gives a cue, which keeps other prompts short."""
    cued = {name for text in texts for name in _cued(text)}
    calculators = {name: c.signature for name, c in CALCULATORS.items() if name in cued}
    return calculators | {name: SEARCHES[name] for name in turned_on}


@lru_cache(maxsize=2048)
def _cued(text: str) -> list[str]:
    return [name for name, calculator in CALCULATORS.items() if re.search(calculator.cue, text)]


@dataclass(frozen=True)
class Library:
    searches: Mapping[str, Search]

    async def consult(self, request: Request, case: Case) -> Sequence[Source]:
        if request.tool in CALCULATORS:
            return [_calculation(request, case)]
        if request.tool not in self.searches:
            raise Problem("This source is turned off.")
        terms, _ = deidentify(request.query, case.placeholders)
        if not (sources := await self.searches[request.tool].search(terms)):
            raise Problem("Nothing was found.")
        return sources


def _calculation(request: Request, case: Case) -> Source:
    """A figure that is nowhere in the case is one that the model assumed, so it is asked for."""
    told = case.raw_text
    inputs = parse_inputs(request.query)
    if masked_age := "+" in inputs.get("age", "") and latest(told).get("age"):
        inputs["age"] = f"{masked_age.value:.0f}"
    given = _numbers(told)
    assumed = [
        name
        for name, value in inputs.items()
        if name not in INFERRED
        and (figure := NUMBER.match(value))
        and not _numbers(figure[0]) & given
    ]
    if assumed:
        title = CALCULATORS[request.tool].title
        raise Problem(f"{title} was not calculated. The case does not give: {', '.join(assumed)}.")
    result = calculate(request.tool, inputs)
    shown = ", ".join(f"{name} {value}" for name, value in result.inputs.items())
    if masked_age:
        shown = shown.replace(f"age {inputs['age']}", "age 90+")
    text = f"{result.value:g} {result.unit}. {result.meaning} From {shown}."
    return Source(title=f"{result.title} ({result.source})", text=text, calculated=True)


def _numbers(text: str) -> set[float]:
    return {float(figure.replace(",", ".")) for figure in NUMBER.findall(text)}
