"""FHIR R4 data types in words (hl7.org/fhir/R4/datatypes.html)."""

from decimal import Decimal
from typing import Any

Json = dict[str, Any]

_PERIODS = {"s": "second", "min": "minute", "h": "hour", "d": "day", "wk": "week", "mo": "month"}


def joined(*parts: object, by: str = ", ") -> str:
    return by.join(" ".join(str(part).split()) for part in parts if part)


def labelled(label: str, text: object) -> str:
    return f"{label} {text}" if text else ""


def concept(value: Json | list[Json] | None) -> str:
    if isinstance(value, list):
        return joined(*map(concept, value))
    value = value or {}
    codings = value.get("coding", [])
    names = [
        value.get("text"),
        *(coding.get(key) for key in ("display", "code") for coding in codings),
    ]
    return joined(next(filter(None, names), ""))


def code(value: Json | str | None) -> str:
    """A status, which is a bare code on some resources and a concept on others."""
    if isinstance(value, str):
        return value
    codes = (coding.get("code") for coding in (value or {}).get("coding", []))
    return str(next(filter(None, codes), concept(value))).lower()


def quantity(value: Json | None) -> str:
    if not value or value.get("value") is None:
        return ""
    # Six figures keep what an analyser reports, and drop the noise of computed values.
    number = value["value"]
    if isinstance(number, float) and abs(number) < 1e5:
        number = f"{Decimal(f'{number:.6g}'):f}"
    return joined(
        f"{value.get('comparator', '')}{number}", value.get("unit") or value.get("code"), by=" "
    )


def span(value: Json) -> str:
    low, high = quantity(value.get("low")), quantity(value.get("high"))
    if low and high:
        return f"{low} to {high}"
    return labelled("at least", low) or labelled("up to", high) or joined(value.get("text"))


def choice(node: Json, name: str) -> str:
    """Whichever type an element such as value[x] has."""
    for key, value in node.items():
        match key.removeprefix(name) if key.startswith(name) else None:
            case "Quantity" | "Age":
                return quantity(value)
            case "CodeableConcept":
                return concept(value)
            case "Range":
                return span(value)
            case "Ratio":
                return joined(
                    *(quantity(value.get(k)) for k in ("numerator", "denominator")), by=" / "
                )
            case "Boolean":
                return "yes" if value else "no"
            case "String" | "Integer" | "Time":
                return joined(str(value))
            case "DateTime" | "Instant":
                return str(value)[:10]
            case "Period":
                return joined(
                    value.get("start", "")[:10],
                    labelled("until", value.get("end", "")[:10]),
                    by=" ",
                )
            case "SampledData":
                return "a waveform, not read"
    return ""


def moment(resource: Json) -> str:
    """When a result was taken, to the minute, in the time zone where it was recorded."""
    period = resource.get("effectivePeriod", {})
    times = [resource.get("effectiveDateTime"), resource.get("effectiveInstant")]
    times += [period.get("start"), period.get("end"), resource.get("issued")]
    return str(next(filter(None, times), ""))[:16].replace("T", " ")


def dosage(dose: Json) -> str:
    """The written directions, with the structured ones: either may say more than the other."""
    timing = dose.get("timing", {})
    repeat = timing.get("repeat", {})
    often = concept(timing.get("code"))
    if "period" in repeat:
        times = joined(repeat.get("frequency", 1), repeat.get("frequencyMax"), by="-")
        period = joined(f"{float(repeat['period']):g}", repeat.get("periodMax"), by="-")
        unit = _PERIODS.get(repeat.get("periodUnit"), "year")
        every = unit if period == "1" else f"{period} {unit}s"
        often = f"{'once' if times == '1' else f'{times} times'} every {every}"
    amounts = [choice(d, kind) for d in dose.get("doseAndRate", []) for kind in ("dose", "rate")]
    reason = concept(dose.get("asNeededCodeableConcept"))
    parts = [
        *(f"dose {amount}" if amount.replace(".", "").isdigit() else amount for amount in amounts),
        concept(dose.get("route")),
        often,
        *repeat.get("dayOfWeek", []),
        "as needed" if dose.get("asNeededBoolean") else labelled("as needed for", reason),
    ]
    text = dose.get("text") or dose.get("patientInstruction", "")
    return joined(text, *(part for part in parts if part.lower() not in text.lower()))
