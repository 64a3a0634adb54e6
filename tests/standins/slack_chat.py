"""What people do in Slack, delivered to the bot as Slack would: signed, or down the socket."""

import asyncio
import hmac
import html
import json
import time
from contextlib import asynccontextmanager
from urllib.parse import urlencode

import aiohttp

from tests.standins.block_kit import buttons, check, values, words
from tests.standins.chat import CLINIC, USERS, WARD, Post, Shown
from tests.standins.slack import APP_TOKEN, BOT, BOT_ID, BOT_TOKEN, SECRET, TEAM, SlackStandIn

EMOJI = {"✅": "white_check_mark", "❌": "x", "👀": "eyes"}
PICKED = {"users_select": "selected_user", "datepicker": "selected_date"}


class SlackChat:
    name = "slack"

    def __init__(self, port, socket_mode=False):
        self.port, self.socket_mode = port, socket_mode
        self.api = SlackStandIn()
        self.online = True
        """While False, what people do is not delivered."""
        for user in USERS:
            flags = {"is_restricted": user.guest, "is_admin": user.admin, "team_id": TEAM}
            self.api.users[user.id] = {"id": user.id, "real_name": user.name, **flags}
        for channel in (WARD, CLINIC):
            self.add_channel(channel)

    def add_channel(self, channel, **info):
        members = [user.id for user in USERS]
        self.api.channels[channel] = {"id": channel, "is_member": True, "members": members} | info

    @asynccontextmanager
    async def serving(self):
        async with self.api.serving(), aiohttp.ClientSession() as self.http:
            yield self

    @property
    def settings(self):
        transport = (
            {"slack_app_token": APP_TOKEN} if self.socket_mode else {"slack_signing_secret": SECRET}
        )
        return {"slack_bot_token": BOT_TOKEN, "slack_api_url": self.api.url, **transport}

    # What people do

    async def command(self, user, channel, text):
        body = {
            "command": "/mdt",
            "text": _escaped(text),
            "user_id": user.id,
            "channel_id": channel,
        }
        return await self._interact("slash_commands", user, body)

    async def press(self, user, post, label):
        """`post` is one of the bot's posts, or a private card that was `Shown`."""
        action = post.buttons[label] | {"action_ts": self.api.stamp()}
        body = {"type": "block_actions", "user": {"id": user.id}, "actions": [action]}
        container = {"type": "message", "channel_id": post.channel}
        if isinstance(post, Post):
            body["message"] = self._as_read(post.channel, post.id)
            container |= {"message_ts": post.id, "is_ephemeral": False}
        elif post.view and post.view.get("type") == "modal":
            container = {"type": "view", "view_id": post.view["id"]}
            body |= {"container": container, "view": post.view}
            return await self._interact("interactive", user, body)
        else:
            container |= {"message_ts": self.api.stamp(), "is_ephemeral": True}
        body |= {"container": container, "channel": {"id": post.channel}}
        return await self._interact("interactive", user, body)

    def _as_read(self, channel, ts):
        """A first message that has replies has a `thread_ts` of its own."""
        messages = self.api.messages[channel]
        has_replies = any(m.get("thread_ts") == ts for m in messages.values())
        return messages.get(ts, {}) | ({"thread_ts": ts} if has_replies else {})

    async def submit(self, user, form, values, files=None):
        state = {}
        for block in (b for b in form.view["blocks"] if b["type"] == "input"):
            name, element = block["block_id"], block["element"]
            value = values.get(name, form.fields[name])
            if element["type"] == "file_input":
                filled = {"files": [self.api.add_file(*file) for file in (files or {}).items()]}
            elif element["type"] in PICKED:
                filled = {PICKED[element["type"]]: value or None}
            elif "options" in element:
                named = (o for o in element["options"] if value in (o["value"], o["text"]["text"]))
                filled = {"selected_option": next(named, None)}
            else:
                filled = {"value": value or None}
            state[name] = {element["action_id"]: {"type": element["type"], **filled}}
        view = form.view | {"state": {"values": state}}
        body = {"type": "view_submission", "user": {"id": user.id}, "view": view}
        return await self._interact("interactive", user, body)

    async def say(self, user, channel, thread, text, mention=False, files=None):
        attached = [self.api.add_file(*file) for file in (files or {}).items()]
        message = self.api.add_message(
            channel,
            user=user.id,
            **_typed(text, mention),
            thread_ts=thread,
            files=attached,
            subtype="file_share" if attached else None,
        )
        await self.event(message | {"channel": channel})
        if mention:
            await self.event(message | {"channel": channel, "type": "app_mention"})
        return message["ts"]

    async def edit(self, channel, id, text):
        message = self.api.messages[channel][id]
        before = dict(message)
        message |= _typed(text) | {"edited": {"ts": f"{int(time.time())}.000000"}}
        await self._changed(channel, "message_changed", before, message=message)

    async def delete(self, channel, id):
        await self._changed(
            channel, "message_deleted", self.api.messages[channel].pop(id), deleted_ts=id
        )

    async def react(self, user, post, emoji, added=True):
        message = self.api.messages[post.channel].get(post.id, {})
        self.api.react(message, user.id, EMOJI.get(emoji, emoji), added)
        await self.event(
            {
                "type": "reaction_added" if added else "reaction_removed",
                "user": user.id,
                "reaction": EMOJI.get(emoji, emoji),
                "item": {"type": "message", "channel": post.channel, "ts": post.id},
                "event_ts": self.api.stamp(),
            }
        )

    async def home(self, user):
        await self.event({"type": "app_home_opened", "user": user.id, "tab": "home"})
        return words(self.api.homes[user.id]["blocks"])

    # What people see

    def posts(self, channel, thread=None):
        """The bot's messages in a thread or, with none named, in the open channel."""
        return [
            Post(
                m["ts"],
                channel,
                _author(m),
                words(m.get("blocks", [])),
                buttons(m.get("blocks")),
                self.api.files.get(m["files"][0]["id"]) if "files" in m else None,
                values(m.get("blocks"), "user", "user_id"),
                m.get("subtype") == "thread_broadcast",
                values(m.get("blocks"), "link", "url"),
            )
            for m in self.api.messages[channel].values()
            if m.get("thread_ts") == thread and (m.get("bot_id") == BOT_ID or m.get("user") == BOT)
        ]

    def told(self, user):
        """All that has been said to one person about their messages and reactions."""
        return "\n".join(words(blocks) for who, blocks in self.api.whispers if who == user.id)

    def notified(self, user, channel, thread):
        """The posts in a thread that notify a person: all after they write or are mentioned."""
        found, follows = [], False
        posts = {post.id: post for post in self.posts(channel, thread)}
        for ts, message in self.api.messages[channel].items():
            if message.get("thread_ts") == thread:
                mentions = values(message.get("blocks"), "user", "user_id")
                follows = follows or user.id in (message.get("user"), *mentions)
                if follows and ts in posts:
                    found.append(posts[ts])
        return found

    def offered(self, user):
        """The last private card that one person was shown in a channel, to press its buttons."""
        sent = next(
            arguments
            for method, arguments in reversed(self.api.calls)
            if method == "chat.postEphemeral" and arguments["user"] == user.id
        )
        return Shown(
            words(sent["blocks"]), buttons=buttons(sent["blocks"]), channel=sent["channel"]
        )

    def acknowledged(self, channel, id):
        return bool(self.api.messages[channel][id].get("reactions"))

    # Delivery

    async def event(self, event, retry=0):
        body = {"type": "event_callback", "team_id": TEAM, "event": event}
        return await self.deliver("events_api", body, retry) if self.online else None

    async def deliver(self, kind, body, retry=0, secret=SECRET):
        """Returns the acknowledgement's body. Raises if there is none, as Slack would retry."""
        if self.socket_mode:
            id = self.api.stamp()
            acked = self.api.acks[id] = asyncio.Future()
            envelope = {"envelope_id": id, "type": kind, "payload": body, "retry_attempt": retry}
            await self.api.socket.send_json(envelope)
            return await asyncio.wait_for(acked, 30)
        form = body if kind == "slash_commands" else {"payload": json.dumps(body)}
        data = json.dumps(body) if kind == "events_api" else urlencode(form)
        now = str(int(time.time()))
        signature = hmac.new(secret.encode(), f"v0:{now}:{data}".encode(), "sha256").hexdigest()
        content = "json" if kind == "events_api" else "x-www-form-urlencoded"
        headers = {
            "Content-Type": f"application/{content}",
            "X-Slack-Request-Timestamp": now,
            "X-Slack-Signature": f"v0={signature}",
        } | ({"X-Slack-Retry-Num": str(retry)} if retry else {})
        url = f"http://127.0.0.1:{self.port}/slack/events"
        async with self.http.post(url, data=data, headers=headers, raise_for_status=True) as reply:
            return json.loads(await reply.text() or "null")

    async def _changed(self, channel, subtype, before, **fields):
        change = {"type": "message", "subtype": subtype, "ts": self.api.stamp(), "channel": channel}
        await self.event(change | {"previous_message": before, **fields})

    async def _interact(self, kind, user, body):
        trigger, heard = self.api.stamp(), len(self.api.whispers)
        self.api.triggers[trigger] = time.monotonic()
        ack = await self.deliver(kind, body | {"trigger_id": trigger, "team_id": TEAM}) or {}
        if "blocks" in ack:
            check(ack["blocks"])
        open_view = body.get("view", {}).get("id")
        if "view" in ack:
            self.api.views_update(open_view, ack["view"])
        view = self.api.updated.pop(open_view, None) or self.api.views.get(trigger)
        view = view or {"blocks": ack.get("blocks", [])}
        whispered = [
            b for who, blocks in self.api.whispers[heard:] if who == user.id for b in blocks
        ]
        fields = {
            block["block_id"]: block["element"].get("initial_value")
            or block["element"].get("initial_user")
            or block["element"].get("initial_date")
            or block["element"].get("initial_option", {}).get("value", "")
            for block in view["blocks"]
            if block["type"] == "input"
        }
        shown, errors = view["blocks"] + whispered, ack.get("errors", {})
        channel = body.get("channel_id") or body.get("channel", {}).get("id", "")
        return Shown(words(shown), fields or None, errors, view, buttons(shown), channel)


def rich_text(*runs):
    return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": [*runs]}]}


def _typed(text, mention=False):
    """A message's `text` and `blocks`, as Slack's own editor sends them."""
    runs = [{"type": "user", "user_id": BOT}] if mention else []
    if words := f" {text}" if mention else text:
        runs.append({"type": "text", "text": words})
    markup = f"<@{BOT}> {_escaped(text)}" if mention else _escaped(text)
    return {"text": markup, "blocks": [rich_text(*runs)] if runs else []}


def _author(message):
    """A persona's name or, once an edit has dropped that, the speaker in the byline."""
    bylines = [block for block in message.get("blocks", ()) if block["type"] == "context"]
    byline = words(bylines[:1]) if "user" not in message else ""
    name, is_ai, _ = message.get("username", byline).partition(" (AI)")
    return name if is_ai else ""


def _escaped(text):
    return html.escape(text, quote=False)
