"""Removing what erased cases have left in the database's files and this machine's index."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from mdt.kb.memory import Memory
from mdt.store.database import Database
from mdt.store.errors import StoreUnavailable
from mdt.store.site_state import LAST_ERASURE, LAST_SCRUB, SiteState

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Purge:
    database: Database
    memory: Memory
    marker: Path
    """Holds the last erasure that this machine's index was purged of."""
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Hold it through a run of erasures, so that they are all purged together."""

    async def catch_up(self) -> bool:
        """Finishes any process's erasure. Returns False if the database's part must wait."""
        async with self.lock:
            if not (erasure := await SiteState(self.database).get(LAST_ERASURE)):
                return True
            scrubbed = await self._scrub(erasure)
            if not (self.marker.exists() and self.marker.read_text() == erasure):
                await self.memory.purge()
                with suppress(OSError):  # On a full disk, it is merely done again.
                    self.marker.write_text(erasure)
            return scrubbed

    async def _scrub(self, erasure: str) -> bool:
        state = SiteState(self.database)
        try:
            if await state.get(LAST_SCRUB) != erasure:
                if not await self.database.scrub():
                    return False
                await state.set(LAST_SCRUB, erasure)
        except StoreUnavailable as error:
            logger.warning("an erased case's bytes are yet to be removed: %s", error)
            return False
        return True
