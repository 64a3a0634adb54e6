"""What happens to any text that a person brings: it is masked, and the rules read it."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from mdt.case import events as e
from mdt.case.fold import fold
from mdt.case.state import Case
from mdt.case.values import UserText, now
from mdt.safety.identifiers import deidentify
from mdt.safety.rules import Rules

SAME_ALERT = timedelta(minutes=5)
LONG = 20_000
"""Characters of a case, which the plan rules read in about a tenth of a second."""


class Masker:
    """De-identifies texts of one case, giving the same identifier the same placeholder."""

    def __init__(self, known: Mapping[str, str]) -> None:
        self._known = dict(known)
        self._new: dict[str, str] = {}

    def write(self, text: str) -> UserText:
        clean, new = deidentify(text, self._known | self._new)
        self._new |= new
        return UserText(raw=text, clean=clean)

    def events(self) -> list[e.Event]:
        return [e.Masked(placeholders=self._new)] if self._new else []


def alert(rules: Rules, case: Case, text: str) -> list[e.Event]:
    """The very words that raised an alert moments ago, as in an edited message, raise no other."""
    recent = (x for x in case.log if isinstance(x, e.Alerted) and now() - x.at < SAME_ALERT)
    raised = {flag for alerted in recent for flag in alerted.flags}
    flags = tuple(flag for flag in rules.red_flags(text) if flag not in raised)
    return [e.Alerted(flags=flags)] if flags else []


def recheck(rules: Rules, case: Case, events: Sequence[e.Event], text: str) -> list[e.Event]:
    """An alert if the new text shows an emergency, and a flag on advice that is now unsafe.

    A long case is flagged by a step of its own, so that no alert or acknowledgement waits for it.
    """
    after = fold(case.id, [*case.log, *events])
    return [*alert(rules, case, text), *([] if is_long(after) else conflicts(rules, after))]


def is_long(case: Case) -> bool:
    return len(case.raw_text) > LONG


def conflicts(rules: Rules, case: Case) -> list[e.Event]:
    found: list[e.Event] = []
    current = [
        released
        for released in case.released.values()
        if case.reply is None or released.reply.round >= case.reply.round
    ]
    told = case.raw_text
    for released in current:
        findings = tuple(rules.check_plan(told, released.reply.advice))
        if findings != case.flags.get(released.topic, ()):
            found.append(e.Flagged(topic=released.topic, findings=findings))
    return found
