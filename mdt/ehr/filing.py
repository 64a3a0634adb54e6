"""Filing a signed record as a DocumentReference, once."""

from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress

from mdt.case.events import Signed
from mdt.case.values import Patient
from mdt.ehr.client import Client, Refused, retried
from mdt.ehr.fetch import Json
from mdt.ehr.patients import has_number, resources
from mdt.ehr.searches import OUR_DOCUMENTS

CONSULT_NOTE = {"system": "http://loinc.org", "code": "11488-4", "display": "Consult note"}


def document(
    patient: Patient, id: str, signed: Signed, title: str, files: Mapping[str, bytes]
) -> Json:
    """The resource for a record. `files` has its forms, by media type."""
    return {
        "resourceType": "DocumentReference",
        "identifier": [{"system": OUR_DOCUMENTS, "value": id}],
        "status": "current",
        "docStatus": "final",
        "type": {"coding": [CONSULT_NOTE], "text": title},
        "subject": {"reference": f"Patient/{patient.id}"},
        "date": signed.at.isoformat(),
        "author": [{"display": "mdt-assistant (AI)"}],
        "authenticator": {"display": signed.by.name},
        "content": [
            {"attachment": {"contentType": kind, "title": title, "data": b64encode(data).decode()}}
            for kind, data in files.items()
        ],
    }


async def file_once(client: Client, resource: Json, replaces: str | None) -> None:
    """Files it unless it is there. `replaces` is the identifier of a record that it supersedes.

    Each try looks first, since a server need not honour a conditional create.
    """
    id = resource["identifier"][0]["value"]

    async def attempt() -> None:
        related = {}
        if await _filed(client, resource, id):
            return
        if replaces and (earlier := await _filed(client, resource, replaces)):
            target = {"reference": f"DocumentReference/{earlier}"}
            related = {"relatesTo": [{"code": "replaces", "target": target}]}
        await client.create(resource | related, unless={"identifier": f"{OUR_DOCUMENTS}|{id}"})

    await retried(attempt)


async def _filed(client: Client, resource: Json, id: str) -> str | None:
    """The server's id for our record with this identifier, if it has one."""
    patient = {"patient": resource["subject"]["reference"].removeprefix("Patient/")}
    narrow = patient | {"identifier": f"{OUR_DOCUMENTS}|{id}"}

    async def search(query: Mapping[str, str]) -> str | None:
        async for page in client.pages("DocumentReference", query):
            for found in resources(page):
                if has_number(found, id, OUR_DOCUMENTS):
                    return str(found["id"])
        return None

    with suppress(Refused):  # Not every server searches documents by identifier.
        return await search(narrow)
    return await search(patient)
