"""Keeps each reply that a run has paid for, so that none is asked for twice."""

import hashlib
import json
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic_core import to_jsonable_python

from mdt.case.outputs import Abstention
from mdt.case.values import Problem, Usage, Value
from mdt.evaluation.harness.outcomes import Outcome, Trial
from mdt.llm.call import Call, Completed, R
from mdt.llm.models import Models

V = TypeVar("V", bound=Value)
EXAMINERS = ("gatekeeper", "judge")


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
    """Opens the folder's journal, and locks out any second run, which would change its lessons."""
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


class SavedReply(Value):
    said: dict[str, Any]
    abstained: bool
    model: str
    use: Usage
    took: float
    ended: float
    """Seconds into the trial that paid for it."""


class Meter:
    """The model as one trial sees it: it counts every call, and replays those in the journal.

    `scope` names the question and not the arm, so arms share the calls they have in common.
    """

    def __init__(self, models: Models, journal: Journal, scope: str) -> None:
        self._models, self._journal, self._scope = models, journal, scope
        self._asked: Counter[str] = Counter()
        self._use: dict[str, Usage] = {}
        self._clock = 0.0
        self._doubtful = False
        self.outage: Abstention | None = None
        self.paid = Usage()

    async def start(self) -> None:
        """Does nothing: a model is loaded only when a call is not in the journal."""

    async def ask(self, call: Call[R]) -> Completed[R]:
        asked = digest(
            self._scope,
            *(call.role, call.rules, call.prompt, call.reply.__name__, call.varied),
            *(dict(call.choices), sorted(call.omit)),
        )
        self._asked[asked] += 1  # Samples of one prompt each get a reply of their own.
        key = digest(asked, self._asked[asked])
        if not (saved := self._journal.get(key, SavedReply)):
            if self.outage:  # What followed would rest on a gap, and be asked again anyway.
                return Completed(self.outage, "", Usage())
            saved = await self._call(call, key)
        if call.role not in EXAMINERS:
            self._use[saved.model] = self._use.get(saved.model, Usage()) + saved.use
            # A replay is timed as the call was, but not made to wait for another arm's steps.
            self._clock = max(self._clock, min(saved.ended, self._clock + saved.took))
        if saved.abstained:
            return Completed(Abstention.model_validate(saved.said), saved.model, saved.use)
        return Completed(call.reply.model_validate(saved.said), saved.model, saved.use)

    def trial(self, outcome: Outcome) -> Trial:
        return Trial(
            **dict(outcome) | ({"failure": self.outage.reason} if self.outage else {}),
            use=self._use,
            seconds=round(self._clock, 3),
            unfinished=bool(self.outage) or self._doubtful,
        )

    async def _call(self, call: Call[Value], key: str) -> SavedReply:
        """Makes the call and journals its reply, unless it was the endpoint that failed."""
        await self._models.start()
        clock, began = self._clock, time.monotonic()
        done = await self._models.ask(call)
        took = time.monotonic() - began
        self.paid += done.use
        fault = done.result if isinstance(done.result, Abstention) else None
        saved = SavedReply(
            said=done.result.model_dump(),
            abstained=bool(fault),
            model=done.model,
            use=done.use,
            took=took,
            ended=clock + took,
        )
        if fault and fault.cause in ("unreachable", "rejected"):
            self.outage = fault
        elif fault and fault.cause == "malformed" and not done.use.tokens:
            self._doubtful = True  # A proxy's error page, unless the endpoint never counts tokens.
        else:
            self._journal.put(key, saved)
        return saved
