import asyncio
import os
import shutil

import numpy as np
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from huggingface_hub import constants, hf_api

from mdt.case.values import Problem
from mdt.kb import embedding
from mdt.kb.embedding import MINILM, MINILM_FILES, EndpointEmbedder, LocalEmbedder
from mdt.kb.memory import Memory
from mdt.llm import hub
from mdt.settings.models import ModelSettings
from tests.kb.samples import HEADACHE, KNEE, WARD, WordCounts, ids, lesson, python
from tests.standins.loopback import on_loopback


class Endpoint:
    """Answers in OpenAI's shape, last row first: only `index` says which is which."""

    def __init__(self):
        self.requests, self.keys, self.scripted = [], set(), []

    async def answer(self, request):
        self.requests.append(body := await request.json())
        self.keys.add(request.headers["Authorization"])
        if self.scripted:
            return self.scripted.pop(0)
        return reply((await WordCounts().embed(body["input"])).tolist())

    def embedder(self, model="bge-small", retries=0, **settings):
        return EndpointEmbedder(
            ModelSettings(model=model, base_url=self.url, retries=retries, **settings)
        )


def reply(vectors):
    rows = [{"object": "embedding", "index": n, "embedding": v} for n, v in enumerate(vectors)]
    return web.json_response({"object": "list", "model": "any", "data": rows[::-1]})


@pytest.fixture
async def endpoint():
    endpoint, app = Endpoint(), web.Application()
    app.router.add_post("/v1/embeddings", endpoint.answer)
    async with TestServer(app, host="127.0.0.1") as server:
        endpoint.url = str(server.make_url("/v1"))
        yield endpoint


async def test_lessons_are_recalled_through_an_endpoint(lessons, folder, endpoint):
    await lessons.add([lesson("bleed"), lesson("gout", KNEE)])
    memory = Memory(lessons, folder, endpoint.embedder("text-embedding-3-small", api_key="k"))

    assert ids(await memory.recall(KNEE, WARD))[0] == "gout"
    assert {request["model"] for request in endpoint.requests} == {"text-embedding-3-small"}
    assert endpoint.keys == {"Bearer k"}


async def test_a_long_case_is_sent_whole_in_pieces_that_fit(endpoint):
    case = " ".join(f"finding{n}" for n in range(3000))

    [vector] = await endpoint.embedder().embed([case])

    batches = [request["input"] for request in endpoint.requests]
    assert "".join(piece for batch in batches for piece in batch) == case
    assert max(map(len, batches)) == 32
    assert max(len(piece) for batch in batches for piece in batch) <= 500
    assert np.linalg.norm(vector) == pytest.approx(1)


async def test_gemini_may_leave_out_the_first_index(endpoint):
    rows = [{"index": 1, "embedding": [0, 1]}, {"embedding": [1, 0]}]
    endpoint.scripted = [web.json_response({"data": rows})]

    assert (await endpoint.embedder().embed(["a", "b"])).tolist() == [[1, 0], [0, 1]]


async def test_an_endpoint_that_never_answers_is_given_up_on():
    async def never(_request):
        await asyncio.Event().wait()

    async with on_loopback(web.post("/embeddings", never)) as url:
        embedder = EndpointEmbedder(ModelSettings(model="bge", base_url=url, timeout=0.1))
        with pytest.raises(Problem, match="in time"):
            await embedder.embed([HEADACHE])


@pytest.fixture
async def silent_hub(monkeypatch, tmp_path):
    """A hub that never answers, and an empty cache. Gives the requests that the hub has had."""
    requests = []

    async def never(request):
        requests.append(request.path)
        await asyncio.Event().wait()

    async with on_loopback(web.route("*", "/{path:.*}", never)) as url:
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(hf_api.api, "endpoint", url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(hub, "HUB_TIMEOUT", 0.5)
        yield requests


async def test_an_unreachable_hub_is_asked_once_however_many_cases_come(silent_hub):
    embedder = LocalEmbedder()
    impatient = asyncio.create_task(embedder.embed([KNEE]))
    asyncio.get_running_loop().call_later(0.1, impatient.cancel)
    for _ in range(2):
        cases = (embedder.embed([HEADACHE]) for _ in range(50))
        for problem in await asyncio.gather(*cases, return_exceptions=True):
            assert "mdt doctor --download" in str(problem)

    assert len(silent_hub) == 1


async def test_a_later_try_at_the_hub_is_waited_for_by_nobody(silent_hub, monkeypatch):
    monkeypatch.setattr(embedding, "DOWNLOAD_AGAIN", 0)
    embedder = LocalEmbedder()
    for timeout in (0.5, 3600, 3600):
        monkeypatch.setattr(hub, "HUB_TIMEOUT", timeout)
        with pytest.raises(Problem):
            await embedder.embed([HEADACHE])
    while len(silent_hub) < 2:
        await asyncio.sleep(0.01)

    assert len(silent_hub) == 2


@pytest.fixture
async def brought(minilm):
    """The model's part of a cache on a machine with internet."""
    await minilm.embed(["Fever"])
    return hub.cached(MINILM, MINILM_FILES)


@pytest.mark.downloads
async def test_a_copied_cache_serves_a_site_with_no_internet(brought, silent_hub, tmp_path):
    embedder, repository = LocalEmbedder(), brought.parents[1]
    with pytest.raises(Problem):
        await embedder.embed([HEADACHE])
    shutil.copytree(repository, tmp_path / "hub" / repository.name)

    assert (await embedder.embed([HEADACHE])).shape == (1, 384)
    assert len(silent_hub) == 1


async def test_a_busy_endpoint_is_asked_again(endpoint):
    endpoint.scripted = [web.Response(status=429, headers={"retry-after-ms": "1"})]

    assert len(await endpoint.embedder(retries=1).embed([HEADACHE, " "])) == 2


@pytest.mark.parametrize(
    "response",
    [
        lambda: web.json_response({"error": {"message": HEADACHE}}, status=400),
        lambda: web.Response(text="<html>Sign in</html>", content_type="text/html"),
        lambda: web.json_response({}),
        lambda: reply([[1, 0]]),
        lambda: reply([[1, 0], [0, 1], [1, 1]]),
        lambda: reply([[1, 0], [1, 0, 0]]),
        lambda: reply([[1, 0], [0, 0]]),
        lambda: reply([[1, 0], [None, 1]]),
        lambda: reply([[], []]),
    ],
    ids=["refused", "page", "no data", "too few", "too many", "ragged", "zero", "null", "empty"],
)
async def test_a_bad_reply_is_a_clear_error_without_the_case(endpoint, response):
    endpoint.scripted = [response()]

    with pytest.raises(Problem, match="embedding") as caught:
        await endpoint.embedder().embed([HEADACHE, KNEE])

    assert "headache" not in str(caught.value)


@pytest.mark.downloads
async def test_a_vector_does_not_depend_on_its_neighbours(minilm):
    [alone] = await minilm.embed(["Fever"])
    together = await minilm.embed([HEADACHE * 9, "Fever", ""])

    assert np.allclose(alone, together[1], atol=1e-4)
    assert np.allclose(np.linalg.norm(together, axis=1), 1)


@pytest.mark.downloads
async def test_the_local_model_turns_telemetry_off_and_stays_offline_once_fetched(minilm):
    await minilm.embed(["Fever"])
    code = """
import asyncio, os, sys
from mdt.kb.embedding import LocalEmbedder

def watch(event, arguments):
    if event == "import" and arguments[0].startswith("onnxruntime"):
        before_import.add(os.environ.get("ORT_DISABLE_TELEMETRY"))
    if event in ("socket.connect", "socket.getaddrinfo"):
        connections.append(event)
        raise OSError("offline")

before_import, connections = set(), []
sys.addaudithook(watch)
asyncio.run(LocalEmbedder().embed(["Fever"]))
from huggingface_hub import constants
print(before_import, constants.HF_HUB_DISABLE_TELEMETRY, connections)
"""
    unset = {k: v for k, v in os.environ.items() if "TELEMETRY" not in k and k != "DO_NOT_TRACK"}

    assert python(code, env=unset) == "{'1'} True []"
