"""Evidence for the panel. A seat asks within its reply and code fetches, so no call is added."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from mdt.case import events as e
from mdt.case.outputs import Analysis, Opinion, Request
from mdt.case.reply import Draft
from mdt.case.state import Case
from mdt.case.values import Problem, Seat
from mdt.chart.build import chart_of
from mdt.evidence.tools import LABELS, offer
from mdt.orchestrator.services import Next, Services
from mdt.safety.plans import drugs_named

MAX_REQUESTS = 3
"""From one reply, and of the labels fetched for one review."""


@dataclass(frozen=True)
class Fetch:
    request: Request

    @property
    def key(self) -> Hashable:
        return self.request

    async def run(self, services: Services, case: Case) -> Sequence[e.Event]:
        try:
            sources = await services.library.consult(
                self.request, chart_of(case), case.placeholders
            )
        except Problem as problem:
            return [e.Fetched(request=self.request, problem=str(problem))]
        return [e.Fetched(request=self.request, sources=tuple(sources))]


def tools(case: Case, seat: Seat) -> dict[str, str]:
    """What this seat may ask for, each with what its query should hold."""
    revision = case.round.revision
    told = [case.opened.background, case.opened.question, *case.record_texts(revision)]
    told += [message.posted.text for message in case.thread(revision)]
    turned_on = [tool for tool in case.config.tools if tool != LABELS or seat.id == "pharmacy"]
    return offer([] if "calculators" in case.config.without else [t.clean for t in told], turned_on)


def lookups(case: Case) -> Next:
    """What the seats of this round have asked for."""
    said = (call.result for call in case.calls_on(case.round.topic))
    asking = (result for result in said if isinstance(result, Opinion | Analysis))
    return _unfetched(case, (r for result in asking for r in result.requests[:MAX_REQUESTS]))


def label_lookups(case: Case, draft: Draft) -> Next:
    """The labels of the drugs that a draft names first, for the reviewer."""
    if LABELS not in case.config.tools:
        return []
    drugs = drugs_named(
        "\n".join([draft.recommendation, *(f"{s.drug} {s.text}" for s in draft.steps)])
    )[:MAX_REQUESTS]
    return _unfetched(case, (Request(tool=LABELS, query=drug) for drug in drugs))


def _unfetched(case: Case, requests: Iterable[Request]) -> Next:
    tidy = (Request(tool=r.tool, query=" ".join(r.query.lower().split())) for r in requests)
    return [Fetch(request) for request in tidy if request not in case.fetched]
