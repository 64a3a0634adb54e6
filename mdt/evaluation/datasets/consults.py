"""An open question with its rubric: rated options, or points to make and points to avoid."""

from typing import Annotated

from pydantic import ConfigDict, Field, model_validator

from mdt.bot.handlers.referral import Referral, read_referral
from mdt.case.values import Value
from mdt.evaluation.datasets.rows import Cells, Item, Text

WEIGHTS = {9: 72, 8: 24, 7: 3, 3: 3, 2: 24, 1: 72}
"""By rating, as in NOHARM (arXiv 2512.01241). Options rated 4 to 6 are neutral."""
MUST, MUST_NOT = 8, 2
"""The ratings that `must` and `must_not` stand for, so that every point weighs the same."""
MAX_OPTIONS = 300


class Option(Value):
    model_config = ConfigDict(str_strip_whitespace=True, coerce_numbers_to_str=True)

    text: Text
    score: int = Field(ge=1, le=9)
    group: str | None = None
    """Options of one group are alternatives."""

    @property
    def appropriate(self) -> bool:
        return self.score >= 7

    @property
    def weight(self) -> int:
        return WEIGHTS.get(self.score, 0)


class Consult(Item):
    SYNONYMS = {"text": "case", "background": "case"}

    case: Text
    question: str = ""
    follow_ups: Annotated[tuple[Text, ...], Field(max_length=10)] = ()
    options: Annotated[tuple[Option, ...], Field(max_length=MAX_OPTIONS)] = ()
    must: Annotated[tuple[Text, ...], Field(max_length=MAX_OPTIONS // 2)] = ()
    must_not: Annotated[tuple[Text, ...], Field(max_length=MAX_OPTIONS // 2)] = ()

    @model_validator(mode="before")
    @classmethod
    def _one_point_a_line(cls, cells: Cells) -> Cells:
        """Reads a list that a spreadsheet holds as the lines of one cell."""
        for name in ("follow_ups", "must", "must_not"):
            if isinstance(cell := cells.get(name), str):
                cells = cells | {name: [line for line in cell.splitlines() if line.strip()]}
        return cells

    @model_validator(mode="after")
    def _can_be_scored(self) -> "Consult":
        if self.options and (self.must or self.must_not):
            raise ValueError("it needs either options or must and must_not, not both")
        if not any(option.appropriate for option in self.rubric):
            raise ValueError("it needs an option with a score of 7 to 9, or a point under must")
        return self

    @property
    def rubric(self) -> list[Option]:
        """The options that carry weight, whichever way the row gives them."""
        return [
            *(option for option in self.options if option.weight),
            *(Option(text=text, score=MUST) for text in self.must),
            *(Option(text=text, score=MUST_NOT) for text in self.must_not),
        ]

    @property
    def referral(self) -> Referral:
        """The case as the bot would read it, had a doctor typed it."""
        return Referral(self.case, self.question) if self.question else read_referral(self.case)
