"""Reading threads again whenever something written in them may not have reached us."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

from mdt.app.wiring import App
from mdt.backoff import Backoff
from mdt.bot.channel import Platform, Unavailable, Undeliverable
from mdt.bot.post import STATUS
from mdt.case.values import Place, now
from mdt.store.audit import CLOCK_SKEW
from mdt.store.case_index import Thread
from mdt.store.engine import SITE
from mdt.store.errors import CaseDamaged, CaseNotFound
from mdt.tasks import log_failure, stop

logger = logging.getLogger(__name__)

RECENT = timedelta(days=30)
HEAD_START = 10
"""Seconds that unfinished cases wait, at most, for their threads to be read again."""
FEW_THREADS = 50
"""About a minute's reading at Slack's rate. For more, it pays to ask which have new replies."""
BACKOFF = Backoff(first=0.5, longest=60)


@asynccontextmanager
async def backfilling(app: App, platform: Platform) -> AsyncIterator[None]:
    """Reads threads at the start, after a connection was down, and when one turns out to exist."""
    backfill = _Backfill(app, platform)

    def found(place: Place, case_id: int) -> None:
        if place.platform == platform.name:
            backfill.put_first(case_id)

    app.outbox.on_thread_found.append(found)
    platform.on_reconnect.append(lambda: backfill.put_first(SITE))
    backfill.put_first(SITE)
    reading = asyncio.create_task(backfill.run())
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(HEAD_START):
                await backfill.done.wait()
        yield
    finally:
        await stop(reading)


class _Backfill:
    """A queue of cases whose threads are read one at a time. SITE stands for all recent ones."""

    def __init__(self, app: App, platform: Platform) -> None:
        self._app, self._platform = app, platform
        self._queue: list[int] = []
        self._added = asyncio.Event()
        self._failures = Counter[int]()
        self.done = asyncio.Event()

    def put_first(self, *case_ids: int) -> None:
        self._queue = list(dict.fromkeys([*case_ids, *self._queue]))
        self._added.set()

    async def run(self) -> None:
        """A rate limit holds up every thread. Any other failure holds up only its own."""
        while await self._added.wait():
            while self._queue:
                case_id = self._queue.pop(0)
                try:
                    await self._read(case_id)
                    del self._failures[case_id]
                except Unavailable as error:
                    logger.warning("case %s: its thread is yet to be read: %s", case_id, error)
                    self._try_later(case_id)
                    await asyncio.sleep(error.retry_after or 0)
                except Exception as error:
                    log_failure(f"reading the thread of case {case_id}", error)
                    self._try_later(case_id)
            self._added.clear()
            if not self._failures:
                self.done.set()

    def _try_later(self, case_id: int) -> None:
        self._failures[case_id] += 1
        wait = BACKOFF.after(self._failures[case_id])
        asyncio.get_running_loop().call_later(wait, self.put_first, case_id)

    async def _read(self, case_id: int) -> None:
        if case_id == SITE:
            self.put_first(*await self._by_activity())
            return
        with suppress(CaseNotFound, CaseDamaged, Undeliverable):
            await self._platform.catch_up(case_id)

    async def _by_activity(self) -> list[int]:
        """Returns the unfinished cases, and then the recent ones, the latest to change first."""
        threads = await self._app.index.live_threads(self._platform.name, STATUS, now() - RECENT)
        replies = await self._last_replies(threads) if len(threads) > FEW_THREADS else {}

        def activity(thread: Thread) -> tuple[bool, float]:
            replied = replies.get((thread.channel, thread.ref), 0)
            return thread.unfinished, max(thread.updated_at, replied)

        return [thread.case_id for thread in sorted(threads, key=activity, reverse=True)]

    async def _last_replies(self, threads: Sequence[Thread]) -> dict[tuple[str, str], float]:
        """Returns the time of each thread's latest reply, in the channels that will say."""
        if not (ask := self._platform.last_replies):
            return {}
        found: dict[tuple[str, str], float] = {}
        for channel in {thread.channel for thread in threads}:
            oldest = min(thread.opened_at for thread in threads if thread.channel == channel)
            place = Place(platform=self._platform.name, channel=channel)
            with suppress(Unavailable, Undeliverable):
                replies = await ask(place, datetime.fromtimestamp(oldest, UTC) - CLOCK_SKEW)
                found |= {(channel, ref): at for ref, at in replies.items()}
        return found
