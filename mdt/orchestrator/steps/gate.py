"""The safety gate. It fails closed: no review, no recommendation."""

import asyncio
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from mdt.case import events as e
from mdt.case.outputs import Abstention, Review
from mdt.case.panel import OPENING, REVIEWER
from mdt.case.reply import Draft, Reply
from mdt.case.state import Case, subject
from mdt.case.values import Finding, gist
from mdt.evidence.citations import cited
from mdt.orchestrator.screening import screen
from mdt.orchestrator.services import Next, Services
from mdt.orchestrator.steps.ask import Ask, pending
from mdt.orchestrator.steps.closing import catch_up, fail
from mdt.orchestrator.steps.evidence import label_lookups
from mdt.safety.rules import WITHHELD, Rules

REWORDED = "That was for the panel's own answer. The recommendation above is the reviewer's."


def gate(case: Case, draft: Draft, final: bool = True) -> Next:
    """Takes the round's draft to the thread, unless it was made without some of the facts."""
    topic = case.round.topic
    if case.unseen:
        return catch_up(case)
    if due := review(case, topic, draft, case.round.revision):
        return due
    if verdict := case.output(topic, Review):
        return [Release(topic, draft, verdict, case.revision, final)]
    return fail("The safety review failed, so nothing is released", case.abstentions(topic, Review))


def review(case: Case, topic: str, draft: Draft, revision: int) -> Next:
    # An option is the clinician's own text, and a workup's request is all in its plan.
    rewordable = not (case.opened.options and draft.answer) and not _is_request(case, topic)
    shown = {"draft": draft, "findings": _findings(case, topic), "rewordable": rewordable}
    omit = frozenset(() if rewordable else {"recommendation"})
    ask = Ask(topic, REVIEWER, Review, shown, omit=omit, revision=revision)
    return label_lookups(case, draft) or pending(case, [ask])


@dataclass(frozen=True)
class Release:
    """Its key holds the revision, so a reply is appended only if no fact has come since."""

    topic: str
    draft: Draft
    review: Review
    revision: int
    final: bool

    @property
    def key(self) -> Hashable:
        return "release", self.topic, self.revision

    async def run(self, services: Services, case: Case) -> Sequence[e.Event]:
        reply = await asyncio.to_thread(self._reply, services.rules, case)
        return [e.Released(topic=self.topic, reply=reply, final=self.final)]

    def _reply(self, rules: Rules, case: Case) -> Reply:
        verdict, cautions = self.review.verdict, self.review.cautions
        draft, findings = screen(rules, case, self._amended(case))
        rest, withheld = WITHHELD.subn("", draft.recommendation)
        if withheld and (draft.answer in case.opened.options or not any(map(str.isalpha, rest))):
            verdict, cautions = "block", f"{draft.recommendation}\n{cautions}".strip()
        elif verdict == "amend" and not (self.review.plan or self.review.recommendation):
            verdict = "block"  # The reviewer found fault and gave nothing in its place.
        if verdict == "block":
            draft = Draft(
                consensus=draft.consensus, answer=None, recommendation="", tally=draft.tally
            )
        subjects = [OPENING, *(r.topic for r in case.sitting)] if self.final else []
        calls = case.calls_on(subject(self.topic), *subjects)
        heard = [call for call in calls if not isinstance(call.result, Abstention)]
        citations = cited(f"{draft.model_dump_json()} {cautions}")
        worked_out = [label for label, s in case.sources.items() if s.calculated]
        return Reply(
            **dict(draft),
            revision=self.revision,
            round=case.round.number,
            verdict=verdict,
            cautions=cautions,
            withheld=tuple(dict.fromkeys([*_findings(case, self.topic), *findings])),
            models=tuple(dict.fromkeys(call.model for call in heard)),
            lessons=tuple(dict.fromkeys(id for call in heard for id in call.lessons)),
            recall_failed=bool(case.recalled and case.recalled.failed),
            sources={k: s for k, s in case.sources.items() if k in citations + worked_out},
        )

    def _amended(self, case: Case) -> Draft:
        """The lead's reasons go with an amendment, since they may argue for what was removed."""
        review, draft = self.review, self.draft
        if review.verdict != "amend":
            return draft
        changes = {"plan": review.plan, "reasons": ""}
        if _is_request(case, self.topic):
            changes["tally"] = ""  # It was the cost of the tests as proposed.
        elif not (self.final or review.recommendation):  # An answer to a question is all one text.
            changes = {"recommendation": review.plan}
        elif review.recommendation and draft.consensus != "no_consensus":
            changes["recommendation"] = review.recommendation
            if draft.answer and gist(draft.answer) != gist(review.recommendation):
                changes["answer"] = review.recommendation
                changes["tally"] = f"{draft.tally}\n{REWORDED}"
        return draft.model_copy(update=changes)


def _is_request(case: Case, topic: str) -> bool:
    action = case.choices.get(topic)
    return bool(action and (action.questions or action.tests))


def _findings(case: Case, topic: str) -> list[Finding]:
    found = {f.reason: f for call in case.calls_on(subject(topic)) for f in call.withheld}
    return list(found.values())
