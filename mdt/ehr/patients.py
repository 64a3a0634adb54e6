"""Finding a patient by their record number."""

import re
from dataclasses import dataclass

from mdt.case.values import Patient, Problem
from mdt.ehr.client import Client, objects
from mdt.ehr.fetch import Json

LONGEST_NUMBER = 100
_ID = re.compile(r"(?!\.+$)[A-Za-z0-9.-]{1,200}")


@dataclass(frozen=True)
class Found:
    """A patient, with what a clinician knows them by. That is shown privately and not stored."""

    patient: Patient
    name: str
    born: str

    def __str__(self) -> str:
        return f"{self.name}, born {self.born}"


async def look_up(client: Client, typed: str, system: str | None) -> Found:
    """The one patient with this number. Raises Problem if there is none, or more than one."""
    number = " ".join(typed.split())
    if not any(map(str.isalnum, number)) or len(number) > LONGEST_NUMBER:
        raise Problem("That is not a record number.")
    spellings = dict.fromkeys([number, number.replace(" ", ""), number.upper().replace(" ", "")])
    prefix = f"{_escaped(system)}|" if system else ""
    query = {"identifier": ",".join(prefix + _escaped(each) for each in spellings)}
    matches: dict[str, Json] = {}
    async for page in client.pages("Patient", query):
        people = [r for r in resources(page) if r["resourceType"] == "Patient"]
        matches |= {p["id"]: p for p in people if has_number(p, number, system)}
        # A server that ignores the search would list everyone.
        if len(matches) > 1 or not all(person["id"] in matches for person in people):
            break
    if not matches:
        raise Problem("No patient has that record number. Check it.")
    if len(matches) > 1:
        raise Problem("More than one patient has that record number, so none was taken.")
    [person] = matches.values()
    if _is_merged(person):
        raise Problem("That record has been merged into another. Use the current number.")
    name = next(iter(names(person)), "No name is recorded")
    return Found(Patient(id=person["id"], number=number), name, person.get("birthDate", "unknown"))


async def confirmed(client: Client, patient: Patient, system: str | None) -> Json:
    """The patient's resource. Raises Problem unless it is still the one that was confirmed."""
    person = await client.read(f"Patient/{patient.id}")
    if not has_number(person, patient.number, system) or _is_merged(person):
        raise Problem("This case's record number no longer leads to the patient who was confirmed.")
    return person | {"resourceType": "Patient", "id": patient.id}


def resources(page: Json) -> list[Json]:
    """A bundle's resources. Each has a type, and all but the server's remarks have an id."""
    found = objects([entry.get("resource") for entry in objects(page.get("entry"))])
    return [
        resource
        for resource in found
        if resource.get("resourceType") == "OperationOutcome"
        or (
            isinstance(resource.get("resourceType"), str)
            and _ID.fullmatch(str(resource.get("id", "")))
        )
    ]


def has_number(person: Json, number: str, system: str | None) -> bool:
    return any(
        _plain(str(identifier.get("value"))) == _plain(number)
        for identifier in objects(person.get("identifier"))
        if system in (None, identifier.get("system"))
    )


def names(person: Json) -> list[str]:
    """The patient's names, with the official one first."""
    listed = sorted(objects(person.get("name")), key=lambda name: name.get("use") != "official")
    joined = (" ".join(map(str, [*(n.get("given") or ()), n.get("family", "")])) for n in listed)
    return [
        words.strip() or str(n.get("text", "")) for words, n in zip(joined, listed, strict=True)
    ]


def _is_merged(person: Json) -> bool:
    return any(link.get("type") == "replaced-by" for link in objects(person.get("link")))


def _plain(number: str) -> str:
    return "".join(number.casefold().split())


def _escaped(value: str) -> str:
    return re.sub(r"[\\,|$]", r"\\\g<0>", value)
