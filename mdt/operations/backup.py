"""A backup: one zip file of the store, as it was at one moment, and of the guidelines.

The indexes are left out, since they are rebuilt from those two.
"""

import os
import sqlite3
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from pydantic import AwareDatetime

from mdt.case.values import Problem, Value, now
from mdt.settings import Settings
from mdt.store.database import FORMATS, STORE, Database
from mdt.store.errors import StoreUnavailable
from mdt.store.sqlite import read_only

GUIDELINES = "guidelines/documents"
LABEL = "backup.json"
ON_POSTGRES = (
    "This site's cases are in Postgres, so use pg_dump and pg_restore, and copy the guidelines "
    "folder in MDT_DATA_DIR. docs/operations.md has the commands."
)


class Label(Value):
    made: AwareDatetime
    format: str
    cases: int
    lessons: int
    guidelines: int


@dataclass(frozen=True)
class Contents:
    format: str
    cases: int
    lessons: int


class NewerFormat(Problem):
    """The store is sound, as far as we can tell, but its format is not one that we know."""


def examine(file: Path) -> Contents:
    """Reads every page and counts the rows. Raises NewerFormat, or sqlite3.Error if damaged."""
    with read_only(file) as store:
        [format] = store.execute("SELECT max(version_num) FROM alembic_version").fetchone()
        if format not in FORMATS:
            raise NewerFormat(f"It was written by a newer mdt-assistant (format {format}).")
        if store.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("its pages are damaged")
        [cases] = store.execute("SELECT count(*) FROM cases WHERE length > 0").fetchone()
        [lessons] = store.execute("SELECT count(*) FROM lessons").fetchone()
    return Contents(format, cases, lessons)


def sqlite_folder(settings: Settings) -> Path:
    if settings.database_url:
        raise Problem(ON_POSTGRES)
    return settings.data_dir


async def back_up(folder: Path, target: Path) -> tuple[Path, Label]:
    """Writes a backup, whole or not at all. `target` is a new file, or a folder to make one in."""
    database = Database(folder / STORE)
    try:
        await database.confirm_whole()  # Or good backups would be rotated out by empty ones.
        if not (folder / STORE).is_file():
            raise Problem(f"There is no store in {folder} to back up. Check MDT_DATA_DIR.")
        if target.is_dir():
            target /= f"mdt-{now():%Y%m%dT%H%M%SZ}.zip"
        _refuse_to_overwrite(target)
        with TemporaryDirectory(prefix=".mdt-backup-", dir=target.parent) as scratch:
            draft = Path(scratch, "draft.zip")
            label = _write(folder, draft)
            _refuse_to_overwrite(target)
            draft.rename(target)
    except OSError as error:
        raise Problem(f"{folder} cannot be backed up to {target}: {error.strerror}.") from None
    except sqlite3.Error as error:
        raise Problem(f"{folder / STORE} cannot be backed up: {error}. Run mdt doctor.") from None
    except NewerFormat as newer:
        raise Problem(f"{folder / STORE} is not backed up. {newer} Use that version.") from None
    except StoreUnavailable as error:
        raise Problem(f"No backup was made. {error}") from None
    finally:
        await database.close()
    return target, label


def _refuse_to_overwrite(target: Path) -> None:
    if os.path.lexists(target):
        raise Problem(f"{target} exists already, and is left as it is. Choose another name.")


def _write(folder: Path, draft: Path) -> Label:
    made, copy = now(), draft.with_name(STORE)
    with read_only(folder / STORE) as store:
        # One read transaction, which holds up no writer. It copies rows, not free pages.
        store.execute("VACUUM INTO ?", [str(copy)])
    contents = examine(copy)
    draft.touch(mode=0o600)
    with draft.open("wb") as file:
        with ZipFile(file, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.write(copy, STORE)
            for document in _documents(folder):
                with suppress(FileNotFoundError):  # It was removed a moment ago.
                    archive.writestr(f"{GUIDELINES}/{document.name}", document.read_bytes())
            label = Label(made=made, guidelines=len(archive.namelist()) - 1, **vars(contents))
            archive.writestr(LABEL, label.model_dump_json())
        file.flush()
        os.fsync(file.fileno())
    return label


def _documents(folder: Path) -> list[Path]:
    """Returns the guidelines' files. Unlike `glob`, it fails on a folder that may not be read."""
    kept = folder / GUIDELINES
    return sorted(f for f in kept.iterdir() if f.suffix == ".json") if kept.exists() else []
