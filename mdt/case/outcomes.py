"""What clinicians' words on how a case turned out add up to."""

from mdt.case.events import OutcomeRecorded
from mdt.case.lesson import Lesson
from mdt.case.state import Case
from mdt.case.topics import Topic
from mdt.case.values import gist


def marks(case: Case, reply: int) -> list[OutcomeRecorded]:
    """Each clinician's word on one reply."""
    return [mark for mark in case.outcomes.values() if mark.reply == reply]


def disputed(case: Case, reply: int) -> bool:
    """Whether clinicians disagree on whether the reply was right, or on what was."""
    known = [mark for mark in marks(case, reply) if mark.verdict != "unknown"]
    answers = {gist(mark.answer.raw) for mark in known if mark.answer}
    return len({mark.verdict == "correct" for mark in known}) > 1 or len(answers) > 1


def settles(mark: OutcomeRecorded) -> bool:
    """Whether it comes with its confirmation, or with the right answer."""
    if mark.verdict == "correct":
        return mark.basis is not None
    return mark.verdict != "unknown" and mark.answer is not None


def outcome(case: Case) -> OutcomeRecorded | None:
    """The undisputed mark that the case's lesson is made from. The first keeps its place."""
    settled = [m for m in case.outcomes.values() if settles(m) and not disputed(case, m.reply)]
    taught = (mark for mark in settled if case.learned and mark.at == case.learned.marked)
    return next(taught, settled[0] if settled else None)


def verdict(case: Case) -> str | None:
    """How the reply in force turned out, once that is settled."""
    reply = case.reply_in_force
    if not reply or disputed(case, reply.round):
        return None
    return next((mark.verdict for mark in marks(case, reply.round) if settles(mark)), None)


def lesson(case: Case) -> Lesson | None:
    """The case's one lesson, for as long as the outcome that it was made from stands."""
    mark = outcome(case)
    return case.learned.lesson if mark and case.learned and case.learned.marked == mark.at else None


def reflection_topic(case: Case, mark: OutcomeRecorded) -> Topic:
    """The topic of the reflection on a mark. A fact corrected since calls for a new one."""
    return Topic("outcome", detail=f"{mark.at.isoformat()}, {len(case.corrections)}")
