"""Tables in LanceDB. Slow to import, and safe only under the lock that `Index` holds."""

import asyncio
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import accumulate
from pathlib import Path
from typing import Any

import lancedb
import pyarrow as pa
from lancedb.index import FTS, Bitmap, IvfSq

from mdt.kb.embedding import Vectors
from mdt.kb.index import Entry, Hit

EXACT_ROWS = 2000
"""Up to this many rows, a table has no vector index and is searched exactly."""
UNTIDY_VERSIONS = 20
UNTIDY_ROWS = 200
AT_ONCE = timedelta(milliseconds=1)
"""Nobody reads an old version, thanks to the lock. LanceDB warns if this is zero."""
PARTITIONS = 8
PROBES = 1024
"""More than there are partitions, though LanceDB splits them as a table grows."""
CANDIDATES = 2
"""For each row asked for, how many are ranked again by their full vectors."""


@dataclass
class Table:
    folder: Path
    lance: lancedb.AsyncTable

    @classmethod
    async def open(cls, folder: Path, name: str, dimensions: int) -> "Table":
        database = await lancedb.connect_async(folder)
        if (folder / f"{name}.lance").exists():
            return cls(folder, await database.open_table(name))
        texts = [(column, pa.string()) for column in ("key", "scope", "words")]
        schema = pa.schema([*texts, ("vector", pa.list_(pa.list_(pa.float32(), dimensions)))])
        return cls(folder, await database.create_table(name, schema=schema))

    async def keys(self) -> set[str]:
        return set((await self.lance.query().select(["key"]).to_arrow())["key"].to_pylist())

    async def add(self, entries: Sequence[Entry], vectors: Vectors) -> None:
        """Adds a row for each entry, with the vectors of its meanings."""
        starts = [0, *accumulate(len(entry.meanings) for entry in entries)]
        each = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        columns = {
            "key": [entry.key for entry in entries],
            "scope": [entry.scope for entry in entries],
            "words": [entry.words for entry in entries],
            "vector": pa.ListArray.from_arrays(starts, each),
        }
        await self.lance.add(pa.table(columns))

    async def delete(self, keys: Collection[str]) -> None:
        if keys:
            await self.lance.delete(_among("key", keys))

    async def tidy(self) -> None:
        """Makes the indexes that are due. Rows that an index lacks are still found, but slowly."""
        rows = await self.lance.count_rows()
        made = {index.columns[0]: index.name for index in await self.lance.list_indices()}
        due: dict[str, Any] = {"words": FTS(), "scope": Bitmap()}
        if rows > EXACT_ROWS:
            due["vector"] = IvfSq(distance_type="cosine", num_partitions=PARTITIONS)
        for column in due.keys() - made.keys():
            await self.lance.create_index(column, config=due[column])
        stats = await self.lance.index_stats(made.get("words", "words_idx"))
        behind = stats.num_unindexed_rows if stats else 0
        versions = await self.lance.list_versions()  # type: ignore[no-untyped-call]
        if behind > UNTIDY_ROWS or len(versions) > UNTIDY_VERSIONS:
            await self.lance.optimize(cleanup_older_than=AT_ONCE, delete_unverified=True)

    async def rewrite(self) -> None:
        """Puts a copy of the live rows in the table's place, which then has to be opened again.

        Deleting only hides a row: its text and its tokens stay in files that compaction may keep.
        """
        staging, files = self.folder / "staging.lance", self.folder / f"{self.lance.name}.lance"
        if staging.exists():
            await asyncio.to_thread(shutil.rmtree, staging)
        dimensions = (await self.lance.schema()).field("vector").type.value_type.list_size
        copy = await Table.open(self.folder, staging.stem, dimensions)
        async for batch in await self.lance.query().to_batches(max_batch_length=10_000):
            await copy.lance.add(batch)
        await asyncio.to_thread(shutil.rmtree, files)
        staging.rename(files)

    async def nearest(
        self, vector: Vectors, scopes: Collection[str] | None, limit: int
    ) -> list[Hit]:
        """The nearest rows, each scored by the cosine similarity of its nearest vector."""
        query = self.lance.vector_search(vector).distance_type("cosine").limit(limit)
        # Every partition is probed, so a small scope is searched as well as a large one.
        query = query.nprobes(PROBES).refine_factor(CANDIDATES)
        if scopes is not None:
            query = query.where(_among("scope", scopes))
        rows = await query.select(["key", "_distance"]).to_list()
        return [Hit(1 - row["_distance"], row["key"]) for row in rows]

    async def matching(self, words: str, scopes: Collection[str] | None, limit: int) -> list[Hit]:
        # Quotation marks would ask for a phrase, which the index cannot answer.
        query = self.lance.query().nearest_to_text(words.replace('"', " ")).limit(limit)
        if scopes is not None:
            query = query.where(_among("scope", scopes))
        rows = await query.select(["key", "_score"]).to_list()
        return [Hit(row["_score"], row["key"]) for row in rows]


def _among(column: str, values: Collection[str]) -> str:
    quoted = ("'" + value.replace("'", "''") + "'" for value in values)
    return f"{column} IN ({', '.join(quoted)})"
