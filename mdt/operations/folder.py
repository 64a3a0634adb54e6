"""What a data folder holds, read without migrating it or changing a byte of it."""

import sqlite3
from dataclasses import dataclass
from pathlib import Path

from mdt.case.values import Problem
from mdt.store.database import FORMATS
from mdt.store.sqlite import read_only

GUIDELINES = "guidelines/documents"


@dataclass(frozen=True)
class Contents:
    format: str
    cases: int
    lessons: int


class Newer(Problem):
    """The store is sound, as far as we can tell, but its format is not one that we know."""


def examine(file: Path) -> Contents:
    """Reads every page, and counts what is there. Raises Newer, or sqlite3.Error if damaged."""
    with read_only(file) as store:
        [format] = store.execute("SELECT max(version_num) FROM alembic_version").fetchone()
        if format not in FORMATS:
            raise Newer(f"It was written by a newer mdt-assistant (format {format}).")
        if store.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("its pages are damaged")
        [cases] = store.execute("SELECT count(*) FROM cases WHERE length > 0").fetchone()
        [lessons] = store.execute("SELECT count(*) FROM lessons").fetchone()
    return Contents(format, cases, lessons)
