"""One thing that the doctor looked at, and what it found."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    """`fail` stops cases or exposes them. `warn` deserves a look, or could not be tried."""

    name: str
    status: Literal["ok", "warn", "fail"]
    detail: str
    fix: str = ""

    def as_json(self) -> dict[str, str]:
        return {"name": self.name, "status": self.status, "detail": self.detail, "mend": self.fix}

    @classmethod
    def of(cls, name: str, problem: Exception) -> "Check":
        """Makes a failed check, with what follows the error's first sentence as the fix."""
        happened, _, fix = str(problem).partition(". ")
        return cls(name, "fail", f"{happened.removesuffix('.')}.", fix or "Fix that setting.")
