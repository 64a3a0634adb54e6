"""What each provider wants, and its own words for what went wrong."""

import asyncio
import re
from pathlib import Path
from typing import get_args

import pytest
from aiohttp import web

from mdt.case.values import Usage
from mdt.llm.call import SENT, Call
from mdt.llm.providers import PROVIDERS, provider_name
from mdt.settings.models import ModelSettings, ProviderName
from tests.llm.replies import BLOCK, Verdict
from tests.standins import providers
from tests.standins.loopback import on_loopback
from tests.standins.model import completion, error
from tests.standins.providers import finished, gemini_error, openrouter_error

CALL = Call("reviewer", "Reply in JSON.", "Is it safe?", Verdict)


@pytest.mark.parametrize(
    "habits",
    [
        providers.openai_reasoning,
        providers.old_azure,
        providers.from_the_prompt,
        providers.deepseek,
        providers.mistral,
        providers.gemma,
    ],
)
async def test_a_case_runs_on_each_providers_habits(model, consult, habits):
    model.script["*"] = habits
    result = await consult()

    assert (result.status, result.answer) == ("agreed", "A")
    assert "Secret" not in result.reply


@pytest.mark.parametrize(
    "habits", [providers.openai_reasoning, providers.old_azure, providers.deepseek, providers.gemma]
)
async def test_what_an_endpoint_wants_is_learned_once(model, connect, habits):
    model.script["*"], models = habits, connect()
    await asyncio.gather(models.ask(CALL), models.ask(CALL))
    model.requests.clear()

    assert (await models.ask(CALL)).result.verdict == "approve"
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("provider", "habits"),
    [("anthropic", providers.from_the_prompt), ("deepseek", providers.deepseek)],
)
async def test_a_known_provider_is_asked_its_own_way_at_once(model, ask, provider, habits):
    model.script["*"] = habits

    assert (await ask(provider=provider)).result.verdict == "approve"
    assert len(model.requests) == 1


async def test_openrouter_is_told_to_keep_the_whole_prompt(model, ask):
    await ask(provider="openrouter")

    assert model.requests[0].body["plugins"] == [{"id": "context-compression", "enabled": False}]


def test_each_provider_has_a_row_in_the_docs_with_an_address_that_shows_it():
    page = (Path(__file__).parents[2] / "docs/models.md").read_text("utf-8")
    rows = dict(re.findall(r"^\| `([\w.]+)` \| `(http\S+)`", page, re.MULTILINE))

    assert rows.keys() == PROVIDERS.keys() == set(get_args(ProviderName))
    for name, url in rows.items():
        shown = provider_name(ModelSettings(base_url=url))
        assert shown == (name if PROVIDERS[name].domains else None)
    assert provider_name(ModelSettings(base_url="https://notopenrouter.ai/v1")) is None


@pytest.mark.parametrize(
    "fault",
    [
        lambda: openrouter_error(429),
        lambda: finished("error", error={"code": 502, "message": "Invalid response format"}),
        lambda: finished("insufficient_system_resource"),
    ],
)
async def test_a_passing_fault_inside_http_200_is_waited_out_or_retried_later(model, ask, fault):
    replies = [completion(BLOCK), fault()]
    model.script["*"] = lambda _: replies.pop()
    assert (await ask()).result.verdict == "block"
    assert model.requests[1].started - model.requests[0].ended > 0.3

    model.script["*"] = lambda _: fault()
    assert (await ask(retries=0)).result.cause == "unreachable"


@pytest.mark.parametrize(
    ("reply", "cause", "words"),
    [
        (lambda: error(429, "You exceeded your quota", "insufficient_quota"), "rejected", "credit"),
        (lambda: error(402, "Insufficient Balance"), "rejected", "credit"),
        (lambda: openrouter_error(402), "rejected", "credit"),
        (lambda: error(400, "Your credit balance is too low"), "rejected", "credit"),
        (lambda: web.Response(status=407), "rejected", "proxy"),
        (
            lambda: gemini_error(400, "API key not valid.", "INVALID_ARGUMENT"),
            "rejected",
            "API key",
        ),
        (lambda: finished("content_filter: PROHIBITED_CONTENT"), "refused", "content filter"),
        (lambda: finished("SAFETY"), "refused", "content filter"),
        (lambda: error(400, "Invalid model: x", "invalid_model"), "rejected", "MDT_MODEL"),
        (lambda: error(400, "image_url is only supported by certain models"), "rejected", "images"),
        (lambda: error(400, "Input is too long for requested model."), "too long", "too long"),
        (lambda: error(400, "prompt is too long: 9 tokens > 8 maximum"), "too long", "too long"),
        (
            lambda: gemini_error(400, "The input token count (9) exceeds the maximum", "INVALID"),
            "too long",
            "too long",
        ),
        (lambda: web.Response(status=307, headers={"Location": "/v2"}), "rejected", "307"),
    ],
)
async def test_a_lasting_fault_is_named_and_not_retried(model, ask, reply, cause, words):
    model.script["*"] = lambda _: reply()
    fault = (await ask()).result

    assert (fault.cause, len(model.requests)) == (cause, 1)
    assert words in fault.reason


@pytest.mark.parametrize(
    "reply",
    [
        lambda: gemini_error(429, "You exceeded your current quota", "RESOURCE_EXHAUSTED"),
        lambda: error(429, "Too many tokens, please wait before trying again."),
        lambda: error(529, "Overloaded"),
    ],
)
async def test_an_outage_is_retried_and_spends_none_of_a_cases_calls(model, ask, reply):
    model.script["*"] = lambda _: reply()
    SENT.set(sent := [])
    done = await ask()

    assert (done.result.cause, len(model.requests)) == ("unreachable", 5)
    assert (done.use, sent) == (Usage(), [])


async def test_a_long_rest_is_left_to_the_cases_later_retry(model, ask):
    model.script["*"] = lambda _: error(429, wait_ms=3_600_000)

    assert "rate limit" in (await ask()).result.reason
    assert len(model.requests) == 1


async def test_calls_that_overflow_a_shared_context_take_turns(ask, connect):
    running = []

    async def slots(_request):
        running.append(shared := [])
        for each in running:
            each.append(len(running))
        await asyncio.sleep(0.05)
        running[:] = [each for each in running if each is not shared]
        full = max(shared) > 1
        return error(500, "Context size has been exceeded.") if full else completion(BLOCK)

    async with on_loopback(web.post("/chat/completions", slots)) as url:
        models = connect(base_url=url)
        panel = await asyncio.gather(*(models.ask(CALL) for _ in range(5)))

    assert [done.result.verdict for done in panel] == ["block"] * 5


async def test_a_reply_that_trickles_in_ends_at_the_deadline(ask):
    requests = []

    async def trickle(request):
        requests.append(reply := web.StreamResponse())
        await reply.prepare(request)
        while True:
            await reply.write(b"\n")
            await asyncio.sleep(0.02)

    async with on_loopback(web.post("/chat/completions", trickle)) as url:
        done = await ask(base_url=url, timeout=1)

    assert "in time" in done.result.reason
    assert (len(requests), done.use) == (1, Usage())


async def test_the_deadline_covers_the_retries(model, ask):
    model.script["*"] = lambda _: error(503, wait_ms=400)

    assert (await ask(timeout=1, retries=50)).result.cause == "unreachable"
    assert len(model.requests) <= 3


async def test_a_calls_wait_for_its_turn_is_not_held_against_it(model, connect):
    model.delay, models = 0.2, connect(timeout=1, concurrency=1)
    panel = await asyncio.gather(*(models.ask(CALL) for _ in range(7)))

    assert [done.result.verdict for done in panel] == ["approve"] * 7


async def test_a_role_inherits_the_defaults_limits_but_not_another_models_options(model, ask):
    default = {"reply_tokens": 30_000, "options": {"reasoning_effort": "low"}}
    roles = {"lead": {}, "reviewer": {"model": "other"}, "triage": {"reply_tokens": 99}}
    for role in roles:
        await ask(role=role, site={"models": {"default": default, **roles}})

    assert [(a.body["max_tokens"], "reasoning_effort" in a.body) for a in model.requests] == [
        (30_000, True),
        (30_000, False),
        (99, True),
    ]
