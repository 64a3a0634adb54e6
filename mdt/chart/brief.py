"""The brief: a case's records as a summary and a timeline, in which every line has a quotation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mdt.case.outputs import Abstract, Cited, Synopsis
from mdt.case.state import Case
from mdt.case.topics import Topic
from mdt.case.values import Quote, digest
from mdt.chart.abstracts import Line, lines_of, parts, typed_lines
from mdt.safety.identifiers.unmasking import with_dates

BRIEF = Topic("brief")


@dataclass(frozen=True)
class Statement:
    text: str
    quotes: tuple[Quote, ...]
    date: str = ""
    """In ISO 8601. One that can be read day first or month first is given as "A or B"."""
    key: bool = False


@dataclass(frozen=True)
class Brief:
    summary: list[Statement]
    disagreements: list[Statement]
    timeline: list[Statement]
    undated: list[Statement]
    dropped: int
    """How many lines had a quotation that is not in their source."""
    unread: list[str]
    """The sources of which the model failed to read some part."""
    summary_failed: bool


def has_brief(case: Case) -> bool:
    """Whether the case has records. Threads that 0.1.0 opened are left as they are."""
    return case.config.version > 1 and bool(case.record_texts(case.revision))


def synopsis_topic(lines: Iterable[Line]) -> Topic:
    """It comes from the lines, so a summary is used again if they go back to what they were."""
    return BRIEF.part(digest(" ".join(line.id for line in lines)))


def brief_of(case: Case) -> Brief:
    """The brief as it stands. What rested on a source that has since gone is gone with it."""
    read = {part: lines_of(case, part) for part in parts(case)}
    lines = [line for found, _ in read.values() for line in found]
    told = [*lines, *typed_lines(case)]
    by_id, topic = {line.id: line for line in told}, synopsis_topic(told)
    calls = sorted(case.calls_on(BRIEF), key=lambda call: (call.topic == topic, call.at))
    written = [call.result for call in calls if isinstance(call.result, Synopsis)]
    synopsis = written[-1] if written else Synopsis()

    def supported(claims: Iterable[Cited], fewest: int) -> list[Statement]:
        cited = ((claim, {id.strip("[] "): None for id in claim.lines}) for claim in claims)
        return [
            Statement(
                with_dates(" ".join(claim.text.split()), case.placeholders),
                tuple(by_id[i].quote for i in ids),
            )
            for claim, ids in cited
            if claim.text and len(ids) >= fewest and ids.keys() <= by_id.keys()
        ]

    summary, disagreements = supported(synopsis.summary, 1), supported(synopsis.disagreements, 2)
    unsupported = len(synopsis.summary + synopsis.disagreements) - len(summary + disagreements)
    failed = (part.source for part in read if case.abstentions(part.topic, Abstract))
    return Brief(
        summary,
        disagreements,
        timeline=_statements(case, [line for line in lines if line.date]),
        undated=_statements(case, [line for line in lines if not line.date]),
        dropped=sum(dropped for _, dropped in read.values()) + unsupported,
        unread=list(dict.fromkeys(failed)),
        summary_failed=bool(calls) and not isinstance(calls[-1].result, Synopsis),
    )


def _statements(case: Case, lines: Sequence[Line]) -> list[Statement]:
    """The lines with their real dates. One that several notes repeat is given once."""
    found: dict[tuple[str, str], Statement] = {}
    for line in lines:
        date, text = (with_dates(masked, case.placeholders) for masked in (line.date, line.text))
        found.setdefault((date, text.casefold()), Statement(text, (line.quote,), date, line.key))
    return sorted(found.values(), key=lambda statement: statement.date)
