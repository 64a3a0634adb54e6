"""Replies, reactions and App Home. A handler that raises makes Slack deliver its event again."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from mdt.bot.card import Card, note
from mdt.bot.cards import reply_round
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
from mdt.bot.slack.client import Client, pages
from mdt.bot.slack.inbound import files_of, is_ours, markup, read_message
from mdt.bot.slack.interactions import whisper
from mdt.case.events import OutcomeRecorded, Reacted
from mdt.case.state import Case, Reaction
from mdt.case.values import Place, Problem
from mdt.store.database import StoreUnavailable
from mdt.store.log import CaseNotFound

CORRECT = {"white_check_mark", "heavy_check_mark", "ballot_box_with_check", "+1", "thumbsup"}
INCORRECT = {"x", "heavy_multiplication_x", "negative_squared_cross_mark", "-1", "thumbsdown"}
WRITTEN = (None, "file_share", "thread_broadcast", "me_message", "bot_message")
OUTSIDE_A_CASE = "To consult the team, type /mdt new-case. Mentions work in a case's thread."
NO_LONGER_A_CASE = (
    "This thread is no longer a case, so the panel has not read this. To consult the team, type "
    "/mdt new-case."
)
NOT_STORED = "The bot cannot store this just now, so the panel has not read it. It will try again."


@dataclass(frozen=True)
class Events:
    bot: BotContext
    client: Client
    access: Access
    on_gap: Sequence[Callable[[], None]]
    """Called when threads must be read again, because something in them may have been missed."""
    _answered: deque[str] = field(default_factory=lambda: deque(maxlen=1000))
    """The latest messages outside a case whose writers have been told so."""
    _alerting: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def message(self, event: Json) -> None:
        channel, before = event["channel"], event.get("previous_message") or {}
        try:
            if event.get("subtype") == "message_deleted":
                if case_id := await self._case(channel, before.get("thread_ts")):
                    with suppress(CaseNotFound):
                        await messages.withdraw(self.bot, case_id, event["deleted_ts"])
            elif event.get("subtype") != "message_changed":
                await self._reply(channel, event)
            elif _own_part(before) != _own_part(event["message"]):
                await self._reply(channel, event["message"], float(event["ts"]))
        except StoreUnavailable:
            for listener in self.on_gap:  # Slack stops trying after five minutes.
                listener()
            raise

    async def mention(self, event: Json) -> None:
        """Handles a mention. In a thread it also arrives as a message, and the first counts."""
        channel, user = event["channel"], event.get("user")
        if not await self._reply(channel, event) and user:
            typed = read_message(event, self.access.identity["user_id"]).text
            said = await with_any_alert(self.bot.rules, typed, OUTSIDE_A_CASE)
            await whisper(self.client, channel, user, event.get("thread_ts"), note(said))

    async def reaction(self, event: Json) -> None:
        emoji, item, user = event["reaction"].partition("::")[0], event["item"], event["user"]
        if emoji not in CORRECT | INCORRECT or item["type"] != "message":
            return
        channel, added = item["channel"], event["type"] == "reaction_added"
        if not (reply := await outcomes.marked_reply(self.bot, _place(channel), item["ts"])):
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

    async def catch_up(self, case_id: int) -> None:
        """Reads a case's thread for what was written, edited, deleted or marked meanwhile."""
        case = await self.bot.log.load(case_id)
        root = (await self.bot.outbox.sent.of(case_id, STATUS)).get(STATUS)
        if not root or not root.ref:
            return
        channel = case.opened.place.channel
        replies = pages(self.client.conversations_replies, "messages", channel=channel, ts=root.ref)
        thread = {written["ts"]: written async for written in replies}
        for written in thread.values():
            await self._reply(channel, written)
        await self._read_reactions(case, thread)
        for said in case.posted().values():
            # Facts also come from buttons and the terminal. Only Slack's own ids hold a full stop.
            if "." in said.message and said.message not in thread and root.ref in thread:
                await messages.withdraw(self.bot, case_id, said.message)

    async def _read_reactions(self, case: Case, thread: Mapping[str, Json]) -> None:
        """Records the reactions on the replies that the case lacks, and drops those taken off."""
        current: list[Reaction] = []
        read, unsure = set[int](), set[int]()
        for row in (await self.bot.outbox.sent.of(case.id)).values():
            if row.ref and (round := reply_round(case, row.key)):
                given = thread.get(row.ref, {}).get("reactions") or []
                current += [
                    Reaction(user, round, emoji, emoji in CORRECT)
                    for each in given
                    if (emoji := each["name"].partition("::")[0]) in CORRECT | INCORRECT
                    for user in each["users"]
                ]
                # The post may have been deleted, and Slack may cut a long list of people short.
                cut = any(each.get("count", 0) > len(each["users"]) for each in given)
                (read if row.ref in thread and not cut else unsure).add(round)
        taken_off = [r for r in case.reactions - {*current} if r.reply in read - unsure]
        new = [r for r in current if r not in case.reactions and not _counted_before(case, r)]
        for reaction in (*taken_off, *new):
            user, round, emoji, correct = reaction
            key = f"slack reaction {case.id} {len(case.log)} {user} {round} {emoji}"
            with suppress(Problem):  # Saying why would be repeated at every start.
                caller = await self.access.caller(user, case.opened.place.channel, present=False)
                reply, added = (case.id, round), reaction in new
                await outcomes.react(self.bot, caller, reply, emoji, correct, added, key)

    async def _reply(self, channel: str, written: Json, changed_at: float | None = None) -> bool:
        """Handles a message. Returns whether it is in a thread that is, or was, a case."""
        thread, identity = written.get("thread_ts"), self.access.identity
        if written.get("subtype") not in WRITTEN or is_ours(identity, written):
            return False
        if not thread or thread == written["ts"]:
            return False
        try:
            if case_id := await self._case(channel, thread):
                await self._in_a_case(channel, thread, case_id, written, changed_at)
                return True
            if not await self._is_our_thread(channel, written):
                return False
            if await self.bot.outbox.sent.may_be_known(_place(channel), thread, STATUS):
                await self._outside_a_case(channel, written, "")
                return False
        except CaseNotFound:
            pass
        except StoreUnavailable:
            if await self._is_our_thread(channel, written):
                await self._outside_a_case(channel, written, NOT_STORED)
            raise
        await self._outside_a_case(channel, written, NO_LONGER_A_CASE)
        return True

    async def _in_a_case(
        self, channel: str, thread: str, case_id: int, written: Json, changed_at: float | None
    ) -> None:
        user, bot_user = written.get("user"), self.access.identity["user_id"]
        message = read_message(written, bot_user, changed_at)
        if await self.bot.log.has_seen(message.key(case_id)):
            return
        case = await self.bot.log.load(case_id)
        if not changed_at and _is_stored(case, message, written):
            return
        if written.get("bot_id") or not user:
            await messages.alert_only(self.bot, case_id, message)
            return
        if withheld := [file for file in files_of(written) if "name" not in file]:
            described = {file["id"]: await self._described(file) for file in withheld}
            files = [described.get(file["id"], file) for file in written["files"]]
            message = read_message(written | {"files": files}, bot_user, changed_at)
        try:
            writer = self.access.caller(user, channel)
            answer: Card | bool = await messages.on_message_from(self.bot, writer, case_id, message)
            if isinstance(answer, Card):
                await whisper(self.client, channel, user, thread, answer)
            if answer:
                with suppress(Unavailable, Undeliverable):
                    await self.client.reactions_add(
                        channel=channel, timestamp=message.id, name="eyes"
                    )
            if any(part.get("is_share") for part in written.get("attachments") or ()):
                raise Problem(FORWARDED)
        except Problem as problem:
            await whisper(self.client, channel, user, thread, note(str(problem)))

    async def _outside_a_case(self, channel: str, written: Json, words: str) -> None:
        """Posts any alert, and says any `words` to the writer once, however often it comes."""
        message = read_message(written, self.access.identity["user_id"])
        thread, key = written["thread_ts"], message.key(0)
        try:
            async with self._alerting:
                await messages.alert_outside_a_case(self.bot, _place(channel), thread, message)
        except (Unavailable, Undeliverable):
            words = await with_any_alert(self.bot.rules, message.text, words)
            raise
        finally:
            if words and "user" in written and key not in self._answered:
                self._answered.append(key)
                await whisper(self.client, channel, written["user"], thread, note(words))

    async def _described(self, file: Json) -> Json:
        """Returns a file in full, of which Slack sent only the id (`check_file_info`)."""
        with suppress(Unavailable, Undeliverable):  # The download asks again.
            return dict((await self.client.files_info(file=file["id"]))["file"])
        return file

    async def _is_our_thread(self, channel: str, written: Json) -> bool:
        """Whether the bot wrote the first message of the thread that this is in."""
        if author := written.get("parent_user_id"):
            return is_ours(self.access.identity, {"user": author})
        with suppress(Unavailable, Undeliverable):
            thread = await self.client.conversations_replies(
                channel=channel, ts=written["thread_ts"], limit=1
            )
            return is_ours(self.access.identity, thread["messages"][0])
        return False

    async def _case(self, channel: str, thread: str | None) -> int | None:
        found = await self.bot.outbox.sent.find(_place(channel), thread) if thread else None
        return found[0] if found and found[1] == STATUS else None


def _place(channel: str) -> Place:
    return Place(platform=PLATFORM, channel=channel)


def _counted_before(case: Case, reaction: Reaction) -> bool:
    """Whether the reaction may be the one behind a mark that was stored without its emoji.

    Version 0.1 stored marks so, and counting the reaction again would undo a retraction.
    """
    theirs = [
        event
        for event in case.log
        if isinstance(event, OutcomeRecorded | Reacted)
        and (event.by.id, event.reply) == (reaction.person, reaction.reply)
    ]
    marks = [event.verdict for event in theirs if isinstance(event, OutcomeRecorded)]
    same = (mark == "unknown" or (mark == "correct") == reaction.correct for mark in marks)
    return len(marks) == len(theirs) and any(same)


def _own_part(written: Json) -> tuple[str, list[str]]:
    """Returns what only its writer can change in a message.

    Slack also reports a change when it unfurls a link, counts replies or fills in a file's details.
    """
    return markup(written), [file["id"] for file in files_of(written)]


def _is_stored(case: Case, message: Message, written: Json) -> bool:
    """Whether the case has this version of the message, even if it would now be read differently.

    Otherwise a late transcript, or an upgrade, would count as an edit and void the panel's work.
    """
    known = case.posted().get(message.id)
    if not known or message.version > known.version:
        return False
    now, before = len(message.uploads), len(known.uploads)
    return now == before or (now < before and files_of(written) == written.get("files"))
