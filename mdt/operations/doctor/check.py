"""One thing that the doctor looked at, and what it found."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    """`fail` stops cases or exposes them. `warn` deserves a look, or could not be tried."""

    name: str
    status: Literal["ok", "warn", "fail"]
    detail: str
    mend: str = ""
    """How to fix it. `mdt doctor --json` gives it under this name."""

    @classmethod
    def of(cls, name: str, problem: Exception) -> "Check":
        """Makes a failed check, with what follows the error's first sentence as the fix."""
        happened, _, mend = str(problem).partition(". ")
        return cls(name, "fail", f"{happened.removesuffix('.')}.", mend or "Fix that setting.")
