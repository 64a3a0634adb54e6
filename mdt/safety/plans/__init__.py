"""Finds dangerous orders in a plan, by rule. Finding none does not show that a plan is safe."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from mdt.case.values import Finding
from mdt.chart.assertion import REACH, Span, fold
from mdt.safety.plans import statements
from mdt.safety.plans.dangers import Danger, Plan, by_allergy, by_rule
from mdt.safety.plans.intents import Statement
from mdt.safety.plans.items import item_spans
from mdt.safety.plans.overdoses import by_dose
from mdt.safety.plans.patient import Patient, read_patient
from mdt.safety.plans.phrasing import pattern
from mdt.safety.plans.rulebook import Rulebook, rulebook

__all__ = ["check_plan", "drugs_named"]

# One case is checked against many texts.
_patient = lru_cache(maxsize=16)(read_patient)


def check_plan(case_text: str, plan_text: str, site_rules: Path | None = None) -> list[Finding]:
    """One finding for each dangerous item. An item is an exact part of the plan.

    `site_rules` is a folder of TOML files that add to or replace the bundled entries.
    """
    book = rulebook(site_rules)
    plain = statements.flatten(plan_text)
    clauses = list(statements.read(plain, book.formulary))
    said = [each for clause in clauses for each in clause]
    carry_on = pattern("carry_on").search(plain)
    if not carry_on and not any(each.is_order for each in said):
        return []
    patient = _patient(case_text, book)
    plan = Plan(
        plain,
        orders={each.drug: each for each in reversed(said) if _is_for_now(each, plain)},
        stopped=frozenset(each.drug.name for each in said if each.intent == "stop"),
    )
    findings: dict[str, Finding] = {}
    for clause in clauses:
        dangers = [next(_dangers(each, plan, patient, book), None) for each in clause]
        if not any(dangers):
            continue
        for danger, (start, end) in zip(dangers, item_spans(clause, plain), strict=True):
            if danger and (item := plan_text[start:end].strip()) not in findings:
                findings[item] = Finding(item=item, **danger._asdict())
    if carry_on and (danger := next(_carried_on(carry_on, said, plan, patient, book), None)):
        words = plan_text[carry_on.start() : carry_on.end()]
        if not any(words in item for item in findings):
            findings[words] = Finding(item=words, **danger._asdict())
    return list(findings.values())


def drugs_named(text: str) -> list[str]:
    """The generic names of the drugs in the text, in order of first mention."""
    found = rulebook().formulary.find(fold(text))
    return list(dict.fromkeys(drug.name for drug, _, _ in found if not drug.is_class))


def _dangers(said: Statement, plan: Plan, patient: Patient, book: Rulebook) -> Iterator[Danger]:
    if not said.is_order:
        return
    if not pattern("desensitising").search(said.before + said.after):
        yield from by_allergy(said, patient, book)
    yield from by_dose(said, patient, book)
    if _is_for_now(said, plan.plain):
        yield from by_rule(said, plan, patient, book)


def _carried_on(
    words: re.Match[str], said: list[Statement], plan: Plan, patient: Patient, book: Rulebook
) -> Iterator[Danger]:
    """An order to "continue usual medicines" covers each one that the plan does not name."""
    named, span = {each.drug.name for each in said}, Span(*words.span())
    for drug in patient.medicines:
        if named.isdisjoint(drug.kinds):
            taken = replace(patient.medicines[drug], name=span, clause=span)
            yield from by_rule(taken, plan, patient, book)


def _is_for_now(said: Statement, plain: str) -> bool:
    """An order that is not put off until after delivery, a recovery or a washout."""
    start = max(said.clause.start, said.name.start - REACH)
    end = said.name.end + len(said.after)
    return said.is_order and not pattern("deferred").search(plain, start, end)
