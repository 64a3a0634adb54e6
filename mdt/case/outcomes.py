"""What clinicians' marks add up to."""

from mdt.case.events import OutcomeRecorded
from mdt.case.lesson import Lesson
from mdt.case.state import Case
from mdt.case.values import gist


def disputed(case: Case) -> bool:
    """Clinicians disagree on whether the panel was right, or on what was."""
    marks = [mark for mark in case.outcomes.values() if mark.verdict != "unknown"]
    answers = {gist(mark.answer.raw) for mark in marks if mark.answer}
    return len({mark.verdict == "correct" for mark in marks}) > 1 or len(answers) > 1


def outcome(case: Case) -> OutcomeRecorded | None:
    """The mark that settles the case: undisputed, and with its confirmation or right answer."""
    if disputed(case):
        return None
    for mark in case.outcomes.values():
        if mark.basis if mark.verdict == "correct" else mark.answer and mark.verdict != "unknown":
            return mark
    return None


def verdict(case: Case) -> str | None:
    """The outcome, if it is of the current round's reply."""
    mark = outcome(case)
    return mark.verdict if mark and mark.reply == case.round.number else None


def lesson(case: Case) -> Lesson | None:
    """The case's one lesson, for as long as the outcome that it was made from stands."""
    mark = outcome(case)
    return case.learned.lesson if mark and case.learned and case.learned.marked == mark.at else None


def reflection_topic(case: Case, mark: OutcomeRecorded) -> str:
    """A new mark, or a fact corrected since, calls for a new reflection."""
    return f"outcome, {mark.at.isoformat()}, {len(case.corrections)}"
