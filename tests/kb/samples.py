"""Invented lessons, and an embedder for tests in which meaning does not matter."""

import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from zlib import crc32

import lancedb
import numpy as np

from mdt.case import events as e
from mdt.case.config import CaseConfig
from mdt.case.lesson import Lesson, Mistake
from mdt.case.values import Person, Place, Problem, UserText

WARD = Place(platform="slack", channel="C1")
CLINIC = Place(platform="slack", channel="C2")
OKAFOR = Person(id="U1", name="Dr Okafor")
MISTAKE = Mistake(
    initial_hypothesis="Migraine",
    analysis_process="Anchored on the aura",
    final_conclusion="A triptan",
    error_class="faulty reasoning",
)
HEADACHE = (
    "A 52-year-old woman has a sudden severe headache, the worst of her life, with vomiting and "
    "a stiff neck. Her blood pressure is 170/95. What is the next step?"
)
KNEE = (
    "A 58-year-old man has a hot swollen knee after a weekend of beer. Joint fluid shows "
    "needle-shaped crystals. His blood pressure is 150/90. What is the next step?"
)


class WordCounts:
    def __init__(self, name="words", salt="", size=256):
        self.name, self.salt, self.size = name, salt, size
        self.seen = []
        self.down = False

    async def embed(self, texts):
        if self.down:
            raise Problem("The embedder is down.")
        self.seen += texts
        rows = np.full((len(texts), self.size), 1e-6, np.float32)
        for row, text in zip(rows, texts, strict=True):
            for word in re.findall(r"\w+", text.lower()):
                row[crc32(f"{word}{self.salt}".encode()) % self.size] += 1
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def lesson(id, question=HEADACHE, scope=WARD, **fields):
    learned = datetime(2025, 3, 1, tzinfo=UTC)
    usual = {"learned": learned, "answer": "Scan first", "takeaway": "Look twice"}
    return Lesson(id=id, scope=str(scope), question=question, **usual | fields)


def fillers(count, start=0):
    return [
        lesson(f"f{n}", f"filler{n} topic{n} item{n}", mistake=MISTAKE if n % 2 else None)
        for n in range(start, start + count)
    ]


def ids(found):
    return [x.id for x in found]


async def learn(log, taught):
    """Opens a case and gives it an outcome and a lesson, as the team would."""
    text = UserText(raw=taught.question, clean=taught.question)
    terms = CaseConfig(pool=(), room=1000)
    opened = e.Opened(by=OKAFOR, place=WARD, title="-", background=text, question=text, terms=terms)
    case = await log.open([opened])
    mark = e.OutcomeRecorded(
        by=OKAFOR, reply=1, verdict="correct", basis=UserText(raw="CT", clean="CT")
    )
    learned = e.Learned(lesson=taught.model_copy(update={"case_id": case.id}), marked=mark.at)
    await log.append(case.id, lambda _: [mark, learned])
    return case.id


def indexed(folder, table):
    """The ids in a LanceDB table, read apart from the code under test."""
    keys = lancedb.connect(folder).open_table(table).to_arrow()["key"].to_pylist()
    return sorted(key.partition(":")[2] for key in keys)


def holding(folder, word):
    files = (file for file in folder.rglob("*") if file.is_file())
    return [file for file in files if word.encode() in file.read_bytes().lower()]


def python(code, *arguments, **options):
    """What a new process prints."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    root = Path(__file__).parents[2]
    return subprocess.check_output(command, cwd=root, text=True, timeout=300, **options).strip()
