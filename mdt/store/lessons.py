"""The lessons that stand. One that is retracted, disputed or erased has no row."""

from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Text, cast, delete, func, insert, select, true

from mdt.case.lesson import Lesson
from mdt.store.database import Database
from mdt.store.tables import lessons

BATCH = 500
KEY = (cast(lessons.c.serial, Text) + ":" + lessons.c.id).label("key")
"""Names a row for the index. A store restored from a backup gives its serials out again."""


def lesson_row(lesson: Lesson) -> dict[str, Any]:
    return {
        "id": lesson.id,
        "case_id": lesson.case_id,
        "scope": lesson.scope,
        "learned_at": lesson.learned.timestamp(),
        "body": lesson.model_dump_json(),
    }


@dataclass(frozen=True)
class Lessons:
    database: Database

    async def get(self, ids: Sequence[str]) -> list[Lesson]:
        """In the order asked for."""
        rows = await self.database.read(
            select(lessons.c.id, lessons.c.body).where(lessons.c.id.in_(ids))
        )
        bodies = {row.id: row.body for row in rows}
        return [Lesson.model_validate_json(bodies[id]) for id in ids if id in bodies]

    async def latest(
        self, scopes: Collection[str] | None, limit: int, since: datetime | None = None
    ) -> list[Lesson]:
        """Newest first. With no scopes given, from all of them."""
        query = select(lessons.c.body).where(_within(scopes))
        if since:
            query = query.where(lessons.c.learned_at >= since.timestamp())
        query = query.order_by(lessons.c.learned_at.desc(), lessons.c.serial.desc()).limit(limit)
        return [Lesson.model_validate_json(body) for (body,) in await self.database.read(query)]

    async def every(self) -> AsyncIterator[Lesson]:
        """In the order they were stored, without holding them all in memory."""
        async with self.database.connect() as sql:
            bodies = await sql.stream_scalars(select(lessons.c.body).order_by(lessons.c.serial))
            async for batch in bodies.partitions(BATCH):
                for body in batch:
                    yield Lesson.model_validate_json(body)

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
        """Only a lesson without a case: the others are retracted through their case's log."""
        imported = delete(lessons).where(lessons.c.id == id, lessons.c.case_id.is_(None))
        async with self.database.write() as sql:
            return (await sql.execute(imported)).rowcount > 0

    async def exist(self, scopes: Collection[str] | None) -> bool:
        return bool(
            await self.database.read(select(1).select_from(lessons).where(_within(scopes)).limit(1))
        )

    async def version(self) -> tuple[int, str] | None:
        """The count and the newest key, one of which moves with any change. None when empty."""
        count = select(func.count()).select_from(lessons).correlate(None).scalar_subquery()
        rows = await self.database.read(
            select(count, KEY).order_by(lessons.c.serial.desc()).limit(1)
        )
        return (rows[0][0], rows[0].key) if rows else None

    async def keys(self) -> set[str]:
        return {key for (key,) in await self.database.read(select(KEY))}

    async def by_key(self, keys: Sequence[str]) -> dict[str, Lesson]:
        """Those that still stand, in the order asked for."""
        serials = [int(key.partition(":")[0]) for key in keys]
        query = select(KEY, lessons.c.body).where(lessons.c.serial.in_(serials))
        bodies = {row.key: row.body for row in await self.database.read(query)}
        return {key: Lesson.model_validate_json(bodies[key]) for key in keys if key in bodies}


def _within(scopes: Collection[str] | None) -> ColumnElement[bool]:
    return true() if scopes is None else lessons.c.scope.in_(list(scopes))
