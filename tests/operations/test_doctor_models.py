"""What `mdt doctor` passes, a case can use."""

import pytest

import mdt
from mdt.operations.doctor import models
from mdt.settings import Settings
from tests.standins import providers
from tests.standins.model import completion, error


@pytest.fixture
def examine(model):
    async def run(**site):
        settings = Settings(model="scripted", openai_base_url=model.url, **site)
        [check] = [check async for check in models.checks(settings, download=False)]
        return check

    return run


async def test_it_asks_once_for_each_reply_that_a_case_asks_for(model, examine, tmp_path):
    assert (await examine()).status == "ok"
    assert not list(tmp_path.iterdir())
    _tiny, *tried = model.requests
    model.requests = []
    await mdt.consult(models.CASE, settings=Settings(model="scripted", openai_base_url=model.url))

    assert sorted(asked.task for asked in tried) == sorted({a.task for a in model.requests})
    assert all(asked.shape in [a.shape for a in model.requests] for asked in tried)


@pytest.mark.parametrize(
    ("task", "reply", "words"),
    [
        ("Triage", lambda: error(400, "The schema is too deeply nested"), "HTTP 400"),
        ("Opinion", lambda: completion("", "length"), "cut off"),
        ("Summary", lambda: providers.finished("content_filter: OTHER"), "content filter"),
        ("Review", lambda: completion('{"verdict": "fine"}'), "not in the form"),
    ],
)
async def test_a_model_that_manages_only_a_tiny_call_fails(model, examine, task, reply, words):
    model.script[task] = lambda _: reply()
    check = await examine()

    assert check.status == "fail"
    assert words in check.detail


async def test_a_context_too_small_for_any_case_fails(model, examine):
    model.script["*"] = providers.ollama(256)

    assert "only part of the prompt" in (await examine()).detail


async def test_a_model_must_read_images_if_the_site_sends_them(model, examine):
    refusal = "image_url is only supported by certain models"
    model.script["*"] = lambda a: error(400, refusal) if "image_url" in str(a.body) else {}

    assert (await examine()).status == "ok"
    assert "cannot read images" in (await examine(images=True)).detail
