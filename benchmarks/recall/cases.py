"""Public cases as lessons, for the benchmarks of recall."""

import json
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mdt.case.lesson import Lesson, Mistake
from mdt.case.values import Place, now
from mdt.kb.embedding import Embedder
from mdt.kb.memory import Memory
from mdt.store.database import Database
from mdt.store.lessons import Lessons

STEP = 8000
"""A store grows in steps, so its vector index is made early and then added to."""
MISTAKE = Mistake(
    initial_hypothesis="-", analysis_process="-", final_conclusion="-", error_class="inconsistency"
)


@dataclass(frozen=True)
class Patient:
    text: str
    answer: str
    summary: str = ""

    @property
    def diagnosis(self) -> str:
        """The answer as bare words, so that two spellings of it are equal."""
        return " ".join(re.findall(r"\w+", re.sub(r"\(.*?\)|['’]s\b", "", self.answer.casefold())))


def read_patients(file: Path) -> dict[str, Patient]:
    """MedQA's questions, or OSCE cases without their test results, by id."""
    return {
        row["id"]: Patient(row["question"], row["options"][row["answer"]])
        if "question" in row
        else Patient(f"{_flat(row['patient'])} {_flat(row['examination'])}", row["diagnosis"])
        for row in _rows(file)
    }


def _flat(part: object) -> str:
    if isinstance(part, dict):
        return "; ".join(map(_flat, part.values()))
    return ", ".join(map(_flat, part)) if isinstance(part, list) else str(part)


def _rows(file: Path) -> list[Any]:
    with file.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def lesson(number: int, patient: Patient, place: Place) -> Lesson:
    """One in four is of a wrong case, so both tables are searched."""
    return Lesson(
        id=str(number),
        scope=str(place),
        learned=now(),
        question=patient.text,
        summary=patient.summary,
        answer=patient.answer,
        takeaway="-",
        mistake=None if number % 4 else MISTAKE,
    )


@asynccontextmanager
async def remembering(
    lessons: Iterable[Lesson], embedder: Embedder
) -> AsyncIterator[tuple[Path, Lessons, Memory]]:
    """A memory with no cut-off, in a temporary folder that is laid out as a site's."""
    with TemporaryDirectory() as folder:
        database = Database(Path(folder, "mdt.db"))
        try:
            await database.migrate()
            store = Lessons(database)
            memory = Memory(store, Path(folder, "lessons"), embedder, cutoff=None)
            waiting = iter(lessons)
            while await store.add(islice(waiting, STEP)):
                await memory.sync()
            yield Path(folder), store, memory
        finally:
            await database.close()
