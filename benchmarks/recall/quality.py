"""How often a retold case finds its own lesson, and another case finds any, at each cut-off.

python -m benchmarks.recall.quality medqa_dev.jsonl medqa_test.jsonl

The first file is the store. Any others only add pairs of patients with the same diagnosis.
"""

import argparse
import asyncio
import re
from collections.abc import Sequence
from itertools import combinations, repeat
from pathlib import Path

import numpy as np

from benchmarks.recall.cases import fellow_sufferers, lesson, read_cases, remembering
from benchmarks.recall.forms import COMPLAINTS, FORMS, FORMS_HELD_BACK
from benchmarks.recall.notes import HELD_BACK, NOTES, TERSER
from mdt.case.values import Place
from mdt.kb.embedding import LocalEmbedder, Vectors
from mdt.kb.rerank import likeness, words

WARD = Place(platform="slack", channel="ward")
CUTOFFS = (-1, 0.32, 0.36, 0.4, 0.44)
STORES = (20, 200, 600)


class Remembered(LocalEmbedder):
    """The real embedder, run once for each text."""

    def __init__(self) -> None:
        super().__init__()
        self._known: dict[str, Vectors] = {}

    async def embed(self, texts: Sequence[str]) -> Vectors:
        if new := [text for text in texts if text not in self._known]:
            self._known.update(zip(new, await super().embed(new), strict=True))
        return np.array([self._known[text] for text in texts])


def retellings(cases: list[str]) -> dict[str, dict[int, str]]:
    some = dict(list(enumerate(cases))[::3])
    return {
        "first half": {n: case[: len(case) // 2] for n, case in some.items()},
        "every other sentence": {
            n: " ".join(re.split(r"(?<=[.?])\s", case)[::2]) for n, case in some.items()
        },
        "ward note": NOTES | TERSER,
        "ward note, held back": HELD_BACK,
    }


def show(name: str, scores: Sequence[float]) -> None:
    shares = (f"{np.mean(np.array(scores) >= cutoff):.1%}" for cutoff in CUTOFFS)
    print(f"| {name} | {len(scores)} |", " | ".join(shares), "|", flush=True)


async def main(files: list[Path]) -> None:
    cases, embedder = read_cases(files[0]), Remembered()
    vectors, worded = await embedder.embed(cases), [words(case) for case in cases]

    async def between(pair: tuple[str, str]) -> float:
        return likeness(float(np.dot(*await embedder.embed(pair))), *map(words, pair))

    async def alike(texts: dict[int, str]) -> dict[int, list[float]]:
        """The likeness of each text to every case."""
        cosines = await embedder.embed(list(texts.values())) @ vectors.T
        rows = zip(texts, map(words, texts.values()), cosines.tolist(), strict=True)
        return {n: list(map(likeness, row, repeat(asked), worded)) for n, asked, row in rows}

    print("| Cut-off | n | none |", " | ".join(map(str, CUTOFFS[1:])), "|")
    lessons = (lesson(number, case, WARD) for number, case in enumerate(cases))
    async with remembering(lessons, embedder) as (*_, memory):
        for name, retold in retellings(cases).items():
            scores = []
            for number, row in (await alike(retold)).items():
                found = str(number) in [x.id for x in await memory.recall(retold[number], WARD)]
                scores.append(row[number] if found else -np.inf)
            show(f"{name} finds its own", scores)

    show("same diagnosis", [await between(pair) for pair in fellow_sufferers(files)])
    for name, forms in (("one form", FORMS), ("one form, held back", FORMS_HELD_BACK)):
        filled = (combinations(map(form.format, COMPLAINTS), 2) for form in forms)
        show(f"two complaints in {name}", [await between(p) for pairs in filled for p in pairs])

    random = np.random.default_rng(0)
    for name, texts, draws in (("case", dict(enumerate(cases)), 1), ("note", NOTES | TERSER, 25)):
        others = [np.delete(row, number) for number, row in (await alike(texts)).items()]
        for size in STORES:
            best = [random.choice(row, size, replace=False).max() for row in others * draws]
            show(f"a {name} finds any of {size} others", best)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    asyncio.run(main(parser.parse_args().files))
