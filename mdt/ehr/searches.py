"""Fetching one patient's record, part by part, through every page."""

import asyncio
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from mdt.case.values import Patient, Problem, now
from mdt.chart.readers.fhir.values import each, text
from mdt.ehr.client import Client, Refused, objects
from mdt.ehr.fetch import PARTS, Fetch, Json, fingerprint, name_of
from mdt.ehr.filing import our_id
from mdt.ehr.patients import confirmed, has_id, has_number, is_too_deep, names, resources
from mdt.ehr.reading import links, with_support

REQUIRED = {
    "Observation": ("category", ("laboratory", "vital-signs", "social-history")),
    "DocumentReference": ("category", ("clinical-note",)),
    "MedicationRequest": ("intent", ("order", "plan")),
}
"""For a server that wants more than the patient, as US Core allows: a search for each value."""
DATED = ("Observation", "DiagnosticReport", "DocumentReference", "Procedure")
UNLINKED = "?"
"""It ends the fingerprint of a resource whose drug or file was not read."""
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
    foreign: set[str] = field(default_factory=set)
    damaged: int = 0
    size: int = 0
    problem: str = ""
    narrowed: str = ""
    """The values that it was searched by, if the server would not give it whole."""


async def fetch_record(
    client: Client, patient: Patient, system: str | None, years: int, known: Mapping[str, str]
) -> Fetch:
    """The record or, given the fingerprints of what is `known`, what has changed in it.

    A part that fails or is cut is named as a gap. Raises Problem if no part could be read.
    """
    person = await confirmed(client, patient, system)
    parts = [Part(kind) for kind in PARTS]
    await asyncio.gather(*(_fetch_part(client, person, part) for part in parts))
    if all(part.problem and not part.found for part in parts):
        raise Problem(parts[0].problem)
    gaps = [gap for part in parts for gap in _gaps(part)]
    found = [r for p in parts for r in sorted(p.found.values(), key=_time, reverse=True)]
    found = [_without_copies(resource) for resource in found if not our_id(resource)]
    if old := _old_results(found, years):
        gaps.append(f"Results from over {years} years before the newest were left out: {len(old)}.")

    shown = {"shown": each(person, "gender", "birthDate", "deceased[x]")}
    latest = {name_of(person): fingerprint(shown), **{name_of(r): fingerprint(r) for r in found}}
    failed = {part.kind for part in parts if part.problem}
    unseen = {name for name in known if name not in latest and name.partition("/")[0] in failed}
    changed = {n for n in known if latest.get(n) != known[n].removesuffix(UNLINKED)} - unseen
    replaces = bool(changed) and not unseen
    if changed and unseen:
        gaps.append(
            f"Entries that were read before have changed or gone: {len(changed)}. "
            "They are still shown as they were, since the record could not be read whole."
        )
    wanted = {name for name in latest if replaces or latest[name] != known.get(name)} - old
    # A report is read with its results, whether or not they came before.
    members = {m for r in found if name_of(r) in wanted for m in _members(r)}
    found = [resource for resource in found if name_of(resource) in wanted | members]
    linked, problems = await _linked(client, person, found)
    had = set(map(name_of, linked))
    latest |= {
        name_of(r): latest[name_of(r)] + UNLINKED for r in found if set(links(r).values()) - had
    }
    if not replaces:
        wanted = {name for name in wanted if latest[name] != known.get(name)}
        wanted |= {m for r in found if name_of(r) in wanted for m in _members(r)}
        found = [resource for resource in found if name_of(resource) in wanted]
    if not wanted:
        return Fetch([], [*gaps, *problems])
    banner = "".join(f"Patient name: {name}\n" for name in names(person))
    remarks = (remark for part in parts for remark in part.remarks)
    return Fetch(
        with_support([person, *found, *linked, *remarks]),
        [*gaps, *problems],
        f"{banner}MRN: {patient.number}",
        replaces,
        tuple((name_of(r), latest[name_of(r)]) for r in (person, *found)),
    )


async def _fetch_part(client: Client, person: Json, part: Part) -> None:
    """Asks for the newest first, and in plainer ways if the server does not take that."""
    plain, many = {"patient": person["id"]}, {"_count": "200"}
    ways = [plain | many | {"_sort": "-date"}] if part.kind in DATED else []
    name, values = REQUIRED.get(part.kind, ("", ()))
    try:
        async with asyncio.timeout(FETCH_TIMEOUT):
            for query in (*ways, plain | many, plain):
                try:
                    return await _search(client, person, part, query)
                except Refused as refusal:
                    if not refusal.is_of_form or (query is plain and not values):
                        raise
            part.narrowed = ", ".join(values)
            for value in values:
                try:
                    await _search(client, person, part, plain | {name: value})
                except Refused as refusal:
                    part.problem = str(refusal)
    except TimeoutError:
        part.problem = f"The record system took over {FETCH_TIMEOUT} seconds."
    except Problem as problem:
        part.problem = str(problem)


async def _search(client: Client, person: Json, part: Part, query: Mapping[str, str]) -> None:
    seen, total = set[str](), 0
    async for page in client.pages(part.kind, query):
        total = page["total"] if isinstance(page.get("total"), int) else total
        for resource in resources(page):
            kind, name = resource["resourceType"], name_of(resource)
            if is_too_deep(resource) or (kind == part.kind and not has_id(resource)):
                part.damaged += 1
            elif kind == "OperationOutcome":
                part.remarks.append(resource)
                if any(s in ("error", "fatal") for s in each(resource, "issue.severity")):
                    part.problem = "The record system reported an error."
            elif kind == part.kind:
                seen.add(name)
                if not _is_about(client, person, resource):
                    part.foreign.add(name)
                elif name not in part.found:
                    part.size += len(json.dumps(resource))
                    if len(part.found) == MAX_RESOURCES or part.size > MAX_BYTES:
                        raise Problem(f"There are over {MAX_RESOURCES:,} of them, or over 10 MB.")
                    part.found[name] = resource
        if len(part.foreign) > MAX_RESOURCES:
            raise Problem("The record system does not search by patient.")
    if len(seen) + part.damaged < total:
        part.problem = f"The record system counts more than the {len(seen):,} that it gave."


def _is_about(client: Client, person: Json, resource: Json) -> bool:
    """Whether it has the patient as its subject, and nothing inside it has anyone else."""
    subjects = each(resource, "subject", "patient")
    inner = each(resource, "contained.subject", "contained.patient")
    return bool(subjects) and all(_names(client, person, link) for link in (*subjects, *inner))


def _names(client: Client, person: Json, link: object) -> bool:
    """Whether a reference is to this patient, by address or else by one of their identifiers."""
    if address := text(link, "reference").partition("/_history")[0]:
        return address in (name_of(person), str(client.base / name_of(person)))
    system, value = (text(link, f"identifier.{name}") for name in ("system", "value"))
    return bool(system and value) and has_number(person, value, system)


def _without_copies(resource: Json) -> Json:
    """A note less its RTF, if it also comes as HTML, as Epic's do."""
    forms = [
        (form, text(form, "attachment.contentType")) for form in objects(resource.get("content"))
    ]
    if not any(kind.startswith("text/html") for _, kind in forms):
        return resource
    return resource | {"content": [form for form, kind in forms if "rtf" not in kind]}


async def _linked(client: Client, person: Json, found: list[Json]) -> tuple[list[Json], list[str]]:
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
            kind, _, id = named[address].partition("/")
            try:
                resource = await client.read(address)
                if resource.get("resourceType") != kind or is_too_deep(resource):
                    raise Problem("The record system sent something else in its place.")
                if _is_anothers(client, person, resource):
                    raise Problem("It is not marked as this patient's.")
            except Problem as problem:
                problems[f"A linked drug or document was not read. {problem}"] = None
                continue
            linked.append(resource | {"id": id})
            size += len(json.dumps(resource))

    wanted = [*drugs[:MAX_RESOURCES], *files[:MAX_LINKS]]
    try:
        async with asyncio.timeout(FETCH_TIMEOUT):
            await asyncio.gather(*(read(wanted[n::4]) for n in range(4)))
    except TimeoutError:
        problems["Linked drugs or documents were not read, as they took too long."] = None
    return sorted(linked, key=name_of), list(problems)


def _is_anothers(client: Client, person: Json, linked: Json) -> bool:
    """Whether a drug or a file, which need name no patient, names another."""
    owners = [c for c in each(linked, "securityContext") if "Patient/" in text(c, "reference")]
    owners += each(linked, "subject", "patient", "contained.subject", "contained.patient")
    return not all(_names(client, person, owner) for owner in owners)


def _gaps(part: Part) -> list[str]:
    gaps, name = [], PARTS[part.kind]
    if part.problem:
        how = f"read only in part ({len(part.found):,})" if part.found else "not read"
        gaps.append(f"{name} were {how}, so do not take it that there are none. {part.problem}")
    elif part.narrowed and part.kind == "Observation":
        gaps.append(f"{name} of kinds other than these were not read: {part.narrowed}.")
    if part.foreign:
        count = len(part.foreign)
        gaps.append(f"{name} that are not marked as this patient's were left out: {count:,}.")
    if part.damaged:
        gaps.append(f"{name} that are damaged were left out: {part.damaged:,}.")
    return gaps


def _old_results(found: list[Json], years: int) -> set[str]:
    """The results from over so many years before the newest, unless a report holds them."""
    dated = {name_of(r): _time(r) for r in found if r["resourceType"] == "Observation"}
    dated = {name: time for name, time in dated.items() if re.match("[0-9]{4}", time)}
    newest = min(max(dated.values(), default="0000"), now().isoformat())
    since = f"{int(newest[:4]) - years:04}{newest[4:10]}"
    reported = {member for resource in found for member in _members(resource)}
    return {name for name, time in dated.items() if time < since} - reported


def _members(resource: Json) -> list[str]:
    found = each(resource, "result.reference", "hasMember.reference")
    return ["/".join(str(reference).split("/")[-2:]) for reference in found]


def _time(resource: Json) -> str:
    return text(resource, *_TIMES)
