"""Ages that are rare enough to identify someone."""

import re
from collections.abc import Iterator

from mdt.safety.identifiers.masked_text import MARKS, Span, after, before
from mdt.safety.identifiers.numbers import is_amount
from mdt.safety.identifiers.vocabulary import pattern


def great_ages(text: str) -> Iterator[Span]:
    """Ages over 89. A 101F after a word for temperature is a fever."""
    shape = (
        r"(?<![\w./-])(?:9\d|1[01]\d"
        r"|(?:ninety|(?:a |one )?hundred(?: and)?)"
        r"(?:[ -](?:one|two|three|four|five|six|seven|eight|nine))?)"
        r"(?![\d+%]|[.,/]\d)"
    )
    for found in pattern(shape).finditer(text):
        lead, tail = before(found), after(found)
        is_stated = pattern(r"[ -]?{years_old}\b|(?:th|st|nd|rd) (?:birthday|year)").match(tail)
        is_labelled = pattern(r"\b(?:aged?(?: of)?|edad|s?he(?: is|'s| turned))\W{0,3}$").search(
            lead
        )
        is_aside = re.match(r"[,).]| and", tail) and pattern(
            rf"{MARKS['NAME']}(?:(?: [a-z ]+\)|\))?, | \(| is )$|\b{{person}},? (?:who )?is $"
        ).search(lead)
        is_with_sex = re.match(r" ?[MF]\b(?!/)|[mf]\b(?!\))| ?[♀♂]| (?:fe)?male", tail) and not (
            pattern(r"\b{temperature}\b[^.;,]*$").search(lead)
            or (re.match(r" ?[Ff]\b", tail) and re.search(r"\d ?°? ?C\W+$", lead))
        )
        if is_stated or is_with_sex or ((is_labelled or is_aside) and not is_amount(found)):
            yield Span(*found.span(), "AGE", shown="90+")
