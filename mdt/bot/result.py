"""Where a case stands, for programs: what `--json` prints and `mdt.consult` returns."""

from mdt.bot.cards.reply import released_card
from mdt.bot.cards.status import progress
from mdt.case import events as e
from mdt.case.costs import spent
from mdt.case.outcomes import lesson, verdict
from mdt.case.state import Case
from mdt.case.values import Severity, Status, Usage, Value
from mdt.orchestrator.protocols import panel, protocol_of


class PlanWarning(Value):
    """What a rule found, with the text of the step or other words that it found it in."""

    step: str
    reason: str
    severity: Severity


class CaseResult(Value):
    id: int
    title: str
    protocol: str
    status: Status
    answer: str | None
    rounds: int
    progress: str
    alerts: list[str]
    panel: list[str]
    reply: str | None
    """What last passed the gate: the reply, or what a workup asks for."""
    warnings: list[PlanWarning]
    unread: dict[str, str]
    models: list[str]
    signature: e.Signed | None
    outcome: str | None
    lesson: str | None
    cost: float | None
    use: Usage


def case_result(case: Case) -> CaseResult:
    reply, learned = case.current_reply, lesson(case)
    released = case.released.get(case.round.topic)
    if case.reply_in_force:
        released = case.released[case.rounds[case.reply_in_force.round - 1].topic]
    found = (*released.reply.findings, *case.flags.get(released.topic, ())) if released else ()
    alerts = (
        [flag.name for flag in a.flags] or ["Judged an emergency at triage"]
        for a in case.open_alerts
    )
    return CaseResult(
        id=case.id,
        title=case.opened.title,
        protocol=case.config.protocol,
        status=case.status,
        answer=reply.answer if reply else None,
        rounds=len(case.rounds),
        progress=progress(case),
        alerts=[name for names in alerts for name in names],
        panel=[seat.title for seat in panel(case, case.round)],
        reply=str(released_card(case, released)) if released else None,
        warnings=[
            PlanWarning(
                step=released.reply.text_of(f.step, f.item), reason=f.reason, severity=f.severity
            )
            for f in found
            if released
        ],
        unread={record.name: record.unread for record in case.records.values() if record.unread},
        models=list(reply.models) if reply else [],
        signature=case.signature,
        outcome=verdict(case),
        lesson=learned.id if learned else None,
        cost=spent(case) if protocol_of(case).has_costs else None,
        use=case.use,
    )
