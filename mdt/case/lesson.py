"""What the team keeps from a case whose outcome is known."""

from datetime import datetime
from typing import Literal

from mdt.case.values import Deidentified, Value

Table = Literal["correct_kb", "chain_kb"]
ErrorClass = Literal[
    "missing knowledge", "misapplied knowledge", "inconsistency", "faulty reasoning"
]


class Mistake(Value):
    """How the panel came to a wrong answer."""

    initial_hypothesis: Deidentified
    analysis_process: Deidentified
    final_conclusion: Deidentified
    error_class: ErrorClass


class Lesson(Value):
    """`takeaway` is the last summary of a right case, or the error reflection of a wrong one."""

    id: str
    scope: str
    learned: datetime
    question: Deidentified
    summary: Deidentified = Deidentified("")
    """What the case was, in the panel's own line, with its differential. Old ones have none."""
    answer: Deidentified
    takeaway: Deidentified
    mistake: Mistake | None = None
    case_id: int | None = None

    @property
    def table(self) -> Table:
        return "chain_kb" if self.mistake else "correct_kb"
