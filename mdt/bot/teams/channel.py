"""Sending to Teams and fetching from it, for the outbox."""

import asyncio
import json
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from urllib.parse import quote, urlencode

from mdt.bot.card import Card, note
from mdt.bot.channel import File, Refused, ThreadGone, Unavailable, Undeliverable
from mdt.bot.post import STATUS
from mdt.bot.teams import Json
from mdt.bot.teams.cards import ADAPTIVE, ROOM, message
from mdt.bot.teams.directory import Directory
from mdt.bot.teams.files import download
from mdt.bot.teams.history import History
from mdt.bot.teams.inbound import THREAD, is_bot
from mdt.bot.teams.private import Aside
from mdt.case.events import Upload
from mdt.case.values import Person, Place
from mdt.store.posts import Posts

logger = logging.getLogger(__name__)

CLOCK_SKEW = 300
SEARCH_SECONDS = 5
SEARCH_AGAIN = 0.2
MAX_SEARCHED = 150
NO_FILES_HERE = note(
    "Teams lets a bot send files only in a private chat, so whoever presses Record (Word), "
    "Pack (Word) or Minutes (Word) is offered the file there."
)
GRAPH_LAG = 60
"""Seconds that Graph is given to show a post that Teams accepted with no id."""
MOST_404S = 7
"""In a row, which at the outbox's waits takes about half a minute."""
NO_ID = (
    "Teams took a post without giving its id, and MDT may not look for it. A Teams administrator "
    "must allow MDT to read the team's messages."
)


@dataclass
class TeamsChannel:
    directory: Directory
    history: History
    sent: Posts
    room: int = ROOM
    pace: float = 1
    """Teams takes 7 posts in a second, 8 in two and 60 in thirty, in one thread."""
    edit_pace: float | None = None
    _accepted: dict[tuple[Place, str], float] = field(default_factory=dict)
    """When Teams took each post that it gave no id for."""
    _not_found: Counter[tuple[Place, str | None]] = field(default_factory=Counter)

    async def post(self, place: Place, thread: str | None, key: str, what: Card | File) -> str:
        accepted = self._accepted.get((place, key))
        if accepted and (found := await self.find(place, thread, key, accepted)):
            return found
        activity = message(self._addressed(what) if isinstance(what, Card) else NO_FILES_HERE, key)
        service_url = await self.directory.service_url(place.channel)
        try:
            async with self._doubting_404(place, thread, thread):
                ref = await self.directory.client.send(service_url, _in(place, thread), activity)
        except Undeliverable as error:
            raise (ThreadGone() if thread else error) from None
        if not ref:
            self._accepted[place, key] = time.time()
            raise Unavailable("Teams took a post without giving its id")
        return ref

    async def find(self, place: Place, thread: str | None, key: str, since: float) -> str | None:
        """Looks for a post through Graph.

        If Graph cannot say, a post that Teams is known to have taken is waited for. Any other is
        sent again: better twice than an alert held back.
        """
        accepted, ref = self._accepted.get((place, key)), None
        try:
            async with asyncio.timeout(SEARCH_SECONDS):
                ref = await self._keep_searching(place, thread, key, since - CLOCK_SKEW)
        except (Unavailable, Undeliverable, TimeoutError) as error:
            if accepted and isinstance(error, Refused):
                raise Refused(NO_ID) from None
            if not accepted or time.time() >= accepted + GRAPH_LAG:
                logger.warning("post %s is sent again and may show twice: %r", key, error)
        if accepted and not ref and time.time() < accepted + GRAPH_LAG:
            raise Unavailable("Graph does not yet show a post that Teams took")
        self._accepted.pop((place, key), None)
        return ref

    async def edit(self, place: Place, ref: str, card: Card) -> None:
        thread, activity = await self._thread_of(place, ref), message(self._addressed(card))
        service_url = await self.directory.service_url(place.channel)
        async with self._doubting_404(place, thread, ref):
            await self.directory.client.update(service_url, _in(place, thread), ref, activity)

    async def remove(self, place: Place, ref: str) -> None:
        with suppress(Undeliverable):
            with suppress(Refused):  # Teams may still let it be deleted.
                await self.edit(place, ref, Card("Removed.", notice="Removed."))
            thread = await self._thread_of(place, ref)
            doubting = self._doubting_404(place, thread, ref)
            async with doubting, self.directory.connector(place.channel) as api:
                await api.conversations.delete_activity(_in(place, thread), ref)

    async def tell(self, place: Place, person: Person, card: Card) -> None:
        client, account = self.directory.client, self.directory.account(person)
        service_url = await self.directory.service_url(place.channel)
        await Aside(client, service_url, place.channel, account).show(card)

    async def download(self, place: Place, upload: Upload) -> bytes:
        return await download(self.directory.client, upload)

    def link(self, place: Place, ref: str, thread: str | None = None) -> str:
        query = {"tenantId": self.directory.client.tenant, "parentMessageId": thread or ref}
        post = f"{quote(place.channel)}/{ref}"
        return f"https://teams.microsoft.com/l/message/{post}?{urlencode(query)}"

    def _addressed(self, card: Card) -> Card:
        if not card.mention:
            return card
        account = Person(id=self.directory.account(card.mention), name=card.mention.name)
        return replace(card, mention=account)

    @asynccontextmanager
    async def _doubting_404(
        self, place: Place, thread: str | None, ref: str | None
    ) -> AsyncIterator[None]:
        """Makes a 404 Unavailable until Graph confirms it or it keeps coming.

        Teams sometimes answers 404 about a message that is there.
        """
        try:
            yield
        except Undeliverable:
            self._not_found[place, ref] += 1
            deleted = await self._is_deleted(place, thread, ref) if thread and ref else None
            if not deleted and self._not_found[place, ref] < MOST_404S:
                raise Unavailable("Teams cannot find a message that may be there") from None
            if deleted is False:
                raise Refused("Teams cannot find one of the thread's messages.") from None
            del self._not_found[place, ref]
            raise
        del self._not_found[place, ref]

    async def _is_deleted(self, place: Place, thread: str, ref: str) -> bool | None:
        """Asks Graph. None if it cannot say: it also answers 404 about a message that is new."""
        try:
            async with asyncio.timeout(SEARCH_SECONDS):
                found = await self.history.message(place.channel, thread, ref)
        except (Unavailable, Undeliverable, TimeoutError):
            return None
        return bool(found.get("deletedDateTime"))

    async def _thread_of(self, place: Place, ref: str) -> str:
        """Returns the thread that a post is in, which Teams needs as well as its id."""
        found = await self.sent.find_any(place, ref)
        root = (await self.sent.of(found[0], STATUS)).get(STATUS) if found else None
        return root.ref if root and root.ref else ref

    async def _keep_searching(
        self, place: Place, thread: str | None, key: str, since: float
    ) -> str | None:
        """Searches again after each passing failure. The caller sets the deadline."""
        while True:
            try:
                return await self._search(place, thread, key, since)
            except Refused:
                raise
            except Unavailable as error:
                await asyncio.sleep(error.retry_after or SEARCH_AGAIN)

    async def _search(self, place: Place, thread: str | None, key: str, since: float) -> str | None:
        searched = 0
        async for found in self.history.messages(place.channel, thread):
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
