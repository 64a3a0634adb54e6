"""Someone who works in one channel, and tries again only when told that something failed."""

import asyncio
import re
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

import aiohttp

from benchmarks.faults.world import Chat, FaultyTeams
from mdt.bot.handlers.context import STALE
from tests.standins.chat import Post, Shown, User
from tests.standins.teams_cards import inputs

T = TypeVar("T")
FAILED = "Please try again."
PAUSE = 0.2


@dataclass
class Thread:
    """A case's or a meeting's thread, and what the clinician has done in it."""

    root: str
    number: int
    said: list[str] = field(default_factory=list)
    presses: Counter[str] = field(default_factory=Counter)


class Clinician:
    """What was acknowledged is taken on trust. Each has a channel of their own."""

    def __init__(self, chat: Chat, number: int) -> None:
        self.chat, self.channel, self.user = chat, f"C{number}", User(f"U{number}", "Dr Okafor")
        self.doing, self.last_told = "starting", ""
        self.unheard = 0
        """Replies that found the bot down, and were never sent to it again."""
        chat.add_user(self.user)
        chat.add_channel(self.channel, members=[self.user.id])

    async def open_case(self, title: str, file: bytes | None = None, **values: str) -> Thread:
        files = {"note.txt": file} if file else None
        if files and isinstance(chat := self.chat, FaultyTeams):
            await self._insist(lambda: chat.chat(self.user, files=files), _says("received"))
            form, files = await self.command("new-case"), None
            values["files"] = inputs(form.view["card"])["files"]["choices"][-1]["value"]
        else:
            form = await self.command("new-case")
        shown = await self.submit(form, values | {"title": title}, files)
        if "patient" in values:
            shown = await self.submit(accepted(shown), {"confirm": "Yes, this is the patient"})
        accepted(shown)
        return await self.thread("Case", title)

    async def thread(self, kind: str, title: str) -> Thread:
        """Waits for a case's or a meeting's card in the open channel."""
        posts = await self.wait(
            f"the card of {title}",
            lambda: [post for post in self.chat.posts(self.channel) if title in post.text],
        )
        return Thread(posts[0].id, int(re.findall(rf"{kind} (\d+)", posts[0].text)[0]))

    async def say(self, thread: Thread, text: str) -> None:
        self.doing = "replying"
        event = self.chat.write_reply(self.user, self.channel, thread.root, text)
        thread.said.append(text)
        while True:
            try:
                await self.chat.event(event)
                break
            except aiohttp.ClientResponseError:
                await asyncio.sleep(PAUSE)
            except aiohttp.ClientError:
                self.unheard += 1
                return
        with suppress(aiohttp.ClientError):  # As when the platform misses the acknowledgement.
            await self.chat.event(event)

    async def command(self, text: str) -> Shown:
        """Returns the form that a command opens."""
        self.doing = f"giving the command {text}"
        return await self._insist(
            lambda: self.chat.command(self.user, self.channel, text), _is_form
        )

    async def form(self, thread: Thread, label: str) -> Shown:
        return await self.press(thread, label, _is_form)

    async def fill(self, thread: Thread, label: str, **values: str) -> None:
        accepted(await self.submit(await self.form(thread, label), values))

    async def press(
        self, thread: Thread, label: str, worked: Callable[[Shown], bool] | None = None
    ) -> Shown:
        post = await self.post_with(thread, label)

        async def press() -> Shown:
            self.doing = f"pressing {label}"
            thread.presses[label] += 1
            return await self.chat.press(self.user, post, label)

        return await self._insist(press, worked or _counted)

    async def submit(
        self, form: Shown, values: dict[str, str], files: dict[str, bytes] | None = None
    ) -> Shown:
        """The form stays open until it is acknowledged, so it is sent again as the same form."""
        self.doing = "sending a form"
        return await self._insist(
            lambda: self.chat.submit(self.user, form, values, files),
            lambda shown: FAILED not in str(shown.errors) and "patient" not in shown.errors,
        )

    async def download(self, thread: Thread, label: str) -> bytes:
        """Returns the Word file that a button gives. Teams hands it over during the press."""

        def files() -> list[bytes]:
            return [post.file for post in self.posts(thread) if post.file]

        if not isinstance(chat := self.chat, FaultyTeams):
            await self.press(thread, label)
            return (await self.wait(label, files))[-1]
        await self.press(thread, label, lambda _: bool(chat.records.get(thread.root)))
        return chat.records[thread.root]

    def posts(self, thread: Thread) -> list[Post]:
        roots = [post for post in self.chat.posts(self.channel) if post.id == thread.root]
        return roots + self.chat.posts(self.channel, thread.root)

    def saying(self, thread: Thread, words: str) -> list[Post]:
        return [post for post in self.posts(thread) if words in post.text]

    async def see(self, thread: Thread, words: str) -> None:
        await self.wait(f"“{words}”", lambda: self.saying(thread, words))

    async def post_with(self, thread: Thread, *labels: str) -> Post:
        def found() -> list[Post]:
            return [post for post in self.posts(thread) if post.buttons.keys() & labels]

        return (await self.wait(labels[0], found))[-1]

    async def wait(self, what: str, found: Callable[[], T]) -> T:
        """Looks again only when the channel has changed, since reading it is the costly part."""
        self.doing, messages = f"waiting for {what}", self.chat.api.messages[self.channel]
        while not (it := found()):
            before = [dict(message) for message in messages.values()]
            while before == list(messages.values()):
                await asyncio.sleep(PAUSE)
        return it

    async def _insist(
        self, act: Callable[[], Awaitable[Shown]], worked: Callable[[Shown], bool]
    ) -> Shown:
        while True:
            with suppress(aiohttp.ClientError):
                shown = await act()
                self.last_told = shown.text
                if worked(shown):
                    return shown
                assert STALE not in shown.text, "a button was refused as stale"
            await asyncio.sleep(PAUSE)


def accepted(shown: Shown) -> Shown:
    assert not shown.errors, f"a form was refused: {shown.errors}"
    return shown


def _counted(shown: Shown) -> bool:
    return FAILED not in shown.text and STALE not in shown.text


def _is_form(shown: Shown) -> bool:
    return bool(shown.fields)


def _says(words: str) -> Callable[[Shown], bool]:
    return lambda shown: words in shown.text
