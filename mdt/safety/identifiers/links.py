"""Emails, links, mentions and whatever else its shape alone gives away."""

from collections.abc import Iterator

from mdt.safety.identifiers.masked_text import MARK, Span
from mdt.safety.identifiers.numbers import code_span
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


def links(text: str) -> Iterator[Span]:
    for kind, shape in _LINKS:
        for found in pattern(shape).finditer(text):
            yield code_span(found, kind, "key")._replace(start=found.start(), end=found.end())
