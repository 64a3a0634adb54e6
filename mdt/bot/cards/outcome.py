"""One card for a reply's outcome: it asks what is still needed, then shows the lesson."""

from dataclasses import replace

from mdt.bot.card import Button, Card, Section, lines, sections
from mdt.case.events import OutcomeRecorded
from mdt.case.lesson import Lesson
from mdt.case.outcomes import disputed, lesson, outcome, reflection_topic
from mdt.case.outputs import Reflection
from mdt.case.panel import REFLECTOR
from mdt.case.state import Case

BASES = {"result": "A result", "course": "The clinical course", "review": "A senior's review"}
VERDICTS = {
    "correct": "✅ correct",
    "incorrect": "❌ incorrect",
    "partly": "partly right",
    "unknown": "not known yet",
}


def outcome_card(case: Case, reply: int) -> Card:
    marks = [mark for mark in case.outcomes.values() if mark.reply == reply]
    body, buttons = _next(case, reply, marks)
    said = sections(("", lines(map(_said, marks))))
    return Card(
        title="Outcome",
        persona=REFLECTOR,
        sections=tuple(replace(section, live=True) for section in said + body),
        buttons=buttons,
        notice=f"Case {case.id}: outcome",
    )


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
    case: Case, reply: int, marks: list[OutcomeRecorded]
) -> tuple[tuple[Section, ...], tuple[Button, ...]]:
    value = f"{case.id}:{reply}"
    explain = Button("Give the right answer", "incorrect", value)
    retract = Button("Retract", "retract", value, "danger")
    buttons: tuple[Button, ...]
    if not marks:
        text, buttons = "Withdrawn. No lesson is kept from this reply.", ()
    elif disputed(case):
        text = "Clinicians disagree, so any lesson is on hold until their marks agree."
        buttons = explain, retract
    elif learned := lesson(case):
        return lesson_sections(learned), (retract,)
    elif settled := outcome(case):
        failed = case.abstentions(reflection_topic(case, settled), Reflection)
        text = (
            f"No lesson yet: {failed[0].reason}." if failed else case.held or "Writing the lesson."
        )
        buttons = (Button("Retry", "retry", f"{case.id}"),) if failed else ()
    elif any(mark.verdict == "correct" for mark in marks):
        text = "What confirmed the answer? One tap makes this a lesson."
        buttons = tuple(Button(words, f"confirm-{name}", value) for name, words in BASES.items())
    else:
        text, buttons = (
            "What was the right answer, and why? Without it there is no lesson.",
            (explain,),
        )
    return sections(("", text)), buttons
