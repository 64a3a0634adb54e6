"""Reading a channel through Microsoft Graph, under the consent that a team's owner gave."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from mdt.bot.channel import Unavailable, Undeliverable
from mdt.bot.teams import Json
from mdt.bot.teams.directory import Directory

LAG_WAITS = (1, 3)
RATE_LIMIT_TRIES = 5


@dataclass
class History:
    """Raises Refused where the tenant keeps the bot from Graph."""

    directory: Directory
    _turns: dict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))
    _free_at: dict[str, float] = field(default_factory=dict)

    async def message(self, channel: str, thread: str, id: str) -> Json:
        """Returns one message of a thread, which may be its first."""
        path = await self._path(channel, None if id == thread else thread)
        return await self._get(channel, f"{path}/{id}")

    async def fresh_message(self, channel: str, thread: str, id: str) -> Json:
        """Returns a message that has just been delivered, waiting for Graph to have it too."""
        for wait in LAG_WAITS:
            try:
                return await self.message(channel, thread, id)
            except Undeliverable:
                await asyncio.sleep(wait)
        return await self.message(channel, thread, id)

    async def messages(self, channel: str, thread: str | None) -> AsyncIterator[Json]:
        """Yields a thread's replies or, with none named, the channel's posts, latest first."""
        following = f"{await self._path(channel, thread)}?$top=50"
        while following:
            page = await self._get(channel, following)
            for message in page["value"]:
                yield message
            following = page.get("@odata.nextLink", "")

    async def _get(self, channel: str, path: str) -> Json:
        """Calls Graph at the channel's pace. After a 429 it waits, and asks for the same page."""
        client, tries = self.directory.client, 0
        async with self._turns[channel]:
            while True:
                await asyncio.sleep(self._free_at.get(channel, 0) - time.monotonic())
                wait, tries = 1 / client.cloud.graph_pace, tries + 1
                try:
                    return await client.graph(path)
                except Unavailable as error:
                    wait = error.retry_after or wait
                    if not error.retry_after or tries == RATE_LIMIT_TRIES:
                        raise
                finally:
                    self._free_at[channel] = time.monotonic() + wait

    async def _path(self, channel: str, thread: str | None) -> str:
        posts = f"teams/{await self.directory.group(channel)}/channels/{channel}/messages"
        return f"{posts}/{thread}/replies" if thread else posts
