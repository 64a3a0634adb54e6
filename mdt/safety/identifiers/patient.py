"""Telling the patient's own name and record number from the other identifiers in a text."""

import re
from collections.abc import Iterator

from mdt.safety.identifiers.masked_text import MARKS, MaskedText, Span
from mdt.safety.identifiers.vocabulary import pattern

_TITLE = r"(?:{female_title}|{male_title}|mx|master)\.? ?"
_GAP = r"[ \t*_]*"
_FIELD = rf"(?:^|[.,;|(\t]|  |[{MARKS['NUMBER']}{MARKS['DATE']}])[ \t*_#>-]*"
_LABELLED = rf"{_FIELD}{{patient_label}}{_GAP}[:|\t][ \t*_|]*(?:{_TITLE})?$"
_AGE = r"(?:an? )?(?:\d{1,3}[ -]?(?:{years_old}|[mf])\b|aged? \d)"
_BANNER = rf"[ \t*_]*[,(|/-]?{_GAP}(?:{{record}}|{{record_label}}|(?:is )?{_AGE})(?![a-z])"
_BARE_AGE = r"(?:, | \()\d{2,3}(?:[,.;)]|$| (?:with|from|in|on|admitted)\b)"
_RECORD = r"\b{record_label}(?:[ .]{0,2}(?:number|no|nr|#))?[ \t:=.#*_|-]{0,6}(?:is )?$"
_SOMEONE_ELSE = (
    rf"\b(?!{{patient_label}}\b)(?:{{person}}|{{person_abroad}}|dr|dra|doctor|prof|by)(?:['’]s)?"
    rf"(?: name| is)?[ \t.,:(*_-]{{1,4}}(?:{_TITLE})?$"
)


def own_identifiers(marked: MaskedText) -> tuple[set[str], set[str]]:
    """The patient's names, each with its words in alphabetical order, and record numbers."""
    names, numbers = set(), set()
    # A form may give the forename and the surname in fields of their own.
    parts: list[str] = []
    for span, lead, tail in _in_context(marked):
        if span.kind == "NAME" and _is_patient(lead, tail):
            words = [word for word in span.key.split() if word not in ("mr", "mrs")]
            if pattern(r"\b{name_part_label}\W+$").search(lead):
                parts += words
            else:
                names.add(" ".join(sorted(words)))
        elif span.kind in ("NUMBER", "PHONE") and (label := pattern(_RECORD).search(lead)):
            owner = re.sub(rf"{MARKS['NAME']}+\W*$", "", lead[: label.start()])
            if not pattern(_SOMEONE_ELSE).search(owner):
                numbers.add(span.key)
    if parts:
        names.add(" ".join(sorted(set(parts))))
    return names, numbers


def _in_context(marked: MaskedText) -> Iterator[tuple[Span, str, str]]:
    """Each identifier, with what stands before and after it on its line."""
    for span in marked.spans:
        lead = marked.text[max(0, span.start - 80) : span.start].rpartition("\n")[2]
        yield span, lead, marked.text[span.end : span.end + 40].partition("\n")[0].rstrip()


def _is_patient(lead: str, tail: str) -> bool:
    if pattern(_SOMEONE_ELSE).search(lead) or pattern(r" \({person}\)").match(tail):
        return False
    if pattern(_LABELLED).search(lead) or pattern(_BANNER).match(tail):
        return True
    return bool(pattern(rf"\b{_TITLE}$").search(lead) and re.match(_BARE_AGE, tail))
