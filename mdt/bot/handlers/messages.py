"""Replies in a case's thread: new, edited and deleted."""

import asyncio
import zlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from mdt.bot.card import Button, Card, sections
from mdt.bot.cards.notices import unstored_alert
from mdt.bot.cards.wording import ticket
from mdt.bot.channel import Unavailable
from mdt.bot.handlers.context import BotContext, Caller, Press, Response
from mdt.bot.handlers.mentions import ORDERS, Intent, intent, is_small_talk
from mdt.bot.handlers.opening import MAX_FILES
from mdt.bot.handlers.steering import invite_events, resume_events, stop_events
from mdt.case import events as e
from mdt.case.state import Case
from mdt.case.values import Place, Problem, now
from mdt.orchestrator.checks import after_change, alert
from mdt.orchestrator.intake import Masker, about_another_patient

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
        """The id of this edit as an input. Slack times edits to the second, so its text counts."""
        content = zlib.crc32(ascii((self.text, self.mention, self.uploads)).encode()) % 2**16
        return f"{case_id} {self.id} {self.version} {content}"


async def on_message_from(
    bot: BotContext, writer: Awaitable[Caller], case_id: int, message: Message
) -> Card | bool:
    """As `on_message`, once the platform has said who wrote it. If it cannot, it only alerts."""
    try:
        caller = await writer
    except (Problem, Unavailable) as refusal:
        await alert_only(bot, case_id, message, final=isinstance(refusal, Problem))
        raise
    return await on_message(bot, caller, case_id, message)


async def on_message(
    bot: BotContext, caller: Caller, case_id: int, message: Message
) -> Card | bool:
    """Records a message. Returns a card for its writer, or whether the panel will now read it.

    Raises Problem if its order is refused, but only once its facts and any alert are stored.
    """
    refusals: list[Problem] = []
    intents: list[Intent] = []
    count = cache(lambda: bot.count_action(caller))  # Once, however often `decide` runs.

    def decide(case: Case) -> Sequence[e.Event]:
        refusals.clear()
        intents.clear()
        if _is_old(case, message):
            return []
        meant, stored, orders = _new_intent(case, message), list[e.Event](), list[e.Event]()
        role = _role(case, message, meant)
        try:
            stored = _stored(case, caller, message, role) if role else []
            if meant and role != "held":
                intents.append(meant)
                orders = _orders(case, caller, message, meant, count)
        except Problem as problem:
            refusals.append(problem)
        if stored and role == "fact":
            return [
                *stored,
                *orders,
                *after_change(bot.rules, case, [*stored, *orders], {message.id}),
            ]
        undone = after_change(bot.rules, case, stored) if message.id in case.messages else []
        return [*stored, *orders, *undone, *_alert_outside_the_chart(bot, case, message)]

    case = await bot.log.append_optimistic(case_id, decide, message.key(case_id))
    if refusals:
        raise refusals[0]
    at_rest = bool(case.current_reply or case.halt)
    if intents and intents[0].verb == "fact" and (at_rest or _reads_like_an_order(case, message)):
        return _kept_as_fact(case, at_rest)
    return message.id not in case.set_aside and (message.mention or not at_rest)


async def confirm_patient(bot: BotContext, press: Press) -> Response:
    """Lets the panel read a message that was held back, if its writer says so."""

    def decide(case: Case) -> list[e.Event]:
        first = next(iter(case.log[press.number(1) :]), None)
        held = case.set_aside.get(first.message) if isinstance(first, e.MessagePosted) else None
        if not held or held.role != "held":
            raise Problem("That message is no longer held back.")
        if held.by.id != press.caller.person.id:
            raise Problem(f"Only {held.by.name}, who wrote it, can confirm it.")
        confirmed = [
            held.model_copy(
                update={"role": "fact", "at": now(), "written": held.written or held.at}
            )
        ]
        return [*confirmed, *after_change(bot.rules, case, confirmed, {held.message})]

    case = await bot.change(press, decide)
    return _kept_as_fact(case, at_rest=True) if case.current_reply or case.halt else None


async def alert_only(bot: BotContext, case_id: int, message: Message, final: bool = True) -> None:
    """Raises any alert in a message from someone who may not steer the case, and stores no more."""
    key = message.key(case_id) if final else None
    await bot.log.append_optimistic(
        case_id, lambda case: _alert_outside_the_chart(bot, case, message), key
    )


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
        return [*events, *after_change(bot.rules, case, events)]

    await bot.log.append_optimistic(case_id, decide)


def _known(case: Case, message: Message) -> e.MessagePosted | None:
    """The message as it was last stored."""
    counted = case.messages.get(message.id)
    return case.set_aside.get(message.id) or (counted.posted if counted else None)


def _is_old(case: Case, message: Message) -> bool:
    if message.id in case.deleted:
        return True
    if not (known := _known(case, message)):
        return False
    stored = known.text.raw, known.mention, known.uploads
    is_same = stored == (message.text, message.mention, message.uploads)
    return is_same or message.version < known.version


def _new_intent(case: Case, message: Message) -> Intent | None:
    """What a mention asks for. Fixing a typo in one does not give its order again."""
    known = _known(case, message)
    if not message.mention or (known and known.mention and known.role != "chat"):
        return None
    return intent(case, message.text) if message.text or not message.uploads else Intent("fact")


def _role(case: Case, message: Message, meant: Intent | None) -> e.Role | None:
    """How the message is stored, or None for a bare order."""
    known = _known(case, message)
    if not (known or message.uploads) and (not message.text or (meant and meant.bare)):
        return None
    if not message.uploads and is_small_talk(case, message.text):
        # An answer such as "all good" stays an answer when it is edited later.
        was_answer = known and known.role == "fact" and not any(map(str.isdigit, known.text.raw))
        return "fact" if was_answer else "chat"
    confirmed = known and known.role == "fact" and about_another_patient(case, known.text.raw)
    is_stop = meant is not None and meant.verb == "stop"
    return (
        "held"
        if not (confirmed or is_stop) and about_another_patient(case, message.text)
        else "fact"
    )


def _stored(case: Case, caller: Caller, message: Message, role: e.Role) -> list[e.Event]:
    if len(message.text) > LONGEST_MESSAGE:
        raise Problem(
            f"Not read: a reply may have {LONGEST_MESSAGE:,} characters. Attach it as a file."
        )
    if len(case.messages) + len(case.set_aside) >= MAX_MESSAGES and not _known(case, message):
        raise Problem(f"Not read: a case may have {MAX_MESSAGES:,} replies. Open a new case.")
    if message.uploads and len(case.uploads(case.revision)) + len(message.uploads) > MAX_FILES:
        raise Problem(f"Not read: a case may have {MAX_FILES} files. Open a new case.")
    masker = Masker.of(case)
    posted = e.MessagePosted(
        by=caller.person,
        message=message.id,
        version=message.version,
        text=masker.write(message.text),
        mention=message.mention,
        uploads=message.uploads,
        written=message.written,
        role=role,
    )
    return [posted, *masker.events()]


def _orders(
    case: Case, caller: Caller, message: Message, meant: Intent, count: Callable[[], None]
) -> list[e.Event]:
    if meant.verb in ("nothing", "fact"):
        return []
    if meant.verb == "help":
        raise Problem(f"In a case's thread, try:\n{ORDERS}")
    if meant.verb == "stop":
        return stop_events(case, caller)
    count()
    if meant.verb == "ask":
        return [e.Asked(by=caller.person, message=message.id, seat=meant.seats[0])]
    if meant.verb == "reconsider":
        return resume_events(case, caller)
    return invite_events(case, caller, meant.seats)


def _alert_outside_the_chart(bot: BotContext, case: Case, message: Message) -> list[e.Event]:
    flags = bot.rules.red_flags(message.text[: 2 * LONGEST_MESSAGE])
    return alert(case, flags, in_chart=False)


def _reads_like_an_order(case: Case, message: Message) -> bool:
    """Whether it is a few words with no figure that answer nothing, and so may be a command."""
    few = 0 < len(message.text.split()) <= 3 and not any(map(str.isdigit, message.text))
    return few and not case.request


def _kept_as_fact(case: Case, at_rest: bool) -> Card:
    then = "Press Reconsider, and the panel will read it." if at_rest else "The panel will read it."
    again = Button("Reconsider", "reconsider", ticket(case), "primary")
    return Card(
        sections=sections(
            ("", f"Kept as a fact of the case. {then}"), ("To give an order", ORDERS)
        ),
        buttons=(again,) if at_rest else (),
    )
