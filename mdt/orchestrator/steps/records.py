"""Reading attached files, and getting them ready for a prompt."""

import asyncio
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from mdt.case import events as e
from mdt.case.outputs import Extract
from mdt.case.panel import CLERK
from mdt.case.state import Case
from mdt.case.values import Problem, Record
from mdt.chart.readers import image_url, read_record
from mdt.orchestrator.brief import records
from mdt.orchestrator.intake import Masker, recheck
from mdt.orchestrator.services import Next, Services
from mdt.orchestrator.steps.ask import Ask, pending
from mdt.orchestrator.steps.closing import fail

IMAGES_OFF = (
    "Images cannot be de-identified, so this site keeps them from models. Paste the report."
)


@dataclass(frozen=True)
class ReadFile:
    upload: e.Upload

    @property
    def key(self) -> Hashable:
        return self.upload

    async def run(self, services: Services, case: Case) -> Sequence[e.Event]:
        try:
            data = await services.files.download(case.opened.place, self.upload)
            return await asyncio.to_thread(self._read, services, case, data)
        except Problem as problem:
            return [self._as(Record(name=self.upload.name, unread=str(problem)))]

    def _read(self, services: Services, case: Case, data: bytes) -> Sequence[e.Event]:
        name = self.upload.name
        if image := image_url(name, data):
            if not services.sees_images:
                raise Problem(IMAGES_OFF)
            return [self._as(Record(name=name, image=image))]
        text = read_record(name, data)
        masker = Masker(case.placeholders)
        events = [self._as(Record(name=name, text=masker.write(text))), *masker.events()]
        return [*events, *recheck(services.rules, case, events, text)]

    def _as(self, record: Record) -> e.Event:
        return e.Read(ref=self.upload.ref, record=record)


def readings(case: Case, revision: int) -> Next:
    """One file at a time, so that each finds the placeholders of the one before."""
    return [ReadFile(u) for u in case.uploads(revision) if u.ref not in case.records][:1]


def preparation(case: Case, revision: int) -> Next:
    """What must happen before a prompt can hold the facts of this revision."""
    if unread := readings(case, revision):
        return unread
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
