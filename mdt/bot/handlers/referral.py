"""A case as a person types it: reading its parts, and the limits on them."""

import re
from dataclasses import dataclass
from string import ascii_uppercase

from mdt.bot.card import Mistake

LONGEST = {"title": 150, "background": 200_000, "question": 3_000, "options": 10_000}
# No colon after the letter: "A: patent, B: RR 30, C: …" is a primary survey.
OPTION = re.compile(r"\s*(?:[-*•]\s+)?\(?([A-Za-z])(?:[.)]|\s+[-–])\s+(\S.*)")
LAST_SENTENCE = re.compile(r"(?s)(.*(?:[.!]\s|\n))?(.*)")
LINE_OF_QUESTIONS = re.compile(r"(?s)(.*\n)([^.!?\n]+\?[^\n]*)")


@dataclass(frozen=True)
class Referral:
    background: str
    question: str = ""
    options: tuple[str, ...] = ()
    title: str = ""

    def check(self) -> None:
        if not any(map(str.isalnum, self.background + self.question)):
            raise Mistake(
                "background", "The case is empty. Describe the patient and your question."
            )
        for name, text in (vars(self) | {"options": "".join(self.options)}).items():
            if len(text) > LONGEST[name]:
                raise Mistake(
                    name,
                    f"The {name} has {len(text):,} characters and the limit is {LONGEST[name]:,}. "
                    "Shorten it, or attach the rest as a file.",
                )
        if len(self.options) == 1 or len(self.options) > len(ascii_uppercase):
            raise Mistake("options", "Give from 2 to 26 options, one a line, or none at all.")


def read_referral(text: str) -> Referral:
    """Closing lines lettered from A are options, and a closing question is the question."""
    rows = text.strip().splitlines()
    filled = [number for number, row in enumerate(rows) if row.strip()][-len(ascii_uppercase) :]
    options: tuple[str, ...] = ()
    for index, start in enumerate(filled):
        if options := _lettered([rows[number] for number in filled[index:]]):
            rows = rows[:start]
            break
    body = "\n".join(rows).strip()
    tail = body[-LONGEST["question"] :]
    match = LINE_OF_QUESTIONS.fullmatch(tail) or LAST_SENTENCE.fullmatch(tail)
    question = (
        match[2] if match and tail.endswith(("?", ":")) and (match[1] or tail == body) else ""
    )
    return Referral(body.removesuffix(question).strip(), question.strip(), options)


def read_options(text: str) -> tuple[str, ...]:
    """One a line, with or without letters."""
    rows = [row.strip() for row in text.splitlines() if row.strip()]
    return _lettered(rows) or tuple(rows)


def _lettered(rows: list[str]) -> tuple[str, ...]:
    matches = [match for row in rows if (match := OPTION.fullmatch(row))]
    letters = "".join(match[1] for match in matches).upper()
    in_order = len(rows) > 1 and letters == ascii_uppercase[: len(rows)]
    return tuple(match[2].strip() for match in matches) if in_order else ()
