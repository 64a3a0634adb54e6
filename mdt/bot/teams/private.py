"""Saying something to one person. Nothing here ever falls back on the open channel."""

import logging
from contextlib import suppress
from dataclasses import dataclass

from microsoft_teams.api import Account
from microsoft_teams.api.clients.conversation import CreateConversationParams

from mdt.bot.card import Card, split
from mdt.bot.channel import Unavailable, Undeliverable
from mdt.bot.teams import Json
from mdt.bot.teams.cards import ROOM, message
from mdt.bot.teams.client import Client
from mdt.bot.teams.inbound import THREAD, Activity

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Aside:
    """A way to one person, in the conversation where they did something."""

    client: Client
    service_url: str
    conversation: str
    user: str
    alone: bool = False
    """It is their private chat with the bot."""

    @classmethod
    def of(cls, client: Client, activity: Activity) -> "Aside":
        alone = activity.scope == "personal"
        return cls(client, activity.service_url, activity.conversation, activity.sender, alone)

    @property
    def channel(self) -> str:
        return self.conversation.partition(THREAD)[0]

    async def tell(self, card: Card, channel: str | None = None) -> None:
        """Shows a card if it can. A failure must not undo or repeat what they did."""
        try:
            await self.show(card, channel)
        except (Unavailable, Undeliverable) as error:
            logger.warning("a private message was not delivered: %s", error)

    async def show(self, card: Card, channel: str | None = None) -> None:
        """Shows a card, or raises. Its buttons act in `channel`, or else in this conversation's."""
        for part in split(card, ROOM):
            await self.send(message(part, private_to=channel or self.channel))

    async def send(self, activity: Json) -> None:
        """Sends it in place, for them alone to see, or to their chat if Teams refuses that."""
        if not self.alone:
            only = {"recipient": {"id": self.user, "isTargeted": True}}
            with suppress(Unavailable, Undeliverable):
                await self.client.send(self.service_url, self.conversation, activity | only)
                return
        await self.send_to_chat(activity)

    async def send_to_chat(self, activity: Json) -> None:
        tenant, chat = self.client.tenant, self.conversation
        if not self.alone:
            wanted = CreateConversationParams(
                members=[Account(id=self.user)],
                tenant_id=tenant,
                channel_data={"tenant": {"id": tenant}},
            )
            async with self.client.connector(self.service_url) as api:
                chat = (await api.conversations.create(wanted)).id
        await self.client.send(self.service_url, chat, activity)
