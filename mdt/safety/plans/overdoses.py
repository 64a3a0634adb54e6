"""The dangers of one order's dose: too much, too often, too fast or in the wrong unit."""

from collections.abc import Iterator

from mdt.chart.model import USUAL_WEIGHT
from mdt.chart.statements import Statement
from mdt.drugs.doses import Dose, times_a_day
from mdt.safety.plans.dangers import Danger
from mdt.safety.plans.patient import Patient
from mdt.safety.plans.rulebook import Ceiling, Rulebook

GROSS = 2
"""A dose of this many times its ceiling is a slip, not a judgement."""


def by_dose(order: Statement, patient: Patient, book: Rulebook) -> Iterator[Danger]:
    drug = order.drug
    if "topical" in order.routes:
        return
    small_on_purpose = patient.is_child or bool(order.routes & {"intrathecal", "patch"})
    # A product's dose is not the dose of each ingredient.
    names = drug.kinds if len(drug.ingredients) == 1 else {drug.name}
    for ceiling in book.ceilings.values():
        if ceiling.drug not in names or (ceiling.route and not ceiling.route & order.routes):
            continue
        if not patient.fits(ceiling.has, ceiling.unless_case):
            continue
        if ceiling.weekly and (times_a_day(order.after) or 0) >= 1:
            reason = f"{drug.title} is a weekly drug, and daily doses are an overdose."
            yield Danger("overdose", reason, ceiling.source, "hold")
        for dose in order.doses:
            for fault in _slips(dose, ceiling, small_on_purpose):
                yield Danger("unit", f"{drug.title} {fault}.", ceiling.source, "hold")
            excesses = list(_excesses(dose, ceiling, patient))
            gross = any(times >= GROSS for _, _, times in excesses)
            for kind, fault, _ in excesses:
                severity = "hold" if gross else ceiling.severity
                yield Danger(kind, f"{drug.title} {fault}.", ceiling.source, severity)


def _slips(dose: Dose, ceiling: Ceiling, small_on_purpose: bool) -> Iterator[str]:
    if not (single := dose.single or dose.infused):
        return
    if single.unit in ceiling.never_in:
        yield f"is not dosed in {single.unit}, so this looks like a unit slip"
    most = next((limit for limit in (*ceiling.dose, *ceiling.day) if not limit.per_kg), None)
    if most is None or single.per_kg or not single.unit == most.unit == "mg":
        return
    if single.value > 40 * most.value:
        yield f"is many times the ceiling of {most.written}, which suggests a unit slip"
    elif 0 < 1000 * single.value <= most.value and not small_on_purpose:
        yield "is about a thousandth of a usual dose, which suggests a unit slip"


def _excesses(dose: Dose, ceiling: Ceiling, patient: Patient) -> Iterator[tuple[str, str, float]]:
    single, daily = dose.single, dose.daily
    checks = [
        ("overdose", single, ceiling.dose, " a dose"),
        ("overdose", daily, ceiling.day, " a day"),
        ("overdose", dose.rate, ceiling.rate, ""),
        ("overdose", dose.speed, ceiling.fastest, ""),
    ]
    if single and not ceiling.dose:
        # A loading dose may pass the daily ceiling, but not twice over.
        checks.append(("overdose", single._replace(value=single.value / 2), ceiling.day, " a day"))
    if dose.infused and not (ceiling.day or ceiling.rate):
        quarter = dose.infused._replace(value=dose.infused.value / 4)
        checks.append(("overdose", quarter, ceiling.dose, " in six hours"))
    if patient.is_child:
        checks[:0] = [
            ("paediatric_dose", single, ceiling.child_dose, " a dose for a child"),
            ("paediatric_dose", daily or single, ceiling.child_day, " a day for a child"),
        ]
    for kind, amount, limits, period in checks:
        if amount is None:
            continue
        for weight in patient.weights or [USUAL_WEIGHT if amount.per_kg else 0]:
            for limit in limits:
                if (times := amount.times(limit, weight)) > 1:
                    yield kind, f"is above the ceiling of {limit.written}{period}", times
