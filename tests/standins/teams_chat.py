"""What people do in Teams, delivered to the bot as Microsoft would: each activity signed."""

import html
import json
from contextlib import asynccontextmanager

import aiohttp

from tests.standins.chat import ADMIN, CLINIC, USERS, WARD, Post, Shown
from tests.standins.teams import BOT, CLIENT_ID, SECRET, TEAM, TENANT, TeamsStandIn, instant
from tests.standins.teams_cards import (
    buttons,
    card_of,
    check,
    errors,
    inputs,
    links,
    mentions,
    spoken,
    words,
)

EMOJI = {"✅": "2705_whiteheavycheckmark", "❌": "274c_crossmark", "👀": "1f440_eyes"}
EMOJI |= {"👍": "like", "👎": "no"}
MENTION = '<span itemtype="http://schema.skype.com/Mention" itemscope="" itemid="0">MDT</span>'
FILE = "application/vnd.microsoft.teams.file.download.info"
NOTHING = {"body": [], "actions": []}


class TeamsChat:
    name = "teams"

    def __init__(self, port, **limits):
        self.port, self.api = port, TeamsStandIn(**limits)
        self.online = True
        """While False, what people do is not delivered."""
        self.records, self._attached_by = {}, {}
        for user in USERS:
            self.api.members[user.id] = {
                "id": f"29:{user.id}",
                "aadObjectId": user.id,
                "name": user.name,
                "tenantId": TENANT,
                "userRole": "guest" if user.guest else "user",
            }
        for channel in (WARD, CLINIC):
            self.add_channel(channel)

    def add_channel(self, channel, **info):
        members = [user.id for user in USERS]
        self.api.channels[channel] = {"members": members, "type": None, "listed": True} | info

    @asynccontextmanager
    async def serving(self):
        fresh = aiohttp.TCPConnector(force_close=True)  # The bot is restarted on the same port.
        async with self.api.serving(), aiohttp.ClientSession(connector=fresh) as self.http:
            self.token = self.api.sign(exp=2**32)
            yield self

    @property
    def settings(self):
        ids = {"teams_client_id": CLIENT_ID, "teams_tenant_id": TENANT}
        return ids | {"teams_client_secret": SECRET, "admins": [ADMIN.id]}

    # What people do

    async def command(self, user, channel, text, thread=None):
        """A slash command, which only its writer and the bot see."""
        targeted = {"recipient": {"id": BOT, "isTargeted": True}}
        activity = self.activity(user, channel, thread, **_written(_html(text)), **targeted)
        return await self._interact(user, activity)

    async def mention(self, user, channel, text, thread=None):
        return await self._interact(user, self.write(user, channel, thread, _html(text), True))

    async def press(self, user, post, label):
        """Presses a button under a post, or on what this person alone was shown."""
        action = post.buttons[label]
        if action["data"].get("msteams") == {"type": "task/fetch"}:
            invoke = {"name": "task/fetch", "value": {"data": action["data"]}}
        elif action["type"] == "Action.Submit":
            invoke = {"name": "task/submit", "value": {"data": action["data"]}}
        else:
            invoke = {"name": "adaptiveCard/action", "value": {"action": action}}
        if isinstance(post, Shown):
            activity = self.activity(user, type="invoke", replyToId=self.api.stamp(), **invoke)
            activity["conversation"] = post.view["conversation"]
        else:
            thread = self.api.messages[post.channel].get(post.id, {}).get("thread") or post.id
            invoke["replyToId"] = post.id
            activity = self.activity(user, post.channel, thread, type="invoke", **invoke)
        shown = await self._interact(user, activity)
        if "The record is in your private chat" in shown.text:
            thread = activity["conversation"]["id"].partition("=")[2]
            self.records[thread] = await self.accept_file(user)
        return shown

    async def submit(self, user, form, values, files=None):
        """Files go to the bot in private first, and a new form then offers them."""
        if files:
            await self.chat(user, files=files)
            form = await self._interact(user, form.view["asked"] | {"id": self.api.stamp()})
            offered = inputs(form.view["card"])["files"]["choices"]
            values = values | {"files": ",".join(choice["value"] for choice in offered)}
        card, filled = form.view["card"], {}
        for name, box in inputs(card).items():
            value = values.get(name, box["value"])
            named = {choice["title"]: choice["value"] for choice in box.get("choices", ())}
            filled |= {name: named.get(value, value)} if value else {}
        [action] = card["actions"]
        data = action["data"] | filled
        if action["type"] == "Action.Submit":
            invoke = {"name": "task/submit", "value": {"data": data}}
        else:
            invoke = {"name": "adaptiveCard/action", "value": {"action": action | {"data": data}}}
        where = {"conversation": form.view["conversation"]}
        return await self._interact(user, self.activity(user, type="invoke", **invoke) | where)

    async def say(self, user, channel, thread, text, mention=False, files=None):
        """Files go to the bot in private first, and "@MDT attach" brings them to the case."""
        if files:
            await self.chat(user, files=files)
            attach = self.write(user, channel, thread, "attach", True)
            form = await self._interact(user, attach)
            offered = inputs(form.view["card"])["files"]["choices"]
            await self.submit(user, form, {"files": ",".join(c["value"] for c in offered)})
            if not text and not mention:
                return attach["id"]
        activity = self.write(user, channel, thread, _html(text), mention)
        self._attached_by[activity["id"]] = attach["id"] if files else None
        await self.event(activity)
        return activity["id"]

    async def edit(self, channel, id, text):
        await self._change(channel, id, "messageUpdate", "editMessage", _html(text))

    async def delete(self, channel, id):
        for deleted in filter(None, (id, self._attached_by.get(id))):
            await self._change(channel, deleted, "messageDelete", "softDeleteMessage", "")

    async def restore(self, channel, id, text):
        await self._change(channel, id, "messageUpdate", "undeleteMessage", _html(text))

    async def react(self, user, post, emoji, added=True):
        message = self.api.messages[post.channel][post.id]
        thread, reactions = message["thread"] or post.id, message.setdefault("reactions", {})
        reactions.pop((user.id, emoji), None)
        if added:
            made = {"createdDateTime": instant(), "user": {"user": {"id": user.id}}}
            reactions[user.id, emoji] = {"reactionType": emoji} | made
        change = {
            f"reactions{'Added' if added else 'Removed'}": [{"type": EMOJI.get(emoji, emoji)}]
        }
        reaction = {"type": "messageReaction", "replyToId": post.id, **change}
        await self.event(self.activity(user, post.channel, thread, **reaction))

    async def home(self, user):
        return (await self.chat(user, "Hello")).text

    async def chat(self, user, text="", files=None):
        """A message in their private chat with the bot."""
        attached = []
        for name, data in (files or {}).items():
            self.api.files[id := self.api.stamp()] = data
            content = {"downloadUrl": f"{self.api.url}/drive/{id}?tempauth=permission"}
            attached.append({"contentType": FILE, "name": name, "content": content})
        return await self._interact(user, self.activity(user, text=text, attachments=attached))

    async def accept_file(self, user, **changed):
        """Allows the last file that they were offered, and returns what reaches their OneDrive."""
        given = (a["attachments"][0] for who, _, a in reversed(self.api.private) if who == user.id)
        offer = next(a for a in given if a["contentType"].endswith("file.consent"))
        url = f"{self.api.url}/drive/{(id := self.api.stamp())}"
        slot = {"name": offer["name"], "uniqueId": id, "fileType": "docx"}
        slot |= {"uploadUrl": url, "contentUrl": url} | changed
        value = {
            "action": "accept",
            "context": offer["content"]["acceptContext"],
            "uploadInfo": slot,
        }
        await self.deliver(
            self.activity(user, type="invoke", name="fileConsent/invoke", value=value)
        )
        return self.api.files.get(id)

    # What people see

    def posts(self, channel, thread=None):
        """The bot's messages in a thread or, with none named, in the open channel."""
        posts = []
        for id, message in self.api.messages[channel].items():
            if message["thread"] == thread and message.get("activity"):
                card = card_of(message["activity"])
                author, text = spoken(card)
                file = self.records.get(thread) if "Record (Word)" in text else None
                stressed = message["activity"].get("importance") == "high"
                seen = {"mentions": mentions(card), "broadcast": stressed, "links": links(card)}
                posts.append(Post(id, channel, author, text, buttons(card), file, **seen))
        return posts

    def told(self, user):
        """All that has been said to one person alone."""
        return "\n".join(
            words(card_of(a)["body"]) for who, _, a in self.api.private if who == user.id
        )

    def offered(self, user):
        """The last card that was sent to one person alone."""
        where, sent = next((w, a) for who, w, a in reversed(self.api.private) if who == user.id)
        conversation = self.activity(user)["conversation"]
        if where != conversation["id"]:
            conversation |= {"id": where, "conversationType": "channel"}
        card = card_of(sent)
        return _shown(words(card["body"]), card, None, conversation)

    def acknowledged(self, channel, id):
        return id in self.api.reactions

    # Delivery

    def activity(self, user, channel=None, thread=None, **fields):
        """With no channel, it is in their private chat."""
        id, data = self.api.stamp(), {"tenant": {"id": TENANT}}
        conversation = {"id": f"a:{user.id}", "conversationType": "personal"}
        if channel:
            conversation = {
                "id": f"{channel};messageid={thread or id}",
                "conversationType": "channel",
            }
            data |= {"team": {"id": TEAM}, "channel": {"id": channel}}
        return {
            "type": "message",
            "id": id,
            "timestamp": instant(),
            "channelId": "msteams",
            "serviceUrl": self.api.service_url,
            "from": {"id": f"29:{user.id}", "name": user.name, "aadObjectId": user.id},
            "recipient": {"id": BOT, "name": "MDT"},
            "conversation": conversation | {"tenantId": TENANT},
            "channelData": data,
        } | fields

    def write(self, user, channel, thread, markup, mention=False, attachments=()):
        """Posts a message, and returns its activity. Graph alone has `attachments`."""
        activity = self.activity(user, channel, thread, **_written(markup, mention))
        bot = {"id": 0, "mentioned": {"application": {"id": CLIENT_ID}, "user": None}}
        graph = {
            "from": {"application": None, "user": {"id": user.id}},
            "body": {"contentType": "html", "content": '<at id="0">MDT</at> ' * mention + markup},
            "mentions": [bot] * mention,
            "attachments": list(attachments),
        }
        self.api.messages[channel][activity["id"]] = {"thread": thread, "graph": graph, "by": user}
        return activity

    async def event(self, activity):
        """Outside a standard channel, Teams delivers only the messages that mention the bot."""
        channel = self.api.channels.get(activity["conversation"]["id"].partition(";")[0], {})
        mentioned = any(entity["type"] == "mention" for entity in activity.get("entities", ()))
        withheld = channel.get("type") in ("private", "shared") and not mentioned
        return await self.deliver(activity) if self.online and not withheld else None

    async def deliver(self, activity, token=None):
        """Returns the answer's body. Raises if it is refused. An empty token is left out."""
        token = self.token if token is None else token
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        url = f"http://127.0.0.1:{self.port}/teams/messages"
        async with self.http.post(url, json=activity, headers=headers, raise_for_status=True) as r:
            return json.loads(await r.text() or "null")

    async def _change(self, channel, id, kind, event, markup):
        message = self.api.messages[channel][id]
        when = "lastEditedDateTime" if kind == "messageUpdate" else "deletedDateTime"
        body = {"contentType": "html", "content": markup}
        message["graph"] |= {when: instant(), "body": body, "mentions": []}
        changed = _written(markup) if markup else {}
        activity = self.activity(message["by"], channel, message["thread"], type=kind, **changed)
        activity["channelData"]["eventType"] = event
        await self.event(activity | {"id": id})

    async def _interact(self, user, activity):
        heard = len(self.api.private)
        answer = await self.deliver(activity) or {}
        conversation, chat = activity["conversation"], self.activity(user)["conversation"]
        sent = [
            (where, card_of(message))
            for who, where, message in self.api.private[heard:]
            if who == user.id and where in (conversation["id"], chat["id"])
        ]
        cards, toast = [card for _, card in sent], ""
        if "task" in answer:
            cards = [check(answer["task"]["value"]["card"]["content"])]
            assert all(action["type"] == "Action.Submit" for action in cards[0]["actions"])
        elif isinstance(answer.get("value"), dict):
            assert activity["value"]["action"]["verb"] == "form", "It would replace a public card"
            cards = [check(answer["value"])]
        elif answer:
            toast = answer["value"]
        elif sent and sent[-1][0] == chat["id"]:
            conversation = chat
        card = cards[-1] if cards else NOTHING
        text = "\n".join(filter(None, [toast, *(words(card["body"]) for card in cards)]))
        return _shown(text, card, activity, conversation)


def _shown(text, card, asked, conversation):
    fields = {name: box["value"] for name, box in inputs(card).items()}
    view = {"card": card, "asked": asked, "conversation": conversation}
    channel = conversation["id"].partition(";")[0]
    return Shown(text, fields or None, errors(card), view, {} if fields else buttons(card), channel)


def _html(text):
    return f"<p>{html.escape(text, quote=False)}</p>".replace("\n", "<br>")


def _written(markup, mention=False):
    entity = {"type": "mention", "text": "<at>MDT</at>", "mentioned": {"id": BOT, "name": "MDT"}}
    content = f"{MENTION}&nbsp;" * mention + markup
    return {
        "text": "Teams's own flattening, which loses tables" if content else "",
        "attachments": [{"contentType": "text/html", "content": content}],
        "entities": [entity] * mention + [{"type": "clientInfo"}],
    }
