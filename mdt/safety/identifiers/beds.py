"""Beds, rooms and numbered wards."""

import re
from collections.abc import Iterator

from mdt.safety.identifiers.masked_text import MARKS, Span, after, before
from mdt.safety.identifiers.numbers import code_span, is_amount
from mdt.safety.identifiers.vocabulary import pattern


def beds(text: str) -> Iterator[Span]:
    for found in pattern(
        r"(?<![\w.])\d\d?[ -]?(?-i:North|South|East|West)\b(?! [A-Z]?[a-z]+ (?:st|r|av))"
    ).finditer(text):
        yield code_span(found, "BED")
    shape = r"\b{bed}(?: no)?[ .:#]{0,3}(?<![a-z])[a-z]?\d{1,4}"
    shape += r"(?:[a-z]-\d\d?|-?[a-z])?(?![\w/]|[.:-]\d)"
    shape += r"|\b(?:bay|ward|cubicle) [b-h](?![\w/&+'’-]|\.\w| diff)"
    for found in pattern(shape).finditer(text):
        is_slope = re.search(r"(?i)\b(?:of|of the|tumou?r|nail|in|to|lying) $", before(found))
        is_angle = re.match(r" ?(?:°|deg)", after(found))
        is_later = re.search(r"\d(?:h|d|x|L)$|\. ", found[0])
        if not (is_amount(found) or is_angle or is_later or (is_slope and "flat" in found[0])):
            yield code_span(found, "BED")


def bare_beds(text: str) -> Iterator[Span]:
    """Mrs Day in B6"""
    bed = r"[a-f]\d\d?"
    shape = rf"{MARKS['NAME']} in ({bed})(?![\w/:%-]|\.\d| (?:deficiency|collar))"
    for found in pattern(shape).finditer(text):
        if not is_amount(found):
            yield Span(*found.span(1), "BED", found[1].lower())
