"""What a model can answer. Each type is sent to the model as a JSON schema under its own name.

Fields are in the order a model should think in: reasons come before the verdict.
"""

from typing import Annotated, Literal

from pydantic import Field

from mdt.case.lesson import ErrorClass
from mdt.case.reply import PartAnswer, Plan
from mdt.case.values import Name, PlanStep, Value

Urgency = Literal["routine", "urgent", "emergency"]


class Request(Value):
    """A seat's request for evidence: a calculation, or something to look up."""

    tool: str
    query: str


class Applied(Value):
    """A recalled lesson that changed or confirmed what a seat said."""

    lesson: str
    teaches: Name


class Invitation(Value):
    specialty: Name
    reason: Name = ""


class Triage(Value):
    kind: Literal["Triage"] = "Triage"
    summary: str = ""
    differential: tuple[Name, ...] = ()
    specialists: tuple[Invitation, ...]
    urgency: Urgency = "routine"


class ReportedFact(Value):
    quote: Name
    kind: Literal["medicine", "allergy", "condition", "observation"]
    name: Name
    value: Name = ""
    status: Literal["current", "ended"] = "current"


class Facts(Value):
    """What the second reader found in the new sources."""

    kind: Literal["Facts"] = "Facts"
    facts: tuple[ReportedFact, ...] = ()
    urgency: Urgency = "routine"
    emergency: Name = ""


class Opinion(Value):
    kind: Literal["Opinion"] = "Opinion"
    reasons: str = ""
    answer: str = Field(min_length=1, pattern=r"\w")
    confidence: Literal["low", "moderate", "high"]
    plan: str = ""
    missing: str = ""
    changed: str = ""
    adds: Literal["no", "yes"] = "no"
    applied: tuple[Applied, ...] = ()
    requests: tuple[Request, ...] = ()


class Summary(Value):
    """The lead's four heads. `positions` groups the seats whose answers mean the same."""

    kind: Literal["Summary"] = "Summary"
    consistency: str
    conflict: str
    independence: str
    integration: str
    plan: str = ""
    ask: str = ""
    """Format 0001 had these two here. They are now part of the `Decision`."""
    positions: tuple[tuple[str, ...], ...] = ()
    wordings: tuple[str, ...] = ()


class Review(Value):
    kind: Literal["Review"] = "Review"
    problems: str = ""
    responses: tuple[str, ...] = ()
    verdict: Literal["approve", "amend", "block"]
    additions: tuple[PlanStep, ...] = ()
    recommendation: str = ""
    plan: Plan = ()
    answers: tuple[PartAnswer, ...] = ()
    reasons: str = ""
    cautions: str = ""


class Answer(Value):
    """One seat's answer to a clinician's question."""

    kind: Literal["Answer"] = "Answer"
    answer: str = Field(min_length=1)


class Extract(Value):
    """How format 0001 condensed a part of the records. It is no longer asked for."""

    kind: Literal["Extract"] = "Extract"
    facts: str = Field(min_length=1)


class Noted(Value):
    quote: str
    date: Name = ""
    text: str
    key: Literal["yes", "no"] = "no"


class Abstract(Value):
    """The facts in one part of a record, each with its quotation."""

    kind: Literal["Abstract"] = "Abstract"
    lines: tuple[Noted, ...] = ()


class Cited(Value):
    lines: tuple[Name, ...]
    """The ids of the lines that it rests on."""
    text: str


class Synopsis(Value):
    """The brief's summary of all the lines, and where they disagree."""

    kind: Literal["Synopsis"] = "Synopsis"
    disagreements: tuple[Cited, ...] = ()
    summary: tuple[Cited, ...] = ()


class Check(Value):
    """Whether a recalled lesson contradicts a panel that agreed at once."""

    kind: Literal["Check"] = "Check"
    reasons: str
    contradicted: Literal["no", "yes"]
    applied: tuple[Applied, ...] = ()


class Reflection(Value):
    kind: Literal["Reflection"] = "Reflection"
    initial_hypothesis: str
    analysis_process: str
    final_conclusion: str
    error_reflection: str = Field(min_length=1)
    error_class: ErrorClass


class Experts(Value):
    kind: Literal["Experts"] = "Experts"
    summary: str = ""
    question_fields: tuple[Name, ...] = Field(min_length=1)
    option_fields: tuple[Name, ...] = Field(min_length=1)
    candidates: tuple[Name, ...] = ()
    urgency: Urgency = "routine"


class Analysis(Value):
    kind: Literal["Analysis"] = "Analysis"
    analysis: str = Field(min_length=1)
    requests: tuple[Request, ...] = ()


class Report(Value):
    kind: Literal["Report"] = "Report"
    key_knowledge: str
    total_analysis: str = Field(min_length=1)


class Ballot(Value):
    kind: Literal["Ballot"] = "Ballot"
    vote: Literal["yes", "no"]
    amendment: str = ""
    applied: tuple[Applied, ...] = ()


class Decision(Value):
    """The lead's reply to the clinician, before its review."""

    kind: Literal["Decision"] = "Decision"
    reasons: str
    answer: str = ""
    recommendation: str = ""
    plan: Plan = ()
    answers: tuple[PartAnswer, ...] = ()
    ask: str = ""


class Diagnosis(Value):
    name: Name = Field(min_length=1)
    percent: int = Field(ge=0, le=100)


class Differential(Value):
    kind: Literal["Differential"] = "Differential"
    summary: str = ""
    reasons: str
    diagnoses: tuple[Diagnosis, ...] = Field(min_length=1)
    urgency: Urgency = "routine"
    awaiting: Literal["no", "yes"] = "no"
    """The clinician has written, but what was asked for is still to come."""
    applied: tuple[Applied, ...] = ()

    @property
    def ranked(self) -> list[Diagnosis]:
        """The three likeliest, scaled down if the model gave out more than 100%."""
        top = sorted(self.diagnoses, key=lambda diagnosis: -diagnosis.percent)[:3]
        total = max(100, sum(diagnosis.percent for diagnosis in top))
        return [Diagnosis(name=d.name, percent=d.percent * 100 // total) for d in top]

    def __str__(self) -> str:
        return ", ".join(f"{diagnosis.name} {diagnosis.percent}%" for diagnosis in self.ranked)


class Choice(Value):
    kind: Literal["Choice"] = "Choice"
    reasons: str
    questions: tuple[str, ...] = ()
    tests: tuple[Name, ...] = ()


class Challenge(Value):
    kind: Literal["Challenge"] = "Challenge"
    reasons: str
    test: Name = ""


class Substitute(Value):
    test: Name
    cheaper: Name


class Stewardship(Value):
    kind: Literal["Stewardship"] = "Stewardship"
    reasons: str
    vetoes: tuple[Name, ...] = ()
    substitutes: tuple[Substitute, ...] = ()


class Checklist(Value):
    kind: Literal["Checklist"] = "Checklist"
    invalid: tuple[Name, ...] = ()
    consistent: Literal["yes", "no"] = "yes"


class ItemFound(Value):
    item: Name
    quote: str = ""
    status: Literal["met", "pending", "missing"]


class Readiness(Value):
    """What the case says on each item of a meeting's checklist."""

    kind: Literal["Readiness"] = "Readiness"
    items: tuple[ItemFound, ...] = Field(json_schema_extra={"maxItems": 20})


Cause = Literal["unreachable", "rejected", "refused", "too long", "malformed"]


class Abstention(Value):
    """A call that gave nothing usable. The reason is our wording, never the endpoint's."""

    kind: Literal["Abstention"] = "Abstention"
    cause: Cause
    reason: str


Output = (
    Triage | Facts | Opinion | Summary | Review | Answer | Extract | Check | Reflection
    | Experts | Analysis | Report | Ballot | Decision
    | Differential | Choice | Challenge | Stewardship | Checklist | Readiness | Abstract | Synopsis
)  # fmt: skip
Result = Annotated[Output | Abstention, Field(discriminator="kind")]
