"""What has been sent to a thread, so that nothing is missed or sent twice."""

import asyncio
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlalchemy import ColumnElement, Delete, Row, Table, delete, exists, insert, select

from mdt.case.values import Place
from mdt.store.case_index import storable
from mdt.store.claims import Claims
from mdt.store.database import Database
from mdt.store.engine import SITE
from mdt.store.tables import cases, meetings, posts

REF_TIMEOUT = 1
"""Seconds that an unknown ref waits for the posts that are on their way."""


@dataclass(frozen=True)
class Sent:
    """What became of one post.

    - `sending` is written before a send, so finding it later means that the result is unknown.
    - `folded` went out inside another post, and shares its fate.
    - `gone` was removed or can never be sent; `stuck` could not be removed.
    - `told` is no post: it records that someone was told privately of a failure.
    """

    key: str
    state: Literal["sending", "sent", "folded", "gone", "stuck", "told"]
    at: float
    ref: str | None = None
    edition: str = ""
    marks: frozenset[str] = frozenset()
    """Checksums of the banners and buttons that it is known to show."""
    into: str = ""
    """The key of the post that it was folded into."""


def _columns(sent: Sent) -> dict[str, object]:
    """The `edition` column also holds the marks or, for a folded post, where it went."""
    edition = sent.into or " ".join([sent.edition, *sorted(sent.marks)])
    return {
        "key": sent.key,
        "state": sent.state,
        "at": sent.at,
        "ref": sent.ref,
        "edition": edition,
    }


def _sent(row: Row[*tuple[Any, ...]]) -> Sent:
    if row.state == "folded":
        return Sent(row.key, row.state, row.at, into=row.edition)
    edition, *marks = row.edition.split(" ")
    return Sent(row.key, row.state, row.at, row.ref, edition, frozenset(marks))


@dataclass(frozen=True)
class Posts:
    database: Database
    claims: Claims
    _on_their_way: dict[asyncio.Future[None], Place] = field(default_factory=dict)

    async def of(self, case_id: int, key: str | None = None) -> dict[str, Sent]:
        query = select(posts).where(posts.c.case_id == case_id)
        rows = await self.database.read(query.where(posts.c.key == key) if key else query)
        return {row.key: _sent(row) for row in rows}

    async def save(self, case_id: int, *sent: Sent, urgent: bool = False) -> None:
        """Stores all the rows or none.

        Raises ClaimLost, and so stops a send, if another `mdt serve` has taken over.
        """
        async with self.database.write(case_id, background=not urgent) as sql:
            if any(row.state == "sending" for row in sent):
                await self.claims.confirm(sql, SITE)
            await sql.execute(_deleting(case_id, [row.key for row in sent]))
            await sql.execute(insert(posts), [{"case_id": case_id} | _columns(row) for row in sent])

    async def forget(self, case_id: int, keys: Collection[str]) -> None:
        async with self.database.write(case_id) as sql:
            await sql.execute(_deleting(case_id, keys))

    async def any_in_doubt(self, case_id: int) -> bool:
        """Whether the thread may show a post whose ref is not known yet."""
        thread = storable(case_id) if case_id > 0 else -storable(-case_id)
        sending = posts.c.case_id == thread, posts.c.state == "sending"
        return bool(await self.database.read(select(posts.c.key).where(*sending).limit(1)))

    async def may_be_known(self, place: Place, ref: str, key: str) -> bool:
        """Whether a message that `find` misses is an announcement, or a `key` post is in doubt."""
        here = select(cases.c.id).where(in_place(cases, place))
        in_doubt = (posts.c.state == "sending") & posts.c.case_id.in_(here)
        for condition in (posts.c.ref == ref, in_doubt & (posts.c.key == key)):
            if await self.database.read(select(posts.c.key).where(condition).limit(1)):
                return True
        return False

    @contextmanager
    def on_its_way(self, place: Place) -> Iterator[None]:
        """People can see a post, and answer it, before we have been told its ref."""
        saved = asyncio.get_running_loop().create_future()
        self._on_their_way[saved] = place
        try:
            yield
        finally:
            del self._on_their_way[saved]
            saved.set_result(None)

    async def find(self, place: Place, ref: str) -> tuple[int, str] | None:
        """The case and the key of one of our own messages in a case's thread."""
        found = await self.find_any(place, ref)
        return found if found and found[0] > 0 else None

    async def find_any(self, place: Place, ref: str) -> tuple[int, str] | None:
        """As `find`, but it also finds a meeting's message, under the id of its thread."""
        unsaved = [saved for saved, where in self._on_their_way.items() if where == place]
        if (found := await self._find(place, ref)) or not unsaved:
            return found
        await asyncio.wait(unsaved, timeout=REF_TIMEOUT)
        return await self._find(place, ref)

    async def _find(self, place: Place, ref: str) -> tuple[int, str] | None:
        of_a_case = exists().where(cases.c.id == posts.c.case_id, in_place(cases, place))
        of_a_meeting = exists().where(meetings.c.id == -posts.c.case_id, in_place(meetings, place))
        query = select(posts.c.case_id, posts.c.key).where(
            posts.c.ref == ref, of_a_case | of_a_meeting
        )
        return next(((id, key) for id, key in await self.database.read(query)), None)


def in_place(table: Table, place: Place) -> ColumnElement[bool]:
    return (table.c.platform == place.platform) & (table.c.channel == place.channel)


def _deleting(case_id: int, keys: Collection[str]) -> Delete:
    return delete(posts).where(posts.c.case_id == case_id, posts.c.key.in_(keys))
