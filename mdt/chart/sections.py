"""The sections of a note whose heading changes what their words mean, such as a family history.

A section that runs too far would hide an emergency, so where its end is in doubt it ends early.
"""

import re
from bisect import bisect
from typing import Literal, NamedTuple

from mdt.chart.caching import cached_by_text

Kind = Literal["family", "history", "review", "denied", "advice", "operation", "other"]

_TITLES: dict[Kind, str] = {
    "family": r"fhx?|family (?:medical |and social )?(?:history|hx)",
    "history": r"pmhx?|pshx?|background|allergies|(?:past|previous) (?:\w+ ){0,3}(?:history|hx)"
    r"|(?:medical|surgical|psychiatric|obstetric|birth) (?:history|hx)|medical|surgical"
    r"|(?:past|previous|prior|resolved) (?:illness\w*|problems|operations|surgeries|admissions)",
    "review": r"ros|review of (?:systems|symptoms)|systems? (?:review|enquiry)",
    "denied": r"denies|negative for|(?:pertinent |relevant )?negatives",
    "advice": r"(?:informed )?consent|risks(?: (?:and benefits|discussed|explained|include))?"
    r"|safety.?net\w*(?: advice)?|return precautions|warning signs|(?:possible )?side.effects",
    "operation": r"(?:pre|post).?op(?:erative|procedure)? diagnos[ie]s|technique|specimens?"
    r"|(?:description|details|title|name) of (?:the )?(?:procedure|operation)"
    r"|(?:operative )?(?:procedures?|operations?)(?: (?:performed|in detail|details|description))"
    r"|operative (?:procedure|findings|technique)|(?:gross|ma?i?croscopic) (?:description|exam\w*)",
    "other": r"pc|hpc|hpi|cc|o/e|dhx?|shx?|obs|vital\w*(?: signs)?|imp|impression|assessment.*|plan"
    r"|(?:physical |on )?exam\w*|social (?:history|hx)|(?:current )?med(?:s|ications?)|results"
    r"|history of present\w* \w+|(?:chief|presenting) complaint|labs|laboratory.*|diagnos[ie]s",
}
_TITLE = re.compile("|".join(f"(?P<{kind}>{title})" for kind, title in _TITLES.items()))
_WORDS = r"[^\W\d_][\w/&'-]{0,20}(?: [\w/&'-]{1,20}){0,4}"
_HEADING = re.compile(
    rf"^[ \t#*_]{{0,8}}(?P<alone>{_WORDS})(?P<colon>:)?[ \t*_:\r]{{0,8}}$"
    rf"|(?:^[ \t#*_]{{0,8}}|(?<=[.,])[ ]{{0,2}})(?P<inline>{_WORDS})\**:",
    re.MULTILINE,
)
_EMPTY_LINE = re.compile(r"\n[ \t\r]*\n")
_UNDER_ITEM = re.compile(r"\n- .*(?:\n  .*)*+\Z")
_FEWEST_IN_A_DOCUMENT = 3


class Section(NamedTuple):
    """What stands under a heading, which is `text[start:end]`."""

    kind: Kind
    start: int
    end: int


def section_at(text: str, position: int) -> Section | None:
    """The section that holds this position, if its heading is one that matters."""
    sections = _sections(text)
    index = bisect(sections, position, key=lambda section: section.start)
    return sections[index - 1] if index and position < sections[index - 1].end else None


@cached_by_text
def _sections(text: str) -> list[Section]:
    headings = _headings(text)
    document = len(headings) >= _FEWEST_IN_A_DOCUMENT
    sections = []
    for number, (kind, heading) in enumerate(headings, 1):
        start = heading.end()
        end = headings[number][1].start() if number < len(headings) else len(text)
        if kind == "other" or (heading["inline"] and not document):
            continue
        content = end - len(text[start:end].lstrip())
        if heading["inline"]:
            line_end = text.find("\n", start, end)
            end = end if line_end < 0 else line_end
        elif not (document and _EMPTY_LINE.search(text, start, content)):
            # Only a note that leaves an empty line under its headings has them within a section.
            gap = _EMPTY_LINE.search(text, content, end)
            end = gap.start() if gap else end
        sections.append(Section(kind, start, end))
    return sections


def _headings(text: str) -> list[tuple[Kind, re.Match[str]]]:
    headings: list[tuple[Kind, re.Match[str]]] = []
    for found in _HEADING.finditer(text):
        title = found["alone"] or found["inline"]
        above = headings[-1][0] if headings else None
        if known := _TITLE.fullmatch(title.lower()):
            if above == "history" or title.lower() not in ("medical", "surgical"):
                headings.append((next(kind for kind in _TITLES if known[kind]), found))
        elif found["inline"] and above in ("family", "review") and not _is_shouted(title):
            continue  # "Uncle:" and "Chest:" divide these sections, and do not end them.
        elif found["inline"] and above == "history" and _is_in_list_item(text, found.start()):
            continue
        elif found["inline"] or found["colon"] or _is_shouted(title):
            headings.append(("other", found))
    return headings


def _is_in_list_item(text: str, position: int) -> bool:
    """Whether it is in an item of a list, or on a line that is indented under one."""
    return _UNDER_ITEM.search(text, max(0, position - 1000), position + 2) is not None


def _is_shouted(title: str) -> bool:
    """Whether it is in capitals, and too long to be an abbreviation such as COPD."""
    return title.isupper() and len(title) > 6
