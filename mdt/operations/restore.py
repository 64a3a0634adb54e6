"""Going on after data is lost: from a backup, or with the store as it is."""

import os
import re
import secrets
import shutil
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

from filelock import FileLock, Timeout
from pydantic import SecretStr
from sqlalchemy import func, insert, select

from mdt.bot.terminal import TERMINAL
from mdt.case.values import Person, Problem, now
from mdt.operations.backup import GUIDELINES, LABEL, Label, NewerFormat, examine
from mdt.store.audit import Audit
from mdt.store.case_index import TOMBSTONE
from mdt.store.database import STORE, Database, open_database
from mdt.store.errors import StoreUnavailable
from mdt.store.log import Log
from mdt.store.postgres import Postgres
from mdt.store.site_state import LAST_ERASURE, SiteState
from mdt.store.sqlite import Sqlite
from mdt.store.tables import cases
from mdt.store.watermark import Mark, Watermark

MEMBER = re.compile(rf"{re.escape(STORE)}|{GUIDELINES}/\w+\.json")
DATA = (STORE, f"{STORE}-wal", f"{STORE}-shm", "guidelines", "lessons")
MAX_LABEL_BYTES = 10_000
MIN_GAP = 100
UNREADABLE = BadZipFile, KeyError, ValueError, EOFError, RuntimeError, zlib.error, sqlite3.Error


class KnownCase(NamedTuple):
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
    """Puts a backup in the folder. It is unpacked and checked before anything is touched."""
    try:
        with _locked(folder), TemporaryDirectory(prefix=".restoring-", dir=folder) as scratch:
            staged = Path(scratch)
            label = _unpack(backup, staged)
            if _present(folder) and not replace:
                raise Problem(
                    f"{folder} holds data already, and is left as it is. Add --replace to set "
                    "that data aside, or point MDT_DATA_DIR at an empty folder."
                )
            known, seen = _known(folder / STORE), Watermark(folder / Sqlite.watermark).read()
            erased, next_case = await _reconcile(staged, known, seen.case, label.made, by)
            return Restored(label, erased, next_case, _swap(staged, folder))
    except OSError as error:
        raise Problem(f"{backup} cannot be restored to {folder}: {error.strerror}.") from None


async def accept_store(folder: Path, url: SecretStr | None, by: str) -> int | None:
    """Goes on with a store that has lost data. Returns the next case's number, or None if whole."""
    async with open_database(folder, url, as_it_is=True) as database:
        try:
            await database.confirm_whole()
        except StoreUnavailable:
            with _locked(folder):
                last = database.watermark.read().case + MIN_GAP
                await SiteState(database).set(LAST_ERASURE, secrets.token_hex(8))  # For the index.
                return await _number_after(database, last, by, "accepted a store that lost data")
    return None


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keeps `mdt serve` out of the folder meanwhile. Raises Problem if the folder is in use."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if os.name == "posix" and os.geteuid() == 0 != folder.stat().st_uid:
        raise Problem(f"Run this as the owner of {folder}, who could not read root's files.")
    try:
        with FileLock(folder / "serve.lock", timeout=0):
            yield
    except Timeout:
        raise Problem(f"{folder} is in use. Stop `mdt serve` and any other command.") from None


def _unpack(backup: Path, staged: Path) -> Label:
    try:
        with ZipFile(backup) as archive, archive.open(LABEL) as file:
            label = Label.model_validate_json(file.read(MAX_LABEL_BYTES))
            members = [each for each in archive.infolist() if MEMBER.fullmatch(each.filename)]
            if len(members) != label.guidelines + 1:
                raise BadZipFile
            if (size := sum(each.file_size for each in members)) > shutil.disk_usage(staged).free:
                raise Problem(f"The backup needs {size / 1e6:,.0f} MB, and the disk has less free.")
            archive.extractall(staged, members)
        examine(staged / STORE)
    except NewerFormat as newer:
        raise Problem(f"{backup} is not restored. {newer} Upgrade to restore it.") from None
    except UNREADABLE:
        raise Problem(
            f"{backup} is damaged, or is not a file that `mdt backup` made. Nothing was changed."
        ) from None
    for path in staged.rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
    return label


def _known(file: Path) -> list[KnownCase]:
    """Returns the cases of the store being replaced, if it can be read. Refuses one in use."""
    if not (file.exists() and file.stat().st_size):
        return []
    try:
        with closing(sqlite3.connect(file, timeout=0)) as store:
            store.execute("PRAGMA locking_mode = EXCLUSIVE")  # Fails if any process has it open.
            rows = store.execute("SELECT id, opened_at, length = 0 FROM cases")
            return [KnownCase(*row) for row in rows]
    except sqlite3.Error as error:
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise Timeout(str(file)) from None
        return []


def _present(folder: Path) -> list[Path]:
    return [folder / name for name in DATA if (folder / name).exists()]


def _swap(staged: Path, folder: Path) -> Path | None:
    """Moves the old data aside and the new in. Being killed half way loses nothing."""
    aside = None
    if old := _present(folder):
        aside = Path(mkdtemp(prefix=f"replaced-{now():%Y%m%d}-", dir=folder))
        for path in old:
            path.rename(aside / path.name)
    for path in reversed(_present(staged)):
        path.rename(folder / path.name)
    (staged / Sqlite.watermark).replace(folder / Sqlite.watermark)
    return aside


async def _reconcile(
    folder: Path, known: Sequence[KnownCase], last_seen: int, made: datetime, by: str
) -> tuple[list[int], int]:
    """Erases again what has been erased since the backup, and skips the numbers given out since.

    If the whole folder was lost, the last number is unknown, so we allow for a case a minute.
    Returns what it erased, and the next number.
    """
    async with open_database(folder) as database:
        rows = await database.read(select(cases.c.id, cases.c.opened_at, cases.c.length))
        present = {(id, opened_at) for id, opened_at, length in rows if length}
        erased = [case.id for case in known if case.erased and case[:2] in present]
        for case_id in erased:
            await Log(database).erase(case_id, Person(id=by, name=by))

        minutes = max((now() - made) // timedelta(minutes=1), 0)
        allowed = max((row.id for row in rows), default=0) + MIN_GAP + minutes
        last = max([allowed, last_seen, *(case.id for case in known)])
        why = f"restored the backup of {made:%Y-%m-%d %H:%M} UTC"
        next_case = await _number_after(database, last, by, why)
        await database.scrub()
    return erased, next_case


async def _number_after(database: Database, last: int, by: str, why: str) -> int:
    """Makes case numbers go on after `last`, by a tombstone, and returns the next one.

    The threads of lost cases are still in the chat, and their buttons name a case by its number.
    Were that number used again, Sign would act on another patient.
    """
    at = now().timestamp()
    opened = {"opened_by": by, "opened_at": at, "updated_at": at, **dict(TERMINAL)}
    blank = {**TOMBSTONE, "protocol": "mdt", "rounds": 0, "to_show": False}
    await Audit(database).note(by, why)
    async with database.write() as sql:
        last = max(last, (await Mark.of(sql)).case + 1)
        if isinstance(database.engine, Postgres):
            numbers = func.pg_get_serial_sequence(cases.name, cases.c.id.name)
            skip = func.setval(numbers, func.greatest(last, func.nextval(numbers)))
            last = (await sql.execute(select(skip))).scalar_one()
        await sql.execute(insert(cases), {"id": last, **opened, **blank})
        mark = await Mark.of(sql)
    with database.naming_failures(writing=True):
        database.watermark.set(mark)
    return last + 1
