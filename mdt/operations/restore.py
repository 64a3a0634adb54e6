"""Putting a backup in place. It is unpacked and checked before anything else is touched."""

import os
import re
import shutil
import sqlite3
import zlib
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

from filelock import FileLock, Timeout
from sqlalchemy import insert, select

from mdt.bot.terminal import TERMINAL
from mdt.case.values import Person, Problem, now
from mdt.operations.backup import LABEL, Label
from mdt.operations.folder import GUIDELINES, STORE, Newer, examine
from mdt.store.audit import Audit
from mdt.store.case_index import TOMBSTONE
from mdt.store.database import open_database
from mdt.store.log import Log
from mdt.store.tables import cases

MEMBER = re.compile(rf"{re.escape(STORE)}|{GUIDELINES}/\w+\.json")
DATA = (STORE, f"{STORE}-wal", f"{STORE}-shm", "guidelines", "lessons")
LONGEST_LABEL = 10_000
UNREADABLE = BadZipFile, KeyError, ValueError, EOFError, RuntimeError, zlib.error, sqlite3.Error


class Known(NamedTuple):
    id: int
    opened_at: float
    erased: bool


@dataclass(frozen=True)
class Restored:
    label: Label
    erased_again: list[int]
    next_case: int
    set_aside: Path | None


async def restore(backup: Path, folder: Path, replace: bool, by: str) -> Restored:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.name == "posix" and os.geteuid() == 0 != folder.stat().st_uid:
            raise Problem(f"Run this as the owner of {folder}, who could not read root's files.")
        with (
            FileLock(folder / "serve.lock", timeout=0),
            TemporaryDirectory(prefix=".restoring-", dir=folder) as scratch,
        ):
            staged = Path(scratch)
            label = _unpack(backup, staged)
            if _present(folder) and not replace:
                raise Problem(
                    f"{folder} holds data already, and is left as it is. Add --replace to set "
                    "that data aside, or point MDT_DATA_DIR at an empty folder."
                )
            erased, next_case = await reconcile(staged, _known(folder / STORE), label.made, by)
            return Restored(label, erased, next_case, _swap(staged, folder))
    except Timeout:
        raise Problem(f"{folder} is in use. Stop `mdt serve` and any other command.") from None
    except OSError as error:
        raise Problem(f"{backup} cannot be restored to {folder}: {error.strerror}.") from None


def _unpack(backup: Path, staged: Path) -> Label:
    try:
        with ZipFile(backup) as archive, archive.open(LABEL) as file:
            label = Label.model_validate_json(file.read(LONGEST_LABEL))
            members = [each for each in archive.infolist() if MEMBER.fullmatch(each.filename)]
            if len(members) != label.guidelines + 1:
                raise BadZipFile
            if (size := sum(each.file_size for each in members)) > shutil.disk_usage(staged).free:
                raise Problem(f"The backup needs {size / 1e6:,.0f} MB, and the disk has less free.")
            archive.extractall(staged, members)
        examine(staged / STORE)
    except Newer as newer:
        raise Problem(f"{backup} is not restored. {newer} Upgrade to restore it.") from None
    except UNREADABLE:
        raise Problem(
            f"{backup} is damaged, or is not a file that `mdt backup` made. Nothing was changed."
        ) from None
    for path in staged.rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
    return label


def _known(file: Path) -> list[Known]:
    """The cases of the store that is being replaced, if it can be read. Refuses one in use."""
    if not file.exists():
        return []
    try:
        with closing(sqlite3.connect(file, timeout=0)) as store:
            store.execute("PRAGMA locking_mode = EXCLUSIVE")  # Fails if any process has it open.
            rows = store.execute("SELECT id, opened_at, length = 0 FROM cases")
            return [Known(*row) for row in rows]
    except sqlite3.Error as error:
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise Timeout(str(file)) from None
        return []


def _present(folder: Path) -> list[Path]:
    return [folder / name for name in DATA if (folder / name).exists()]


def _swap(staged: Path, folder: Path) -> Path | None:
    """Nothing is deleted, so being killed half way loses nothing."""
    aside = None
    if old := _present(folder):
        aside = Path(mkdtemp(prefix=f"replaced-{now():%Y%m%d}-", dir=folder))
        for path in old:
            path.rename(aside / path.name)
    for path in reversed(_present(staged)):
        path.rename(folder / path.name)
    return aside


LEAST_GAP = 100


async def reconcile(
    folder: Path, known: Sequence[Known], made: datetime, by: str
) -> tuple[list[int], int]:
    """Erases again what has been erased since, and skips the case numbers given out since.

    Threads of later cases are still in the chat, and their buttons name a case by its number.
    Were that number used again, Sign would act on another patient. With the store lost, we cannot
    know the last one, so we allow for a case a minute. Returns what it erased, and the next number.
    """
    async with open_database(folder) as database:
        rows = await database.read(select(cases.c.id, cases.c.opened_at, cases.c.length))
        standing = {(id, opened_at) for id, opened_at, length in rows if length}
        erased = [case.id for case in known if case.erased and case[:2] in standing]
        for case_id in erased:
            await Log(database).erase(case_id, Person(id=by, name=by))

        minutes = max((now() - made) // timedelta(minutes=1), 0)
        allowed = max((row.id for row in rows), default=0) + LEAST_GAP + minutes
        last = max([allowed, *(case.id for case in known)])
        async with database.write() as sql:
            await sql.execute(insert(cases), _marker(last, by))
        await Audit(database).note(by, f"restored the backup of {made:%Y-%m-%d %H:%M} UTC")
        await database.scrub()
    return erased, last + 1


def _marker(number: int, by: str) -> dict[str, object]:
    """A tombstone with nothing to do, from which the numbering goes on."""
    at = now().timestamp()
    opened = {"id": number, "opened_by": by, "opened_at": at, "updated_at": at, **dict(TERMINAL)}
    blank = {"protocol": "mdt", "rounds": 0, "to_advance": False, "to_show": False}
    return {**TOMBSTONE, **opened, **blank}
