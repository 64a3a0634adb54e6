"""The `workup` protocol: diagnosis step by step, with costs (MAI-DxO, arXiv 2506.22405).

Five roles debate each turn, and then code, not a model, turns the debate into one action.
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from mdt.case import events as e
from mdt.case.costs import carried_out, cost, money, requests, spent
from mdt.case.outputs import (
    Abstention,
    Challenge,
    Checklist,
    Choice,
    Decision,
    Differential,
    Stewardship,
)
from mdt.case.panel import LEAD
from mdt.case.reply import Draft, Position, steps_of
from mdt.case.state import Case, Round
from mdt.case.topics import Topic
from mdt.case.values import PlanStep, Seat
from mdt.case.voting import recommendation
from mdt.evidence.prices import PriceList
from mdt.orchestrator.protocols.protocol import Protocol
from mdt.orchestrator.services import Next, Services
from mdt.orchestrator.steps.ask import Ask, omitted, pending
from mdt.orchestrator.steps.closing import Begin, catch_up, fail, rounds_left, unheard_dissent
from mdt.orchestrator.steps.gate import gate
from mdt.orchestrator.steps.learning import recall

HYPOTHESIS = Seat(id="hypothesis", title="Dr Hypothesis", icon="🔭")
CHOOSER = Seat(id="chooser", title="Dr Test-Chooser", icon="🧪")
CHALLENGER = Seat(id="challenger", title="Dr Challenger", icon="🤔")
STEWARD = Seat(id="steward", title="Dr Stewardship", icon="⚖️")
CHECKER = Seat(id="checker", title="Dr Checklist", icon="☑️")
ROLES = HYPOTHESIS, CHOOSER, CHALLENGER, STEWARD, CHECKER

CERTAIN_PERCENT = 80
ENSEMBLE = 3
MAX_TESTS = 3
MAX_QUESTIONS = 5


def next_steps(case: Case) -> Next:
    turn = case.round.topic
    if turn in case.released or case.has_asked:
        return [] if case.awaits_results else [Begin()]
    first = case.round.number == 1
    recalling = recall(case) if not first or _differentials(case) else []
    if recalling and not first:
        return recalling
    if due := [step for topic in panels(case) for step in _debate(case, topic)]:
        return [*due, *recalling, *_advise_early(case)]
    if case.unseen:
        return catch_up(case)
    if not (action := case.choices.get(turn)) and _may_act(case):
        return [Choose(turn), *_advise_early(case)]
    if action and (action.questions or action.tests):
        return _advise_early(case) or gate(case, _request(case, action), final=False)
    return _diagnose(case)


def on_offer(case: Case, round: Round) -> list[Position]:
    for call in case.calls_on(round.topic):
        if isinstance(call.result, Differential):
            return [Position(answer=d.name, holders=()) for d in call.result.ranked]
    return []


def _may_act(case: Case) -> bool:
    return case.config.variant != "instant" and rounds_left(case)


def _may_wait(case: Case) -> bool:
    """Whether the panel may go on waiting. "Not available" or "go on" ends the wait."""
    if not (request := case.request) or "patience" in case.config.without or not rounds_left(case):
        return False
    declined = any(m.posted.declines == request.reply.round for m in case.messages.values())
    return (
        not declined and request in requests(case) and case.answered_since(case.rounds[-2].revision)
    )


def _debate(case: Case, topic: Topic) -> Next:
    """Hypothesis; then Test-Chooser and Challenger; then Stewardship and Checklist."""
    later = case.round.number > 1
    before = next((r for r in reversed(case.rounds[:-1]) if not r.void), None)
    last = before and case.output(before.topic.part(topic.detail), Differential)
    patient = _may_wait(case) and topic == panels(case)[0]
    told = {"differential": last, "patient": patient}
    omit = omitted(awaiting=not patient)
    if due := pending(case, [Ask(topic, HYPOTHESIS, Differential, told, {}, omit, later)]):
        return due
    if not (differential := case.output(topic, Differential)):
        return fail("Dr Hypothesis gave no differential", case.abstentions(topic, Differential))
    if not _may_act(case):
        return []

    config = case.config
    testing = config.variant != "questions-only"
    left = config.budget - spent(case) if config.budget is not None else None
    shown = {"differential": differential, "testing": testing, "left": left, "terms": config}
    no_tests = omitted(tests=not testing, test=not testing)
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


def _differentials(case: Case) -> list[Differential]:
    """The turn's differentials, once every panel has given one."""
    found = [d for topic in panels(case) if (d := case.output(topic, Differential))]
    return found if len(found) == len(panels(case)) else []


def _advise(case: Case) -> Next:
    """Asks the lead for the treatment or, while the diagnosis is open, for what cannot wait."""
    merging = len(panels(case)) > 1 or case.opened.options
    shown = {"differentials": _differentials(case), "merging": merging, "certain": CERTAIN_PERCENT}
    choices = {"answer": list(case.opened.options)}
    omit = omitted(answer=not merging, recommendation=True, ask=True)
    return pending(case, [Ask(case.round.topic, LEAD, Decision, shown, choices, omit)])


def _advise_early(case: Case) -> Next:
    """Lets the lead write beside the debate: in the first turn, an emergency, or near the end."""
    if not (differentials := _differentials(case)) or case.unseen:
        return []
    likely_last = all(certain(case, topic) for topic in panels(case))
    first = not any(step.reply.verdict != "block" for step in requests(case))
    urgent = first or any(d.urgency == "emergency" for d in differentials)
    return (
        _advise(case) if likely_last or (urgent and "patience" not in case.config.without) else []
    )


def _request(case: Case, action: e.Chose) -> Draft:
    """The questions or tests, as steps whose action is `test`, and any advice for the meantime."""
    advice = case.output(case.round.topic, Decision) or Decision(reasons="")
    wanted = [*(test.name for test in action.tests), *action.questions]
    meanwhile = [s for s in steps_of(advice.plan) if s.action != "test"]
    return Draft(
        consensus="agreed",
        answer=None,
        recommendation="Please order these tests." if action.tests else "Please find out:",
        plan=(*(PlanStep(action="test", text=text) for text in wanted), *meanwhile),
        answers=advice.answers,
    )


def _diagnose(case: Case) -> Next:
    """One panel's leading diagnosis stands as it is; the lead merges those of an ensemble."""
    if unheard_dissent(case, on_offer) and rounds_left(case):
        return [Begin()]
    if due := _advise(case):
        return due
    turn, topics, differentials = case.round.topic, panels(case), _differentials(case)
    decision = case.output(turn, Decision)
    if not decision or (not decision.answer and (len(topics) > 1 or case.opened.options)):
        return fail(
            "No plan could be drawn from the differential", case.abstentions(turn, Decision)
        )
    answer = decision.answer or differentials[0].ranked[0].name

    sure = sum(certain(case, topic) for topic in topics)
    silent = sum(isinstance(call.result, Abstention) for call in case.calls_on(turn))
    unsure = sure * 2 <= len(topics)
    same_leader = len({d.ranked[0].name.casefold() for d in differentials}) == 1
    unanimous = sure == len(topics) and not silent and same_leader
    likeliest = recommendation(case, answer)
    tally = [f"Differential: {differential}." for differential in differentials]
    if case.config.show_prices:
        tally.append(f"Cost: {money(case, spent(case))}.")
    if silent:
        tally.append(f"{silent} abstained.")
    draft = Draft(
        consensus="no_consensus" if unsure else "agreed" if unanimous else "majority",
        answer=None if unsure else answer,
        recommendation=f"The panel is unsure. The likeliest so far: {likeliest}"
        if unsure
        else likeliest,
        tally="\n".join(tally),
        reasons=decision.reasons,
        plan=decision.plan,
        answers=decision.answers,
    )
    return gate(case, draft)


def panels(case: Case) -> list[Topic]:
    """The topic under which each panel debates this turn."""
    turn = case.round.topic
    if case.config.variant != "ensemble":
        return [turn]
    return [turn.part(f"panel {number}") for number in range(1, ENSEMBLE + 1)]


def certain(case: Case, topic: Topic) -> bool:
    differential, checklist = case.output(topic, Differential), case.output(topic, Checklist)
    doubted = checklist is not None and checklist.consistent == "no"
    return bool(differential and differential.ranked[0].percent >= CERTAIN_PERCENT and not doubted)


def proposed_tests(case: Case, topic: Topic) -> list[str]:
    choice, challenge = case.output(topic, Choice), case.output(topic, Challenge)
    tests = [*(choice.tests[:MAX_TESTS] if choice else ()), challenge.test if challenge else ""]
    return [test for test in dict.fromkeys(tests) if _words(test) not in ("", "none", "n a")]


@dataclass(frozen=True)
class Choose:
    turn: Topic

    @property
    def key(self) -> Hashable:
        return self

    async def run(self, services: Services, case: Case) -> Sequence[e.Event]:
        """Picks questions before tests and, with nothing new that it can afford, a diagnosis."""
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
    """What was asked for in earlier turns. An action that late facts overtook never was."""
    return [case.choices[step.topic] for step in requests(case)]


def _affordable(case: Case, action: e.Chose) -> bool:
    budget = case.config.budget
    return budget is None or cost(case, [*carried_out(case), action]) <= budget


def _questions(case: Case, topics: list[Topic]) -> list[str]:
    asked = {_words(question) for action in _earlier(case) for question in action.questions}
    choices = [choice for topic in topics if (choice := case.output(topic, Choice))]
    wanted = {_words(q): q for choice in choices for q in choice.questions[:MAX_QUESTIONS]}
    new = [question for words, question in wanted.items() if words and words not in asked]
    return new if _affordable(case, e.Chose(topic=case.round.topic, questions=tuple(new))) else []


def _tests(case: Case, topics: list[Topic], prices: PriceList) -> tuple[list[e.Priced], list[str]]:
    """The tests to order, and a line on each that was proposed and is not."""
    done = {_words(test.name) for action in _earlier(case) for test in action.tests}
    kept: dict[str, e.Priced] = {}
    dropped = []
    for test, objection in (pair for topic in topics for pair in _vetted(case, topic, prices)):
        if (words := _words(test.name)) in kept:
            continue
        if words in done:
            objection = "asked for before"
        elif not (
            objection
            or _affordable(case, e.Chose(topic=case.round.topic, tests=(*kept.values(), test)))
        ):
            objection = "over the budget"
        if objection:
            dropped.append(f"{test.name}: {objection}")
        else:
            kept[words] = test
    return list(kept.values()), list(dict.fromkeys(dropped))


def _vetted(case: Case, topic: Topic, prices: PriceList) -> Iterator[tuple[e.Priced, str]]:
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
        if _words(test.name) in invalid:
            yield test, "not a valid test"
        elif _words(test.name) in named(steward.vetoes):
            yield test, "vetoed by Dr Stewardship"
        else:
            yield test, ""


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


PROTOCOL = Protocol(
    label="Step-by-step workup",
    description="Workup: questions and tests, step by step",
    panel=lambda case, round: dict.fromkeys(ROLES, ""),
    next_steps=next_steps,
    round_limit=lambda channel: channel.workup_turns,
    variants={
        "budgeted": "Workup within a budget",
        "questions-only": "Workup by questions only",
        "instant": "Workup: a differential at once",
        "ensemble": "Workup by three panels",
    },
    unit="turn",
    on_offer=on_offer,
    no_answer="Unsure",
    fixed_panel=True,
    has_costs=True,
)
