"""Where a case stands, for programs: what `--json` prints and `mdt.consult` returns."""

from mdt.bot.cards.reply import released_card
from mdt.bot.cards.status import progress
from mdt.case import events as e
from mdt.case.costs import spent
from mdt.case.outcomes import lesson, verdict
from mdt.case.panel import panel
from mdt.case.state import Case
from mdt.case.values import ProtocolName, Status, Usage, Value


class CaseResult(Value):
    id: int
    title: str
    protocol: ProtocolName
    status: Status
    answer: str | None
    rounds: int
    progress: str
    alerts: list[str]
    panel: list[str]
    reply: str | None
    """What last passed the gate: the reply, or what a workup asks for."""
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
    alerts = [flag.name for x in case.log if isinstance(x, e.Alerted) for flag in x.flags]
    return CaseResult(
        id=case.id,
        title=case.opened.title,
        protocol=case.config.protocol,
        status=case.status,
        answer=reply.answer if reply else None,
        rounds=len(case.rounds),
        progress=progress(case),
        alerts=alerts or ["Judged an emergency at triage"] * case.judged_an_emergency,
        panel=[seat.title for seat in panel(case, case.round)],
        reply=str(released_card(case, released)) if released else None,
        unread={record.name: record.unread for record in case.records.values() if record.unread},
        models=list(reply.models) if reply else [],
        signature=case.signature,
        outcome=verdict(case),
        lesson=learned.id if learned else None,
        cost=spent(case) if case.config.protocol == "workup" else None,
        use=case.use,
    )
