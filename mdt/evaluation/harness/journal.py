"""What a run has already paid for, filed under a digest of all that it depends on."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic_core import to_jsonable_python

from mdt.case.values import Problem, Value

V = TypeVar("V", bound=Value)


def digest(*parts: object) -> str:
    plain = to_jsonable_python(parts, bytes_mode="hex")
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()


class Journal:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def get(self, key: str, kind: type[V]) -> V | None:
        found = self._sql.execute("SELECT body FROM entries WHERE key = ?", [key]).fetchone()
        return kind.model_validate_json(found[0]) if found else None

    def put(self, key: str, entry: Value) -> None:
        self._sql.execute("REPLACE INTO entries VALUES (?, ?)", [key, entry.model_dump_json()])


@contextmanager
def open_journal(folder: Path) -> Iterator[Journal]:
    """Its lock keeps a second run out of the folder, where it would change the first's lessons."""
    file = folder / "journal.db"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch(mode=0o600)
    except OSError as error:
        raise Problem(f"{folder} cannot hold results: {error.strerror}. Set --out.") from None
    with closing(sqlite3.connect(file, timeout=0, isolation_level=None)) as connection:
        try:
            connection.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
                "PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, body TEXT NOT NULL)"
            )
        except sqlite3.DatabaseError as error:
            busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            why = "another run is using it" if busy else error
            raise Problem(f"{file} cannot be opened: {why}. Set --out to a new folder.") from None
        yield Journal(connection)
