"""The status card: the one post in the open channel, edited in place."""

from dataclasses import replace

from mdt.bot.card import Button, Card, counted, lines, sections
from mdt.bot.cards.wording import label, shortened, tally_lines
from mdt.case import events as e
from mdt.case.costs import money, spent
from mdt.case.outputs import Opinion
from mdt.case.panel import panel
from mdt.case.state import Case

PROTOCOLS = {"mdt": "Rounds", "report": "Signed report", "workup": "Step-by-step workup"}
ICONS = {
    "agreed": "🟢", "majority": "🟡", "no_consensus": "🟠", "blocked": "⛔",
    "failed": "⚠️", "running": "⏳", "waiting": "⏸️", "stopped": "⏹️",
    "accepted": "✍️", "amended": "✍️", "overruled": "🚫",
}  # fmt: skip


def status_card(case: Case) -> Card:
    seats = lines(
        f"{seat.icon} {seat.title}" + (f": {shortened(why, 120)}" if why else "")
        for seat, why in panel(case, case.round).items()
    )
    body = sections(
        ("", f"{ICONS[_decision(case) or case.status]} {progress(case)}"),
        ("Tally", _tally(case)),
        ("Cost so far", money(case, spent(case)) if case.config.protocol == "workup" else ""),
        ("Panel (AI)", seats),
    )
    return Card(
        title=f"Case {case.id} · {case.opened.title}",
        byline=f"Opened by {case.opened.by.name} · {PROTOCOLS[case.config.protocol]}",
        banners=_marks(case),
        sections=tuple(replace(section, live=True) for section in body),
        buttons=_buttons(case),
        notice=f"Case {case.id}",
    )


def progress(case: Case) -> str:
    """Where the case stands, and what it waits for."""
    unit = "turn" if case.config.protocol == "workup" else "round"
    if reply := case.current_reply:
        signed = case.signature
        standing = (
            f"{signed.decision.capitalize()} by {signed.by.name}"
            if signed
            else "Waiting for a signature"
        )
        return f"{label(case, reply)} after {counted(len(case.rounds), unit)}. {standing}."
    match case.halt:
        case e.Stopped():
            return f"Stopped by {case.halt.by.name}."
        case e.Halted(status="failed"):
            served = case.halt.outage and case.opened.place.platform != "terminal"
            again = " The bot will keep trying." if served else ""
            return f"No recommendation. {case.halt.reason}{again}"
        case e.Halted():
            return case.halt.reason
    if case.awaits_results:
        return "Waiting for your answers or results. Reply in the thread, however long it takes."
    return case.held or f"{unit.capitalize()} {case.round.number}: {_activity(case)}"


def _decision(case: Case) -> str | None:
    return case.signature.decision if case.signature else None


def _activity(case: Case) -> str:
    topic = case.round.topic
    if case.config.protocol == "mdt":
        heard, seats = len(case.calls(topic, Opinion)), len(panel(case, case.round))
        if heard < seats:
            return f"{heard} of {seats} opinions are in."
    if case.config.vote_wait and not case.round.polled and case.config.protocol != "workup":
        return f"open to clinicians' votes for {case.config.vote_wait:g} s after the panel's."
    return "the panel is conferring."


def _tally(case: Case) -> str:
    """Left out where the reviewer or a clinician objected: it would show that advice unmarked."""
    reply = case.current_reply
    if reply and (reply.verdict != "approve" or _decision(case) == "overruled"):
        return ""
    counts = (tally_lines(case, round) for round in reversed(case.sitting) if not round.void)
    return next(filter(None, counts), "")


def _marks(case: Case) -> tuple[str, ...]:
    marks = []
    if case.judged_an_emergency or any(isinstance(event, e.Alerted) for event in case.log):
        marks.append("🚨 Possible emergency: see the alert in the thread.")
    if case.current_reply and case.flags.get(case.round.topic):
        marks.append("⚠️ New facts conflict with the reply.")
    if case.held and case.current_reply:
        marks.append(f"⏸️ {case.held}")
    if case.unseen:
        marks.append(f"💬 {counted(case.unseen, 'reply', 'replies')} not yet seen by the panel.")
    return tuple(marks)


def _buttons(case: Case) -> tuple[Button, ...]:
    def button(label: str, action: str) -> Button:
        return Button(label, action, f"{case.id}")

    if case.current_reply:
        again = [button("Reconsider", "reconsider")] if case.unseen else []
        return (*again, button("Record (Word)", "record"))
    if case.status == "failed":
        return button("Retry", "retry"), button("Stop", "stop")
    going_on = (button("Continue", "continue"),) * bool(case.halt or case.awaits_results)
    return going_on + (button("Stop", "stop"),) * (not case.halt)
