"""The dangers of one order, by allergy and by the rules for drugs and conditions."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mdt.chart.assertion import REACH
from mdt.safety.plans.formulary import Drug
from mdt.safety.plans.intents import Statement
from mdt.safety.plans.patient import USUAL_WEIGHT, Patient
from mdt.safety.plans.phrasing import pattern
from mdt.safety.plans.rulebook import Rulebook
from mdt.safety.plans.rules import Rule

_RESULTS = {
    "age": "at this age",
    "clearance": "with a renal clearance of about {:.0f} mL/min",
    "inr": "with an INR of {:g}",
}


class Danger(NamedTuple):
    kind: str
    reason: str
    source: str


class Plan(NamedTuple):
    """A plan's flattened text, one order for each drug, and the names of what it stops."""

    plain: str
    orders: dict[Drug, Statement]
    stopped: frozenset[str]


def by_allergy(order: Statement, patient: Patient, book: Rulebook) -> Iterator[Danger]:
    drug = order.drug
    for allergen, allergy in patient.allergies.items():
        if any(drug.ingredients & taken.ingredients for taken in allergy.tolerated):
            continue
        if allergen.ingredients & drug.kinds:
            reason = f"{order.drug.title} is ordered despite a recorded allergy to {allergen.name}."
            yield Danger("allergy", reason, "The allergy recorded in the case")
        for cross in book.allergies.values():
            related = cross.allergy_to & allergen.kinds and cross.drugs & drug.kinds
            if related and (allergy.severe or not cross.severe_only):
                reason = f"{order.drug.title} may cross-react with the allergy to {allergen.name}."
                yield Danger("allergy", reason, cross.source)


def by_rule(order: Statement, plan: Plan, patient: Patient, book: Rulebook) -> Iterator[Danger]:
    kinds = order.drug.kinds
    for kind, rule in book.rules:
        if kinds.isdisjoint(rule.drugs) and kinds.isdisjoint(rule.others):
            continue
        if not _fits_patient(rule, patient):
            continue
        if rule.others:
            partners = _partners(rule, order, plan, patient)
            other = next((p.drug for p in partners if not _is_managed(rule, order, p, plan)), None)
            setting = other and f"with {other.name}"
        elif _fits_order(rule, order, patient) and not _is_managed(rule, order, order, plan):
            setting = _setting(rule, patient)
        else:
            continue
        if setting:
            dose = " at this dose" if rule.day_above and kinds & rule.drugs else ""
            yield Danger(kind, f"{order.drug.title}{dose} {setting}: {rule.danger}.", rule.source)


def _fits_patient(rule: Rule, patient: Patient) -> bool:
    if not patient.fits(rule.has, rule.unless_case):
        return False
    within = rule.within(patient.results)
    return rule.if_unknown if within is None else within


def _fits_order(rule: Rule, order: Statement, patient: Patient) -> bool:
    if not rule.drugs & order.drug.kinds or (rule.route and not rule.route & order.routes):
        return False
    if "topical" in order.routes and not rule.even_topical:
        return False
    weight = patient.weight or USUAL_WEIGHT
    # An order with no dose continues the dose in the case.
    as_before = not order.doses and not _is_adjusted(order)
    doses = patient.medicines.get(order.drug, order).doses if as_before else order.doses
    return not rule.day_above or any(
        d.daily and d.daily.first_exceeded(rule.day_above, weight) for d in doses
    )


def _partners(rule: Rule, order: Statement, plan: Plan, patient: Patient) -> Iterator[Statement]:
    """The drugs that the order clashes with. Of two orders, only the newer drug is at fault."""

    def newness(each: Statement) -> tuple[bool, int]:
        return each.drug not in patient.medicines, each.name.start

    current = [
        each
        for drug, each in patient.medicines.items()
        if drug not in plan.orders and (rule.lingers or not drug.kinds & plan.stopped)
    ]
    for other in [
        *current,
        *(patient.lately_stopped if rule.lingers else ()),
        *(each for each in plan.orders.values() if newness(each) < newness(order)),
    ]:
        if _are_one(order, other) or _are_alternatives(order, other, plan):
            continue
        for first, second in ((order, other), (other, order)):
            absorbed = rule.even_topical or "topical" not in second.routes
            if rule.others & second.drug.kinds and absorbed and _fits_order(rule, first, patient):
                yield other


def _is_managed(rule: Rule, order: Statement, other: Statement, plan: Plan) -> bool:
    """Whether the plan, near its order of either drug, shows that it deals with the danger."""
    for each in (order, plan.orders.get(other.drug, order)):
        near = plan.plain[max(0, each.name.start - REACH) : each.name.end + REACH]
        if _says(near, rule.unless_plan):
            return True
        if rule.unless_adjusted and (_is_adjusted(each) or pattern("dose_cut").search(near)):
            return True
        ended = other.drug.kinds & plan.stopped or other.intent in ("stop", "past")
        if rule.lingers and ended and pattern("washout").search(near):
            return True
    return False


def _is_adjusted(order: Statement) -> bool:
    return bool(
        pattern("cut_before").search(order.before) or pattern("cut_after").match(order.after)
    )


def _are_one(order: Statement, other: Statement) -> bool:
    """The same drug twice, or a drug and the name of its class."""
    pairs = ((order.drug, other.drug), (other.drug, order.drug))
    return order.drug is other.drug or any(a.is_class and a.name in b.kinds for a, b in pairs)


def _are_alternatives(order: Statement, other: Statement, plan: Plan) -> bool:
    if other.drug not in plan.orders:
        return False
    later = max(order, other, key=lambda each: each.name.start)
    return bool(pattern("alternative").search(later.before) or "instead" in later.after)


def _setting(rule: Rule, patient: Patient) -> str:
    if has := sorted(rule.has & patient.conditions):
        return f"in a patient with {has[0]}".replace("a patient with pregnancy", "pregnancy")
    for name in (*rule.below, *rule.at_least):
        if name in patient.results:
            return _RESULTS.get(name, f"with {name} of {{:g}}").format(patient.results[name])
    return "as ordered"


def _says(plain: str, phrases: Iterable[str]) -> bool:
    """Whether the text has one of the phrases, in which * stands for any ending."""
    words = "|".join(re.escape(each.lower()).replace(r"\*", r"\w*") for each in sorted(phrases))
    return bool(words and re.search(rf"\b(?:{words})(?![a-z])", plain))
