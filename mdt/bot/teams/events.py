"""Replies, edits, deletions and reactions, as they happen or read later. None counts twice."""

import asyncio
import logging
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from mdt.bot.card import Card, note
from mdt.bot.channel import Refused, Unavailable, Undeliverable
from mdt.bot.handlers import messages, outcomes
from mdt.bot.handlers.context import BotContext
from mdt.bot.handlers.messages import LONGEST_MESSAGE, Message
from mdt.bot.handlers.refusals import FORWARDED
from mdt.bot.post import STATUS
from mdt.bot.teams import Json
from mdt.bot.teams.directory import Access
from mdt.bot.teams.files import OUT_OF_REACH
from mdt.bot.teams.history import History
from mdt.bot.teams.inbound import (
    THREAD,
    Activity,
    Reply,
    attached_to,
    files_of,
    from_activity,
    from_graph,
    is_bot,
    out_of_reach,
)
from mdt.bot.teams.interactions import Interactions, command_in
from mdt.bot.teams.private import Aside
from mdt.case import events as e
from mdt.case.state import Case
from mdt.case.values import Problem, now
from mdt.store.database import StoreUnavailable
from mdt.store.log import CaseNotFound

logger = logging.getLogger(__name__)

EMOJI = {
    "like": "👍",
    "yes": "👍",
    "2705_whiteheavycheckmark": "✅",
    "2714_heavycheckmark": "✔",
    "no": "👎",
    "274c_crossmark": "❌",
    "2716_heavymultiplicationx": "✖",
}
"""An activity names a reaction, where Graph mostly gives the character."""
CORRECT, INCORRECT = {"👍", "✅", "✔"}, {"👎", "❌", "✖"}
VARIANT = re.compile("-tone.*|[\ufe0f\U0001f3fb-\U0001f3ff]")
EYES = "1f440_eyes"
GRAPH_PATIENCE = timedelta(minutes=10)
"""A site's firewall may block Graph for good, and replies must not pile up waiting for it."""
RESTORED = "A deleted message stays withdrawn from the case. Write it again for the panel to read."


@dataclass(frozen=True)
class Events:
    bot: BotContext
    access: Access
    history: History
    interactions: Interactions

    async def handle(self, activity: Activity) -> None:
        if activity.scope == "personal":
            if activity.type == "message":
                await self.interactions.chat(activity, await _read(activity))
        elif activity.type == "messageReaction":
            await self._reaction(activity)
        elif activity.type in ("message", "messageUpdate", "messageDelete"):
            await self._message(activity, await _read(activity))

    async def catch_up(self, case_id: int) -> None:
        """Reads a case's thread again, since Teams does not redeliver what the bot missed."""
        case, directory = await self.bot.log.load(case_id), self.access.directory
        root = (await self.bot.outbox.sent.of(case_id, STATUS)).get(STATUS)
        if not root or not root.ref:
            return
        channel = case.opened.place.channel
        try:
            thread = [message async for message in self.history.messages(channel, root.ref)]
        except (Refused, Undeliverable) as error:
            logger.warning("case %s: its thread cannot be read again: %s", case_id, error)
            return
        service_url = await directory.service_url(channel)
        aside = Aside(directory.client, service_url, f"{channel}{THREAD}{root.ref}", "")
        for message in sorted(thread, key=lambda message: int(message["id"])):  # An id is a time.
            if is_bot(message.get("from"), directory.client.client_id):
                await self._missed_reactions(case, message)
            else:
                await self._missed_message(case, aside, message)

    async def _message(self, activity: Activity, written: Reply) -> None:
        try:
            found = await self.bot.outbox.sent.find(activity.place, activity.thread)
        except StoreUnavailable:
            with suppress(Unavailable):
                await self._alert_if_ours(activity, written, even_if_unsure=True)
            if activity.thread != activity.id and not activity.targeted:
                raise
            found = None  # It is no reply in a case, and a command must be answered now.
        case_id = found[0] if found and found[1] == STATUS else None
        command = command_in(written, bool(activity.targeted), bool(case_id))
        if command is not None and activity.type == "message":
            await self.interactions.command(activity, command, case_id)
            if not case_id:
                with suppress(Unavailable):  # Trying again would give the command twice.
                    await self._alert_if_ours(activity, written)
        elif not case_id:
            await self._alert_if_ours(activity, written)
        elif activity.id != activity.thread:
            try:
                await self._in_a_case(activity, case_id, written, is_command=command is not None)
            except (CaseNotFound, StoreUnavailable):
                if command is None:
                    with suppress(Unavailable):
                        await self._alert(activity, written)
                raise

    async def _in_a_case(
        self, activity: Activity, case_id: int, written: Reply, is_command: bool
    ) -> None:
        aside = Aside.of(self.access.directory.client, activity)
        if activity.type == "messageDelete":
            await self._withdraw(case_id, activity.id)
        elif activity.event == "undeleteMessage":
            await aside.tell(note(RESTORED))
        elif not is_command:
            await self._reply(aside, case_id, written)
            await self._files(aside, case_id, written, await self._attached(activity, written))

    async def _alert_if_ours(
        self, activity: Activity, written: Reply, even_if_unsure: bool = False
    ) -> None:
        """Posts any alert in a thread that the bot began but has no case for, as after a restore.

        Teams delivers the talk of every thread, so Graph is asked only when there is an alert.
        """
        if activity.targeted or activity.thread in ("", activity.id) or not written.text:
            return
        text = written.text[: 2 * LONGEST_MESSAGE]
        if not await asyncio.to_thread(self.bot.rules.red_flags, text):
            return
        try:
            root = await self.history.message(activity.channel, activity.thread, activity.thread)
        except (Unavailable, Undeliverable) as error:
            logger.warning("a thread could not be checked for being ours: %s", error)
            if not even_if_unsure:
                _raise_if_graph_may_recover(error, activity)
            is_ours = even_if_unsure
        else:
            is_ours = is_bot(root.get("from"), self.access.directory.client.client_id)
        if is_ours:
            await self._alert(activity, written)

    async def _alert(self, activity: Activity, written: Reply) -> None:
        await messages.alert_outside_a_case(self.bot, activity.place, activity.thread, written)

    async def _missed_message(self, case: Case, aside: Aside, message: Json) -> None:
        if message.get("deletedDateTime"):
            if {message["id"], files_of(message["id"])} & case.messages.keys():
                await self._withdraw(case.id, message["id"])
            return
        written = await asyncio.to_thread(from_graph, message, aside.client.client_id)
        if command_in(written, targeted=False, in_a_case=True) is not None:
            return  # Its moment has passed, and it may be about another patient.
        if not (user := (message.get("from") or {}).get("user")):
            await messages.alert_only(self.bot, case.id, written)
            return
        aside = replace(aside, user=user["id"])
        if await self._is_news(case, written):
            await self._reply(aside, case.id, written)
        await self._files(aside, case.id, written, attached_to(message))

    async def _is_news(self, case: Case, written: Reply) -> bool:
        """True if we have not read this version. Graph stamps an edit earlier than Teams does."""
        if known := case.posted().get(written.id):
            return written.version > known.version
        first_key = replace(written, version=0).key(case.id)
        return not (written.mention and await self.bot.log.has_seen(first_key))

    async def _reply(self, aside: Aside, case_id: int, written: Reply) -> None:
        if await self._hear(aside, case_id, written) and written.forwarded:
            await aside.tell(note(FORWARDED))

    async def _files(self, aside: Aside, case_id: int, written: Reply, names: list[str]) -> None:
        """Records files that were attached in the channel as not read, and says what to do."""
        uploads = out_of_reach(written.id, names)
        unread = Message(files_of(written.id), "", uploads=uploads, written=written.written)
        if names and await self._hear(aside, case_id, unread, acknowledge=False):
            await aside.tell(note(f"Not read: {', '.join(names)}. {OUT_OF_REACH}"))

    async def _withdraw(self, case_id: int, message_id: str) -> None:
        await messages.withdraw(self.bot, case_id, message_id)
        if files_of(message_id) in (await self.bot.log.load(case_id)).messages:
            await messages.withdraw(self.bot, case_id, files_of(message_id))

    async def _attached(self, activity: Activity, written: Reply) -> list[str]:
        """Returns the names of a reply's files from Graph. An activity does not name them."""
        try:
            found = await self.history.fresh_message(activity.channel, activity.thread, activity.id)
        except (Unavailable, Undeliverable) as error:
            _raise_if_graph_may_recover(error, activity)
            logger.warning("a reply could not be checked for files: %s", error)
            says_something = written.text or written.uploads or written.mention or written.forwarded
            return [] if says_something else ["An attachment"]
        return attached_to(found)

    async def _hear(
        self, aside: Aside, case_id: int, message: Message, acknowledge: bool = True
    ) -> bool:
        """Hands a message to the case. Returns True if it is new and was not refused."""
        if await self.bot.log.has_seen(message.key(case_id)):
            return False
        writer = self.access.caller(aside.user, aside.channel)
        try:
            answer: Card | bool = await messages.on_message_from(self.bot, writer, case_id, message)
        except Problem as problem:
            await aside.tell(note(str(problem)))
            return False
        if isinstance(answer, Card):
            await aside.tell(answer)
        elif answer and acknowledge and (message.text or message.uploads or message.mention):
            with suppress(Unavailable, Undeliverable):
                async with aside.client.connector(aside.service_url) as api:
                    await api.conversations.add_reaction(aside.conversation, message.id, EYES)
        return True

    async def _reaction(self, activity: Activity) -> None:
        reply = await outcomes.marked_reply(self.bot, activity.place, activity.reply_to_id or "")
        changes = {False: activity.reactions_removed, True: activity.reactions_added}
        for added, reactions in changes.items():
            for emoji in (_verdict(reaction["type"]) for reaction in reactions or ()):
                if not reply or not emoji:
                    continue
                key = f"teams {emoji} {added} {activity.sender} {activity.id} {activity.timestamp}"
                try:
                    caller = await self.access.caller(activity.sender, activity.channel)
                    await outcomes.react(
                        self.bot, caller, reply, emoji, emoji in CORRECT, added, key
                    )
                except Problem as problem:
                    if added:
                        aside = Aside.of(self.access.directory.client, activity)
                        await aside.tell(note(str(problem)))

    async def _missed_reactions(self, case: Case, post: Json) -> None:
        """Records the reactions on a reply that are newer than their person's last word on it."""
        place, reactions = case.opened.place, post.get("reactions")
        if not reactions or not (reply := await outcomes.marked_reply(self.bot, place, post["id"])):
            return
        for reaction in sorted(reactions, key=_made):
            emoji, user = _verdict(reaction["reactionType"]), reaction["user"].get("user")
            if not emoji or not user or _has_judged_since(case, user["id"], _made(reaction)):
                continue
            key = f"teams {emoji} {user['id']} {post['id']} {_made(reaction)}"
            with suppress(Problem):
                caller = await self.access.caller(user["id"], place.channel)
                await outcomes.react(self.bot, caller, reply, emoji, emoji in CORRECT, True, key)


async def _read(activity: Activity) -> Reply:
    return await asyncio.to_thread(from_activity, activity)


def _raise_if_graph_may_recover(error: Exception, activity: Activity) -> None:
    may_pass = isinstance(error, Unavailable) and not isinstance(error, Refused)
    if may_pass and now() - activity.timestamp < GRAPH_PATIENCE:
        raise error


def _verdict(reaction: str) -> str | None:
    """Returns the plain emoji of a reaction that says right or wrong."""
    name = VARIANT.sub("", reaction)
    emoji = EMOJI.get(name, name)
    return emoji if emoji in CORRECT | INCORRECT else None


def _made(reaction: Json) -> datetime:
    return datetime.fromisoformat(reaction["createdDateTime"])


def _has_judged_since(case: Case, person: str, moment: datetime) -> bool:
    """True if they have marked the outcome since then, or anyone has retracted it."""
    return any(
        isinstance(event, e.Retracted)
        or (isinstance(event, e.OutcomeRecorded | e.OutcomeWithdrawn) and event.by.id == person)
        for event in case.log
        if event.at >= moment
    )
