"""The site's record system, as the form and the team use it. It is off until the site names one."""

import asyncio
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from mdt.bot.record import TITLE, as_word, pages
from mdt.case.events import Signed
from mdt.case.fold import fold
from mdt.case.state import Case
from mdt.case.values import Patient, Person, Place, Problem, digest
from mdt.ehr.fetch import Fetch
from mdt.settings import Settings
from mdt.store.audit import Audit

if TYPE_CHECKING:
    from mdt.ehr.client import Client
    from mdt.ehr.patients import Found

WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
FETCHES_AT_ONCE = 4
"""Each sends up to eight requests at a time. A look-up waits for none of them."""


@dataclass
class RecordSystem:
    """Its client is imported on first use, since most commands have no need of it."""

    settings: Settings
    audit: Audit
    _turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(FETCHES_AT_ONCE))

    def serves(self, place: Place) -> bool:
        site = self.settings
        allowed = place.platform == "terminal" or str(place) in site.fhir_channels
        return bool(site.fhir_url) and allowed

    @cached_property
    def client(self) -> "Client":
        from mdt.ehr.client import Client

        return Client(self.settings)

    async def close(self) -> None:
        if "client" in vars(self):
            await self.client.aclose()

    async def look_up(self, by: Person, place: Place, number: str, seconds: float) -> "Found":
        """Finds the patient. The audit trail has who looked, and a fingerprint of whom they saw."""
        from mdt.ehr.patients import look_up

        self._check(place)
        outcome = "not found"
        try:
            async with asyncio.timeout(seconds):
                found = await look_up(self.client, number, self.settings.fhir_identifier_system)
            outcome = digest(found.patient.id)
            return found
        except TimeoutError:
            raise Problem(f"The record system took over {seconds:g} seconds. Try again.") from None
        finally:
            await self.audit.note(by.id, f"looked up a patient: {outcome}")

    async def fetch(self, case: Case) -> Fetch:
        from mdt.ehr.searches import fetch_record

        records = (case.records.get(upload.ref) for upload in case.uploads(case.revision))
        known = dict(pair for record in records if record for pair in record.resources)
        patient, site = self._patient(case), self.settings
        async with self._turns:
            return await fetch_record(
                self.client, patient, site.fhir_identifier_system, site.fhir_years, known
            )

    async def file(self, case: Case, signature: int) -> None:
        from mdt.ehr.filing import document, file_once
        from mdt.ehr.patients import confirmed

        patient, signed = self._patient(case), case.log[signature]
        assert isinstance(signed, Signed)
        if not self.settings.fhir_filing:
            raise Problem("Filing has been turned off.")
        await confirmed(self.client, patient, self.settings.fhir_identifier_system)
        as_signed = fold(case.id, case.log[: signature + 1])
        text = "\n\n".join([TITLE, *(str(card) for page in pages(as_signed) for card in page)])
        files = {
            "text/plain; charset=utf-8": text.encode(),
            WORD: await asyncio.to_thread(as_word, as_signed),
        }
        earlier = [_identifier(case, n) for n in case.filings if n < signature]
        resource = document(patient, _identifier(case, signature), signed, TITLE, files)
        await file_once(self.client, resource, earlier)

    def _patient(self, case: Case) -> Patient:
        self._check(case.opened.place)
        assert case.patient
        return case.patient

    def _check(self, place: Place) -> None:
        if not self.settings.fhir_url:
            raise Problem("No record system is set up. Name its FHIR server in MDT_FHIR_URL.")
        if not self.serves(place):
            raise Problem("This channel may not use the record system.")


def _identifier(case: Case, signature: int) -> str:
    """It is the same on every try, and differs from any that a restored store would give."""
    return f"{case.id}-{digest(f'{case.opened.at} {case.log[signature].at}')}"
