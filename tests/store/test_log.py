"""The event log, on both engines."""

import asyncio
import threading
from datetime import timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

from mdt.app.choices import Choices
from mdt.bot.handlers.opening import opening_events
from mdt.bot.handlers.referral import Referral
from mdt.bot.terminal import TERMINAL, operator
from mdt.case import events as e
from mdt.case.values import Usage, now
from mdt.orchestrator import limits
from mdt.settings import Settings
from mdt.settings.tables import Allowance
from mdt.store.audit import Audit
from mdt.store.case_index import CaseIndex
from mdt.store.log import CaseNotFound, Log
from mdt.store.reader import serialised
from mdt.store.site_state import SiteState
from mdt.store.tables import metadata


def opening(title="Cough"):
    config = Choices(Settings()).case_config(TERMINAL, "mdt")
    return opening_events(operator(), Referral("A cough.", "Why?", (), title), config)[:1]


def numbered(case):
    return [e.Withdrew(message=str(len(case.log)))]


async def test_the_migrations_make_the_tables_that_the_code_expects(database):
    async with database.connect() as sql:
        differences = await sql.run_sync(
            lambda sync: compare_metadata(MigrationContext.configure(sync), metadata)
        )

    assert differences == []


async def test_writers_in_several_processes_each_see_the_one_before(processes):
    logs = [Log(await processes()) for _ in range(3)]
    case = await logs[0].open(opening())
    ways = [way for log in logs for way in (log.append, log.append_optimistic)]
    await asyncio.gather(*(way(case.id, numbered) for way in ways * 8))

    stored = await Log(await processes()).load(case.id)
    assert [event.message for event in stored.log[1:]] == [str(n) for n in range(1, 49)]


async def test_an_input_that_reaches_several_processes_at_once_counts_once(processes):
    logs = [Log(await processes()) for _ in range(3)]
    opened = await asyncio.gather(*(log.open(opening(), "form") for log in logs))
    await asyncio.gather(*(log.append_optimistic(1, numbered, "reply") for log in logs))

    assert [case.id for case in opened] == [1, 1, 1]
    assert len((await logs[0].load(1)).log) == 2


async def test_a_slow_decision_holds_up_no_other_case(database):
    log, begun, allowed = Log(database), threading.Event(), threading.Event()
    slow, other = await log.open(opening()), await log.open(opening())

    def decide(case):
        begun.set()
        assert allowed.wait(30)
        return numbered(case)

    deciding = asyncio.create_task(log.append_optimistic(slow.id, decide))
    await asyncio.to_thread(begun.wait)
    await log.append(other.id, numbered, background=True)
    allowed.set()

    assert len((await deciding).log) == 2


async def test_a_write_that_is_cancelled_at_any_point_leaves_the_store_usable(database):
    log = Log(database)
    case = await log.open(opening())
    for turns in range(0, 120, 3):
        writing = asyncio.create_task(log.append(case.id, numbered))
        for _ in range(turns):
            await asyncio.sleep(0)
        writing.cancel()
        await asyncio.wait([writing])
        await log.append(case.id, numbered)

    stored = await Log(database).load(case.id)
    assert [event.message for event in stored.log[1:]] == list(map(str, range(1, len(stored.log))))


async def test_an_erasure_reaches_a_process_that_has_the_case_in_memory(processes):
    here, there = Log(await processes()), Log(await processes())
    case = await here.open(opening())
    await there.erase(case.id, operator().person)

    with pytest.raises(CaseNotFound, match="erased"):
        await here.append(case.id, numbered)


async def test_text_and_numbers_that_a_column_cannot_hold_do_no_harm(database):
    log = Log(database)
    case = await log.open(opening("Naïve\0 🫁"))

    assert (await Log(database).load(case.id)).opened.title == "Naïve\0 🫁"
    assert (await CaseIndex(database).get(case.id)).title == "Naïve  🫁"
    for absent in (2**31, 2**70, -(2**70)):
        assert await CaseIndex(database).get(absent) is None
        with pytest.raises(CaseNotFound, match="no case"):
            await log.append(absent, numbered)


async def test_the_days_use_is_counted_once_and_starts_again_at_midnight(database, monkeypatch):
    clock = [now().replace(hour=23, minute=0)]
    for module in ("mdt.store.audit", "mdt.orchestrator.limits"):
        monkeypatch.setattr(f"{module}.now", lambda: clock[0])
    monkeypatch.setattr(limits, "FRESH_SECONDS", 0)
    audit = Audit(database)
    site = limits.Limits(Allowance(day_calls=4), audit, SiteState(database))

    holds = []
    for minutes in (0.5, 2, 20, 20, 20):
        clock[0] += timedelta(minutes=minutes)
        await audit.note("mdt", "cut short", calls=1)
        await site.refresh()
        holds.append(site.site_cause)

    assert holds == ["", "", "", "day", ""]
    assert await audit.use(clock[0] - timedelta(days=1)) == Usage(calls=5)


@given(st.text(st.characters() | st.sampled_from("\ud83d\ude00\0")))
def test_any_text_in_an_event_is_read_back_as_it_was_kept_in_memory(text):
    kept, body = serialised(e.Masked(placeholders={text: text}))

    assert e.Masked.model_validate_json(body.encode()) == kept
    assert [len(each) for each in kept.placeholders.values()] == [len(text)]


async def test_a_lone_surrogate_is_stored_as_a_replacement_character(database):
    log = Log(database)
    case = await log.open(opening("Cough \ud83d"), key="form \ud83d")
    for _ in range(2):
        await log.append(case.id, lambda _: [e.Withdrew(message="\udc00")], key="\udc00")

    stored = await Log(database).load(case.id)
    assert stored.log == (await log.load(case.id)).log
    assert (stored.opened.title, stored.deleted) == ("Cough \ufffd", {"\ufffd"})
    assert len(stored.log) == 2


async def test_a_reply_is_not_stored_behind_a_burst_of_new_cases(database):
    log, events = Log(database), opening()
    await log.open(events)
    burst = [asyncio.create_task(log.open(events)) for _ in range(20)]
    await asyncio.sleep(0)
    await log.append(1, numbered)
    ahead = sum(task.done() for task in burst)
    await asyncio.gather(*burst)

    assert ahead < 10
