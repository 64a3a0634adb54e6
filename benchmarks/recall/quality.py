"""How often a case recalls another patient with its diagnosis, and how often any other lesson.

    python -m benchmarks.recall.quality medqa_dev.jsonl medqa_test.jsonl osce.jsonl

`summaries.tsv` names 65 pairs of patients from those files who share an answer. A language model
wrote each one's summary and differential from the presentation, shuffled and without its answer.
The pairs are split in two. Choose a cut-off with `--half tuning`, and report the other half.
"""

import argparse
import asyncio
import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.recall.cases import Patient, lesson, read_patients, remembering
from benchmarks.recall.forms import COMPLAINTS, FORMS
from benchmarks.recall.notes import NOTES
from mdt.case.values import Place
from mdt.kb.embedding import Embedder, LocalEmbedder, Vectors
from mdt.kb.index import Hit
from mdt.kb.memory import RECALLED

SUMMARIES = Path(__file__).with_name("summaries.tsv")
WARD = Place(platform="slack", channel="ward")
CUTOFFS = (0.65, 0.7, 0.75, 0.8, 0.85)
OTHERS = 600
ASKS_FOR_A_DIAGNOSIS = re.compile(
    r"(?:likely|probable) (?:\w+ )?(?:diagnosis|cause|etiology)|which .*diagnoses", re.IGNORECASE
)


class Remembered(LocalEmbedder):
    """The real embedder, run once for each text."""

    def __init__(self) -> None:
        super().__init__()
        self._known: dict[str, Vectors] = {}

    async def embed(self, texts: Sequence[str]) -> Vectors:
        if new := list({text for text in texts if text not in self._known}):
            self._known.update(zip(new, await super().embed(new), strict=True))
        return np.array([self._known[text] for text in texts])


async def ranked(
    asking: Sequence[Patient], stored: Iterable[Patient], embedder: Embedder
) -> list[list[Hit]]:
    """Each asking patient's hits among the stored, keyed by their places in that list."""
    lessons = (lesson(number, patient, WARD) for number, patient in enumerate(stored))
    async with remembering(lessons, embedder) as (*_, memory):
        found = [await memory.ranked(p.text, p.summary, [str(WARD)]) for p in asking]
    return [[Hit(hit.score, hit.key.partition(":")[2]) for hit in hits] for hits in found]


def show(name: str, found: Sequence[tuple[list[Hit], Iterable[int]]]) -> None:
    """Prints, for each cut-off, the share of cases that recall any of their listed lessons."""

    def share(cutoff: float) -> float:
        recalled = ([int(h.key) for h in hits if h.score >= cutoff][:RECALLED] for hits, _ in found)
        return float(
            np.mean([bool({*r} & {*x}) for r, (_, x) in zip(recalled, found, strict=True)])
        )

    print(f"| {name} | {len(found)} |", *(f"{share(c):.0%} |" for c in CUTOFFS), flush=True)


def summarised(every: dict[str, Patient]) -> dict[str, Patient]:
    with SUMMARIES.open(encoding="utf-8") as lines:
        return {
            row["id"]: replace(every[row["id"]], summary=f"{row['summary']}\n{row['differential']}")
            for row in csv.DictReader(lines, delimiter="\t")
        }


def is_diagnosed(patient: Patient) -> bool:
    """Whether its answer is its diagnosis: it is an OSCE case, or its question asks for one."""
    return "?" not in patient.text or bool(ASKS_FOR_A_DIAGNOSIS.search(patient.text[-130:]))


async def main(files: list[Path], half: str, embedder: Embedder) -> None:
    first, *rest = map(read_patients, files)
    paired = summarised(first | {id: p for file in rest for id, p in file.items()})
    patients = list(paired.values())
    answers = sorted({p.diagnosis for p in patients})[0 if half == "tuning" else 1 :: 2]
    asking = {n: p for n, p in enumerate(patients) if p.diagnosis in answers}
    fellow = {
        n: m
        for n in asking
        for m in asking
        if n != m and asking[n].diagnosis == asking[m].diagnosis
    }
    diagnosed = [n for n in asking if is_diagnosed(asking[n]) and is_diagnosed(asking[fellow[n]])]
    others = list(islice((p for id, p in first.items() if id not in paired), OTHERS))
    print("| Cut-off | n |", *(f"{cutoff} |" for cutoff in CUTOFFS))

    for kind, stored in {
        "new lessons": patients,
        "new lessons without their answers": [replace(p, answer="-") for p in patients],
        "old lessons": [replace(p, summary="") for p in patients],
        "old lessons without their answers": [Patient(p.text, "-") for p in patients],
    }.items():
        found = zip(asking, await ranked(list(asking.values()), stored, embedder), strict=True)
        hits = {n: [hit for hit in its if hit.key != str(n)] for n, its in found}
        show(f"{kind}: same diagnosis", [(hits[n], [fellow[n]]) for n in diagnosed])
        show(f"{kind}: same answer of any kind", [(hits[n], [fellow[n]]) for n in asking])
        unlike = {n: set(range(len(stored))) - {fellow[n]} for n in asking}
        show(f"{kind}: any of {len(stored) - 2} others", [(hits[n], unlike[n]) for n in asking])

    among_others = await ranked(list(asking.values()), others, embedder)
    show(f"any of {OTHERS} old lessons", [(hits, range(OTHERS)) for hits in among_others])

    told = list(first.values())
    notes = [Patient(note, "-") for note in NOTES.values()]
    retold = await ranked(notes, [told[n] for n in NOTES], embedder)
    show("a note with no summary finds its old lesson", [(x, [n]) for n, x in enumerate(retold)])

    in_one_form = []
    for form in FORMS[::2]:
        filled = [Patient(form.format(c), "-", f"Patient with {c}\n{c}") for c in COMPLAINTS]
        for n, its in enumerate(await ranked(filled, filled, embedder)):
            in_one_form.append((its, set(range(len(filled))) - {n}))
    show(f"any of {len(COMPLAINTS) - 1} other complaints in one form", in_one_form)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--half", choices=["tuning", "held-back"], default="held-back")
    arguments = parser.parse_args()
    asyncio.run(main(arguments.files, arguments.half, Remembered()))
