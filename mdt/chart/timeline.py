"""A chart's coded entries and dated results in order of date, each with its source's words."""

from collections.abc import Iterator
from dataclasses import dataclass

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


def timeline(chart: Chart) -> list[TimelineRow]:
    """The rows, oldest first. What has no date is left out."""
    return sorted(dict.fromkeys([*_entries(chart), *_results(chart)]), key=lambda row: row.date)


def _entries(chart: Chart) -> Iterator[TimelineRow]:
    for source in chart.sources:
        for entry in source.entries:
            if not entry.when or entry.kind == "demographic":
                continue
            text = f"Allergy: {entry.name}" if entry.kind == "allergy" else entry.name
            if entry.assertion in _QUALIFIERS:
                text += f" ({_QUALIFIERS[entry.assertion]})"
            quote = source.written[entry.start : entry.end]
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
