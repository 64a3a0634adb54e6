"""What a protocol hands to the gate, and what the gate releases."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import Field

from mdt.case.values import Consensus, Finding, Name, PlanStep, Source, Value

Plan = Annotated[tuple[PlanStep, ...] | str, Field(json_schema_extra={"maxItems": 20})]
"""Models are asked for steps. Format 0001 stored text, and some endpoints enforce no schema."""

RECOMMENDATION = -1
"""Stands for the recommendation where the index of a step is wanted."""
_LIST_MARK = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")


class Position(Value):
    """One answer and the titles of the seats that hold it."""

    answer: str
    holders: tuple[str, ...]
    reasons: str = ""
    wordings: tuple[str, ...] = ()
    """The holders' own words for it."""


class PartAnswer(Value):
    """The answer to one part of the clinician's question."""

    question: Name
    response: str


class Draft(Value):
    """`answer` is an option's letter or a seat's words; `recommendation` is how it reads."""

    consensus: Consensus
    answer: str | None
    recommendation: str
    tally: str = ""
    reasons: str = ""
    plan: Plan = ()
    answers: tuple[PartAnswer, ...] = ()
    disputed: str = ""
    missing: str = ""
    others: tuple[Position, ...] = ()

    @property
    def steps(self) -> tuple[PlanStep, ...]:
        return steps_of(self.plan)

    def text_of(self, step: int | None, otherwise: str = "") -> str:
        """The text of a step, or the recommendation."""
        if step is None:
            return otherwise
        return self.recommendation if step == RECOMMENDATION else str(self.steps[step])


class Reply(Draft):
    """A draft as the gate let it out. Its text is final: no upgrade words it again."""

    revision: int
    round: int
    verdict: Literal["approve", "amend", "block"]
    only_added: bool = False
    """The reviewer added steps and changed nothing."""
    cautions: str = ""
    findings: tuple[Finding, ...] = ()
    responses: dict[str, str] = {}
    """The reviewer's answer to a finding, by the finding's reason."""
    withheld: tuple[Finding, ...] = ()
    """What format 0001 cut from the text, leaving a notice in its place."""
    unknown_drugs: tuple[str, ...] = ()
    in_english: bool = True
    models: tuple[str, ...] = ()
    lessons: tuple[str, ...] = ()
    """The ids of the lessons that were applied."""
    teachings: tuple[str, ...] = ()
    recall_failed: bool = False
    sources: dict[str, Source] = {}


def steps_of(plan: tuple[PlanStep, ...] | str) -> tuple[PlanStep, ...]:
    """A plan's steps. Of a plan that is text, each line is one."""
    return _lines_as_steps(plan) if isinstance(plan, str) else plan


@lru_cache(maxsize=64)
def _lines_as_steps(plan: str) -> tuple[PlanStep, ...]:
    rows = (_LIST_MARK.sub("", row).strip() for row in plan.splitlines())
    return tuple(PlanStep(action="advise", text=row) for row in rows if row)


def holds(findings: Iterable[Finding]) -> dict[int, list[Finding]]:
    """The findings of each step that has a hold among them, and likewise the recommendation's."""
    by_step: dict[int, list[Finding]] = {}
    for finding in findings:
        if finding.step is not None:
            by_step.setdefault(finding.step, []).append(finding)
    held = (step for step, found in by_step.items() if any(f.severity == "hold" for f in found))
    return {step: by_step[step] for step in sorted(held)}
