"""Reading threads again, for what was written, edited or deleted while the bot was away."""

from collections.abc import Awaitable, Callable, Iterable

from mdt.bot.handlers.messages import withdraw
from mdt.bot.post import STATUS
from mdt.bot.slack import Json
from mdt.bot.slack.client import pages
from mdt.bot.slack.events import Events


def noticing_gaps(listeners: Iterable[Callable[[], None]]) -> Callable[..., Awaitable[None]]:
    """Slack greets each new socket, and does not promise to replay what came before it."""
    greeted = False

    async def listen(_client: object, frame: Json, _raw: str) -> None:
        nonlocal greeted
        if frame.get("type") == "hello":
            for listener in listeners if greeted else ():
                listener()
            greeted = True

    return listen


async def catch_up(events: Events, case_id: int) -> None:
    bot = events.bot
    case = await bot.log.load(case_id)
    root = (await bot.outbox.sent.of(case_id, STATUS)).get(STATUS)
    if not root or not root.ref:
        return
    channel = case.opened.place.channel
    replies = pages(events.client.conversations_replies, "messages", channel=channel, ts=root.ref)
    thread = {written["ts"]: written async for written in replies}
    for written in thread.values():
        await events.reply(channel, written)
    for said in case.facts(case.revision):
        # Facts also come from buttons and the terminal. Only Slack's own ids hold a full stop.
        if "." in said.message and said.message not in thread and root.ref in thread:
            await withdraw(bot, case_id, said.message)
