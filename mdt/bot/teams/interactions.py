"""Commands, the private chat, buttons and forms. Each is answered in private."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

from mdt.bot.card import Card, Field, Form, Mistake, counted, note
from mdt.bot.cards.notices import ALERT
from mdt.bot.channel import Refused, Unavailable, Undeliverable
from mdt.bot.handlers import lookups, messages, routes
from mdt.bot.handlers.context import BotContext, Caller, Press, Response
from mdt.bot.handlers.messages import Message
from mdt.bot.handlers.opening import with_any_alert
from mdt.bot.teams import PLATFORM, Json
from mdt.bot.teams.cards import ADAPTIVE, OURS, Origin, Sheet, adaptive, attachment, carrying
from mdt.bot.teams.directory import Access
from mdt.bot.teams.files import FILES, WAITING_SECONDS, Tray, deliver_file, offer_file
from mdt.bot.teams.inbound import Activity, Reply, files_of
from mdt.bot.teams.private import Aside
from mdt.case.values import Problem
from mdt.store.database import StoreUnavailable

FAILURES = (Problem, Unavailable, Undeliverable, StoreUnavailable)
SLASH = re.compile(r"^/mdt\b\s*", re.I)
ATTACH = re.compile(r"attach[.!]?", re.I)
NOT_IN_A_THREAD = {"new", "pause", "resume"}
"""Said in a case's thread, these would be meant for that case."""
DONE = "Done."
STORE_FAILED = "The bot cannot reach its store, so nothing was saved. Please try again."
TEAMS_FAILED = "Teams did not answer in time. Please try again."
NOT_SHOWN = (
    "The form could not be shown, perhaps because the text is too long for Teams. Send new-case "
    "alone, then paste the text into the form."
)
NO_FILES = "No file of yours is waiting. Send it to MDT in a private chat, then write this again."
NOT_HERE = "Cases are opened and discussed in a channel. This chat is for files, and your own list."


def command_in(written: Reply, targeted: bool, in_a_case: bool) -> str | None:
    """Returns the command that a message gives. Outside a case, any other mention opens one."""
    if targeted or SLASH.match(written.text):
        return SLASH.sub("", written.text)
    if not written.mention:
        return None
    if _is_command(written.text, in_a_case):
        return written.text
    return None if in_a_case else f"new-case {written.text}"


def _is_command(text: str, in_a_case: bool) -> bool:
    """True for a command's name, alone or with a number, but not for "list her drugs"."""
    name, rest = [*text.lower().split(maxsplit=1), "", ""][:2]
    if name == "new-case" or ATTACH.fullmatch(text):
        return True
    if in_a_case and name in NOT_IN_A_THREAD:
        return False
    if not in_a_case and name in ("", "lessons"):
        return True
    if name in NOT_IN_A_THREAD:
        return not rest
    return name in routes.COMMANDS and (not rest or rest.isdecimal())


@dataclass(frozen=True)
class Interactions:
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
                form = await self._attach_form(caller, case_id, activity.id)
                await self._show(aside, caller, form)
                return
            response = await routes.command(self.bot, caller, text)
            if isinstance(response, Form):  # They may never send it, so any alert comes now.
                intro = await with_any_alert(self.bot.rules, text, response.intro)
                response = replace(response, intro=intro.strip())
            await self._show(aside, caller, response)
        except FAILURES as error:
            said = await with_any_alert(self.bot.rules, text, _words(error))
            await aside.tell(note(said, ("You typed", text)))

    async def chat(self, activity: Activity, written: Reply) -> None:
        """Answers a message in the private chat: takes its files, or lists the writer's cases."""
        aside, person = Aside.of(self.access.directory.client, activity), activity.person or ""
        try:
            await self.tray.add(person, written.uploads)
            said = _received(written) if written.uploads else NOT_HERE
        except (Problem, StoreUnavailable) as error:
            said = _words(error)
        await aside.tell(note(await with_any_alert(self.bot.rules, written.text, said)))
        if written.text.lower() == "help":
            await aside.tell(lookups.HELP)
        elif not written.uploads:
            with suppress(StoreUnavailable):
                for card in await lookups.home(self.bot, person, await self._channels_of(person)):
                    await aside.tell(card)

    async def invoke(self, activity: Activity) -> Json | None:
        """Handles a button or a form, and returns the body of our answer to Teams."""
        aside, value = Aside.of(self.access.directory.client, activity), activity.value
        match activity.name:
            case "task/submit" if "form" in value["data"][OURS]:
                return _dialog(await self._submit(activity, value["data"]), value["data"][OURS])
            case "task/fetch" | "task/submit":
                button = {"channel": activity.channel} | value["data"][OURS]
                return _dialog(await self._open(activity, aside, value["data"][OURS]), button)
            case "adaptiveCard/action" if value["action"]["verb"] == "form":
                data = value["action"]["data"]
                shown = await self._submit(activity, data) or note(DONE)
                return _answer(ADAPTIVE, _content(shown, data[OURS], in_dialog=False))
            case "adaptiveCard/action":  # A card in the answer would replace the public one.
                said = await self._press(activity, aside, value["action"]["data"][OURS])
                return _answer("application/vnd.microsoft.activity.message", said)
            case "fileConsent/invoke":
                try:
                    await deliver_file(self.bot, self.access, aside, value)
                except FAILURES as error:
                    await aside.tell(note(_words(error)))
        return None

    async def _open(self, activity: Activity, aside: Aside, button: Json) -> Card | Sheet:
        """Handles a button whose answer is shown in a dialog."""
        try:
            caller, response, said = await self._act(activity, aside, button)
            return await self._shown(response, caller) or note(said)
        except FAILURES as error:
            return note(_words(error))

    async def _press(self, activity: Activity, aside: Aside, button: Json) -> str:
        """Handles any other button, and returns the few words that Teams shows beside it."""
        try:
            caller, response, said = await self._act(activity, aside, button)
            await self._show(aside, caller, response)
        except FAILURES as error:
            return _words(error)
        return said

    async def _act(
        self, activity: Activity, aside: Aside, button: Json
    ) -> tuple[Caller, Response, str]:
        is_private = "channel" in button
        channel = str(button["channel"]) if is_private else activity.channel
        caller = await self.access.caller(activity.sender, channel)
        post = None if is_private else activity.reply_to_id or ""
        press = Press(caller, str(button["value"]), key=f"teams press {activity.id}", post=post)
        response = await routes.act(self.bot, button["action"], press)
        if button["action"] not in FILES:
            return caller, response, DONE
        await offer_file(self.bot, aside, button["action"], press)
        return caller, response, "The record is in your private chat with MDT."

    async def _submit(self, activity: Activity, data: Json) -> Card | Sheet | None:
        """Handles a form. Whatever goes wrong is shown in the form, which keeps what was typed."""
        origin = Origin.model_validate(data[OURS])
        form, key = origin.form, f"teams form {activity.sender} {origin.id}"
        values = {field.name: str(data.get(field.name) or "") for field in form.fields}
        ticked = [id for id in values.get("files", "").split(",") if id]
        try:
            caller = await self.access.caller(activity.sender, origin.channel)
            response: Response = None
            if not await self.bot.log.has_seen(key):
                uploads = await self.tray.ticked(caller.person.id, ticked)
                press = Press(caller, form.value, values, uploads, key)
                if form.action == "attach":
                    response = await self._attach(press)
                else:
                    response = await routes.act(self.bot, form.action, press)
            with suppress(StoreUnavailable):  # The form has counted, and the files will expire.
                await self.tray.remove(caller.person.id, ticked)
            return await self._shown(response, caller)
        except FAILURES as error:
            said = _words(error)
            if ALERT not in said:
                said = await with_any_alert(self.bot.rules, "\n".join(values.values()), said)
            field = error.field if isinstance(error, Mistake) else ""
            return Sheet(
                origin, values, {field if field in values else next(iter(values), ""): said}
            )

    async def _attach_form(self, caller: Caller, case_id: int | None, message_id: str) -> Form:
        if not case_id:
            raise Problem("Write that in the thread of the case that the files belong to.")
        files = (Field("files", "Files that you have sent", "files"),)
        form = Form(
            f"Attach to case {case_id}", "attach", f"{case_id}:{message_id}", files, "Attach"
        )
        if not (await self.tray.offered_on(form, caller.person.id)).fields[0].choices:
            raise Problem(NO_FILES)
        return form

    async def _attach(self, press: Press) -> Response:
        """Adds files under the id of the "attach" message, so that deleting it withdraws them."""
        if not press.uploads:
            raise Mistake("files", "Tick the files that belong to this case.")
        case = await self.bot.case(press)
        message = Message(files_of(press.value.partition(":")[2]), "", uploads=press.uploads)
        if await messages.on_message(self.bot, press.caller, case.id, message):
            return note("Attached.")
        return note("Attached. The panel reads it when someone presses Reconsider or Continue.")

    async def _show(self, aside: Aside, caller: Caller, response: Response) -> None:
        """Sends a response in private. A form comes as a card: no message can open a dialog."""
        shown = await self._shown(response, caller)
        if isinstance(shown, Card):
            await aside.tell(shown, caller.place.channel)
        elif shown:
            try:
                await aside.send(carrying(attachment(shown.adaptive(in_dialog=False))))
            except (Refused, Undeliverable):
                raise Problem(NOT_SHOWN) from None

    async def _shown(self, response: Response, caller: Caller) -> Card | Sheet | None:
        if not isinstance(response, Form):
            return response
        form = await self.tray.offered_on(response, caller.person.id)
        return Sheet.fresh(form, caller.place.channel)

    async def _channels_of(self, person: str) -> list[str]:
        """Returns the channels in which they have a case or action and are still a clinician."""
        served = [place.channel for place in await self.bot.index.places([PLATFORM])]
        mine = await self.bot.index.unfinished_of(person, served, 3 * lookups.MAX_CASES)
        owned = await self.bot.meetings.store.with_actions(owner=person)
        places, channels = {*(case.place for case in mine), *owned.values()}, []
        for channel in (place.channel for place in places if place.platform == PLATFORM):
            with suppress(Problem, Unavailable):
                channels.append((await self.access.caller(person, channel)).place.channel)
        return channels


def _words(error: Exception) -> str:
    if isinstance(error, Problem | Refused):
        return str(error)
    return STORE_FAILED if isinstance(error, StoreUnavailable) else TEAMS_FAILED


def _received(written: Reply) -> str:
    text = " The text of your message is not kept." if written.text else ""
    return (
        f"{counted(len(written.uploads), 'file')} received, and not yet read. Within "
        f"{WAITING_SECONDS // 60} minutes, write “@MDT attach” in a case's thread, or open a new "
        f"case and tick what belongs to it.{text}"
    )


def _content(shown: Card | Sheet, source: Json, in_dialog: bool) -> Json:
    """Draws the answer to a button or a form, whose data names the channel."""
    if isinstance(shown, Sheet):
        return shown.adaptive(in_dialog)
    return adaptive(shown, source["channel"], in_dialog)


def _dialog(shown: Card | Sheet | None, source: Json) -> Json | None:
    if not shown:
        return None
    title = "MDT" if isinstance(shown, Card) else shown.origin.form.title
    card = attachment(_content(shown, source, in_dialog=True))
    return {
        "task": {"type": "continue", "value": {"title": title, "width": "medium", "card": card}}
    }


def _answer(kind: str, value: object) -> Json:
    return {"statusCode": 200, "type": kind, "value": value}
