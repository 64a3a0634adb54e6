"""The `workup` protocol: diagnosis step by step, with costs (MAI-DxO, arXiv 2506.22405)."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from mdt.case import events as e
from mdt.case.costs import carried_out, cost, money, spent
from mdt.case.events import Began, Chose
from mdt.case.outputs import Challenge, Checklist, Choice, Decision, Differential, Stewardship
from mdt.case.panel import CHALLENGER, CHECKER, CHOOSER, HYPOTHESIS, LEAD, STEWARD
from mdt.case.reply import Draft
from mdt.case.state import Case
from mdt.case.voting import recommendation
from mdt.evidence.prices import PriceList
from mdt.orchestrator.services import Next, Services
from mdt.orchestrator.steps.ask import Ask, pending
from mdt.orchestrator.steps.closing import catch_up, fail, rounds_left, unheard_dissent
from mdt.orchestrator.steps.gate import gate
from mdt.orchestrator.steps.learning import recall
from mdt.safety.rules import WITHHELD


def next_steps(case: Case) -> Next:
    turn = case.round.topic
    if turn in case.released or case.has_asked:
        return [] if case.awaits_results else [Began()]
    recalling = recall(case)
    if recalling and case.round.number > 1:
        return recalling
    if due := [step for topic in panels(case) for step in _debate(case, topic)]:
        return [*due, *recalling]
    if case.unseen:
        return catch_up(case)
    if not (action := case.choices.get(turn)):
        return [Choose(turn)] if _may_act(case) else _diagnose(case)
    if action.questions or action.tests:
        return gate(case, _request(case, action), final=False)
    return _diagnose(case)


def _may_act(case: Case) -> bool:
    return case.config.variant != "instant" and rounds_left(case)


def _may_wait(case: Case) -> bool:
    """A word that a test is ordered is no result. "Not available" or "go on" ends the wait."""
    if not (request := case.request) or "patience" in case.config.without or not rounds_left(case):
        return False
    declined = f"unavailable-{request.reply.round}" in case.messages
    return not declined and case.answered_since(case.rounds[-2].revision)


def _debate(case: Case, topic: str) -> Next:
    """Hypothesis; then Test-Chooser and Challenger; then Stewardship and Checklist."""
    later = case.round.number > 1
    before = next((r for r in reversed(case.rounds[:-1]) if not r.void), None)
    last = before and case.output(topic.replace(case.round.topic, before.topic), Differential)
    patient = _may_wait(case) and topic == panels(case)[0]
    told = {"differential": last, "patient": patient}
    omit = frozenset(() if patient else {"awaiting"})
    ask = Ask(topic, HYPOTHESIS, Differential, told, omit=omit, with_lessons=later)
    if due := pending(case, [ask]):
        return due
    if not (differential := case.output(topic, Differential)):
        return fail("Dr Hypothesis gave no differential", case.abstentions(topic, Differential))
    if not _may_act(case):
        return []

    terms = case.config
    testing = terms.variant != "questions-only"
    left = terms.budget - spent(case) if terms.budget is not None else None
    shown = {"differential": differential, "testing": testing, "left": left, "terms": terms}
    no_tests = frozenset(() if testing else {"tests", "test"})
    asks = [
        Ask(topic, CHOOSER, Choice, shown, omit=no_tests),
        Ask(topic, CHALLENGER, Challenge, shown, omit=no_tests, with_lessons=later),
    ]
    if due := pending(case, asks):
        return due
    if not case.output(topic, Choice):
        return fail("Dr Test-Chooser made no choice", case.abstentions(topic, Choice))

    shown |= {"tests": proposed_tests(case, topic), "challenge": case.output(topic, Challenge)}
    asks = [Ask(topic, STEWARD, Stewardship, shown)] if shown["tests"] else []
    return pending(case, [*asks, Ask(topic, CHECKER, Checklist, shown)])


def _request(case: Case, action: Chose) -> Draft:
    tests = [
        f"{test.name}: {money(case, test.price)}{' (estimate)' * test.estimate}"
        for test in action.tests
    ]
    total = money(case, cost(case, [*carried_out(case), action]))
    return Draft(
        consensus="agreed",
        answer=None,
        recommendation="Please order these tests." if tests else "Please find out:",
        plan="\n".join(f"{n}. {line}" for n, line in enumerate(tests or action.questions, 1)),
        tally=f"Cost with this step: {total}.",
    )


def _diagnose(case: Case) -> Next:
    """One panel's leading diagnosis stands as it is; the lead merges those of an ensemble."""
    if unheard_dissent(case) and rounds_left(case):
        return [Began()]
    turn, topics = case.round.topic, panels(case)
    differentials = [d for topic in topics if (d := case.output(topic, Differential))]
    answer, reasons = differentials[0].ranked[0].name, differentials[0].reasons
    if len(topics) > 1 or case.opened.options:
        choices = {"answer": list(case.opened.options)} if case.opened.options else {}
        shown = {"report": None, "differentials": differentials}
        if due := pending(case, [Ask(turn, LEAD, Decision, shown, choices, frozenset({"plan"}))]):
            return due
        if not (decision := case.output(turn, Decision)):
            return fail("No diagnosis could be drawn", case.abstentions(turn, Decision))
        answer, reasons = decision.answer, decision.reasons

    sure = sum(certain(case, topic) for topic in topics)
    silent = sum(call.result.kind == "Abstention" for call in case.calls_on(turn))
    unsure = sure * 2 <= len(topics)
    unanimous = sure == len(topics) and not silent and _same_leader(differentials)
    likeliest = recommendation(case, answer)
    tally = "\n".join(f"Differential: {differential}." for differential in differentials)
    draft = Draft(
        consensus="no_consensus" if unsure else "agreed" if unanimous else "majority",
        answer=None if unsure else answer,
        recommendation=f"The panel is unsure. The likeliest so far: {likeliest}"
        if unsure
        else likeliest,
        tally=f"{tally}\nCost: {money(case, spent(case))}."
        + f" {silent} abstained." * bool(silent),
        reasons=reasons,
    )
    return gate(case, draft)


def _same_leader(differentials: list[Differential]) -> bool:
    return len({differential.ranked[0].name.casefold() for differential in differentials}) == 1


CERTAIN_PERCENT = 80
ENSEMBLE = 3
MAX_TESTS = 3
MAX_QUESTIONS = 5


def panels(case: Case) -> list[str]:
    """The topic under which each panel debates this turn."""
    turn = case.round.topic
    if case.config.variant != "ensemble":
        return [turn]
    return [f"{turn}, panel {number}" for number in range(1, ENSEMBLE + 1)]


def certain(case: Case, topic: str) -> bool:
    differential, checklist = case.output(topic, Differential), case.output(topic, Checklist)
    doubted = checklist is not None and checklist.consistent == "no"
    return bool(differential and differential.ranked[0].percent >= CERTAIN_PERCENT and not doubted)


def proposed_tests(case: Case, topic: str) -> list[str]:
    choice, challenge = case.output(topic, Choice), case.output(topic, Challenge)
    tests = [*(choice.tests[:MAX_TESTS] if choice else ()), challenge.test if challenge else ""]
    return [test for test in dict.fromkeys(tests) if _words(test) not in ("", "none", "n a")]


@dataclass(frozen=True)
class Choose:
    turn: str

    @property
    def key(self) -> Hashable:
        return self

    async def run(self, services: Services, case: Case) -> Sequence[e.Event]:
        """History comes before tests. With nothing new that it can afford, the panel diagnoses."""
        undecided = [topic for topic in panels(case) if not certain(case, topic)]
        questions = _questions(case, undecided)
        tests, dropped = _tests(case, undecided, services.prices)
        has_asked = any(action.questions for action in case.choices.values())
        if tests and (has_asked or not questions):
            return [e.Chose(topic=self.turn, tests=tuple(tests), dropped=tuple(dropped))]
        if questions:
            return [e.Chose(topic=self.turn, questions=tuple(questions))]
        return [e.Chose(topic=self.turn, dropped=tuple(dropped))]


def _earlier(case: Case) -> list[e.Chose]:
    """Actions that the gate has ruled on. One that late facts overtook was never put to anyone."""
    return [action for topic, action in case.choices.items() if topic in case.released]


def _affordable(case: Case, action: e.Chose) -> bool:
    budget = case.config.budget
    return budget is None or cost(case, [*carried_out(case), action]) <= budget


def _questions(case: Case, topics: list[str]) -> list[str]:
    asked = {_words(question) for action in _earlier(case) for question in action.questions}
    choices = [choice for topic in topics if (choice := case.output(topic, Choice))]
    wanted = {_words(q): q for choice in choices for q in choice.questions[:MAX_QUESTIONS]}
    new = [question for words, question in wanted.items() if words and words not in asked]
    return new if _affordable(case, e.Chose(topic="", questions=tuple(new))) else []


def _tests(case: Case, topics: list[str], prices: PriceList) -> tuple[list[e.Priced], list[str]]:
    """The tests to order, and a line on each that was proposed and is not."""
    done = {_words(test.name) for action in _earlier(case) for test in action.tests}
    kept: dict[str, e.Priced] = {}
    dropped = []
    for test, objection in (pair for topic in topics for pair in _vetted(case, topic, prices)):
        if (words := _words(test.name)) in kept:
            continue
        if words in done:
            objection = "asked for before"
        elif not (objection or _affordable(case, e.Chose(topic="", tests=(*kept.values(), test)))):
            objection = "over the budget"
        if objection:
            dropped.append(f"{test.name}: {objection}")
        else:
            kept[words] = test
    return list(kept.values()), list(dict.fromkeys(dropped))


def _vetted(case: Case, topic: str, prices: PriceList) -> Iterator[tuple[e.Priced, str]]:
    def named(names: Sequence[str]) -> set[str]:
        return {_words(prices.quote(name).name) for name in names}

    steward = case.output(topic, Stewardship) or Stewardship(reasons="")
    invalid = named((case.output(topic, Checklist) or Checklist()).invalid)
    cheaper = {prices.quote(s.test).name: prices.quote(s.cheaper) for s in steward.substitutes}
    for name in proposed_tests(case, topic):
        test = prices.quote(name)
        if (other := cheaper.get(test.name)) and other.name and other.price < test.price:
            yield test, f"replaced by {other.name}"
            test = other
        if WITHHELD.search(test.name):
            yield test, "not ordered"
        elif _words(test.name) in invalid:
            yield test, "not a valid test"
        else:
            yield test, "vetoed by Dr Stewardship" * (_words(test.name) in named(steward.vetoes))


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))
