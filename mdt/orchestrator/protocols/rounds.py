"""The `mdt` protocol: rounds with a lead physician (MDTeamGPT, arXiv 2503.13856)."""

from mdt.case.events import Began
from mdt.case.outputs import Check, Opinion, Summary, Triage
from mdt.case.panel import LEAD, OPENING, TRIAGE, panel
from mdt.case.reply import Draft
from mdt.case.state import Case
from mdt.case.values import Seat
from mdt.case.voting import Tally, positions, recommendation, tally
from mdt.orchestrator.services import Next
from mdt.orchestrator.steps.ask import Ask, pending
from mdt.orchestrator.steps.closing import fail, poll, rounds_left, unheard_dissent
from mdt.orchestrator.steps.evidence import lookups, tools
from mdt.orchestrator.steps.gate import gate, review
from mdt.orchestrator.steps.learning import recall
from mdt.orchestrator.window import window


def next_steps(case: Case) -> Next:
    round = case.round
    recalling = recall(case)
    if recalling and window(case):
        return recalling
    # Standing seats need not wait for triage, and round 1 does not wait for lessons.
    if due := pending(case, [_triage(case), *(_opine(case, s) for s in panel(case, round))]):
        return [*due, *recalling, *lookups(case)]
    votes = tally(case, round)
    if not votes.quorate:
        heard = f"Only {votes.opinions} of {votes.seats} specialists gave an opinion"
        return fail(heard, case.abstentions(round.topic, Opinion))
    if closing := lookups(case) or _summarise(case) or poll(case):
        return [*closing, *recalling]
    if rounds_left(case) and (votes.consensus != "agreed" or unheard_dissent(case)):
        return [Began()]
    draft = _draft(case, votes)
    if not case.unseen and (checking := recalling or _check(case, draft)):
        return [*checking, *review(case, round.topic, draft, round.revision)]
    check = case.output(round.topic, Check)
    return [Began()] if check and check.contradicted == "yes" else gate(case, draft)


def _triage(case: Case) -> Ask:
    pool = case.config.pool
    shown = {"pool": pool, "size": case.config.panel_size}
    return Ask(OPENING, TRIAGE, Triage, shown, {"specialty": [seat.id for seat in pool]})


def _opine(case: Case, seat: Seat) -> Ask:
    past, offered, options = window(case), tools(case, seat), case.opened.options
    unused = {"plan": bool(options), "changed": not past, "requests": not offered}
    return Ask(
        case.round.topic,
        seat,
        Opinion,
        shown={"window": past, "tools": offered},
        choices={"tool": list(offered)} | ({"answer": list(options)} if options else {}),
        omit=frozenset(name for name, omitted in unused.items() if omitted),
        with_lessons=bool(past),
    )


def _summarise(case: Case) -> Next:
    if "lead" in case.config.without:
        return []
    said = case.outputs(case.round.topic, Opinion)
    opinions = {seat.id: said[seat.id] for seat in panel(case, case.round) if seat.id in said}
    ask = Ask(
        case.round.topic,
        LEAD,
        Summary,
        shown={"opinions": opinions},
        choices={"positions": list(opinions)},
        omit=frozenset({"positions"} if case.opened.options else ()),
    )
    return pending(case, [ask])


def _check(case: Case, draft: Draft) -> Next:
    """After agreement in round 1, which saw no lessons, one that disagrees opens round 2."""
    if window(case) or not rounds_left(case) or not (case.recalled and case.recalled.lessons):
        return []
    shown = {"answer": draft.recommendation}
    return pending(case, [Ask(case.round.topic, LEAD, Check, shown, with_lessons=True)])


def _draft(case: Case, votes: Tally) -> Draft:
    topic = case.round.topic
    held = positions(case, case.round)
    first = case.outputs(topic, Opinion)[next(iter(votes.positions.values()))[0]]
    if summary := case.output(topic, Summary):
        reasons, plan, missing = summary.integration, summary.plan, summary.ask
    elif votes.answer:
        reasons, plan, missing = first.reasons, first.plan, first.missing
    else:
        reasons = plan = missing = ""
    counted = f"{len(held[0].holders)} of {votes.seats} seats"
    counted = f"{counted}: {', '.join(held[0].holders)}." if votes.answer else f"At most {counted}."
    if silent := votes.seats - votes.opinions:
        counted += f" {silent} abstained."
    return Draft(
        consensus=votes.consensus,
        answer=votes.answer,
        recommendation=recommendation(case, votes.answer)
        if votes.answer
        else "The panel did not reach a consensus, so it recommends no one answer.",
        tally=counted,
        reasons=reasons,
        plan=plan,
        missing=missing,
        others=tuple(held[1:] if votes.answer else held),
    )
