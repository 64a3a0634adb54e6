"""Finds dangerous orders in a plan, by rule. Finding none does not show that a plan is safe."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from mdt.case.values import Finding, PlanStep
from mdt.chart.assertion import fold
from mdt.chart.medicines import history
from mdt.chart.model import Chart, Fact
from mdt.safety.plans.arithmetic import by_arithmetic
from mdt.safety.plans.dangers import Danger, by_allergy, by_rule
from mdt.safety.plans.orders import Line, Plan, names_in
from mdt.safety.plans.overdoses import by_dose
from mdt.safety.plans.patient import Patient, read_patient
from mdt.safety.plans.rulebook import Rulebook, rulebook

__all__ = ["check", "check_plan", "drug_history", "drugs_named", "unknown_drugs"]

# One chart is checked against many plans.
_patient = lru_cache(maxsize=16)(read_patient)


def check(
    chart: Chart, plan: str | Sequence[PlanStep], site_rules: Path | None = None
) -> list[Finding]:
    """The gravest finding for each dangerous item. An item is an exact part of the plan.

    `site_rules` is a folder of TOML files that add to or replace the bundled entries.
    """
    book = rulebook(site_rules)
    read = Plan(plan, book.formulary)
    carrying_on = list(read.carrying_on())
    if not carrying_on and not any(line.said.is_order or line.may_be_order for line in read.lines):
        return []
    patient = _patient(chart, book)
    named = {line.said.drug.name for line in read.lines}
    found = [(line, each) for line in read.lines for each in _dangers(line, read, patient, book)]
    for item, step in carrying_on[:1]:
        for drug, taken in patient.history.medicines.items():
            if named.isdisjoint(drug.kinds):
                line = Line(taken.said, item, step)
                found += [(line, each) for each in by_rule(line, read, patient, book)]
    findings: dict[tuple[int | None, str], Finding] = {}
    for line, danger in found:
        known = findings.get((line.step, line.item))
        if not known or (known.severity, danger.severity) == ("caution", "hold"):
            findings[line.step, line.item] = Finding(
                item=line.item, step=line.step, **danger._asdict()
            )
    return sorted(findings.values(), key=lambda finding: finding.step or 0)


def check_plan(case_text: str, plan_text: str, site_rules: Path | None = None) -> list[Finding]:
    """The findings of `check`, for a case and a plan that are each one text."""
    return check(Chart.of_text(case_text), plan_text, site_rules)


def drugs_named(text: str) -> list[str]:
    """The generic names of the drugs in the text, in order of first mention."""
    found = rulebook().formulary.find(fold(text))
    return list(dict.fromkeys(drug.name for drug, _, _ in found if not drug.is_class))


def unknown_drugs(names: str, site_rules: Path | None = None) -> list[str]:
    """Those of a step's comma-separated drug names that the rules do not know."""
    formulary = rulebook(site_rules).formulary
    return [
        name
        for name in dict.fromkeys(names_in(names))
        if not any(formulary.find(fold(name), only_drugs=True))
    ]


def drug_history(chart: Chart, site_rules: Path | None = None) -> tuple[list[Fact], list[Fact]]:
    """The current medicines, and the allergies. Each fact's code is the drug's generic name."""
    found = history(chart, rulebook(site_rules).formulary)
    return (
        [medicine.fact for medicine in found.medicines.values()],
        [allergy.fact for allergy in found.allergies.values()],
    )


def _dangers(line: Line, plan: Plan, patient: Patient, book: Rulebook) -> Iterator[Danger]:
    if line.said.is_order:
        yield from by_allergy(line.said, patient, book)
        yield from by_dose(line.said, patient, book)
        yield from by_arithmetic(line.said, patient)
        yield from by_rule(line, plan, patient, book)
    elif line.may_be_order:
        dangers = [*by_allergy(line.said, patient, book), *by_rule(line, plan, patient, book)]
        yield from (danger._replace(severity="caution") for danger in dangers)
