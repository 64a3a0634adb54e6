"""Slash commands, buttons and forms. Each is stored before it is acknowledged."""

import json
from contextlib import suppress
from dataclasses import dataclass

from slack_bolt.async_app import AsyncAck

from mdt.bot.card import Card, Form, Mistake, lines, note, split
from mdt.bot.channel import Unavailable, Undeliverable
from mdt.bot.handlers import routes
from mdt.bot.handlers.context import BotContext, Press, Response
from mdt.bot.handlers.lookups import HELP
from mdt.bot.handlers.opening import with_any_alert
from mdt.bot.slack import Json
from mdt.bot.slack.access import Access
from mdt.bot.slack.blocks import ROOM, message
from mdt.bot.slack.client import Client
from mdt.bot.slack.inbound import unescaped
from mdt.bot.slack.views import modal, submitted
from mdt.case.values import Problem
from mdt.store.database import StoreUnavailable

SLACK_FAILED = "Slack did not answer in time. Please try again."
NOT_STORED = "The bot cannot store anything just now, so this has not counted. Try again shortly."
FAILURES = Problem, Unavailable, Undeliverable, StoreUnavailable
STARTS_A_THREAD = "open", "new-meeting"


@dataclass(frozen=True)
class Interactions:
    bot: BotContext
    client: Client
    access: Access

    async def command(self, ack: AsyncAck, body: Json) -> None:
        text, user, channel = unescaped(body.get("text", "")), body["user_id"], body["channel_id"]
        if text.strip().lower() in ("", "help"):
            await ack(message(HELP))
            return
        try:
            response = await routes.command(self.bot, await self.access.caller(user, channel), text)
            if isinstance(response, Form):
                await self.client.views_open(
                    trigger_id=body["trigger_id"], view=modal(response, channel)
                )
            parts = split(response, ROOM) if isinstance(response, Card) else []
            if len(parts) == 1:
                await ack(message(parts[0]))
                return
            for part in parts:
                await self.client.chat_postEphemeral(channel=channel, user=user, **message(part))
            await ack()
        except FAILURES as error:
            said = await with_any_alert(self.bot.rules, text, _words(error))
            await ack(message(note(said, ("You typed", f"{body['command']} {text}"))))

    async def button(self, ack: AsyncAck, body: Json) -> None:
        await ack()
        if "view" in body:
            await self._button_in_modal(body)
            return
        user, channel = body["user"]["id"], body["channel"]["id"]
        container, under = body.get("container", {}), body.get("message", {})
        post = (
            None if container.get("is_ephemeral") else container.get("message_ts", under.get("ts"))
        )
        thread = under.get("thread_ts") or container.get("thread_ts")
        try:
            if shown := await self._press(body, channel, post):
                await self.client.views_open(
                    trigger_id=body["trigger_id"], view=modal(shown, channel)
                )
        except FAILURES as error:
            # A first message with replies has a thread_ts too, but is pressed in the channel.
            where = None if thread == post else thread
            told = await whisper(self.client, channel, user, where, note(_words(error)))
            if not told and not isinstance(error, Problem):
                raise  # Unacknowledged, the press is shown by Slack itself to have failed.

    async def _button_in_modal(self, body: Json) -> None:
        """The answer takes the modal's place. A refusal goes on top of it, and can be closed."""
        view = body["view"]
        channel = json.loads(view["private_metadata"])["channel"]
        try:
            shown = await self._press(body, channel, None) or note("Done.")
        except FAILURES as error:
            refusal = modal(note(_words(error)), channel)
            await self.client.views_push(trigger_id=body["trigger_id"], view=refusal)
        else:
            await self.client.views_update(view_id=view["id"], view=modal(shown, channel))

    async def _press(self, body: Json, channel: str, post: str | None) -> Response:
        user, action = body["user"]["id"], body["actions"][0]
        key = f"slack press {user} {action.get('action_ts') or body['trigger_id']}"
        caller = await self.access.caller(user, channel, present=False)
        press = Press(caller, action.get("value", ""), key=key, post=post)
        return await routes.act(self.bot, action["action_id"].partition("#")[0], press)

    async def form(self, ack: AsyncAck, body: Json) -> None:
        """Handles a submitted form. An error is shown in it, and it keeps what was typed."""
        view = body["view"]
        origin = json.loads(view["private_metadata"])
        values, uploads = submitted(view)
        action = view["callback_id"]
        admit = self.access.opener if action in STARTS_A_THREAD else self.access.caller
        try:
            caller = await admit(body["user"]["id"], origin["channel"])
            key = f"slack form {view['id']} {origin.get('form', '')}".strip()
            press = Press(caller, origin["value"], values, uploads, key)
            shown = await routes.act(self.bot, action, press)
        except FAILURES as error:
            field, words = error.field if isinstance(error, Mistake) else "", _words(error)
            if not isinstance(error, Mistake):  # A handler's own refusal has had this check.
                words = await with_any_alert(self.bot.rules, lines(values.values()), words)
            beside = field if field in values else next(iter(view["state"]["values"]), None)
            if beside:
                await ack(response_action="errors", errors={beside: words})
            else:
                await ack(response_action="push", view=modal(note(words), origin["channel"]))
        else:
            if shown:
                await ack(response_action="update", view=modal(shown, origin["channel"]))
            else:
                await ack()


async def whisper(client: Client, channel: str, user: str, thread: str | None, card: Card) -> bool:
    """Shows a card to one person, and returns whether it could.

    It never raises, or Slack would send the person's input again.
    """
    with suppress(Unavailable, Undeliverable):
        for part in split(card, ROOM):
            await client.chat_postEphemeral(
                channel=channel, user=user, thread_ts=thread, **message(part)
            )
        return True
    return False


def _words(error: Exception) -> str:
    if isinstance(error, StoreUnavailable):
        return NOT_STORED
    return str(error) if isinstance(error, Problem) else SLACK_FAILED
