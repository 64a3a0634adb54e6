"""The short version of `python -m benchmarks.faults`."""

from benchmarks.faults import __main__ as faults
from benchmarks.faults.checks import findings
from benchmarks.faults.stories import Story
from benchmarks.faults.world import FaultyModel, Weather, faulty_slack
from tests.ward import Ward


async def test_nothing_is_lost_or_doubled_through_kills_and_faults(database_url):
    done, found = await faults.run(kills=8, workers=2 if database_url else 0, seed=1)

    assert found == []
    assert all(done[f"{protocol} cases"] for protocol in ("mdt", "report", "workup"))
    assert all(done[f"responses that were {fault}"] for fault in (429, 500, "lost"))


async def test_the_fault_run_would_notice(tmp_path):
    weather = Weather("calm", rates={})
    async with FaultyModel(weather).serving() as model, faulty_slack(weather).serving() as chat:
        ward, story = Ward(chat, model, tmp_path / "data"), Story(chat, 0)
        await ward.start(limits={"case_tokens": 10**9})
        await story.tell()
        await ward.settle()
        assert await findings(ward.app.database, [story], model) == []

        story.said.append("Never stored.")
        model.requests.append(model.asked("Review")[-1])
        messages = chat.api.messages[story.channel]
        ours = [message for message in messages.values() if "began_as" in message]
        ours[0]["blocks"], messages["again"] = [], messages.pop(ours[2]["ts"])
        messages["twice"] = ours[1]
        del messages[ours[3]["ts"]]
        found = "\n".join(await findings(ward.app.database, [story], model))
        await ward.stop()

    for fault in ("1 replies are stored of 2", "Review was asked for again", "status is out of"):
        assert fault in found
    for fault in ("shown 2 times", "shown 0 times", "not in order"):
        assert fault in found
