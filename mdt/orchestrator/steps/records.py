"""Reading attached files, and getting them ready for a prompt."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime

from mdt.bulk import run_bulk
from mdt.case import events as e
from mdt.case.outputs import Extract
from mdt.case.panel import CLERK
from mdt.case.state import Case
from mdt.case.values import Problem, Record, RedFlag
from mdt.chart.build import attached_at, chart_of, file_source
from mdt.chart.model import Chart
from mdt.chart.readers import image_url, read_document
from mdt.orchestrator.case_block import records
from mdt.orchestrator.checks import alert
from mdt.orchestrator.intake import Masker
from mdt.orchestrator.services import Next, Services
from mdt.orchestrator.steps.ask import Ask, pending
from mdt.orchestrator.steps.closing import fail
from mdt.safety.rules import Rules


@dataclass(frozen=True)
class ReadFile:
    upload: e.Upload
    placeholders: int
    """How many the case has. If a message adds one meanwhile, the file is masked afresh."""

    @property
    def key(self) -> Hashable:
        return self

    async def run(self, services: Services, case: Case) -> Sequence[e.Event]:
        upload = self.upload
        try:
            data = await services.files.download(case.opened.place, upload)
            if services.sees_images and (image := await run_bulk(image_url, upload.name, data)):
                return [e.Read(ref=upload.ref, record=Record(name=upload.name, image=image))]
            known = Masker.of(case), chart_of(case), attached_at(case, upload.ref)
            events, flags = await run_bulk(_read, upload, data, services.rules, *known)
        except Problem as problem:
            return [e.Read(ref=upload.ref, record=Record(name=upload.name, unread=str(problem)))]
        return [*events, *alert(case, flags)]


def _read(
    upload: e.Upload, data: bytes, rules: Rules, masker: Masker, chart: Chart, at: datetime
) -> tuple[list[e.Event], list[RedFlag]]:
    """The events that store a file's text, and the emergencies that it shows in the chart."""
    document = read_document(upload.name, data)
    record = Record(
        name=upload.name,
        text=masker.write(document.text),
        label=masker.label(upload.name),
        entries=document.entries,
        gaps=document.gaps,
    )
    with_it = Chart([*chart.sources, file_source(upload.ref, record, at)], chart.today)
    read = e.Read(ref=upload.ref, record=record)
    return [read, *masker.events()], rules.alerts(with_it, {upload.ref})


def unread_files(case: Case, revision: int) -> Next:
    """Reads one file at a time, so that each finds the placeholders of the one before."""
    unread = (upload for upload in case.uploads(revision) if upload.ref not in case.records)
    return [ReadFile(upload, len(case.placeholders)) for upload in unread][:1]


def preparation(case: Case, revision: int) -> Next:
    """What must happen before a prompt can hold the facts of this revision."""
    if unread_files(case, revision):
        return unread_files(case, case.revision)
    parts = records(case, revision).pending
    question = case.opened.question.clean
    asks = [
        Ask(p.topic, CLERK, Extract, {"question": question, "part": p.text, "size": p.size})
        for p in parts
    ]
    if due := pending(case, asks):
        return due
    failures = [why for part in parts for why in case.abstentions(part.topic, Extract)]
    return fail("The records could not be condensed", failures) if failures else []
