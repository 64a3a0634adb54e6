"""A citation stands only if its source was retrieved for the case, or a clinician gave it."""

import re
from typing import TypeVar

from mdt.case.state import Case
from mdt.case.values import Value
from mdt.chart.build import chart_of

V = TypeVar("V", bound=Value)

REMOVED = "[citation removed: not retrieved]"
LABELS = re.compile(r"\[(S\d+(?:\s*[,;]\s*S\d+)*)\]")
REFERENCE = re.compile(
    r"""
      (?:https?://)?(?:www\.)?(?:pubmed\.ncbi\.nlm\.nih\.gov|ncbi\.nlm\.nih\.gov/pubmed)/\d+/?
    | \b(?:PMIDs?|PubMed(?:\ IDs?)?)[\s:#=-]{0,4}\d{4,9}(?:(?:\s?[,;/]\s?|,?\ and\ )\d{6,9})*
    | \b(?:NCT\ ?\d{8}|PMC\d{5,9})\b
    | \b10\.\d{4,9}/[^\s\])]*[A-Za-z0-9]
    """,
    re.IGNORECASE | re.VERBOSE,
)


def cited(text: str) -> list[str]:
    return [label for labels in LABELS.findall(text) for label in re.findall(r"S\d+", labels)]


def without_unretrieved(output: V, case: Case) -> V:
    """The output with a mark in place of each citation that does not stand."""

    def checked(value: object) -> object:
        match value:
            case dict():
                return {name: checked(item) for name, item in value.items()}
            case tuple():
                return [checked(item) for item in value]
        return _checked(value, case) if isinstance(value, str) else value

    return type(output).model_validate(checked(output.model_dump()))


def _checked(text: str, case: Case) -> str:
    sources = case.sources

    def labels(match: re.Match[str]) -> str:
        real = [label for label in cited(match[0]) if label in sources]
        return f"[{', '.join(real)}]" if real else REMOVED

    def reference(match: re.Match[str]) -> str:
        told = (source.written for source in chart_of(case).sources)
        known = " ".join([*told, *(f"{s.title} {s.text} {s.url}" for s in sources.values())])
        ids = [match[0]] if match[0].startswith("10.") else re.findall(r"\d{4,}", match[0])
        real = all(re.search(rf"(?<!\d){re.escape(id)}(?!\d)", known) for id in ids)
        return match[0] if real else REMOVED

    return REFERENCE.sub(reference, LABELS.sub(labels, text))
