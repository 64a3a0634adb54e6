"""Slash commands, buttons and forms. Each is stored before it is acknowledged."""

import json
from contextlib import suppress
from dataclasses import dataclass

from slack_bolt.async_app import AsyncAck

from mdt.bot.card import Card, Form, Mistake, note, split
from mdt.bot.channel import Unavailable, Undeliverable
from mdt.bot.handlers import routes
from mdt.bot.handlers.context import BotContext, Press
from mdt.bot.handlers.lookups import HELP
from mdt.bot.handlers.opening import with_any_alert
from mdt.bot.slack import Json
from mdt.bot.slack.access import Access
from mdt.bot.slack.blocks import ROOM, message
from mdt.bot.slack.client import Client
from mdt.bot.slack.inbound import unescaped
from mdt.bot.slack.views import modal, submitted
from mdt.case.values import Problem

SLACK_FAILED = "Slack did not answer in time. Please try again."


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
            parts = split(response, ROOM) if isinstance(response, Card) else []
            if isinstance(response, Form):
                await self.client.views_open(
                    trigger_id=body["trigger_id"], view=modal(response, channel)
                )
            for part in parts if len(parts) > 1 else ():
                await self.client.chat_postEphemeral(channel=channel, user=user, **message(part))
            await ack(message(parts[0]) if len(parts) == 1 else "")
        except (Problem, Unavailable, Undeliverable) as error:
            said = await with_any_alert(self.bot.rules, text, _words(error))
            await ack(message(note(said, ("You typed", f"{body['command']} {text}"))))

    async def button(self, ack: AsyncAck, body: Json) -> None:
        await ack()
        user, channel, action = body["user"]["id"], body["channel"]["id"], body["actions"][0]
        thread = body.get("message", {}).get("thread_ts")
        key = f"slack press {user} {action.get('action_ts') or body['trigger_id']}"
        try:
            caller = await self.access.caller(user, channel, present=False)
            press = Press(caller, action.get("value", ""), key=key)
            if shown := await routes.act(self.bot, action["action_id"], press):
                await self.client.views_open(
                    trigger_id=body["trigger_id"], view=modal(shown, channel)
                )
        except (Problem, Unavailable, Undeliverable) as error:
            told = await whisper(self.client, channel, user, thread, note(_words(error)))
            if isinstance(error, Unavailable) and not told:
                raise  # Unacknowledged, the press is shown by Slack itself to have failed.

    async def form(self, ack: AsyncAck, body: Json) -> None:
        """Whatever goes wrong is shown in the form, which keeps what was typed."""
        view = body["view"]
        origin = json.loads(view["private_metadata"])
        values, uploads = submitted(view)
        try:
            caller = await self.access.caller(body["user"]["id"], origin["channel"])
            press = Press(caller, origin["value"], values, uploads, f"slack form {view['id']}")
            shown = await routes.act(self.bot, view["callback_id"], press)
        except (Problem, Unavailable) as error:
            field = error.field if isinstance(error, Mistake) else ""
            beside = field if field in values else next(iter(view["state"]["values"]))
            await ack(response_action="errors", errors={beside: _words(error)})
        else:
            if shown:
                await ack(response_action="update", view=modal(shown, origin["channel"]))
            else:
                await ack()


async def whisper(client: Client, channel: str, user: str, thread: str | None, card: Card) -> bool:
    """Shown to one person. Failing to say it must not make Slack send their input again."""
    with suppress(Unavailable, Undeliverable):
        await client.chat_postEphemeral(
            channel=channel, user=user, thread_ts=thread, **message(card)
        )
        return True
    return False


def _words(error: Exception) -> str:
    return str(error) if isinstance(error, Problem) else SLACK_FAILED
