"""Clearing this machine's files of erased cases, wherever and whenever they were erased."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path

from mdt.kb.memory import Memory
from mdt.store.database import Database
from mdt.store.site_state import LAST_ERASURE, SiteState


@dataclass(frozen=True)
class Purge:
    database: Database
    memory: Memory
    note: Path
    """Holds the last erasure that was seen through, so one that is cut short is done again."""
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held through a run of erasures, it makes one purge do for them all."""

    async def catch_up(self) -> None:
        async with self.turn:
            erasure = await SiteState(self.database).get(LAST_ERASURE)
            if erasure and not (self.note.exists() and self.note.read_text() == erasure):
                await self.memory.purge()
                if await self.database.scrub():
                    self.note.write_text(erasure)
