"""What was fetched from the record system."""

import json
from dataclasses import dataclass, field
from typing import Any

from mdt.case.values import digest

Json = dict[str, Any]

RECORD_SYSTEM = "The record system"
"""The name of such a record in the thread."""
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


@dataclass(frozen=True)
class Fetch:
    resources: list[Json]
    """Of each type, the newest come first. There are none if a refresh found nothing new."""
    gaps: list[str] = field(default_factory=list)
    banner: str = ""
    """The patient's names and number, for masking."""
    replaces: bool = False
    fingerprints: tuple[tuple[str, str], ...] = ()
    """Of each resource, by its name, so that a refresh can tell what is new."""


def name_of(resource: Json) -> str:
    return f"{resource['resourceType']}/{resource.get('id')}"


def fingerprint(resource: Json) -> str:
    return digest(json.dumps(resource | {"meta": None}, sort_keys=True))
