"""What was fetched from the record system, and reading it as one record."""

import json
from dataclasses import dataclass, field, replace

from mdt.case.values import Problem, digest
from mdt.chart.readers import Document, read_document
from mdt.chart.readers.fhir.values import Json, each

RECORD_SYSTEM = "The record system"
"""The name of such a record in the thread."""
BULKY = ("Observation", "DiagnosticReport", "DocumentReference")
SUPPORTING = ("Patient", "Medication", "Binary", "OperationOutcome")
"""These are read with the resources that refer to them, and are not news by themselves."""


@dataclass(frozen=True)
class Fetch:
    resources: list[Json]
    """Of each type, the newest come first. There are none if a refresh found nothing new."""
    gaps: list[str] = field(default_factory=list)
    banner: str = ""
    """The patient's names and number, for masking."""
    replaces: bool = False

    @property
    def fingerprints(self) -> tuple[tuple[str, str], ...]:
        clinical = (r for r in self.resources if r["resourceType"] not in SUPPORTING)
        return tuple((name_of(resource), fingerprint(resource)) for resource in clinical)


def name_of(resource: Json) -> str:
    return f"{resource['resourceType']}/{resource.get('id')}"


def fingerprint(resource: Json) -> str:
    return digest(json.dumps(resource | {"meta": None}, sort_keys=True))


def read_fetch(fetch: Fetch) -> Document:
    """Reads it, leaving out older results and notes until it is within the readers' limits."""
    resources, gaps = fetch.resources, fetch.gaps
    while True:
        bundle = {"resourceType": "Bundle", "entry": [{"resource": r} for r in resources]}
        try:
            document = read_document("record.json", json.dumps(bundle).encode())
        except Problem:
            if (fewer := _halved(resources)) == resources:
                raise
            resources = fewer
            cut = "The record is too long to read whole: older results and notes were left out."
            gaps = [*fetch.gaps, cut]
        else:
            text = "\n".join([document.text, *(f"[{gap}]" for gap in gaps)])
            return replace(document, text=text, gaps=(*gaps, *document.gaps))


def _halved(resources: list[Json]) -> list[Json]:
    """Without the older half of the bulkiest type, and the files that only those linked to."""
    by_type = {kind: [r for r in resources if r["resourceType"] == kind] for kind in BULKY}
    files = {name_of(r): r for r in resources if r["resourceType"] == "Binary"}

    def size(found: list[Json]) -> int:
        linked = [files.get(name) for resource in found for name in links(resource).values()]
        return len(json.dumps([found, linked]))

    bulkiest = max(by_type.values(), key=size)
    gone = {name_of(resource) for resource in bulkiest[len(bulkiest) // 2 :]}
    return with_support([r for r in resources if name_of(r) not in gone])


def with_support(resources: list[Json]) -> list[Json]:
    """The resources, less any file or drug that none of them refers to."""
    wanted = {name for resource in resources for name in links(resource).values()}
    return [
        r
        for r in resources
        if r["resourceType"] not in ("Binary", "Medication") or name_of(r) in wanted
    ]


def links(resource: Json) -> dict[str, str]:
    """The files and drugs that a resource refers to: each one's `Type/id`, by its address."""
    addresses = each(
        resource, "medicationReference.reference", "content.attachment.url", "presentedForm.url"
    )
    return {
        address: "/".join(address.partition("/_history")[0].split("/")[-2:])
        for address in addresses
        if isinstance(address, str) and not address.startswith("#")
    }
