"""The step that asks one seat to do one task."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from mdt import prompts
from mdt.case import events as e
from mdt.case.outputs import Abstention, Abstract, Facts, Output, Readiness, Synopsis
from mdt.case.state import Case
from mdt.case.topics import Topic
from mdt.case.values import Finding, Seat
from mdt.evidence.citations import without_unretrieved
from mdt.llm.call import Call
from mdt.orchestrator import checks
from mdt.orchestrator.case_block import case_block, latest_results
from mdt.orchestrator.condensing import smaller_budget
from mdt.orchestrator.services import Next, Services

QUOTING = Abstract | Synopsis | Facts | Readiness
"""Outputs that quote the case, and so are stored as they are."""


@dataclass(frozen=True)
class Ask:
    topic: Topic
    seat: Seat
    task: type[Output]
    shown: Mapping[str, object] = field(default_factory=dict)
    """What the task's template is given besides the case and the seat."""
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    omit: frozenset[str] = frozenset()
    with_lessons: bool = False
    revision: int | None = None
    """The facts to read, if not those of the current round."""

    @property
    def key(self) -> Hashable:
        return self.topic, self.task, self.seat.id

    async def run(self, services: Services, case: Case) -> Sequence[e.Event]:
        revision = case.round.revision if self.revision is None else self.revision
        ids = case.recalled.lessons if self.with_lessons and case.recalled else ()
        lessons = await services.memory.lessons(ids) if ids else ()
        shown = {"seat": self.seat, "prices": services.prices, **self.shown}
        images = []
        if self.task not in (Abstract, Synopsis):
            shown["case"] = case_block(
                case, revision, lessons, await latest_results(case, revision)
            )
            images = [r.image for u in case.uploads(revision) if (r := case.records[u.ref]).image]
        done = await services.model.ask(
            Call(
                self.seat.id,
                prompts.rules(services.hospital),
                prompts.render(self.task.__name__.lower(), **shown),
                self.task,
                {"lesson": [lesson.id for lesson in lessons], **self.choices},
                self.omit if lessons else self.omit | {"applied"},
                images,
                varied=case.config.variant == "ensemble",
            )
        )
        result = done.result
        too_long = isinstance(result, Abstention) and result.cause == "too long"
        if too_long and (room := smaller_budget(case, revision)):
            return [e.Discarded(use=done.use), e.ContextReduced(room=room)]
        if not isinstance(result, Abstention | QUOTING):
            result = without_unretrieved(result, case)
        advice = checks.advice_in(case, result)
        findings: tuple[Finding, ...] = ()
        if advice:
            findings = await checks.on_chart(case, checks.check_texts, services.rules, advice)
        called = e.ModelCalled(
            topic=self.topic,
            task=self.task.__name__,
            seat=self.seat,
            revision=revision,
            result=result,
            findings=findings,
            checked_at=len(case.log) if advice else None,
            lessons=tuple(lesson.id for lesson in lessons),
            model=done.model,
            prompt_version=prompts.version(),
            use=done.use,
        )
        return [called]


def pending(case: Case, asks: Iterable[Ask]) -> Next:
    """Those of the asks that have not been made yet."""
    return [ask for ask in asks if ask.seat.id not in case.calls(ask.topic, ask.task)]


def omitted(**unused: object) -> frozenset[str]:
    """The names whose value is true: the fields that a call has no use for."""
    return frozenset(name for name, is_unused in unused.items() if is_unused)
