"""The small values that events are made of."""

import hashlib
from datetime import UTC, datetime
from typing import Annotated, Literal, NewType

from pydantic import BaseModel, ConfigDict, Field

Deidentified = NewType("Deidentified", str)
"""Text that has been de-identified. Prompts and lessons take no other."""

Variant = Literal["instant", "questions-only", "budgeted", "no-budget", "ensemble"]
Consensus = Literal["agreed", "majority", "no_consensus"]
Status = Consensus | Literal["blocked", "failed", "running", "waiting", "stopped"]
FactKind = Literal["observation", "medicine", "allergy", "condition", "demographic"]
Assertion = Literal["present", "absent", "past", "resolved", "planned", "relative"]
"""`planned` is also what is only feared or supposed, and `relative` is anyone else's."""
Severity = Literal["hold", "caution"]
Action = Literal["start", "stop", "change", "continue", "test", "refer", "monitor", "advise"]

Name = Annotated[str, Field(json_schema_extra={"short": True})]
"""A field of a model's output that holds a few words, not prose."""


class Problem(Exception):
    """Something a person can put right. The message says what happened and what to do."""


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class UserText(Value):
    """What a person wrote: as typed, for the thread and the rules, and as a model may see it."""

    raw: str
    clean: Deidentified

    @property
    def digest(self) -> str:
        return digest(self.raw)


class Person(Value):
    id: str
    name: str


class Patient(Value):
    """A patient in the record system, as a clinician confirmed them."""

    id: str
    number: str


class Place(Value):
    """A channel on a platform."""

    platform: str
    channel: str

    def __str__(self) -> str:
        return f"{self.platform}:{self.channel}"

    @classmethod
    def named(cls, name: str) -> "Place":
        platform, _, channel = name.strip().partition(":")
        if platform not in ("slack", "teams", "terminal") or channel.split() != [channel]:
            raise Problem(f"{name} is not a channel. Write it as in slack:C0123ABCD.")
        return cls(platform=platform, channel=channel)


class Seat(Value):
    """A member of the team. The lens is its own way of looking at a case."""

    id: str
    title: str
    icon: str = "🩺"
    lens: str = ""
    aliases: tuple[str, ...] = ()
    standing: bool = False
    """It is a core seat, which sits on every panel."""


class Entry(Value):
    """One coded item of a structured record, which `text[start:end]` of the record shows."""

    kind: FactKind
    name: str
    """As the record gives it: "Potassium [Moles/volume] in Serum", "Amoxicillin 500 MG"."""
    start: int
    end: int
    assertion: Assertion = "present"
    loinc: str = ""
    value: float | None = None
    unit: str = ""
    when: str = ""
    """When it held, in ISO 8601: a year, a month, a day, or a time with any offset."""


class Record(Value):
    """An attached file: its text, or an image as a data URL, or why it was not read."""

    name: str
    label: Deidentified = Deidentified("")
    """The name, as a model may see it."""
    text: UserText | None = None
    entries: tuple[Entry, ...] = ()
    gaps: tuple[str, ...] = ()
    """What of the file was left out or is in doubt, each as a sentence for the thread."""
    image: str | None = None
    unread: str | None = None
    resources: tuple[tuple[str, str], ...] = ()
    """Of a fetch from the record system: each resource, as `Type/id`, with its fingerprint."""
    replaces: bool = False
    """The record system has changed what earlier fetches brought, so they no longer count."""


class Quote(Value):
    """Words as they were written, and the name of the file or person that they are from."""

    words: str
    source: str


class QuotedDrug(Quote):
    name: str
    doubtful: bool = False
    """Its words say only that it was given or is planned. The rules heed it all the same."""
    last_noted: str = ""
    """The month, if that is long ago."""


class RedFlag(Value):
    """A sign of an emergency, with the words that showed it and the rule's source."""

    name: str
    quote: str
    source: str


class PlanStep(Value):
    """One step of a plan. `heading` and `text` are in the case's language."""

    heading: Name = ""
    """The part of the plan that it is shown under."""
    action: Action
    text: str = Field(min_length=1)
    drug: Name = ""
    """The English generic names of the drugs that the action applies to."""

    def __str__(self) -> str:
        """The text after its heading, which may say when the step applies."""
        return f"{self.heading}: {self.text}" if self.heading else self.text


class Finding(Value):
    """A danger in a plan. `item` is an exact substring of the plan, or of its step."""

    kind: str
    item: str
    reason: str
    source: str
    severity: Severity = "caution"
    step: int | None = None
    """The index of its step, or `RECOMMENDATION`. None for any other text."""


class Source(Value):
    """Evidence that was really retrieved or calculated, and so may be cited."""

    title: str
    text: str
    url: str = ""
    calculated: bool = False


class Usage(Value):
    """What model calls cost."""

    calls: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.reply_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            calls=self.calls + other.calls,
            prompt_tokens=self.prompt_tokens + other.prompt_tokens,
            reply_tokens=self.reply_tokens + other.reply_tokens,
        )


def gist(answer: str) -> str:
    """An answer without its letter case, spacing or final full stop."""
    return " ".join(answer.casefold().split()).rstrip(".")


def digest(text: str) -> str:
    """A short fingerprint of a text."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def now() -> datetime:
    return datetime.now(UTC)
