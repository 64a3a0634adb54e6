"""Buttons, dialogs and forms. Each is stored before it is answered, and answered in private."""

from dataclasses import dataclass

from mdt.bot.card import Card, Form, Mistake, note
from mdt.bot.channel import Unavailable, Undeliverable
from mdt.bot.handlers import messages, routes
from mdt.bot.handlers.context import BotContext, Press, Response
from mdt.bot.handlers.messages import Message
from mdt.bot.teams import Json
from mdt.bot.teams.access import Access
from mdt.bot.teams.activity import Activity
from mdt.bot.teams.cards import ADAPTIVE, OURS, adaptive, attachment
from mdt.bot.teams.commands import Commands, words
from mdt.bot.teams.forms import Origin, Sheet
from mdt.bot.teams.inbound import files_of
from mdt.bot.teams.private import Aside
from mdt.bot.teams.record import deliver_record, offer_record
from mdt.case.values import Problem

FAILURES = (Problem, Unavailable, Undeliverable)
DONE = "Done."


@dataclass(frozen=True)
class Interactions:
    bot: BotContext
    access: Access
    commands: Commands

    async def invoke(self, activity: Activity) -> Json | None:
        """The body of our answer to Teams."""
        aside, value = Aside.of(self.access.directory.client, activity), activity.value
        match activity.name:
            case "task/fetch":
                return _dialog(await self._open(activity, value["data"][OURS]))
            case "task/submit":
                shown = await self._submit(activity, value["data"])
                return _dialog(shown) if shown else None
            case "adaptiveCard/action" if value["action"]["verb"] == "form":
                shown = await self._submit(activity, value["action"]["data"])
                return _answer(ADAPTIVE, _content(shown or note(DONE), in_dialog=False))
            case "adaptiveCard/action":  # A card in the answer would replace the public one.
                said = await self._press(activity, aside, value["action"]["data"][OURS])
                return _answer("application/vnd.microsoft.activity.message", said)
            case "fileConsent/invoke":
                try:
                    await deliver_record(self.bot, self.access, aside, value)
                except FAILURES as error:
                    await aside.tell(note(words(error)))
        return None

    async def _open(self, activity: Activity, button: Json) -> Card | Sheet:
        try:
            press = await self._pressed(activity, button)
            response = await routes.act(self.bot, button["action"], press)
        except FAILURES as error:
            return note(words(error))
        return self._shown(response, press) or note(DONE)

    async def _press(self, activity: Activity, aside: Aside, button: Json) -> str:
        try:
            press = await self._pressed(activity, button)
            response = await routes.act(self.bot, button["action"], press)
            await self.commands.show(aside, press.caller, response)
            if button["action"] == "record":
                await offer_record(self.bot, aside, press)
                return "The record is in your private chat with MDT."
        except FAILURES as error:
            return words(error)
        return DONE

    async def _pressed(self, activity: Activity, button: Json) -> Press:
        caller = await self.access.caller(activity.sender, activity.channel)
        return Press(caller, str(button["value"]), key=f"teams press {activity.id}")

    async def _submit(self, activity: Activity, data: Json) -> Card | Sheet | None:
        """Whatever goes wrong is shown in the form, which keeps what was typed."""
        origin, tray = Origin.model_validate(data[OURS]), self.commands.tray
        form, key = origin.form, f"teams form {activity.sender} {origin.id}"
        values = {field.name: str(data.get(field.name) or "") for field in form.fields}
        if await self.bot.log.has_seen(key):
            return None
        try:
            caller = await self.access.caller(activity.sender, origin.channel)
            uploads = tray.ticked(caller.person.id, values.get("files", ""))
            press = Press(caller, form.value, values, uploads, key)
            if form.action == "attach":
                response = await self._attach(press)
            else:
                response = await routes.act(self.bot, form.action, press)
        except FAILURES as error:
            field = error.field if isinstance(error, Mistake) else ""
            return Sheet(
                origin, values, {field if field in values else form.fields[0].name: words(error)}
            )
        tray.remove(caller.person.id, values.get("files", ""))
        return self._shown(response, press)

    async def _attach(self, press: Press) -> Response:
        """The files go under the id of the "attach" message, so deleting that withdraws them."""
        if not press.uploads:
            raise Mistake("files", "Tick the files that belong to this case.")
        case = await self.bot.case(press)
        message = Message(files_of(press.value.partition(":")[2]), "", uploads=press.uploads)
        if await messages.on_message(self.bot, press.caller, case.id, message):
            return note("Attached.")
        return note("Attached. The panel reads it when someone presses Reconsider or Continue.")

    def _shown(self, response: Response, press: Press) -> Card | Sheet | None:
        return (
            self.commands.sheet(response, press.caller) if isinstance(response, Form) else response
        )


def _content(shown: Card | Sheet, in_dialog: bool) -> Json:
    return adaptive(shown) if isinstance(shown, Card) else shown.adaptive(in_dialog)


def _dialog(shown: Card | Sheet) -> Json:
    title = "MDT" if isinstance(shown, Card) else shown.origin.form.title
    dialog = {"title": title, "width": "medium", "card": attachment(_content(shown, True))}
    return {"task": {"type": "continue", "value": dialog}}


def _answer(kind: str, value: object) -> Json:
    return {"statusCode": 200, "type": kind, "value": value}
