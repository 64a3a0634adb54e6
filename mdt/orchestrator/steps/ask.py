"""The step that asks one seat to do one task."""

import asyncio
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from mdt import prompts
from mdt.case import events as e
from mdt.case.outputs import Abstention, Extract, Output
from mdt.case.state import Case
from mdt.case.values import Seat
from mdt.llm.call import Call
from mdt.orchestrator.brief import brief, smaller_budget
from mdt.orchestrator.screening import screen
from mdt.orchestrator.services import Services


@dataclass(frozen=True)
class Ask:
    topic: str
    seat: Seat
    task: type[Output]
    shown: Mapping[str, object] = field(default_factory=dict)
    """What the task's template is given besides the brief and the seat."""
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
        if self.task is not Extract:
            shown["brief"] = brief(case, revision, lessons)
            images = [r.image for u in case.uploads(revision) if (r := case.records[u.ref]).image]
        prompt = prompts.render(self.task.__name__.lower(), **shown)
        done = await services.model.ask(
            Call(
                self.seat.id,
                prompts.rules(),
                prompt,
                self.task,
                self.choices,
                self.omit,
                images,
                varied=case.config.variant == "ensemble",
            )
        )
        too_long = isinstance(done.result, Abstention) and done.result.cause == "too long"
        if too_long and (room := smaller_budget(case, revision)):
            return [e.Discarded(use=done.use), e.ContextReduced(room=room)]
        result, withheld = await asyncio.to_thread(screen, services.rules, case, done.result)
        spoke = e.ModelCalled(
            topic=self.topic,
            task=self.task.__name__,
            seat=self.seat,
            revision=revision,
            result=result,
            withheld=withheld,
            lessons=tuple(lesson.id for lesson in lessons),
            model=done.model,
            prompt_version=prompts.version(),
            use=done.use,
        )
        return [spoke]


def pending(case: Case, asks: Iterable[Ask]) -> list[Ask]:
    return [ask for ask in asks if ask.seat.id not in case.calls(ask.topic, ask.task)]
