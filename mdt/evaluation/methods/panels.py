"""Putting a question to a panel, and reading its answer off the case as the papers would."""

from dataclasses import dataclass

from mdt.case import events as e
from mdt.case.config import CaseConfig
from mdt.case.outcomes import lesson
from mdt.case.outputs import Abstention, Decision
from mdt.case.state import Case
from mdt.case.values import Deidentified, UserText
from mdt.evaluation.datasets.questions import Question
from mdt.evaluation.harness.bench import EXAMINER, Bench
from mdt.evaluation.harness.journal import Meter
from mdt.evaluation.harness.outcomes import Agreement, Outcome
from mdt.evaluation.methods.baselines import most_votes
from mdt.orchestrator.advance import advance
from mdt.orchestrator.protocols.report import ballots
from mdt.orchestrator.protocols.rounds import tally

PANELS = {"mdt": 10, "report": 5}
"""Each with its paper's limit on rounds."""
NO_RECALL = Abstention(cause="unreachable", reason="the lessons could not be searched")


@dataclass(frozen=True)
class Panel:
    bench: Bench
    config: CaseConfig
    seed: int

    async def answer(self, question: Question, meter: Meter) -> Outcome:
        return self._outcome(question, await self._discuss(question, meter))

    async def learn(self, question: Question, meter: Meter) -> Outcome:
        """Marks the reply as a clinician would, and takes the lesson off the case."""
        case = await self._discuss(question, meter)
        outcome, log = self._outcome(question, case), self.bench.app.log
        if not (reply := case.current_reply):
            return outcome
        right = reply.answer == question.answer
        mark = e.OutcomeRecorded(
            by=EXAMINER.person,
            reply=reply.round,
            verdict="correct" if right else "incorrect",
            answer=None if right else _written(question.answer),
            basis=_written("The answer key") if right else None,
        )
        await log.append(case.id, lambda _: [mark])
        learned = lesson(await advance(self.bench.services(meter), case.id))
        await log.append(case.id, lambda _: [e.Retracted(by=EXAMINER.person)])
        return outcome.model_copy(update={"lesson": learned})

    async def _discuss(self, question: Question, meter: Meter) -> Case:
        case = await self.bench.open(question.referral, self.config)
        case = await advance(self.bench.services(meter), case.id)
        if case.recalled and case.recalled.failed:
            meter.outage = NO_RECALL
        return case

    def _outcome(self, question: Question, case: Case) -> Outcome:
        outcome = concluded(case)
        if outcome.failure:
            return outcome
        if (decision := case.output(case.round.topic, Decision)) and decision.answer:
            answer: str | None = decision.answer
        else:
            answer = most_votes(tally(case, case.round), self.seed, question.wording)
        return outcome.model_copy(update={"answer": answer, "agreement": _agreement(case)})


def concluded(case: Case) -> Outcome:
    """All but the answer of a case that has come to rest, in any protocol."""
    reply = case.current_reply
    why = case.halt.reason if isinstance(case.halt, e.Halted) else f"The case is {case.status}."
    return Outcome(
        case=case.id,
        rounds=len(case.rounds),
        failure="" if reply else why,
        blocked=case.status == "blocked",
        reasons=reply.reasons if reply else "",
        lessons_recalled=len(
            {id for call in case.calls_on(*(r.topic for r in case.rounds)) for id in call.lessons}
        ),
    )


def _agreement(case: Case) -> Agreement | None:
    if "vote" in case.config.without:
        return None
    counted = ballots if case.config.protocol == "report" else tally
    first, last = (counted(case, round) for round in (case.rounds[0], case.round))
    if last.consensus != "agreed" or (counted is ballots and last.answer != "yes"):
        return "split"
    return "at once" if first == last else "after discussion"


def _written(text: str) -> UserText:
    return UserText(raw=text, clean=Deidentified(text))
