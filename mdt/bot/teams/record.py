"""Handing over the Word record: Teams asks the person's consent, then takes it into OneDrive."""

import asyncio

from microsoft_teams.api.activities.message import MessageActivityInput

from mdt.bot.handlers.context import BotContext, Press
from mdt.bot.record import as_word
from mdt.bot.teams import Json
from mdt.bot.teams.access import Access
from mdt.bot.teams.files import upload
from mdt.bot.teams.private import Aside

CONSENT = "application/vnd.microsoft.teams.card.file.consent"
FILE_CARD = "application/vnd.microsoft.teams.card.file.info"


async def offer_record(bot: BotContext, aside: Aside, press: Press) -> None:
    case = await bot.case(press)
    content = {
        "description": "The record of the meeting. Erasing the case does not erase this copy.",
        "sizeInBytes": len(await asyncio.to_thread(as_word, case)),
        "acceptContext": {"channel": press.caller.place.channel, "case": press.value},
        "declineContext": {},
    }
    await _send(aside, {"contentType": CONSENT, "name": f"case-{case.id}.docx", "content": content})


async def deliver_record(bot: BotContext, access: Access, aside: Aside, consent: Json) -> None:
    """They may have left the channel since the offer, so their access is checked again."""
    if consent["action"] != "accept":
        return
    context, slot = consent["context"], consent["uploadInfo"]
    caller = await access.caller(aside.user, str(context["channel"]))
    case = await bot.case(Press(caller, str(context["case"])))
    await upload(aside.client, slot["uploadUrl"], await asyncio.to_thread(as_word, case))
    content = {"uniqueId": slot["uniqueId"], "fileType": slot["fileType"]}
    where = {"name": slot["name"], "contentUrl": slot["contentUrl"]}
    await _send(aside, {"contentType": FILE_CARD, "content": content} | where)


async def _send(aside: Aside, attachment: Json) -> None:
    await aside.send_to_chat(MessageActivityInput.model_validate({"attachments": [attachment]}))
