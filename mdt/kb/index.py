"""An index that follows a store, and is rebuilt from it whenever it cannot be trusted."""

import asyncio
import logging
import os
import secrets
import shutil
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Hashable, Sequence
from importlib import import_module
from itertools import chain
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from sqlalchemy.exc import SQLAlchemyError

from mdt.case.values import Problem, Value
from mdt.kb.embedding import Embedder

if TYPE_CHECKING:
    from mdt.kb.tables import Table

logger = logging.getLogger(__name__)
T = TypeVar("T")

PROBE = "Fever and a stiff neck."
LAYOUT = 2
"""Raised whenever the same entries would be indexed differently, so that indexes are rebuilt."""
BATCH = 500
LOCK_TIMEOUT = 60
"""Seconds that a search waits for a rebuild, which carries on without it."""
FUSION = 60
"""The constant of reciprocal rank fusion (Cormack, Clarke and Büttcher, SIGIR 2009)."""


class Entry(NamedTuple):
    """Each of `meanings` gets a vector, and `words` are searched. A key never changes its entry."""

    key: str
    table: str
    scope: str
    meanings: Sequence[str]
    words: str


class Hit(NamedTuple):
    score: float
    key: str


class IndexedStore(Protocol):
    """The store that an index follows."""

    async def version(self) -> Hashable | None:
        """A cheap value that changes whenever the keys do, or None when there are no keys."""

    async def keys(self) -> set[str]: ...

    async def entries(self, keys: Sequence[str]) -> list[Entry]:
        """The entries for those of the keys that are still stored."""


Search = Callable[["Table"], Awaitable[list[Hit]]]


class Label(Value):
    """Says what made the vectors. A new `edition` has other processes open the tables again."""

    embedder: str
    probe: list[float]
    edition: str = ""
    layout: int = 1

    def matches(self, other: "Label") -> bool:
        """Whether their vectors can be compared. PROBE's shows a new model under an old name."""
        if self.layout != other.layout:
            return False
        if (self.embedder, len(self.probe)) != (other.embedder, len(other.probe)):
            return False
        return sum(a * b for a, b in zip(self.probe, other.probe, strict=True)) > 0.99

    @classmethod
    def read(cls, file: Path) -> "Label | None":
        try:
            return cls.model_validate_json(file.read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def write(self, file: Path) -> "Label":
        """Writes a new edition, and returns it."""
        label = self.model_copy(update={"edition": secrets.token_hex(8)})
        draft = file.with_suffix(".new")
        draft.write_text(label.model_dump_json(), encoding="utf-8")
        draft.replace(file)
        return label


class Index:
    def __init__(
        self, folder: Path, names: Collection[str], embedder: Embedder, store: IndexedStore
    ) -> None:
        self._folder, self._names, self._embedder, self._store = folder, names, embedder, store
        self._label_file = folder / "index.json"
        self._tables: dict[str, Table] = {}
        self._label: Label | None = None
        self._version: Hashable | None = None
        self._lock = asyncio.Lock()

    @property
    def is_open(self) -> bool:
        return self._version is not None

    async def sync(self) -> None:
        await self._locked(self._catch_up)

    async def rebuild(self) -> int:
        async def afresh() -> int:
            if await self._store.version() is not None:
                await self._embedder.embed([PROBE])  # Keep the old one if no new one can be made.
            await self._wipe()
            await self._catch_up()
            return sum([await table.lance.count_rows() for table in self._tables.values()])

        return await self._locked(afresh)

    async def purge(self) -> None:
        """Leaves no trace of what the store no longer has. It needs no embedder."""
        await self._locked(self._purge)

    async def nearest(
        self,
        texts: Sequence[str],
        names: Collection[str],
        scopes: Collection[str] | None,
        limit: int,
    ) -> list[list[Hit]]:
        """For each text, the nearest entries, each scored by the cosine of its nearest meaning."""
        vectors = await self._embedder.embed(texts)
        searches = [methodcaller("nearest", vector, scopes, limit) for vector in vectors]
        return await self._find(names, limit, searches)

    async def matching(
        self, text: str, names: Collection[str], scopes: Collection[str] | None, limit: int
    ) -> list[Hit]:
        """The entries that share most words with the text, scored by BM25."""
        [hits] = await self._find(names, limit, [lambda table: table.matching(text, scopes, limit)])
        return hits

    async def _find(
        self, names: Collection[str], limit: int, searches: Sequence[Search]
    ) -> list[list[Hit]]:
        """Each search's hits in the named tables, best first."""

        async def best(search: Search) -> list[Hit]:
            found = await asyncio.gather(
                *(search(t) for n, t in self._tables.items() if n in names)
            )
            return sorted(chain(*found), reverse=True)[:limit]

        async def search_all() -> list[list[Hit]]:
            await self._catch_up()
            return [await best(search) for search in searches]

        try:
            async with asyncio.timeout(LOCK_TIMEOUT):
                return await self._locked(search_all)
        except TimeoutError:
            raise Problem("The index is still being built. Try again in a while.") from None

    async def _locked(self, work: Callable[[], Awaitable[T]]) -> T:
        """Does the work under the index's lock, and to its end even if the caller is cancelled."""

        async def locked() -> T:
            from filelock import AsyncFileLock

            try:
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
                async with self._lock, AsyncFileLock(self._folder / "index.lock", mode=0o600):
                    return await self._rebuilding_if_damaged(work)
            except Problem:
                raise
            except Exception as error:
                raise Problem(
                    f"The index in {self._folder} cannot be used ({type(error).__name__}). "
                    "Check that the folder can be written to and that the disk has room."
                ) from error

        return await asyncio.shield(locked())

    async def _rebuilding_if_damaged(self, work: Callable[[], Awaitable[T]]) -> T:
        try:
            return await work()
        except (Problem, SQLAlchemyError, ImportError):
            raise
        except Exception as error:  # LanceDB has no class of error for a damaged file.
            logger.warning("rebuilding the index in %s: %s", self._folder, type(error).__name__)
            await self._wipe()
            return await work()

    async def _catch_up(self) -> None:
        version, label = await self._store.version(), Label.read(self._label_file)
        if version is None:
            await self._wipe()
            return
        if (version, label) == (self._version, self._label):
            return
        self._version = None
        [probe] = await self._embedder.embed([PROBE])
        ours = Label(embedder=self._embedder.name, probe=probe.tolist(), layout=LAYOUT)
        if not (label and label.matches(ours)):
            await self._wipe()
            label = self._relabel(ours)
        await self._open(label)
        missing = sorted(await self._drop_removed(label))
        if missing:
            self._relabel(label)
        for start in range(0, len(missing), BATCH):
            await self._add(missing[start : start + BATCH])
        for table in self._tables.values():
            await table.tidy()
        self._version = version

    async def _open(self, label: Label) -> None:
        if label != self._label or not self._tables:
            os.environ.setdefault("LANCEDB_LOG", "error")  # It warns of each partition it splits.
            opener = (await asyncio.to_thread(import_module, "mdt.kb.tables")).Table.open
            self._tables = {n: await opener(self._folder, n, len(label.probe)) for n in self._names}
            self._label = label

    async def _drop_removed(self, label: Label) -> set[str]:
        """Returns the keys that the index lacks."""
        missing = await self._store.keys()
        for table in self._tables.values():
            held = await table.keys()
            if removed := held - missing:
                self._relabel(label)
                await table.delete(removed)
            missing = missing - held
        return missing

    async def _add(self, keys: Sequence[str]) -> None:
        entries = await self._store.entries(keys)
        for name, table in self._tables.items():
            if its := [entry for entry in entries if entry.table == name]:
                texts = [meaning for entry in its for meaning in entry.meanings]
                await table.add(its, await self._embedder.embed(texts))

    async def _purge(self) -> None:
        if not (label := Label.read(self._label_file)) or await self._store.version() is None:
            await self._wipe()
            return
        self._version = None
        await self._open(label)
        await self._drop_removed(label)
        self._relabel(label)
        tables, self._tables = self._tables, {}
        for table in tables.values():
            await table.rewrite()

    async def _wipe(self) -> None:
        self._tables, self._label, self._version = {}, None, None
        self._label_file.unlink(missing_ok=True)
        for name in [*self._names, "staging"]:
            if (files := self._folder / f"{name}.lance").exists():
                await asyncio.to_thread(shutil.rmtree, files)

    def _relabel(self, label: Label) -> Label:
        self._label = label.write(self._label_file)
        return self._label


def fused(*rankings: Sequence[Hit]) -> list[str]:
    """The keys of several rankings as one, best first."""
    scores: dict[str, float] = defaultdict(float)
    for ranking in rankings:
        for rank, hit in enumerate(ranking, 1):
            scores[hit.key] += 1 / (FUSION + rank)
    return sorted(scores, key=scores.__getitem__, reverse=True)
