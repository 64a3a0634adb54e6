"""Reading threads again: Teams does not redeliver what was written while the bot was away."""

import logging
from dataclasses import replace

from mdt.bot.channel import Undeliverable
from mdt.bot.handlers.messages import alert_only
from mdt.bot.post import STATUS
from mdt.bot.teams import Json
from mdt.bot.teams.activity import THREAD
from mdt.bot.teams.commands import command_in
from mdt.bot.teams.events import Events
from mdt.bot.teams.history import History
from mdt.bot.teams.inbound import Reply, attached_to, files_of, from_graph, is_bot
from mdt.bot.teams.private import Aside
from mdt.case.state import Case

logger = logging.getLogger(__name__)


async def catch_up(events: Events, case_id: int) -> None:
    bot, directory = events.bot, events.access.directory
    case = await bot.log.load(case_id)
    root = (await bot.outbox.sent.of(case_id, STATUS)).get(STATUS)
    if not root or not root.ref:
        return
    channel = case.opened.place.channel
    try:
        thread = [message async for message in History(directory).messages(channel, root.ref)]
    except Undeliverable as error:
        logger.warning("case %s: its thread cannot be read again: %s", case_id, error)
        return
    service_url = await directory.service_url(channel)
    aside = Aside(directory.client, service_url, f"{channel}{THREAD}{root.ref}", "")
    for message in sorted(thread, key=lambda message: int(message["id"])):  # An id is a time.
        if not is_bot(message.get("from"), directory.client.client_id):
            await _read(events, case, aside, message)


async def _read(events: Events, case: Case, aside: Aside, message: Json) -> None:
    if message.get("deletedDateTime"):
        if {message["id"], files_of(message["id"])} & case.messages.keys():
            await events.withdraw(case.id, message["id"])
        return
    written = from_graph(message, aside.client.client_id)
    if command_in(written, targeted=False, in_a_case=True) is not None:
        return  # Its moment has passed, and it may be about another patient.
    if not (user := (message.get("from") or {}).get("user")):
        await alert_only(events.bot, case.id, written)
        return
    aside = replace(aside, user=user["id"])
    if await _is_news(events, case, written):
        await events.reply(aside, case.id, written)
    await events.files(aside, case.id, written.id, attached_to(message))


async def _is_news(events: Events, case: Case, written: Reply) -> bool:
    """An edit's activity is stamped later than Graph stamps it, so its key alone cannot say."""
    if known := case.messages.get(written.id):
        return written.version > known.said.version
    was_an_order = written.mention and await events.bot.log.has_seen(
        replace(written, version=0).key(case.id)
    )
    return not was_an_order
