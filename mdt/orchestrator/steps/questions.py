"""A clinician's question to one seat. Its answer passes the gate like any other."""

from mdt.case import events as e
from mdt.case.outputs import Answer, Review
from mdt.case.reply import Draft
from mdt.case.state import Case
from mdt.orchestrator.services import Next
from mdt.orchestrator.steps.ask import Ask, pending
from mdt.orchestrator.steps.gate import Release, review
from mdt.orchestrator.steps.records import preparation

NOTHING = Draft(consensus="agreed", answer=None, recommendation="")


def answers(case: Case) -> Next:
    return [
        step for subject, asked in case.questions.items() for step in _answer(case, subject, asked)
    ]


def _answer(case: Case, subject: str, asked: e.Asked) -> Next:
    revision = case.revision
    topic = f"{subject}, revision {revision}"
    if due := preparation(case, revision):
        halted = isinstance(due[0], e.Halted)
        return _decline(case, topic, "the records could not be condensed") if halted else due
    reply = case.reply if case.reply and not case.rounds[case.reply.round - 1].void else None
    shown = {"question": case.messages[asked.message].said.text.clean, "reply": reply}
    if due := pending(case, [Ask(topic, asked.seat, Answer, shown, revision=revision)]):
        return due
    if answer := case.output(topic, Answer):
        draft = NOTHING.model_copy(update={"recommendation": answer.answer})
        if due := review(case, topic, draft, revision):
            return due
        if verdict := case.output(topic, Review):
            return [Release(topic, draft, verdict, revision, final=False)]
    failed = case.abstentions(topic, Answer) + case.abstentions(topic, Review)
    return _decline(case, topic, failed[0].reason)


def _decline(case: Case, topic: str, reason: str) -> Next:
    refusal = Review(verdict="block", cautions=f"No answer: {reason}. Ask again to retry.")
    return [Release(topic, NOTHING, refusal, case.revision, final=False)]
