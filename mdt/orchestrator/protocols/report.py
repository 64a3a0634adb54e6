"""The `report` protocol: a report that everyone signs (MedAgents, arXiv 2311.10537)."""

from collections.abc import Iterable

from mdt.case.outputs import Analysis, Ballot, Decision, Experts, Report
from mdt.case.panel import LEAD, TRIAGE, ablated, with_invited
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
from mdt.orchestrator.steps.gate import gate
from mdt.orchestrator.steps.learning import recall


def next_steps(case: Case) -> Next:
    topic = case.round.topic
    if due := _gather(case):
        return due
    if not (gathered := case.output(OPENING, Experts)):
        return fail("No experts could be gathered", case.abstentions(OPENING, Experts))
    if due := _analyse(case, gathered) or lookups(case) or _write(case):
        return [*due, *recall(case)]
    if not (report := case.output(topic, Report)):
        return fail("The report could not be written", case.abstentions(topic, Report))
    if "vote" not in case.config.without and (due := recall(case) or _vote(case, report)):
        return due
    if case.unseen:
        return catch_up(case)
    if due := _decide(case, report):
        return due
    if not ((decision := case.output(topic, Decision)) and decision.answer):
        return fail("No answer could be drawn from the report", case.abstentions(topic, Decision))
    return gate(case, _draft(case, decision))


def panel(case: Case, round: Round) -> dict[Seat, str]:
    """The experts that were gathered for the question, then those for its options."""
    gathered = round.convened and round.convened.result
    fields = gathered.question_fields if isinstance(gathered, Experts) else ()
    experts = ablated(case, _seats(fields[: case.config.panel_size or 5], "expert", "📘"))
    seats = dict.fromkeys(experts, "for the question")
    return with_invited(
        case, round, seats | dict.fromkeys(_option_experts(round), "for the options")
    )


def ballots(case: Case, round: Round) -> Tally:
    """The experts' yes and no. One that failed to vote keeps its seat, so it is never a yes."""
    cast = {seat: ballot.vote for seat, ballot in case.outputs(round.topic, Ballot).items()}
    return count(cast, len(panel(case, round)))


def on_offer(case: Case, round: Round) -> list[Position]:
    votes = "Yes: I agree with the report.", "No: I object to the report."
    return [Position(answer=v, holders=()) for v in votes if case.output(round.topic, Report)]


def _option_experts(round: Round) -> list[Seat]:
    gathered = round.convened and round.convened.result
    fields = gathered.option_fields[:2] if isinstance(gathered, Experts) else ()
    return _seats(fields, "option-expert", "📙")


def _seats(fields: Iterable[str], role: str, icon: str) -> list[Seat]:
    distinct = {field.strip().casefold(): field.strip() for field in fields}.values()
    return [
        Seat(id=f"{role}-{n}", title=field[:1].upper() + field[1:], icon=icon)
        for n, field in enumerate(distinct, 1)
    ]


def _gather(case: Case) -> Next:
    omit = frozenset({"candidates"} if case.opened.options else ())
    size = case.config.panel_size or 5
    return pending(case, [Ask(OPENING, TRIAGE, Experts, {"size": size}, omit=omit)])


def _first_round(case: Case) -> Round:
    """The round in which the experts analysed these facts. Later ones only revise the report."""
    return next(round for round in case.sitting if round.revision == case.round.revision)


def _analyses(case: Case, seats: list[Seat]) -> list[tuple[str, str]]:
    said = case.outputs(_first_round(case).topic, Analysis)
    return [(seat.title, said[seat.id].analysis) for seat in seats if seat.id in said]


def _analyse(case: Case, gathered: Experts) -> Next:
    topic, without = _first_round(case).topic, case.config.without
    on_options = _option_experts(case.round)
    on_question = [seat for seat in panel(case, case.round) if seat not in on_options]

    def ask(seat: Seat, **shown: object) -> Ask:
        offered = tools(case, seat)
        shown |= {"tools": offered, "candidates": gathered.candidates}
        omit = frozenset(() if offered else {"requests"})
        return Ask(topic, seat, Analysis, shown, {"tool": list(offered)}, omit)

    if "question-analyses" not in without:
        if due := pending(case, [ask(seat, analyses=None) for seat in on_question]):
            return due
        if (heard := len(_analyses(case, on_question))) * 2 <= len(on_question):
            silent = f"Only {heard} of {len(on_question)} experts gave an analysis"
            return fail(silent, case.abstentions(topic, Analysis))
    if "option-analyses" in without:
        return []
    return pending(case, [ask(s, analyses=_analyses(case, on_question)) for s in on_options])


def _objections(case: Case, round: Round) -> list[tuple[str, str]]:
    cast = case.outputs(round.topic, Ballot)
    seats = [seat for seat in panel(case, round) if seat.id in cast]
    return [(seat.title, cast[seat.id].amendment) for seat in seats if cast[seat.id].vote == "no"]


def _write(case: Case) -> Next:
    shown: dict[str, object]
    if case.round is _first_round(case):
        shown = {"earlier": None, "notes": _analyses(case, list(panel(case, case.round)))}
    else:
        last = case.rounds[-2]
        shown = {"earlier": case.output(last.topic, Report), "notes": _objections(case, last)}
    return pending(case, [Ask(case.round.topic, LEAD, Report, shown)])


def _vote(case: Case, report: Report) -> Next:
    round = case.round
    asks = [
        Ask(round.topic, seat, Ballot, {"report": report}, with_lessons=True)
        for seat in panel(case, round)
    ]
    if due := pending(case, asks):
        return due
    votes = ballots(case, round)
    if not votes.quorate:
        silent = f"Only {votes.opinions} of {votes.seats} experts voted"
        return fail(silent, case.abstentions(round.topic, Ballot))
    objected = "no" in votes.positions or unheard_dissent(case, on_offer)
    return poll(case) or ([Begin()] if objected and rounds_left(case) else [])


def _decide(case: Case, report: Report) -> Next:
    shown = {"report": report, "analyses": _analyses(case, list(panel(case, case.round)))}
    choices, omit = {"answer": list(case.opened.options)}, omitted(recommendation=True)
    return pending(case, [Ask(case.round.topic, LEAD, Decision, shown, choices, omit)])


def _draft(case: Case, decision: Decision) -> Draft:
    """The lead's answer with the count, in which a clinician's no takes a seat."""
    votes = ballots(case, case.round)
    yes = votes.positions.get("yes", [])
    dissenters = sum(vote.dissent for vote in case.votes.values())
    signed = Tally({"yes": yes}, votes.seats + dissenters)
    tally = f"{len(yes)} of {votes.seats} experts signed the report."
    if silent := votes.seats - votes.opinions:
        tally += f" {silent} abstained."
    if dissenters:
        tally += f" Clinicians objecting: {dissenters}."
    concluded = recommendation(case, decision.answer)
    return Draft(
        consensus=signed.consensus,
        answer=decision.answer if signed.answer else None,
        recommendation=concluded
        if signed.answer
        else f"The report was not adopted. It concluded: {concluded}",
        tally=tally,
        reasons=decision.reasons,
        plan=decision.plan,
        answers=decision.answers,
        missing=decision.ask,
        others=tuple(
            Position(answer="Objection", holders=(title,), reasons=amendment)
            for title, amendment in _objections(case, case.round)
        ),
    )


PROTOCOL = Protocol(
    label="Signed report",
    description="A report that every expert signs",
    panel=panel,
    next_steps=next_steps,
    round_limit=lambda channel: channel.report_rounds,
    on_offer=on_offer,
)
