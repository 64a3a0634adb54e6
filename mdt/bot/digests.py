"""Gathering digests, and sending each one once."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from mdt.bot.card import Card, split
from mdt.bot.cards.digest import digest_card
from mdt.bot.channel import Unavailable
from mdt.bot.outbox import Outbox
from mdt.case.values import Place, Value
from mdt.settings.tables import Day
from mdt.store.case_index import CaseIndex
from mdt.store.lessons import Lessons
from mdt.store.meetings import Meetings
from mdt.store.site_state import SiteState

logger = logging.getLogger(__name__)

MAX_WAITING = 30
MAX_READ = 5000
DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


class Schedule(Value):
    """When a channel's digest falls due."""

    day: Day
    at: time
    zone: ZoneInfo

    @property
    def period(self) -> timedelta:
        return timedelta(days=1 if self.day == "daily" else 7)

    def last_due(self, now: datetime) -> datetime | None:
        """The latest due time. A local date has one, even if the clocks repeat its hour."""
        today = now.astimezone(self.zone).date()
        for days_ago in range(8):
            date = today - timedelta(days=days_ago)
            due = datetime.combine(date, self.at, self.zone)
            if self.day in ("daily", DAYS[date.weekday()]) and due.timestamp() <= now.timestamp():
                return due
        return None


@dataclass(frozen=True)
class Digests:
    index: CaseIndex
    lessons: Lessons
    meetings: Meetings
    site_state: SiteState
    outbox: Outbox
    schedule: Callable[[Place], Schedule]

    async def gather(self, place: Place, since: datetime, until: datetime) -> Card | None:
        """None for a period with no new lesson, no meeting, and nothing new or overdue to chase."""
        recent = await self.lessons.latest([str(place), f"demo/{place}"], MAX_READ, since)
        lessons = [lesson for lesson in recent if lesson.case_id and lesson.learned < until]
        waiting = await self.index.awaiting_outcome(place, MAX_WAITING)
        results = await self.meetings.results(place, since, until)
        overdue = await self.meetings.with_actions(place=place, overdue=until)
        if not (lessons or results or overdue) and not any(
            since.timestamp() <= c.opened_at < until.timestamp() for c in waiting
        ):
            return None
        record = await self.index.record(place)
        return digest_card(lessons, record, [c.id for c in waiting], results, sorted(overdue))

    async def send_due(self, now: datetime) -> None:
        """However many were missed, one is sent, and it covers all the time since the last."""
        for place in await self.index.places(self.outbox.channels):
            schedule, switch = self.schedule(place), f"digest {place}"
            if not (due := schedule.last_due(now)):
                continue
            stored = await self.site_state.get(switch)
            last = datetime.fromisoformat(stored) if stored else None
            if last and last > now:
                logger.warning(
                    "the last digest for %s is dated in the future; check the clock", place
                )
                await self.site_state.set(switch, due.isoformat())
            if last and due.date() <= last.date():
                continue
            card = await self.gather(place, last or datetime.fromtimestamp(0, UTC), due)
            room = self.outbox.channels[place.platform].room
            try:
                for number, part in enumerate(split(card, room) if card else []):
                    await self.outbox.announce(place, f"{switch} {due.date()} {number}", part)
            except Unavailable as error:
                logger.warning("the digest for %s waits: %s", place, error)
                continue
            await self.site_state.set(switch, due.isoformat())
