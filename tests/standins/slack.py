"""Slack's Web API on loopback, with its limits and, on request, its failures."""

import asyncio
import itertools
import json
import time
from collections import defaultdict
from contextlib import asynccontextmanager

from aiohttp import web

from tests.standins.block_kit import Refused, check, check_view
from tests.standins.loopback import on_loopback

BOT_TOKEN, APP_TOKEN, SECRET = "xoxb-test", "xapp-test", "signing-secret"
BOT, BOT_ID, TEAM = "UMDT", "BMDT", "T1"
PAGE = 25
BURST = 5


class SlackStandIn:
    """`fault(method, arguments)` may return 429, 500, "lost" (done, but unanswered) or a code."""

    def __init__(self, posts_per_second=1000):
        self.posts_per_second = posts_per_second
        self.updates_per_second = 1000
        """For the whole workspace. Slack's own rates are 1 post a second and 50 edits a minute."""
        self.latency, self.trigger_seconds = 0, 60
        """Slack's own triggers live 3 s, which a busy test machine could not always meet."""
        self.enterprise = None
        self.fault = lambda method, arguments: None
        self.users, self.channels, self.groups = {}, {}, {}
        self.messages = defaultdict(dict)
        self.files, self.triggers, self.views, self.homes = {}, {}, {}, {}
        self.file_details = {}
        self.calls, self.whispers, self.updated = [], [], {}
        self.throttled = 0
        self.socket, self.acks = None, {}
        self._busy_until = defaultdict(float)
        self._serial = itertools.count(1)
        self._last = 0

    @asynccontextmanager
    async def serving(self):
        async with on_loopback(
            web.route("*", "/api/{method}", self._api),
            web.route("*", "/files/{id}", self._file),
            web.get("/socket", self._connect),
        ) as self.root:
            self.url = f"{self.root}/api/"
            yield self

    def stamp(self):
        self._last = max(self._last + 1, int(time.time() * 1e6))
        return f"{self._last // 10**6}.{self._last % 10**6:06}"

    def add_file(self, name, data, **details):
        id = f"F{next(self._serial)}"
        self.files[id] = data
        self.file_details[id] = {"id": id, "name": name, "url_private": f"{self.root}/files/{id}"}
        self.file_details[id] |= details
        return self.file_details[id]

    def add_message(self, channel, **fields):
        message = {"type": "message", "ts": self.stamp()}
        message |= {name: value for name, value in fields.items() if value}
        if author := self.messages[channel].get(message.get("thread_ts"), {}).get("user"):
            message["parent_user_id"] = author
        self.messages[channel][message["ts"]] = message
        return message

    async def _api(self, request):
        method = request.match_info["method"]
        is_json = request.content_type == "application/json" and request.can_read_body
        arguments = {**request.query, **(await (request.json() if is_json else request.post()))}
        self.calls.append((method, arguments))
        if self.latency:
            await asyncio.sleep(self.latency)
        fault = self.fault(method, arguments) or self._throttle(method, arguments)
        if fault in (429, 500):
            body = {"ok": False, "error": "ratelimited" if fault == 429 else "internal_error"}
            return web.json_response(body, status=fault, headers={"Retry-After": "1"})
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        try:
            if request.headers.get("Authorization") != f"Bearer {token}":
                raise Refused("invalid_auth")
            if fault and fault != "lost":
                raise Refused(fault)
            result = {"ok": True} | (getattr(self, method.replace(".", "_"))(**arguments) or {})
        except Refused as refused:
            result = {"ok": False, "error": str(refused)}
        return web.Response(status=504) if fault == "lost" else web.json_response(result)

    def _throttle(self, method, arguments):
        if method == "chat.postMessage":
            channel, gap = arguments["channel"], 1 / self.posts_per_second
        elif method == "chat.update":
            channel, gap = TEAM, 1 / self.updates_per_second
        else:
            return None
        now = time.monotonic()
        if self._busy_until[channel] - now > (BURST - 1) * gap:
            self.throttled += 1
            return 429
        self._busy_until[channel] = max(self._busy_until[channel], now) + gap
        return None

    async def _file(self, request):
        id = request.match_info["id"]
        if request.method == "POST":
            self.files[id] = await request.read()
            return web.Response(text="OK")
        if request.headers.get("Authorization") != f"Bearer {BOT_TOKEN}" or id not in self.files:
            return web.Response(status=403)
        return web.Response(body=self.files[id])

    async def _connect(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello"})
        self.socket = socket
        async for frame in socket:
            ack = json.loads(frame.data)
            self.acks.pop(ack["envelope_id"], asyncio.Future()).set_result(ack.get("payload"))
        return socket

    def _channel(self, channel, writing=False):
        info = self.channels.get(channel) or _refuse("channel_not_found")
        if info.get("is_private") and not info["is_member"]:
            raise Refused("channel_not_found")
        if writing and (not info["is_member"] or info.get("is_archived")):
            raise Refused("is_archived" if info["is_member"] else "not_in_channel")
        return info

    def _message(self, channel, ts):
        return self.messages[channel].get(ts) or _refuse("message_not_found")

    def auth_test(self):
        grid = {"enterprise_id": self.enterprise} if self.enterprise else {}
        return {"user_id": BOT, "bot_id": BOT_ID, "team_id": TEAM, "url": f"{self.root}/"} | grid

    def apps_connections_open(self, **_):
        return {"url": self.root.replace("http", "ws") + "/socket"}

    def users_info(self, user, **_):
        return {"user": self.users.get(user) or _refuse("user_not_found")}

    def users_conversations(self, user, **paging):
        joined = [{"id": id} for id, info in self.channels.items() if user in info["members"]]
        return _page("channels", joined, **paging)

    def usergroups_users_list(self, usergroup, **_):
        return {"users": self.groups.get(usergroup) or _refuse("no_such_subteam")}

    def conversations_info(self, channel):
        return {"channel": {k: v for k, v in self._channel(channel).items() if k != "members"}}

    def conversations_members(self, channel, **paging):
        return _page("members", self._channel(channel)["members"], **paging)

    def conversations_history(self, channel, oldest=0, **paging):
        messages = self.messages[channel].values()
        latest = {m["thread_ts"]: {"latest_reply": m["ts"]} for m in messages if "thread_ts" in m}
        roots = (m | latest.get(m["ts"], {}) for m in reversed(messages) if "thread_ts" not in m)
        return _page("messages", [m for m in roots if float(m["ts"]) > float(oldest)], **paging)

    def conversations_replies(self, channel, ts, oldest=0, **paging):
        self._channel(channel)
        replies = [m for m in self.messages[channel].values() if m.get("thread_ts") == ts]
        tombstone = replies and {"subtype": "tombstone", "ts": ts, "thread_ts": ts}
        root = self.messages[channel].get(ts) or tombstone or _refuse("thread_not_found")
        recent = [m for m in replies if float(m["ts"]) > float(oldest)]
        return _page("messages", [root, *recent], **paging)

    def chat_postMessage(self, channel, blocks, **fields):
        check(blocks)
        if channel in self.users:
            self.whispers.append((channel, blocks))
            return {"ts": self.stamp()}
        self._channel(channel, writing=True)
        kept = {k: fields.get(k) for k in ("text", "thread_ts", "username", "icon_emoji")}
        author = {"subtype": "bot_message"} if kept["username"] else {"user": BOT}
        if fields.get("reply_broadcast"):
            author["subtype"] = "thread_broadcast"
        # A deleted message stays as a thread's root only while it has replies.
        roots = (m.get("thread_ts", ts) for ts, m in self.messages[channel].items())
        if kept["thread_ts"] not in self.messages[channel] and kept["thread_ts"] not in roots:
            del kept["thread_ts"]
        message = self.add_message(channel, blocks=blocks, bot_id=BOT_ID, **kept, **author)
        message["began_as"] = blocks[0].get("block_id")  # For tests: an edit drops it.
        return {"ts": message["ts"], "message": message}

    def chat_postEphemeral(self, channel, user, blocks, **_):
        self._channel(channel, writing=True)
        check(blocks)
        self.whispers.append((user, blocks))

    def chat_update(self, channel, ts, text, blocks, **_):
        self._channel(channel, writing=True)
        check(blocks)
        if len(text) > 4000:
            raise Refused("msg_too_long")
        message = self._message(channel, ts)
        message.update(text=text, blocks=blocks)
        for custom in ("username", "icon_emoji"):  # node-slack-sdk#944
            message.pop(custom, None)

    def chat_delete(self, channel, ts):
        if self._message(channel, ts).get("user") != BOT:  # A persona's: by the stricter reading.
            raise Refused("cant_delete_message")
        del self.messages[channel][ts]

    def reactions_add(self, channel, timestamp, name):
        self.react(self._message(channel, timestamp), BOT, name)

    def react(self, message, user, name, added=True):
        given = {reaction["name"]: reaction["users"] for reaction in message.get("reactions", ())}
        others = [other for other in given.get(name, ()) if other != user]
        given[name] = [*others, user] if added else others
        message["reactions"] = [{"name": n, "users": users} for n, users in given.items() if users]

    def views_open(self, trigger_id, view):
        if trigger_id not in self.triggers or trigger_id in self.views:
            raise Refused("invalid_trigger_id")
        if time.monotonic() - self.triggers[trigger_id] > self.trigger_seconds:
            raise Refused("expired_trigger_id")
        check_view(view)
        self.views[trigger_id] = view | {"id": f"V{next(self._serial)}"}

    def views_push(self, trigger_id, view):
        self.views_open(trigger_id, view)

    def views_update(self, view_id, view):
        check_view(view)
        self.updated[view_id] = view | {"id": view_id}

    def views_publish(self, user_id, view):
        check_view(view)
        self.homes[user_id] = view

    def files_getUploadURLExternal(self, filename, **_):
        file = self.add_file(filename, b"")
        return {"file_id": file["id"], "upload_url": file["url_private"]}

    def files_completeUploadExternal(self, files, channel_id, thread_ts):
        shared = [{"id": file["id"], "name": file["title"]} for file in json.loads(files)]
        self.add_message(channel_id, user=BOT, thread_ts=thread_ts, files=shared)
        return {"files": shared}

    def files_info(self, file, **_):
        return {"file": self.file_details.get(file) or _refuse("file_not_found")}

    def files_delete(self, file):
        if self.files.pop(file, None) is None:
            raise Refused("file_deleted")


def _page(name, items, cursor=0, **_):
    end = int(cursor) + PAGE
    following = str(end) if end < len(items) else ""
    return {name: items[int(cursor) : end], "response_metadata": {"next_cursor": following}}


def _refuse(code):
    raise Refused(code)
