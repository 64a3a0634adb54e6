"""Sending to Slack and fetching from it, for the outbox."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlsplit

import aiohttp
from slack_sdk.errors import SlackRequestError

from mdt.backoff import Backoff
from mdt.bot.card import Card
from mdt.bot.channel import File, Refused, ThreadGone, Unavailable, Undeliverable
from mdt.bot.slack import Json
from mdt.bot.slack.blocks import ROOM, message, persona
from mdt.bot.slack.client import Client, SlackError, pages
from mdt.bot.slack.inbound import is_ours, is_voice_clip
from mdt.case.events import Upload
from mdt.case.values import Person, Place, Problem
from mdt.chart.readers import MAX_BYTES

GONE = ("message_not_found", "thread_not_found", "file_not_found", "file_deleted")
NO_PREVIEWS: Json = {"unfurl_links": False, "unfurl_media": False}
CLOCK_SKEW = 300
DOWNLOAD_TRIES, DOWNLOAD_BACKOFF = 6, Backoff(1, 16)
CUE = re.compile(r"^(WEBVTT.*|.* --> .*|)\n|^- ", re.MULTILINE)
"""All in a WebVTT transcript but its words."""
EDITS_PER_POST = 0.75
"""Slack takes a post a second in each channel, and about 50 edits a minute in the workspace."""

INVITE = "The bot is not in the channel: type /invite @MDT there"
ALLOW_POSTS = "The channel does not let the bot post: ask its manager to allow that"
ALLOW_FILES = "The workspace does not take the bot's files: ask its administrator to allow them"
ASK_ADMINISTRATOR = "Slack has suspended the bot's access: ask the workspace's administrator"
REFUSALS = {
    "not_in_channel": INVITE,
    "channel_not_found": INVITE,  # All that Slack says of a private channel that the bot has left.
    "restricted_action": ALLOW_POSTS,
    "restricted_action_read_only_channel": ALLOW_POSTS,
    "restricted_action_thread_only_channel": ALLOW_POSTS,
    "restricted_action_non_threadable_channel": ALLOW_POSTS,
    "restricted_action_thread_locked": ALLOW_POSTS,
    "posting_to_channel_denied": ALLOW_POSTS,
    "posting_to_general_channel_denied": ALLOW_POSTS,
    "file_uploads_disabled": ALLOW_FILES,
    "file_uploads_except_images_disabled": ALLOW_FILES,
    "file_upload_size_restricted": ALLOW_FILES,
    "storage_limit_reached": ALLOW_FILES,
    "access_denied": ASK_ADMINISTRATOR,
    "ekm_access_denied": ASK_ADMINISTRATOR,
    "no_permission": ASK_ADMINISTRATOR,
    "team_access_not_granted": ASK_ADMINISTRATOR,
}


@asynccontextmanager
async def _naming_refusals() -> AsyncIterator[None]:
    """Raises Refused, with what to do, for an error that a person can put right."""
    try:
        yield
    except SlackError as error:
        if error.code in REFUSALS:
            raise Refused(f"{REFUSALS[error.code]} ({error.code})") from None
        raise


@dataclass
class SlackChannel:
    client: Client
    session: aiohttp.ClientSession
    identity: Json
    """The reply to auth.test."""
    room: int = ROOM
    pace: float = 1

    @property
    def edit_pace(self) -> float:
        return self.pace * EDITS_PER_POST

    @_naming_refusals()
    async def post(self, place: Place, thread: str | None, key: str, what: Card | File) -> str:
        if isinstance(what, File):
            return await self._upload(place, thread, what)
        body = message(what)
        body["blocks"][0]["block_id"] = key  # It comes back with the message, for `find`.
        posted = await self.client.chat_postMessage(
            channel=place.channel,
            thread_ts=thread,
            reply_broadcast=True if thread and what.broadcast else None,
            **NO_PREVIEWS,
            **body | persona(what),
        )
        is_outside_thread = posted["message"] and "thread_ts" not in posted["message"]
        if thread and is_outside_thread and await self._is_deleted(place, thread):
            await self._delete_stray(place, posted["ts"])
            raise ThreadGone
        return str(posted["ts"])

    @_naming_refusals()
    async def find(self, place: Place, thread: str | None, key: str, since: float) -> str | None:
        try:
            return await self._search(place, thread, key, since)
        except SlackError as error:
            if error.code != "thread_not_found":
                raise
        if stray := await self._search(place, None, key, since):
            await self._delete_stray(place, stray)
        raise ThreadGone

    async def _is_deleted(self, place: Place, thread: str) -> bool:
        """Whether Slack says that the thread is gone. A wrong yes would silence its alerts."""
        try:
            await self.client.conversations_replies(channel=place.channel, ts=thread, limit=1)
        except (Undeliverable, Unavailable) as error:
            return isinstance(error, SlackError) and error.code == "thread_not_found"
        return False

    async def _delete_stray(self, place: Place, stray: str) -> None:
        """Deletes a reply that Slack put in the open channel because its thread was deleted.

        See slack-go/slack#1571.
        """
        try:
            with suppress(Undeliverable):  # Once blanked, it could not be found for another try.
                await self.client.chat_delete(channel=place.channel, ts=stray)
                return
            with suppress(Undeliverable):
                await self.remove(place, stray)
        except Unavailable as error:  # Without `retry_after`, so that it is looked for again.
            raise Unavailable(str(error)) from None

    async def _search(self, place: Place, thread: str | None, key: str, since: float) -> str | None:
        method = self.client.conversations_replies if thread else self.client.conversations_history
        where: Json = {"channel": place.channel} | ({"ts": thread} if thread else {})
        async for found in pages(method, "messages", **where, oldest=f"{since - CLOCK_SKEW:.6f}"):
            if not is_ours(self.identity, found):
                continue
            if any(block.get("block_id") == key for block in found.get("blocks") or ()):
                return str(found["ts"])
            for file in found.get("files") or ():
                if file.get("name", "").endswith(f"-{key}.docx"):
                    return str(file["id"])
        return None

    @_naming_refusals()
    async def edit(self, place: Place, ref: str, card: Card) -> None:
        if not _is_file(ref):
            await self.client.chat_update(channel=place.channel, ts=ref, **message(card))

    @_naming_refusals()
    async def remove(self, place: Place, ref: str) -> None:
        """Deletes a post, after blanking it, since Slack may refuse to delete a persona's."""
        try:
            if _is_file(ref):
                await self.client.files_delete(file=ref)
                return
            with suppress(Undeliverable):
                await self.edit(place, ref, Card("Removed.", notice="Removed."))
            await self.client.chat_delete(channel=place.channel, ts=ref)
        except SlackError as error:
            if error.code not in GONE:
                raise

    async def tell(self, place: Place, person: Person, card: Card) -> None:
        """Sends a direct message, which notifies and stays, or else whispers in the channel.

        A card with buttons is always whispered, since a button acts in the channel that it is in.
        """
        if not card.buttons:
            with suppress(Undeliverable):
                await self.client.chat_postMessage(channel=person.id, **NO_PREVIEWS | message(card))
                return
        await self.client.chat_postEphemeral(channel=place.channel, user=person.id, **message(card))

    async def download(self, place: Place, upload: Upload) -> bytes:
        for failures in range(DOWNLOAD_TRIES):
            await asyncio.sleep(DOWNLOAD_BACKOFF.after(failures) if failures else 0)
            try:
                return await self._download(upload)
            except Undeliverable:
                break
            except (Unavailable, aiohttp.ClientError, TimeoutError):
                continue
        raise Problem("Slack did not hand it over. Attach it again, or paste its text.")

    def link(self, place: Place, ref: str, thread: str | None = None) -> str:
        workspace = self.identity.get("url") or "https://slack.com/"
        address = f"{workspace}archives/{place.channel}/p{ref.replace('.', '')}"
        return f"{address}?thread_ts={thread}&cid={place.channel}" if thread else address

    async def last_replies(self, place: Place, since: datetime) -> dict[str, float]:
        """Returns when each thread started since then last had a reply, by its root's ref."""
        oldest = f"{since.timestamp():.6f}"
        history = self.client.conversations_history
        roots = pages(history, "messages", channel=place.channel, oldest=oldest)
        return {m["ts"]: float(m["latest_reply"]) async for m in roots if "latest_reply" in m}

    async def _upload(self, place: Place, thread: str | None, file: File) -> str:
        try:
            uploaded = await self.client.files_upload_v2(
                channel=place.channel, thread_ts=thread, filename=file.name, file=file.data
            )
        except (SlackRequestError, aiohttp.ClientError, TimeoutError):
            raise Unavailable("Slack did not take the file") from None
        return str(uploaded["files"][0]["id"])

    async def _download(self, upload: Upload) -> bytes:
        if "://" in upload.ref:
            return await self._fetch(upload.ref)
        file = (await self.client.files_info(file=upload.ref))["file"]
        if not is_voice_clip(file):
            return await self._fetch(file.get("url_private", ""))
        if (file.get("transcription") or {}).get("status") == "processing":
            raise Unavailable("Slack is still transcribing the clip")
        if not file.get("vtt"):
            raise Problem("Slack has no transcript of this voice clip. Type what it says.")
        return CUE.sub("", (await self._fetch(file["vtt"])).decode(errors="replace")).encode()

    async def _fetch(self, url: str) -> bytes:
        # A file linked from a cloud drive has that drive's address, which must not get our token.
        file, api = urlsplit(url), urlsplit(self.client.base_url)
        if file.scheme != api.scheme or not f".{file.netloc}".endswith(f".{api.netloc}"):
            raise Problem("It is a link to a file outside Slack. Upload the file itself.")
        headers = {"Authorization": f"Bearer {self.client.token}"}
        async with self.session.get(url, headers=headers, proxy=self.client.proxy) as response:
            if response.status == 429 or response.status >= 500:
                raise Unavailable("Slack's file server is busy")
            # Without the files:read scope, Slack sends its sign-in page.
            if response.status != 200 or (
                response.history and response.content_type == "text/html"
            ):
                raise Undeliverable("file_not_found")
            try:
                return await response.content.readexactly(MAX_BYTES + 1)
            except asyncio.IncompleteReadError as ended:
                return ended.partial


def _is_file(ref: str) -> bool:
    return ref.startswith("F")
