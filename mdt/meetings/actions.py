"""Which steps of a signed reply can be actions, and how each action stands."""

from datetime import datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from mdt.case.reply import Reply
from mdt.case.state import Action, Case

NOTE = -2
"""Stands for the signer's own words where the index of a step is wanted."""
REMINDERS_AT = time(8)

State = Literal["open", "done", "not done", "replaced", "held", "withdrawn"]


def unheld_steps(case: Case, reply: Reply) -> dict[int, str]:
    """The words of each step that is not held, by index."""
    held = case.held_steps(reply)
    return {n: str(step) for n, step in enumerate(reply.steps) if n not in held}


def steps_to_do(case: Case, reply: Reply) -> dict[int, str]:
    """The steps that are to be carried out, by index: none that is held or was overruled."""
    signed, steps = case.signatures.get(reply.round), unheld_steps(case, reply)
    if not signed or signed.decision == "accepted":
        return steps
    return ({} if signed.decision == "overruled" else steps) | {NOTE: signed.note}


def current_actions(case: Case, round: int) -> dict[int, Action]:
    """The latest action on each step of a reply."""
    return {a.assigned.step: a for a in case.actions.values() if a.assigned.reply == round}


def state_of(case: Case, action: Action) -> State:
    """`withdrawn` is for a step that a later reply or signature has taken out of the plan."""
    assigned, reply = action.assigned, case.reply_in_force
    if action.closed:
        return "done" if action.closed.done else "not done"
    if current_actions(case, assigned.reply)[assigned.step] is not action:
        return "replaced"
    if not reply or reply.round != assigned.reply:
        return "withdrawn"
    if assigned.step in case.held_steps(reply):
        return "held"
    return "open" if steps_to_do(case, reply).get(assigned.step) == assigned.text else "withdrawn"


def open_actions(case: Case) -> list[Action]:
    return [action for action in case.actions.values() if state_of(case, action) == "open"]


def overdue_at(case: Case, action: Action) -> datetime:
    """The end of the due day, in the zone of the case's channel."""
    return _on_day(case, action, time(0), days_after=1)


def reminders(case: Case, action: Action) -> dict[bool, datetime]:
    """The time of each reminder that is still to be sent, by whether it is the overdue one."""
    times = {False: _on_day(case, action, REMINDERS_AT, 0)} if not action.reminded else {}
    if not (action.reminded and action.reminded.overdue):
        times[True] = _on_day(case, action, REMINDERS_AT, 1)
    return times


def _on_day(case: Case, action: Action, clock: time, days_after: int) -> datetime:
    day = action.assigned.due + timedelta(days=days_after)
    return datetime.combine(day, clock, ZoneInfo(case.config.timezone))
