"""Where each channel is served from. It is stored, because posts go out after a restart too."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from microsoft_teams.api import ApiClient

from mdt.bot.channel import Undeliverable
from mdt.bot.teams.activity import Activity
from mdt.bot.teams.client import Client
from mdt.case.values import Value
from mdt.store.site_state import SiteState


class Entry(Value):
    service_url: str = ""
    team: str = ""
    group: str = ""
    """The team's id in Microsoft Graph."""
    kind: str = ""
    """`standard`, `private` or `shared`. A channel cannot change from one to another."""


@dataclass
class Directory:
    client: Client
    site_state: SiteState
    _entries: dict[str, Entry] = field(default_factory=dict)

    async def note(self, activity: Activity) -> None:
        told = {"team": activity.team, "kind": activity.channel_kind}
        await self._update(activity.channel, service_url=activity.service_url, **told)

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

    async def is_shared(self, channel: str) -> bool:
        """A channel that its team does not list is taken to be shared."""
        known = await self._load(channel)
        if not known.kind:
            async with self.connector(channel) as api:
                listed = await api.teams.get_conversations(known.team)
            kind = next((c.type or "standard" for c in listed if c.id == channel), None)
            known = await self._update(channel, kind=kind)
        return known.kind not in ("standard", "private")

    async def _load(self, channel: str) -> Entry:
        if channel not in self._entries and (
            stored := await self.site_state.get(f"teams {channel}")
        ):
            self._entries.setdefault(channel, Entry.model_validate_json(stored))
        return self._entries.get(channel, Entry())

    async def _update(self, channel: str, **facts: str | None) -> Entry:
        known = await self._load(channel)
        entry = known.model_copy(update={name: fact for name, fact in facts.items() if fact})
        if entry != known:
            self._entries[channel] = entry
            await self.site_state.set(f"teams {channel}", entry.model_dump_json())
        return entry
