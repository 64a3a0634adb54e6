"""Commands, by slash or by mention, and whatever is sent to the bot in a private chat."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

from mdt.bot.card import Card, Field, Form, counted, note
from mdt.bot.channel import Unavailable, Undeliverable
from mdt.bot.handlers import lookups, routes
from mdt.bot.handlers.context import BotContext, Caller, Response
from mdt.bot.handlers.opening import with_any_alert
from mdt.bot.teams import PLATFORM
from mdt.bot.teams.access import Access
from mdt.bot.teams.activity import Activity
from mdt.bot.teams.cards import carrying
from mdt.bot.teams.files import WAITING_SECONDS, Tray
from mdt.bot.teams.forms import Sheet
from mdt.bot.teams.inbound import Reply
from mdt.bot.teams.private import Aside
from mdt.case.values import Problem

SLASH = re.compile(r"^/mdt\b\s*", re.I)
ATTACH = re.compile(r"attach[.!]?", re.I)
# Only what cannot be the start of a clinical remark, as "list her drugs" and "new rash" can.
IN_A_THREAD = re.compile(r"new-case\b.*|attach[.!]?|help|list|digest|erase \d+", re.I | re.S)
ELSEWHERE = re.compile(rf"{IN_A_THREAD.pattern}|new|pause|resume|erase|lessons\b.*|", re.I | re.S)
TEAMS_FAILED = "Teams did not answer in time. Please try again."
NOT_SHOWN = (
    "The form could not be shown, perhaps because the text is too long for Teams. Send new-case "
    "alone, then paste the text into the form."
)
NO_FILES = "No file of yours is waiting. Send it to MDT in a private chat, then write this again."
NOT_HERE = "Cases are opened and discussed in a channel. This chat is for files, and your own list."


def command_in(written: Reply, targeted: bool, in_a_case: bool) -> str | None:
    """A mention outside a case's thread that is no command is the start of a case."""
    if targeted or SLASH.match(written.text):
        return SLASH.sub("", written.text)
    if written.mention and (IN_A_THREAD if in_a_case else ELSEWHERE).fullmatch(written.text):
        return written.text
    return f"new-case {written.text}" if written.mention and not in_a_case else None


def words(error: Exception) -> str:
    return str(error) if isinstance(error, Problem) else TEAMS_FAILED


@dataclass(frozen=True)
class Commands:
    bot: BotContext
    access: Access
    tray: Tray

    async def command(self, activity: Activity, text: str, case_id: int | None) -> None:
        aside = Aside.of(self.access.directory.client, activity)
        try:
            if text.lower() in ("", "help"):
                await aside.tell(lookups.HELP)
                return
            caller = await self.access.caller(activity.sender, activity.channel)
            if ATTACH.fullmatch(text):
                await self.show(aside, caller, self._attach_form(caller, case_id, activity.id))
                return
            response = await routes.command(self.bot, caller, text)
            if isinstance(response, Form):  # They may never send it, so any alert comes now.
                intro = await with_any_alert(self.bot.rules, text, response.intro)
                response = replace(response, intro=intro.strip())
            await self.show(aside, caller, response)
        except (Problem, Unavailable) as error:
            said = await with_any_alert(self.bot.rules, text, words(error))
            await aside.tell(note(said, ("You typed", text)))

    async def show(self, aside: Aside, caller: Caller, response: Response) -> None:
        """A message cannot open a dialog, so a form comes as a card."""
        if isinstance(response, Card):
            await aside.tell(response)
        elif response:
            try:
                await aside.send(carrying(self.sheet(response, caller).adaptive(False), "MDT"))
            except Undeliverable:
                raise Problem(NOT_SHOWN) from None

    def sheet(self, form: Form, caller: Caller) -> Sheet:
        return Sheet.fresh(self.tray.offered_on(form, caller.person.id), caller.place.channel)

    async def chat(self, activity: Activity, written: Reply) -> None:
        aside, person = Aside.of(self.access.directory.client, activity), activity.person or ""
        try:
            self.tray.add(person, written.uploads)
            said = _received(written) if written.uploads else NOT_HERE
        except Problem as problem:
            said = str(problem)
        await aside.tell(note(await with_any_alert(self.bot.rules, written.text, said)))
        if written.text.lower() == "help":
            await aside.tell(lookups.HELP)
        elif not written.uploads:
            for card in await lookups.home(self.bot, person, await self._channels_of(person)):
                await aside.tell(card)

    async def _channels_of(self, person: str) -> list[str]:
        """Those in which they have a case and are still a clinician."""
        served = [place.channel for place in await self.bot.index.places([PLATFORM])]
        mine = await self.bot.index.unfinished_of(person, served, 3 * lookups.MAX_CASES)
        channels = []
        for channel in {case.place.channel for case in mine}:
            with suppress(Problem, Unavailable):
                channels.append((await self.access.caller(person, channel)).place.channel)
        return channels

    def _attach_form(self, caller: Caller, case_id: int | None, message_id: str) -> Form:
        if not case_id:
            raise Problem("Write that in the thread of the case that the files belong to.")
        files = (Field("files", "Files that you have sent", "files"),)
        form = Form(
            f"Attach to case {case_id}", "attach", f"{case_id}:{message_id}", files, "Attach"
        )
        if not self.tray.offered_on(form, caller.person.id).fields[0].choices:
            raise Problem(NO_FILES)
        return form


def _received(written: Reply) -> str:
    text = " The text of your message is not kept." if written.text else ""
    return (
        f"{counted(len(written.uploads), 'file')} received, and not yet read. Within "
        f"{WAITING_SECONDS // 60} minutes, write “@MDT attach” in a case's thread, or open a new "
        f"case and tick what belongs to it.{text}"
    )
