"""A case as it stands: the fold of its events."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TypeVar

from mdt.case import events as e
from mdt.case.config import CaseConfig
from mdt.case.outputs import Abstention, Differential, Request
from mdt.case.reply import Reply
from mdt.case.values import Finding, Record, Seat, Source, Status, Usage, UserText, Value

S = TypeVar("S", bound=Value)


def subject(topic: str) -> str:
    """A topic is a subject, such as `round 2`, with any detail after a comma."""
    return topic.partition(",")[0]


@dataclass
class Round:
    """One pass of the team over the facts as they stood at `revision`."""

    number: int
    revision: int
    sitting: int
    """The number of the round with which the case was last opened or reopened."""
    votes_heard: tuple[e.Voted, ...] = ()
    late: bool = False
    void: bool = False
    """A fact that it read has since been edited or withdrawn."""
    polled: bool = False

    @property
    def topic(self) -> str:
        return f"round {self.number}"


@dataclass
class Message:
    said: e.MessagePosted
    revision: int
    first_revision: int
    withdrawn: bool = False


@dataclass
class Case:
    id: int
    opened: e.Opened
    log: list[e.Event]
    rounds: list[Round]
    context_budget: int
    revision: int = 0
    messages: dict[str, Message] = field(default_factory=dict)
    corrections: list[range] = field(default_factory=list)
    """For each edit or withdrawal, the revisions that held the old text."""
    asked: set[str] = field(default_factory=set)
    """The messages that are questions for a seat."""
    deleted: set[str] = field(default_factory=set)
    records: dict[str, Record] = field(default_factory=dict)
    placeholders: dict[str, str] = field(default_factory=dict)
    invited: list[tuple[int, Seat]] = field(default_factory=list)
    questions: dict[str, e.Asked] = field(default_factory=dict)
    """Clinicians' unanswered questions, by subject."""
    votes: dict[str, e.Voted] = field(default_factory=dict)
    model_calls: dict[tuple[str, str], dict[str, e.ModelCalled]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    recalled: e.Recalled | None = None
    fetched: dict[Request, e.Fetched] = field(default_factory=dict)
    labels: dict[Source, str] = field(default_factory=dict)
    choices: dict[str, e.Chose] = field(default_factory=dict)
    released: dict[str, e.Released] = field(default_factory=dict)
    flags: dict[str, tuple[Finding, ...]] = field(default_factory=dict)
    reply: Reply | None = None
    """The latest final reply, even if the case has been reopened since."""
    signatures: dict[int, e.Signed] = field(default_factory=dict)
    outcomes: dict[str, e.OutcomeRecorded] = field(default_factory=dict)
    learned: e.Learned | None = None
    halt: e.Halted | e.Stopped | None = None
    held: str = ""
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
        """The reply that is in force: none while a reopened case is discussed again."""
        return self.reply if self.reply and self.reply.round == self.round.number else None

    @property
    def signature(self) -> e.Signed | None:
        """Of the reply that is in force."""
        return self.signatures.get(self.round.number)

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
        """This turn ended in a request, or found that the last one is still to be met."""
        if not (request := self.request):
            return False
        said = (call.result for call in self.calls_on(self.round.topic))
        pending = any(isinstance(s, Differential) and s.awaiting == "yes" for s in said)
        return pending or request.topic == self.round.topic

    @property
    def awaits_results(self) -> bool:
        return self.has_asked and not self.answered_since(self.round.revision)

    def answered_since(self, revision: int) -> bool:
        """Someone has written since, and not just to ask a seat something."""
        return any(m.revision > revision for id, m in self.messages.items() if id not in self.asked)

    def outdated(self, revision: int) -> bool:
        """A fact of this revision has since been edited or withdrawn."""
        return any(revision in held for held in self.corrections)

    @property
    def judged_an_emergency(self) -> bool:
        """By a model, which is the second net behind the rules."""
        results = (call.result for calls in self.model_calls.values() for call in calls.values())
        return any(getattr(result, "urgency", None) == "emergency" for result in results)

    @property
    def unseen(self) -> int:
        """How many messages and invitations have come or changed since the last round began."""
        revisions = [m.revision for m in self.messages.values()] + [r for r, _ in self.invited]
        return sum(revision > self.round.revision for revision in revisions)

    def facts(self, revision: int) -> list[e.MessagePosted]:
        return [
            m.said for m in self.messages.values() if m.revision <= revision and not m.withdrawn
        ]

    def uploads(self, revision: int) -> list[e.Upload]:
        later = (upload for said in self.facts(revision) for upload in said.uploads)
        return [*self.opened.uploads, *later]

    def record_texts(self, revision: int) -> list[UserText]:
        records = (self.records.get(upload.ref) for upload in self.uploads(revision))
        return [record.text for record in records if record and record.text]

    @property
    def raw_text(self) -> str:
        """All that people have told us, as they wrote it, oldest first: for the rules alone."""
        told = [
            *filter(None, [self.opened.typed_title]),
            self.opened.background,
            *self.record_texts(self.revision),
            self.opened.question,
            *(said.text for said in self.facts(self.revision)),
        ]
        return "\n\n".join(text.raw for text in told)

    @property
    def sources(self) -> dict[str, Source]:
        """Everything that may be cited, by its label."""
        return {self.labels[s]: s for fetched in self.fetched.values() for s in fetched.sources}

    def calls(self, topic: str, task: type[Value]) -> dict[str, e.ModelCalled]:
        """Each seat's result on this task, abstentions included."""
        return self.model_calls.get((topic, task.__name__), {})

    def calls_on(self, *subjects: str) -> list[e.ModelCalled]:
        return [
            call
            for (topic, _), calls in self.model_calls.items()
            if subject(topic) in subjects
            for call in calls.values()
        ]

    def outputs(self, topic: str, task: type[S]) -> dict[str, S]:
        calls = self.calls(topic, task).items()
        return {seat: c.result for seat, c in calls if isinstance(c.result, task)}

    def output(self, topic: str, task: type[S]) -> S | None:
        return next(iter(self.outputs(topic, task).values()), None)

    def abstentions(self, topic: str, task: type[Value]) -> list[Abstention]:
        calls = self.calls(topic, task).values()
        return [call.result for call in calls if isinstance(call.result, Abstention)]
