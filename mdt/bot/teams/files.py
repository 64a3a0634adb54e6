"""Files, which Teams lets a bot take and give only in a private chat."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from uuid import uuid4

from mdt.bot.card import Form, Mistake
from mdt.bot.channel import Unavailable, Undeliverable
from mdt.bot.handlers.opening import MAX_FILES
from mdt.bot.teams.client import Client
from mdt.case.events import Upload
from mdt.case.values import Problem
from mdt.chart.readers import MAX_BYTES

WAITING_SECONDS = 1800
"""The address that Teams gives for a file lasts about an hour."""
DOWNLOAD_WAITS = (1, 2, 4, 8, 16, 0)
OUT_OF_REACH = (
    "Teams does not give a bot the files in a channel. Send it to MDT in a private chat and then "
    "write “@MDT attach” here, or paste its text."
)


@dataclass
class Tray:
    """Files that people have sent privately. None joins a case until its sender ticks it there."""

    _waiting: dict[str, dict[str, tuple[float, Upload]]] = field(default_factory=dict)

    def add(self, person: str, uploads: Iterable[Upload]) -> None:
        known = {upload for _, upload in self._of(person).values()}
        until = time.monotonic() + WAITING_SECONDS
        new = {uuid4().hex[:8]: (until, upload) for upload in uploads if upload not in known}
        if len(known) + len(new) > MAX_FILES:
            raise Problem(f"Not taken: at most {MAX_FILES} files can wait at once.")
        self._waiting = {who: files for who in self._waiting if (files := self._of(who))}
        self._waiting[person] = self._of(person) | new

    def offered_on(self, form: Form, person: str) -> Form:
        names = {id: upload.name for id, (_, upload) in self._of(person).items()}
        fields = (replace(f, choices=names) if f.kind == "files" else f for f in form.fields)
        return replace(form, fields=tuple(fields))

    def ticked(self, person: str, ids: str) -> tuple[Upload, ...]:
        waiting = self._of(person)
        try:
            return tuple(waiting[id][1] for id in ids.split(",") if id)
        except KeyError:
            raise Mistake(
                "files", "A file is no longer waiting. Untick it, and send it again."
            ) from None

    def remove(self, person: str, ids: str) -> None:
        """So that one patient's file is not offered for the next."""
        for id in ids.split(","):
            self._waiting.get(person, {}).pop(id, None)

    def _of(self, person: str) -> dict[str, tuple[float, Upload]]:
        waiting = self._waiting.get(person, {}).items()
        return {id: entry for id, entry in waiting if entry[0] > time.monotonic()}


async def download(client: Client, upload: Upload) -> bytes:
    if not (client.is_connector(upload.ref) or client.cloud.drives.match(upload.ref)):
        raise Problem(OUT_OF_REACH)
    for wait in DOWNLOAD_WAITS:
        try:
            return await _download(client, upload.ref)
        except Undeliverable:
            break
        except Unavailable:
            await asyncio.sleep(wait)
    raise Problem("Teams did not hand it over. Send it again, or paste its text.")


async def upload(client: Client, url: str, data: bytes) -> None:
    if not client.cloud.drives.match(url):
        raise Undeliverable("the address for the file is not OneDrive's")
    whole = {"Content-Range": f"bytes 0-{len(data) - 1}/{len(data)}"}
    async with client.calling("OneDrive"):
        await client.http.put(url, content=data, headers=whole)


async def _download(client: Client, url: str) -> bytes:
    """A pasted picture is with the connector. httpx drops the token on a redirect elsewhere."""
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
