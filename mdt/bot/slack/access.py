"""Who counts as a clinician in a Slack channel."""

import time
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from mdt.bot.channel import Undeliverable
from mdt.bot.handlers.context import Caller
from mdt.bot.handlers.refusals import NOT_A_CLINICIAN, SHARED
from mdt.bot.slack import PLATFORM, Json
from mdt.bot.slack.client import Client, pages
from mdt.case.values import Person, Place, Problem
from mdt.settings.tables import ChannelSettings

FRESH_SECONDS = 60
NOT_INVITED = "The team is not in this channel. Type /invite @MDT here, then try again."


@dataclass
class Access:
    client: Client
    identity: Json
    settings: Callable[[Place], ChannelSettings]
    admins: Collection[str]
    _known: dict[str, tuple[float, Any]] = field(default_factory=dict)

    async def caller(self, user_id: str, channel: str, present: bool = True) -> Caller:
        """Raises Problem for anyone else.

        Writing in a channel shows that one is `present` in it. Clicking and reacting do not:
        anyone in the workspace can do those in a public channel.
        """
        try:
            return await self._caller(user_id, channel, present)
        except Problem:
            # What was refused is not remembered, so an invitation takes effect at once.
            for key in (user_id, channel, f"in {channel}"):
                self._known.pop(key, None)
            raise

    async def channels_of(self, user_id: str) -> list[str]:
        types = "public_channel,private_channel"
        found = pages(self.client.users_conversations, "channels", user=user_id, types=types)
        return [channel["id"] async for channel in found]

    async def _caller(self, user_id: str, channel: str, present: bool) -> Caller:
        place = Place(platform=PLATFORM, channel=channel)
        settings = self.settings(place)
        is_direct = channel.startswith("D")  # We have no scope to ask about a direct message.
        info = {} if is_direct else await self._recall(channel, self._channel)
        if not info.get("is_member") or info.get("is_archived"):
            raise Problem(NOT_INVITED)
        shared = info.get("is_ext_shared") or info.get("is_pending_ext_shared")
        if shared and not settings.allow_shared:
            raise Problem(SHARED)
        user = await self._recall(user_id, self._user)
        groups = [await self._recall(group, self._group) for group in settings.user_groups]
        if not self._is_staff(user) or (groups and not any(user_id in group for group in groups)):
            raise Problem(NOT_A_CLINICIAN)
        if not present and user_id not in await self._recall(f"in {channel}", self._members):
            raise Problem(NOT_A_CLINICIAN)
        name = user.get("real_name") or user.get("profile", {}).get("real_name") or user["name"]
        admin = user_id in self.admins or bool(user.get("is_admin") or user.get("is_owner"))
        return Caller(Person(id=user_id, name=name), place, admin)

    def _is_staff(self, user: Json) -> bool:
        barred = "deleted", "is_bot", "is_restricted", "is_ultra_restricted", "is_stranger"
        if not user or any(user.get(flag) for flag in barred):
            return False
        team = self.identity["team_id"]
        teams = user.get("enterprise_user", {}).get("teams", ())
        return user.get("team_id", team) == team or team in teams

    async def _recall(self, key: str, fetch: Callable[[str], Awaitable[Any]]) -> Any:
        at, value = self._known.get(key, (-FRESH_SECONDS, None))
        if value is None or time.monotonic() - at >= FRESH_SECONDS:
            try:
                value = await fetch(key.removeprefix("in "))
            except Undeliverable:  # No such channel, person or group, as far as we may know.
                return {}
            self._known[key] = time.monotonic(), value
        return value

    async def _channel(self, channel: str) -> Any:
        return (await self.client.conversations_info(channel=channel))["channel"]

    async def _user(self, user_id: str) -> Any:
        return (await self.client.users_info(user=user_id))["user"]

    async def _group(self, group: str) -> Any:
        return (await self.client.usergroups_users_list(usergroup=group))["users"]

    async def _members(self, channel: str) -> Any:
        return {
            id async for id in pages(self.client.conversations_members, "members", channel=channel)
        }
