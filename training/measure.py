"""Measures masking on the public notes that training holds back.

python -m training.measure FOLDER
"""

import argparse
import re
from itertools import groupby
from pathlib import Path

from mdt.evaluation.scoring.statistics import rate
from mdt.safety.identifiers import masked
from training.notes import Note, public

# The notes that came with no labels have none for their plain dates and ages either.
_PLAIN_DATE = re.compile(r"\d{4}|[^\W\d]{3}|\d[./-]\d+[./-]\d")


def judged(note: Note) -> tuple[list[bool], bool]:
    """Whether each identifier's exact text is gone, and whether anything else was masked."""
    marked = masked(note.text, {})
    values = dict.fromkeys(
        note.text[start:end]
        for start, end, kind in note.spans
        if kind or note.source.startswith("privacy/")
    )
    is_harmed = any(
        not any(start < span.end and span.start < end for start, end, _ in note.spans)
        for span in marked.spans
        if span.kind != "AGE"
        and not (span.kind == "DATE" and _PLAIN_DATE.search(note.text, span.start, span.end))
    )
    return [value not in marked.text for value in values], is_harmed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measures masking on the held-back notes.")
    parser.add_argument("folder", type=Path, help="as for training.tagger")
    held_back = public(parser.parse_args().folder, held_back=True)
    for source, notes in groupby(held_back, key=lambda note: note.source):
        results = [judged(note) for note in notes]
        print(source)
        print("  identifiers gone ", rate(hit for gone, _ in results for hit in gone))
        print("  notes that leak  ", rate(not all(gone) for gone, _ in results))
        print("  notes that lose a term", rate(is_harmed for _, is_harmed in results))
