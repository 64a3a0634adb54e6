"""How alike two cases are, by meaning and by the words that they share.

The constants were chosen with `benchmarks/recall/quality.py`.
"""

import re
from collections.abc import Iterable
from functools import cache
from math import sqrt
from pathlib import Path

from mdt.kb.entries import Hit
from mdt.kb.shorthand import spelled_out

COMMON_WORDS = Path(__file__).with_name("common_words.txt")
"""Words that say nothing of what a case is about."""
STEM = 5
FEWEST = 8
"""A case counts as having this many terms, so that one word in common is not a full match."""
MOST = 60
"""Past this many terms, a case holds more and more of any other's by chance."""
TERSE, FULL, ALLOWANCE = 10, 30, 0.05
"""The vector of a terse case is further from all others, so it gets an allowance."""
USUAL_EXCESS = 0.2
"""Any two cases share somewhat more of all their words than of their telling ones."""


def words(text: str) -> set[str]:
    """A case's words as stems. Those that are not common are its terms."""
    return _stems(spelled_out(text))


def likeness(cosine: float, one: set[str], other: set[str]) -> float:
    """The mean of the cosine and the share of the shorter case's terms that the longer has.

    Cases that share their wording but not their terms are in one form, which swells the cosine.
    """
    ours, theirs = one - _common(), other - _common()
    form = max(0, _overlap(one, other) - _overlap(ours, theirs) - USUAL_EXCESS)
    fewer, more = sorted((len(ours), len(theirs)))
    share = _overlap(ours, theirs, FEWEST) * sqrt(MOST / max(more, MOST))
    terseness = min(1, max(0, (FULL - fewer) / (FULL - TERSE)))
    return (cosine - form + share) / 2 + ALLOWANCE * terseness


def ranked(question: str, near: Iterable[tuple[Hit, str]]) -> list[Hit]:
    """Hits by cosine, each with its case, as hits by likeness, best first."""
    asked = words(question)
    hits = (Hit(likeness(hit.score, asked, words(case)), hit.key) for hit, case in near)
    return sorted(hits, reverse=True)


def _overlap(one: set[str], other: set[str], fewest: int = 1) -> float:
    return len(one & other) / max(min(len(one), len(other)), fewest)


def _stems(text: str) -> set[str]:
    american = re.sub("[ao]e", "e", text.casefold())
    return {word.removesuffix("s")[:STEM] for word in re.findall(r"[^\W\d_]{3,}", american)}


@cache
def _common() -> set[str]:
    return _stems(COMMON_WORDS.read_text("utf-8"))
