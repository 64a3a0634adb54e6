"""Replies, reactions and App Home. A handler that raises makes Slack deliver its event again."""

from contextlib import suppress
from dataclasses import dataclass

from mdt.bot.card import Card, note
from mdt.bot.channel import Unavailable, Undeliverable
from mdt.bot.handlers import lookups, messages, outcomes
from mdt.bot.handlers.context import BotContext
from mdt.bot.handlers.messages import Message
from mdt.bot.handlers.opening import with_any_alert
from mdt.bot.handlers.refusals import FORWARDED
from mdt.bot.post import STATUS
from mdt.bot.slack import PLATFORM, Json
from mdt.bot.slack.access import Access
from mdt.bot.slack.blocks import blocks
from mdt.bot.slack.client import Client
from mdt.bot.slack.inbound import is_ours, read_message
from mdt.bot.slack.interactions import whisper
from mdt.case.values import Place, Problem
from mdt.store.log import CaseNotFound

CORRECT = {"white_check_mark", "heavy_check_mark", "ballot_box_with_check", "+1", "thumbsup"}
INCORRECT = {"x", "heavy_multiplication_x", "negative_squared_cross_mark", "-1", "thumbsdown"}
WRITTEN = (None, "file_share", "thread_broadcast", "me_message", "bot_message")
OUTSIDE_A_CASE = "To consult the team, type /mdt new-case. Mentions work in a case's thread."


@dataclass(frozen=True)
class Events:
    bot: BotContext
    client: Client
    access: Access

    async def message(self, event: Json) -> None:
        channel, before = event["channel"], event.get("previous_message") or {}
        if event.get("subtype") == "message_deleted":
            if case_id := await self._case(channel, before.get("thread_ts")):
                with suppress(CaseNotFound):
                    await messages.withdraw(self.bot, case_id, event["deleted_ts"])
        elif event.get("subtype") != "message_changed":
            await self.reply(channel, event)
        # Slack also reports a change when it unfurls a link or counts a thread's replies.
        elif any(before.get(part) != event["message"].get(part) for part in ("text", "files")):
            await self.reply(channel, event["message"], float(event["ts"]))

    async def mention(self, event: Json) -> None:
        """In a thread it also arrives as a message, and whichever comes first counts."""
        channel = event["channel"]
        if await self._case(channel, event.get("thread_ts")):
            await self.reply(channel, event)
        elif "user" in event:
            said = await with_any_alert(self.bot.rules, event.get("text", ""), OUTSIDE_A_CASE)
            await whisper(self.client, channel, event["user"], event.get("thread_ts"), note(said))

    async def reply(self, channel: str, written: Json, version: float | None = None) -> None:
        thread, user, identity = written.get("thread_ts"), written.get("user"), self.access.identity
        if written.get("subtype") not in WRITTEN or is_ours(identity, written):
            return
        if thread == written["ts"] or not (case_id := await self._case(channel, thread)):
            return
        message = read_message(written, identity["user_id"], version)
        if await self.bot.log.has_seen(message.key(case_id)):
            return
        try:
            if written.get("bot_id") or not user:
                await messages.alert_only(self.bot, case_id, message)
                return
            await self._hear(channel, thread, user, case_id, message)
            if any(part.get("is_share") for part in written.get("attachments", ())):
                raise Problem(FORWARDED)
        except Problem as problem:
            if user:
                await whisper(self.client, channel, user, thread, note(str(problem)))

    async def reaction(self, event: Json) -> None:
        emoji, item, user = event["reaction"].partition("::")[0], event["item"], event["user"]
        if emoji not in CORRECT | INCORRECT or item["type"] != "message":
            return
        channel, added = item["channel"], event["type"] == "reaction_added"
        place = Place(platform=PLATFORM, channel=channel)
        if not (reply := await outcomes.marked_reply(self.bot, place, item["ts"])):
            return
        try:
            caller = await self.access.caller(user, channel, present=False)
            key = f"slack {event['type']} {user} {item['ts']} {event['event_ts']}"
            await outcomes.react(self.bot, caller, reply, emoji, emoji in CORRECT, added, key)
        except Problem as problem:
            root = (await self.bot.outbox.sent.of(reply[0], STATUS))[STATUS]
            if added:
                await whisper(self.client, channel, user, root.ref, note(str(problem)))

    async def home(self, event: Json) -> None:
        if event.get("tab", "home") == "home":
            user = event["user"]
            cards = await lookups.home(self.bot, user, await self.access.channels_of(user))
            body = [block for card in cards for block in (*blocks(card), {"type": "divider"})]
            await self.client.views_publish(user_id=user, view={"type": "home", "blocks": body})

    async def _hear(
        self, channel: str, thread: str | None, user: str, case_id: int, message: Message
    ) -> None:
        writer = self.access.caller(user, channel)
        answer: Card | bool = await messages.on_message_from(self.bot, writer, case_id, message)
        if isinstance(answer, Card):
            await whisper(self.client, channel, user, thread, answer)
        if answer:
            with suppress(Unavailable, Undeliverable):
                await self.client.reactions_add(channel=channel, timestamp=message.id, name="eyes")

    async def _case(self, channel: str, thread: str | None) -> int | None:
        place = Place(platform=PLATFORM, channel=channel)
        found = await self.bot.outbox.sent.find(place, thread) if thread else None
        return found[0] if found and found[1] == STATUS else None
