"""The equations. Sources are in calculators.toml; each input is in the chart's unit for it."""

from collections.abc import Callable
from math import cbrt, log, sqrt

from mdt.chart.observations import conversion, creatinine_clearance


def egfr(age: float, sex: str, creatinine: float) -> float:
    kappa, alpha, factor = (0.7, -0.241, 1.012) if sex == "female" else (0.9, -0.302, 1.0)
    ratio = _mg_per_dl("creatinine", creatinine) / kappa
    return float(142 * ratio ** (alpha if ratio < 1 else -1.2) * 0.9938**age * factor)


def crcl(age: float, sex: str, weight: float, creatinine: float) -> float:
    return creatinine_clearance(age, weight, creatinine, sex == "female")


def bmi(weight: float, height: float) -> float:
    return weight / (height / 100) ** 2


def bsa(weight: float, height: float) -> float:
    return sqrt(weight * height / 3600)


def corrected_calcium(calcium: float, albumin: float) -> float:
    return calcium + 0.02 * (40 - albumin)


def anion_gap(sodium: float, chloride: float, bicarbonate: float) -> float:
    return sodium - chloride - bicarbonate


def qtc(qt: float, heart_rate: float) -> float:
    return qt / cbrt(60 / heart_rate)


def bazett(qt: float, heart_rate: float) -> str:
    """Most ECG machines print this one, so it is shown for comparison."""
    return f"By Bazett it is {qt / sqrt(60 / heart_rate):.0f} ms."


def meld3(
    sex: str,
    bilirubin: float,
    inr: float,
    creatinine: float,
    sodium: float,
    albumin: float,
    dialysis: str,
) -> float:
    log_bilirubin = log(max(_mg_per_dl("bilirubin", bilirubin), 1))
    log_creatinine = log(
        3 if dialysis == "yes" else _within(_mg_per_dl("creatinine", creatinine), 1, 3)
    )
    low_sodium = 137 - _within(sodium, 125, 137)
    low_albumin = 3.5 - _within(albumin / 10, 1.5, 3.5)
    score = (
        (1.33 if sex == "female" else 0)
        + 4.56 * log_bilirubin
        + 0.82 * low_sodium
        - 0.24 * low_sodium * log_bilirubin
        + 9.09 * log(max(inr, 1))
        + 11.14 * log_creatinine
        + 1.85 * low_albumin
        - 1.83 * low_albumin * log_creatinine
        + 6
    )
    return _within(score, 6, 40)


def _mg_per_dl(measure: str, value: float) -> float:
    return value / conversion(measure, "mg/dL")[1]


def _within(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


FORMULAS: dict[str, Callable[..., float]] = {
    "egfr": egfr,
    "crcl": crcl,
    "bmi": bmi,
    "bsa": bsa,
    "corrected_calcium": corrected_calcium,
    "anion_gap": anion_gap,
    "qtc": qtc,
    "meld3": meld3,
}
REMARKS: dict[str, Callable[..., str]] = {"qtc": bazett}
