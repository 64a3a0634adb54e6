"""What has been sent to a thread, so that nothing is missed or sent twice."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from sqlalchemy import delete, insert, select

from mdt.case.values import Place
from mdt.store.claims import Claims
from mdt.store.database import Database
from mdt.store.engine import SITE
from mdt.store.tables import cases, posts

REF_TIMEOUT = 1
"""Seconds that an unknown ref waits for the posts that are on their way."""


@dataclass(frozen=True)
class Sent:
    """`sending` is written before a send, so finding it later means that the result is unknown.

    `gone` is a post that was removed or can never be sent; `stuck`, one that we could not remove.
    """

    key: str
    state: Literal["sending", "sent", "gone", "stuck"]
    at: float
    ref: str | None = None
    edition: str = ""


@dataclass(frozen=True)
class Posts:
    database: Database
    claims: Claims
    _on_their_way: dict[asyncio.Future[None], Place] = field(default_factory=dict)

    async def of(self, case_id: int, key: str | None = None) -> dict[str, Sent]:
        columns = [posts.c[name] for name in Sent.__dataclass_fields__]
        query = select(*columns).where(posts.c.case_id == case_id)
        rows = await self.database.read(query.where(posts.c.key == key) if key else query)
        return {row.key: Sent(*row) for row in rows}

    async def save(self, case_id: int, sent: Sent, urgent: bool = False) -> None:
        """Raises ClaimLost, and so stops a send, if another `mdt serve` has taken over."""
        async with self.database.write(case_id, background=not urgent) as sql:
            if sent.state == "sending":
                await self.claims.confirm(sql, SITE)
            await sql.execute(
                delete(posts).where(posts.c.case_id == case_id, posts.c.key == sent.key)
            )
            await sql.execute(insert(posts), {"case_id": case_id, **vars(sent)})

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
        """The case and the key of one of our own messages."""
        unsaved = [saved for saved, where in self._on_their_way.items() if where == place]
        if (found := await self._find(place, ref)) or not unsaved:
            return found
        await asyncio.wait(unsaved, timeout=REF_TIMEOUT)
        return await self._find(place, ref)

    async def _find(self, place: Place, ref: str) -> tuple[int, str] | None:
        query = (
            select(posts.c.case_id, posts.c.key)
            .join(cases, cases.c.id == posts.c.case_id)
            .where(posts.c.ref == ref)
            .where(cases.c.platform == place.platform, cases.c.channel == place.channel)
        )
        return next(((id, key) for id, key in await self.database.read(query)), None)
