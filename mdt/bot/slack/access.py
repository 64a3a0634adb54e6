"""Who counts as a clinician in a Slack channel."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from mdt.bot.channel import Undeliverable
from mdt.bot.handlers.context import Caller
from mdt.bot.handlers.refusals import NOT_A_CLINICIAN, SHARED
from mdt.bot.slack import PLATFORM, Json
from mdt.bot.slack.channel import ALLOW_POSTS
from mdt.bot.slack.client import Client, pages
from mdt.case.values import Person, Place, Problem
from mdt.settings.tables import ChannelSettings

CACHE_SECONDS = 60
NOT_INVITED = "The team is not in this channel. Type /invite @MDT here, then try again."

Fetch = Callable[[str], Awaitable[Any]]


@dataclass(eq=False)
class Access:
    client: Client
    identity: Json
    settings: Callable[[Place], ChannelSettings]
    admins: Collection[str]
    _cache: dict[tuple[Fetch, str], tuple[float, Any]] = field(default_factory=dict)

    async def caller(self, user_id: str, channel: str, present: bool = True) -> Caller:
        """Returns the person as a clinician of the channel. Raises Problem for anyone else.

        Writing in a channel shows that one is `present` in it. Clicking and reacting do not:
        anyone in the workspace can do those in a public channel.
        """
        try:
            return await self._caller(user_id, channel, present)
        except Problem:
            # What was refused is not remembered, so an invitation takes effect at once.
            self._cache = {k: v for k, v in self._cache.items() if k[1] not in (user_id, channel)}
            raise

    async def opener(self, user_id: str, channel: str) -> Caller:
        """As `caller`, for someone who starts a thread. Raises Problem if it could not be posted.

        The channel is asked about afresh, since the bot may have left it while a form was open.
        """
        self._cache.pop((self._channel, channel), None)
        caller = await self.caller(user_id, channel)
        if (await self._cached(self._channel, channel)).get("is_read_only"):
            raise Problem(f"{ALLOW_POSTS}, then try again.")
        return caller

    async def clinician(self, place: Place, user_id: str) -> Person:
        """Returns someone whom a form has named. Raises Problem unless they are a clinician."""
        return (await self.caller(user_id, place.channel, present=False)).person

    async def channels_of(self, user_id: str) -> list[str]:
        types = "public_channel,private_channel"
        found = pages(self.client.users_conversations, "channels", user=user_id, types=types)
        return [channel["id"] async for channel in found]

    async def _caller(self, user_id: str, channel: str, present: bool) -> Caller:
        """Asks Slack everything at once, since a form must open within 3 s of its button."""
        if channel.startswith("D"):  # We have no scope to ask about a direct message.
            raise Problem(NOT_INVITED)
        place = Place(platform=PLATFORM, channel=channel)
        settings = self.settings(place)
        info, user, joined, *groups = await asyncio.gather(
            self._cached(self._channel, channel),
            self._cached(self._user, user_id),
            asyncio.sleep(0, [channel]) if present else self._cached(self.channels_of, user_id),
            *(self._cached(self._group, group) for group in settings.user_groups),
        )
        if not info.get("is_member") or info.get("is_archived"):
            raise Problem(NOT_INVITED)
        shared = info.get("is_ext_shared") or info.get("is_pending_ext_shared")
        if shared and not settings.allow_shared:
            raise Problem(SHARED)
        if not self._is_staff(user) or (groups and not any(user_id in group for group in groups)):
            raise Problem(NOT_A_CLINICIAN)
        # A channel's list is long, but it has those who joined just now or from another workspace.
        if channel not in joined and user_id not in await self._cached(self._members, channel):
            raise Problem(NOT_A_CLINICIAN)
        name = user.get("real_name") or user.get("profile", {}).get("real_name") or user["name"]
        is_admin = self._is_of_this_workspace(user) and (
            user.get("is_admin") or user.get("is_owner")
        )
        return Caller(
            Person(id=user_id, name=name), place, user_id in self.admins or bool(is_admin)
        )

    def _is_staff(self, user: Json) -> bool:
        """Whether this is a full member of the workspace or, on Enterprise Grid, of its owner."""
        barred = "deleted", "is_bot", "is_restricted", "is_ultra_restricted", "is_stranger"
        if not user or any(user.get(flag) for flag in barred):
            return False
        ours = self.identity.get("enterprise_id")
        theirs = user.get("enterprise_user", {}).get("enterprise_id")
        return self._is_of_this_workspace(user) or bool(ours and ours == theirs)

    def _is_of_this_workspace(self, user: Json) -> bool:
        team = self.identity["team_id"]
        teams = user.get("enterprise_user", {}).get("teams", ())
        return user.get("team_id", team) == team or team in teams

    async def _cached(self, fetch: Fetch, id: str) -> Any:
        """Returns Slack's answer, or the one that it gave in the last minute."""
        at, value = self._cache.get((fetch, id), (0, None))
        if value is None or time.monotonic() - at >= CACHE_SECONDS:
            try:
                value = await fetch(id)
            except Undeliverable:  # No such channel, person or group, as far as we may know.
                return {}
            self._cache[fetch, id] = time.monotonic(), value
        return value

    async def _channel(self, channel: str) -> Any:
        return (await self.client.conversations_info(channel=channel))["channel"]

    async def _user(self, user_id: str) -> Any:
        return (await self.client.users_info(user=user_id))["user"]

    async def _group(self, group: str) -> Any:
        return (await self.client.usergroups_users_list(usergroup=group))["users"]

    async def _members(self, channel: str) -> Any:
        found = pages(self.client.conversations_members, "members", 1000, channel=channel)
        return {id async for id in found}
