"""Each seat's posts. They come before the gate, so they say what the gate later made of them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from mdt.bot.card import Button, Card, lines, sections
from mdt.bot.cards.wording import EDITED, conflicts, shortened
from mdt.case import outputs as o
from mdt.case.events import ModelCalled
from mdt.case.panel import LEAD
from mdt.case.state import Case, Round
from mdt.case.values import gist
from mdt.case.voting import recommendation
from mdt.orchestrator.protocols import panel, protocol_of

NOT_A_PROBABILITY = "A model's confidence is its own word, not a probability."
MAX_REPOSTS = 5
"""Later opinions with a post of their own, in one sitting. The lead's summary lists any more."""


def repeats(case: Case) -> dict[int, bool]:
    """The positions of the opinions that get no post, each with whether it says anything new."""
    found: dict[int, bool] = {}
    reposts = Counter[int]()
    for position, call in enumerate(case.log):
        if not (isinstance(call, ModelCalled) and isinstance(call.result, o.Opinion)):
            continue
        if (round := _round(case, call)) and (before := _before(case, round, call)):
            is_new = gist(before.answer) != gist(call.result.answer) or call.result.adds == "yes"
            reposts[round.sitting] += is_new
            if not is_new or reposts[round.sitting] > MAX_REPOSTS:
                found[position] = is_new
    return found


def output_card(case: Case, position: int, unposted: Mapping[int, bool] = {}) -> Card | None:
    """The post for the model call at this position in the log, if it has one."""
    call = case.log[position]
    assert isinstance(call, ModelCalled)
    round = _round(case, call)
    if isinstance(call.result, o.Abstention):
        return _signed(
            case, call, Card(sections=sections(("", f"Abstained: {call.result.reason}.")))
        )
    if round and (card := _said(case, round, position, call, unposted)):
        return _signed(case, call, _with_banners(case, round, [position], card))
    return None


def detail_card(case: Case, position: int) -> Card:
    """The whole of an opinion, behind its More button."""
    call, card = case.log[position], output_card(case, position)
    assert card and isinstance(call, ModelCalled) and isinstance(call.result, o.Opinion)
    rest = sections(("Plan", call.result.plan), ("What would change my mind", call.result.missing))
    footer = f"Model: {call.model}. {NOT_A_PROBABILITY}"
    return replace(card, sections=card.sections + rest, buttons=(), footer=footer)


def ballot_card(case: Case, position: int, last: ModelCalled) -> Card | None:
    """A whole ballot as one post, at its last vote, with each objection by name."""
    round, calls = _round(case, last), case.calls(last.topic, o.Ballot)
    cast = {call.seat: call.result for call in calls.values() if isinstance(call.result, o.Ballot)}
    if not round or len(calls) < len(seats := panel(case, round)) or last.seat != [*cast][-1]:
        return None
    yes = [seat.title for seat in seats if seat in cast and cast[seat].vote == "yes"]
    against = (seat for seat in seats if seat in cast and cast[seat].vote == "no")
    objections = (
        (f"{seat.title} objects", cast[seat].amendment or "No reason given.") for seat in against
    )
    card = Card(
        title=f"{len(yes)} of {len(seats)} experts sign the report",
        byline="ballot",
        sections=sections(*objections, ("Signed by", ", ".join(yes))),
    )
    positions = [n for n, event in enumerate(case.log[: position + 1]) if event in calls.values()]
    return _signed(
        case, last.model_copy(update={"seat": LEAD}), _with_banners(case, round, positions, card)
    )


def _round(case: Case, call: ModelCalled) -> Round | None:
    return case.rounds[call.topic.round - 1] if call.topic.round else None


def _signed(case: Case, call: ModelCalled, card: Card) -> Card:
    """The card under its seat's name, with its round in the byline."""
    stage = (
        [f"{protocol_of(case).unit} {call.topic.of}", call.topic.detail] if call.topic.round else []
    )
    return replace(
        card,
        persona=call.seat,
        byline=" · ".join(filter(None, [", ".join(filter(None, stage)).capitalize(), card.byline])),
        notice=f"Case {case.id}: {call.seat.title} (AI)",
    )


def _said(
    case: Case, round: Round, position: int, call: ModelCalled, unposted: Mapping[int, bool]
) -> Card | None:
    is_open = not case.current_reply and round.number >= case.round.number - 1
    vote = (Button("Vote", "vote", f"{case.id}", opens=True),) if is_open else ()
    match call.result:
        case o.Opinion() as opinion:
            return Card(
                title=recommendation(case, opinion.answer),
                byline=f"{opinion.confidence} confidence",
                sections=sections(("", opinion.reasons), _change(case, round, call, opinion)),
                buttons=(Button("More", "more", f"{case.id}:{position}", opens=True),),
            )
        case o.Summary() as summary:
            wanted = _wanted(case, round)
            heads = sections(
                ("Tally", _tally(case, round)),
                ("Also changed or added", _unposted_changes(case, round, unposted)),
                ("Consistency", summary.consistency or "None."),
                ("Conflict", summary.conflict or "None."),
                ("Independence", summary.independence or "None."),
                ("Integration", summary.integration),
                ("❓ Question for you", summary.ask),
                ("❓ Can you tell the panel", wanted),
            )
            asked = case.opened.by if summary.ask or wanted else None
            return Card(byline="summary", sections=heads, buttons=vote, mention=asked)
        case o.Check(contradicted="yes") as check:
            return Card("A past lesson disagrees with the panel", sections(("", check.reasons)))
        case o.Analysis() as analysis:
            return Card(byline="analysis", sections=sections(("", analysis.analysis)))
        case o.Report() as report:
            body = sections(
                ("Key knowledge", report.key_knowledge), ("Total analysis", report.total_analysis)
            )
            return Card(byline="report", sections=body, buttons=vote)
        case o.Differential() as differential:
            ranked = lines(f"{d.percent}%  {d.name}" for d in differential.ranked)
            body = sections(("Differential", ranked), ("", differential.reasons))
            return Card(sections=body, footer=NOT_A_PROBABILITY, buttons=vote)
        case o.Choice() as choice:
            proposed = ("Proposes", lines([*choice.questions, *choice.tests]))
            return Card(sections=sections(("", choice.reasons), proposed))
        case o.Challenge() as challenge:
            body = sections(("", challenge.reasons), ("To refute it", challenge.test))
            return Card(sections=body)
        case o.Stewardship() as steward:
            swaps = lines(f"{swap.cheaper} for {swap.test}" for swap in steward.substitutes)
            vetoes = lines(steward.vetoes)
            body = sections(("", steward.reasons), ("Vetoes", vetoes), ("Cheaper", swaps))
            return Card(sections=body)
    return None


def _wanted(case: Case, round: Round) -> str:
    """What the least sure seat of a split panel would like to know. A reply asks its own."""
    held = [position for position in protocol_of(case).on_offer(case, round) if position.holders]
    if case.config.version == 1 or len(held) < 2:
        return ""
    asking = (each for each in case.outputs(round.topic, o.Opinion).values() if each.missing)
    least_sure = min(
        asking, key=lambda each: ("low", "moderate", "high").index(each.confidence), default=None
    )
    return least_sure.missing if least_sure else ""


def _tally(case: Case, round: Round) -> str:
    held = [p for p in protocol_of(case).on_offer(case, round) if p.holders]
    seats = len(panel(case, round))
    counts = [
        f"{len(p.holders)} of {seats}: {shortened(p.answer, 200)}"
        + (f" ({', '.join(p.holders)})" if len(held) > 1 else "")
        for p in held
    ]
    silent = seats - sum(len(position.holders) for position in held)
    return lines([*counts, f"{silent} abstained"] if silent else counts)


def _unposted_changes(case: Case, round: Round, unposted: Mapping[int, bool]) -> str:
    calls = (case.log[position] for position, is_new in unposted.items() if is_new)
    return lines(
        f"{call.seat.title}: {call.result.changed or recommendation(case, call.result.answer)}"
        for call in calls
        if isinstance(call, ModelCalled) and isinstance(call.result, o.Opinion)
        if call.topic == round.topic
    )


def _before(case: Case, round: Round, call: ModelCalled) -> o.Opinion | None:
    """The seat's last opinion, unless it rested on a message that has been edited since."""
    for earlier in reversed(case.rounds[: round.number - 1]):
        if opinion := case.outputs(earlier.topic, o.Opinion).get(call.seat.id):
            return None if earlier.void and not round.void else opinion
    return None


def _change(case: Case, round: Round, call: ModelCalled, opinion: o.Opinion) -> tuple[str, str]:
    if (before := _before(case, round, call)) is None:
        return "", ""
    if gist(before.answer) == gist(opinion.answer):
        return "The same answer", opinion.changed
    head = f"Changed from {before.answer}" if case.opened.options else "What changed"
    return head, opinion.changed or "No reason given."


def _with_banners(case: Case, round: Round, positions: list[int], card: Card) -> Card:
    """The card with what the rules, later facts and the review say of the calls that it shows."""
    found = []
    for call in (case.log[position] for position in positions):
        assert isinstance(call, ModelCalled)
        is_option = isinstance(call.result, o.Opinion) and case.opened.options
        found += [*call.findings, *(call.withheld if is_option else ())]
    warnings = [*dict.fromkeys(f"⚠️ Rule check: {finding.reason}" for finding in found)]
    warnings += conflicts(f for position in positions for f in case.call_flags.get(position, ()))
    later = (step.reply for step in case.released.values() if step.topic.round)
    reply = next((reply for reply in later if reply.round >= round.number), None)
    if reply and reply.verdict != "approve" and not reply.only_added:
        did = "blocked" if reply.verdict == "block" else "amended"
        warnings.append(f"⛔ The safety review {did} what came of this. Go by its reply.")
    edited = [EDITED] if round.void else []
    return replace(card, banners=(*edited, *warnings), warning=bool(warnings))
