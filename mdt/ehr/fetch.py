"""What was fetched from the record system."""

import json
from dataclasses import dataclass, field
from typing import Any

from mdt.case.values import digest

Json = dict[str, Any]

RECORD_SYSTEM = "The record system"
"""The name of such a record in the thread."""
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
