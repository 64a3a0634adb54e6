"""The calculators whose result is a dose. Each gives it with its unit and what to know about it."""

from collections.abc import Callable
from typing import NamedTuple

from mdt.case.values import Problem
from mdt.chart.observations import creatinine_clearance
from mdt.evidence.calculators.inputs import Reading

ORAL_MORPHINE = {
    "morphine_oral": 1,
    "morphine_sc": 2,
    "morphine_iv": 3,
    "oxycodone_oral": 1.5,
    "oxycodone_sc": 3,
    "hydromorphone_oral": 5,
    "hydromorphone_sc": 10,
    "diamorphine_sc": 3,
    "alfentanil_sc": 30,
    "fentanyl_patch": 2.4,
    "buprenorphine_patch": 2.4,
    "codeine": 0.1,
    "dihydrocodeine": 0.1,
    "tramadol": 0.1,
    "tapentadol": 0.4,
}
"""Milligrams of oral morphine a day for each mg a day, or for each mcg/h of a patch."""
PATCHES = {"fentanyl_patch": (12, 300), "buprenorphine_patch": (5, 140)}
"""The smallest patch and the highest usual rate, in mcg/h."""
HIGH_DOSE = 120
MIN_GFR, MAX_GFR = 15, 125
MIN_CREATININE = 61.88
"""0.7 mg/dL. A lower one, as in cachexia, overstates the clearance."""


class Dose(NamedTuple):
    value: float
    unit: str
    remark: str = ""


def opioid(current: Reading, dose_in_24h: Reading, new: Reading) -> Dose:
    old, target, given = str(current.value), str(new.value), float(dose_in_24h.value)
    if (old in PATCHES) != (dose_in_24h.unit == "mcg/h"):
        raise Problem("Give a patch's dose_in_24h as its rate in mcg/h, and any other in mg.")
    if old in PATCHES and given > PATCHES[old][1]:
        raise Problem("That rate is above any usual patch. Check it, or ask a specialist.")
    morphine = given * ORAL_MORPHINE[old]
    dose = morphine / ORAL_MORPHINE[target]
    unit = "mcg/h" if target in PATCHES else "mg"
    name = target.replace("_", " ")
    remarks = [f"This dose of {name} equals {_about(morphine)} mg a day of oral morphine."]
    if old.partition("_")[0] != target.partition("_")[0]:
        remarks.append(
            "For incomplete cross-tolerance, start 25% to 50% lower, at "
            f"{_about(dose / 2)} to {_about(dose * 0.75)} {unit}, and titrate."
        )
    if target in PATCHES:
        remarks.append(_patch_advice(dose, *PATCHES[target]))
    else:
        remarks.append(
            "A breakthrough dose is a tenth to a sixth of the 24-hour dose that is chosen: "
            f"{_about(dose / 10)} to {_about(dose / 6)} mg for the full equivalent."
        )
    if old in PATCHES:
        remarks.append("A patch goes on working for 12 hours or more after it is removed.")
    if morphine > HIGH_DOSE:
        remarks.append("At this dose the ratios are least reliable: ask a specialist.")
    return Dose(dose, unit if target in PATCHES else "mg in 24 hours", " ".join(remarks))


def _patch_advice(rate: float, smallest: float, highest: float) -> str:
    if rate < smallest:
        return f"This is below the smallest patch, {smallest} mcg/h, so do not use one."
    if rate > highest:
        return f"This is above the highest usual rate, {highest} mcg/h, so do not use a patch."
    return "Round down to a patch size. It takes 12 hours or more to act: not for unstable pain."


def _about(amount: float) -> str:
    return f"{float(f'{amount:.3g}'):g}"


def dose_by_weight(dose_per_kg: Reading, weight: Reading) -> Dose:
    return Dose(float(dose_per_kg.value) * float(weight.value), dose_per_kg.unit.replace("/kg", ""))


def carboplatin(auc: Reading, gfr: Reading) -> Dose:
    return _calvert(float(auc.value), float(gfr.value))


def carboplatin_by_creatinine(
    auc: Reading, age: Reading, sex: Reading, weight: Reading, creatinine: Reading
) -> Dose:
    level = max(float(creatinine.value), MIN_CREATININE)
    female = sex.value == "female"
    clearance = creatinine_clearance(float(age.value), float(weight.value), level, female)
    if clearance < MIN_GFR:
        raise Problem(f"The clearance is under {MIN_GFR} mL/min, where the formula does not hold.")
    dose = _calvert(float(auc.value), clearance)
    floor = ", with the creatinine raised to 0.7 mg/dL" if level != creatinine.value else ""
    remark = f"The clearance is {clearance:.0f} mL/min{floor}. {dose.remark}"
    return dose._replace(remark=remark.strip())


def _calvert(auc: float, gfr: float) -> Dose:
    capped = f"The GFR was capped at {MAX_GFR} mL/min." if gfr > MAX_GFR else ""
    return Dose(auc * (min(gfr, MAX_GFR) + 25), "mg", capped)


DOSES: dict[str, Callable[..., Dose]] = {
    "opioid": opioid,
    "dose_by_weight": dose_by_weight,
    "carboplatin": carboplatin,
    "carboplatin_by_creatinine": carboplatin_by_creatinine,
}
