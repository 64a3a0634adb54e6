"""One card for a reply's outcome: it asks what is still needed, then shows the lesson."""

from dataclasses import replace

from mdt.bot.card import Button, Card, Section, lines, sections
from mdt.case.events import Event, OutcomeRecorded, Retracted
from mdt.case.lesson import Lesson
from mdt.case.outcomes import disputed, lesson, marks, outcome, reflection_topic
from mdt.case.outputs import Reflection
from mdt.case.panel import REFLECTOR
from mdt.case.reply import RECOMMENDATION, Reply
from mdt.case.state import Case
from mdt.case.values import Person

BASES = {"result": "A result", "course": "The clinical course", "review": "A senior's review"}
VERDICTS = {
    "correct": "✅ correct",
    "incorrect": "❌ incorrect",
    "partly": "partly right",
    "unknown": "not known yet",
}


def outcome_card(case: Case, reply: int) -> Card:
    given = marks(case, reply)
    body, buttons = _next(case, reply, given)
    said = sections(("", lines(map(_said, given))))
    return Card(
        title="Outcome",
        persona=REFLECTOR,
        sections=tuple(replace(section, live=True) for section in said + body),
        buttons=buttons,
        notice=f"Case {case.id}: outcome",
    )


def lesson_lost(case: Case, cause: Event, author: Person) -> Card:
    """Tells a lesson's author that someone else's act has ended it or put it on hold."""
    match cause:
        case Retracted():
            text = f"{cause.by.name} has retracted the lesson that you made from this case."
        case OutcomeRecorded():
            text = f"{cause.by.name} disagrees with your outcome, so its lesson is on hold."
        case _:
            text = "The answer that you confirmed has been overturned, so its lesson is withdrawn."
    notice = f"Case {case.id}: your lesson"
    return Card(sections=sections(("", text)), persona=REFLECTOR, notice=notice, mention=author)


def _reply(case: Case, round: int) -> Reply:
    return case.released[case.rounds[round - 1].topic].reply


def _said(mark: OutcomeRecorded) -> str:
    right = f". The right answer: {mark.answer.raw}" if mark.answer else ""
    return f"{mark.by.name}: {VERDICTS[mark.verdict]}{right}"


def lesson_sections(lesson: Lesson) -> tuple[Section, ...]:
    mistake = lesson.mistake
    return sections(
        (f"Lesson {lesson.id}", f"Confirmed answer: {lesson.answer}"),
        ("The panel had concluded", mistake.final_conclusion if mistake else ""),
        (f"What went wrong ({mistake.error_class})" if mistake else "Why", lesson.takeaway),
    )


def _next(
    case: Case, reply: int, given: list[OutcomeRecorded]
) -> tuple[tuple[Section, ...], tuple[Button, ...]]:
    value = f"{case.id}:{reply}"
    explain = Button("Give the right answer", "incorrect", value, opens=True)
    retract = Button("Retract", "retract", value, "danger")
    buttons: tuple[Button, ...]
    if not given:
        text, buttons = "Withdrawn. No lesson is kept from this reply.", ()
    elif disputed(case, reply):
        text = "Clinicians disagree, so any lesson is on hold until their marks agree."
        buttons = explain, retract
    elif (settled := outcome(case)) and settled.reply != reply:
        text, buttons = "This case keeps the lesson that it has from another reply.", ()
    elif learned := lesson(case):
        return lesson_sections(learned), (retract,)
    elif settled and not settled.answer and RECOMMENDATION in case.held_steps(_reply(case, reply)):
        text, buttons = "No lesson is made from a recommendation that is held.", (retract,)
    elif settled:
        failed = case.abstentions(reflection_topic(case, settled), Reflection)
        text = (
            f"No lesson yet: {failed[0].reason}." if failed else case.held or "Writing the lesson."
        )
        buttons = (Button("Retry", "retry", f"{case.id}"),) if failed else ()
    elif any(mark.verdict == "correct" for mark in given):
        text = "What confirmed the answer? One tap makes this a lesson."
        buttons = tuple(Button(words, f"confirm-{name}", value) for name, words in BASES.items())
    else:
        text, buttons = (
            "What was the right answer, and why? Without it there is no lesson.",
            (explain,),
        )
    return sections(("", text)), buttons
