"""The identifiers that a label or their own shape gives away."""

import re
from collections.abc import Iterator, MutableMapping

from mdt.case.values import now
from mdt.safety.identifiers import numbers, timeline
from mdt.safety.identifiers.masked_text import (
    MARK,
    MARKS,
    PLACEHOLDER,
    MaskedText,
    Span,
    after,
    before,
)
from mdt.safety.identifiers.numbers import code_span, is_amount
from mdt.safety.identifiers.vocabulary import pattern

_EMAIL = r"(?<![\w.+'-])[\w.+'-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){0,5}\.[a-z]{2,20}"
_LINK_TEXT = rf"(?:(?!{MARK})[^\s<>|])"
_LINK_END = r"(?<![.,;:!?)\]'\"])"
_LABEL = rf"(?:\|(?:(?!{MARK})[^<>\n]){{0,300}})?"
_LINKS = (
    ("EMAIL", rf"<mailto:(?P<key>{_LINK_TEXT}{{1,300}}){_LABEL}>"),
    ("PHONE", rf"<tel:(?P<key>{_LINK_TEXT}{{1,40}}){_LABEL}>"),
    ("URL", rf"<(?P<key>https?://{_LINK_TEXT}{{1,2000}}){_LABEL}>"),
    ("NAME", rf"<@(?P<key>[UW][A-Z0-9]{{2,20}}){_LABEL}>"),
    ("URL", rf"\b(?P<key>(?:(?:https?|ftp)://|www\.){_LINK_TEXT}+{_LINK_END})"),
    ("EMAIL", rf"(?P<key>{_EMAIL})"),
    (
        "URL",
        r"(?<![\w.-])(?P<key>(?:[\w-]{2,63}\.){1,5}(?-i:com|org|net|edu|gov|uk|io)\b"
        rf"(?:/{_LINK_TEXT}*{_LINK_END})?)",
    ),
    ("NAME", r"(?<![\w<])@(?P<key>[a-z]{1,30}[._][a-z]{1,30}\d{0,4})"),
    ("NAME", r"(?:(?<=姓名[:：])|(?<=氏名[:：])|(?<=患者[:：])) ?(?P<key>[\u4e00-\u9fff]{2,4})"),
    ("NUMBER", r"(?<![\w:])(?P<key>(?:[0-9a-f]{2}:){5}[0-9a-f]{2})(?![\w:])"),
    ("NUMBER", r"(?<![\w:])(?P<key>[0-9a-f]{4}(?::[0-9a-f]{0,4}){3,7})(?![\w:])"),
    ("NUMBER", r"(?<![\w/])(?P<key>(?-i:[A-Z]{1,4})/(?:\d{2,4}/\d{4,9}|\d{4,9}/\d\d))(?![\w/])"),
    ("NUMBER", r"(?<![\w.])(?P<key>\d{1,3}(?:\.\d{1,3}){3})(?!\.?\d)"),
)


def mask_shapes(marked: MaskedText, entries: MutableMapping[str, str]) -> None:
    """Masks links, numbers and dates, the surest first. Dates are added to `entries`."""
    marked.mask(_placed(marked.text))
    marked.mask(_links(marked.text))
    marked.mask(numbers.labelled(marked.text))
    marked.mask(timeline.dates(marked.text, entries, now().date()))
    marked.mask(numbers.shaped(marked.text, marked.entries | entries.keys()))


def _placed(text: str) -> Iterator[Span]:
    for found in re.finditer(PLACEHOLDER, text):
        yield Span(*found.span(), found["kind"] or "DATE", shown=found[0])


def _links(text: str) -> Iterator[Span]:
    for kind, shape in _LINKS:
        for found in pattern(shape).finditer(text):
            yield code_span(found, kind, "key")._replace(start=found.start(), end=found.end())


def ages_over_89(text: str) -> Iterator[Span]:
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
        is_labelled = pattern(
            r"\b(?:aged?(?: of)?|edad|s?he(?: is|'s)|turn(?:ed|s))\W{0,3}$"
        ).search(lead)
        is_aside = re.match(r"[,).]| and", tail) and pattern(
            rf"{MARKS['NAME']}(?:(?: [a-z ]+\)|\))?, | \(| is )$|\b{{person}},? (?:who )?is $"
        ).search(lead)
        is_with_sex = re.match(r" ?[MF]\b(?!/)|[mf]\b(?!\))| ?[♀♂]| (?:fe)?male", tail) and not (
            pattern(r"\b{temperature}\b[^.;,]*$").search(lead)
            or (re.match(r" ?[Ff]\b", tail) and re.search(r"\d ?°? ?C\W+$", lead))
        )
        if is_stated or is_with_sex or ((is_labelled or is_aside) and not is_amount(found)):
            yield Span(*found.span(), "AGE", shown="90+")
