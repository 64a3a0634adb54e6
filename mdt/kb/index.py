"""An index that follows a store, and is rebuilt from it whenever it cannot be trusted."""

import asyncio
import logging
import os
import secrets
import shutil
from collections.abc import Awaitable, Callable, Collection, Hashable, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from sqlalchemy.exc import SQLAlchemyError

from mdt.case.values import Problem, Value
from mdt.kb.embedding import Embedder, Vectors
from mdt.kb.entries import Hit, IndexedStore

PROBE = "Fever and a stiff neck."


class Label(Value):
    """Says what made the vectors. A new `edition` has other processes open the tables again."""

    embedder: str
    probe: list[float]
    edition: str = ""

    def matches(self, other: "Label") -> bool:
        """An endpoint can serve another model under the same name; its vector for PROBE tells."""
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


if TYPE_CHECKING:
    from mdt.kb.tables import Table

logger = logging.getLogger(__name__)
T = TypeVar("T")

BATCH = 500
LOCK_TIMEOUT = 60
"""Seconds that a search waits for a rebuild, which carries on without it."""


class Index:
    def __init__(
        self, folder: Path, names: Collection[str], embedder: Embedder, truth: IndexedStore
    ) -> None:
        self._folder, self._names, self._embedder, self._store = folder, names, embedder, truth
        self._label_file = folder / "index.json"
        self._tables: dict[str, Table] = {}
        self._label: Label | None = None
        self._mark: Hashable | None = None
        self._turn = asyncio.Lock()

    async def sync(self) -> None:
        await self._alone(self._catch_up)

    async def rebuild(self) -> int:
        async def afresh() -> int:
            if await self._store.version() is not None:
                await self._embedder.embed([PROBE])  # Keep the old one if no new one can be made.
            await self._wipe()
            await self._catch_up()
            return sum([await table.lance.count_rows() for table in self._tables.values()])

        return await self._alone(afresh)

    async def purge(self) -> None:
        """Leaves no trace of what the store no longer has. It needs no embedder."""
        await self._alone(self._purge)

    async def nearest(
        self, text: str, names: Collection[str], scopes: Collection[str] | None, limit: int
    ) -> list[Hit]:
        """Scored by cosine similarity."""
        [vector] = await self._embedder.embed([text])
        return await self._find(names, limit, lambda table: table.nearest(vector, scopes, limit))

    async def matching(
        self, text: str, names: Collection[str], scopes: Collection[str] | None, limit: int
    ) -> list[Hit]:
        """Scored by BM25."""
        return await self._find(names, limit, lambda table: table.matching(text, scopes, limit))

    async def _find(
        self, names: Collection[str], limit: int, ask: Callable[["Table"], Awaitable[list[Hit]]]
    ) -> list[Hit]:
        async def best() -> list[Hit]:
            await self._catch_up()
            found = await asyncio.gather(*(ask(t) for n, t in self._tables.items() if n in names))
            return sorted((hit for hits in found for hit in hits), reverse=True)[:limit]

        try:
            async with asyncio.timeout(LOCK_TIMEOUT):
                return await self._alone(best)
        except TimeoutError:
            raise Problem("The index is still being built. Try again in a while.") from None

    async def _alone(self, work: Callable[[], Awaitable[T]]) -> T:
        """Work outlives a cancelled caller, or the lock would be freed in the middle of a write."""

        async def locked() -> T:
            from filelock import AsyncFileLock

            try:
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
                async with self._turn, AsyncFileLock(self._folder / "index.lock", mode=0o600):
                    return await self._mending(work)
            except Problem:
                raise
            except Exception as error:
                raise Problem(
                    f"The index in {self._folder} cannot be used ({type(error).__name__}). "
                    "Check that the folder can be written to and that the disk has room."
                ) from error

        return await asyncio.shield(locked())

    async def _mending(self, work: Callable[[], Awaitable[T]]) -> T:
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
        if (version, label) == (self._mark, self._label):
            return
        self._mark = None
        [probe] = await self._embedder.embed([PROBE])
        ours = Label(embedder=self._embedder.name, probe=probe.tolist())
        if not (label and label.matches(ours)):
            await self._wipe()
            label = self._relabel(ours)
        await self._open(label)
        missing = sorted(await self._drop_dead(label))
        if missing:
            self._relabel(label)
        for start in range(0, len(missing), BATCH):
            await self._add(missing[start : start + BATCH])
        for table in self._tables.values():
            await table.tidy()
        self._mark = version

    async def _open(self, label: Label) -> None:
        if label != self._label or not self._tables:
            os.environ.setdefault("LANCEDB_LOG", "error")  # It warns of each partition it splits.
            opener = (await asyncio.to_thread(import_module, "mdt.kb.tables")).Table.open
            self._tables = {n: await opener(self._folder, n, len(label.probe)) for n in self._names}
            self._label = label

    async def _drop_dead(self, label: Label) -> set[str]:
        """Returns the keys that the index lacks."""
        missing = await self._store.keys()
        for table in self._tables.values():
            held = await table.keys()
            if dead := held - missing:
                self._relabel(label)
                await table.delete(dead)
            missing = missing - held
        return missing

    async def _add(self, keys: Sequence[str]) -> None:
        entries = await self._store.entries(keys)
        for name, table in self._tables.items():
            if its := [entry for entry in entries if entry.table == name]:
                vectors: Vectors = await self._embedder.embed([entry.meaning for entry in its])
                await table.add(its, vectors)

    async def _purge(self) -> None:
        if not (label := Label.read(self._label_file)) or await self._store.version() is None:
            await self._wipe()
            return
        self._mark = None
        await self._open(label)
        await self._drop_dead(label)
        self._relabel(label)
        tables, self._tables = self._tables, {}
        for table in tables.values():
            await table.rewrite()

    async def _wipe(self) -> None:
        self._tables, self._label, self._mark = {}, None, None
        self._label_file.unlink(missing_ok=True)
        for name in [*self._names, "staging"]:
            if (files := self._folder / f"{name}.lance").exists():
                await asyncio.to_thread(shutil.rmtree, files)

    def _relabel(self, label: Label) -> Label:
        self._label = label.write(self._label_file)
        return self._label
