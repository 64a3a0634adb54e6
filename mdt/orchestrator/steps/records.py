"""Reading attached files, and getting them ready for a prompt."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime

from mdt.bulk import run_bulk
from mdt.case import events as e
from mdt.case.outputs import Abstract
from mdt.case.state import Case
from mdt.case.values import Deidentified, Person, Problem, Record, RedFlag, UserText, now
from mdt.chart.abstracts import record_parts
from mdt.chart.build import attached_at, chart_of, file_source
from mdt.chart.model import Chart
from mdt.chart.readers import image_url, read_document
from mdt.ehr.fetch import RECORD_SYSTEM, Fetch
from mdt.orchestrator.checks import alert
from mdt.orchestrator.condensing import too_long
from mdt.orchestrator.intake import Masker
from mdt.orchestrator.services import Next, Services
from mdt.orchestrator.steps.briefing import abstracts
from mdt.orchestrator.steps.closing import fail
from mdt.safety.rules import Rules


@dataclass(frozen=True)
class ReadFile:
    upload: e.Upload
    placeholders: int
    """How many the case has. If a message adds one meanwhile, the file is masked afresh."""
    refreshed_by: Person | None = None
    """Who asked the record system for what is new. If anything is, it becomes their attachment."""

    @property
    def key(self) -> Hashable:
        return self

    async def run(self, services: Services, case: Case) -> Sequence[e.Event]:
        upload = self.upload
        content: bytes | Fetch
        try:
            if upload.patient:
                content = await services.record_system.fetch(case)
            else:
                content = await services.files.download(case.opened.place, upload)
                if services.sees_images and (
                    url := await run_bulk(image_url, upload.name, content)
                ):
                    return [e.Read(ref=upload.ref, record=Record(name=upload.name, image=url))]
            at = attached_at(case, upload.ref)
            known = (
                Masker.of(case),
                chart_of(case),
                now().astimezone(at.tzinfo) if self.refreshed_by else at,
            )
            events, flags = await run_bulk(_read, upload, content, services.rules, *known)
        except Problem as problem:
            return [e.Read(ref=upload.ref, record=Record(name=upload.name, unread=str(problem)))]
        return [*self._attachment(events[0]), *events, *alert(case, flags)]

    def _attachment(self, read: e.Event) -> list[e.Event]:
        if not (self.refreshed_by and isinstance(read, e.Read) and read.record.text):
            return []
        id, uploads, text = (
            self.upload.ref,
            (self.upload,),
            UserText(raw="", clean=Deidentified("")),
        )
        return [
            e.MessagePosted(
                by=self.refreshed_by, message=id, text=text, uploads=uploads, role="fact"
            )
        ]


def _read(
    upload: e.Upload,
    content: bytes | Fetch,
    rules: Rules,
    masker: Masker,
    chart: Chart,
    at: datetime,
) -> tuple[list[e.Event], list[RedFlag]]:
    """The events that store a record's text, and the emergencies that it shows in the chart."""
    record = Record(name=upload.name, label=masker.label(upload.name))
    if isinstance(content, bytes):
        document = read_document(upload.name, content)
    elif content.resources:
        from mdt.ehr.reading import read_fetch

        masker.write(content.banner)  # So that the patient's name is known wherever it comes.
        document = read_fetch(content)
        record = record.model_copy(
            update={"resources": content.fingerprints, "replaces": content.replaces}
        )
    else:
        nothing_new = record.model_copy(update={"gaps": tuple(content.gaps)})
        return [e.Read(ref=upload.ref, record=nothing_new)], []
    read = {"text": masker.write(document.text), "entries": document.entries, "gaps": document.gaps}
    record = record.model_copy(update=read)
    with_it = Chart([*chart.sources, file_source(upload.ref, record, at)], chart.today)
    events = [e.Read(ref=upload.ref, record=record), *masker.events()]
    return events, rules.alerts(with_it, {upload.ref})


def reading(case: Case) -> Next:
    """Reads one record at a time, so that each finds the placeholders of the one before."""
    due = [ReadFile(u, len(case.placeholders)) for u in case.unread_uploads(case.revision)]
    for position, asked in case.refreshes.items():
        upload = e.Upload(name=RECORD_SYSTEM, ref=f"refresh-{position}", patient=case.patient)
        if upload.ref not in case.records:
            due.append(ReadFile(upload, len(case.placeholders), asked.by))
    return due[:1]


def preparation(case: Case, revision: int) -> Next:
    """What must happen before a prompt can hold the facts of this revision."""
    if case.unread_uploads(revision):
        return reading(case)
    parts = record_parts(case, revision) if too_long(case, revision) else []
    if due := abstracts(case, parts):
        return due
    failures = [why for part in parts for why in case.abstentions(part.topic, Abstract)]
    return fail("The records could not be condensed", failures) if failures else []
