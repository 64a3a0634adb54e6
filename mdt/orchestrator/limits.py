"""The pause switch, and the limits on what a case and a day may spend."""

import asyncio
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo

from mdt.case.events import HoldCause
from mdt.case.state import Case
from mdt.case.values import Usage, now
from mdt.settings.tables import Allowance
from mdt.store.audit import Audit
from mdt.store.site_state import SiteState

PAUSED = "An administrator has paused the team. The case goes on when it is resumed."
CASE_SPENT = (
    "This case has used all the model calls or tokens that one case may. "
    "Open a new case, or ask an administrator to raise the limit."
)
DAY_SPENT = (
    "The site has used all of today's model calls or tokens. The case goes on "
    "tomorrow, or when an administrator raises the limit."
)
REASONS: dict[HoldCause, str] = {"": "", "paused": PAUSED, "day": DAY_SPENT, "case": CASE_SPENT}
FRESH_SECONDS = 1
SETTLING = timedelta(minutes=1)
"""Allows for slow transactions, and for machines whose clocks differ."""


@dataclass
class Limits:
    """Totals come from the audit trail, so they hold across processes and restarts.

    They are checked before each call starts, so calls already under way can overshoot them.
    """

    allowance: Allowance
    audit: Audit
    site_state: SiteState
    zone: tzinfo = UTC
    _today: Usage = field(default_factory=Usage)
    _paused: bool = False
    _read_at: float = float("-inf")
    _reading: asyncio.Lock = field(default_factory=asyncio.Lock)
    _settled: tuple[datetime, Usage] | None = None
    """A time earlier today, and the use before it, which need not be added up again."""

    async def refresh(self) -> None:
        async with self._reading:
            if time.monotonic() - self._read_at >= FRESH_SECONDS:
                self._today = await self._used_today()
                self._paused = await self.site_state.get("paused") is not None
                self._read_at = time.monotonic()

    async def pause(self, paused: bool, by: str) -> None:
        async with self._reading:
            await self.site_state.set("paused", by if paused else None)
            self._paused = paused
        await self.audit.note(by, "paused" if paused else "resumed")

    @property
    def site_cause(self) -> HoldCause:
        """Why no model may be called for any case now, if so."""
        allowed, used = self.allowance, self._today
        spent = used.calls >= allowed.day_calls or used.tokens >= allowed.day_tokens
        return "paused" if self._paused else "day" if spent else ""

    def cause(self, case: Case) -> HoldCause:
        """Why no model may be called for this case now, if so."""
        allowed = self.allowance
        spent = case.use.calls >= allowed.case_calls or case.use.tokens >= allowed.case_tokens
        return "case" if spent else self.site_cause

    async def _used_today(self) -> Usage:
        moment = now().astimezone(self.zone)
        midnight = moment.replace(hour=0, minute=0, second=0, microsecond=0)
        if (
            not self._settled
            or not max(midnight, moment - 5 * SETTLING) <= self._settled[0] <= moment
        ):
            until = max(midnight, moment - SETTLING)
            self._settled = until, await self.audit.use(midnight, until)
        until, earlier = self._settled
        return earlier + await self.audit.use(until)
