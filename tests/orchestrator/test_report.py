"""The `report` protocol."""

import pytest

from tests.standins.model import completion, error
from tests.ward import OPTIONS, until

REPORT = {"protocol": "report", "options": OPTIONS}


async def test_experts_analyse_a_report_is_written_and_everyone_signs(ward):
    thread = await ward.open_case(**REPORT)

    assert [asked.task for asked in ward.model.requests if asked.task != "Facts"] == [
        "Experts", *["Analysis"] * 7, "Report", *["Ballot"] * 7, "Decision", "Review",
    ]  # fmt: skip
    assert "The analysis of Chest." in ward.model.prompts("Analysis", seat="Therapeutics")[0]
    assert "The analysis of" not in ward.model.prompts("Analysis", seat="Renal")[0]
    assert "7 of 7 experts sign the report" in thread.by("Lead physician")[-1].text
    assert thread.label.startswith("Agreed")
    assert "A. Amoxicillin" in thread.reply.text
    assert "7 of 7 experts signed" in thread.reply.text


async def test_a_case_without_options_gets_candidates_first(slack):
    await slack.open_case(protocol="report")
    assert "Pneumonia; Heart failure" in slack.model.prompts("Analysis", seat="Therapeutics")[0]


async def test_an_objection_revises_the_report_five_times_at_most_and_then_stands(slack):
    objection = {"vote": "no", "amendment": "Mind the kidneys."}
    slack.model.script["Ballot"] = lambda asked: objection if asked.seat == "Renal" else {}
    thread = await slack.open_case(**REPORT)

    reports = slack.model.prompts("Report")
    assert ["Mind the kidneys." in prompt for prompt in reports] == [False] + [True] * 4
    assert len(slack.model.asked("Analysis")) == 7
    assert thread.label.startswith("Majority")
    assert "Objection (Renal). Mind the kidneys." in thread.reply.text


@pytest.mark.parametrize(
    "vote", [lambda _: error(401), lambda _: completion("I disagree. Yes, I do.")]
)
async def test_failed_votes_are_never_a_yes(slack, vote):
    slack.model.script["Ballot"] = vote
    thread = await slack.open_case(**REPORT)

    assert not thread.replies
    assert "Only 0 of 7 experts voted" in thread.status.text


async def test_a_clinicians_no_is_an_objection_like_any_other(ward):
    thread = await ward.open_case(**REPORT)
    await thread.press("Vote", position="No: I object to the report.", why="It ignores the rash")
    await thread.settle()

    assert "It ignores the rash" in ward.model.prompts("Report")[-1]
    assert thread.label.startswith("Majority")
    assert "It ignores the rash" in thread.reply.text


async def test_a_report_survives_a_restart_half_way(ward):
    thread, pause = await ward.open_paused("Ballot", **REPORT)
    await ward.start()
    pause.release()
    await until(lambda: thread.replies)

    assert len(ward.model.asked("Analysis")) == 7
    assert len(ward.model.asked("Report")) == 1
    assert len(thread.by("Chest")) == 1
