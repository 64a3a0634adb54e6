"""Masking whatever people bring to a case, and telling when it is about someone else."""

import re
from collections.abc import Mapping
from datetime import date
from pathlib import PurePath
from zoneinfo import ZoneInfo

from mdt.case import events as e
from mdt.case.state import Case
from mdt.case.values import Deidentified, UserText
from mdt.chart.build import chart_of
from mdt.safety.identifiers import deidentify, identities
from mdt.safety.identifiers.timeline import starting_on
from mdt.safety.identifiers.vocabulary import fold, listed

BANNER = 2000
"""Characters at the start of a source in which it says whose it is."""
ENGLISH_SHARE, FEWEST_WORDS = 0.55, 5

_SAYS_SO = re.compile(
    r"(?:^|[.!?\n] *)\W*(?:(?:also|and|sorry|oops|btw|re)\W+)?"
    r"(?:(?:this|that|it)(?: one)?(?: is|'s| was) (?:for |about )?|(?:for|about|on) )?"
    r"(?:an? |the )?(?:different|another|other|new|separate|second|next|wrong) (?:patient|pt|case)"
    r"\b(?! ?[a-z])",
    re.IGNORECASE,
)


class Masker:
    """De-identifies texts of one case, giving the same identifier the same placeholder."""

    def __init__(self, known: Mapping[str, str], opened_on: date) -> None:
        self._known = dict(known)
        self._new = starting_on(opened_on, known)

    @classmethod
    def of(cls, case: Case) -> "Masker":
        return cls(case.placeholders, opening_day(case))

    def write(self, text: str) -> UserText:
        clean, new = deidentify(text, self._known | self._new)
        self._new |= new
        return UserText(raw=text, clean=clean)

    def label(self, file_name: str) -> Deidentified:
        """A file's name for a prompt. It has no sentences to go by, so only plain words stay."""

        def kept(word: str) -> bool:
            if word[0] == "[" or (word.isupper() and 1 < len(word) <= 4 and word.isalpha()):
                return fold(word) not in listed("given")
            return _is_english(word) and fold(word) not in listed("given")

        masked = self.write(re.sub(r"[_.+-]+", " ", PurePath(file_name).stem)).clean
        return Deidentified(" ".join(filter(kept, re.findall(r"\[[^\]]*\]|\w+", masked))))

    def events(self) -> list[e.Event]:
        return [e.Masked(placeholders=self._new)] if self._new else []


def opening_day(case: Case) -> date:
    return case.opened.at.astimezone(ZoneInfo(case.config.timezone)).date()


def about_another_patient(case: Case, text: str) -> bool:
    """Whether a message says so, or gives another name or record number as the patient's."""
    if _SAYS_SO.search(text[:BANNER]):
        return True
    names, numbers = _identity(text)
    if not (names or numbers):
        return False
    known = [_identity(s.written) for s in chart_of(case).sources[:20] if not s.second_reading]
    our_names, our_numbers = (set[str]().union(*each) for each in zip(*known, strict=True))
    if names and our_names:
        return names.isdisjoint(our_names)
    return bool(numbers and our_numbers) and numbers.isdisjoint(our_numbers)


def in_english(case: Case) -> bool:
    """Whether all that was typed, and the start of each file, is mostly English words."""
    texts = [case.opened.background, case.opened.question, *case.record_texts(case.revision)]
    texts += (message.posted.text for message in case.thread(case.revision))
    for text in texts:
        words = re.findall(r"\b[^\W\d_]{4,}\b", re.sub(r"\[[^\]]*\]", " ", text.clean[:BANNER]))
        known = sum(map(_is_english, words))
        if len(words) >= FEWEST_WORDS and known < ENGLISH_SHARE * len(words):
            return False
    return True


def _is_english(word: str) -> bool:
    return any(fold(word) in listed(name) for name in ("english", "clinical", "drugs"))


def _identity(text: str) -> tuple[set[str], set[str]]:
    """The words of the patient's name, and the record numbers."""
    names, numbers = identities(text[:BANNER])
    return {word for name in names for word in name.split() if len(word) > 1}, numbers
