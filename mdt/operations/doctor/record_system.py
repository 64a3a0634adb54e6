"""The check of the record system: signing in, and searching for a patient who does not exist."""

from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from uuid import uuid4

from mdt.case.values import Problem
from mdt.chart.readers.fhir.values import each, text
from mdt.ehr.client import Client, Refused
from mdt.ehr.fetch import PARTS
from mdt.operations.doctor.check import Check
from mdt.settings import Settings

NAME = "record system"


async def checks(settings: Settings) -> AsyncIterator[Check]:
    if not settings.fhir_url:
        return
    offered, system = {}, settings.fhir_identifier_system
    number = f"{system}|{uuid4()}" if system else str(uuid4())
    async with aclosing(Client(settings)) as client:
        with suppress(Refused):  # The search tries the sign-in, whether or not this is answered.
            statement = await client.read("metadata")
            if (version := text(statement, "fhirVersion")) and not version.startswith("4."):
                raise Problem(f"Its FHIR version is {version[:20]}. Name an R4 server.")
            offered = {text(r, "type"): r for r in each(statement, "rest.resource")}
        await anext(client.pages("Patient", {"identifier": number}))
        forbidden = [name for kind, name in PARTS.items() if await _is_forbidden(client, kind)]
    yield Check(NAME, "ok", "It accepts the sign-in, and searches by record number.")
    if missing := [name for kind, name in PARTS.items() if offered and kind not in offered]:
        detail = f"It does not offer: {', '.join(missing)}."
        yield Check(NAME, "warn", detail, "Each case will name these as not read.")
    if forbidden:
        detail = f"The bot may not read: {', '.join(forbidden)}."
        yield Check(
            NAME, "warn", detail, "Grant it these, or each case will name them as not read."
        )
    writes = "create" in each(offered.get("DocumentReference", {}), "interaction.code")
    if settings.fhir_filing and offered and not writes:
        yield Check(NAME, "fail", "It takes no documents.", "Turn fhir_filing off.")
    if not settings.fhir_identifier_system:
        detail = "A record number is matched against every kind of identifier."
        yield Check(NAME, "warn", detail, "Set MDT_FHIR_IDENTIFIER_SYSTEM.")
    if not settings.fhir_channels:
        yield Check(
            NAME, "warn", "Only the terminal may use it.", "List channels in fhir_channels."
        )


async def _is_forbidden(client: Client, kind: str) -> bool:
    """Any other refusal may be only because there is no such patient."""
    try:
        await anext(client.pages(kind, {"patient": str(uuid4())}))
    except Refused as refusal:
        return refusal.status in (401, 403)
    return False
