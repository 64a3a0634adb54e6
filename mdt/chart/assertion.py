"""How a piece of clinical text is meant: happening now, denied, over, supposed, or a relative's.

The cues are in `assertion.toml`. Each is sought within a fixed reach of the words in question, so
the cost of a question does not grow with the text.
"""

import re
import tomllib
import unicodedata
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from mdt.case.values import Assertion
from mdt.chart.sections import Kind, section_at

REACH = 300
_LONGEST_LIST = 1500
_FULL_STOP = r"[.!?](?=\s|$)(?<!\be\.g.)(?<!\bi\.e.)(?<!\bvs.)(?<!\b[dm]r.)(?<!approx.)|\n"
_CLAUSE_END = _FULL_STOP + r"|;|\b(?:but|however|although|whereas|pero|mais|aber)\b"
_COMMA = r",(?:(?<!\d,)|(?!\d))| - "
_MINUS = re.compile(r":? (?:-ve|\(-\))(?= *(?:$|,))")
_UNTICKED = re.compile(r"(?:☐|\[ \]|\(-\)) ?(?:[a-z]+ ){0,3}$")


class Span(NamedTuple):
    """`text[start:end]`."""

    start: int
    end: int


def fold(text: str) -> str:
    """The text in lower case, without accents or typographic marks. Positions do not move."""
    if text.isascii():
        return text.lower()
    return text.translate({ord(letter): _plain(letter) for letter in set(text)})


def sentences(text: str) -> Iterator[Span]:
    """Each sentence or line, without its closing mark."""
    return _split(text, _FULL_STOP)


def clauses(text: str) -> Iterator[Span]:
    """Sentences, divided further at semicolons and at words such as "but"."""
    return _split(text, _CLAUSE_END)


def assertion(text: str, start: int, end: int, *, measured: bool = False) -> Assertion:
    """How `text[start:end]` is meant. A suspicion ("?sepsis", "cannot exclude") is current.

    A `measured` value is not undone by a "no" before it, nor by word that the patient is better.
    """
    earlier, later = fold(text[max(0, start - REACH) : start]), fold(text[end : end + REACH])
    before, after = re.split(_CLAUSE_END, earlier)[-1], re.split(_CLAUSE_END, later, maxsplit=1)[0]
    section = _section(text, start, earlier)
    if not measured:
        whole = before
        if len(before) == REACH:
            whole = re.split(_CLAUSE_END, fold(text[max(0, start - _LONGEST_LIST) : start]))[-1]
        said = fold(text[start:end])
        if section == "denied" or _negated(whole, said, after, section == "review"):
            return "absent"
    relative = _open("relative", before, until="patient") or _cue("relative_after").match(after)
    if (relative or section == "family") and not _cue("just_now_after").match(after):
        return "relative"
    topic = not measured and _topic(earlier + " " + later, before, after)
    supposed = section == "advice" or _supposed(earlier, before)
    explained = _cue("explained_after").match(after) or _cue("explained").search(
        before + "_ " + after
    )
    if topic or supposed or (explained and not measured) or _cue("lesson_after").search(later):
        return "planned"
    if _cue("present_after").match(after):
        return "present"
    if _over(later, "resolved") or _has_ended(before, after, later, measured):
        return "resolved"
    if _dated(before, after) or _in_history(before[-30:] if measured else before):
        return "past"
    if measured:
        return "present"
    past = (
        section in ("history", "operation")
        or _open("history_list", before, until="present")
        or _is_allergy(earlier, before, said, after, later)
        or _operative(before + said + after)
        or _recovered(earlier, before, after, later)
    )
    return "past" if past else "present"


def _section(text: str, start: int, earlier: str) -> Kind | None:
    """The kind of section that holds this position, unless the writer has moved on to today."""
    if not (section := section_at(text, start)):
        return None
    under_heading = earlier[max(0, len(earlier) - (start - section.start)) :]
    return None if _cue("section_ends").search(under_heading) else section.kind


def _negated(before: str, said: str, after: str, in_review: bool) -> bool:
    if _cue("negated_after").match(after) or _cue("not").search(before[-60:]):
        return True
    if _MINUS.match(after):
        return True
    if _UNTICKED.search(before[-60:]) or _cue("negative").search(before[-40:]):
        return True
    if _open("denies", before, until="denies_ends"):
        return True
    scope = _scope("no", before)
    if scope is None or _cue("no_ends").search(scope):
        return False
    items = re.split(_COMMA, scope)
    if any(len(part.split()) > 5 for item in items for part in re.split(r"\bn?or\b|/", item)):
        return False
    if in_review:
        return True
    if len(items) == 1:
        return not re.search(r"\band\b", scope)
    # "No fever, rash or stridor" denies all three; "no fever, stridor" may not.
    rest = items[-1] + said + after
    if _cue("list_end").match(rest):
        return True
    listed = [*items[:-1], *re.split(_COMMA + r"| and ", rest)]
    needed = 3 if _scope("no_formally", before) == scope else 4
    names = all(len(item.split()) <= 3 and not _cue("describes").search(item) for item in listed)
    return names and len(listed) >= needed


def _has_ended(before: str, after: str, later: str, measured: bool) -> bool:
    """Whether the words beside it say that it is over, and none after them that it is back."""
    if _cue("resolved_after").match(after):
        return True
    stopped = _cue("stopped_after").match(after) or _cue("resolved_before").search(before[-40:])
    return not measured and bool(stopped) and not _cue("relapsed").search(later)


def _is_allergy(earlier: str, before: str, said: str, after: str, later: str) -> bool:
    """Whether it is the reaction that an allergy records, with no sign of one under way."""
    if not _cue("reaction").search(said):
        return False
    allergen = _cue("allergen")
    lead = allergen.sub("allergen", before)
    clause = lead + allergen.sub("allergen", said + after)
    stated = _cue("allergy_statement").search(clause)
    if not (stated and stated.start() <= len(lead) < stated.end()):
        return False
    rest = f"{clause[: stated.start()]} {clause[stated.end() :]}"
    above, below = earlier.removesuffix(before), later.removeprefix(after)
    return not (
        re.search(r"(?<!\w)\? ?$", earlier)
        or any(name in above for name in allergen.findall(before + said + after))
        or _cue("reacting_here").search(rest)
        or _cue("reacting").search(f"{above} {rest} {below}")
        or _cue("shocked_after").match(later)
    )


def _operative(clause: str) -> bool:
    """A step of an operation, whose words ("stab", "ligature") mean something else elsewhere."""
    return bool(_cue("operative").search(clause)) and not _cue("went_wrong").search(clause)


def _topic(around: str, before: str, after: str) -> bool:
    """A subject of talk: "stroke clinic", or a question with no patient anywhere near it."""
    general = _cue("question").match(before) and not _cue("someone").search(around)
    return bool(general or _cue("topic_after").match(after))


def _supposed(earlier: str, before: str) -> bool:
    return (
        _open("if", before, until="if_ends")
        or _open("risk", re.split(_COMMA, before)[-1], until="present")
        or _open("lesson", earlier, until="real")
    )


def _in_history(before: str) -> bool:
    item = re.split(_COMMA, before)[-1]
    return _open("history", item, "history_ends") or _open("usual", item, "history_ends")


def _dated(before: str, after: str) -> bool:
    items, rest = re.split(_COMMA, before), re.split(_COMMA, after, maxsplit=2)
    dated = _cue("long_ago").search(rest[0])
    return (
        _open("long_ago", items[-1], until="present")
        or bool(_cue("long_ago").fullmatch(items[0].strip()) and not _cue("present").search(before))
        or bool(_cue("back_then").search(before) and _open("long_ago", before, until="nowadays"))
        or (_open("years_ago", before, until="present") and not _cue("nowadays").search(after))
        or bool(dated and not _cue("date_of_other").search(rest[0], 0, dated.start()))
        or bool(_cue("over_after").match(after))
    )


def _recovered(earlier: str, before: str, after: str, later: str) -> bool:
    """Word that all is well counts only for something that began days ago."""
    if _cue("presenting").search(before):
        return False
    later = re.split(r"\b(?:medical|family) history|\bpmh", later, maxsplit=1)[0]
    days_old = _cue("days_old").search(f"{before[-70:]} {after[:30]}")
    return (
        _over(later, "recovered")
        or bool(days_old and _over(later, "reassuring"))
        or (_over(later, "well_since") and _open("long_ago", earlier, until="nowadays"))
    )


def _over(later: str, cue: str) -> bool:
    return bool(_cue(cue).search(later)) and not _cue("relapsed").search(later)


def _open(cue: str, text: str, until: str) -> bool:
    """Whether a cue in the text still holds at the end of it."""
    scope = _scope(cue, text)
    return scope is not None and not _cue(until).search(scope)


def _scope(cue: str, text: str) -> str | None:
    """What follows the last such cue."""
    ends = [found.end() for found in _cue(cue).finditer(text)]
    return text[ends[-1] :] if ends else None


def _split(text: str, boundary: str) -> Iterator[Span]:
    start = 0
    for found in re.finditer(boundary, fold(text) + "\n"):
        piece = text[start : found.start()]
        if piece.strip():
            yield Span(found.start() - len(piece.lstrip()), start + len(piece.rstrip()))
        start = found.end()


def _plain(letter: str) -> str:
    marks = {"’": "'", "‘": "'", "–": "-", "—": "-", "−": "-", "‑": "-", "µ": "u", "μ": "u"}
    return marks.get(letter) or unicodedata.normalize("NFKD", letter)[0].lower()[0]


@cache
def _cue(name: str) -> re.Pattern[str]:
    cue = _cues()[name]
    words = "|".join(cue["any"])
    return re.compile(rf"{cue.get('lead', '')}\b(?! )(?:{words})(?![a-z]){cue.get('tail', '')}")


@cache
def _cues() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
