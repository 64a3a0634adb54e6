"""The `mdt` protocol: rounds with a lead physician (MDTeamGPT, arXiv 2503.13856)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mdt.case.outputs import Abstention, Check, Decision, Opinion, Summary, Triage
from mdt.case.panel import (
    LARGEST_PANEL,
    LEAD,
    SMALLEST_PANEL,
    TRIAGE,
    ablated,
    specialty_named,
    with_invited,
)
from mdt.case.reply import Draft, Position
from mdt.case.state import Case, Round
from mdt.case.topics import OPENING
from mdt.case.values import Seat
from mdt.case.voting import Tally, count, recommendation
from mdt.orchestrator.protocols.protocol import Protocol
from mdt.orchestrator.services import Next
from mdt.orchestrator.steps.ask import Ask, omitted, pending
from mdt.orchestrator.steps.closing import Begin, catch_up, fail, poll, rounds_left, unheard_dissent
from mdt.orchestrator.steps.evidence import lookups, tools
from mdt.orchestrator.steps.gate import gate, review
from mdt.orchestrator.steps.learning import recall
from mdt.safety.plans import drugs_named

WINDOW = 2
NO_CONSENSUS = "The panel did not reach a consensus, so it recommends no one answer."
_DOSE = re.compile(
    r"(\d+(?:\.\d+)?) ?(mg|g|mcg|µg|micrograms?|units?)\b(?! ?/ ?d?l)", re.IGNORECASE
)


def next_steps(case: Case) -> Next:
    round = case.round
    if down := _outage_at_triage(case):
        return fail("The model cannot be reached", down)
    recalling = recall(case) if round.convened else []
    if recalling and _window(case):
        return recalling
    # Core seats need not wait for triage, and round 1 does not wait for lessons.
    if due := pending(case, [_triage(case), *(_opine(case, s) for s in panel(case, round))]):
        return [*due, *recalling, *lookups(case)]
    votes = tally(case, round)
    if not votes.quorate:
        heard = f"Only {votes.opinions} of {votes.seats} specialists gave an opinion"
        return fail(heard, case.abstentions(round.topic, Opinion))
    if due := lookups(case):
        return [*due, *recalling]
    # The lead writes the reply beside the summary, and it is dropped if another round follows.
    if due := _summarise(case):
        return [*due, *_decide(case, votes), *recalling]
    if due := poll(case):
        return [*due, *recalling]
    if rounds_left(case) and (votes.consensus != "agreed" or unheard_dissent(case, on_offer)):
        return [Begin()]
    if case.unseen:
        return catch_up(case)
    if due := _decide(case, votes):
        return [*due, *recalling]
    draft = _draft(case, votes)
    if checking := recalling or _check(case, draft):
        return [*checking, *review(case, round.topic, draft, round.revision)]
    check = case.output(round.topic, Check)
    return [Begin()] if check and check.contradicted == "yes" else gate(case, draft)


def panel(case: Case, round: Round) -> dict[Seat, str]:
    """The core seats and, once triage is in, those that it chose."""
    config = case.config
    core = {seat: "standing seat" for seat in config.pool if seat.standing}
    if not round.convened:
        return with_invited(case, round, core)
    triage, seats = round.convened.result, dict(core)
    most = config.panel_size or max(LARGEST_PANEL, len(core) + 2)
    for invitation in triage.specialists if isinstance(triage, Triage) else ():
        named = specialty_named(invitation.specialty, config.pool)
        if named and (named[0] in seats or len(seats) < most or config.version == 1):
            seats[named[0]] = invitation.reason
    for seat in config.pool:
        if len(seats) < (config.panel_size or SMALLEST_PANEL):
            seats.setdefault(seat, "to make up the panel")
    kept = ablated(case, [seat for seat in seats if seat not in core], len(core))
    return with_invited(case, round, {s: why for s, why in seats.items() if s in core or s in kept})


def tally(case: Case, round: Round) -> Tally:
    """The round's count. The lead says which wordings mean the same, unless their doses differ."""
    seats = [seat.id for seat in panel(case, round)]
    opinions = case.outputs(round.topic, Opinion)
    answers = {seat: opinions[seat].answer for seat in seats if seat in opinions}
    summary = case.output(round.topic, Summary)
    groups = summary.positions if summary and not case.opened.options else ()
    return count(answers, len(seats), [part for g in groups for part in _by_dose(g, answers)])


def positions(case: Case, round: Round) -> list[Position]:
    """The round's answers in the lead's words, each with its first holder's reasons."""
    titles = {seat.id: seat.title for seat in panel(case, round)}
    opinions, summary = case.outputs(round.topic, Opinion), case.output(round.topic, Summary)
    worded = zip(summary.positions, summary.wordings, strict=False) if summary else ()
    wordings = {frozenset(seats): wording for seats, wording in worded}
    return [
        Position(
            answer=wordings.get(frozenset(seats)) or recommendation(case, answer),
            holders=tuple(titles[seat] for seat in seats),
            reasons=opinions[seats[0]].reasons,
            wordings=tuple(dict.fromkeys(recommendation(case, opinions[s].answer) for s in seats)),
        )
        for answer, seats in tally(case, round).positions.items()
    ]


def on_offer(case: Case, round: Round) -> list[Position]:
    if not case.calls(round.topic, Summary):
        return []
    held = positions(case, round)
    options = (recommendation(case, letter) for letter in case.opened.options)
    unheld = (o for o in options if all(o != position.answer for position in held))
    return [*held, *(Position(answer=option, holders=()) for option in unheld)]


@dataclass(frozen=True)
class Past:
    """An earlier round, as a later one is told of it."""

    number: int
    positions: list[Position]
    summary: Summary | None


def _window(case: Case) -> list[Past]:
    """The last two rounds, but none that read a fact which has since been corrected."""
    width = None if "window" in case.config.without else WINDOW
    past: list[Past] = []
    for round in reversed(case.rounds[:-1]):
        if len(past) != width and not round.void and (held := positions(case, round)):
            past.insert(0, Past(round.number, held, case.output(round.topic, Summary)))
    return past


def _by_dose(group: Sequence[str], answers: dict[str, str]) -> list[list[str]]:
    """The seats of one group, apart where they give one drug at wholly different doses."""

    def doses(seat: str) -> set[float]:
        factors = {"g": 1000, "mg": 1, "unit": 1, "units": 1}
        found = _DOSE.findall(answers.get(seat, ""))
        return {round(float(n) * factors.get(unit.lower(), 0.001), 6) for n, unit in found}

    def differ(one: str, other: str) -> bool:
        if not (doses(one) and doses(other) and doses(one).isdisjoint(doses(other))):
            return False
        return set(drugs_named(answers[one])) == set(drugs_named(answers[other]))

    parts: list[list[str]] = []
    for seat in group:
        if fitting := next((p for p in parts if not any(differ(seat, s) for s in p)), None):
            fitting.append(seat)
        else:
            parts.append([seat])
    return parts


def _outage_at_triage(case: Case) -> list[Abstention]:
    """Triage's failure, if the core seats' shows too that seating a default panel is in vain."""
    calls = [*case.calls(OPENING, Triage).values(), *case.calls(case.round.topic, Opinion).values()]
    down = [c.result for c in calls if isinstance(c.result, Abstention)]
    all_down = len(down) == len(calls) > 1 and all(d.cause == "unreachable" for d in down)
    return down if all_down and case.round.convened else []


def _triage(case: Case) -> Ask:
    pool, free = case.config.pool, "other-fields" not in case.config.without
    shown = {"pool": pool, "size": case.config.panel_size, "most": LARGEST_PANEL, "free": free}
    return Ask(OPENING, TRIAGE, Triage, shown, {} if free else {"specialty": [s.id for s in pool]})


def _opine(case: Case, seat: Seat) -> Ask:
    past, offered, options = _window(case), tools(case, seat), case.opened.options
    earlier = case.outputs(case.rounds[past[-1].number - 1].topic, Opinion) if past else {}
    return Ask(
        case.round.topic,
        seat,
        Opinion,
        shown={"window": past, "tools": offered, "own": earlier.get(seat.id)},
        choices={"tool": list(offered), "answer": list(options)},
        omit=omitted(plan=options, changed=not past, adds=not past, requests=not offered),
        with_lessons=bool(past),
    )


def _for_the_lead(case: Case) -> dict[str, object]:
    said = case.outputs(case.round.topic, Opinion)
    seats = (seat for seat in panel(case, case.round) if seat.id in said)
    return {"opinions": {seat: said[seat.id] for seat in seats}, "window": _window(case)}


def _summarise(case: Case) -> Next:
    if "lead" in case.config.without:
        return []
    topic, options = case.round.topic, case.opened.options
    seats = [seat.id for seat in panel(case, case.round) if seat.id in case.outputs(topic, Opinion)]
    omit = omitted(positions=options, wordings=options, plan=True, ask=True)
    return pending(
        case, [Ask(topic, LEAD, Summary, _for_the_lead(case), {"positions": seats}, omit)]
    )


def _decide(case: Case, votes: Tally) -> Next:
    split = case.opened.options and votes.consensus != "agreed"
    if "lead" in case.config.without or case.unseen or (split and rounds_left(case)):
        return []
    omit = omitted(answer=True, recommendation=case.opened.options)
    return pending(case, [Ask(case.round.topic, LEAD, Decision, _for_the_lead(case), omit=omit)])


def _check(case: Case, draft: Draft) -> Next:
    """After agreement in round 1, which saw no lessons, asks whether one of them disagrees."""
    if _window(case) or not rounds_left(case) or not (case.recalled and case.recalled.lessons):
        return []
    return pending(case, [Ask(case.round.topic, LEAD, Check, {"draft": draft}, with_lessons=True)])


def _draft(case: Case, votes: Tally) -> Draft:
    topic = case.round.topic
    held, summary = positions(case, case.round), case.output(topic, Summary)
    first = case.outputs(topic, Opinion)[next(iter(votes.positions.values()))[0]]
    decision = case.output(topic, Decision) or Decision(reasons="")
    if votes.answer and not case.output(topic, Decision):
        decision = Decision(reasons=first.reasons, plan=first.plan, ask=first.missing)
    counted = f"{len(held[0].holders)} of {votes.seats} seats"
    counted = f"{counted}: {', '.join(held[0].holders)}." if votes.answer else f"At most {counted}."
    if silent := votes.seats - votes.opinions:
        counted += f" {silent} abstained."
    # The lead wrote its line before the count, so it stands only for a panel that all agree.
    worded = decision.recommendation if len(held) == 1 else ""
    return Draft(
        consensus=votes.consensus,
        answer=votes.answer,
        recommendation=(worded or held[0].answer) if votes.answer else NO_CONSENSUS,
        tally=counted,
        reasons=decision.reasons,
        plan=decision.plan,
        answers=decision.answers,
        disputed=summary.conflict if summary else "",
        missing=decision.ask,
        others=tuple(held[1:] if votes.answer else held),
    )


def _activity(case: Case) -> str:
    topic, seats = case.round.topic, len(panel(case, case.round))
    if len(case.calls(topic, Opinion)) >= seats and case.round.convened:
        return ""
    if not case.round.convened:
        return "choosing the panel."
    return f"{len(case.outputs(topic, Opinion))} of {seats} opinions are in."


PROTOCOL = Protocol(
    label="Rounds",
    description="Rounds with a lead physician",
    panel=panel,
    next_steps=next_steps,
    on_offer=on_offer,
    activity=_activity,
)
