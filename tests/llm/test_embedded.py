"""The real small model, which is downloaded on first use."""

import pytest


@pytest.mark.downloads
@pytest.mark.timeout(1800)  # The model crawls while other tests share its cores.
async def test_the_demonstration_reaches_a_reply_that_says_what_it_is_worth(mdt, model):
    ran = await mdt("demo", "--json")

    # The toy reviewer's verdict is at chance, and its arithmetic differs between processors.
    assert ran.json["status"] in ("agreed", "majority", "no_consensus", "blocked")
    assert ran.json["models"] == ["SmolLM2-360M-Instruct"]
    assert "Its medicine is worthless" in ran.json["reply"]
    assert not model.requests
