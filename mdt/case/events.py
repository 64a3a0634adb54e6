"""Everything that can happen to a case. These are the stored format: add, never rename."""

from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from mdt.case.config import CaseConfig
from mdt.case.lesson import Lesson
from mdt.case.outputs import Request, Result
from mdt.case.reply import Reply
from mdt.case.topics import StoredTopic
from mdt.case.values import (
    Deidentified,
    Finding,
    Patient,
    Person,
    Place,
    QuotedDrug,
    Record,
    RedFlag,
    Seat,
    Source,
    Usage,
    UserText,
    Value,
    now,
)


class BaseEvent(Value):
    at: datetime = Field(default_factory=now)


class Act(BaseEvent):
    """Something a person did."""

    by: Person


class Upload(Value):
    """A file that is yet to be read. `ref` tells its platform where to get it."""

    name: str
    ref: str
    patient: Patient | None = None
    """It is no file, but this patient's record in the record system."""


# What people do


class Opened(Act):
    kind: Literal["opened"] = "opened"
    place: Place
    title: str
    typed_title: UserText | None = None
    """Unless the title was made from the case, it may say what the rest does not."""
    background: UserText
    question: UserText
    options: dict[str, UserText] = {}
    uploads: tuple[Upload, ...] = ()
    terms: CaseConfig


Role = Literal["fact", "opinion", "chat", "held"]


class MessagePosted(Act):
    """A message in the thread. Posted again under the same id, it is an edit."""

    kind: Literal["said"] = "said"
    message: str
    version: float = 0
    """When it was last edited, since a platform may deliver edits out of order."""
    text: UserText
    mention: bool = False
    uploads: tuple[Upload, ...] = ()
    written: datetime | None = None
    """When it was first sent, by the platform's clock. It may have arrived much later."""
    role: Role = "fact"
    """An `opinion` was typed with a vote or a signature. `held` may be about another patient."""
    declines: int | None = None
    """The turn of a workup whose request it says is not available."""

    @model_validator(mode="before")
    @classmethod
    def _from_format_0001(cls, stored: Any) -> Any:
        """That format told these two kinds of message by their ids."""
        match stored["message"].partition("-") if "role" not in stored else None:
            case "form", _, _:
                return stored | {"role": "opinion"}
            case "unavailable", _, turn:
                return stored | {"declines": int(turn)}
        return stored


class Withdrew(BaseEvent):
    kind: Literal["withdrew"] = "withdrew"
    message: str


class Asked(Act):
    """The message is a question for one seat."""

    kind: Literal["asked"] = "asked"
    message: str
    seat: Seat


class Invited(Act):
    kind: Literal["invited"] = "invited"
    seat: Seat


class Voted(Act):
    kind: Literal["voted"] = "voted"
    round: int
    answer: str
    """In the panel's own words. The clinician's reach prompts as a message."""
    wordings: tuple[str, ...] = ()
    """The seats' own words for that answer, by which it is known in a later round."""
    why: str
    dissent: bool
    """As the panel stood at the vote."""


class Reopened(Act):
    kind: Literal["reopened"] = "reopened"


class Stopped(Act):
    kind: Literal["stopped"] = "stopped"


class Signed(Act):
    """`reply` here and below is the number of the round that the reply closed."""

    kind: Literal["signed"] = "signed"
    reply: int
    decision: Literal["accepted", "amended", "overruled"]
    note: str = ""
    findings: tuple[Finding, ...] = ()
    """What the rules found in the note, and showed to the signer."""
    released: tuple[Finding, ...] = ()
    """The holds, on the reply or on the note, that the signer released."""
    reason: str = ""
    meeting: int | None = None
    """The meeting whose decision this is. It may sign a reply that was signed before."""
    standard_care: bool = False
    """The meeting accepted the reply without discussion."""


class Reacted(Act):
    """An emoji that says right or wrong was put on a reply, or taken off."""

    kind: Literal["reacted"] = "reacted"
    reply: int
    emoji: str
    correct: bool
    added: bool


class OutcomeRecorded(Act):
    """One clinician's word on how it turned out. `basis` is what confirmed it, or why not."""

    kind: Literal["marked"] = "marked"
    reply: int
    verdict: Literal["correct", "incorrect", "partly", "unknown"]
    answer: UserText | None = None
    basis: UserText | None = None
    by_button: bool = False
    """It was not begun by a reaction, so taking one off does not withdraw it."""


class OutcomeWithdrawn(Act):
    kind: Literal["unmarked"] = "unmarked"
    reply: int


class Retracted(Act):
    kind: Literal["retracted"] = "retracted"


class Requested(Act):
    """Someone asked for the record of the meeting."""

    kind: Literal["requested"] = "requested"
    full: bool = False
    """With the discussion as an appendix."""


class RefreshRequested(Act):
    """Someone asked for what is new in the record system."""

    kind: Literal["refresh_requested"] = "refresh_requested"


class FilingRequested(Act):
    """Someone asked for a filing that failed to be tried again."""

    kind: Literal["filing_requested"] = "filing_requested"


class Dismissed(Act):
    """`alert` is the position in the log of the event that raised it."""

    kind: Literal["dismissed"] = "dismissed"
    alert: int


class Remasked(Act):
    """A clinician corrected the masking. `texts` are the new masked texts, by `UserText.digest`."""

    kind: Literal["remasked"] = "remasked"
    title: str
    texts: dict[str, Deidentified]
    labels: dict[str, Deidentified]


# Meetings and actions

Carried = Literal["deferred", "not reached"]


class ChecklistItem(Value):
    """Something that a meeting needs to know. `means` tells the model what counts."""

    name: str = Field(min_length=1, max_length=40)
    means: str = Field("", max_length=400)


class Listed(Act):
    """The case is on a meeting's list. `carried` says why it comes from an earlier meeting's."""

    kind: Literal["listed"] = "listed"
    meeting: int
    name: str
    starts: datetime
    cut_off: datetime
    checklist: tuple[ChecklistItem, ...]
    carried: Carried | None = None


class Unlisted(Act):
    kind: Literal["unlisted"] = "unlisted"
    meeting: int


class Deferred(Act):
    kind: Literal["deferred"] = "deferred"
    meeting: int
    reason: str


class ReferrerTold(BaseEvent):
    """The referrer is told that the meeting has changed, or what is missing before its cut-off."""

    kind: Literal["referrer_told"] = "referrer_told"
    meeting: int
    about: Literal["moved", "cancelled", "cut-off"]
    starts: datetime
    cut_off: datetime


class Assigned(Act):
    """A step of a signed reply has become someone's action. It replaces any that the step had."""

    kind: Literal["assigned"] = "assigned"
    reply: int
    step: int
    text: str
    owner: Person
    due: date


class ActionClosed(Act):
    """`action` here and below is the position in the log of the event that assigned it."""

    kind: Literal["action_closed"] = "action_closed"
    action: int
    done: bool
    reason: str = ""


class Reminded(BaseEvent):
    kind: Literal["reminded"] = "reminded"
    action: int
    overdue: bool


# What the rules find


class Masked(BaseEvent):
    """Placeholders given to identifiers, kept so that they hold for the whole case."""

    kind: Literal["masked"] = "masked"
    placeholders: dict[str, str]


class Alerted(BaseEvent):
    kind: Literal["alerted"] = "alerted"
    flags: tuple[RedFlag, ...]
    in_chart: bool = False
    """False where the words are not part of the case, such as a guest's."""


class AlertCorrected(BaseEvent):
    """The chart no longer shows what the alert at this position was raised for."""

    kind: Literal["alert_corrected"] = "alert_corrected"
    alert: int


class Checked(BaseEvent):
    """What the rules found in a draft, for its reviewer to answer."""

    kind: Literal["checked"] = "checked"
    topic: StoredTopic
    findings: tuple[Finding, ...]


class Flagged(BaseEvent):
    """What later facts show in a released text or, with `call`, in the output at that position."""

    kind: Literal["flagged"] = "flagged"
    topic: StoredTopic
    findings: tuple[Finding, ...]
    call: int | None = None


class Rechecked(BaseEvent):
    """The rules have checked all the advice again, as it stood with `length` events."""

    kind: Literal["rechecked"] = "rechecked"
    length: int


class DrugsListed(BaseEvent):
    """The chart's allergies and current medicines, as it stood with `length` events."""

    kind: Literal["drugs_listed"] = "drugs_listed"
    length: int
    allergies: tuple[QuotedDrug, ...]
    medicines: tuple[QuotedDrug, ...]


# What the team does


class Read(BaseEvent):
    kind: Literal["read"] = "read"
    ref: str
    record: Record


class Filed(BaseEvent):
    """The record as signed at this position is in the record system, unless there is a problem."""

    kind: Literal["filed"] = "filed"
    signature: int
    problem: str = ""


class ContextReduced(BaseEvent):
    """A prompt proved too long, so records get less room."""

    kind: Literal["cramped"] = "cramped"
    room: int


class Began(BaseEvent):
    """`late` marks a round that is held only because facts came too late for the last one."""

    kind: Literal["began"] = "began"
    late: bool = False


class ModelCalled(BaseEvent):
    """One model call's result. A seat does each task once on a topic, such as `round 2`."""

    kind: Literal["spoke"] = "spoke"
    topic: StoredTopic
    task: str
    seat: Seat
    revision: int
    result: Result
    findings: tuple[Finding, ...] = ()
    checked_at: int | None = None
    """The length of the log from which the rules checked it, if it is advice."""
    withheld: tuple[Finding, ...] = ()
    """What format 0001 cut from the result, leaving a notice in its place."""
    lessons: tuple[str, ...] = ()
    model: str
    prompt_version: str
    use: Usage


class Discarded(BaseEvent):
    """A call that was overtaken by events. It counts for nothing, but it was paid for."""

    kind: Literal["discarded"] = "discarded"
    use: Usage


class Recalled(BaseEvent):
    """Only ids are kept, so that a lesson retracted or erased later leaves no copy here."""

    kind: Literal["recalled"] = "recalled"
    round: int
    lessons: tuple[str, ...]
    failed: bool = False


class Fetched(BaseEvent):
    kind: Literal["fetched"] = "fetched"
    request: Request
    sources: tuple[Source, ...] = ()
    problem: str = ""


class Polled(BaseEvent):
    """The wait for clinicians' votes on this round is over."""

    kind: Literal["polled"] = "polled"


class Priced(Value):
    name: str
    price: float
    estimate: bool = False


class Chose(BaseEvent):
    """A workup panel's action for one turn. With neither questions nor tests, it diagnoses."""

    kind: Literal["chose"] = "chose"
    topic: StoredTopic
    questions: tuple[str, ...] = ()
    tests: tuple[Priced, ...] = ()
    dropped: tuple[str, ...] = ()


class Released(BaseEvent):
    """Text that passed the gate. Only a `final` one is the case's reply."""

    kind: Literal["released"] = "released"
    topic: StoredTopic
    reply: Reply
    final: bool
    checked_at: int | None = None


class Halted(BaseEvent):
    """The discussion rests until a person acts or, after an outage, until it is retried."""

    kind: Literal["halted"] = "halted"
    status: Literal["failed", "waiting"]
    reason: str
    outage: bool = False


class Retried(BaseEvent):
    kind: Literal["retried"] = "retried"
    by: Person | None = None


HoldCause = Literal["", "paused", "day", "case"]


class Held(BaseEvent):
    """A pause or a limit keeps the team from calling a model. An empty reason lifts it."""

    kind: Literal["held"] = "held"
    reason: str
    cause: HoldCause = ""


class Learned(BaseEvent):
    """`marked` is the time of the mark that the lesson was made from."""

    kind: Literal["learned"] = "learned"
    lesson: Lesson
    marked: datetime


Event = Annotated[
    Opened | MessagePosted | Withdrew | Asked | Invited | Voted | Reopened | Stopped | Signed
    | OutcomeRecorded | OutcomeWithdrawn | Retracted | Requested
    | Reacted | Dismissed | Remasked | Masked | Alerted | AlertCorrected | Checked
    | Flagged | Rechecked | DrugsListed | RefreshRequested | FilingRequested | Filed
    | Listed | Unlisted | Deferred | ReferrerTold | Assigned | ActionClosed | Reminded
    | Read | ContextReduced | Began | ModelCalled | Discarded | Recalled | Fetched | Polled | Chose
    | Released | Halted | Retried | Held | Learned,
    Field(discriminator="kind"),
]  # fmt: skip
