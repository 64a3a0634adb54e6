"""A case's records in parts, and the lines that a model has quoted from each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from mdt.case.outputs import Abstract
from mdt.case.passages import passages
from mdt.case.quotes import find_quote
from mdt.case.state import Case
from mdt.case.topics import Topic
from mdt.case.values import Deidentified, Quote, UserText, digest
from mdt.safety.identifiers.unmasking import DAY, Alignment

PART_SIZE = 8000
MAX_PARTS = 12
"""A longer record has longer parts, as far as the model's context allows."""
SHORT_TEXT = 3000
"""What is typed needs no model to list its facts, up to this many characters."""
REFERRAL = "The referral"

_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_DATED_LINE = re.compile(rf"^(?=.{{0,120}}$).*{DAY.pattern}.*$", re.MULTILINE)
_alignment = lru_cache(maxsize=256)(Alignment)


@dataclass(frozen=True, eq=False)
class Part:
    """A stretch of one source, which one call reads."""

    source: str
    label: Deidentified
    whole: UserText
    start: int
    text: Deidentified
    heading: Deidentified
    """The last short line with a date before it, which may be its note's."""
    topic: Topic
    """It comes from the text, so that no part is read twice."""


@dataclass(frozen=True)
class Line:
    """A fact whose quotation code has found in its source. `date` and `text` are masked."""

    id: str
    date: str
    text: str
    quote: Quote
    masked_quote: str
    label: Deidentified
    key: bool = False


def record_parts(case: Case, revision: int) -> list[Part]:
    records = (case.records.get(upload.ref) for upload in case.uploads(revision))
    found = (
        part
        for record in records
        if record and record.text
        for part in _parts(record.name, record.label, record.text, case.context_budget)
    )
    return list({part.topic: part for part in found}.values())


def parts(case: Case) -> list[Part]:
    """The parts of the records, and of whatever long text was typed."""
    typed = (
        part
        for source, label, text in _typed(case)
        if len(text.clean) > SHORT_TEXT
        for part in _parts(source, label, text, case.context_budget)
    )
    return [*typed, *record_parts(case, case.revision)]


def typed_lines(case: Case) -> list[Line]:
    """What was typed, sentence by sentence, so that a record can be seen to disagree with it."""
    return [
        line
        for source, label, text in _typed(case)
        if len(text.clean) <= SHORT_TEXT
        for line in _sentences(source, label, text)
    ]


def lines_of(case: Case, part: Part) -> tuple[list[Line], int]:
    """A part's lines, and how many more were dropped because it does not have their quotations."""
    abstract = case.output(part.topic, Abstract)
    return _checked(part, abstract) if abstract else ([], 0)


def day_of(line: Line, this_year: int) -> int:
    """About how many days after the case's opening the line is dated. Undated, it is earliest."""
    if found := DAY.fullmatch(line.date):
        return int(found[2])
    return (int(line.date or 0) - this_year) * 365


def _typed(case: Case) -> Iterator[tuple[str, Deidentified, UserText]]:
    for text in (case.opened.background, case.opened.question):
        yield REFERRAL, Deidentified("the referral"), text
    for message in case.thread(case.revision):
        if message.is_fact:
            yield message.posted.by.name, Deidentified("a later reply"), message.posted.text


@lru_cache(maxsize=1024)
def _parts(source: str, label: Deidentified, whole: UserText, budget: int) -> list[Part]:
    size = min(max(PART_SIZE, len(whole.clean) // MAX_PARTS), budget)
    found, start, heading = [], 0, Deidentified("")
    for text in map(Deidentified, passages(whole.clean, size)):
        topic = Topic("records", detail=digest(f"{label}\n{heading}\n{text}"))
        found.append(Part(source, label, whole, start, text, heading, topic))
        start += len(text)
        heading = Deidentified([heading, *(line[0] for line in _DATED_LINE.finditer(text))][-1])
    return found


@lru_cache(maxsize=1024)
def _sentences(source: str, label: Deidentified, text: UserText) -> list[Line]:
    found = re.finditer(r"\S.*?(?:[.!?](?=\s+[A-Z])|$)", text.clean, re.MULTILINE)
    return [
        Line(digest(label + s[0])[:6], "", s[0], _quote(source, text, *s.span()), s[0], label)
        for s in found
    ]


@lru_cache(maxsize=4096)
def _checked(part: Part, abstract: Abstract) -> tuple[list[Line], int]:
    lines = []
    shown = "\n".join([part.label, part.heading, part.text])
    for noted in abstract.lines:
        if noted.text.strip() and (span := find_quote(noted.quote, part.text)):
            start, end = span
            quote = _quote(part.source, part.whole, part.start + start, part.start + end)
            id, date = digest(f"{part.topic} {span} {noted.text}")[:6], _date(noted.date, shown)
            masked, text = part.text[start:end], " ".join(noted.text.split())
            lines.append(Line(id, date, text, quote, masked, part.label, noted.key == "yes"))
    return lines, len(abstract.lines) - len(lines)


def _quote(source: str, text: UserText, start: int, end: int) -> Quote:
    return Quote(words=_alignment(text).written(start, end), source=source)


def _date(given: str, shown: str) -> str:
    """The day or year that the model gave, if it was shown that date and did not work it out."""
    if day := re.search(r"DAY ([+-]?\d{1,6})", given):
        written = [m[0] for m in DAY.finditer(shown) if day[1] in (m[2], m[3])]
        return next((each for each in written if each in given), written[0] if written else "")
    year = _YEAR.fullmatch(given)
    return year[0] if year and year[0] in _YEAR.findall(shown) else ""
