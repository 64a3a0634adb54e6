"""Counts the alerts that the emergency rules raise on outside text.

    python benchmarks/rules/alerts.py FOLDER

The folder holds public data that is not part of this project. The JSON Lines files have `id` and
`text`, or `id` and `question` for MedQA:

    notes/clinic_notes.jsonl, records/notes/visit_notes.jsonl   ACI-BENCH (Yim et al., 2023)
    notes/gp_notes.jsonl                                        PriMock57 (Korfiatis et al., 2022)
    records/notes/tumour_board_patient.jsonl                    Microsoft's synthetic patient
    records/deepphe/fake*/*.txt                                 DeepPhe's invented patients
    questions/medqa_dev.jsonl, questions/medqa_test.jsonl       MedQA (Jin et al., 2020)

Every second note or patient was used to tune the rules, as was MedQA's development set. A model
labelled the MedQA vignettes in `cases/emergency_vignettes.json` before the rules were run on them.
"""

import json
import sys
from pathlib import Path

from mdt.safety.emergencies import red_flags

LABELS = Path(__file__).parents[1] / "cases/emergency_vignettes.json"
NOTES = [
    "notes/clinic_notes.jsonl",
    "notes/gp_notes.jsonl",
    "records/notes/visit_notes.jsonl",
    "records/notes/tumour_board_patient.jsonl",
]


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def notes(folder, half):
    texts = {row["id"]: row["text"] for name in NOTES for row in rows(folder / name)[half::2]}
    for patient in sorted(folder.glob("records/deepphe/fake*"))[half::2]:
        texts |= {path.name: path.read_text("utf-8", "replace") for path in patient.iterdir()}
    return list(texts.values())


def report(title, texts):
    raised = sum(bool(red_flags(text)) for text in texts)
    print(f"{title}: {raised} of {len(texts)} raise an alert ({raised / len(texts):.1%})")


def main(folder):
    labels = json.loads(LABELS.read_text(encoding="utf-8"))
    for half, (use, split) in enumerate([("tuned on", "dev"), ("held back", "test")]):
        report(f"Routine notes, {use}", notes(folder, half))
        asked = {r["id"]: r["question"] for r in rows(folder / f"questions/medqa_{split}.jsonl")}
        report(f"Emergency vignettes, {use}", [asked[id] for id in labels[split]["emergency"]])
        report(f"Other vignettes, {use}", [asked[id] for id in labels[split]["not"]])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
