"""Reading what was fetched as one record, with the files and drugs that it links to."""

import json
from dataclasses import replace

from mdt.case.values import Problem
from mdt.chart.readers import Document, read_document
from mdt.chart.readers.fhir.values import Json, each
from mdt.chart.readers.limits import PastLimit
from mdt.ehr.fetch import Fetch, name_of

BULKY = ("Observation", "DiagnosticReport", "DocumentReference")


def read_fetch(fetch: Fetch) -> Document:
    """Reads it without what is damaged, and without older results and notes if it is too long."""
    resources, gaps = fetch.resources, fetch.gaps
    while True:
        try:
            document = _read(resources)
        except Problem as problem:
            if isinstance(problem, PastLimit):
                fewer = _halved(resources)
                gap = "The record is too long to read whole: older results and notes were left out."
            else:
                fewer = with_support([r for r in resources if not _is_damaged(r)])
                gap = f"Entries that are damaged were left out: {len(resources) - len(fewer)}."
            if len(fewer) == len(resources):
                raise
            resources, gaps = fewer, list(dict.fromkeys([*gaps, gap]))
        else:
            text = "\n".join([document.text, *(f"[{gap}]" for gap in gaps)])
            return replace(document, text=text, gaps=(*gaps, *document.gaps))


def _read(resources: list[Json]) -> Document:
    bundle = {"resourceType": "Bundle", "entry": [{"resource": r} for r in resources]}
    return read_document("record.json", json.dumps(bundle).encode())


def _is_damaged(resource: Json) -> bool:
    try:
        _read([{"resourceType": "Condition"}, resource])  # A server's remark alone is no record.
    except Problem:
        return True
    return False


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
