"""A clinician's question to one seat. Its answer passes the gate like any other."""

from mdt.case import events as e
from mdt.case.outputs import Answer
from mdt.case.reply import Draft
from mdt.case.state import Case
from mdt.case.topics import Topic
from mdt.orchestrator.services import Next
from mdt.orchestrator.steps.ask import Ask, pending
from mdt.orchestrator.steps.closing import Halt
from mdt.orchestrator.steps.gate import Release, failed_reviews, review
from mdt.orchestrator.steps.records import preparation

NOTHING = Draft(consensus="agreed", answer=None, recommendation="")


def answers(case: Case) -> Next:
    """What is due for each unanswered question."""
    return [step for topic, asked in case.questions.items() for step in _answer(case, topic, asked)]


def _answer(case: Case, question: Topic, asked: e.Asked) -> Next:
    revision = case.revision
    topic = question.part(f"revision {revision}")
    if due := preparation(case, revision):
        halted = isinstance(due[0], Halt)
        return _decline(case, topic, "the records could not be condensed") if halted else due
    reply = case.reply if case.reply and not case.rounds[case.reply.round - 1].void else None
    shown = {
        "question": case.messages[asked.message].posted.text.clean,
        "reply": reply,
        "findings": case.findings(reply) if reply else (),
    }
    if due := pending(case, [Ask(topic, asked.seat, Answer, shown, revision=revision)]):
        return due
    if answer := case.output(topic, Answer):
        draft = NOTHING.model_copy(update={"recommendation": answer.answer})
        if due := review(case, topic, draft, revision):
            return due
        if not failed_reviews(case, topic):
            return [Release(topic, draft, revision, final=False)]
    failed = case.abstentions(topic, Answer) + failed_reviews(case, topic)
    return _decline(case, topic, failed[0].reason)


def _decline(case: Case, topic: Topic, reason: str) -> Next:
    refusal = f"No answer: {reason}. Ask again to retry."
    return [Release(topic, NOTHING, case.revision, final=False, refusal=refusal)]
