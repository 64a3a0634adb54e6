"""Sending to Teams and fetching from it, for the outbox."""

import asyncio
import json
import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import quote, urlencode

from mdt.bot.card import Card, note
from mdt.bot.channel import File, Unavailable, Undeliverable
from mdt.bot.post import STATUS
from mdt.bot.teams import Json
from mdt.bot.teams.activity import THREAD
from mdt.bot.teams.cards import ADAPTIVE, ROOM, message
from mdt.bot.teams.client import NOT_FOUND
from mdt.bot.teams.directory import Directory
from mdt.bot.teams.files import download
from mdt.bot.teams.history import History
from mdt.bot.teams.inbound import is_bot
from mdt.case.events import Upload
from mdt.case.values import Person, Place
from mdt.store.posts import Posts

logger = logging.getLogger(__name__)

CLOCK_SKEW = 300
SEARCH_SECONDS = 5
MAX_SEARCHED = 150
NO_FILES_HERE = note(
    "Teams lets a bot send files only in a private chat, so whoever presses Record (Word) is "
    "offered the record of the meeting there."
)


@dataclass
class TeamsChannel:
    directory: Directory
    sent: Posts
    room: int = ROOM
    pace: float = 1
    """Teams takes 7 posts in a second, 8 in two and 60 in thirty, in one thread."""

    async def post(self, place: Place, thread: str | None, key: str, what: Card | File) -> str:
        activity = message(what if isinstance(what, Card) else NO_FILES_HERE, key)
        async with self.directory.connector(place.channel) as api:
            sent = await api.conversations.create_activity(_in(place, thread), activity)
        return sent.id

    async def find(self, place: Place, thread: str | None, key: str, since: float) -> str | None:
        """If Graph cannot say, the post is sent again: better twice than an alert held back."""
        try:
            async with asyncio.timeout(SEARCH_SECONDS):
                return await self._search(place, thread, key, since - CLOCK_SKEW)
        except (Unavailable, Undeliverable, TimeoutError) as error:
            logger.warning("post %s is sent again and may show twice: %r", key, error)
            return None

    async def edit(self, place: Place, ref: str, card: Card) -> None:
        thread = await self._thread_of(place, ref)
        async with self.directory.connector(place.channel) as api:
            await api.conversations.update_activity(thread, ref, message(card))

    async def remove(self, place: Place, ref: str) -> None:
        with suppress(Undeliverable):
            await self.edit(place, ref, Card("Removed.", notice="Removed."))
        thread = await self._thread_of(place, ref)
        try:
            async with self.directory.connector(place.channel) as api:
                await api.conversations.delete_activity(thread, ref)
        except Undeliverable as error:
            if not str(error).endswith(NOT_FOUND):
                raise

    async def tell(self, place: Place, person: Person, card: Card) -> None:
        raise NotImplementedError

    async def download(self, place: Place, upload: Upload) -> bytes:
        return await download(self.directory.client, upload)

    def link(self, place: Place, ref: str) -> str:
        query = urlencode({"tenantId": self.directory.client.tenant, "parentMessageId": ref})
        return f"https://teams.microsoft.com/l/message/{quote(place.channel)}/{ref}?{query}"

    async def _thread_of(self, place: Place, ref: str) -> str:
        """Teams addresses a post by its thread as well as its id."""
        found = await self.sent.find(place, ref)
        root = (await self.sent.of(found[0], STATUS)).get(STATUS) if found else None
        return _in(place, root.ref if root else ref)

    async def _search(self, place: Place, thread: str | None, key: str, since: float) -> str | None:
        searched = 0
        async for found in History(self.directory).messages(place.channel, thread):
            recent = datetime.fromisoformat(found["createdDateTime"]).timestamp() >= since
            ours = is_bot(found.get("from"), self.directory.client.client_id)
            if recent and ours and key in _keys(found):
                return str(found["id"])
            if (searched := searched + 1) == MAX_SEARCHED:
                break
        return None


def _in(place: Place, thread: str | None) -> str:
    return f"{place.channel}{THREAD}{thread}" if thread else place.channel


def _keys(found: Json) -> list[str | None]:
    cards = (a["content"] for a in found.get("attachments") or () if a["contentType"] == ADAPTIVE)
    return [block.get("id") for card in cards for block in json.loads(card).get("body", ())]
