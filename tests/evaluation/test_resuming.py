import asyncio
import os
import sys
from pathlib import Path

import pytest
from aiohttp import web

from tests.evaluation.exams import by_seat, exam, number, rows
from tests.standins.model import completion, error

FAULTS = {
    "down": lambda: error(503),
    "over quota": lambda: error(429),
    "key expired": lambda: error(401),
    "a proxy's page": lambda: web.Response(text="<h1>Sign in</h1>", content_type="text/html"),
}


@pytest.fixture(autouse=True)
def no_retries():
    Path("mdt.toml").write_text("[models.default]\nretries = 0")


async def test_a_finished_run_costs_nothing_again_and_a_longer_one_only_the_rest(evaluate, model):
    first = await evaluate("questions", exam("ABAB"), "--limit", 3)
    again = await evaluate("questions", exam("ABAB"), "--limit", 3)
    longer = await evaluate("questions", exam("ABAB"))

    assert again.json["arms"] == first.json["arms"]
    assert [ran.json["paid"]["calls"] for ran in (first, again, longer)] == [24, 0, 8]
    assert len(model.requests) == 32


async def test_a_run_that_is_killed_goes_on_from_its_last_call(evaluate, model):
    pause = model.pause_before("Review")
    site = os.environ | {"MDT_MODEL": "scripted", "OPENAI_BASE_URL": model.url}
    words = "questions", exam("AB"), "--method", "mdt"
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "mdt", "eval", *words, "--concurrency", "1", env=site
    )
    try:
        await asyncio.wait_for(pause.reached.wait(), 120)
        rival = await evaluate(*words)
    finally:
        process.kill()
        await process.wait()
    pause.release()

    ran = await evaluate(*words)

    assert "another run is using it" in rival.err
    assert (ran.json["accuracy"], ran.json["calls"], ran.json["paid"]["calls"]) == (0.5, 14, 8)


@pytest.mark.parametrize("fault", FAULTS)
async def test_an_outage_is_not_frozen_into_the_results(evaluate, model, fault):
    """One seat's failure leaves a quorum, and would turn a unanimous panel into a split one."""
    model.script["Opinion"] = lambda asked: (
        FAULTS[fault]() if (number(asked), asked.seat) == (2, "Radiology") else {}
    )
    words = "questions", exam("AAA"), "--method", "mdt", "--rounds", 1
    spoiled = await evaluate(*words)
    before = list(model.requests)
    model.script.clear()

    fixed = await evaluate(*words)

    assert spoiled.json["unfinished"] == 1 and "Run the same command again" in spoiled.err
    assert (fixed.json["failures"], fixed.json["unfinished"]) == (0, 0)
    assert (fixed.json["unanimous"]["count"], fixed.json["calls"]) == (3, 21)
    asked_again = model.requests[len(before) :]
    assert {number(asked) for asked in asked_again} == {2}
    assert [asked.seat for asked in asked_again if asked.task == "Opinion"] == ["Radiology"]


async def test_a_models_own_failure_gets_no_second_chance(evaluate, model):
    model.script["Opinion"] = lambda _: completion("Perhaps A")
    await evaluate("questions", exam("A"), "--method", "single")
    model.script.clear()

    ran = await evaluate("questions", exam("A"), "--method", "single")

    assert (ran.code, ran.json["failures"], ran.json["paid"]["calls"]) == (0, 1, 0)


async def test_a_run_stops_calling_an_endpoint_that_is_down(evaluate, model):
    model.script["*"] = lambda _: error(503)

    ran = await evaluate("questions", exam("A" * 60), "--method", "single")

    assert (ran.code, ran.json["accuracy"], ran.json["unfinished"]) == (1, 0, 60)
    assert len(model.requests) < 30


async def test_a_change_of_model_question_or_rounds_is_asked_afresh(evaluate, model):
    model.script["Opinion"] = by_seat(Pharmacy="A", Internal="B", Radiology="B")
    words = "--method", "mdt", "--rounds"
    await evaluate("questions", exam("A"), *words, 1)

    longer = await evaluate("questions", exam("A"), *words, 2)
    reworded = await evaluate("questions", exam("A", ailment="rash"), *words, 1)
    other = await evaluate("questions", exam("A"), *words, 1, MDT_MODEL="other")

    assert (longer.json["rounds"], len(model.asked("Triage"))) == (2, 3)
    assert reworded.json["paid"]["calls"] == other.json["paid"]["calls"] == 7


@pytest.mark.downloads
async def test_a_sites_limits_pause_guidelines_and_services_do_not_bend_a_run(
    evaluate, mdt, model, tmp_path
):
    from mdt.store.database import open_database
    from mdt.store.site_state import SiteState

    Path("cough.md").write_text("# Cough\nFor a cough, this hospital gives linctus.")
    assert (await mdt("guidelines", "add", "cough.md")).code == 0
    async with open_database(tmp_path / "data") as database:
        await SiteState(database).set("paused", "an admin")
    Path("mdt.toml").write_text(
        "limits = {case_calls = 1, day_calls = 1, person_cases_per_hour = 1}\n"
        "defaults = {vote_wait = 86400, rounds = 1}\n"
        f"evidence.pubmed.url = '{model.root}'\n"
        "seats.pharmacy.lens = 'Mind our formulary.'"
    )
    before = (tmp_path / "data" / "mdt.db").read_bytes()
    model.script["Opinion"] = by_seat(Pharmacy="A", Internal="B", Radiology="B")

    ran = await evaluate("questions", exam("BB"), "--method", "mdt", MDT_DATABASE_URL="unusable")

    assert (ran.json["accuracy"], ran.json["rounds"]) == (1, 10)
    assert not [p for p in model.prompts() if "guidelines" in p or "pubmed" in p]
    assert "Mind our formulary." in model.prompts(seat="Pharmacy")[0]
    assert (tmp_path / "data" / "mdt.db").read_bytes() == before


async def test_a_case_of_a_run_can_be_read_like_any_other(evaluate, mdt):
    ran = await evaluate("questions", exam("A"), "--method", "mdt", "--out", "run")

    shown = await mdt("cases", "show", rows(ran)[0]["case"], "--json", MDT_DATA_DIR="run/store")

    assert (shown.json["status"], shown.json["answer"]) == ("agreed", "A")
