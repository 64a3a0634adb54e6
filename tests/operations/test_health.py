"""Health, readiness and metrics, as a probe or Prometheus meets them."""

import asyncio
import sqlite3
from contextlib import closing

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from mdt.app import metrics
from tests.standins.chat import ADMIN, WARD
from tests.standins.loopback import free_port
from tests.standins.model import error
from tests.standins.slack_chat import SlackChat
from tests.ward import until


async def get(ward, path):
    async with aiohttp.request("GET", f"http://127.0.0.1:{ward.chat.port}{path}") as reply:
        return reply.status, await (reply.text() if path == "/metrics" else reply.json())


async def scraped(ward):
    status, text = await get(ward, "/metrics")
    assert status == 200
    samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
    return {(s.name, *s.labels.values()): s.value for s in samples}


@pytest.mark.parametrize("socket_mode", [False, True])
async def test_the_bot_says_that_it_is_ready_on_either_transport(wards, socket_mode):
    ward = await wards(SlackChat(free_port(), socket_mode))

    assert await get(ward, "/healthz") == (200, {"alive": True})
    parts = {"store": True, "slack": True}
    assert await get(ward, "/readyz") == (200, {"ready": True, "parts": parts})
    assert (await scraped(ward))["mdt_up", "slack"] == 1


async def test_a_socket_that_has_dropped_is_not_ready(wards):
    ward = await wards(SlackChat(free_port(), socket_mode=True))
    ward.chat.api.fault = lambda method, _: method == "apps.connections.open" and 500
    await (await until(lambda: ward.chat.api.socket is not None and [ward.chat.api.socket]))[
        0
    ].close()

    async with asyncio.timeout(30):
        while (reply := await get(ward, "/readyz"))[0] == 200:
            await asyncio.sleep(0.02)
    assert reply == (503, {"ready": False, "parts": {"store": True, "slack": False}})
    assert (await get(ward, "/healthz"))[0] == 200


async def test_a_store_that_fails_is_not_ready_and_is_still_reported(slack):
    with closing(sqlite3.connect(slack.folder / "mdt.db")) as store:
        store.execute("ALTER TABLE cases RENAME TO mislaid")

    status, body = await get(slack, "/readyz")
    assert (status, body["parts"]["store"]) == (503, False)
    assert (await scraped(slack))["mdt_up", "store"] == 0


async def test_metrics_count_cases_calls_and_tokens(slack):
    thread = await slack.open_case()
    await thread.react("✅")
    found = await scraped(slack)

    calls = len(slack.model.requests)
    assert (found["mdt_cases", "agreed"], found["mdt_cases", "failed"]) == (1, 0)
    assert found["mdt_events_total", "opened"] == found["mdt_events_total", "marked"] == 1
    assert found["mdt_model_calls_total", "scripted", "answered"] == calls
    assert found["mdt_model_calls_total", "scripted", "unreachable"] == 0
    assert found["mdt_model_tokens_total", "reply", "scripted"] == 20 * calls
    assert found["mdt_backlog_cases", "team"] == found["mdt_backlog_cases", "chat"] == 0


async def test_counters_count_each_row_once_as_it_settles(wards, database_url, monkeypatch):
    slack = await wards(SlackChat(free_port()), database_url=database_url)
    await slack.open_case()
    assert (await scraped(slack))["mdt_events_total", "opened"] == 1
    monkeypatch.setattr(metrics, "SETTLED", 0)
    both = await asyncio.gather(scraped(slack), scraped(slack))
    assert [found["mdt_events_total", "opened"] for found in both] == [1, 1]
    await slack.open_case()
    assert (await scraped(slack))["mdt_events_total", "opened"] == 2


async def test_an_outage_of_the_model_shows_in_metrics_and_leaves_the_bot_ready(slack):
    slack.model.script["*"] = lambda _: error(503)
    await slack.open_case()

    assert (await scraped(slack))["mdt_model_calls_total", "scripted", "unreachable"] >= 1
    assert (await get(slack, "/readyz"))[0] == 200


async def test_a_pause_shows_as_a_backlog(slack):
    await slack.chat.command(ADMIN, WARD, "pause")
    await slack.open_case()
    found = await scraped(slack)

    assert found["mdt_paused",] == found["mdt_backlog_cases", "held"] == 1
    assert found["mdt_backlog_age_seconds", "held"] > 0


async def test_no_label_comes_from_a_case_a_person_or_a_channel(slack):
    await slack.open_case("Mrs Quillfeather has crushing chest pain.", title="Quillfeather")
    await slack.app.audit.note("terminal:root", "retracted lesson Quillfeather")
    await slack.open_case()
    labels = {label for _, *labels in await scraped(slack) for label in labels}

    fixed = {"store", "slack", "team", "held", "chat", "scripted", "", "prompt", "reply"}
    assert "released" in labels
    assert labels <= {
        *metrics.STATUSES,
        *metrics.KINDS,
        *metrics.RESULTS.values(),
        *fixed,
        "answered",
    }
