"""The lessons that stand. One that is retracted, disputed or erased has no row."""

from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Text, cast, delete, func, insert, select, true

from mdt.case.lesson import Lesson
from mdt.case.values import Problem
from mdt.store.database import Database
from mdt.store.tables import lessons

BATCH = 500
KEY = (cast(lessons.c.serial, Text) + ":" + lessons.c.id).label("key")
"""Names a row for the index. A store restored from a backup gives its serials out again."""
STORED = lessons.c.id, lessons.c.case_id, lessons.c.body


def lesson_row(lesson: Lesson) -> dict[str, Any]:
    return {
        "id": lesson.id,
        "case_id": lesson.case_id,
        "scope": lesson.scope,
        "learned_at": lesson.learned.timestamp(),
        "body": lesson.model_dump_json(),
    }


def read_lesson(id: str, case_id: int | None, body: str) -> Lesson:
    """Returns the lesson in a row of STORED. Raises Problem if it is damaged."""
    try:
        return Lesson.model_validate_json(body)
    except ValueError:
        command = f"mdt cases erase {case_id}" if case_id else f"mdt lessons retract {id}"
        raise Problem(
            f"Lesson {id} is damaged in the store. Restore a backup, or remove it with: {command}"
        ) from None


@dataclass(frozen=True)
class Lessons:
    database: Database

    async def get(self, ids: Sequence[str]) -> list[Lesson]:
        """Returns those of the lessons that exist, in the order asked for."""
        rows = await self.database.read(select(*STORED).where(lessons.c.id.in_(ids)))
        found = {row.id: read_lesson(*row) for row in rows}
        return [found[id] for id in ids if id in found]

    async def latest(
        self, scopes: Collection[str] | None, limit: int, since: datetime | None = None
    ) -> list[Lesson]:
        """Returns lessons, newest first. With no scopes given, they are from all of them."""
        query = select(*STORED).where(_within(scopes))
        if since:
            query = query.where(lessons.c.learned_at >= since.timestamp())
        query = query.order_by(lessons.c.learned_at.desc(), lessons.c.serial.desc()).limit(limit)
        return [read_lesson(*row) for row in await self.database.read(query)]

    async def every(self) -> AsyncIterator[Lesson]:
        """Yields the lessons in the order they were stored, without holding them all in memory."""
        async with self.database.connect() as sql:
            rows = await sql.stream(select(*STORED).order_by(lessons.c.serial))
            async for batch in rows.partitions(BATCH):
                for row in batch:
                    yield read_lesson(*row)

    async def add(self, new: Iterable[Lesson]) -> int:
        """Stores, all or none, those whose ids are not there yet, and says how many they were."""
        rows: dict[str, dict[str, Any]] = {}
        for lesson in new:
            rows.setdefault(lesson.id, lesson_row(lesson))
        ids = list(rows)
        async with self.database.write() as sql:
            for start in range(0, len(ids), BATCH):
                known = select(lessons.c.id).where(lessons.c.id.in_(ids[start : start + BATCH]))
                for id in await sql.scalars(known):
                    del rows[id]
            if rows:
                await sql.execute(insert(lessons), list(rows.values()))
        return len(rows)

    async def remove(self, id: str) -> bool:
        """Deletes a lesson that has no case. The others are retracted through their case's log."""
        imported = delete(lessons).where(lessons.c.id == id, lessons.c.case_id.is_(None))
        async with self.database.write() as sql:
            return (await sql.execute(imported)).rowcount > 0

    async def exist(self, scopes: Collection[str] | None) -> bool:
        return bool(
            await self.database.read(select(1).select_from(lessons).where(_within(scopes)).limit(1))
        )

    async def version(self) -> tuple[int, str] | None:
        """Returns the count and the newest key, one of which moves with any change."""
        count = select(func.count()).select_from(lessons).correlate(None).scalar_subquery()
        rows = await self.database.read(
            select(count, KEY).order_by(lessons.c.serial.desc()).limit(1)
        )
        return (rows[0][0], rows[0].key) if rows else None

    async def keys(self) -> set[str]:
        return {key for (key,) in await self.database.read(select(KEY))}

    async def by_key(self, keys: Sequence[str]) -> dict[str, Lesson]:
        """Returns those of the lessons that still exist, in the order asked for."""
        serials = [int(key.partition(":")[0]) for key in keys]
        rows = await self.database.read(select(KEY, *STORED).where(lessons.c.serial.in_(serials)))
        found = {key: read_lesson(*row) for key, *row in rows}
        return {key: found[key] for key in keys if key in found}


def _within(scopes: Collection[str] | None) -> ColumnElement[bool]:
    return true() if scopes is None else lessons.c.scope.in_(list(scopes))
