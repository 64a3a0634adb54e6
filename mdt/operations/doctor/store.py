"""Checks of the store, of the room on its disk, and of who else can read the site's files."""

import asyncio
import os
import re
import shlex
import shutil
import sqlite3
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from pydantic import SecretStr
from sqlalchemy import Connection, text

from mdt.case.values import Problem
from mdt.kb.documents import Documents
from mdt.operations.backup import GUIDELINES, NewerFormat, examine
from mdt.operations.doctor.check import Check
from mdt.settings import Settings
from mdt.store.database import FORMATS, STORE, Database
from mdt.store.errors import CaseDamaged, StoreUnavailable
from mdt.store.lessons import read_lesson
from mdt.store.reader import read_case
from mdt.store.site_state import LAST_ERASURE, LAST_SCRUB, SiteState
from mdt.store.sqlite import peek_at_format, read_only

LITTLE_SPACE, NO_SPACE = 10**9, 5 * 10**7
SECRET = re.compile(r"^[^#\n]*(api_key|_token|_secret|database_url)\"?\s*=", re.MULTILINE)
MAY_CREATE = text("SELECT has_schema_privilege(current_schema(), 'CREATE')")
EVENTS = (
    "SELECT id, length, body FROM cases LEFT JOIN events ON case_id = id WHERE length > 0"
    " ORDER BY id, position"
)
LESSONS = "SELECT id, case_id, body FROM lessons"
MAX_NAMED = 20
Rows = Iterable[Sequence[Any]]


async def checks(settings: Settings) -> AsyncIterator[Check]:
    folder = settings.data_dir.absolute()
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))  # noqa: PTH110
    if not (nearest.is_dir() and os.access(nearest, os.R_OK | os.W_OK | os.X_OK)):
        fix = "Run as the folder's owner, or set MDT_DATA_DIR to a folder that this user owns."
        yield Check("data folder", "fail", f"This user cannot keep data in {folder}.", fix)
        return
    yield _free_space(folder, shutil.disk_usage(nearest).free)
    if os.name == "posix":
        for check in [*_modes(folder), *_settings_file()] or [_private(folder)]:
            yield check
    yield await _store(folder / STORE, settings.database_url)
    if settings.database_url and (folder / STORE).exists():
        detail = f"{folder / STORE} is not in use, so erasing a case does not reach it."
        yield Check("store", "warn", detail, "Run mdt move-to-postgres, and then delete it.")
    if documents := await asyncio.to_thread(Documents(folder / GUIDELINES).documents):
        yield Check("guidelines", "ok", f"Documents that can be read: {len(documents)}.")


def _free_space(folder: Path, free: int) -> Check:
    detail = f"{folder} has {free / 1e9:,.2f} GB free."
    if free >= LITTLE_SPACE:
        return Check("data folder", "ok", detail)
    return Check("data folder", "fail" if free < NO_SPACE else "warn", detail, "Make room there.")


def _private(folder: Path) -> Check:
    return Check("file modes", "ok", f"No other user can read {folder}.")


def _modes(folder: Path) -> Iterator[Check]:
    if not folder.exists():
        return
    quoted, own = shlex.quote(str(folder)), folder.stat()
    inside = {path.name: path.lstat() for path in folder.iterdir() if path.name != "lost+found"}
    if strays := sorted(n for n, its in inside.items() if its.st_uid not in _owners(own.st_uid)):
        detail = f"Another user owns {', '.join(strays)} in {folder}."
        yield Check("file modes", "fail", detail, f"chown -R {own.st_uid} {quoted}")
    if own.st_mode & 0o077:
        # What is inside is closed as well, unless someone has opened it. Lock files are empty.
        bare = sorted(n for n, its in inside.items() if its.st_mode & 0o066 and its.st_size)
        fix = f"chmod -R go-rwx {quoted}"
        if bare or own.st_mode & 0o002:
            detail = f"Other users can read or change {', '.join(bare) or 'what is'} in {folder}."
            yield Check("file modes", "fail", detail, fix)
        else:
            yield Check("file modes", "warn", f"Other users can list {folder}.", fix)


def _owners(of_folder: int) -> set[int]:
    """Returns who may own the files. In a volume that root made, the bot's own user may too."""
    return {of_folder} if of_folder else {0, os.geteuid()}


def _settings_file() -> Iterator[Check]:
    file = Path(os.environ.get("MDT_CONFIG") or "mdt.toml").expanduser()
    if not file.is_file():
        return
    mode, quoted = file.stat().st_mode, shlex.quote(str(file))
    if mode & 0o002:
        detail = f"Any user can change {file}, and so where cases are sent."
        yield Check("file modes", "fail", detail, f"chmod o-rw {quoted}")
    elif mode & 0o004 and SECRET.search(file.read_text("utf-8-sig")):
        detail = f"{file} holds a secret, and any user can read it."
        yield Check("file modes", "fail", detail, f"chmod o-r {quoted}")


async def _store(file: Path, url: SecretStr | None) -> Check:
    database = Database(file, url)
    try:
        found = await _postgres(database) if url else await asyncio.to_thread(_sqlite, file)
        if found.status != "fail":
            await database.confirm_whole()
        return found
    except StoreUnavailable as error:
        return Check.of("store", error)
    finally:
        await database.close()


def _sqlite(file: Path) -> Check:
    if not (file.exists() and file.stat().st_size):
        return Check("store", "ok", f"There is none yet. The first case makes {file}.")
    if not os.access(file, os.R_OK | os.W_OK):
        return Check("store", "fail", f"This user cannot write to {file}.", "Run as its owner.")
    try:
        found = examine(file)
        with read_only(file) as store:
            if damage := _damage(store.execute(EVENTS), store.execute(LESSONS)):
                return damage
    except NewerFormat:
        return _of_format(peek_at_format(file), "")
    except sqlite3.Error as error:
        fix = "Restore the latest backup: mdt restore FILE --replace"
        return Check("store", "fail", f"{file} cannot be used: {error}.", fix)
    detail = f"{file} is sound. Cases: {found.cases}. Lessons: {found.lessons}."
    return _of_format(found.format, detail)


async def _postgres(database: Database) -> Check:
    def read_all(sql: Connection) -> Check | None:
        sql.execution_options(yield_per=100)
        return _damage(sql.execute(text(EVENTS)), sql.execute(text(LESSONS)))

    name, format = database.engine.name, await database.format()
    [(allowed,)] = await database.read(MAY_CREATE)
    if format in FORMATS:
        async with database.connect() as sql:
            if damage := await sql.run_sync(read_all):
                return damage
        state = SiteState(database)
        if await state.get(LAST_ERASURE) != await state.get(LAST_SCRUB):
            detail = f"{name} still holds the bytes of an erased case."
            fix = "mdt serve removes them within a day. If it does not, see its log."
            return Check("store", "warn", detail, fix)
    if not allowed and format != FORMATS[-1]:
        detail = f"{name} answers, but this user may not make tables there."
        return Check("store", "fail", detail, "Make this user the database's owner.")
    return _of_format(format or FORMATS[-1], f"{name} answers{'' if format else ', and is empty'}.")


def _damage(events: Rows, lessons: Rows) -> Check | None:
    """Reads every case and lesson, and names those that cannot be read."""
    damaged = []
    for (case_id, length), rows in groupby(events, itemgetter(0, 1)):
        try:
            read_case(case_id, length, (body for _, _, body in rows))
        except CaseDamaged:
            damaged.append(f"case {case_id}")
    for id, case_id, body in lessons:
        try:
            read_lesson(id, case_id, body)
        except Problem:
            damaged.append(f"the lesson of case {case_id}" if case_id else f"lesson {id}")
    if not damaged:
        return None
    more = f", and {len(damaged) - MAX_NAMED} more" if damaged[MAX_NAMED:] else ""
    detail = f"These are damaged and cannot be read: {', '.join(damaged[:MAX_NAMED])}{more}."
    fix = "Restore a backup, or remove each with mdt cases erase or mdt lessons retract."
    return Check("store", "fail", detail, fix)


def _of_format(format: str | None, if_current: str) -> Check:
    if format not in FORMATS:
        detail = f"It was written by a newer mdt-assistant (format {format})."
        return Check("store", "fail", detail, "Upgrade mdt-assistant.")
    if format != FORMATS[-1]:
        detail = f"Its format, {format}, becomes {FORMATS[-1]} when it is next opened."
        return Check("store", "warn", detail, "There is no way back, so make a backup first.")
    return Check("store", "ok", if_current)
