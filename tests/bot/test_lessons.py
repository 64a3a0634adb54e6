"""Outcomes become lessons, lessons reach later cases, and a digest reports them."""

import asyncio
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import lancedb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdt.bot.digests import Schedule
from mdt.case.values import now
from tests.standins.chat import CLINIC, DR_LIND, DR_OKAFOR, GUEST, WARD
from tests.standins.model import error
from tests.ward import answering, until

CASE = "A 58-year-old has pleuritic chest pain and a cough, ten days after a knee replacement."
SIMILAR = "A 61-year-old has a cough and pleuritic chest pain, a week after a hip replacement."
UNRELATED = "A toddler has an itchy rash behind both knees that is worse in winter."
LESSON = "After surgery, think of a clot first."


async def teach(ward, background=CASE, **case):
    ward.model.script["Reflection"] = {"error_reflection": LESSON}
    thread = await ward.open_case(background, **case)
    await thread.press("❌ Incorrect", answer="Pulmonary embolism", why="Seen on CTPA")
    await thread.settle()
    return thread


async def recalled(ward, words=LESSON, background=SIMILAR, **case):
    """Whether each of a new split case's first two rounds is told of the lesson."""
    ward.model.script["Opinion"] = answering(pharmacy="Embolism", rest="Pneumonia")
    ward.model.requests.clear()
    await ward.open_case(background, **case)
    del ward.model.script["Opinion"]
    return [any(words in p for p in ward.model.prompts("Opinion", round=n)) for n in (1, 2)]


async def rows_in(ward, table):
    [folder] = ward.folder.rglob(f"{table}.lance")
    return await (await (await lancedb.connect_async(folder.parent)).open_table(table)).count_rows()


async def next_digest(ward, weeks=1):
    before = len(ward.chat.posts(WARD))
    await ward.app.digests.send_due(now() + timedelta(weeks=weeks))
    return [post.text for post in ward.chat.posts(WARD)[before:]]


@pytest.mark.downloads
async def test_a_wrong_reply_becomes_a_chain_lesson_that_a_similar_case_recalls(ward):
    ward.model.script["Reflection"] = {"error_reflection": LESSON}
    thread = await ward.open_case(CASE)
    await thread.react("❌")
    assert "What was the right answer" in thread.posts[-1].text
    await thread.press("Give the right answer", answer="Pulmonary embolism", why="Seen on CTPA")
    await thread.settle()
    assert LESSON in thread.posts[-1].text

    assert await recalled(ward) == [False, True]
    assert await rows_in(ward, "chain_kb") == 1
    assert LESSON in (await ward.chat.command(DR_OKAFOR, WARD, "lessons knee replacement")).text
    [digest] = await next_digest(ward)
    assert LESSON in digest
    assert "Unanimous: right in 0 of 1" in digest
    assert "Waiting for an outcome\nCase 2" in digest


@pytest.mark.downloads
async def test_a_right_reply_becomes_a_correct_lesson_that_a_similar_case_recalls(ward):
    ward.model.script["Summary"] = {"integration": "Fever points to infection."}
    thread = await ward.open_case(CASE)
    await thread.react("✅")
    assert "What confirmed" in thread.posts[-1].text
    assert not await ward.app.lessons.latest(None, 1)
    await thread.press("A result")
    await thread.settle()
    del ward.model.script["Summary"]

    assert await recalled(ward, "Fever points to infection.") == [False, True]
    assert await rows_in(ward, "correct_kb") == 1
    [digest] = await next_digest(ward)
    assert "Fever points to infection." in digest
    assert "Unanimous: right in 1 of 1" in digest


@pytest.mark.parametrize(("contradicted", "rounds"), [("yes", 2), ("no", 1)])
@pytest.mark.downloads
async def test_after_early_agreement_a_lesson_that_disagrees_opens_round_two(
    ward, contradicted, rounds
):
    await teach(ward)
    [lesson] = await ward.app.lessons.latest(None, 5)
    applied = [{"lesson": lesson.id, "teaches": "Think of a clot"}] if rounds == 2 else []
    ward.model.script["Check"] = {"contradicted": contradicted, "applied": applied}
    thread = await ward.open_case(SIMILAR)

    assert LESSON in ward.model.prompts("Check")[0]
    assert thread.rounds == rounds
    assert ("Lessons applied\n• Think of a clot" in thread.reply.text) == bool(applied)


@pytest.mark.downloads
async def test_a_lesson_serves_only_related_cases_in_its_own_channel_or_group(slack):
    await teach(slack)
    assert await recalled(slack, background=UNRELATED) == [False, False]
    assert await recalled(slack, channel=CLINIC) == [False, False]

    await slack.start(lesson_groups={"medicine": [f"slack:{WARD}", f"slack:{CLINIC}"]})
    assert await recalled(slack, channel=CLINIC) == [False, True]


@pytest.mark.parametrize(
    "form",
    [
        "Mrs Helen Carter, MRN 48211937, bed 4, admitted 3 March 2026. {}.",
        "Situation: {}\nBackground: nil\nAssessment: stable\nRecommendation: please review",
        "PC: {}. PMH: nil. DH: nil. NKDA. Obs stable.",
        "Hi team, 72F, {}. BP 128/76, HR 82, temp 36.8. Any thoughts?",
    ],
)
@pytest.mark.downloads
async def test_short_cases_are_not_alike_for_being_written_in_one_form(slack, form):
    await teach(slack, form.format("Red eye"))

    assert await recalled(slack, background=form.format("Ankle injury")) == [False, False]
    assert await recalled(slack, background=form.format("Sore red eye")) == [False, True]


@pytest.mark.downloads
async def test_a_retracted_lesson_is_never_recalled(ward):
    thread = await teach(ward)
    assert await recalled(ward) == [False, True]
    await thread.press("Retract")
    await thread.settle()

    assert await recalled(ward) == [False, False]
    assert LESSON not in thread.text


@pytest.mark.downloads
async def test_a_disputed_lesson_is_on_hold_until_the_clinicians_settle(ward):
    thread = await teach(ward)
    await thread.react("✅", by=DR_LIND)
    assert "disagree" in thread.posts[-1].text
    assert await recalled(ward) == [False, False]

    await thread.react("✅", by=DR_LIND, added=False)
    assert await recalled(ward) == [False, True]
    assert len(ward.model.asked("Reflection")) == 0


async def test_taking_the_reaction_away_retracts_the_lesson(slack):
    thread = await slack.open_case(CASE)
    await thread.react("+1::skin-tone-4")
    await thread.press("The clinical course")
    await thread.settle()
    assert await slack.app.lessons.latest(None, 1)

    await thread.react("+1::skin-tone-4", added=False)
    assert not await slack.app.lessons.latest(None, 1)


async def test_other_emoji_other_messages_and_guests_count_for_nothing(ward):
    thread = await ward.open_case(CASE)
    await thread.react("tada")
    await thread.react("✅", by=GUEST)
    await ward.chat.react(DR_OKAFOR, thread.by("Pharmacy")[0], "✅")
    await thread.settle()

    assert not thread.by("Chain-of-thought reviewer")
    assert "clinicians can" in ward.chat.told(GUEST)


async def test_without_a_right_answer_there_is_no_lesson(ward):
    thread = await ward.open_case(CASE)
    assert "answer" in (await thread.press("❌ Incorrect", why="Just wrong")).errors
    await thread.press("❌ Incorrect", verdict="Not known yet")
    await thread.settle()

    assert not await ward.app.lessons.latest(None, 1)


async def test_where_the_panel_gave_no_answer_a_tick_asks_for_the_right_one(ward):
    ward.model.script["Opinion"] = lambda asked: {"answer": asked.seat}
    thread = await ward.open_case(CASE)
    await thread.react("✅")

    assert "What was the right answer" in thread.posts[-1].text


async def test_a_lesson_that_could_not_be_written_is_retried_by_button(ward):
    thread = await ward.open_case(CASE)
    ward.model.script["Reflection"] = lambda _: error(401)
    await thread.press("❌ Incorrect", answer="Pulmonary embolism")
    await thread.settle()
    ward.model.script["Reflection"] = {"error_reflection": LESSON}
    await thread.press("Retry")
    await thread.settle()

    assert LESSON in thread.text
    assert len(thread.replies) == 1


@pytest.mark.downloads
async def test_a_hundred_outcomes_at_once_give_a_hundred_lessons(slack):
    await slack.start(limits={"person_cases_per_hour": 100, "person_actions_per_minute": 1000})
    await asyncio.gather(*(slack.submit_case(f"Cough for {n} days") for n in range(100)))
    await slack.settle()
    replies = [slack.chat.posts(WARD, root.id)[-1] for root in slack.chat.posts(WARD)]

    async def mark(reply):
        form = await slack.chat.press(DR_OKAFOR, reply, "❌ Incorrect")
        await slack.chat.submit(DR_OKAFOR, form, {"answer": "Asthma"})

    await asyncio.gather(*map(mark, replies))
    await slack.settle()
    await slack.app.memory.sync()
    assert len(await slack.app.lessons.latest(None, 200)) == await rows_in(slack, "chain_kb") == 100


async def test_a_missed_digest_is_sent_once_on_return_and_an_empty_week_posts_nothing(
    ward, monkeypatch
):
    await teach(ward)
    await ward.stop()
    monkeypatch.setattr("mdt.app.jobs.now", lambda: now() + timedelta(weeks=3))
    await ward.start()
    [digest] = await until(lambda: ward.chat.posts(WARD)[1:])
    assert LESSON in digest.text

    await ward.start()
    assert [await next_digest(ward, weeks) for weeks in (3, 2, 4)] == [[], [], []]
    assert len(ward.chat.posts(WARD)) == 2
    assert LESSON in (await ward.chat.command(DR_OKAFOR, WARD, "digest")).text


@given(
    st.sampled_from(["Europe/London", "America/New_York", "Australia/Lord_Howe"]), st.integers(0, 5)
)
def test_a_change_of_the_clocks_neither_doubles_nor_drops_a_digest(zone, half_hours):
    at = (datetime(2027, 1, 1, tzinfo=UTC) + timedelta(minutes=30 * half_hours + 30)).time()
    schedule = Schedule(day="sun", at=at, zone=ZoneInfo(zone))
    hours = (
        datetime(2027, 1, 5, tzinfo=UTC) + timedelta(hours=n) for n in range(0, 52 * 168 + 1, 3)
    )
    due = [schedule.last_due(hour).timestamp() for hour in hours]

    assert due == sorted(due)
    assert len(set(due)) == 53


async def test_a_lesson_follows_messages_that_are_edited_or_deleted(slack):
    thread = await slack.open_case(CASE)
    typo, stray = await thread.say("D-dimer rased"), await thread.say("Known glioblastoma")
    await thread.press("Reconsider")
    await thread.settle()
    await thread.press("❌ Incorrect", answer="Pulmonary embolism")
    await thread.settle()
    await thread.edit(typo, "D-dimer raised")
    await thread.delete(stray)
    await thread.settle()

    [lesson] = await slack.app.lessons.latest(None, 5)
    assert "D-dimer raised" in lesson.question
    assert "glioblastoma" not in lesson.question + slack.model.prompts("Reflection")[-1]


async def test_a_lesson_from_an_answer_that_new_facts_overturn_is_withdrawn(slack):
    thread = await slack.open_case(CASE)
    await thread.react("✅")
    await thread.press("The clinical course")
    slack.model.script["Opinion"] = {"answer": "Embolism"}
    await thread.say("@MDT reconsider, the CTPA shows a clot")
    await thread.settle()

    assert not await slack.app.lessons.latest(None, 1)


async def test_a_lesson_holds_what_was_attached_and_nothing_that_the_reviewer_removed(slack):
    slack.model.script["Summary"] = {"consistency": "All would discharge."}
    slack.model.script["Review"] = {"verdict": "amend", "plan": "Admit.", "reasons": ""}
    thread = await slack.open_case("See the letter.", files={"letter.txt": CASE.encode()})
    await thread.react("✅")
    await thread.press("A result")
    await thread.settle()

    [lesson] = await slack.app.lessons.latest(None, 5)
    assert CASE in lesson.question
    assert lesson.takeaway == "Admit."


async def test_a_stray_reaction_keeps_a_right_answer_and_another_answer_disputes_it(slack):
    thread = await teach(slack)
    await thread.react("+1")
    await thread.react("+1", added=False)
    assert await slack.app.lessons.latest(None, 1)

    await thread.press("❌ Incorrect", by=DR_LIND, answer="Heart failure")
    await thread.settle()
    assert "Heart failure" in thread.posts[-2].text
    assert "disagrees with your outcome" in thread.posts[-1].text
    assert not await slack.app.lessons.latest(None, 1)


async def test_the_reply_says_so_when_lessons_could_not_be_looked_up(ward):
    warning = "lessons could not be looked up"
    assert warning not in (await teach(ward)).reply.text
    await ward.start(embedding={"model": "absent", "base_url": ward.model.url, "retries": 0})
    thread = await ward.open_case(SIMILAR)

    assert "Pneumonia" in thread.reply.text
    assert warning in thread.reply.text
