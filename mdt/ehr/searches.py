"""Fetching one patient's record, part by part, through every page."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus

from mdt.case.values import Patient, Problem, now
from mdt.chart.readers.fhir.values import each, text
from mdt.ehr.client import Client, Refused
from mdt.ehr.fetch import SUPPORTING, Fetch, Json, fingerprint, name_of
from mdt.ehr.patients import confirmed, names, resources
from mdt.ehr.reading import links, with_support

PARTS = {
    "AllergyIntolerance": "Allergies",
    "Condition": "Problems",
    "MedicationRequest": "Prescriptions",
    "MedicationStatement": "Medicines taken",
    "Procedure": "Procedures",
    "Observation": "Results",
    "DiagnosticReport": "Reports",
    "DocumentReference": "Notes",
}
CATEGORIES = ("laboratory", "vital-signs", "social-history")
"""For a server that gives observations only by category, as US Core allows."""
OUR_DOCUMENTS = "urn:uuid:7d0c3f0e-5d0b-4c53-9a55-0b6d6f1c2a41"
"""The system of the identifiers that our filed records have."""
MAX_RESOURCES = 5000
MAX_BYTES = 10 * 2**20
"""Both are for one part. The linked files of all the parts share as many bytes again."""
MAX_LINKS = 200
FETCH_TIMEOUT = 120
_TIMES = (
    *("effectiveDateTime", "effectiveInstant", "effectivePeriod.start", "date", "issued"),
    *("performedDateTime", "performedPeriod.start", "authoredOn"),
)


@dataclass
class Part:
    kind: str
    found: dict[str, Json] = field(default_factory=dict)
    remarks: list[Json] = field(default_factory=list)
    foreign: int = 0
    size: int = 0
    problem: str = ""


async def fetch_record(
    client: Client, patient: Patient, system: str | None, years: int, known: Mapping[str, str]
) -> Fetch:
    """The record or, given the fingerprints of what is `known`, what has changed in it.

    A part that fails or is cut is named as a gap. Raises Problem if no part could be read.
    """
    person = await confirmed(client, patient, system)
    parts = [Part(kind) for kind in PARTS]
    await asyncio.gather(*(_fetch_part(client, patient, part) for part in parts))
    if all(part.problem and not part.found for part in parts):
        raise Problem(parts[0].problem)
    gaps = [gap for part in parts for gap in _gaps(part)]
    found = [r for p in parts for r in sorted(p.found.values(), key=_time, reverse=True)]
    found = [r for r in found if OUR_DOCUMENTS not in each(r, "identifier.system")]
    latest = {name_of(resource): fingerprint(resource) for resource in found}
    if old := _old_results(found, years):
        gaps.append(f"Results from over {years} years before the newest were left out: {len(old)}.")
    failed = {part.kind for part in parts if part.problem}
    is_whole = not any(name.partition("/")[0] in failed for name in known)
    replaces = is_whole and any(latest.get(name) != known[name] for name in known)
    wanted = {name for name in latest if replaces or latest[name] != known.get(name)} - old
    if known and not wanted:
        return Fetch([], gaps)
    # A report is read with its results, whether or not they came before.
    wanted |= {m for r in found if name_of(r) in wanted for m in _members(r)}
    found = [resource for resource in found if name_of(resource) in wanted]
    linked, problems = await _linked(client, found)
    banner = "".join(f"Patient name: {name}\n" for name in names(person))
    remarks = (remark for part in parts for remark in part.remarks)
    return Fetch(
        with_support([person, *found, *linked, *remarks]),
        [*gaps, *problems],
        f"{banner}MRN: {patient.number}",
        replaces,
    )


async def _fetch_part(client: Client, patient: Patient, part: Part) -> None:
    """Asks for the newest first, and in plainer ways if the server does not take that."""
    plain = {"patient": patient.id, "_count": "200"}
    dated = part.kind in ("Observation", "DiagnosticReport", "DocumentReference", "Procedure")
    ways = [[plain | {"_sort": "-date"}], [plain]] if dated else [[plain]]
    if part.kind == "Observation":
        ways.append([plain | {"category": category} for category in CATEGORIES])
    try:
        async with asyncio.timeout(FETCH_TIMEOUT):
            for queries in ways:
                try:
                    for query in queries:
                        await _search(client, patient, part, query)
                    return
                except Refused as refusal:
                    if refusal.status != HTTPStatus.BAD_REQUEST or queries is ways[-1]:
                        raise
    except TimeoutError:
        part.problem = f"The record system took over {FETCH_TIMEOUT} seconds."
    except Problem as problem:
        part.problem = str(problem)


async def _search(client: Client, patient: Patient, part: Part, query: Mapping[str, str]) -> None:
    own = {f"Patient/{patient.id}", str(client.base / "Patient" / patient.id)}
    seen, total = set[str](), 0
    async for page in client.pages(part.kind, query):
        total = page["total"] if isinstance(page.get("total"), int) else total
        for resource in resources(page):
            if resource["resourceType"] == "OperationOutcome":
                part.remarks.append(resource)
            if resource["resourceType"] in SUPPORTING or name_of(resource) in seen:
                continue
            seen.add(name_of(resource))
            subject = text(resource, "subject.reference", "patient.reference")
            if subject.partition("/_history")[0] not in own:
                part.foreign += 1
                continue
            part.size += len(json.dumps(resource))
            if len(part.found) == MAX_RESOURCES or part.size > MAX_BYTES:
                raise Problem(f"There are over {MAX_RESOURCES:,} of them, or over 10 MB.")
            part.found[name_of(resource)] = resource
        if part.foreign > MAX_RESOURCES:
            raise Problem("The record system does not search by patient.")
    if len(seen) < total:
        raise Problem(f"The record system has {total:,}, but gave only {len(seen):,}.")


async def _linked(client: Client, found: list[Json]) -> tuple[list[Json], list[str]]:
    """The drugs and files that the resources refer to on this server, and what went wrong."""
    named = {address: name for resource in found for address, name in links(resource).items()}
    drugs = [address for address, name in named.items() if name.startswith("Medication/")]
    files = [address for address, name in named.items() if name.startswith("Binary/")]
    linked, problems, size = list[Json](), dict[str, None](), 0

    async def read(addresses: list[str]) -> None:
        nonlocal size
        for address in addresses:
            if size > MAX_BYTES:
                return
            try:
                resource = await client.read(address)
            except Problem as problem:
                problems[f"A linked drug or document was not read. {problem}"] = None
                continue
            kind, _, id = named[address].partition("/")
            linked.append(resource | {"resourceType": kind, "id": id})
            size += len(json.dumps(resource))

    wanted = [*drugs[:MAX_RESOURCES], *files[:MAX_LINKS]]
    try:
        async with asyncio.timeout(FETCH_TIMEOUT):
            await asyncio.gather(*(read(wanted[n::4]) for n in range(4)))
    except TimeoutError:
        problems["Linked drugs or documents were not read, as they took too long."] = None
    return sorted(linked, key=name_of), list(problems)


def _gaps(part: Part) -> list[str]:
    gaps, name = [], PARTS[part.kind]
    if part.problem:
        how = f"read only in part ({len(part.found):,})" if part.found else "not read"
        gaps.append(f"{name} were {how}, so do not take it that there are none. {part.problem}")
    if part.foreign:
        gaps.append(f"{name} that are not this patient's were left out: {part.foreign:,}.")
    return gaps


def _old_results(found: list[Json], years: int) -> set[str]:
    """The results from over so many years before the newest, unless a report holds them."""
    dated = {name_of(r): _time(r) for r in found if r["resourceType"] == "Observation"}
    dated = {name: time for name, time in dated.items() if time[:4].isdecimal()}
    newest = min(max(dated.values(), default="0000"), now().isoformat())
    since = f"{int(newest[:4]) - years:04}{newest[4:10]}"
    reported = {member for resource in found for member in _members(resource)}
    return {name for name, time in dated.items() if time < since} - reported


def _members(resource: Json) -> list[str]:
    found = each(resource, "result.reference", "hasMember.reference")
    return ["/".join(str(reference).split("/")[-2:]) for reference in found]


def _time(resource: Json) -> str:
    return text(resource, *_TIMES)
