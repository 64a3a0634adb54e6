"""MedQA's cases as lessons, for the benchmarks of recall."""

import json
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from itertools import chain, combinations, islice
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
DIAGNOSTIC = re.compile("diagnos|cause of|condition|etiology|organism|pathogen")
MISTAKE = Mistake(
    initial_hypothesis="-", analysis_process="-", final_conclusion="-", error_class="inconsistency"
)


def read_cases(file: Path) -> list[str]:
    return [row["question"] for row in _rows(file)]


def fellow_sufferers(files: Iterable[Path]) -> list[tuple[str, str]]:
    """Pairs of cases that ask for a diagnosis or a cause, and have the same answer."""
    by_answer = defaultdict(list)
    for row in chain.from_iterable(map(_rows, files)):
        if len(row["question"]) > 250 and DIAGNOSTIC.search(row["question"][-130:]):
            by_answer[row["options"][row["answer"]].casefold()].append(row["question"])
    return [pair for cases in by_answer.values() for pair in combinations(cases, 2)]


def _rows(file: Path) -> list[Any]:
    with file.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def lesson(number: int, question: str, place: Place) -> Lesson:
    """One in four is of a wrong case, so both tables are searched."""
    return Lesson(
        id=str(number),
        scope=str(place),
        learned=now(),
        question=question,
        answer="-",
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
