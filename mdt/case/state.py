"""A case as it stands: the fold of its events."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, TypeVar

from mdt.case import events as e
from mdt.case.config import CaseConfig
from mdt.case.outputs import Abstention, Differential, Request
from mdt.case.reply import Reply, holds
from mdt.case.topics import Topic
from mdt.case.values import (
    Finding,
    Patient,
    Person,
    PlanStep,
    Record,
    RedFlag,
    Seat,
    Source,
    Status,
    Usage,
    UserText,
    Value,
)

S = TypeVar("S", bound=Value)


@dataclass
class Round:
    """One pass of the team over the facts as they stood at `revision`."""

    number: int
    revision: int
    sitting: int
    """The number of the round with which the case was last opened or reopened."""
    votes_heard: tuple[e.Voted, ...] = ()
    late: bool = False
    convened: e.ModelCalled | None = None
    """The call that chose its panel."""
    void: bool = False
    """A fact that it read has since been edited or withdrawn."""
    polled: bool = False

    @property
    def topic(self) -> Topic:
        return Topic("round", str(self.number))


@dataclass
class Message:
    """A message as last edited. It keeps the time at which it was first written."""

    posted: e.MessagePosted
    written: datetime
    revision: int
    first_revision: int
    withdrawn: bool = False
    question: bool = False
    """It is a question for a seat."""

    @property
    def is_fact(self) -> bool:
        return self.posted.role == "fact" and not self.question


@dataclass
class Alert:
    """A possible emergency. One that a model raised at the opening has no flags."""

    flags: tuple[RedFlag, ...]
    revision: int
    in_chart: bool = False
    """The rules raised it from the chart, so they can tell when its facts no longer hold."""
    dismissed: e.Dismissed | None = None
    corrected: bool = False


class Reaction(NamedTuple):
    person: str
    reply: int
    emoji: str
    correct: bool


@dataclass
class Listing:
    """The case's place on one meeting's list."""

    listed: e.Listed
    position: int
    told: e.ReferrerTold | None = None
    """What its referrer was last told of the meeting."""
    closed: e.Signed | e.Deferred | e.Unlisted | None = None


@dataclass
class Action:
    """A step that has an owner. `position` is that of the event that assigned it."""

    assigned: e.Assigned
    position: int
    reminded: e.Reminded | None = None
    closed: e.ActionClosed | None = None


@dataclass
class Case:
    id: int
    opened: e.Opened
    log: list[e.Event]
    rounds: list[Round]
    context_budget: int
    revision: int = 0
    messages: dict[str, Message] = field(default_factory=dict)
    set_aside: dict[str, e.MessagePosted] = field(default_factory=dict)
    """Small talk, and messages that seem to be about another patient. No model reads them."""
    corrections: list[range] = field(default_factory=list)
    """For each edit or withdrawal, the revisions that held the old text."""
    deleted: set[str] = field(default_factory=set)
    records: dict[str, Record] = field(default_factory=dict)
    drugs: e.DrugsListed | None = None
    refreshes: dict[int, e.RefreshRequested] = field(default_factory=dict)
    """By position."""
    filings: dict[int, e.Filed | None] = field(default_factory=dict)
    """By the position of each signature that is to be filed. None is yet to be tried."""
    placeholders: dict[str, str] = field(default_factory=dict)
    alerts: dict[int, Alert] = field(default_factory=dict)
    """By the position in the log of the event that raised each."""
    invited: list[tuple[int, Seat]] = field(default_factory=list)
    questions: dict[Topic, e.Asked] = field(default_factory=dict)
    """Clinicians' unanswered questions."""
    votes: dict[str, e.Voted] = field(default_factory=dict)
    model_calls: dict[tuple[Topic, str], dict[str, e.ModelCalled]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    read_up_to: int = -1
    """The last revision that the second reader has read."""
    recalled: e.Recalled | None = None
    fetched: dict[Request, e.Fetched] = field(default_factory=dict)
    labels: dict[Source, str] = field(default_factory=dict)
    choices: dict[Topic, e.Chose] = field(default_factory=dict)
    checked: dict[Topic, tuple[Finding, ...]] = field(default_factory=dict)
    """What the rules found in each draft, for its reviewer."""
    released: dict[Topic, e.Released] = field(default_factory=dict)
    flags: dict[Topic, tuple[Finding, ...]] = field(default_factory=dict)
    """What later facts have shown in each released text."""
    call_flags: dict[int, tuple[Finding, ...]] = field(default_factory=dict)
    """Likewise in each seat's output, by its position in the log."""
    facts_changed_at: int = -1
    recheck_from: int | None = None
    """The position of the last event that the rules have yet to take into account."""
    reply: Reply | None = None
    """The latest final reply, even if the case has been reopened since."""
    signatures: dict[int, e.Signed] = field(default_factory=dict)
    outcomes: dict[tuple[str, int], e.OutcomeRecorded] = field(default_factory=dict)
    """By person and reply."""
    reactions: set[Reaction] = field(default_factory=set)
    learned: e.Learned | None = None
    lessons_lost: dict[int, Person] = field(default_factory=dict)
    """The author of a lesson, by the position of the event by which someone else ended it."""
    listings: dict[int, Listing] = field(default_factory=dict)
    """By meeting, with the latest last."""
    actions: dict[int, Action] = field(default_factory=dict)
    """By position."""
    halt: e.Halted | e.Stopped | None = None
    held: str = ""
    hold_cause: e.HoldCause = ""
    use: Usage = field(default_factory=Usage)

    @property
    def config(self) -> CaseConfig:
        return self.opened.terms

    @property
    def round(self) -> Round:
        return self.rounds[-1]

    @property
    def sitting(self) -> list[Round]:
        return self.rounds[self.round.sitting - 1 :]

    @property
    def current_reply(self) -> Reply | None:
        """The reply that closed the last round: none while a reopened case is discussed again."""
        return self.reply if self.reply and self.reply.round == self.round.number else None

    @property
    def reply_in_force(self) -> Reply | None:
        """The current reply or, until a new one is released, the signed one."""
        return self.reply if self.signature else self.current_reply

    @property
    def signature(self) -> e.Signed | None:
        """The signature on the latest reply."""
        return self.signatures.get(self.reply.round) if self.reply else None

    def findings(self, reply: Reply) -> list[Finding]:
        """What the rules found in a final reply at its release, and have found since."""
        return [*reply.findings, *self.flags.get(self.rounds[reply.round - 1].topic, ())]

    def held_steps(self, reply: Reply) -> dict[int, list[Finding]]:
        """The holds on a final reply that its signer has not released."""
        signed = self.signatures.get(reply.round)
        released = signed.released if signed else ()
        return {
            step: found
            for step, found in holds(self.findings(reply)).items()
            if any(finding.severity == "hold" and finding not in released for finding in found)
        }

    def plan(self, reply: Reply) -> list[PlanStep]:
        """A final reply's steps, less those that are held."""
        held = self.held_steps(reply)
        return [step for index, step in enumerate(reply.steps) if index not in held]

    @property
    def status(self) -> Status:
        if reply := self.current_reply:
            return "blocked" if reply.verdict == "block" else reply.consensus
        if self.halt:
            return self.halt.status if isinstance(self.halt, e.Halted) else "stopped"
        return "waiting" if self.held or self.awaits_results else "running"

    @property
    def request(self) -> e.Released | None:
        """What a workup last put to the clinician in this sitting."""
        steps = (
            self.released.get(r.topic) for r in reversed(self.sitting) if r.topic in self.choices
        )
        return next((s for s in steps if s and not s.final and s.reply.verdict != "block"), None)

    @property
    def has_asked(self) -> bool:
        """Whether this turn ended in a request, or found that the last one is still to be met."""
        if not (request := self.request):
            return False
        said = (call.result for call in self.calls_on(self.round.topic))
        pending = any(isinstance(s, Differential) and s.awaiting == "yes" for s in said)
        return pending or request.topic == self.round.topic

    @property
    def awaits_results(self) -> bool:
        return self.has_asked and not self.answered_since(self.round.revision)

    def answered_since(self, revision: int) -> bool:
        """Whether someone has written or changed a fact since."""
        return any(m.revision > revision and m.is_fact for m in self.messages.values())

    def outdated(self, revision: int) -> bool:
        """Whether a fact of this revision has since been edited or withdrawn."""
        return any(revision in held for held in self.corrections)

    @property
    def open_alerts(self) -> list[Alert]:
        """The alerts that have been neither dismissed nor corrected."""
        return [a for a in self.alerts.values() if not (a.dismissed or a.corrected)]

    @property
    def unseen(self) -> int:
        """How many facts and invitations have come or changed since the last round began."""
        revisions = [m.revision for m in self.messages.values() if m.is_fact]
        revisions += [revision for revision, _ in self.invited]
        return sum(revision > self.round.revision for revision in revisions)

    def thread(self, revision: int) -> list[Message]:
        """The messages of a revision in the order they were written, however they arrived."""
        found = (m for m in self.messages.values() if m.revision <= revision and not m.withdrawn)
        return sorted(found, key=lambda message: message.written)

    def posted(self) -> dict[str, e.MessagePosted]:
        """Every message that is stored and not deleted, by its id, as last edited."""
        return {m.posted.message: m.posted for m in self.thread(self.revision)} | self.set_aside

    def uploads(self, revision: int) -> list[e.Upload]:
        later = (upload for message in self.thread(revision) for upload in message.posted.uploads)
        return [*self.opened.uploads, *later]

    @property
    def patient(self) -> Patient | None:
        """Who the case is about in the record system, if it was opened with a record number."""
        return next((upload.patient for upload in self.opened.uploads if upload.patient), None)

    def unread_uploads(self, revision: int) -> list[e.Upload]:
        return [upload for upload in self.uploads(revision) if upload.ref not in self.records]

    def record_texts(self, revision: int) -> list[UserText]:
        records = (self.records.get(upload.ref) for upload in self.uploads(revision))
        return [record.text for record in records if record and record.text]

    @property
    def sources(self) -> dict[str, Source]:
        """Everything that may be cited, by its label."""
        return {self.labels[s]: s for fetched in self.fetched.values() for s in fetched.sources}

    def calls(self, topic: Topic, task: type[Value]) -> dict[str, e.ModelCalled]:
        """Each seat's call on this task, abstentions included."""
        return self.model_calls.get((topic, task.__name__), {})

    def calls_on(self, *subjects: Topic) -> list[e.ModelCalled]:
        """Every call on these topics, whatever its detail."""
        return [
            call
            for (topic, _), calls in self.model_calls.items()
            if topic.whole in subjects
            for call in calls.values()
        ]

    def outputs(self, topic: Topic, task: type[S]) -> dict[str, S]:
        calls = self.calls(topic, task).items()
        return {seat: c.result for seat, c in calls if isinstance(c.result, task)}

    def output(self, topic: Topic, task: type[S]) -> S | None:
        return next(iter(self.outputs(topic, task).values()), None)

    def abstentions(self, topic: Topic, task: type[Value]) -> list[Abstention]:
        calls = self.calls(topic, task).values()
        return [call.result for call in calls if isinstance(call.result, Abstention)]
