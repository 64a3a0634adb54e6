"""Microsoft's side of a Teams bot, on loopback: keys, tokens, the connector, Graph and OneDrive."""

import json
import re
import time
from collections import defaultdict
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from unittest.mock import patch

import jwt
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import rsa

from mdt.bot.teams import connection
from mdt.bot.teams.client import PUBLIC, Cloud
from tests.standins.loopback import on_loopback
from tests.standins.teams_cards import ADAPTIVE, LARGEST_MESSAGE, card_of, check, size

CLIENT_ID = "0a1b2c3d-1111-4111-8111-00000000b07a"
TENANT = "0a1b2c3d-2222-4222-8222-00000000cafe"
SECRET = "the-client-secret"
BOT, TEAM, GROUP = f"28:{CLIENT_ID}", "19:team@thread.tacv2", "the-team-in-graph"
BOT_TOKEN, GRAPH_TOKEN = "token-for-the-connector", "token-for-graph"
PAGE = 5


@cache
def key(owner):
    return jwt.algorithms.RSAAlgorithm.to_jwk(rsa.generate_private_key(65537, 2048), as_dict=True)


def instant(seconds=None):
    return datetime.fromtimestamp(seconds or time.time(), UTC).isoformat().replace("+00:00", "Z")


def cloud_at(url, graph_rate=float("inf")):
    """Microsoft's addresses, for a stand-in that is served at this one."""
    login, metadata = f"{url}/login", f"{url}/openidconfiguration"
    identity = replace(PUBLIC, login_endpoint=login, openid_metadata_url=metadata)
    drives = re.compile(re.escape(f"{url}/drive/"))
    return Cloud(identity, f"{url}/graph/", (f"{url}/connector/",), drives, graph_rate)


class TeamsStandIn:
    def __init__(self, graph_rate=None):
        """`graph_rate` is requests a second on a channel, which Graph then enforces."""
        self.graph_rate, self._graph_free_at = graph_rate or float("inf"), defaultdict(float)
        self.throttled = 0
        self.channels, self.members, self.groups = {}, {}, {}
        self.messages = defaultdict(dict)
        """By channel and id. Each has `thread`, and the bot's `activity` or a person's `graph`."""
        self.private = []
        """Each is a person's id, the conversation where they alone saw it, and the activity."""
        self.files, self.reactions, self.requests = {}, set(), []
        self.faults = defaultdict(list)
        """By handler's name, what its next calls get.

        That is a status, a status and an error's code, "lost" for a lost answer, or a 202 whose
        body is the given bytes.
        """
        self.refusing = {}
        """By channel, the code of the 403 that every post and update there gets."""
        self._clock = 0

    @asynccontextmanager
    async def serving(self):
        """Meanwhile this is Microsoft, to a bot in this process: no setting can say so."""
        activities = "/connector/v3/conversations/{conversation}/activities"
        messages = f"/graph/teams/{GROUP}/channels/{{channel}}/messages"
        routes = [
            ("GET", "/keys", self.keys),
            ("POST", f"/login/{TENANT}/oauth2/v2.0/token", self.token),
            ("POST", "/connector/v3/conversations", self.open_chat),
            ("POST", activities, self.post),
            ("PUT", f"{activities}/{{id}}", self.update),
            ("DELETE", f"{activities}/{{id}}", self.delete),
            ("PUT", f"{activities}/{{id}}/reactions/{{emoji}}", self.react),
            ("GET", "/connector/v3/conversations/{channel}/members/{id}", self.member),
            ("GET", "/connector/v3/attachments/{id}", self.download),
            ("GET", f"/connector/v3/teams/{TEAM}", self.team),
            ("GET", f"/connector/v3/teams/{TEAM}/conversations", self.team_channels),
            ("GET", messages, self.history),
            ("GET", f"{messages}/{{id}}", self.root),
            ("GET", f"{messages}/{{thread}}/replies", self.history),
            ("GET", f"{messages}/{{thread}}/replies/{{id}}", self.reply),
            ("POST", "/graph/users/{id}/checkMemberGroups", self.member_groups),
            ("GET", "/drive/{id}", self.download),
            ("PUT", "/drive/{id}", self.upload),
        ]
        served = (web.route(verb, path, self._guarded(handler)) for verb, path, handler in routes)
        async with on_loopback(*served) as self.url:
            self.service_url = f"{self.url}/connector/"
            with patch.object(connection, "MICROSOFT", cloud_at(self.url, self.graph_rate)):
                yield self

    def sign(self, signer="microsoft", **changed):
        claims = {"iss": PUBLIC.token_issuer, "aud": CLIENT_ID, "exp": time.time() + 600}
        claims |= {"serviceurl": self.service_url} | changed
        return jwt.encode(claims, jwt.PyJWK(key(signer)), "RS256", {"kid": "1"})

    def stamp(self):
        self._clock = max(self._clock + 1, int(time.time() * 1000))
        return str(self._clock)

    def calls(self, name):
        return self.requests.count(name)

    def _guarded(self, handler):
        async def guarded(request):
            token = {"connector": BOT_TOKEN, "graph": GRAPH_TOKEN}.get(request.path.split("/")[1])
            if request.headers.get("Authorization") != (token and f"Bearer {token}"):
                raise web.HTTPUnauthorized
            self.requests.append(name := handler.__name__)
            fault = self.faults[name].pop(0) if self.faults[name] else None
            if isinstance(fault, int | tuple):
                return _error(*fault) if isinstance(fault, tuple) else _error(fault)
            if token == GRAPH_TOKEN and self._is_too_soon(request.match_info.get("channel")):
                return _error(429, "TooManyRequests")
            channel = request.match_info.get("conversation", "").partition(";")[0]
            if code := self.refusing.get(channel):
                return _error(403, code)
            answer = await handler(request, **request.match_info)
            if isinstance(fault, bytes):
                return web.Response(status=202, body=fault)
            if fault:
                raise web.HTTPGatewayTimeout
            return answer if isinstance(answer, web.Response) else web.json_response(answer)

        return guarded

    def _is_too_soon(self, channel):
        if channel and time.monotonic() < self._graph_free_at[channel]:
            self.throttled += 1
            return True
        self._graph_free_at[channel] = time.monotonic() + 1 / self.graph_rate
        return False

    # Identity

    async def keys(self, request):
        public = {part: key("microsoft")[part] for part in ("kty", "n", "e")}
        return {"keys": [public | {"kid": "1", "use": "sig"}]}

    async def token(self, request):
        form = await request.post()
        if (form["client_id"], form["client_secret"]) != (CLIENT_ID, SECRET):
            raise web.HTTPUnauthorized
        tokens = {PUBLIC.bot_scope: BOT_TOKEN, PUBLIC.graph_scope: GRAPH_TOKEN}
        self.requests.append(tokens[form["scope"]])
        return {"access_token": tokens[form["scope"]], "expires_in": 3599}

    # The connector

    async def open_chat(self, request):
        return {"id": f"a:{(await request.json())['members'][0]['id'].removeprefix('29:')}"}

    async def post(self, request, conversation):
        activity, id = await _activity(request), self.stamp()
        channel, _, thread = conversation.partition(";messageid=")
        if conversation.startswith("a:"):
            self.private.append((conversation.removeprefix("a:"), conversation, activity))
        elif request.query.get("isTargetedActivity") == "true":
            person = activity["recipient"]["id"].removeprefix("29:")
            self.private.append((person, conversation, activity))
        elif channel not in self.channels or (thread and not self._is_there(channel, thread)):
            return _error(404, "ConversationNotFound")
        else:
            self.messages[channel][id] = {"thread": thread or None, "activity": activity}
        return {"id": id}

    async def update(self, request, conversation, id):
        self._message(conversation, id)["activity"] = await _activity(request)
        return {"id": id}

    async def delete(self, request, conversation, id):
        self._message(conversation, id)["activity"] = None
        return web.Response()

    async def react(self, request, conversation, id, emoji):
        self.reactions.add(id)
        return web.Response()

    async def member(self, request, channel, id):
        if (person := id.removeprefix("29:")) not in self.channels[channel]["members"]:
            raise web.HTTPNotFound
        return self.members[person]

    async def team(self, request):
        return {"id": TEAM, "aadGroupId": GROUP}

    async def team_channels(self, request):
        listed = ({"id": id, "type": c["type"]} for id, c in self.channels.items() if c["listed"])
        return {"conversations": list(listed)}

    def _is_there(self, channel, id):
        message = self.messages[channel].get(id, {})
        return bool(message.get("activity") or message.get("graph"))

    def _message(self, conversation, id):
        channel, _, thread = conversation.partition(";messageid=")
        found = self.messages[channel].get(id)
        if not found or not found.get("activity") or thread != (found["thread"] or id):
            raise web.HTTPNotFound
        return found

    # Graph

    async def history(self, request, channel, thread=None):
        ids = [id for id, m in reversed(self.messages[channel].items()) if m["thread"] == thread]
        start = int(request.query.get("$skiptoken", 0))
        page = {"value": [self._in_graph(channel, id) for id in ids[start : start + PAGE]]}
        following = str(request.url.with_query({"$skiptoken": start + PAGE}))
        return page | ({"@odata.nextLink": following} if ids[start + PAGE :] else {})

    async def root(self, request, channel, id):
        return await self.reply(request, channel, None, id)

    async def reply(self, request, channel, thread, id):
        if id not in self.messages[channel]:
            raise web.HTTPNotFound
        return self._in_graph(channel, id)

    async def member_groups(self, request, id):
        asked = (await request.json())["groupIds"]
        return {"value": [group for group in asked if id in self.groups.get(group, ())]}

    def _in_graph(self, channel, id):
        message = self.messages[channel][id]
        card = json.dumps(card_of(message.get("activity") or {}))
        ours = {
            "from": {"application": {"id": CLIENT_ID}, "user": None},
            "body": {"contentType": "html", "content": '<attachment id="1"></attachment>'},
            "attachments": [{"contentType": ADAPTIVE, "content": card}],
            "reactions": list(message.get("reactions", {}).values()),
            "deletedDateTime": None if message.get("activity") else instant(),
        }
        return {"id": id, "createdDateTime": instant(int(id) / 1000)} | message.get("graph", ours)

    # Files

    async def download(self, request, id):
        if id not in self.files:
            raise web.HTTPNotFound
        return web.Response(body=self.files[id])

    async def upload(self, request, id):
        self.files[id] = data = await request.read()
        assert request.headers["Content-Range"] == f"bytes 0-{len(data) - 1}/{len(data)}"
        return {}


def _error(status, code="Error"):
    return web.json_response({"error": {"code": code}}, status=status, headers={"Retry-After": "1"})


async def _activity(request):
    activity = await request.json()
    if size(activity) > LARGEST_MESSAGE:
        raise web.HTTPRequestEntityTooLarge(LARGEST_MESSAGE, size(activity))
    assert activity["type"] == "message" and "text" not in activity
    if activity["attachments"][0]["contentType"] == ADAPTIVE:
        check(card_of(activity))
    return activity
