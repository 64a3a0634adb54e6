"""How endpoints differ and fail, seen through `mdt.consult`."""

import json

import pytest
from aiohttp import web

from mdt.case.values import Problem
from tests.llm.replies import CASE
from tests.standins.block_kit import nodes
from tests.standins.loopback import free_port
from tests.standins.model import ModelStandIn, completion, error

OPINION = json.dumps({"reasons": "Fever.", "answer": "B", "confidence": "high", "missing": ""})


async def test_a_request_is_what_every_hosted_endpoint_accepts(model, consult):
    await consult()

    assert {asked.task for asked in model.requests} >= {"Triage", "Opinion", "Summary", "Review"}
    assert len({json.dumps(asked.shape) for asked in model.asked("Opinion")}) == 1
    for asked in model.requests:
        assert "temperature" not in asked.body
        for node in nodes(asked.shape["schema"]):
            assert not {"$ref", "maxLength", "minLength", "maxItems"} & node.keys()
            if node.get("type") == "object":
                assert node["required"] == list(node["properties"])
                assert node["additionalProperties"] is False


@pytest.mark.parametrize("status", [429, 500, 503])
async def test_a_passing_fault_is_retried(model, consult, status):
    faults = [error(status), error(status)]
    model.script["Summary"] = lambda _: faults.pop() if faults else {}

    assert (await consult()).status == "agreed"
    assert len(model.asked("Summary")) == 3


@pytest.mark.parametrize(
    "content",
    [
        f"<think>Secret musing {{x}}</think>\n{OPINION}",
        f"Secret musing</think>{OPINION}",
        f"Here you are:\n```json\n{OPINION}\n```",
        OPINION.replace('"B"', '"b) Asthma"').replace("high", "High"),
        OPINION.replace("Fever.", "<think>Secret musing</think>Fever."),
    ],
)
async def test_a_reply_is_found_among_reasoning_and_fences(model, consult, content):
    model.script["Opinion"] = lambda _: completion(content, reasoning_content="Secret musing")

    assert (await consult()).answer == "B"
    assert "Secret" not in model.prompts("Summary")[0]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (lambda: completion(OPINION[:30], "length"), "cut off"),
        (lambda: completion(OPINION.replace('"B"', '"F"')), "not in the form"),
        (lambda: completion(f"<think>Perhaps {OPINION}"), "not in the form"),
        (lambda: completion("[" * 100_000), "not in the form"),
        (lambda: web.json_response({"choices": []}), "not in the form"),
        (
            lambda: web.Response(text="<html>Sign in</html>", content_type="text/html"),
            "not in the form",
        ),
        (lambda: completion(None, refusal="I cannot."), "refused"),
        (lambda: completion(OPINION, "content_filter"), "content filter"),
        (lambda: error(400, "Your prompt: A cough", "content_filter"), "content filter"),
        (lambda: error(400, "The request exceeds the available context size"), "too long"),
        (lambda: error(404), "MDT_MODEL"),
        (lambda: error(429), "rate limit"),
    ],
)
async def test_an_unusable_reply_is_an_abstention_and_gives_no_answer(
    model, consult, reply, reason
):
    model.script["Opinion"] = lambda _: reply()
    result = await consult()

    assert (result.status, result.answer) == ("failed", None)
    assert reason in result.progress
    assert "cough" not in result.progress


async def test_a_slow_or_unreachable_model_is_named(model, consult):
    model.pause_before("Opinion")
    slow = await consult(models={"specialist": {"timeout": 0.05, "retries": 0}})
    absent = await consult(
        openai_base_url=f"http://127.0.0.1:{free_port()}/v1", models={"default": {"retries": 0}}
    )

    assert "did not answer in time" in slow.progress
    assert "check OPENAI_BASE_URL" in absent.progress


async def test_a_prompt_that_was_silently_cut_counts_for_nothing(model, consult):
    model.script["Opinion"] = lambda _: completion(OPINION, prompt_tokens=4096)
    result = await consult("The cough came and went for weeks. " * 900 + CASE)

    assert result.status == "failed"
    assert "read only part of the prompt" in result.progress


async def test_a_reasoning_model_gets_the_token_limit_that_it_asks_for(model, consult):
    complaint = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    model.script["*"] = lambda asked: error(400, complaint) if "max_tokens" in asked.body else {}

    assert (await consult()).status == "agreed"
    assert len(model.asked("Review")) == 1


async def test_azure_gets_its_deployment_version_and_key(model, consult):
    azure = {"azure_openai_endpoint": model.root, "azure_openai_api_key": "k"}
    await consult(openai_base_url=None, openai_api_version="2024-10-21", **azure)

    asked = model.requests[0]
    assert asked.path == "/openai/deployments/scripted/chat/completions?api-version=2024-10-21"
    assert asked.headers["api-key"] == "k"


async def test_a_seat_has_its_own_model_and_never_anothers_key(model, consult):
    async with ModelStandIn().serving() as other:
        own = {
            "pharmacy": {"model": "druggist", "base_url": other.url},
            "reviewer": {"model": "strict"},
        }
        result = await consult(openai_api_key="sk-site", models=own)

    assert [(asked.seat, asked.body["model"]) for asked in other.requests] == [
        ("Pharmacy", "druggist")
    ]
    assert "sk-site" not in str(other.requests[0].headers)
    assert model.asked("Review")[0].headers["Authorization"] == "Bearer sk-site"
    assert sorted(result.models) == ["druggist", "scripted", "strict"]


async def test_one_model_never_stands_in_for_another(model, consult):
    with pytest.raises(Problem, match=r"no model file.*demo"):
        await consult(model="local:missing.gguf", openai_api_key="sk-site")
    assert not model.requests
