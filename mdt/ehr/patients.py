"""Finding a patient by their record number."""

import asyncio
import re
from dataclasses import dataclass
from typing import Any

from mdt.case.values import Patient, Problem
from mdt.chart.readers.document import clean, joined
from mdt.chart.readers.fhir.values import each, text
from mdt.ehr.client import Client, objects
from mdt.ehr.fetch import Json

LONGEST_NUMBER = 100
LONGEST_NAME = 200
MAX_DEPTH = 60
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
    spellings = {number, number.replace(" ", ""), number.upper().replace(" ", "")}
    # Each is a search of its own, since Oracle Health takes no list of values.
    searches = await asyncio.gather(*(_matches(client, spelt, system) for spelt in spellings))
    matches = {id: person for found in searches for id, person in found.items()}
    if not matches:
        raise Problem("No patient has that record number. Check it.")
    if len(matches) > 1:
        raise Problem("More than one patient has that record number, so none was taken.")
    [person] = matches.values()
    if _is_merged(person):
        raise Problem("That record has been merged into another. Use the current number.")
    name = next(iter(names(person)), "No name is recorded")
    born = _one_line(text(person, "birthDate")) or "unknown"
    return Found(Patient(id=person["id"], number=number), name, born)


async def _matches(client: Client, number: str, system: str | None) -> dict[str, Json]:
    prefix = f"{_escaped(system)}|" if system else ""
    matches: dict[str, Json] = {}
    async for page in client.pages("Patient", {"identifier": prefix + _escaped(number)}):
        people = [r for r in resources(page) if r["resourceType"] == "Patient" and has_id(r)]
        matches |= {p["id"]: p for p in people if has_number(p, number, system)}
        # A server that ignores the search would list everyone.
        if len(matches) > 1 or (people and not any(p["id"] in matches for p in people)):
            break
    return matches


async def confirmed(client: Client, patient: Patient, system: str | None) -> Json:
    """The patient's resource. Raises Problem unless it is still the one that was confirmed."""
    person = await client.read(f"Patient/{patient.id}")
    is_same = (person.get("resourceType"), person.get("id")) == ("Patient", patient.id)
    if not (is_same and has_number(person, patient.number, system)) or _is_merged(person):
        raise Problem("This case's record number no longer leads to the patient who was confirmed.")
    if is_too_deep(person):
        raise Problem("The record system's entry for this patient is damaged.")
    return person


def resources(page: Json) -> list[Json]:
    """A bundle's resources. Each has a type."""
    found = objects([entry.get("resource") for entry in objects(page.get("entry"))])
    return [resource for resource in found if isinstance(resource.get("resourceType"), str)]


def has_id(resource: Json) -> bool:
    return isinstance(resource.get("id"), str) and bool(_ID.fullmatch(resource["id"]))


def is_too_deep(resource: Json) -> bool:
    level: list[Any] = [resource]
    for _ in range(MAX_DEPTH):
        inner = (v.values() if isinstance(v, dict) else v for v in level)
        if not (level := [v for values in inner for v in values if isinstance(v, dict | list)]):
            return False
    return True


def has_number(person: Json, number: str, system: str | None) -> bool:
    return any(
        _plain(str(identifier.get("value"))) == _plain(number)
        for identifier in objects(person.get("identifier"))
        if system in (None, identifier.get("system"))
    )


def names(person: Json) -> list[str]:
    """The patient's names, with the official one first."""
    listed = sorted(objects(person.get("name")), key=lambda name: name.get("use") != "official")
    words = ([w for w in each(name, "given", "family") if isinstance(w, str)] for name in listed)
    found = (joined(*w, by=" ") or text(n, "text") for w, n in zip(words, listed, strict=True))
    return list(filter(None, map(_one_line, found)))


def _one_line(words: str) -> str:
    return joined(clean(words))[:LONGEST_NAME]


def _is_merged(person: Json) -> bool:
    return any(link.get("type") == "replaced-by" for link in objects(person.get("link")))


def _plain(number: str) -> str:
    return "".join(number.casefold().split())


def _escaped(value: str) -> str:
    return re.sub(r"[\\,|$]", r"\\\g<0>", value)
