"""What a workup has asked for so far, and what that cost."""

from itertools import pairwise

from mdt.case.events import Chose, Released
from mdt.case.state import Case


def requests(case: Case) -> list[Released]:
    """The requests that the gate has ruled on, less any that an edit voided before its answer."""
    ruled_on = (case.released.get(topic) for topic in case.choices)
    return [step for step in ruled_on if step and not step.final and not _lapsed(case, step)]


def carried_out(case: Case) -> list[Chose]:
    """The actions that reached the clinician, less any test struck out or not to be had."""
    declined = {message.posted.declines for message in case.messages.values()}
    actions = []
    for step in requests(case):
        if step.reply.verdict == "block":
            continue
        chose = case.choices[step.topic]
        tests = () if step.reply.round in declined else chose.tests
        if isinstance(plan := step.reply.plan, str) and case.config.version == 1:
            tests = tuple(test for test in tests if test.name.casefold() in plan.casefold())
        actions.append(chose.model_copy(update={"tests": tests}))
    return actions


def cost(case: Case, actions: list[Chose]) -> float:
    """The price of the actions: each test's own, and one visit for each run of questions."""
    asking = [False, *(bool(action.questions) for action in actions)]
    visits = sum(now and not before for before, now in pairwise(asking))
    tests = sum(test.price for action in actions for test in action.tests)
    return round(visits * case.config.visit_price + tests, 2)


def spent(case: Case) -> float:
    return cost(case, carried_out(case))


def money(case: Case, amount: float) -> str:
    return f"{amount:,.2f} {case.config.currency}"


def _lapsed(case: Case, step: Released) -> bool:
    turn, *later = case.rounds[step.reply.round - 1 :]
    if not (turn.void and later):
        return False
    answers = (m.first_revision for m in case.messages.values() if m.is_fact and not m.withdrawn)
    return not any(step.reply.revision < revision <= later[0].revision for revision in answers)
