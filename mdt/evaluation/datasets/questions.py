"""A multiple-choice question, in the forms that public sets and spreadsheets give it."""

import json
import re
import unicodedata
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

from pydantic import Field, model_validator

from mdt.bot.handlers.referral import Referral, read_options
from mdt.evaluation.datasets.rows import Cells, Item, Text

OPTION_COLUMN = re.compile(r"(?:option|options|choice|op)?_?([a-z])|(?:option|choice)_?(\d\d?)")
LETTER = re.compile(r"(?is)(?:option )?\(?(\w+)(?:[.):]\s*(.*))?")


class Question(Item):
    """`answer` is a letter of `options`, which run from A."""

    SYNONYMS = {
        "choices": "options",
        "correct": "answer",
        "correct_answer": "answer",
        **dict.fromkeys(["background", "case", "vignette", "scenario", "abstract"], "context"),
    }

    question: Text
    context: str = Field("", max_length=100_000)
    options: dict[str, Text]
    answer: str
    subject: str = ""

    @model_validator(mode="before")
    @classmethod
    def _lettered(cls, cells: Cells) -> Cells:
        options = _options(cells)
        if not 2 <= len(options) <= len(ascii_uppercase):
            raise ValueError("it needs from 2 to 26 options, under options or under A, B, C…")
        # MedQA's own files have the answer's text as `answer`, and its letter beside it.
        if (answer := cells.get("answer_idx", cells.get("answer"))) is None:
            raise ValueError("it has no answer")
        letters = dict(zip(options, ascii_uppercase, strict=False))
        lettered = {letters[label]: text for label, text in options.items()}
        return cells | {"options": lettered, "answer": letters[_label(str(answer), options)]}

    @property
    def referral(self) -> Referral:
        return Referral(self.context, self.question, tuple(self.options.values()))

    @property
    def wording(self) -> str:
        """The text without its options, spacing and case, by which copies are recognised."""
        text = unicodedata.normalize("NFKC", f"{self.context} {self.question}").casefold()
        return "".join(filter(str.isalnum, text))


def apart_from(training: Sequence[Question], test: Sequence[Question]) -> list[Question]:
    """The training questions, each once, that are not among the test questions."""
    tested = {question.wording for question in test}
    distinct = {(q.wording, *q.options.values()): q for q in training if q.wording not in tested}
    return list(distinct.values())


def _options(cells: Cells) -> dict[str, Any]:
    given = cells.get("options")
    if isinstance(given, str):
        try:
            given = json.loads(given)
        except (ValueError, RecursionError):
            given = list(read_options(given))
    if isinstance(given, list):
        return dict(zip(map(chr, range(ord("A"), 0x110000)), given, strict=False))
    if isinstance(given, dict):
        options = {label.strip().upper(): text for label, text in given.items()}
    else:
        columns = ((OPTION_COLUMN.fullmatch(name), text) for name, text in cells.items())
        options = {(found[1] or found[2]).upper(): text for found, text in columns if found}
    filled = [label for label, text in options.items() if text not in (None, "")]
    labels = sorted(filled, key=lambda label: (len(label), label))
    counted = [str(number) for number in range(1, len(labels) + 1)]
    if labels not in (list(ascii_uppercase[: len(labels)]), counted):
        raise ValueError("its options must run from A, or from 1, with none left empty between")
    return {label: options[label] for label in labels}


def _label(answer: str, options: dict[str, Any]) -> str:
    """Returns the label of the option that an answer names by label, text or both.

    A bare label is a label, even if it is also an option's text.
    """
    texts = {label: str(text).strip().casefold() for label, text in options.items()}
    by_text = [label for label, text in texts.items() if text == answer.casefold()]
    if (found := LETTER.fullmatch(answer)) and (label := found[1].upper()) in options:
        if label.isdigit() and by_text and label not in by_text:
            raise ValueError("its answer is one option's number and another's text; use letters")
        if not found[2] or found[2].casefold() == texts[label]:
            return label
    if len(by_text) != 1:
        raise ValueError(f"its answer must be one of {', '.join(options)}, or one option's text")
    return by_text[0]
