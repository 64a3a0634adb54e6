"""What a workup has asked for so far, and what that cost."""

from itertools import pairwise

from mdt.case.events import Chose
from mdt.case.state import Case


def carried_out(case: Case) -> list[Chose]:
    """The actions that passed the gate and so reached the clinician, less any test struck out."""
    actions = []
    for topic, chose in case.choices.items():
        if (step := case.released.get(topic)) and not step.final and step.reply.verdict != "block":
            tests = [t for t in chose.tests if t.name.casefold() in step.reply.plan.casefold()]
            actions.append(chose.model_copy(update={"tests": tuple(tests)}))
    return actions


def cost(case: Case, actions: list[Chose]) -> float:
    """A run of consecutive questions is one visit; a test costs its price."""
    asking = [False, *(bool(action.questions) for action in actions)]
    visits = sum(now and not before for before, now in pairwise(asking))
    tests = sum(test.price for action in actions for test in action.tests)
    return round(visits * case.config.visit_price + tests, 2)


def spent(case: Case) -> float:
    return cost(case, carried_out(case))


def money(case: Case, amount: float) -> str:
    return f"{amount:,.2f} {case.config.currency}"
