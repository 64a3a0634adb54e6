"""Dividing a text into clauses, and each clause among the drugs that it names."""

import re
from collections.abc import Iterator

from mdt.chart.assertion import REACH, Span, clauses, fold
from mdt.safety.plans.formulary import Drug, Formulary
from mdt.safety.plans.intents import Statement, interpret
from mdt.safety.plans.phrasing import pattern


def flatten(text: str) -> str:
    """Folded text in which "p.o." and "max." end no sentence. Positions do not move."""
    return pattern("abbreviation_stop").sub(" ", fold(text).replace("\t", " "))


def read(plain: str, formulary: Formulary) -> Iterator[list[Statement]]:
    """The statements of each clause of flattened text that names a drug."""
    names = list(formulary.find(plain))[::-1]
    heading = ""
    for clause in clauses(plain) if names else ():
        if re.search(r"\n\s*\n *$", plain[max(0, clause.start - 8) : clause.start]):
            heading = heading if pattern("bullet").match(plain, clause.start) else ""
        inside = []
        while names and names[-1][1] < clause.end:
            inside.append(names.pop())
        words = plain[clause.start : clause.end]
        if not inside and _is_heading(plain, clause):
            heading = words[-REACH:].strip("#*: ") + ":"
        elif re.match(r"[\w ]{1,30}:", words):
            heading = ""
        if inside:
            yield interpret(_statements(plain, clause, inside), heading, plain)


def _is_heading(plain: str, clause: Span) -> bool:
    words = plain[clause.start : clause.end].rstrip("* ")
    titled = pattern("title").fullmatch(words) and plain.startswith(("\n", "\r"), clause.end)
    return bool(titled) or words.endswith(":") or words.startswith("#")


def _statements(plain: str, clause: Span, names: list[tuple[Drug, int, int]]) -> list[Statement]:
    # "Lantus (insulin glargine) 10 units" names one drug, and the dose is its.
    merged: list[tuple[Drug, int, int]] = []
    for drug, start, end in names:
        if merged and drug is merged[-1][0] and plain[merged[-1][2] : start] in (" (", " ", "/"):
            start = merged.pop()[1]
        merged.append((drug, start, end))
    ends = [clause.start, *(end for _, _, end in merged)]
    starts = [*(start for _, start, _ in merged[1:]), clause.end]
    return [
        Statement(
            drug,
            Span(start, end),
            clause,
            before=plain[max(earlier, start - REACH) : start],
            after=plain[end : min(later, end + REACH)],
        )
        for (drug, start, end), earlier, later in zip(merged, ends, starts, strict=False)
    ]
