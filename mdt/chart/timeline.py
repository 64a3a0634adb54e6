"""All that is dated in a case, in order, each with its source's words."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from mdt.case.state import Case
from mdt.chart.brief import brief_of
from mdt.chart.build import chart_of
from mdt.chart.model import Chart

_QUALIFIERS = {
    "absent": "absent",
    "past": "past",
    "resolved": "resolved",
    "planned": "planned or suspected",
    "relative": "someone else's",
}


@dataclass(frozen=True)
class TimelineRow:
    date: str
    """In ISO 8601. A date that can be read day first or month first is given as "A or B"."""
    text: str
    source: str
    quote: str


def timeline(case: Case) -> list[TimelineRow]:
    """The brief's dated lines, and the coded entries and results that they do not quote."""
    chart = chart_of(case)
    rows = [
        TimelineRow(line.date, line.text, quote.source, quote.words)
        for line in brief_of(case).timeline
        for quote in line.quotes
    ]
    quoted: dict[tuple[str, str], str] = defaultdict(str)
    for row in rows:
        quoted[row.source, row.date] += f"{row.quote}\n"
    coded = (*_entries(chart), *_results(chart))
    rows += (row for row in coded if row.quote not in quoted[row.source, row.date])
    return sorted(dict.fromkeys(rows), key=lambda row: row.date)


def _entries(chart: Chart) -> Iterator[TimelineRow]:
    for source in chart.sources:
        for entry in source.entries:
            if not entry.when or entry.kind == "demographic":
                continue
            text = f"Allergy: {entry.name}" if entry.kind == "allergy" else entry.name
            if entry.assertion in _QUALIFIERS:
                text += f" ({_QUALIFIERS[entry.assertion]})"
            quote = source.written[entry.start : entry.end].lstrip(" ").removeprefix("- ")
            yield TimelineRow(entry.when[:10], text, source.name, quote)


def _results(chart: Chart) -> Iterator[TimelineRow]:
    """Dated results in prose. They are named, and their values left to the quotation."""
    for code, facts in chart.observations.items():
        for fact in facts:
            source = fact.source
            if code == "age" or source.second_reading or source.entry_at(fact.end - 1):
                continue
            if fact.dated and fact.assertion in ("present", "past"):
                days = sorted({time.date().isoformat() for time in fact.times})
                name = code.replace("_", " ")
                yield TimelineRow(" or ".join(days), name, source.name, fact.quote)
