"""What is known of each channel, and who counts as a clinician in it."""

import logging
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from microsoft_teams.api import ApiClient, TeamsChannelAccount

from mdt.bot.channel import Refused, Undeliverable
from mdt.bot.handlers.context import Caller
from mdt.bot.handlers.refusals import NOT_A_CLINICIAN
from mdt.bot.teams import PLATFORM
from mdt.bot.teams.client import Client
from mdt.bot.teams.inbound import Activity
from mdt.case.values import Person, Place, Problem, Value
from mdt.settings import Settings
from mdt.store.database import StoreUnavailable
from mdt.store.site_state import SiteState

logger = logging.getLogger(__name__)

FRESH_SECONDS = 60
GROUPS_A_CALL = 20
GUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
PERSONS_ID = re.compile(r"[\w:-]{1,200}", re.ASCII)
ONLY_MENTIONS = (
    "In a private or shared channel, Teams gives a bot only the messages that mention it, so a "
    "plain reply, such as an allergy, would never be read. Use a standard channel. A team that "
    "is private can have one."
)


class Entry(Value):
    service_url: str = ""
    team: str = ""
    group: str = ""
    """The team's id in Microsoft Graph."""
    kind: str = ""
    """`standard`, `private` or `shared`. A channel cannot change from one to another."""


@dataclass
class Directory:
    """Where each channel is served from. It is stored, because posts go on after a restart."""

    client: Client
    site_state: SiteState
    _entries: dict[str, Entry] = field(default_factory=dict)
    _unsaved: set[str] = field(default_factory=set)
    _accounts: dict[str, str] = field(default_factory=dict)

    async def note(self, activity: Activity) -> None:
        """Remembers what an activity says of its channel and sender, even with the store down."""
        if activity.person:
            self._accounts[activity.person] = activity.sender
        with suppress(StoreUnavailable):
            await self._load(activity.channel)
        told = {"team": activity.team, "kind": activity.channel_kind}
        await self._update(activity.channel, service_url=activity.service_url, **told)

    def account(self, person: Person) -> str:
        """Returns their id in Teams if we have seen it, or else their id in Microsoft Entra."""
        return self._accounts.get(person.id, person.id)

    async def service_url(self, channel: str) -> str:
        if not (url := (await self._load(channel)).service_url):
            raise Undeliverable("the bot has never heard from this channel")
        return url

    @asynccontextmanager
    async def connector(self, channel: str) -> AsyncIterator[ApiClient]:
        async with self.client.connector(await self.service_url(channel)) as api:
            yield api

    async def group(self, channel: str) -> str:
        known = await self._load(channel)
        if not known.group:
            async with self.connector(channel) as api:
                team = await api.teams.get_by_id(known.team)
            known = await self._update(channel, group=team.aad_group_id)
        return known.group

    async def is_standard(self, channel: str) -> bool:
        """False for a private or shared channel, and for one that its team does not list."""
        known = await self._load(channel)
        if not known.kind:
            async with self.connector(channel) as api:
                listed = await api.teams.get_conversations(known.team)
            kind = next((c.type or "standard" for c in listed if c.id == channel), None)
            known = await self._update(channel, kind=kind)
        return known.kind == "standard"

    async def _load(self, channel: str) -> Entry:
        if channel not in self._entries and (
            stored := await self.site_state.get(f"teams {channel}")
        ):
            self._entries.setdefault(channel, Entry.model_validate_json(stored))
        return self._entries.get(channel, Entry())

    async def _update(self, channel: str, **facts: str | None) -> Entry:
        known = self._entries.get(channel, Entry())
        entry = known.model_copy(update={name: fact for name, fact in facts.items() if fact})
        if entry != known or channel in self._unsaved:
            self._entries[channel] = entry
            self._unsaved.add(channel)
            with suppress(StoreUnavailable):
                await self.site_state.set(f"teams {channel}", entry.model_dump_json())
                self._unsaved.discard(channel)
        return entry


@dataclass
class Access:
    directory: Directory
    settings: Settings
    _admitted: dict[tuple[str, str], tuple[float, Caller]] = field(default_factory=dict)

    async def caller(self, user: str, channel: str) -> Caller:
        """Returns the clinician with this id, Teams's or Entra's, or raises Problem."""
        until, caller = self._admitted.get((user, channel), (0, None))
        if caller is None or time.monotonic() >= until:
            try:
                caller = await self._caller(user, Place(platform=PLATFORM, channel=channel))
            except Undeliverable as error:  # No such channel or member.
                logger.warning("someone was refused in teams:%r: %s", channel, error)
                raise Problem(NOT_A_CLINICIAN) from None
            self._admitted[user, channel] = time.monotonic() + FRESH_SECONDS, caller
        return caller

    async def clinician(self, place: Place, user: str) -> Person:
        """Returns someone whom a form has named. Raises Problem unless they are a clinician."""
        if not PERSONS_ID.fullmatch(user):  # It goes into an address.
            raise Problem(NOT_A_CLINICIAN)
        return (await self.caller(user, place.channel)).person

    async def _caller(self, user: str, place: Place) -> Caller:
        settings = self.settings.of(place)
        if not await self.directory.is_standard(place.channel):
            raise Problem(ONLY_MENTIONS)
        async with self.directory.connector(place.channel) as api:
            member = await api.conversations.get_member_by_id(place.channel, user)
        if not (id := member.aad_object_id) or not self._is_staff(member):
            raise Problem(NOT_A_CLINICIAN)
        if settings.user_groups and not await self._is_in(id, settings.user_groups):
            raise Problem(NOT_A_CLINICIAN)
        admin = id.lower() in map(str.lower, self.settings.admins)
        return Caller(Person(id=id, name=member.name or id), place, admin)

    def _is_staff(self, member: TeamsChannelAccount) -> bool:
        """False for outsiders and guests. A guest's account is in our tenant, marked #EXT#."""
        return (
            member.tenant_id == self.directory.client.tenant
            and (member.user_role or "").lower() not in ("guest", "anonymous")
            and "#ext#" not in (member.user_principal_name or "").lower()
        )

    async def _is_in(self, person: str, user_groups: tuple[str, ...]) -> bool:
        groups = list(filter(GUID.fullmatch, user_groups))  # The others are Slack's.
        for start in range(0, len(groups), GROUPS_A_CALL):
            asked = {"groupIds": groups[start : start + GROUPS_A_CALL]}
            path = f"users/{person}/checkMemberGroups"
            try:
                found = await self.directory.client.graph(path, asked)
            except Refused as error:
                logger.warning("user_groups cannot be checked, so nobody is admitted: %s", error)
                return False
            if found["value"]:
                return True
        return False
