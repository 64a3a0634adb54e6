"""A channel's digest: new lessons, the panel's record, and cases without an outcome."""

from collections.abc import Mapping, Sequence

from mdt.bot.card import Card, Section, counted, lines, sections
from mdt.bot.cards.wording import shortened
from mdt.case.lesson import Lesson

MAX_LESSONS = 20


def lesson_section(lesson: Lesson) -> Section:
    origin = f"Case {lesson.case_id}" if lesson.case_id else "Imported"
    head = f"❌ {origin}: {lesson.mistake.error_class}" if lesson.mistake else f"✅ {origin}"
    text = lines(
        [
            shortened(lesson.question, 200),
            f"Answer: {shortened(lesson.answer, 200)}",
            shortened(lesson.takeaway, 500),
        ]
    )
    return Section(f"{head} (lesson {lesson.id})", text)


def digest_card(
    lessons: Sequence[Lesson], record: Mapping[tuple[str, str | None], int], waiting: Sequence[int]
) -> Card:
    """Cases are named by number alone, since their titles are not de-identified."""
    errors_first = sorted(lessons, key=lambda lesson: lesson.mistake is None)
    more = len(lessons) - MAX_LESSONS
    unmarked = sum(n for (_, result), n in record.items() if result is None)
    older = f" and {unmarked - len(waiting)} older" if unmarked > len(waiting) else ""
    return Card(
        title=f"MDT digest: {counted(len(lessons), 'new lesson')}",
        sections=(
            *map(lesson_section, errors_first[:MAX_LESSONS]),
            *sections(
                ("", f"And {more} more: search them with /mdt lessons." if more > 0 else ""),
                ("The panel's record here", _record(record)),
                (
                    "Waiting for an outcome",
                    f"Case {', '.join(map(str, waiting))}{older}" * bool(waiting),
                ),
            ),
        ),
        footer="The record counts only the cases that someone marked.",
        notice="MDT digest",
    )


def _record(record: Mapping[tuple[str, str | None], int]) -> str:
    found = []
    for name, statuses in {"Unanimous": ["agreed"], "Split": ["majority", "no_consensus"]}.items():
        marked = sum(n for (status, result), n in record.items() if status in statuses and result)
        right = sum(record.get((status, "correct"), 0) for status in statuses)
        found.append(
            f"{name}: right in {right} of {marked}" if marked else f"{name}: no outcomes yet"
        )
    return lines(found)
