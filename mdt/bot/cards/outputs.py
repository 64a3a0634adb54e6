"""Each seat's posts. They come before the gate, so they say what the gate later made of them."""

from dataclasses import replace

from mdt.bot.card import Button, Card, lines, sections
from mdt.bot.cards.wording import EDITED, tally_lines
from mdt.case import outputs as s
from mdt.case.events import ModelCalled
from mdt.case.state import Case, Round, subject
from mdt.case.voting import recommendation

NOT_A_PROBABILITY = "A model's confidence is its own word, not a probability."


def output_card(case: Case, position: int, spoke: ModelCalled) -> Card | None:
    round = _round(case, spoke)
    if isinstance(spoke.result, s.Abstention):
        card = Card(sections=sections(("", f"Abstained: {spoke.result.reason}.")))
    elif round and (said := _said(case, round, position, spoke)):
        card = replace(said, banners=_marks(case, round, spoke))
    else:
        return None
    stage = spoke.topic if round else ""
    stage = stage.replace("round", "turn") if case.config.protocol == "workup" else stage
    return replace(
        card,
        persona=spoke.seat,
        byline=" · ".join(filter(None, [stage.capitalize(), card.byline])),
        notice=f"Case {case.id}: {spoke.seat.title} (AI)",
    )


def detail_card(case: Case, spoke: ModelCalled) -> Card:
    """The whole of an opinion, behind its More button."""
    opinion = spoke.result
    assert isinstance(opinion, s.Opinion)
    card = output_card(case, 0, spoke) or Card()
    rest = sections(("Plan", opinion.plan), ("What would change my mind", opinion.missing))
    footer = f"Model: {spoke.model}. {NOT_A_PROBABILITY}"
    return replace(card, sections=card.sections + rest, buttons=(), footer=footer)


def _round(case: Case, spoke: ModelCalled) -> Round | None:
    return next((round for round in case.rounds if round.topic == subject(spoke.topic)), None)


def _said(case: Case, round: Round, position: int, spoke: ModelCalled) -> Card | None:
    vote = (Button("Vote", "vote", f"{case.id}"),) if not case.current_reply else ()
    vote = vote if round.number >= case.round.number - 1 else ()
    match spoke.result:
        case s.Opinion() as opinion:
            return Card(
                title=recommendation(case, opinion.answer),
                byline=f"{opinion.confidence} confidence",
                sections=sections(("", opinion.reasons), _change(case, round, spoke, opinion)),
                buttons=(Button("More", "more", f"{case.id}:{position}"),),
            )
        case s.Summary() as summary:
            heads = sections(
                ("Tally", tally_lines(case, round)),
                ("Consistency", summary.consistency or "None."),
                ("Conflict", summary.conflict or "None."),
                ("Independence", summary.independence or "None."),
                ("Integration", summary.integration),
                ("❓ Question for you", summary.ask),
            )
            return Card(byline="summary", sections=heads, buttons=vote)
        case s.Check(contradicted="yes") as check:
            return Card("A past lesson disagrees with the panel", sections(("", check.reasons)))
        case s.Analysis() as analysis:
            return Card(byline="analysis", sections=sections(("", analysis.analysis)))
        case s.Report() as report:
            body = sections(
                ("Key knowledge", report.key_knowledge), ("Total analysis", report.total_analysis)
            )
            return Card(byline="report", sections=body, buttons=vote)
        case s.Ballot(vote="yes"):
            return Card("Yes: I sign the report")
        case s.Ballot() as ballot:
            return Card("No: I object", sections(("Amendment", ballot.amendment)))
        case s.Differential() as differential:
            ranked = lines(f"{d.percent}%  {d.name}" for d in differential.ranked)
            body = sections(("Differential", ranked), ("", differential.reasons))
            return Card(sections=body, footer=NOT_A_PROBABILITY, buttons=vote)
        case s.Choice() as choice:
            proposed = ("Proposes", lines([*choice.questions, *choice.tests]))
            return Card(sections=sections(("", choice.reasons), proposed))
        case s.Challenge() as challenge:
            return Card(
                sections=sections(("", challenge.reasons), ("To refute it", challenge.test))
            )
        case s.Stewardship() as steward:
            swaps = lines(f"{swap.cheaper} for {swap.test}" for swap in steward.substitutes)
            vetoes = lines(steward.vetoes)
            return Card(
                sections=sections(("", steward.reasons), ("Vetoes", vetoes), ("Cheaper", swaps))
            )
    return None


def _change(case: Case, round: Round, spoke: ModelCalled, opinion: s.Opinion) -> tuple[str, str]:
    earlier = (case.outputs(r.topic, s.Opinion) for r in reversed(case.rounds[: round.number - 1]))
    before = next((said[spoke.seat.id] for said in earlier if spoke.seat.id in said), None)
    if before is None:
        return "", ""
    if before.answer.casefold() == opinion.answer.casefold():
        return "Unchanged", opinion.changed or "The same answer as before."
    head = f"Changed from {before.answer}" if case.opened.options else "What changed"
    return head, opinion.changed or "No reason given."


def _marks(case: Case, round: Round, spoke: ModelCalled) -> tuple[str, ...]:
    marks = []
    if round.void:
        marks.append(EDITED)
    if isinstance(spoke.result, s.Opinion) and case.opened.options:
        marks += dict.fromkeys(f"⚠️ Rule check: {finding.reason}" for finding in spoke.withheld)
    later = (r.reply for r in case.released.values() if r.topic.startswith("round "))
    reply = next((reply for reply in later if reply.round >= round.number), None)
    if reply and reply.verdict != "approve":
        did = "blocked" if reply.verdict == "block" else "amended"
        marks.append(f"⛔ The safety review {did} what came of this. Go by its reply.")
    return tuple(marks)
