"""Taking part from a keyboard: a line is a reply, and `/word` presses a button."""

import re
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from rich.console import Console

from mdt.bot.card import Card, Field, Form, Mistake, sections
from mdt.bot.cards import whole_posts
from mdt.bot.handlers import routes
from mdt.bot.handlers.context import BotContext, Caller, Press, Response
from mdt.bot.handlers.messages import Message, on_message, withdraw
from mdt.bot.terminal.files import upload
from mdt.bot.terminal.screen import draw, plain
from mdt.case.values import Problem

MENTION = re.compile(r"@mdt\b[\s,:]*", re.IGNORECASE)
HELP = Card(
    sections=sections(
        ("Any text", "a reply, which the panel reads in its next round"),
        ("@mdt …", "ask the pharmacist …, add cardiology, reconsider, or stop"),
        ("/attach FILE", "brings a record"),
        ("/edit TEXT, /delete", "change or withdraw your last reply"),
        ("/quit", "leaves; `mdt cases resume` comes back"),
    )
)


@dataclass
class Conversation:
    bot: BotContext
    caller: Caller
    case_id: int
    console: Console
    read: Callable[[], Awaitable[str]]
    """The next line typed. Raises EOFError when there are no more."""
    _sent: list[str] = field(default_factory=list)
    _private: Card = field(default_factory=Card)
    """The last card that was shown to this person alone, whose buttons stay on offer."""

    async def hint(self) -> str:
        return " ".join(f"/{action}" for action in [*await self._buttons(), "help", "quit"])

    async def take(self, line: str) -> None:
        try:
            await self._take(line.strip())
        except Problem as problem:
            self.console.print(plain(str(problem), "red"))

    async def _take(self, line: str) -> None:
        word, _, rest = line.partition(" ")
        buttons = await self._buttons()
        if word == "/quit":
            raise EOFError
        if word == "/help":
            self.console.print(draw(HELP))
        elif word == "/attach":
            await self._say("", file=Path(rest.strip("'\" ")))
        elif word in ("/edit", "/delete") and not self._sent:
            raise Problem("You have not replied yet.")
        elif word == "/edit":
            await self._say(rest, self._sent[-1])
        elif word == "/delete":
            await withdraw(self.bot, self.case_id, self._sent.pop())
        elif word[:1] == "/" and word[1:] in buttons:
            await self._press(word[1:], buttons[word[1:]])
        elif word[:1] == "/":
            raise Problem(f"That cannot be done now. Try: {await self.hint()}")
        elif line:
            await self._say(line)

    async def _buttons(self) -> dict[str, str]:
        posts = whole_posts(await self.bot.log.load(self.case_id), opinions_in_full=True)
        cards = [self._private, *(post.card for post in posts if post.card)]
        buttons = (button for card in cards for button in card.buttons)
        return {b.action: b.value for b in buttons if b.action not in ("record", "full-record")}

    async def _say(self, line: str, id: str | None = None, file: Path | None = None) -> None:
        text, mentions = MENTION.subn("", line)
        uploads = (upload(file),) if file else ()
        message = Message(id or secrets.token_hex(4), text, time.time(), bool(mentions), uploads)
        self._sent += [] if id else [message.id]
        heard = await on_message(self.bot, self.caller, self.case_id, message)
        if isinstance(heard, Card):
            self._show(heard)
        elif not heard and (await self.bot.log.load(self.case_id)).unseen:
            self.console.print("Noted. To have the panel read it: /reconsider", style="dim")

    def _show(self, card: Card) -> None:
        self._private = card
        self.console.print(draw(card))

    async def _press(self, action: str, value: str) -> None:
        response = await routes.act(self.bot, action, Press(self.caller, value))
        while isinstance(response, Form):
            response = await self._fill_in(response)
        if response:
            self._show(response)

    async def _fill_in(self, form: Form) -> Response:
        """Asks for each field, and again for one that is refused. Returns what the form led to."""
        self.console.print(draw(Card(form.title, sections(("", form.intro)))))
        values: dict[str, str] = {}
        asking = form.fields
        while asking:
            for question in asking:
                if (typed := await self._ask(question)) == "/cancel":
                    return None
                values[question.name] = typed
            try:
                return await routes.act(
                    self.bot, form.action, Press(self.caller, form.value, values)
                )
            except Mistake as mistake:
                self.console.print(plain(f"{mistake} (/cancel leaves the form)", "red"))
                asking = tuple(f for f in form.fields if f.name == mistake.field)
        return None

    async def _ask(self, question: Field) -> str:
        numbered = dict(enumerate(question.choices, 1))
        rows = [f"  {number}. {question.choices[key]}" for number, key in numbered.items()]
        label = f"{question.label} (optional):" if question.optional else f"{question.label}:"
        rows += [f"  Press Enter for: {question.initial}"] if question.initial else []
        self.console.print(plain("\n".join([label, *rows])))
        typed = (await self.read()).strip()
        names = {key.casefold(): key for key in question.choices}
        names |= {str(number): key for number, key in numbered.items()}
        return names.get(typed.casefold(), typed) or question.initial
