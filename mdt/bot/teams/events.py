"""Replies, edits, deletions and reactions. Handling one twice does no harm."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from mdt.bot.card import note
from mdt.bot.channel import Unavailable, Undeliverable
from mdt.bot.handlers import messages, outcomes
from mdt.bot.handlers.context import BotContext
from mdt.bot.handlers.messages import Message
from mdt.bot.handlers.refusals import FORWARDED
from mdt.bot.post import STATUS
from mdt.bot.teams import PLATFORM
from mdt.bot.teams.access import Access
from mdt.bot.teams.activity import THREAD, Activity
from mdt.bot.teams.commands import Commands, command_in
from mdt.bot.teams.files import OUT_OF_REACH
from mdt.bot.teams.history import History
from mdt.bot.teams.inbound import Reply, attached_to, files_of, from_activity, out_of_reach
from mdt.bot.teams.private import Aside
from mdt.case.values import Place, Problem, now

logger = logging.getLogger(__name__)

CORRECT = {"2705_whiteheavycheckmark", "2714_heavycheckmark", "like", "yes"}
INCORRECT = {"274c_crossmark", "2716_heavymultiplicationx", "no"}
EYES = "1f440_eyes"
GRAPH_PATIENCE = timedelta(minutes=10)
"""A site's firewall may block Graph for good, and replies must not pile up waiting for it."""
RESTORED = "A deleted message stays withdrawn from the case. Write it again for the panel to read."


@dataclass(frozen=True)
class Events:
    bot: BotContext
    access: Access
    commands: Commands

    async def handle(self, activity: Activity) -> None:
        if activity.scope == "personal":
            if activity.type == "message":
                await self.commands.chat(activity, from_activity(activity))
        elif activity.type == "messageReaction":
            await self._reaction(activity)
        elif activity.type in ("message", "messageUpdate", "messageDelete"):
            await self._message(activity)

    async def reply(self, aside: Aside, case_id: int, written: Reply) -> None:
        if await self._hear(aside, case_id, written) and written.forwarded:
            await aside.tell(note(FORWARDED))

    async def files(self, aside: Aside, case_id: int, message_id: str, names: list[str]) -> None:
        unread = Message(files_of(message_id), "", uploads=out_of_reach(message_id, names))
        if names and await self._hear(aside, case_id, unread, acknowledge=False):
            await aside.tell(note(f"Not read: {', '.join(names)}. {OUT_OF_REACH}"))

    async def withdraw(self, case_id: int, message_id: str) -> None:
        await messages.withdraw(self.bot, case_id, message_id)
        if files_of(message_id) in (await self.bot.log.load(case_id)).messages:
            await messages.withdraw(self.bot, case_id, files_of(message_id))

    async def _message(self, activity: Activity) -> None:
        found = await self.bot.outbox.sent.find(_place(activity), activity.thread)
        case_id = found[0] if found and found[1] == STATUS else None
        aside, written = Aside.of(self.access.directory.client, activity), from_activity(activity)
        command = command_in(written, bool(activity.targeted), bool(case_id))
        if command is not None and activity.type == "message":
            await self.commands.command(activity, command, case_id)
        elif not case_id or activity.id == activity.thread:
            return
        elif activity.type == "messageDelete":
            await self.withdraw(case_id, activity.id)
        elif activity.event == "undeleteMessage":
            await aside.tell(note(RESTORED))
        elif command is None:
            await self.reply(aside, case_id, written)
            await self.files(aside, case_id, activity.id, await self._attached(activity, written))

    async def _attached(self, activity: Activity, written: Reply) -> list[str]:
        """An activity does not so much as name a channel's files. Graph does."""
        try:
            history = History(self.access.directory)
            return attached_to(await history.reply(activity.channel, activity.thread, activity.id))
        except (Unavailable, Undeliverable) as error:
            if isinstance(error, Unavailable) and now() - activity.timestamp < GRAPH_PATIENCE:
                raise
            logger.warning("a reply could not be checked for files: %s", error)
            is_empty = not (written.text or written.uploads or written.mention or written.forwarded)
            return ["An attachment"] * is_empty

    async def _hear(
        self, aside: Aside, case_id: int, message: Message, acknowledge: bool = True
    ) -> bool:
        """True if it is new and was not refused."""
        if await self.bot.log.has_seen(message.key(case_id)):
            return False
        writer = self.access.caller(aside.user, aside.conversation.partition(THREAD)[0])
        try:
            will_be_read = await messages.on_message_from(self.bot, writer, case_id, message)
        except Problem as problem:
            await aside.tell(note(str(problem)))
            return False
        if will_be_read and acknowledge and (message.text or message.uploads or message.mention):
            with suppress(Unavailable, Undeliverable):
                async with aside.client.connector(aside.service_url) as api:
                    await api.conversations.add_reaction(aside.conversation, message.id, EYES)
        return True

    async def _reaction(self, activity: Activity) -> None:
        reply = await outcomes.marked_reply(self.bot, _place(activity), activity.reply_to_id or "")
        changes = {False: activity.reactions_removed, True: activity.reactions_added}
        for added, reactions in changes.items():
            for emoji in (reaction["type"].partition("-tone")[0] for reaction in reactions or ()):
                if reply and emoji in CORRECT | INCORRECT:
                    await self._mark(activity, reply, emoji, added)

    async def _mark(
        self, activity: Activity, reply: tuple[int, int], emoji: str, added: bool
    ) -> None:
        key = f"teams {emoji} {added} {activity.sender} {activity.id} {activity.timestamp}"
        try:
            caller = await self.access.caller(activity.sender, activity.channel)
            await outcomes.react(self.bot, caller, reply, emoji, emoji in CORRECT, added, key)
        except Problem as problem:
            if added:
                await Aside.of(self.access.directory.client, activity).tell(note(str(problem)))


def _place(activity: Activity) -> Place:
    return Place(platform=PLATFORM, channel=activity.channel)
