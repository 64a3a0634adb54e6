"""A clock that jumps forward or is set back."""

import logging
from datetime import timedelta
from types import SimpleNamespace

import pytest

from mdt.app import retention
from mdt.app.wiring import open_app
from mdt.backoff import Backoff
from mdt.case.values import now
from mdt.settings import Settings
from tests.standins.model import error
from tests.store.test_log import opening
from tests.ward import until

DAY = timedelta(days=1)


class Site:
    """A site that keeps cases for 30 days, on a wall clock that the test sets."""

    def __init__(self, app, monkeypatch):
        self.app, self.wall, self.running, self._patch = app, now(), 0, monkeypatch.setattr
        self._patch(retention, "time", SimpleNamespace(monotonic=lambda: self.running))
        self._patch("mdt.store.audit.now", lambda: self.wall)

    async def open_case(self):
        await self.app.log.open([x.model_copy(update={"at": self.wall}) for x in opening()])

    async def run(self, days):
        """Returns the cases that are left after running for so long."""
        for day in range(days + 1):
            if day:
                self.wall, self.running = self.wall + DAY, self.running + DAY.total_seconds()
            await retention.erase_expired(self.app, 30, self.wall)
        return [case.id for case in await self.app.index.latest(None, 10)]

    def restart(self, after):
        self.wall += after
        self._patch(retention, "PROCESS", f"{self.wall}")


@pytest.fixture
async def site(database_url, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "mdt")
    async with open_app(Settings(database_url=database_url)) as app:
        await app.advancing.close()  # These cases are only stored.
        site = Site(app, monkeypatch)
        await site.open_case()
        yield site


async def test_a_case_goes_on_its_day_even_after_a_weekend_off_and_the_log_says_so(site, caplog):
    assert await site.run(26) == [1]
    site.restart(after=2 * DAY)
    assert await site.run(1) == [1] and "retention" not in caplog.text
    assert await site.run(2) == []
    assert "retention is erasing 1 cases untouched for 30 days" in caplog.text


@pytest.mark.parametrize("has_run_before", [True, False])
async def test_starts_with_a_fast_clock_erase_nothing(site, caplog, has_run_before):
    if has_run_before:
        await site.run(0)
    site.restart(after=400 * DAY)
    await site.open_case()
    assert await site.run(1) == [2, 1]
    site.restart(after=DAY)
    assert await site.run(1) == [2, 1] and "spares 1 cases" in caplog.text

    site.restart(after=-400 * DAY)
    assert await site.run(20) == [2, 1]
    assert await site.run(10) == [2]


async def test_after_a_long_stop_the_clock_is_believed_within_a_week(site):
    await site.run(0)
    site.restart(after=90 * DAY)

    assert await site.run(6) == [1]
    assert await site.run(1) == []


async def test_a_case_opened_under_a_slow_clock_is_not_taken_for_old(site):
    await site.run(0)
    site.restart(after=-400 * DAY)
    await site.open_case()
    await site.run(1)
    site.restart(after=400 * DAY)

    assert await site.run(20) == [2, 1]
    assert await site.run(15) == []


async def test_calls_that_a_fast_clock_dated_do_not_spend_todays_limit(site):
    site.wall += 400 * DAY
    await site.app.audit.note("mdt", "cut short", calls=5)
    site.wall -= 400 * DAY

    assert (await site.app.audit.use(site.wall - DAY)).calls == 0


async def test_a_clock_set_back_does_not_put_off_a_retry(slack, monkeypatch):
    monkeypatch.setattr("mdt.store.case_index.RETRIES", Backoff(first=2, longest=2))
    monkeypatch.setattr("mdt.store.case_index.now", lambda: now() - 400 * DAY)
    await slack.start(models={"default": {"retries": 0}})
    slack.model.script["Review"] = lambda _: error(503)
    thread = await slack.open_case(settle=False)
    await until(lambda: "will keep trying" in thread.status.text)
    del slack.model.script["Review"]

    await until(lambda: thread.replies)
