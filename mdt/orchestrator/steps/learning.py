"""Lessons: recalling them for a case, and making one from its outcome."""

import logging
import secrets
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from mdt.case import events as e
from mdt.case.lesson import Lesson, Mistake
from mdt.case.outcomes import lesson, outcome, reflection_topic
from mdt.case.outputs import Reflection, Summary
from mdt.case.panel import REFLECTOR
from mdt.case.reply import Reply
from mdt.case.state import Case
from mdt.case.values import Deidentified, Place, Problem, now
from mdt.case.voting import recommendation
from mdt.llm.models import is_toy
from mdt.orchestrator.services import Next, Services
from mdt.orchestrator.steps.ask import Ask, pending
from mdt.orchestrator.steps.records import preparation
from mdt.orchestrator.window import WIDTH, looking_back

logger = logging.getLogger(__name__)

TOO_LITTLE, FROM_RECORDS = 200, 2000


@dataclass(frozen=True)
class Recall:
    sitting: int
    revision: int

    @property
    def key(self) -> Hashable:
        return self

    async def run(self, services: Services, case: Case) -> Sequence[e.Event]:
        round = case.round.number
        await (
            services.model.start()
        )  # In a new process, loading the index beside it delays round 1.
        try:
            found = await services.memory.recall(question(case, self.revision), _scope(case))
        except Problem as problem:
            logger.warning("case %s goes on without lessons: %s", case.id, problem)
            return [e.Recalled(round=round, lessons=(), failed=True)]
        return [e.Recalled(round=round, lessons=tuple(x.id for x in found if x.case_id != case.id))]


def recall(case: Case) -> Next:
    """Looks lessons up once, and again when the facts change or the case is reopened."""
    wanted = Recall(case.round.sitting, case.round.revision)
    last = case.rounds[case.recalled.round - 1] if case.recalled else None
    return [] if last and Recall(last.sitting, last.revision) == wanted else [wanted]


def _scope(case: Case) -> Place:
    return case.config.lessons_of or case.opened.place


def question(case: Case, revision: int) -> Deidentified:
    """What a lesson is found by: the background, what clinicians added, and the question."""
    added = (m for m in case.messages.values() if m.first_revision <= revision and not m.withdrawn)
    told: list[str] = [case.opened.background.clean, *(m.said.text.clean for m in added)]
    if sum(map(len, told)) < TOO_LITTLE:  # "See the attached letter" would match every other.
        told.append("\n".join(text.clean for text in case.record_texts(revision))[:FROM_RECORDS])
    return Deidentified("\n".join(filter(None, [*told, case.opened.question.clean])))


def reflection(case: Case) -> Next:
    mark = outcome(case)
    if mark is None or lesson(case):
        return []
    reply = case.released[case.rounds[mark.reply - 1].topic].reply
    if mark.answer is None:
        summary = case.output(case.rounds[mark.reply - 1].topic, Summary)
        heads = [summary.consistency, summary.conflict, summary.independence] if summary else []
        heads *= reply.verdict == "approve"  # Otherwise they may hold what the reviewer removed.
        takeaway = "\n".join(filter(None, [*heads, reply.reasons or reply.plan]))
        return _learn(case, mark, reply, reply.recommendation, takeaway, None)

    topic = reflection_topic(case, mark)
    right = recommendation(case, mark.answer.clean)
    shown = {
        "window": looking_back(case, case.rounds[: mark.reply], WIDTH),
        "given": reply.recommendation,
        "reasons": reply.reasons,
        "partly": mark.verdict == "partly",
        "right": right,
        "why": mark.basis and mark.basis.clean,
    }
    ask = Ask(topic, REFLECTOR, Reflection, shown, revision=reply.revision)
    if due := preparation(case, reply.revision) or pending(case, [ask]):
        return [step for step in due if not isinstance(step, e.Halted)]
    if not (said := case.output(topic, Reflection)):
        return []  # The thread shows the abstention, with a Retry button.
    mistake = Mistake.model_validate(said.model_dump())
    return _learn(case, mark, reply, right, said.error_reflection, mistake)


def _learn(
    case: Case,
    mark: e.OutcomeRecorded,
    reply: Reply,
    answer: str,
    takeaway: str,
    mistake: Mistake | None,
) -> Next:
    place = _scope(case)
    learned = Lesson(
        id=secrets.token_hex(6),
        scope=f"demo/{place}" if any(map(is_toy, reply.models)) else str(place),
        learned=now(),
        question=question(case, reply.revision),
        answer=Deidentified(answer),
        takeaway=Deidentified(takeaway),
        mistake=mistake,
        case_id=case.id,
    )
    return [e.Learned(lesson=learned, marked=mark.at)]
