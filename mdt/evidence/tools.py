"""The tools that a seat can ask for, and the library that runs them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from mdt.case.outputs import Request
from mdt.case.values import Deidentified, Problem, Source
from mdt.chart.model import Chart
from mdt.evidence.calculators import calculate_for, calculators
from mdt.safety.identifiers import deidentify

LABELS = "drug_label"
SEARCHES = {
    "guidelines": "this hospital's own guidelines",
    LABELS: "one generic drug name",
    "pubmed": "published studies",
    "trials": "registered trials, by condition and treatment",
}


class Search(Protocol):
    async def search(self, terms: str) -> Sequence[Source]: ...


def offer(texts: Sequence[Deidentified], turned_on: Sequence[str]) -> dict[str, str]:
    """The tools for a case, each with what it takes. With no figure, nothing can be calculated."""
    has_figures = any(re.search(r"\d", text) for text in texts)
    offered = {name: c.signature for name, c in calculators().items() if has_figures}
    return offered | {name: SEARCHES[name] for name in turned_on}


@dataclass(frozen=True)
class Library:
    searches: Mapping[str, Search]

    async def consult(
        self, request: Request, chart: Chart, placeholders: Mapping[str, str]
    ) -> Sequence[Source]:
        if request.tool in calculators():
            return [calculate_for(chart, request.tool, request.query)]
        if request.tool not in self.searches:
            raise Problem("This source is turned off.")
        terms, _ = deidentify(request.query, placeholders)
        if not (sources := await self.searches[request.tool].search(terms)):
            raise Problem("Nothing was found.")
        return sources
