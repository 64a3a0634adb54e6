"""The safety gate. It fails closed: no review, no recommendation.

The rules check a draft, and the reviewer answers what they find. A draft that the reviewer amends
goes through both again. No rule changes a word of it.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from mdt.case import events as e
from mdt.case.outputs import Abstention, Analysis, Applied, Opinion, Review
from mdt.case.panel import REVIEWER
from mdt.case.reply import Draft, Reply, steps_of
from mdt.case.state import Case
from mdt.case.topics import OPENING, Topic
from mdt.case.values import Finding, PlanStep, gist
from mdt.chart.model import Chart
from mdt.evidence.citations import cited
from mdt.evidence.prices import PriceList
from mdt.orchestrator import checks
from mdt.orchestrator.intake import in_english
from mdt.orchestrator.services import Next, Services
from mdt.orchestrator.steps.ask import Ask, omitted, pending
from mdt.orchestrator.steps.closing import catch_up, fail
from mdt.orchestrator.steps.evidence import label_lookups
from mdt.orchestrator.steps.rechecking import second_reading
from mdt.safety.rules import Rules

REWORDED = "That was for the panel's own answer. The recommendation above is the reviewer's."


def gate(case: Case, draft: Draft, final: bool = True) -> Next:
    """Takes the round's draft to the thread, unless it was made without some of the facts."""
    topic = case.round.topic
    if case.unseen:
        return catch_up(case)
    if due := review(case, topic, draft, case.round.revision):
        return due
    if failed := failed_reviews(case, topic):
        return fail("The safety review failed, so nothing is released", failed)
    return [Release(topic, draft, case.revision, final)]


def review(case: Case, topic: Topic, draft: Draft, revision: int) -> Next:
    """What is still due in the review of a draft."""
    if first := [*second_reading(case), *label_lookups(case, draft)]:
        return first
    for each in _passes(topic):
        if each not in case.checked:
            return [CheckDraft(each, draft)]
        if due := pending(case, [review_call(case, topic, draft, revision, each != topic)]):
            return due
        if not (said := case.output(each, Review)) or _verdict(said) != "amend":
            break
        draft = _amended(case, topic, draft, said)
    return []


def failed_reviews(case: Case, topic: Topic) -> list[Abstention]:
    return [failed for each in _passes(topic) for failed in case.abstentions(each, Review)]


@dataclass(frozen=True)
class CheckDraft:
    topic: Topic
    draft: Draft

    @property
    def key(self) -> Hashable:
        return CheckDraft, self.topic

    async def run(self, services: Services, case: Case) -> Sequence[e.Event]:
        findings = await checks.on_chart(case, checks.check_draft, services.rules, self.draft)
        return [e.Checked(topic=self.topic, findings=findings)]


@dataclass(frozen=True)
class Release:
    """Releases a reviewed draft. Its key holds the revision, so a newer fact cancels it."""

    topic: Topic
    draft: Draft
    revision: int
    final: bool
    refusal: str = ""
    """Why there is nothing to release, where no review was possible."""

    @property
    def key(self) -> Hashable:
        return Release, self.topic, self.revision

    async def run(self, services: Services, case: Case) -> Sequence[e.Event]:
        reply = self._reply(case)
        findings, unknown = await checks.on_chart(case, _check, services.rules, reply)
        reply = reply.model_copy(update={"findings": findings, "unknown_drugs": unknown})
        released = e.Released(
            topic=self.topic, reply=reply, final=self.final, checked_at=len(case.log)
        )
        return [*_repriced(case, self.topic, reply, services.prices), released]

    def _reply(self, case: Case) -> Reply:
        draft, responses = self.draft, dict[str, str]()
        reviews = {t: said for t in _passes(self.topic) if (said := case.output(t, Review))}
        for topic, said in reviews.items():
            reasons = (finding.reason for finding in case.checked[topic])
            responses |= zip(reasons, said.responses, strict=False)
            if _verdict(said) == "amend":
                draft = _amended(case, self.topic, draft, said)
        last = [*reviews.values()][-1] if reviews and not self.refusal else None
        verdicts = {_verdict(said) for said in reviews.values()} if last else {"block"}
        verdict = next(v for v in ("block", "amend", "approve") if v in verdicts)
        cautions = next((said.cautions for said in reversed(reviews.values()) if said.cautions), "")
        if verdict == "block":
            cautions = last.cautions or last.problems if last else self.refusal
            draft = Draft(consensus=draft.consensus, answer=None, recommendation="")
            draft = draft.model_copy(update={"tally": self.draft.tally})

        rounds = [OPENING, *(round.topic for round in case.sitting)] if self.final else []
        calls = case.calls_on(self.topic.whole, *rounds)
        heard = [call for call in calls if not isinstance(call.result, Abstention)]
        applied: list[Applied] = [a for c in heard for a in getattr(c.result, "applied", ())]
        teachings = {each.lesson: each.teaches for each in applied}
        citations = cited(f"{draft.model_dump_json()} {cautions}")
        return Reply(
            **dict(draft),
            revision=self.revision,
            round=case.round.number,
            verdict=verdict,
            only_added=verdict == "amend" and not any(map(_rewrites, reviews.values())),
            cautions=cautions,
            responses=responses,
            in_english=in_english(case),
            models=tuple(dict.fromkeys(call.model for call in heard)),
            lessons=tuple(teachings),
            teachings=tuple(teachings.values()),
            recall_failed=bool(case.recalled and case.recalled.failed),
            sources={k: s for k, s in case.sources.items() if k in citations or s.calculated},
        )


def _check(chart: Chart, rules: Rules, reply: Reply) -> tuple[tuple[Finding, ...], tuple[str, ...]]:
    return checks.check_draft(chart, rules, reply), tuple(rules.unknown_drugs(reply.steps))


def _passes(topic: Topic) -> tuple[Topic, Topic]:
    return topic, topic.part("second review")


def review_call(case: Case, topic: Topic, draft: Draft, revision: int, again: bool = False) -> Ask:
    """The call to the reviewer: the first or, after an amendment, the second."""
    each = _passes(topic)[again]
    findings, is_request = case.checked.get(each, ()), _is_request(case, topic)
    # An option is the clinician's own text, and a workup's request is all in its plan.
    rewordable = not (case.opened.options and draft.answer) and not is_request
    opinions = [c for c in case.calls_on(topic) if isinstance(c.result, Opinion | Analysis)]
    first = case.output(topic, Review) if again else None
    shown = {
        "draft": draft,
        "cautions": first.cautions if first else "",
        "findings": findings,
        "rewordable": rewordable,
        "opinions": sorted(opinions, key=lambda call: call.seat.id),
        "again": again,
        "is_request": is_request,
        "asked": case.messages[topic.of].posted.text.clean if topic.subject == "question" else "",
    }
    omit = omitted(recommendation=not rewordable, responses=not findings)
    return Ask(each, REVIEWER, Review, shown, omit=omit, revision=revision)


def _verdict(said: Review) -> str:
    """The verdict that counts. To add a step is to amend; to amend with nothing is to block."""
    if said.verdict == "block" or said.additions:
        return "block" if said.verdict == "block" else "amend"
    changed = _rewrites(said) or said.cautions
    return "block" if said.verdict == "amend" and not changed else said.verdict


def _rewrites(said: Review) -> bool:
    return said.verdict == "amend" and bool(said.plan or said.recommendation or said.answers)


def _amended(case: Case, topic: Topic, draft: Draft, said: Review) -> Draft:
    """The draft with the reviewer's changes. Old reasons may argue for what was removed, so go."""
    changes: dict[str, object] = {}
    plan = draft.plan
    if _rewrites(said):
        plan = said.plan or plan
        changes = {"reasons": said.reasons, "answers": said.answers or draft.answers}
        if topic.subject == "question" and not said.recommendation:
            changes["recommendation"] = ""  # The answer was all one text, which the plan replaces.
        elif said.recommendation and draft.consensus != "no_consensus":
            changes["recommendation"] = said.recommendation
            if draft.answer and gist(draft.recommendation) != gist(said.recommendation):
                changes["answer"] = said.recommendation
                changes["tally"] = f"{draft.tally.removesuffix(REWORDED).strip()}\n{REWORDED}"
    if said.additions:
        plan = _with_additions(steps_of(plan), said.additions)
    return draft.model_copy(update=changes | {"plan": plan})


def _with_additions(plan: Sequence[PlanStep], added: Sequence[PlanStep]) -> tuple[PlanStep, ...]:
    """Each new step follows the last that has its heading, or else the whole plan."""
    steps = [*plan]
    for step in added:
        if all(step.text != each.text for each in steps):
            alike = (n for n, each in enumerate(steps, 1) if each.heading == step.heading)
            steps.insert(max(alike, default=len(steps)), step)
    return tuple(steps)


def _is_request(case: Case, topic: Topic) -> bool:
    action = case.choices.get(topic)
    return bool(action and (action.questions or action.tests))


def _repriced(case: Case, topic: Topic, reply: Reply, prices: PriceList) -> list[e.Event]:
    """A workup's order as the reviewer left it: a test that is kept or reworded is paid for."""
    action = case.choices.get(topic)
    if not (action and action.tests and reply.verdict == "amend"):
        return []
    tests = (
        next((t for t in action.tests if gist(t.name) in gist(step.text)), None)
        or prices.quote(step.text).model_copy(update={"name": step.text})
        for step in reply.steps
        if step.action == "test" or isinstance(reply.plan, str)
    )
    return [action.model_copy(update={"tests": tuple(dict.fromkeys(tests))})]
