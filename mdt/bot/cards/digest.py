"""A channel's digest: new lessons, its meetings, the panel's record, and what is waiting."""

from collections import Counter
from collections.abc import Mapping, Sequence

from mdt.bot.card import Card, Section, counted, lines, sections
from mdt.bot.cards.wording import shortened
from mdt.case.lesson import Lesson

MAX_LESSONS = 20
MAX_OVERDUE = 30


def lesson_section(lesson: Lesson) -> Section:
    origin = f"Case {lesson.case_id}" if lesson.case_id else "Imported"
    how = f"{origin}, {lesson.mistake.error_class}" if lesson.mistake else origin
    teaches = shortened(lesson.answer.partition("\n")[0], 150)
    text = lines(
        [
            shortened(lesson.summary or lesson.question, 200),
            shortened(lesson.takeaway, 500),
            f"{how} (lesson {lesson.id})",
        ]
    )
    return Section(f"{'❌' if lesson.mistake else '✅'} {teaches}", text)


def digest_card(
    lessons: Sequence[Lesson],
    record: Mapping[tuple[str, str | None], int],
    waiting: Sequence[int],
    meetings: Mapping[str, int],
    overdue: Sequence[int],
) -> Card:
    """The digest. It names cases by number alone, since their titles are not de-identified."""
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
                ("Meetings", _meetings(meetings)),
                ("Actions overdue", _overdue(overdue)),
                ("The panel's record here", _record(record)),
                (
                    "Waiting for an outcome",
                    f"Case {', '.join(map(str, waiting))}{older}" if waiting else "",
                ),
            ),
        ),
        footer="The record counts only the cases that someone marked.",
        notice="MDT digest",
    )


def _meetings(results: Mapping[str, int]) -> str:
    """What the period's meetings made of their cases, from a count of each result."""
    count = Counter(results)
    discussed = count["accepted"] + count["amended"] + count["overruled"]
    passed, kept = count["standard care"], count["accepted"] + count["standard care"]
    said = [
        f"{counted(discussed, 'case')} discussed, {passed} passed as standard care, "
        f"{count['deferred']} deferred."
    ]
    if decided := discussed + passed:
        said.append(f"The team kept the panel's plan in {kept} of {decided}.")
    return lines(said) if results else ""


def _overdue(cases: Sequence[int]) -> str:
    more = f" and {len(cases) - MAX_OVERDUE} more" if len(cases) > MAX_OVERDUE else ""
    named = ", ".join(map(str, cases[:MAX_OVERDUE]))
    return f"Case {named}{more}. See /mdt actions." if cases else ""


def _record(record: Mapping[tuple[str, str | None], int]) -> str:
    found = []
    for name, statuses in {"Unanimous": ["agreed"], "Split": ["majority", "no_consensus"]}.items():
        marked = sum(n for (status, result), n in record.items() if status in statuses and result)
        right = sum(record.get((status, "correct"), 0) for status in statuses)
        found.append(
            f"{name}: right in {right} of {marked}" if marked else f"{name}: no outcomes yet"
        )
    return lines(found)
