"""Writing the brief: a call for each part of the records, then one over all their lines."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from mdt.case import events as e
from mdt.case.outputs import Abstract, Synopsis
from mdt.case.panel import CLERK
from mdt.case.state import Case
from mdt.case.values import FactKind, QuotedDrug
from mdt.chart import statements
from mdt.chart.abstracts import Line, Part, lines_of, parts, typed_lines
from mdt.chart.brief import has_brief, synopsis_topic
from mdt.chart.model import Chart, Fact
from mdt.orchestrator import checks
from mdt.orchestrator.condensing import fitting
from mdt.orchestrator.services import Next, Services
from mdt.orchestrator.steps.ask import Ask, pending
from mdt.safety.plans import drug_history
from mdt.safety.plans.rulebook import rulebook

LONG_AGO = timedelta(days=90)
_GIVEN_OR_PLANNED = re.compile(
    r"\b(?:received|completed|given|injected|infused|administered|(?:was|were) \w+ed with"
    r"|will (?!continue)|plan(?:s|ned)? to|recommended)\b",
    re.IGNORECASE,
)


def briefing(case: Case) -> Next:
    """Reads each record as soon as it is there, and sums up once they all have been read."""
    if not has_brief(case) or isinstance(case.halt, e.Stopped) or case.status == "failed":
        return []
    due, whole = abstracts(case, found := parts(case)), not case.unread_uploads(case.revision)
    is_listed = case.drugs and case.drugs.length > case.facts_changed_at
    listing = [ListDrugs(case.facts_changed_at)] if whole and not is_listed else []
    return [*listing, *(due if due or not whole else _synopsis(case, found))]


def abstracts(case: Case, parts: Iterable[Part]) -> Next:
    """The calls for those of the parts that have not been read."""
    question = case.opened.question.clean
    shown = (
        (p.topic, {"question": question, "label": p.label, "heading": p.heading, "text": p.text})
        for p in parts
    )
    return pending(case, (Ask(topic, CLERK, Abstract, own) for topic, own in shown))


def _synopsis(case: Case, parts: Sequence[Part]) -> Next:
    noted, typed = [line for p in parts for line in lines_of(case, p)[0]], typed_lines(case)
    topic = synopsis_topic([*noted, *typed])
    if case.calls(topic, Synopsis):
        return []
    typed = fitting(case, typed, _row, case.context_budget // 2)
    noted = fitting(case, noted, _row, case.context_budget - sum(len(_row(t)) for t in typed))
    shown = {"question": case.opened.question.clean, "rows": [*map(_row, [*noted, *typed])]}
    return [Ask(topic, CLERK, Synopsis, shown, revision=case.revision)]


def _row(line: Line) -> str:
    quote = "" if line.masked_quote == line.text else f' | "{" ".join(line.masked_quote.split())}"'
    return f"{line.id} | {line.date or 'undated'} | {line.label or 'a record'} | {line.text}{quote}"


@dataclass(frozen=True)
class ListDrugs:
    """Lists the allergies and medicines that the rules go by. Newer facts make it start afresh."""

    facts_changed_at: int

    @property
    def key(self) -> Hashable:
        return self

    async def run(self, services: Services, case: Case) -> Sequence[e.Event]:
        medicines, allergies = await checks.on_chart(case, quoted_drugs, services.rules.folder)
        return [e.DrugsListed(length=len(case.log), allergies=allergies, medicines=medicines)]


def quoted_drugs(chart: Chart, site_rules: Path | None) -> list[tuple[QuotedDrug, ...]]:
    """The chart's current medicines, then its allergies, each in its source's words."""

    def quoted(fact: Fact) -> QuotedDrug:
        source = fact.source.name + (", as the AI read it" if fact.source.second_reading else "")
        is_prose = fact.kind == "medicine" and not fact.source.entry_at(fact.start)
        is_old = fact.kind == "medicine" and chart.today - fact.time > LONG_AGO
        return QuotedDrug(
            name=fact.code,
            words=" ".join(fact.quote.split()).lstrip("-• "),
            source=source,
            doubtful=is_prose and bool(_GIVEN_OR_PLANNED.search(fact.quote)),
            last_noted=f"{fact.time:%Y-%m}" if is_old else "",
        )

    medicines, allergies = drug_history(chart, site_rules)
    medicines += _unknown_to_rules(chart, "medicine", site_rules)
    allergies += _unknown_to_rules(chart, "allergy", site_rules)
    return [tuple(map(quoted, medicines)), tuple(map(quoted, allergies))]


def _unknown_to_rules(chart: Chart, kind: FactKind, site_rules: Path | None) -> list[Fact]:
    """The coded entries that hold and name no drug that the rules know, such as a food."""
    formulary, found = rulebook(site_rules).formulary, dict[str, Fact]()
    for source in (source for source in chart.sources if not source.second_reading):
        times = source.at, source.at
        entries = [entry for entry in source.entries if entry.kind == kind]
        holding = {x.name.casefold(): x for x in entries if x.assertion == "present"}
        for entry in entries:
            found.pop(entry.name.casefold(), None)
        for name, entry in holding.items():
            if not any(statements.read(statements.flatten(name), formulary)):
                found[name] = Fact(kind, entry.name, source, entry.start, entry.end, times)
    return [fact for fact in found.values() if fact.code]
