"""Filing a signed record as a DocumentReference, once."""

import re
from base64 import b64encode
from collections.abc import Mapping, Sequence

from mdt.case.events import Signed
from mdt.case.values import Patient
from mdt.chart.readers.fhir.values import each, text
from mdt.ehr.client import Client, Refused, retried
from mdt.ehr.fetch import Json
from mdt.ehr.patients import has_id, resources

CONSULT_NOTE = {"system": "http://loinc.org", "code": "11488-4", "display": "Consult note"}
OUR_DOCUMENTS = "urn:uuid:7d0c3f0e-5d0b-4c53-9a55-0b6d6f1c2a41"
"""The system of the identifiers that our filed records have."""
_IN_TITLE = re.compile(r"\(mdt (\d+-[0-9a-f]+)\)")


def document(
    patient: Patient, id: str, signed: Signed, title: str, files: Mapping[str, bytes]
) -> Json:
    """The resource for a record. `files` has its forms by media type, with plain text first."""
    # The id is in the title too, since some servers do not keep a client's identifier.
    named, at = f"{title} (mdt {id})", signed.at.isoformat()
    return {
        "resourceType": "DocumentReference",
        "identifier": [{"system": OUR_DOCUMENTS, "value": id}],
        "status": "current",
        "docStatus": "final",
        "type": {"coding": [CONSULT_NOTE], "text": title},
        "subject": {"reference": f"Patient/{patient.id}"},
        "date": at,
        "author": [{"display": "mdt-assistant (AI)"}],
        "authenticator": {"display": signed.by.name},
        "description": named,
        "content": [
            {"attachment": {"contentType": kind, "title": named, "data": b64encode(data).decode()}}
            for kind, data in files.items()
        ],
        "context": {"period": {"start": at, "end": at}},
    }


def our_id(resource: Json) -> str:
    """The identifier of a record that we filed. Any other resource has none."""
    for identifier in each(resource, "identifier"):
        if text(identifier, "system") == OUR_DOCUMENTS:
            return text(identifier, "value")
    titles = each(resource, "description", "content.attachment.title")
    found = _IN_TITLE.search(" ".join(map(str, titles)))
    return found[1] if found else ""


async def file_once(client: Client, resource: Json, earlier: Sequence[str]) -> None:
    """Files it unless it is there. It replaces the last of the `earlier` ids that was filed.

    Each try looks first, since a server need not honour a conditional create.
    """
    id = our_id(resource)
    unless = {"identifier": f"{OUR_DOCUMENTS}|{id}"}

    async def attempt() -> None:
        filed = await _filed(client, resource["subject"]["reference"])
        if id in filed:
            return
        targets = [{"reference": f"DocumentReference/{filed[n]}"} for n in earlier if n in filed]
        related = {"relatesTo": [{"code": "replaces", "target": targets[-1]}]} if targets else {}
        try:
            await client.create(resource | related, unless)
        except Refused as refusal:
            if not refusal.is_of_form:
                raise
            await client.create(_plain(resource), unless)

    await retried(attempt)


def _plain(resource: Json) -> Json:
    """The text alone. Oracle Health takes one file, and no author who is not in its directory."""
    kept = {k: v for k, v in resource.items() if k not in ("author", "authenticator")}
    return kept | {"content": resource["content"][:1]}


async def _filed(client: Client, subject: str) -> dict[str, str]:
    """The server's id for each record that we have filed for a patient, by our own."""

    async def search(query: Mapping[str, str]) -> dict[str, str]:
        pages = client.pages("DocumentReference", query)
        return {our_id(r): r["id"] async for page in pages for r in resources(page) if has_id(r)}

    patient = {"patient": subject.removeprefix("Patient/")}
    try:
        return await search(patient | {"type": "{system}|{code}".format(**CONSULT_NOTE)})
    except Refused:
        return await search(patient)
