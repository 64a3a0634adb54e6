"""Building a case's chart from its form, its messages and its files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from mdt.case.outputs import Facts, ReportedFact
from mdt.case.state import Case, Message
from mdt.case.values import Entry, Record, UserText, now
from mdt.chart.model import Chart, Source

FORM = "form"
"""The id of the source that the case was opened with."""
_VALUE = re.compile(r"\s*[<>]?\s*(\d+(?:\.\d+)?)\s*(.*)")


def chart_of(case: Case) -> Chart:
    """The chart as it stands. It is the same in whatever order the sources arrived."""
    opened = case.opened
    at = _local(case, opened.at)
    typed = [text for text in (opened.typed_title, opened.background, opened.question) if text]
    form = Source(FORM, "The case", at, "\n\n".join(text.raw for text in typed))
    sources = [(form, typed), *_files(case, [upload.ref for upload in opened.uploads], at)]
    for message in case.thread(case.revision):
        posted, at = message.posted, written_at(case, message)
        source = Source(posted.message, posted.by.name, at, posted.text.raw)
        sources.append((replace(source, opinion=not message.is_fact), [posted.text]))
        sources += _files(case, [upload.ref for upload in posted.uploads], at)
    votes = {id for id, message in case.messages.items() if message.posted.role == "opinion"}
    readings = _second_readings(case, [pair for pair in sources if pair[0].id not in votes])
    today = max(_local(case, now()), *(source.at for source, _ in sources))
    return Chart([*(source for source, _ in sources), *readings], today)


def written_at(case: Case, message: Message) -> datetime:
    """A message's time in the case's zone. It follows the form, whatever the two clocks say."""
    return _local(case, max(message.written, case.opened.at + timedelta(microseconds=1)))


def file_source(ref: str, record: Record, at: datetime) -> Source:
    text = record.text.raw if record.text else ""
    return Source(ref, record.name, at, text, attached=True, entries=record.entries)


def attached_at(case: Case, ref: str) -> datetime:
    """When a file was attached."""
    for message in case.messages.values():
        if any(upload.ref == ref for upload in message.posted.uploads):
            return written_at(case, message)
    return _local(case, case.opened.at)


def _local(case: Case, moment: datetime) -> datetime:
    return moment.astimezone(ZoneInfo(case.config.timezone))


def _files(case: Case, refs: list[str], at: datetime) -> Iterator[tuple[Source, list[UserText]]]:
    for ref in refs:
        if (record := case.records.get(ref)) and record.text:
            yield file_source(ref, record, at), [record.text]


def _second_readings(
    case: Case, sources: Sequence[tuple[Source, list[UserText]]]
) -> Iterator[Source]:
    """The second reader's facts, as an English list beside the last source that has their quote.

    A fact whose quotation is in no source is dropped: it was invented, or has been edited away.
    """
    reported = [
        fact
        for calls in case.model_calls.values()
        for call in calls.values()
        if isinstance(call.result, Facts)
        for fact in call.result.facts
        if any(map(str.isalnum, fact.quote)) and fact.name
    ]
    for source, texts in reversed(sources) if reported else ():
        masked = _plain(" ".join(text.clean for text in texts))
        if own := [fact for fact in reported if _plain(fact.quote) in masked]:
            reported = [fact for fact in reported if fact not in own]
            yield _as_list(source, own)


def _as_list(source: Source, facts: list[ReportedFact]) -> Source:
    text, entries = "", []
    for fact in dict.fromkeys(facts):
        name, measured = " ".join(fact.name.split()), _VALUE.fullmatch(fact.value)
        entries.append(
            Entry(
                kind=fact.kind,
                name=name,
                start=len(text),
                end=len(text) + len(name),
                assertion="present" if fact.status == "current" else "past",
                value=float(measured[1]) if measured else None,
                unit=measured[2] if measured else "",
            )
        )
        text += f"{name}\n"
    return replace(source, written=text, entries=entries, opinion=False, second_reading=True)


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
