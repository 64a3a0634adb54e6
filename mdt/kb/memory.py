"""Finding the lessons that bear on a case."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from mdt.case.lesson import Lesson, Table
from mdt.case.values import Deidentified, Place
from mdt.kb.embedding import Embedder
from mdt.kb.entries import Entry, fused
from mdt.kb.index import Index
from mdt.kb.rerank import ranked
from mdt.store.lessons import Lessons

TABLES: tuple[Table, ...] = get_args(Table)
RECALLED = 5
SHORTLIST = 20
"""How many of the nearest by meaning are ranked again by likeness."""
CUTOFF = 0.36
"""The least likeness of a recalled lesson, from `benchmarks/recall/quality.py`."""
SEARCH_CUTOFF = 0.2
"""A few typed words are further from a lesson than a whole case is."""


class Memory:
    def __init__(
        self,
        lessons: Lessons,
        folder: Path,
        embedder: Embedder,
        groups: Mapping[str, Sequence[str]] = {},
        demo: bool = False,
        cutoff: float | None = CUTOFF,
        tables: Collection[Table] = TABLES,
    ) -> None:
        self._lessons = lessons
        self._index = Index(folder, TABLES, embedder, _ActiveLessons(lessons))
        self._groups, self._demo, self._cutoff, self._tables = groups, demo, cutoff, tables

    def scopes(self, place: Place) -> list[str]:
        """The scopes whose lessons serve a channel."""
        grouped = (group for group in self._groups.values() if str(place) in group)
        scopes = sorted({str(place)}.union(*grouped))
        return scopes + [f"demo/{scope}" for scope in scopes if self._demo]

    async def recall(
        self, question: Deidentified, place: Place, summary: str = ""
    ) -> Sequence[Lesson]:
        scopes = self.scopes(place)

        async def nearest() -> list[str]:
            near = await self._index.nearest(question, self._tables, scopes, SHORTLIST)
            found = await self._lessons.by_key([hit.key for hit in near])
            cases = [(hit, found[hit.key].question) for hit in near if hit.key in found]
            hits = (await asyncio.to_thread(ranked, question, cases))[:RECALLED]
            return [hit.key for hit in hits if self._cutoff is None or hit.score >= self._cutoff]

        return await self._active(nearest, scopes)

    async def search(self, text: Deidentified, place: Place | None, limit: int) -> Sequence[Lesson]:
        """By meaning and by words together. With no place, in every scope."""
        scopes = self.scopes(place) if place else None

        async def best() -> list[str]:
            near = await self._index.nearest(text, self._tables, scopes, 4 * limit)
            worded = await self._index.matching(text, self._tables, scopes, 4 * limit)
            return fused(worded, [hit for hit in near if hit.score >= SEARCH_CUTOFF])[:limit]

        return await self._active(best, scopes) if text.strip() and limit > 0 else []

    async def lessons(self, ids: Sequence[str]) -> Sequence[Lesson]:
        return await self._lessons.get(ids)

    async def sync(self) -> None:
        """Catches the index up with SQL."""
        await self._index.sync()

    async def reindex(self) -> int:
        """Embeds every lesson again, and says how many there are."""
        return await self._index.rebuild()

    async def purge(self) -> None:
        """Clears what deleted lessons have left in the index's files."""
        await self._index.purge()

    async def _active(
        self, find: Callable[[], Awaitable[list[str]]], scopes: Collection[str] | None
    ) -> list[Lesson]:
        """Looks again if a lesson was retracted meanwhile, so the next best takes its place."""
        while await self._lessons.exist(scopes):
            keys = await find()
            found = await self._lessons.by_key(keys)
            if len(found) == len(set(keys)):
                return list(found.values())
        return []


@dataclass(frozen=True)
class _ActiveLessons:
    lessons: Lessons

    async def version(self) -> Hashable | None:
        return await self.lessons.version()

    async def keys(self) -> set[str]:
        return await self.lessons.keys()

    async def entries(self, keys: Sequence[str]) -> list[Entry]:
        found = await self.lessons.by_key(keys)
        return [Entry(key, x.table, x.scope, x.question, _words(x)) for key, x in found.items()]


def _words(lesson: Lesson) -> str:
    mistake = lesson.mistake.model_dump().values() if lesson.mistake else ()
    return "\n".join([lesson.question, lesson.answer, lesson.takeaway, *mistake])
