"""A ward with the bot in its chat. Tests come in by the doors that clinicians use."""

import asyncio
import re
from contextlib import AsyncExitStack
from dataclasses import dataclass

from mdt.app.serving import serving
from mdt.settings import Settings
from tests.standins.chat import DR_OKAFOR, WARD

PNEUMONIA = "A 67-year-old has had a cough and fever for three days. Crackles at the right base."
OPTIONS = "Amoxicillin\nDoxycycline\nNo antibiotic"
YES = {"confirm": "Yes, this is the patient"}
FINAL = re.compile(
    r"\b(Agreed|Majority|No consensus|Blocked by the safety review|Unsure)(,|$)", re.M
)


async def until(holds, seconds=60):
    async with asyncio.timeout(seconds):
        while not (found := holds()):
            await asyncio.sleep(0.005)
    return found


def answering(**answers):
    """A script in which each seat, named by the first word of its title, has its own answer."""
    return lambda asked: {"answer": answers.get(asked.seat.split()[0].lower(), answers.get("rest"))}


class Ward:
    def __init__(self, chat, model, folder):
        self.chat, self.model, self.folder = chat, model, folder
        self.overrides = {}
        self._stack = AsyncExitStack()

    @property
    def settings(self):
        site = {"model": "scripted", "openai_base_url": self.model.url, "port": self.chat.port}
        return site | {"data_dir": self.folder} | self.chat.settings | self.overrides

    async def start(self, pace=500, **settings):
        """Starts the bot, or restarts it with further settings."""
        await self.stop()
        self.overrides |= settings
        self.app = await self._stack.enter_async_context(serving(Settings(**self.settings)))
        self.app.channels[self.chat.name].pace = pace

    async def stop(self):
        await self._stack.aclose()

    async def settle(self):
        """Waits until the team has nothing to do and the threads show it."""
        async with asyncio.timeout(60):
            await self.app.advancing.rest()
            await self.app.showing.rest()

    async def submit_case(self, background, by=DR_OKAFOR, channel=WARD, files=None, **values):
        form = await self.chat.command(by, channel, "new-case")
        return await self.chat.submit(by, form, {"background": background, **values}, files)

    async def open_case(self, background=PNEUMONIA, channel=WARD, settle=True, **form):
        earlier = len(self.chat.posts(channel))
        shown = await self.submit_case(background, channel=channel, **form)
        if "patient" in form:
            shown = await self.chat.submit(DR_OKAFOR, shown, YES)
        assert not shown.errors
        [root] = await until(lambda: self.chat.posts(channel)[earlier:])
        if settle:
            await self.settle()
        return Thread(self, channel, root.id, int(re.search(r"Case (\d+)", root.text)[1]))

    async def open_paused(self, before, **case):
        """Opens a case and holds it at its first call of this task."""
        pause = self.model.pause_before(before)
        thread = await self.open_case(settle=False, **case)
        await asyncio.wait_for(pause.reached.wait(), 60)
        return thread, pause


@dataclass
class Thread:
    ward: Ward
    channel: str
    root: str
    number: int

    @property
    def status(self):
        return next(post for post in self.ward.chat.posts(self.channel) if post.id == self.root)

    @property
    def posts(self):
        return self.ward.chat.posts(self.channel, self.root)

    @property
    def text(self):
        return "\n".join(post.text for post in self.posts)

    @property
    def replies(self):
        return [post for post in self.by("Safety reviewer") if FINAL.search(post.text)]

    @property
    def reply(self):
        return self.replies[-1]

    @property
    def label(self):
        """How the panel stood on the last reply, with whatever follows on that line."""
        return self.reply.text[FINAL.search(self.reply.text).start() :].partition("\n")[0]

    @property
    def rounds(self):
        return int(re.search(r"after (\d+) ", self.status.text)[1])

    def by(self, author):
        return [post for post in self.posts if post.author == author]

    async def say(self, text, by=DR_OKAFOR, files=None):
        """Text that starts with "@MDT " mentions the bot."""
        words = text.removeprefix("@MDT ")
        return await self.ward.chat.say(by, self.channel, self.root, words, words != text, files)

    async def edit(self, id, text):
        await self.ward.chat.edit(self.channel, id, text)

    async def delete(self, id):
        await self.ward.chat.delete(self.channel, id)

    async def react(self, emoji, by=DR_OKAFOR, added=True):
        await self.ward.chat.react(by, self.reply, emoji, added)
        await self.settle()

    async def press(self, label, by=DR_OKAFOR, **values):
        """Presses the last such button and, given values, fills in the form that it opens."""
        post = next(post for post in reversed([self.status, *self.posts]) if label in post.buttons)
        shown = await self.ward.chat.press(by, post, label)
        return await self.ward.chat.submit(by, shown, values) if values else shown

    async def settle(self):
        await self.ward.settle()
