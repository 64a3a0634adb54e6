"""What of a case goes into a prompt."""

from collections.abc import Iterator, Sequence
from datetime import date
from zoneinfo import ZoneInfo

from mdt.case.costs import requests
from mdt.case.events import Upload
from mdt.case.lesson import Lesson
from mdt.case.reply import Reply
from mdt.case.state import Case
from mdt.case.values import Deidentified, now
from mdt.chart.build import FORM, written_at
from mdt.chart.model import Chart
from mdt.orchestrator.checks import on_chart
from mdt.orchestrator.condensing import MIN_BUDGET, condensed, too_long
from mdt.orchestrator.intake import opening_day
from mdt.prompts import CaseBlock, Kind, Told
from mdt.safety.identifiers.timeline import day_placeholder, starting_on

LATEST_SOURCES = 10


def case_block(
    case: Case, revision: int, lessons: Sequence[Lesson] = (), latest: Sequence[str] = ()
) -> CaseBlock:
    """The case at a revision, with its sources in the order they were written."""
    opened, today = case.opened, now().astimezone(ZoneInfo(case.config.timezone)).date()
    shorter = condensed(case, revision) if too_long(case, revision) else []

    def when(day: date) -> str:
        return "" if day >= today else f"{_day(case, day)}, {(today - day).days} day(s) ago"

    def files(uploads: Sequence[Upload], day: date, revision: int) -> Iterator[Told]:
        for record in (case.records[upload.ref] for upload in uploads):
            if record.unread:
                yield Told("unread", Deidentified(""), when(day), revision, record.label)
            elif record.text and not shorter:
                yield Told("file", record.text.clean, when(day), revision, record.label)

    added = list(files(opened.uploads, opening_day(case), 0))
    added += (Told("file", text, "", 0, Deidentified("")) for text in shorter)
    unanswered = [step.reply for step in requests(case)]
    for message in case.thread(revision):
        posted, day, asked = message.posted, written_at(case, message).date(), ""
        # In a workup, "no, and no" needs the questions that it answers.
        while message.is_fact and unanswered and unanswered[0].revision < message.first_revision:
            asked = _numbered(unanswered.pop(0))
        kind: Kind = "fact" if message.is_fact else "question" if message.question else "opinion"
        if posted.text.clean:
            name = Deidentified(asked)
            added.append(Told(kind, posted.text.clean, when(day), message.revision, name))
        added += files(posted.uploads, day, message.revision)
    return CaseBlock(
        today=_day(case, today),
        opened=when(opening_day(case)),
        background=Deidentified(
            "\n".join(t.clean for t in (opened.typed_title, opened.background) if t)
        ),
        question=opened.question.clean,
        options={letter: option.clean for letter, option in opened.options.items()},
        added=added,
        latest=latest,
        votes=[Deidentified(vote.answer) for vote in case.round.votes_heard],
        lessons=lessons,
        sources=dict(list(case.sources.items())[-LATEST_SOURCES:]),
        gaps=[f"{r.tool}: {f.problem}" for r, f in case.fetched.items() if f.problem][-5:],
    )


async def latest_results(case: Case, revision: int) -> list[str]:
    """A line for each measure whose latest value is not simply the last one in the text."""
    if not case.record_texts(revision) and len(case.opened.background.raw) < MIN_BUDGET:
        return []
    known = {FORM, *(m.posted.message for m in case.thread(revision))}
    known |= {upload.ref for upload in case.uploads(revision)}
    found = await on_chart(case, _out_of_order, frozenset(known))
    return [
        f"{code}: "
        + " or ".join(f"{v} ({_day(case, on) if on else 'undated'})" for v, on in values)
        for code, values in found.items()
    ]


def _out_of_order(chart: Chart, ids: frozenset[str]) -> dict[str, list[tuple[str, date | None]]]:
    sources = [s for s in chart.sources if s.id in ids and not s.second_reading]
    chart, found = Chart(sources, chart.today), {}
    for code, facts in chart.observations.items():
        latest = chart.latest(code) if code != "age" else []
        last = max(facts, key=lambda fact: (sources.index(fact.source), fact.end))
        if len(latest) > 1 or (latest and latest[0].dated and latest[0].value != last.value):
            found[code.replace("_", " ")] = [
                (
                    f"{f.value:g} {f.unit}",
                    f.time.date() if f.dated and len({*f.times}) == 1 else None,
                )
                for f in latest
            ]
    return found


def _day(case: Case, day: date) -> str:
    return day_placeholder(
        day, case.placeholders | starting_on(opening_day(case), case.placeholders)
    )


def _numbered(request: Reply) -> str:
    asked = (s.text for s in request.steps if s.action == "test" or isinstance(request.plan, str))
    return "\n".join(f"{number}. {text}" for number, text in enumerate(asked, 1))
