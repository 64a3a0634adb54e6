"""How fast recall is in a large store, and how much it finds of what an exact search does.

    python -m benchmarks.recall.speed medqa_dev.jsonl

Embedding that many cases would take an hour, so each vector is a blend of three real ones.
"""

import argparse
import asyncio
import os
from collections.abc import Awaitable, Sequence
from pathlib import Path
from time import perf_counter
from typing import TypeVar

import numpy as np

from benchmarks.recall.cases import Patient, lesson, read_patients, remembering
from benchmarks.speed.actions import UNLIMITED, mdt
from mdt.case.values import Place
from mdt.kb.embedding import LocalEmbedder, Vectors
from mdt.kb.memory import RECALLED, meanings
from tests.standins.chat import DR_OKAFOR, WARD
from tests.standins.loopback import free_port
from tests.standins.model import ModelStandIn
from tests.standins.slack_chat import SlackChat
from tests.ward import Ward

T = TypeVar("T")
BUSY, QUIET = (Place(platform="slack", channel=name) for name in (WARD, "quiet"))
ASKED = 200
DIFFERENTIAL = "Pneumonia", "Pulmonary embolism", "Heart failure"
SUMMARY = f"Breathless patient; diagnosis\n{'; '.join(DIFFERENTIAL)}"
SOUGHT = "low sodium on a thiazide", "chest pain", "fever in a child", "warfarin", "the patient"


class Prepared:
    """Looks up the vectors that it was given, and embeds any other text."""

    def __init__(self, real: LocalEmbedder, known: dict[str, Vectors]) -> None:
        self.name, self.real, self.known = real.name, real, known

    async def embed(self, texts: Sequence[str]) -> Vectors:
        if all(text in self.known for text in texts):
            return np.array([self.known[text] for text in texts])
        return await self.real.embed(texts)


async def timed(times: list[float], work: Awaitable[T]) -> T:
    start = perf_counter()
    result = await work
    times.append(1000 * (perf_counter() - start))
    return result


def show(name: str, times: list[float], note: str = "") -> None:
    median, p95 = np.percentile(times, [50, 95])
    print(f"{name}: median {median:.0f} ms, p95 {p95:.0f} ms. {note}", flush=True)


async def searches(folder: Path) -> None:
    times: list[float] = []
    for words in SOUGHT:
        await timed(times, mdt(folder, "lessons", "search", words))
    show("mdt lessons search", times)
    async with ModelStandIn().serving() as model, SlackChat(free_port()).serving() as chat:
        ward, times = Ward(chat, model, folder), []
        await ward.start(limits=UNLIMITED)
        for words in SOUGHT * 10:
            shown = await timed(times, chat.command(DR_OKAFOR, WARD, f"lessons {words}"))
            assert "(lesson " in shown.text
        await ward.stop()
    show("/mdt lessons", times[1:], f"The first took {times[0]:.0f} ms.")


async def main(file: Path, size: int) -> None:
    cases = [patient.text for patient in read_patients(file).values()][: 2 * ASKED]
    real, random = LocalEmbedder(), np.random.default_rng(0)
    embedded = await real.embed(cases)
    picks = random.integers(ASKED, len(cases), (3 * size, 3))
    weights = random.dirichlet([1, 1, 1], 3 * size).astype(np.float32)
    vectors = sum(embedded[picks[:, n]] * weights[:, [n]] for n in range(3))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    patients = [
        Patient(f"{n}. {cases[picks[3 * n, 0]]}", f"Answer {n}", f"A case\nDiagnosis {n}")
        for n in range(size)
    ]
    texts = (text for n, p in enumerate(patients) for text in meanings(lesson(n, p, BUSY)))
    known = dict(zip(texts, vectors, strict=True))
    asked = dict(zip(cases[:ASKED], embedded, strict=False))
    embedder = Prepared(real, known | asked)
    quiet = np.arange(size) % 101 == 0
    lessons = (lesson(n, p, QUIET if quiet[n] else BUSY) for n, p in enumerate(patients))

    start = perf_counter()
    async with remembering(lessons, embedder) as (folder, store, memory):
        print(f"{size:,} lessons stored and indexed in {perf_counter() - start:.0f} s")
        for place, within in ((BUSY, ~quiet), (QUIET, quiet)):
            cosines = np.where(
                within, (embedded[:ASKED] @ vectors.T).reshape(ASKED, size, 3).max(2), -1
            )
            times: list[float] = []
            shared = 0
            for case, row in zip(asked, cosines, strict=True):
                exact = {str(n) for n in np.argsort(-row)[:RECALLED]}
                found = await timed(times, memory.recall(case, place))
                shared += len({x.id for x in found} & exact)
            note = f"Finds {shared / (ASKED * RECALLED):.1%} of what an exact search does."
            show(f"recall among {within.sum():,}, the case already embedded", times, note)

        embedder.known = known
        whole: list[float] = []
        alone: list[float] = []
        for case in asked:
            await timed(whole, memory.recall(case, BUSY, SUMMARY))
            await timed(alone, real.embed([f"{SUMMARY}\n{case}", *DIFFERENTIAL]))
        show("embedding a case", alone)
        show(
            "recall with embedding and a differential",
            whole,
            f"{sum(whole) / sum(alone):.1f} times embedding.",
        )

        times = []
        for number, case in enumerate(cases[:20], size):
            await store.add([lesson(number, Patient(case, "Pneumonia", SUMMARY), BUSY)])
            await timed(times, memory.sync())
        show("indexing a new lesson", times)
        await searches(folder)
    print(f"Load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--lessons", type=int, default=20_000)
    arguments = parser.parse_args()
    asyncio.run(main(arguments.file, arguments.lessons))
