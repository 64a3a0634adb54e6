"""What SQLite and Postgres do differently: connecting, locking, and telling who is alive."""

from contextlib import AbstractAsyncContextManager
from typing import Protocol

from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine

SITE = 0
"""In place of a case's id: what belongs to the whole site."""


class Engine(Protocol):
    sql: AsyncEngine
    name: str
    """For messages, so it holds no password."""
    watermark: str
    """The name of this store's watermark in a data folder."""
    advice: str
    """What to do when it cannot be used."""
    silent: bool
    """Whether it has stopped answering, so that a query would only hang."""
    writers: int
    """How many of a process's background writes may be under way at once."""

    def write(self, case_id: int) -> AbstractAsyncContextManager[AsyncConnection]:
        """Opens a transaction that keeps out every other writer of the case, in any process."""

    async def lock_site(self, sql: AsyncConnection) -> None:
        """Widens a case's transaction to keep out the writers of the site too."""

    async def appear(self, process: int) -> None:
        """Takes a lock that lasts as long as this process does, however it ends."""

    async def alive(self, sql: AsyncConnection) -> set[int]:
        """Returns the processes that have appeared and not ended. On SQLite, ask in a write."""

    async def scrub(self) -> bool:
        """Removes the bytes of deleted rows. Returns False if it must be tried again later."""

    async def close(self) -> None: ...
