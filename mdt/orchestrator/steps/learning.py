"""Lessons: recalling them for a case, and making one from its outcome."""

import asyncio
import logging
import secrets
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from mdt.case import events as e
from mdt.case.lesson import Lesson, Mistake
from mdt.case.outcomes import lesson, outcome, reflection_topic
from mdt.case.outputs import Decision, Differential, Experts, Opinion, Reflection, Summary, Triage
from mdt.case.panel import REFLECTOR
from mdt.case.reply import RECOMMENDATION, Reply
from mdt.case.state import Case, Round
from mdt.case.topics import OPENING
from mdt.case.values import Deidentified, Place, Problem, now
from mdt.case.voting import recommendation
from mdt.llm.models import is_toy
from mdt.orchestrator.services import Next, Note, Services
from mdt.orchestrator.steps.ask import Ask, pending
from mdt.orchestrator.steps.closing import Halt
from mdt.orchestrator.steps.records import preparation

logger = logging.getLogger(__name__)

TOO_LITTLE, FROM_RECORDS = 200, 2000
RECALL_TIMEOUT = 60
"""Seconds, which allow for loading the embedder but not for a slow download."""


@dataclass(frozen=True)
class Recall:
    sitting: int
    revision: int

    @property
    def key(self) -> Hashable:
        return self

    async def run(self, services: Services, case: Case) -> Sequence[e.Event]:
        round, text = case.round.number, question(case, self.revision)
        try:
            async with asyncio.timeout(RECALL_TIMEOUT):
                found = await services.memory.recall(text, _scope(case), summary(case, case.rounds))
        except (Problem, TimeoutError) as problem:
            logger.warning(
                "case %s goes on without lessons: %s", case.id, str(problem) or "too slow"
            )
            return [e.Recalled(round=round, lessons=(), failed=True)]
        return [e.Recalled(round=round, lessons=tuple(x.id for x in found if x.case_id != case.id))]


def recall(case: Case) -> Next:
    """Looks lessons up once, and again when the facts change or the case is reopened.

    A protocol asks for it once the panel has said what the case is.
    """
    wanted = Recall(case.round.sitting, case.round.revision)
    last = case.rounds[case.recalled.round - 1] if case.recalled else None
    return [] if last and Recall(last.sitting, last.revision) == wanted else [wanted]


def question(case: Case, revision: int) -> Deidentified:
    """The case's text in a lesson: the background, what clinicians added, and the question."""
    added = (m for m in case.thread(case.revision) if m.first_revision <= revision and m.is_fact)
    told: list[str] = [case.opened.background.clean, *(m.posted.text.clean for m in added)]
    if sum(map(len, told)) < TOO_LITTLE:  # "See the attached letter" would match every other.
        told.append("\n".join(text.clean for text in case.record_texts(revision))[:FROM_RECORDS])
    return Deidentified("\n".join(filter(None, [*told, case.opened.question.clean])))


def summary(case: Case, rounds: Sequence[Round]) -> Deidentified:
    """What the case is, in the panel's latest line and differential that no edit has outdated."""
    for call in reversed(case.calls_on(OPENING, *(round.topic for round in rounds))):
        match None if case.outdated(call.revision) else call.result:
            case Triage(summary=line, differential=names) | Experts(summary=line, candidates=names):
                return Deidentified("\n".join([line, "; ".join(names)]).strip())
            case Differential(summary=line) as said:
                return Deidentified(
                    "\n".join([line, "; ".join(d.name for d in said.ranked)]).strip()
                )
    return Deidentified("")


@dataclass(frozen=True)
class Learn(Note):
    """Stores the case's lesson."""

    case: Case
    mark: e.OutcomeRecorded
    reply: Reply
    answer: str
    takeaway: str
    mistake: Mistake | None = None

    def event(self) -> e.Event:
        case, reply, place = self.case, self.reply, _scope(self.case)
        learned = Lesson(
            id=secrets.token_hex(6),
            scope=f"demo/{place}" if any(map(is_toy, reply.models)) else str(place),
            learned=now(),
            question=question(case, reply.revision),
            summary=summary(case, case.rounds[: reply.round]),
            answer=Deidentified(self.answer),
            takeaway=Deidentified(self.takeaway),
            mistake=self.mistake,
            case_id=case.id,
        )
        return e.Learned(lesson=learned, marked=self.mark.at)


def reflection(case: Case) -> Next:
    """Makes the lesson that the case's outcome calls for. It holds no step that is held."""
    mark = outcome(case)
    if mark is None or lesson(case):
        return []
    round = case.rounds[mark.reply - 1]
    reply = case.released[round.topic].reply
    held = case.held_steps(reply)
    if mark.answer is None:
        if RECOMMENDATION in held:
            return []
        # The lead's wording may quote a message that has since been deleted.
        answer = recommendation(case, reply.answer or "") if round.void else _answer(case, reply)
        return [Learn(case, mark, reply, answer, _takeaway(case, round, reply, mark))]

    topic, right = reflection_topic(case, mark), recommendation(case, mark.answer.clean)
    heard = [] if held else [r for r in case.rounds[: mark.reply] if not r.void]
    shown = {
        "said": [call for r in heard[:1] + heard[1:][-1:] for call in _reasoning(case, r)],
        "given": "" if round.void or RECOMMENDATION in held else reply.recommendation,
        "reasons": "" if round.void or held else reply.reasons,
        "plan": () if round.void else case.plan(reply),
        "partly": mark.verdict == "partly",
        "right": right,
        "why": mark.basis and mark.basis.clean,
    }
    revision = case.revision if round.void else reply.revision
    ask = Ask(topic, REFLECTOR, Reflection, shown, revision=revision)
    if due := preparation(case, revision) or pending(case, [ask]):
        return [step for step in due if not isinstance(step, Halt)]
    if not (said := case.output(topic, Reflection)):
        return []  # The thread shows the abstention, with a Retry button.
    mistake = Mistake.model_validate(said.model_dump())
    return [Learn(case, mark, reply, right, said.error_reflection, mistake)]


def _scope(case: Case) -> Place:
    return case.config.lessons_of or case.opened.place


def _answer(case: Case, reply: Reply) -> str:
    """The confirmed answer: the seats' short one, with the lead's wording if that says more."""
    short = recommendation(case, reply.answer or "")
    is_within = short.casefold() in reply.recommendation.casefold()
    return reply.recommendation if is_within else f"{short}\n{reply.recommendation}"


def _reasoning(case: Case, round: Round) -> list[e.ModelCalled]:
    kinds = Opinion | Differential | Decision
    return [call for call in case.calls_on(round.topic) if isinstance(call.result, kinds)]


def _takeaway(case: Case, round: Round, reply: Reply, mark: e.OutcomeRecorded) -> str:
    """Why a confirmed answer was right, in no words that rest on a held step or a deleted fact."""
    if round.void:
        return f"Confirmed by: {mark.basis.clean if mark.basis else ''}"
    plan = "\n".join(map(str, case.plan(reply)))
    if case.held_steps(reply):
        return plan
    said = case.output(round.topic, Summary)
    intact = said and (reply.verdict == "approve" or reply.only_added)
    heads = []
    if said and intact:
        heads = [said.consistency, said.conflict, said.independence, said.integration]
    return "\n".join(filter(None, [*heads, reply.reasons or plan]))
