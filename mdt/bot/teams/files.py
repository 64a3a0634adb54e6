"""Files, which Teams lets a bot take and give only in a private chat."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from uuid import uuid4

from pydantic import TypeAdapter

from mdt.bot.card import Form, Mistake
from mdt.bot.channel import File, Refused, Unavailable, Undeliverable
from mdt.bot.handlers.context import BotContext, Press
from mdt.bot.handlers.meetings import paper_file
from mdt.bot.handlers.opening import MAX_FILES
from mdt.bot.record import as_word
from mdt.bot.teams import Json
from mdt.bot.teams.cards import carrying
from mdt.bot.teams.client import Client
from mdt.bot.teams.directory import Access
from mdt.bot.teams.private import Aside
from mdt.case.events import Upload
from mdt.case.values import Problem, Value
from mdt.chart.readers import MAX_BYTES
from mdt.store.site_state import SiteState
from mdt.tasks import log_failure

WAITING_SECONDS = 1800
"""The address that Teams gives for a file lasts about an hour."""
DOWNLOAD_WAITS = (1, 2, 4, 8, 16, 0)
OUT_OF_REACH = (
    "Teams does not give a bot the files in a channel. Send it to MDT in a private chat and then "
    "write “@MDT attach” here, or paste its text."
)
TRAY = "teams files"
SWEEP_SECONDS = 60
CONSENT = "application/vnd.microsoft.teams.card.file.consent"
FILE_CARD = "application/vnd.microsoft.teams.card.file.info"


class Waiting(Value):
    id: str
    person: str
    until: float
    upload: Upload


STORED = TypeAdapter(list[Waiting])


@dataclass
class Tray:
    """Files that people have sent privately. None joins a case until its sender ticks it there.

    The store holds each one's name and address. Its content stays in the sender's OneDrive.
    """

    site_state: SiteState
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def add(self, person: str, uploads: Iterable[Upload]) -> None:
        def added(files: list[Waiting]) -> list[Waiting]:
            known = {file.upload for file in files if file.person == person}
            new = [upload for upload in uploads if upload not in known]
            if len(known) + len(new) > MAX_FILES:
                raise Problem(f"Not taken: at most {MAX_FILES} files can wait at once.")
            until = time.time() + WAITING_SECONDS
            return files + [
                Waiting(id=uuid4().hex[:8], person=person, until=until, upload=upload)
                for upload in new
            ]

        await self._change(added)

    async def offered_on(self, form: Form, person: str) -> Form:
        """Returns the form with this person's files as the choices of its field for files."""
        names = {id: upload.name for id, upload in (await self._of(person)).items()}
        fields = (replace(f, choices=names) if f.kind == "files" else f for f in form.fields)
        return replace(form, fields=tuple(fields))

    async def ticked(self, person: str, ids: list[str]) -> tuple[Upload, ...]:
        waiting = await self._of(person) if ids else {}
        if not waiting.keys() >= set(ids):
            raise Mistake("files", "A file is no longer waiting. Untick it, and send it again.")
        return tuple(waiting[id] for id in ids)

    async def remove(self, person: str, ids: list[str]) -> None:
        """Forgets files that have joined a case, so that they are not offered for the next."""
        if ids:
            await self._change(lambda fs: [f for f in fs if f.person != person or f.id not in ids])

    async def keep_swept(self) -> None:
        """Deletes, from now on, the files that nobody ticked in time."""
        while True:
            try:
                await self._change(list)
            except Exception as error:
                log_failure("forgetting the files that waited in Teams", error)
            await asyncio.sleep(SWEEP_SECONDS)

    async def _of(self, person: str) -> dict[str, Upload]:
        return {f.id: f.upload for f in _unexpired(await self._load()) if f.person == person}

    async def _load(self) -> list[Waiting]:
        return STORED.validate_json(await self.site_state.get(TRAY) or "[]")

    async def _change(self, change: Callable[[list[Waiting]], list[Waiting]]) -> None:
        async with self._turn:
            before = await self._load()
            if (after := change(_unexpired(before))) != before:
                await self.site_state.set(TRAY, STORED.dump_json(after).decode() if after else None)


def _unexpired(files: list[Waiting]) -> list[Waiting]:
    return [file for file in files if file.until > time.time()]


async def download(client: Client, upload: Upload) -> bytes:
    """Fetches a file, as often as it is asked for. Raises Problem if it cannot be had."""
    if not (client.is_connector(upload.ref) or client.cloud.drives.match(upload.ref)):
        raise Problem(OUT_OF_REACH)
    for wait in DOWNLOAD_WAITS:
        try:
            return await _download(client, upload.ref)
        except Undeliverable:
            break
        except Unavailable as error:  # Teams often answers 403 about a picture that is new.
            if isinstance(error, Refused) and not client.is_connector(upload.ref):
                break
            await asyncio.sleep(wait)
    raise Problem("Teams did not hand it over. Send it again, or paste its text.")


async def _download(client: Client, url: str) -> bytes:
    """Fetches once. Only the connector gets our token: httpx drops it on a redirect elsewhere."""
    headers, data = {}, bytearray()
    if client.is_connector(url):
        headers["Authorization"] = f"Bearer {await client.token(client.cloud.identity.bot_scope)}"
    fetching = client.http.http.stream("GET", url, headers=headers, follow_redirects=True)
    async with client.calling("Teams's file store"), fetching as response:
        if not response.is_success:
            await response.aread()
            response.raise_for_status()
        if response.history and "text/html" in response.headers.get("content-type", ""):
            raise Undeliverable("the address has expired, and leads to a sign-in page")
        async for chunk in response.aiter_bytes():
            data += chunk
            if len(data) > MAX_BYTES:
                break
    return bytes(data)


async def _record(bot: BotContext, press: Press, full: bool) -> File:
    case = await bot.case(press)
    return File(f"case-{case.id}.docx", await asyncio.to_thread(as_word, case, full))


FILES: dict[str, Callable[[BotContext, Press], Awaitable[File]]] = {
    "record": partial(_record, full=False),
    "full-record": partial(_record, full=True),
    "pack": partial(paper_file, paper="pack"),
    "minutes": partial(paper_file, paper="minutes"),
}
"""What makes the file of each button that asks for one."""


async def offer_file(bot: BotContext, aside: Aside, action: str, press: Press) -> None:
    """Asks the person's consent to put a button's Word file into their OneDrive."""
    file, channel = await FILES[action](bot, press), press.caller.place.channel
    content = {
        "description": "It is not de-identified. Erasing a case does not erase this copy.",
        "sizeInBytes": len(file.data),
        "acceptContext": {"channel": channel, "case": press.value, "action": action},
        "declineContext": {},
    }
    offer = {"contentType": CONSENT, "name": file.name, "content": content}
    await aside.send_to_chat(carrying(offer))


async def deliver_file(bot: BotContext, access: Access, aside: Aside, consent: Json) -> None:
    """Uploads the file if they consent, and are still a clinician in its channel."""
    if consent["action"] != "accept":
        return
    context, slot = consent["context"], consent["uploadInfo"]
    caller = await access.caller(aside.user, str(context["channel"]))
    make = FILES.get(str(context.get("action")), FILES["record"])
    file = await make(bot, Press(caller, str(context["case"])))
    await _upload(aside.client, slot["uploadUrl"], file.data)
    content = {"uniqueId": slot["uniqueId"], "fileType": slot["fileType"]}
    where = {"name": slot["name"], "contentUrl": slot["contentUrl"]}
    await aside.send_to_chat(carrying({"contentType": FILE_CARD, "content": content} | where))


async def _upload(client: Client, url: str, data: bytes) -> None:
    if not client.cloud.drives.match(url):
        raise Undeliverable("the address for the file is not OneDrive's")
    whole = {"Content-Range": f"bytes 0-{len(data) - 1}/{len(data)}"}
    async with client.calling("OneDrive"):
        await client.http.put(url, content=data, headers=whole)
