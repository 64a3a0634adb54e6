"""What the panel reads in place of records that are too long for the model."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate

from mdt.case.passages import passages
from mdt.case.state import Case
from mdt.case.values import Deidentified
from mdt.chart.abstracts import Line, day_of, lines_of, record_parts
from mdt.chart.readers import essentials
from mdt.chart.readers.essentials import is_about_allergy

MIN_BUDGET = 2000
SHORTEST_PASSAGE = 500
MAX_GAPS = 20
_GAP = re.compile(r"^\[.{0,400}\b(?:not read|in part|left out|have changed)\b.{0,400}\]$", re.M)


def too_long(case: Case, revision: int) -> bool:
    return _length(case, revision) > case.context_budget


def smaller_budget(case: Case, revision: int) -> int | None:
    """The room to try after a prompt proved too long, if the records can give any up."""
    room = min(case.context_budget, _length(case, revision)) // 2
    return room if room >= MIN_BUDGET else None


def condensed(case: Case, revision: int) -> list[Deidentified]:
    """The brief's lines, the newest text that there is room for, and allergies and medicines.

    Those last are picked out by code, and are kept word for word unless they alone are too long.
    """
    texts = tuple(written.clean for written in case.record_texts(revision))
    gaps = list(dict.fromkeys(gap for text in texts for gap in _GAP.findall(text)))[-MAX_GAPS:]
    kept = "\n".join([*gaps, _essentials(texts, case.context_budget)[0]]).strip()
    room = max(case.context_budget - len(kept), case.context_budget // 3)
    read = {part: lines_of(case, part)[0] for part in record_parts(case, revision)}
    lines = [line for found in read.values() for line in found]

    def row(line: Line) -> str:
        return f"- {line.date or 'Undated'}: {line.text}"

    rows = [row(line) for line in fitting(case, lines, row, room)]
    left_out = f" ({len(lines) - len(rows)} more are left out)" if len(rows) < len(lines) else ""
    head = f"The records are too long to show whole. A clerk noted these facts{left_out}:"
    found = ["\n".join([head, *rows])]
    room -= len(found[0])
    days = {p: [day_of(line, case.opened.at.year) for line in own] for p, own in read.items()}
    # A part that gave no line comes first, since nothing else stands for it.
    for part in sorted(read, key=lambda part: max(days[part], default=10**9))[::-1]:
        if room < SHORTEST_PASSAGE:
            break
        found.append(f"A passage of {part.label or 'a record'}:\n{part.heading}\n")
        found[-1] += passages(part.text, room)[0]
        room -= len(found[-1])
    return [Deidentified(text) for text in (*found, kept) if text]


def essentials_cut(case: Case) -> int:
    """How many lines about allergies or medicines there is no room for."""
    texts = tuple(written.clean for written in case.record_texts(case.revision))
    return _essentials(texts, case.context_budget)[1]


def fitting(case: Case, lines: Sequence[Line], row: Callable[[Line], str], room: int) -> list[Line]:
    """Those of the lines that fit, oldest first. Key lines are kept first, then the newest."""

    def day(line: Line) -> int:
        return day_of(line, case.opened.at.year)

    kept = set()
    for line in sorted(lines, key=lambda line: (line.key, day(line)), reverse=True):
        if (room := room - len(row(line)) - 1) < 0:
            break
        kept.add(line)
    return sorted((line for line in lines if line in kept), key=day)


def _length(case: Case, revision: int) -> int:
    return sum(len(written.clean) for written in case.record_texts(revision))


@lru_cache(maxsize=32)
def _essentials(texts: tuple[Deidentified, ...], room: int) -> tuple[str, int]:
    """The passages on allergies and medicines, and how many of their lines were cut."""
    found = list(dict.fromkeys(passage for text in texts for passage in essentials(text)))
    if sum(len(passage) + 1 for passage in found) <= room:
        head = "Allergies and medicines, in the records' order:"
        return "\n".join([head, *found]) if found else "", 0
    allergies = sorted(filter(is_about_allergy, found), key=len)
    medicines = [passage for passage in reversed(found) if not is_about_allergy(passage)]
    kept, cut = [], 0
    for passage in (*allergies, *medicines):
        # A list keeps its heading and its first lines. Half a line could give another dose.
        own = passage.splitlines()
        fit = [
            line
            for line, end in zip(own, accumulate(len(x) + 1 for x in own), strict=True)
            if end <= room
        ]
        kept += fit
        room -= sum(len(line) + 1 for line in fit)
        cut += len(own) - len(fit)
    head = (
        f"Allergies, then medicines from the last passage back. {cut:,} more lines about allergies "
        "or medicines did not fit, so do not take it that a drug is not taken:"
    )
    return "\n".join([head, *kept]), cut
