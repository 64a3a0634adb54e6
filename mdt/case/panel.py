"""Who sits on a case, and why."""

from collections.abc import Iterable

from mdt.case.outputs import Experts, Triage
from mdt.case.state import Case, Round
from mdt.case.values import Seat

TRIAGE = Seat(id="triage", title="Triage", icon="🧭")
LEAD = Seat(id="lead", title="Lead physician", icon="📋", aliases=("lead", "chair"))
REVIEWER = Seat(id="reviewer", title="Safety reviewer", icon="🛡️")
REFLECTOR = Seat(id="reflector", title="Chain-of-thought reviewer", icon="📚")
CLERK = Seat(id="clerk", title="Records clerk", icon="🗂️")

HYPOTHESIS = Seat(id="hypothesis", title="Dr Hypothesis", icon="🔭")
CHOOSER = Seat(id="chooser", title="Dr Test-Chooser", icon="🧪")
CHALLENGER = Seat(id="challenger", title="Dr Challenger", icon="🤔")
STEWARD = Seat(id="steward", title="Dr Stewardship", icon="⚖️")
CHECKER = Seat(id="checker", title="Dr Checklist", icon="☑️")
WORKUP_PANEL = HYPOTHESIS, CHOOSER, CHALLENGER, STEWARD, CHECKER

OPENING = "opening"
"""The topic of the call that chooses the panel."""
SMALLEST_PANEL = 3


def panel(case: Case, round: Round) -> dict[Seat, str]:
    """Each seat of a round with the reason for it. Until triage is in, the standing seats."""
    match case.config.protocol:
        case "mdt":
            seats = _triaged(case)
        case "report":
            seats = dict.fromkeys(experts(case), "for the question")
            seats |= dict.fromkeys(option_experts(case), "for the options")
        case "workup":
            return dict.fromkeys(WORKUP_PANEL, "")
    for revision, seat in case.invited:
        if revision <= round.revision:
            seats.setdefault(seat, "invited by a clinician")
    return seats


def _triaged(case: Case) -> dict[Seat, str]:
    terms = case.config
    standing = {seat: "standing seat" for seat in terms.pool if seat.standing}
    if not case.calls(OPENING, Triage):
        return standing
    pool = {seat.id: seat for seat in terms.pool}
    triage = case.output(OPENING, Triage)
    chosen = {pool[i.specialty]: i.reason for i in triage.specialists} if triage else {}
    seats = standing | chosen
    for seat in terms.pool:
        if len(seats) < (terms.panel_size or SMALLEST_PANEL):
            seats.setdefault(seat, "to make up the panel")
    ranked = _ablated(case, [s for s in seats if not s.standing], len(standing))
    return {seat: why for seat, why in seats.items() if seat.standing or seat in ranked}


def experts(case: Case) -> list[Seat]:
    gathered = case.output(OPENING, Experts)
    fields = gathered.question_fields[: case.config.panel_size or 5] if gathered else ()
    return _ablated(case, _gathered(fields, "expert", "📘"))


def option_experts(case: Case) -> list[Seat]:
    gathered = case.output(OPENING, Experts)
    return _gathered(gathered.option_fields[:2] if gathered else (), "option-expert", "📙")


def _gathered(fields: Iterable[str], role: str, icon: str) -> list[Seat]:
    distinct = {field.strip().casefold(): field.strip() for field in fields}.values()
    return [
        Seat(id=f"{role}-{n}", title=field[:1].upper() + field[1:], icon=icon)
        for n, field in enumerate(distinct, 1)
    ]


def _ablated(case: Case, ranked: list[Seat], standing: int = 0) -> list[Seat]:
    """The seats that an experiment keeps, from a list with the most relevant first."""
    if case.config.panel_size:
        ranked = ranked[: max(0, case.config.panel_size - standing)]
    if "most-relevant" in case.config.without:
        return ranked[1:]
    return ranked[:-1] if "least-relevant" in case.config.without else ranked
