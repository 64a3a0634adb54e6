"""A case for the workup: a short presentation, and a file that the panel must never be shown."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from pydantic import JsonValue, model_validator

from mdt.bot.handlers.referral import Referral
from mdt.case.state import Case
from mdt.case.values import Deidentified
from mdt.evaluation.datasets.rows import Cells, Item, Text
from mdt.orchestrator.intake import Masker

LONGEST = 100_000


class Patient(Item):
    """The sections are free text, or nested as they please."""

    SYNONYMS = {
        "presentation": "objective",
        "objective_for_doctor": "objective",
        "patient_actor": "patient",
        "physical_examination_findings": "examination",
        "test_results": "tests",
        "correct_diagnosis": "diagnosis",
    }

    objective: Text
    patient: JsonValue
    examination: JsonValue = None
    tests: JsonValue = None
    diagnosis: Text

    @model_validator(mode="before")
    @classmethod
    def _unwrapped(cls, cells: Cells) -> Cells:
        """AgentClinic's own files hold each case under one key."""
        if isinstance(inner := cells.get("osce_examination"), dict):
            return cells | {cls.SYNONYMS.get(k.lower()) or k: v for k, v in inner.items()}
        return cells

    @model_validator(mode="after")
    def _not_too_long(self) -> Self:
        if len(json.dumps([self.patient, self.examination, self.tests])) > LONGEST:
            raise ValueError(f"its file is longer than {LONGEST:,} characters")
        return self

    @property
    def referral(self) -> Referral:
        """Who the patient is and what brought them. All else has to be asked for."""
        first = ("demographics:", "symptoms, primary symptom:")
        told = (line for line in _lines(self.patient) if line.casefold().startswith(first))
        opening = [line.partition(": ")[2] for line in told]
        return Referral(". ".join([*opening, self.objective]), "What is the diagnosis?")


@dataclass(frozen=True)
class HiddenFile:
    """De-identified like any text that reaches a model, with the case's own placeholders."""

    bedside: Deidentified
    tests: Deidentified
    diagnosis: Deidentified

    @classmethod
    def of(cls, patient: Patient, case: Case) -> Self:
        masker = Masker.of(case)
        bedside = [*_lines(patient.patient), *_lines(patient.examination)]
        texts = "\n".join(bedside), "\n".join(_lines(patient.tests)), patient.diagnosis
        return cls(*(masker.write(text).clean for text in texts))


def _lines(section: JsonValue, *path: str) -> Iterator[str]:
    if isinstance(section, dict):
        for heading, inner in section.items():
            yield from _lines(inner, *path, heading.replace("_", " "))
    elif isinstance(section, list):
        for inner in section:
            yield from _lines(inner, *path)
    elif section is not None:
        yield f"{', '.join(path)}: {section}" if path else str(section)
