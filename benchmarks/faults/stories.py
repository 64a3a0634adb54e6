"""A clinician who takes one case from its form to its lesson, whatever happens to the bot."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import TypeVar

import aiohttp

from tests.standins.chat import Post, Shown, User
from tests.standins.slack_chat import SlackChat

T = TypeVar("T")
PROTOCOLS = ("mdt", "report", "workup")
FAILED = "Slack did not answer"


class Story:
    """Each has a channel and a clinician of its own, so no lesson is recalled or embedded."""

    def __init__(self, chat: SlackChat, number: int) -> None:
        self.chat, self.number, self.protocol = chat, number, PROTOCOLS[number % 3]
        self.channel, self.user = f"C{number}", User(f"U{number}", "Dr Okafor")
        self.background = f"An adult has had a cough for {number + 2} days."
        self.emergency, self.file, self.erased = number % 4 == 0, number % 2 == 1, number % 8 == 7
        self.said: list[str] = []
        self.unheard = 0
        """Replies that found the bot down, and were never sent to it again."""
        self.presses: Counter[str] = Counter()
        self.doing = "opening"
        chat.api.users[self.user.id] = {"id": self.user.id, "real_name": "Dr Okafor", "is_admin": 1}
        chat.add_channel(self.channel, members=[self.user.id])

    async def tell(self) -> None:
        await self._open()
        self.root = (await self._wait("the status card", lambda: self.chat.posts(self.channel)))[
            0
        ].id
        await self._say("Non-smoker, and no recent travel.")
        if self.protocol == "workup":
            await self._post_with("Not available", "Sign")
            await self._say("The film shows consolidation.")
        while (await self._fill("Sign", decision="Accept", unseen="yes")).errors:
            pass  # A reply came in while the form was open.
        await self._fill("❌ Incorrect", answer="Tuberculosis")
        await self._post_with("Retract")
        await self._press("Record (Word)")
        await self._wait("the record", lambda: any(post.file for post in self._posts()))
        if self.erased:
            number = self._posts()[0].buttons["Record (Word)"]["value"]
            await self._submit(await self._form(f"erase {number}"), {"number": number})
        self.doing = "done"

    async def _open(self) -> None:
        shock = " BP 70/40, unresponsive." * self.emergency
        values = {"background": self.background + shock, "protocol": self.protocol}
        files = {"note.txt": b"Sputum is green."} if self.file else None
        shown = await self._submit(await self._form("new-case"), values, files)
        assert not shown.errors, shown.errors

    async def _say(self, text: str) -> None:
        self.doing = "replying"
        fields = {"user": self.user.id, "text": text, "thread_ts": self.root}
        event = self.chat.api.add_message(self.channel, **fields) | {"channel": self.channel}
        self.said.append(text)
        while True:
            try:
                await self.chat.event(event)
                await self.chat.event(event, retry=1)  # As when Slack misses the acknowledgement.
                return
            except aiohttp.ClientResponseError:
                await asyncio.sleep(0.2)
            except aiohttp.ClientError:
                self.unheard += 1
                return

    async def _form(self, command: str) -> Shown:
        return await self._insist(
            lambda: self.chat.command(self.user, self.channel, command), _is_form
        )

    async def _fill(self, label: str, **values: str) -> Shown:
        return await self._submit(await self._press(label, _is_form), values)

    async def _press(self, label: str, worked: Callable[[Shown], bool] | None = None) -> Shown:
        async def press() -> Shown:
            post = await self._post_with(label)
            self.presses[label] += 1
            return await self.chat.press(self.user, post, label)

        return await self._insist(press, worked or (lambda shown: FAILED not in shown.text))

    async def _submit(
        self, form: Shown, values: dict[str, str], files: dict[str, bytes] | None = None
    ) -> Shown:
        """The form stays open until it is acknowledged, so it is sent again as the same form."""
        return await self._insist(
            lambda: self.chat.submit(self.user, form, values, files),
            lambda shown: FAILED not in str(shown.errors),
        )

    async def _insist(
        self, act: Callable[[], Awaitable[Shown]], worked: Callable[[Shown], bool]
    ) -> Shown:
        """Tries again only when told that it failed. What was acknowledged is taken on trust."""
        while True:
            try:
                if worked(shown := await act()):
                    return shown
            except aiohttp.ClientError:
                pass
            await asyncio.sleep(0.2)

    def _posts(self) -> list[Post]:
        return [*self.chat.posts(self.channel), *self.chat.posts(self.channel, self.root)]

    async def _post_with(self, *labels: str) -> Post:
        def found() -> list[Post]:
            return [post for post in self._posts() if post.buttons.keys() & labels]

        return (await self._wait(labels[0], found))[-1]

    async def _wait(self, what: str, found: Callable[[], T]) -> T:
        self.doing = f"waiting for {what}"
        while not (it := found()):
            await asyncio.sleep(0.2)
        return it


def _is_form(shown: Shown) -> bool:
    return bool(shown.fields)
