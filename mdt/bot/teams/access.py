"""Who counts as a clinician in a Teams channel."""

import logging
import re
import time
from dataclasses import dataclass, field

from microsoft_teams.api import TeamsChannelAccount

from mdt.bot.channel import Undeliverable
from mdt.bot.handlers.context import Caller
from mdt.bot.handlers.refusals import NOT_A_CLINICIAN, SHARED
from mdt.bot.teams import PLATFORM
from mdt.bot.teams.directory import Directory
from mdt.case.values import Person, Place, Problem
from mdt.settings import Settings

logger = logging.getLogger(__name__)

FRESH_SECONDS = 60
GROUPS_A_CALL = 20
GUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)


@dataclass
class Access:
    directory: Directory
    settings: Settings
    _admitted: dict[tuple[str, str], tuple[float, Caller]] = field(default_factory=dict)

    async def caller(self, user: str, channel: str) -> Caller:
        """Raises Problem for anyone else. `user` is their id in Teams or in Microsoft Entra."""
        until, caller = self._admitted.get((user, channel), (0, None))
        if caller is None or time.monotonic() >= until:
            try:
                caller = await self._caller(user, Place(platform=PLATFORM, channel=channel))
            except Undeliverable as error:  # No such channel or member, or no right to ask.
                logger.warning("someone was refused in teams:%r: %s", channel, error)
                raise Problem(NOT_A_CLINICIAN) from None
            self._admitted[user, channel] = time.monotonic() + FRESH_SECONDS, caller
        return caller

    async def _caller(self, user: str, place: Place) -> Caller:
        settings = self.settings.of(place)
        if not settings.allow_shared and await self.directory.is_shared(place.channel):
            raise Problem(SHARED)
        async with self.directory.connector(place.channel) as api:
            member = await api.conversations.get_member_by_id(place.channel, user)
        if not (id := member.aad_object_id) or not self._is_staff(member):
            raise Problem(NOT_A_CLINICIAN)
        if settings.user_groups and not await self._is_in(id, settings.user_groups):
            raise Problem(NOT_A_CLINICIAN)
        admin = id.lower() in map(str.lower, self.settings.admins)
        return Caller(Person(id=id, name=member.name or id), place, admin)

    def _is_staff(self, member: TeamsChannelAccount) -> bool:
        """A guest has an account in our own tenant, with #EXT# in its name."""
        return (
            member.tenant_id == self.directory.client.tenant
            and (member.user_role or "").lower() not in ("guest", "anonymous")
            and "#ext#" not in (member.user_principal_name or "").lower()
        )

    async def _is_in(self, person: str, user_groups: tuple[str, ...]) -> bool:
        groups = list(filter(GUID.fullmatch, user_groups))  # The others are Slack's.
        for start in range(0, len(groups), GROUPS_A_CALL):
            asked = {"groupIds": groups[start : start + GROUPS_A_CALL]}
            found = await self.directory.client.graph(f"users/{person}/checkMemberGroups", asked)
            if found["value"]:
                return True
        return False
