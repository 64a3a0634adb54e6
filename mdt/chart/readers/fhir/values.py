"""FHIR's data types in words (hl7.org/fhir/datatypes.html).

An element may be one value or a list, depending on the version and on whether it came as XML, so
every element is read with `each` or `first`.
"""

import re
from decimal import Decimal
from typing import Any

from mdt.chart.readers.document import joined, labelled
from mdt.chart.readers.summary import between, code_words, shown_time, system_name

Json = dict[str, Any]

_TYPE = re.compile(
    "Codeable(?:Concept|Reference)|Reference|DateTime|Date|Time|Instant|Period|Quantity|String"
    "|Boolean|Coding|Code|Range|Age|Integer|Decimal|Ratio|Duration|Timing|SampledData|Markdown"
    "|(?:Positive|Unsigned)Int|Annotation|Attachment|Dosage"
)
_PERIODS = {"s": "second", "min": "minute", "h": "hour", "d": "day", "wk": "week", "mo": "month"}
_PERIODS |= {"a": "year"}
_EVENTS = {"HS": "at bedtime", "MORN": "in the morning", "NOON": "at noon", "EVE": "in the evening"}
_EVENTS |= {"NIGHT": "at night", "AC": "before meals", "PC": "after meals", "C": "with meals"}


def each(node: Any, *paths: str) -> list[Any]:
    """Every value at these dotted paths. `value[x]` stands for that element in any type."""
    found: list[Any] = []
    for path in paths if isinstance(node, dict) else ():
        name, _, rest = path.partition(".")
        if name in node or name.endswith("[x]"):
            for key in keys(node, name):
                for value in node[key] if isinstance(node[key], list) else [node[key]]:
                    if rest:
                        found += each(value, rest)
                    elif value is not None and value != "":
                        found.append(value)
    return found


def keys(node: Json, name: str) -> list[str]:
    """The keys that an element has here: its name, or for `value[x]` its name and a type."""
    if not name.endswith("[x]"):
        return [name] if name in node else []
    stem = name[:-3]
    return [k for k in node if k.startswith(stem) and (k == stem or _TYPE.fullmatch(k, len(stem)))]


def first(node: Any, *paths: str) -> Any:
    return next(iter(each(node, *paths)), None)


def text(node: Any, *paths: str) -> str:
    """The first plain value at these paths."""
    return next((str(value) for value in each(node, *paths) if not isinstance(value, dict)), "")


def codes(node: Any, *paths: str) -> set[str]:
    """Statuses and the like, which are bare codes in some versions and concepts in others."""
    found = set()
    for value in each(node, *paths):
        inner = each(value, "coding.code", "code") or each(value, "text", "coding.display")
        found |= {str(code).lower() for code in (inner if isinstance(value, dict) else [value])}
    return found


def loinc(node: Json) -> str:
    codings = each(node, "code.coding")
    return next((text(c, "code") for c in codings if system_name(text(c, "system")) == "LOINC"), "")


def concept(value: Json) -> str:
    """A concept's or a coding's words, or else its codes."""
    own, display = text(value, "text"), text(value, "coding.display", "display")
    if own or display:
        return joined(own or display)
    codings = each(value, "coding") or [value]
    return joined(*(code_words(text(c, "system"), text(c, "code")) for c in codings[:3]))


def amount(value: Any) -> str:
    """A number to six figures, which keep what an analyser reports and drop computed noise."""
    if isinstance(value, float) and abs(value) < 1e5:
        return f"{Decimal(f'{value:.6g}'):f}"
    return "" if value is None else str(value)


def quantity(value: Json) -> str:
    if not (number := amount(first(value, "value"))):
        return ""
    return joined(text(value, "comparator") + number, text(value, "unit", "units", "code"), by=" ")


def span(value: Json) -> str:
    low, high = (quantity(first(value, end) or {}) for end in ("low", "high"))
    return between(low, high) or joined(text(value, "text"))


def period(value: Json) -> str:
    start, end = text(value, "start")[:10], text(value, "end")[:10]
    return start if start == end else joined(start, labelled("until", end), by=" ")


def plain(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    words = amount(value)
    return words[:10] if re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.+Z-]+", words) else joined(words)


def frequency(repeat: Json) -> str:
    """How often, and for how long, from a Timing's `repeat`."""
    often = ""
    if length := amount(first(repeat, "period")):
        times = joined(text(repeat, "frequency") or 1, text(repeat, "frequencyMax"), by="-")
        length = joined(length, text(repeat, "periodMax"), by="-")
        unit = text(repeat, "periodUnit", "periodUnits")
        unit = _PERIODS.get(unit, unit)
        every = unit if length == "1" else f"{length} {unit}s"
        often = f"{'once' if times == '1' else f'{times} times'} every {every}"
    duration = joined(
        text(repeat, "duration"), text(repeat, "durationUnit", "durationUnits"), by=" "
    )
    bounds = first(repeat, "bounds[x]") or {}
    return joined(
        often or labelled("times a period:", text(repeat, "frequency")),
        *each(repeat, "dayOfWeek"),
        *(f"at {shown_time(str(time))[:5]}" for time in each(repeat, "timeOfDay")),
        *(_EVENTS.get(str(event), event) for event in each(repeat, "when")),
        labelled("each over", duration),
        labelled("for", quantity(bounds) or span(bounds)),
        labelled("course", period(bounds)),
        labelled("doses in all:", text(repeat, "count")),
    )


def label(key: str) -> str:
    """An element's or an extension's name in words, without the name of its type."""
    name = re.sub(rf"(?<=[a-z])(?!Date$|Time$)(?:{_TYPE.pattern})$", "", key[-200:])
    name = re.sub(r"(?i)^(?:extension-|careconnect-|gpc-|mcode-|us-core-|ukcore-)+|-\d+$", "", name)
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[-_]", " ", name).lower().strip()
