"""Finding the lessons that bear on a case."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import get_args

from mdt.case.lesson import Lesson, Table
from mdt.case.values import Deidentified, Place, Problem
from mdt.kb.embedding import Embedder
from mdt.kb.index import Entry, Hit, Index, fused
from mdt.store.lessons import Lessons

TABLES: tuple[Table, ...] = get_args(Table)
RECALLED = 5
SHORTLIST = 30
"""How many of the nearest lessons are fetched for the case, and for each of its diagnoses."""
MAX_DIAGNOSES = 5
CUTOFF = 0.75
"""The least similarity of a recalled lesson, from `benchmarks/recall/quality.py`."""
WARM_UP_TIMEOUT = 5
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
        """The five lessons most like the case, of those that pass the cut-off."""
        scopes = self.scopes(place)

        async def nearest() -> list[str]:
            hits = await self.ranked(question, summary, scopes)
            near = [hit.key for hit in hits if self._cutoff is None or hit.score >= self._cutoff]
            return near[:RECALLED]

        return await self._active(nearest, scopes)

    async def ranked(self, question: str, summary: str, scopes: Collection[str]) -> list[Hit]:
        """The nearest lessons, best first, each scored by the case or by one of its diagnoses."""
        diagnoses = _diagnoses(summary)[:MAX_DIAGNOSES]
        sought = [_described(question, summary), *diagnoses]
        alike, *named = await self._index.nearest(sought, self._tables, scopes, SHORTLIST)
        by_diagnosis = {hit.key: hit.score for hit in sorted(chain(*named))}
        by_case = {hit.key: hit.score for hit in alike}
        scores = {}
        for key, lesson in (await self._lessons.by_key(list(by_case | by_diagnosis))).items():
            case = by_case.get(key, 0) + _text_allowance(lesson, diagnoses)
            scores[key] = case, 1 if _names_any(lesson, diagnoses) else by_diagnosis.get(key, 0)
        # Among lessons with one diagnosis, the sum puts the most similar patient first.
        return [Hit(max(scores[k]), k) for k in sorted(scores, key=lambda k: -sum(scores[k]))]

    async def search(self, text: Deidentified, place: Place | None, limit: int) -> Sequence[Lesson]:
        """Finds lessons by meaning and by words together. With no place, in every scope."""
        scopes = self.scopes(place) if place else None

        async def best() -> list[str]:
            [near] = await self._index.nearest([text], self._tables, scopes, 4 * limit)
            worded = await self._index.matching(text, self._tables, scopes, 4 * limit)
            return fused(worded, [hit for hit in near if hit.score >= SEARCH_CUTOFF])[:limit]

        if not text.strip() or limit < 1:
            return []
        # A site's first lessons need not wait for the index to load, if it could rule none out.
        if not self._index.is_open:
            few = await self._lessons.latest(scopes, limit + 1)
            if len(few) <= limit and all(_has(lesson, text) for lesson in few):
                return few
        return await self._active(best, scopes)

    async def lessons(self, ids: Sequence[str]) -> Sequence[Lesson]:
        return await self._lessons.get(ids)

    async def warm_up(self) -> None:
        """Waits a few seconds at most for the index to load, so that the first search is quick."""
        with suppress(Problem, TimeoutError):
            async with asyncio.timeout(WARM_UP_TIMEOUT):
                await self.sync()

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
        """Returns the lessons that `find` names, and looks again if one was retracted meanwhile."""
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
        return [Entry(key, x.table, x.scope, meanings(x), _words(x)) for key, x in found.items()]


def meanings(lesson: Lesson) -> list[str]:
    """What a lesson is found by: its case, its confirmed answer and the leading diagnosis.

    That diagnosis counts even where it was wrong, since the next panel may think the same.
    """
    answer = lesson.answer.strip().partition("\n")[0]
    case = _described(lesson.question, lesson.summary)
    return list(dict.fromkeys(filter(None, [case, answer, *_diagnoses(lesson.summary)[:1]])))


def _described(question: str, summary: str) -> str:
    return f"{summary}\n{question}".strip()


def _diagnoses(summary: str) -> list[str]:
    """The differential, which follows a summary's line with semicolons between its names."""
    line, _, names = summary.strip().rpartition("\n")
    return [name.strip() for name in names.split(";") if name.strip()] if line else []


def _text_allowance(lesson: Lesson, diagnoses: Sequence[str]) -> float:
    """What is added to the similarity of two cases' texts: more, the less else there is to go by.

    Texts can be alike just for being written in one form, so they count for less than diagnoses.
    """
    if lesson.summary:
        return -0.05
    return 0.1 if diagnoses else 0.25


def _names_any(lesson: Lesson, diagnoses: Sequence[str]) -> bool:
    """Whether a lesson's answer, or an old one's takeaway, spells out one of the diagnoses.

    A name within a sentence of advice is too small a part of it to bring its vector near.
    """
    said = lesson.answer if lesson.summary else f"{lesson.answer}\n{lesson.takeaway}"
    return any(re.search(rf"\b{re.escape(name)}\b", said, re.IGNORECASE) for name in diagnoses)


def _has(lesson: Lesson, text: str) -> bool:
    """Whether the text has words, and the lesson has them all."""
    sought, held = (set(re.findall(r"\w+", x.casefold())) for x in (text, _words(lesson)))
    return bool(sought) and sought <= held


def _words(lesson: Lesson) -> str:
    mistake = lesson.mistake.model_dump().values() if lesson.mistake else ()
    return "\n".join([lesson.question, lesson.summary, lesson.answer, lesson.takeaway, *mistake])
