"""The status card: the one post in the open channel, edited in place."""

from dataclasses import replace

from mdt.bot.card import Button, Card, Section, counted, lines, sections
from mdt.bot.cards.reply import headline
from mdt.bot.cards.wording import label, reply_key, shortened
from mdt.case import events as e
from mdt.case.costs import money, spent
from mdt.case.reply import RECOMMENDATION
from mdt.case.state import Case
from mdt.meetings.agenda import open_listing
from mdt.orchestrator.protocols import panel, protocol_of

ICONS = {
    "agreed": "🟢", "majority": "🟡", "no_consensus": "🟠", "blocked": "⛔",
    "failed": "⚠️", "running": "⏳", "waiting": "⏸️", "stopped": "⏹️",
    "accepted": "✍️", "amended": "✍️", "overruled": "🚫",
}  # fmt: skip
MAX_LINE = 600
"""A longer recommendation is only linked to, since half of one could mislead."""


def status_card(case: Case) -> Card:
    protocol = protocol_of(case)
    priced = protocol.has_costs and case.config.show_prices
    body = (
        *_recommendation(case),
        *sections(
            ("", f"{icon(case)} {progress(case)}"),
            ("Cost so far", money(case, spent(case)) if priced else ""),
        ),
        *panel_section(case),
    )
    warnings, notes = _warnings(case), _notes(case)
    return Card(
        title=f"Case {case.id} · {case.opened.title}",
        byline=f"Opened by {case.opened.by.name} · {protocol.label}",
        banners=(*warnings, *notes),
        warning=bool(warnings),
        sections=tuple(replace(section, live=True) for section in body),
        buttons=_buttons(case),
        notice=f"Case {case.id}",
    )


def panel_section(case: Case) -> tuple[Section, ...]:
    seats = panel(case, case.round)
    rows = (
        f"{seat.icon} {seat.title}" + (f": {shortened(why, 120)}" if why else "")
        for seat, why in seats.items()
    )
    return sections(("Panel (AI)", lines(rows)))


def icon(case: Case) -> str:
    return ICONS[case.signature.decision if case.signature and case.current_reply else case.status]


def progress(case: Case) -> str:
    """Where the case stands, and what it waits for."""
    unit = protocol_of(case).unit
    if reply := case.current_reply:
        signature = "Waiting for a signature"
        if signed := case.signature:
            signature = f"{signed.decision.capitalize()} by {signed.by.name}"
        return f"{label(case, reply)} after {counted(len(case.rounds), unit)}. {signature}."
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


def _activity(case: Case) -> str:
    protocol, wait = protocol_of(case), case.config.vote_wait
    if activity := protocol.activity(case):
        return activity
    if wait and not case.round.polled and not protocol.fixed_panel:
        return f"open to clinicians' votes for {wait:g} s after the panel's."
    return "the panel is conferring."


def _recommendation(case: Case) -> tuple[Section, ...]:
    """The reviewed recommendation in force, with a link to its reply. Until then, no advice."""
    if not (reply := case.reply_in_force):
        return ()
    head, line, signed = "Recommendation", headline(case, reply), case.signature
    if signed and signed.decision == "overruled":
        head, line = f"Decision of {signed.by.name}", signed.note
    elif signed and signed.decision == "amended":
        line = f"{line}\nAmended by {signed.by.name}: {signed.note}"
    if signed and not case.current_reply:
        head += " (signed, and still in force)"
    if steps := len(case.held_steps(reply).keys() - {RECOMMENDATION}):
        line += f"\n⛔ {counted(steps, 'step')} of the plan {'is' if steps == 1 else 'are'} held."
    line = line if len(line) <= MAX_LINE else "Open the reply to read it."
    return (Section(head, line, post=reply_key(reply.round)),)


def _warnings(case: Case) -> list[str]:
    warnings = []
    if case.open_alerts:
        warnings.append("🚨 Possible emergency: see the alert in the thread.")
    if (reply := case.reply_in_force) and case.flags.get(case.rounds[reply.round - 1].topic):
        warnings.append("⚠️ New facts conflict with the reply.")
    return warnings


def _notes(case: Case) -> list[str]:
    notes = []
    if case.held and case.current_reply:
        notes.append(f"⏸️ {case.held}")
    if case.unseen:
        notes.append(f"💬 {counted(case.unseen, 'reply', 'replies')} not yet seen by the panel.")
    return notes


def _buttons(case: Case) -> tuple[Button, ...]:
    def button(label: str, action: str, opens: bool = False) -> Button:
        return Button(label, action, f"{case.id}", opens=opens)

    buttons = []
    if case.current_reply:
        if case.unseen or case.round.void or case.flags.get(case.round.topic):
            buttons.append(button("Reconsider", "reconsider"))
    elif case.status == "failed":
        buttons += button("Retry", "retry"), button("Stop", "stop")
    else:
        if case.halt or case.awaits_results:
            buttons.append(button("Continue", "continue"))
        if not case.halt:
            buttons.append(button("Stop", "stop"))
    if case.reply_in_force:
        buttons += button("Record (Word)", "record"), button("Full record", "full-record")
    if case.patient:
        buttons.append(button("Refresh", "refresh"))
    if case.config.version > 1 and not open_listing(case):
        buttons.append(button("List for a meeting", "list-case", opens=True))
    return (*buttons, button("What the panel saw", "masked", opens=True))
