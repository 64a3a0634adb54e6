"""Everything that can happen to a meeting. These are a stored format: add, never rename.

None holds clinical text. What is said of a case is in that case's log, and is erased with it.
"""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from mdt.case.events import Act, BaseEvent, ChecklistItem
from mdt.case.values import Person, Place, Value

Paper = Literal["pack", "minutes"]


class Plan(Value):
    """When a meeting is, and what it needs."""

    name: str
    starts: datetime
    cut_off: datetime
    timezone: str
    cut_off_hours: float
    """What was asked for. A meeting made at shorter notice has its cut-off at its start."""
    weekly_from: datetime | None = None
    """The usual time, whose weekday and hour the next meeting keeps even if this one is moved."""
    quorum: tuple[str, ...] = ()
    checklist: str
    items: tuple[ChecklistItem, ...]


class Scheduled(Act):
    kind: Literal["scheduled"] = "scheduled"
    place: Place
    plan: Plan
    follows: int | None = None
    """The meeting that it repeats."""


class Changed(Act):
    kind: Literal["changed"] = "changed"
    plan: Plan


class Cancelled(Act):
    kind: Literal["cancelled"] = "cancelled"
    for_good: bool = False
    """It does not repeat either."""


class Attended(Act):
    """With no `specialty`, they take back having said that they were there."""

    kind: Literal["attended"] = "attended"
    specialty: str | None


class Announced(BaseEvent):
    """Every referrer has been told."""

    kind: Literal["announced"] = "announced"
    about: Literal["moved", "cancelled", "cut-off"]


class Repeated(BaseEvent):
    """The next meeting has been made."""

    kind: Literal["repeated"] = "repeated"
    meeting: int


class Filing(BaseEvent):
    """An event that posts a Word file. The file is removed once a further case is erased."""

    erased: int
    """How many of the meeting's cases had been erased by then."""


class CutOff(Filing):
    kind: Literal["cut_off"] = "cut_off"


class Ended(Filing):
    kind: Literal["ended"] = "ended"
    by: Person | None = None


class PaperRequested(Filing):
    kind: Literal["paper_requested"] = "paper_requested"
    by: Person
    paper: Paper


MeetingEvent = Annotated[
    Scheduled | Changed | Cancelled | Attended | Announced | Repeated
    | CutOff | Ended | PaperRequested,
    Field(discriminator="kind"),
]  # fmt: skip
