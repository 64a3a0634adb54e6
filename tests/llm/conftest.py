import os

import pytest

import mdt
from mdt.llm.call import Call
from mdt.llm.models import Models
from mdt.llm.roles import Roles
from mdt.settings import Settings
from tests.llm.replies import CASE, Verdict


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def consult(model):
    def run(text=CASE, attach=(), **settings):
        site = {"model": "scripted", "openai_base_url": model.url} | settings
        return mdt.consult(text, attach=attach, settings=Settings(**site))

    return run


@pytest.fixture
async def connect(model):
    """Returns a site's models. Keywords are the default model's table, and `site` the rest."""
    opened = []

    def models(site=None, **table):
        usual = {"model": "scripted", "openai_base_url": model.url, "models": {"default": table}}
        roles = Roles(Settings(**usual | (site or {})), [])
        opened.append(Models(roles.default, roles.roles))
        return opened[-1]

    yield models
    for each in opened:
        await each.close()


@pytest.fixture
def ask(connect):
    """Makes one call, on a new connection."""

    def call(prompt="Is it safe?", role="reviewer", site=None, **table):
        return connect(site, **table).ask(Call(role, "Reply in JSON.", prompt, Verdict))

    return call
