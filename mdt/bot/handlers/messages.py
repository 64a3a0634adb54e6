"""Replies in a case's thread: new, edited and deleted."""

import asyncio
import zlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from mdt.bot.cards.notices import unstored_alert
from mdt.bot.channel import Unavailable
from mdt.bot.handlers.context import BotContext, Caller
from mdt.bot.handlers.mentions import ORDERS, Intent, intent
from mdt.bot.handlers.opening import MAX_FILES
from mdt.bot.handlers.steering import going_on, inviting, stopping
from mdt.case import events as e
from mdt.case.state import Case
from mdt.case.values import Place, Problem
from mdt.orchestrator.intake import Masker, alert, recheck

LONGEST_MESSAGE = 40_000  # Slack's own limit.
MAX_MESSAGES = 5_000


@dataclass(frozen=True)
class Message:
    """`text` is plain, without the mention of the bot. `version` grows with each edit."""

    id: str
    text: str
    version: float = 0
    mention: bool = False
    uploads: tuple[e.Upload, ...] = ()
    written: datetime | None = None
    """When it was first sent, by the platform's clock."""

    def key(self, case_id: int) -> str:
        """Slack times edits to the second, so two of them can differ in content alone."""
        content = zlib.crc32(ascii((self.text, self.mention, self.uploads)).encode()) % 2**16
        return f"{case_id} {self.id} {self.version} {content}"


async def on_message_from(
    bot: BotContext, writer: Awaitable[Caller], case_id: int, message: Message
) -> bool:
    """As `hear`, once the platform has said who wrote it. If it cannot, an alert still goes out."""
    try:
        caller = await writer
    except (Problem, Unavailable) as refusal:
        await alert_only(bot, case_id, message, final=isinstance(refusal, Problem))
        raise
    return await on_message(bot, caller, case_id, message)


async def on_message(bot: BotContext, caller: Caller, case_id: int, message: Message) -> bool:
    """Records the message. True if the panel will read it without being asked to reconsider.

    Raises Problem if its order is refused, but only once its facts and any alert are stored.
    """
    refusals: list[Problem] = []
    count = cache(lambda: bot.count_action(caller))  # Once, however often `decide` runs.

    def decide(case: Case) -> Sequence[e.Event]:
        refusals.clear()
        if _is_old(case, message):
            return []
        known = case.messages.get(message.id)
        # Mending a typo in a mention does not give its order again.
        ordering = message.mention and not (known and known.said.mention)
        wish = (
            intent(case, message.text or "reconsider" * bool(message.uploads)) if ordering else None
        )
        facts: list[e.Event] = []
        try:
            if known or message.uploads or (message.text and not (wish and wish.bare)):
                facts = _facts(case, caller, message)
            return [*facts, *_orders(case, caller, message, wish, count), *checks(case, facts)]
        except Problem as problem:
            refusals.append(problem)
            return [*facts, *checks(case, facts)]

    def checks(case: Case, facts: list[e.Event]) -> list[e.Event]:
        return recheck(bot.rules, case, facts, message.text[: 2 * LONGEST_MESSAGE])

    case = await bot.log.append_optimistic(case_id, decide, message.key(case_id))
    if refusals:
        raise refusals[0]
    return message.mention or not (case.current_reply or case.halt)


async def alert_only(bot: BotContext, case_id: int, message: Message, final: bool = True) -> None:
    """Someone who may not steer the case, or is not yet known to, can still raise an alert."""
    text, key = message.text[: 2 * LONGEST_MESSAGE], message.key(case_id) if final else None
    await bot.log.append_optimistic(case_id, lambda case: alert(bot.rules, case, text), key)


async def alert_outside_a_case(
    bot: BotContext, place: Place, thread: str, message: Message
) -> None:
    """Posts any alert straight to a thread of ours whose case is unknown or cannot be stored."""
    flags = await asyncio.to_thread(bot.rules.red_flags, message.text[: 2 * LONGEST_MESSAGE])
    key = f"alert-{message.key(0)}"
    if flags and key not in bot.alerted:  # The platform may deliver the message again.
        await bot.outbox.channels[place.platform].post(place, thread, key, unstored_alert(flags))
        bot.alerted.add(key)


async def withdraw(bot: BotContext, case_id: int, message_id: str) -> None:
    def decide(case: Case) -> Sequence[e.Event]:
        events = [] if message_id in case.deleted else [e.Withdrew(message=message_id)]
        return [*events, *recheck(bot.rules, case, events, "")]

    await bot.log.append_optimistic(case_id, decide)


def _is_old(case: Case, message: Message) -> bool:
    known = case.messages.get(message.id)
    if known is None or message.id in case.deleted:
        return message.id in case.deleted
    said = known.said
    same = (said.text.raw, said.mention, said.uploads) == (
        message.text,
        message.mention,
        message.uploads,
    )
    return same or message.version < said.version


def _facts(case: Case, caller: Caller, message: Message) -> list[e.Event]:
    if len(message.text) > LONGEST_MESSAGE:
        raise Problem(
            f"Not read: a reply may have {LONGEST_MESSAGE:,} characters. Attach it as a file."
        )
    if len(case.messages) >= MAX_MESSAGES and message.id not in case.messages:
        raise Problem(f"Not read: a case may have {MAX_MESSAGES:,} replies. Open a new case.")
    if message.uploads and len(case.uploads(case.revision)) + len(message.uploads) > MAX_FILES:
        raise Problem(f"Not read: a case may have {MAX_FILES} files. Open a new case.")
    masker = Masker(case.placeholders)
    said = e.MessagePosted(
        by=caller.person,
        message=message.id,
        version=message.version,
        text=masker.write(message.text),
        mention=message.mention,
        uploads=message.uploads,
    )
    return [said, *masker.events()]


def _orders(
    case: Case, caller: Caller, message: Message, wish: Intent | None, count: Callable[[], None]
) -> list[e.Event]:
    if wish is None or wish.verb == "nothing":
        return []
    if wish.verb == "help":
        raise Problem(f"In a case's thread, try:\n{ORDERS}")
    if wish.verb == "stop":
        return stopping(case, caller)
    count()
    if wish.verb == "ask":
        return [e.Asked(by=caller.person, message=message.id, seat=wish.seats[0])]
    if wish.verb == "reconsider":
        return going_on(case, caller)
    return inviting(case, caller, wish.seats)
