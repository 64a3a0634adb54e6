"""What of a case goes into a prompt, with long records condensed to fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from zoneinfo import ZoneInfo

from mdt.case.costs import requests
from mdt.case.events import Upload
from mdt.case.lesson import Lesson
from mdt.case.outputs import Extract
from mdt.case.passages import passages
from mdt.case.reply import Reply
from mdt.case.state import Case
from mdt.case.topics import Topic
from mdt.case.values import Deidentified, digest, now
from mdt.chart.build import FORM, written_at
from mdt.chart.model import Chart
from mdt.chart.readers import essentials
from mdt.orchestrator.checks import on_chart
from mdt.orchestrator.intake import opening_day
from mdt.prompts import CaseBlock, Kind, Told
from mdt.safety.identifiers.timeline import day_placeholder, starting_on

MIN_BUDGET = 2000
LATEST_SOURCES = 10


@dataclass(frozen=True)
class Part:
    """A stretch of the records, to be condensed to `size` characters."""

    text: Deidentified
    size: int
    topic: Topic


@dataclass(frozen=True)
class Records:
    """What stands in for records that are too long, once no part is `pending`."""

    condensed: Sequence[Deidentified] = ()
    pending: Sequence[Part] = ()


def case_block(
    case: Case, revision: int, lessons: Sequence[Lesson] = (), latest: Sequence[str] = ()
) -> CaseBlock:
    """The case at a revision, with its sources in the order they were written."""
    opened, today = case.opened, now().astimezone(ZoneInfo(case.config.timezone)).date()
    condensed = records(case, revision).condensed

    def when(day: date) -> str:
        return "" if day >= today else f"{_day(case, day)}, {(today - day).days} day(s) ago"

    def files(uploads: Sequence[Upload], day: date, revision: int) -> Iterator[Told]:
        for record in (case.records[upload.ref] for upload in uploads):
            if record.unread:
                yield Told("unread", Deidentified(""), when(day), revision, record.label)
            elif record.text and not condensed:
                yield Told("file", record.text.clean, when(day), revision, record.label)

    added = list(files(opened.uploads, opening_day(case), 0))
    added += (Told("file", text, "", 0, Deidentified("")) for text in condensed)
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


def records(case: Case, revision: int) -> Records:
    """Condenses, and condenses again, until the records fit or will shrink no further.

    Allergies and current medicines are picked out by code and kept word for word.
    """
    texts = tuple(written.clean for written in case.record_texts(revision))
    if sum(map(len, texts)) <= case.context_budget:
        return Records()
    kept = _essentials(texts)
    room = max(case.context_budget - len(kept), case.context_budget // 3)
    while (length := sum(map(len, texts))) > room:
        parts = _parts(texts, case.context_budget, room)
        extracts = [case.output(part.topic, Extract) for part in parts]
        if pending := [part for part, extract in zip(parts, extracts, strict=True) if not extract]:
            return Records((), pending)
        texts = (Deidentified("\n".join(extract.facts for extract in extracts if extract)),)
        if len(texts[0]) > 0.8 * length:
            break
    return Records(
        [Deidentified(f"Condensed from longer records:\n{texts[0]}"), *filter(None, [kept])]
    )


def smaller_budget(case: Case, revision: int) -> int | None:
    """The room to try after a prompt proved too long, if the records can give any up."""
    length = sum(len(written.clean) for written in case.record_texts(revision))
    room = min(case.context_budget, length) // 2
    return room if room >= MIN_BUDGET else None


@lru_cache(maxsize=32)
def _essentials(texts: tuple[Deidentified, ...]) -> Deidentified:
    lines = dict.fromkeys(line for text in texts for line in essentials(text))
    return Deidentified(
        "\n".join(["Allergies and medicines, in the records' order:", *lines]) if lines else ""
    )


@lru_cache(maxsize=32)
def _parts(texts: tuple[Deidentified, ...], part_size: int, room: int) -> list[Part]:
    """The parts to condense. Each has its hash as its topic, so a later file costs only itself."""
    pieces = [piece for text in texts for piece in passages(text, part_size)]
    size = min(max(room // len(pieces), 400), 3000, part_size // 3)
    return [
        Part(Deidentified(piece), size, Topic("records", detail=digest(piece))) for piece in pieces
    ]
