"""The dangers of one order, by allergy and by the rules for drugs and conditions."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mdt.case.values import Severity
from mdt.chart.model import USUAL_WEIGHT
from mdt.chart.statements import Statement
from mdt.drugs.phrasing import pattern
from mdt.safety.plans.orders import Line, Plan
from mdt.safety.plans.patient import Patient
from mdt.safety.plans.rulebook import PublishedRule, Rule, Rulebook

_RESULTS = {
    "age": "at this age",
    "clearance": "with a renal clearance of about {:.0f} mL/min",
    "inr": "with an INR of {:g}",
}


class Danger(NamedTuple):
    kind: str
    reason: str
    source: str
    severity: Severity


def by_allergy(order: Statement, patient: Patient, book: Rulebook) -> Iterator[Danger]:
    """A desensitisation or a challenge is given because of the allergy, so it is only cautioned."""
    on_purpose = pattern("desensitising").search(order.before + order.after)
    for reason, source, severity in _allergies(order, patient, book):
        yield Danger("allergy", reason, source, "caution" if on_purpose else severity)


def _allergies(
    order: Statement, patient: Patient, book: Rulebook
) -> Iterator[tuple[str, str, Severity]]:
    drug = order.drug
    for allergen, allergy in patient.history.allergies.items():
        if any(drug.ingredients & taken.ingredients for taken in allergy.tolerated):
            continue
        recorded = f"a recorded allergy to {allergen.name}"
        if allergen.ingredients & drug.kinds:
            reason = f"{drug.title} is ordered despite {recorded}."
            yield reason, "The allergy recorded in the case", "hold"
        for cross in book.allergies.values():
            theirs, its = cross.allergy_to & allergen.kinds, cross.drugs & drug.kinds
            if not (theirs and its) or (cross.severe_only and not allergy.severe):
                continue
            if shared := sorted(theirs & its - drug.ingredients):
                reason = f"{drug.title} is one of the {shared[0]}, and there is {recorded}."
            else:
                reason = f"{drug.title} may cross-react with the allergy to {allergen.name}."
            yield reason, cross.source, cross.severity


def by_rule(line: Line, plan: Plan, patient: Patient, book: Rulebook) -> Iterator[Danger]:
    order = line.said
    kinds = order.drug.kinds
    wait = line.waits_for
    if wait == "birth" and "pregnancy" not in patient.conditions:
        wait = None
    for kind, rule in book.about(order.drug):
        if not _fits_patient(rule, patient) or (wait and _is_waited_out(rule, wait, patient, book)):
            continue
        if rule.others:
            partners = _partners(rule, line, plan, patient)
            if wait and not rule.lingers:
                partners = (p for p in partners if _is_for_good(p, plan, patient))
            if isinstance(rule, PublishedRule):
                partners = (p for p in partners if not book.has_own_rule(order.drug, p.drug))
            other = next((p.drug for p in partners if not _is_managed(rule, line, p, plan)), None)
            setting = other and f"with {other.name}"
        elif _fits_order(rule, order, patient) and not _is_managed(rule, line, order, plan):
            setting = _setting(rule, patient)
        else:
            continue
        if setting:
            dose = " at this dose" if rule.day_above and kinds & rule.drugs else ""
            reason = f"{order.drug.title}{dose} {setting}: {rule.danger}."
            yield Danger(kind, reason, rule.source, rule.severity)


def _is_waited_out(rule: Rule, wait: str, patient: Patient, book: Rulebook) -> bool:
    """Whether an order that is put off escapes the rule. A hold that will still apply stands."""
    if rule.severity == "caution" or (wait == "other_drug" and rule.others and not rule.lingers):
        return True
    has = [book.conditions.by_name[name] for name in rule.has & patient.conditions]
    passes = set(rule.measures) - {"age"} or any(each.passes for each in has)
    return bool(passes) and wait != "news"


def _is_for_good(other: Statement, plan: Plan, patient: Patient) -> bool:
    """Whether it is a usual medicine, which the patient will still be taking later."""
    kinds = other.drug.kinds
    ends = kinds & plan.stopped or "short-course antibiotics" in kinds
    return other.drug in patient.history.medicines and not ends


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
    taken = patient.history.medicines.get(order.drug)
    # An order with no dose continues the dose in the case.
    doses = taken.said.doses if taken and not (order.doses or _is_adjusted(order)) else order.doses
    return not rule.day_above or any(
        dose.daily.times(limit, weight) > 1
        for dose in doses
        if dose.daily
        for limit in rule.day_above
        for weight in patient.weights or [USUAL_WEIGHT]
    )


def _partners(rule: Rule, line: Line, plan: Plan, patient: Patient) -> Iterator[Statement]:
    """The drugs that the order clashes with. Of two orders, only the newer drug is at fault."""
    order, medicines = line.said, patient.history.medicines

    def newness(each: Line) -> tuple[bool, int]:
        return each.said.drug not in medicines, plan.place.get(each, -1)

    wanted = (rule.others if rule.drugs & order.drug.kinds else frozenset()) | (
        rule.drugs if rule.others & order.drug.kinds else frozenset()
    )
    taken = [
        each.said
        for drug, each in medicines.items()
        if drug.kinds & wanted and drug not in plan.orders
        if rule.lingers or not drug.kinds & plan.stopped
    ]
    lately = [each.said for each in patient.history.lately_stopped.values() if rule.lingers]
    ordered = [
        each.said
        for drug, each in plan.orders.items()
        if drug.kinds & wanted and newness(each) < newness(line)
        if not _are_alternatives(line, each, plan, rule)
    ]
    for other in [*taken, *lately, *ordered]:
        if _are_one(order, other):
            continue
        for first, second in ((order, other), (other, order)):
            absorbed = rule.even_topical or "topical" not in second.routes
            if rule.others & second.drug.kinds and absorbed and _fits_order(rule, first, patient):
                yield other


def _is_managed(rule: Rule, line: Line, other: Statement, plan: Plan) -> bool:
    """Whether the plan, near its order of either drug, shows that it deals with the danger."""
    for each in (line, plan.orders.get(other.drug, line)):
        if each not in plan.place:
            continue  # A usual medicine, of which the plan says nothing.
        near = plan.near(each)
        if _says(near, rule.unless_plan):
            return True
        if rule.unless_adjusted and (_is_adjusted(each.said) or pattern("dose_cut").search(near)):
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


def _are_alternatives(line: Line, other: Line, plan: Plan, rule: Rule) -> bool:
    if line.step == other.step and line.switched and other.switched and not rule.lingers:
        return True
    later = max(line, other, key=lambda each: plan.place.get(each, -1)).said
    return bool(pattern("alternative").search(later.before) or "instead" in later.after)


def _setting(rule: Rule, patient: Patient) -> str:
    if has := sorted(rule.has & patient.conditions):
        return f"in a patient with {has[0]}".replace("a patient with pregnancy", "pregnancy")
    for name in rule.measures:
        if values := rule.meeting(name, patient.results):
            worst = min(values) if name in rule.below else max(values)
            return _RESULTS.get(name, f"with {name} of {{:g}}").format(worst)
    return "as ordered"


def _says(plain: str, phrases: Iterable[str]) -> bool:
    """Whether the text has one of the phrases, in which * stands for any ending."""
    words = "|".join(re.escape(each.lower()).replace(r"\*", r"\w*") for each in sorted(phrases))
    return bool(words and re.search(rf"\b(?:{words})(?![a-z])", plain))
