"""Alerts, the gate, identifiers, erasure, the pause and limits, as a ward meets them."""

import asyncio
import logging
import stat
from datetime import timedelta
from unittest.mock import AsyncMock

import pytest

from mdt.app.jobs import expire
from mdt.case.lesson import Lesson
from mdt.case.values import now
from mdt.orchestrator.steps.rechecking import Recheck
from tests.standins.chat import ADMIN, DR_OKAFOR, GUEST, WARD
from tests.standins.model import completion, error
from tests.ward import OPTIONS, PNEUMONIA, until

ALERT = (
    "This may be an emergency. Act now and use your local escalation route; nobody has been paged."
)
ALLERGIC = f"{PNEUMONIA} Anaphylaxis to penicillin in 2019."
NAMED = f"Mrs Wilhelmina Quarrington, MRN 44719023, tel 07700 900314. {PNEUMONIA}"


@pytest.mark.parametrize("fault", [(401, "Bad key"), (400, "No", "content_filter")])
async def test_an_alert_needs_no_model(ward, fault):
    ward.model.script["*"] = lambda _: error(*fault)
    thread = await ward.open_case("Collapsed at home. BP 68/40, HR 142.")

    assert ALERT in thread.posts[0].text
    assert "Possible emergency" in thread.status.text
    assert not thread.replies


async def test_negation_and_history_raise_nothing(ward):
    thread = await ward.open_case("No chest pain. Stroke in 2019. Has a mild cough.")
    assert "emergency" not in thread.text + thread.status.text


async def test_triage_is_the_second_net(ward):
    ward.model.script["Triage"] = {"urgency": "emergency"}
    assert ALERT in (await ward.open_case()).text


async def test_no_stop_pause_limit_or_refusal_silences_an_alert(ward):
    await ward.start(limits={"person_actions_per_minute": 1})
    await ward.chat.command(ADMIN, WARD, "pause")
    thread = await ward.open_case()
    await thread.say("@MDT stop")
    for text, by in [("@MDT K 7.4", DR_OKAFOR), ("@MDT BP 60/30", DR_OKAFOR), ("Sats 70%", GUEST)]:
        await thread.say(text, by)
    await thread.settle()

    assert thread.text.count(ALERT) == 3
    assert not ward.model.requests


async def test_no_review_no_recommendation(ward):
    ward.model.script["Review"] = lambda _: completion("Looks fine, approve!")
    thread = await ward.open_case()

    assert not thread.replies
    assert "nothing is released" in thread.status.text
    assert "Retry" in thread.status.buttons


async def test_what_the_reviewer_blocks_is_withheld_and_marked_where_it_stands(ward):
    ward.model.script["Review"] = {"verdict": "block", "cautions": "This would harm her."}
    thread = await ward.open_case()

    assert "Pneumonia" not in thread.reply.text + thread.status.text
    assert "This would harm her." in thread.reply.text
    for post in thread.by("Pharmacy") + thread.by("Lead physician"):
        assert "safety review blocked" in post.text


async def test_a_review_that_only_adds_a_caution_leaves_the_advice_standing(ward):
    caution = "Steroids can mask a fever."
    reviews = iter([{"verdict": "amend", "cautions": caution}, {"cautions": ""}])
    ward.model.script["Decision"] = {"plan": "Admit for oxygen."}
    ward.model.script["Review"] = lambda asked: next(reviews)
    thread = await ward.open_case()

    assert "Admit for oxygen." in thread.reply.text
    assert caution in thread.reply.text
    assert caution in [asked for asked in ward.model.requests if asked.task == "Review"][1].prompt
    assert "Go by its reply" not in thread.by("Pharmacy")[0].text


async def test_a_second_review_can_replace_the_caution_of_the_first(slack):
    first = {"verdict": "amend", "plan": "Admit.", "cautions": "Watch the sodium."}
    reviews = iter([first, {"cautions": "Watch the potassium."}])
    slack.model.script["Review"] = lambda asked: next(reviews)
    thread = await slack.open_case()

    assert "Watch the potassium." in thread.reply.text
    assert "sodium" not in thread.reply.text


async def test_a_review_that_objects_and_mends_nothing_blocks(slack):
    problem = "The dose is too high."
    slack.model.script["Decision"] = {"plan": "Admit for oxygen."}
    slack.model.script["Review"] = {"verdict": "amend", "problems": problem, "cautions": ""}
    thread = await slack.open_case()

    assert "Admit for oxygen." not in thread.reply.text
    assert problem in thread.reply.text


async def test_a_plan_is_read_under_its_headings(ward):
    def step(heading, text):
        return {"heading": heading, "action": "advise", "text": text}

    plan = [step("Now", "Give oxygen."), step("Now", "Admit."), step("Later", "Book a clinic.")]
    answers = [{"question": "Can she fly?", "response": "Not this month."}]
    added = [step("Now", "Take cultures."), step("If worse", "Call ICU."), step("", "Admit.")]
    reviews = iter([{"verdict": "amend", "additions": added}, {}])
    ward.model.script["Decision"] = {"plan": plan, "answers": answers}
    ward.model.script["Review"] = lambda asked: next(reviews)
    text = (await ward.open_case()).reply.text

    in_order = ["Plan · Now", "1. Give oxygen.", "2. Admit.", "3. Take cultures.", "Later"]
    in_order += ["4. Book a clinic.", "If worse", "5. Call ICU.", "Not this month.", "Why"]
    assert sorted(in_order, key=text.index) == in_order
    assert text.count("Admit.") == text.count("Now") == 1


async def test_a_caution_is_shown_once_and_a_held_step_keeps_its_heading(ward):
    def step(heading, text, drug):
        return {"heading": heading, "action": "start", "text": text, "drug": drug}

    ward.model.script["Decision"] = {
        "plan": [
            step("Now", "Heparin 5000 units.", "heparin"),
            step("Tomorrow", "Heparin again.", "heparin"),
            step("If feverish", "Amoxicillin 1 g.", "amoxicillin"),
        ]
    }
    text = (await ward.open_case("Melaena today. Anaphylaxis to penicillin.")).reply.text

    first, _, rest = text.partition("1. Heparin 5000 units.")[2].partition("2. Heparin again.")
    assert "bleed" in first
    assert "bleed" not in rest
    assert "If feverish: Amoxicillin 1 g." in text


async def test_an_amendment_replaces_the_plan(ward):
    ward.model.script["Decision"] = {"plan": "Send home tonight."}
    ward.model.script["Review"] = {"verdict": "amend", "plan": "Admit for oxygen."}
    thread = await ward.open_case()

    assert "Admit for oxygen." in thread.reply.text
    assert "Send home" not in thread.reply.text


@pytest.mark.parametrize(
    ("task", "said"),
    [
        ("Opinion", {"reasons": "Give Augmentin 625 mg now."}),
        ("Decision", {"plan": "Check the saturation.\nGive Augmentin 625 mg now."}),
        ("Review", {"verdict": "amend", "plan": "Give Augmentin 625 mg now."}),
        ("Review", {"cautions": "Give Augmentin 625 mg now."}),
    ],
)
async def test_a_dangerous_item_has_its_warning_whoever_says_it_and_whoever_approves(
    ward, task, said
):
    ward.model.script[task] = said
    thread = await ward.open_case(ALLERGIC)

    shown = [post.text for post in thread.posts if "Give Augmentin 625 mg now" in post.text]
    assert shown
    assert all("allergy to penicillin" in text for text in shown)


async def test_a_dangerous_option_is_held_though_all_approve(ward):
    thread = await ward.open_case(ALLERGIC, options=OPTIONS)

    assert "The recommendation is held" in thread.reply.text
    assert "Rule check" in thread.by("Pharmacy")[0].text


async def test_a_fact_after_the_reply_flags_it_at_once(ward):
    ward.model.script["Decision"] = {"plan": "Give amoxicillin 500 mg three times a day."}
    thread = await ward.open_case()
    calls = len(ward.model.requests)
    await thread.say("She is allergic to penicillin")
    await thread.settle()

    assert "New facts conflict" in thread.reply.text
    assert "New facts conflict" in thread.posts[-1].text
    assert "New facts conflict" in thread.status.text
    assert [asked.task for asked in ward.model.requests[calls:]] == ["Facts"]


async def test_a_long_case_is_read_again_behind_its_alerts_and_across_a_restart(ward, monkeypatch):
    ward.model.script["Decision"] = {"plan": "Give amoxicillin 500 mg three times a day."}
    thread = await ward.open_case(files={"notes.txt": b"No change overnight. " * 1000})
    read, recheck = asyncio.Event(), Recheck.run

    async def slow(*given):
        await read.wait()
        return await recheck(*given)

    monkeypatch.setattr(Recheck, "run", slow)
    allergy = await thread.say("She is allergic to penicillin")
    await thread.say("Potassium 7.4 mmol/L")
    await until(lambda: "🚨" in thread.text)
    assert "New facts conflict" not in thread.text

    await ward.stop()
    read.set()
    await ward.start()
    await until(lambda: "New facts conflict" in thread.reply.text)
    await thread.delete(allergy)
    await thread.settle()
    assert "New facts conflict" not in thread.reply.text


async def test_identifiers_reach_no_model_lesson_digest_audit_or_log(ward, caplog):
    caplog.set_level(logging.DEBUG, "mdt")
    thread = await ward.open_case(NAMED, files={"Quarrington.txt": b"Re: Wilhelmina Quarrington"})
    await thread.say("@MDT ask the pharmacist if Quarrington can go home")
    await thread.settle()
    await thread.press("Vote", position="My own position", why="Wilhelmina has asthma")
    await thread.settle()
    await thread.press("❌ Incorrect", answer="Asthma", why="Mrs Quarrington's spirometry")
    await thread.settle()

    digest = (await ward.chat.command(DR_OKAFOR, WARD, "digest")).text
    [lesson] = await ward.app.lessons.latest(None, 5)
    trail = str(await ward.app.audit.latest(None, 1000))
    elsewhere = "\n".join([*ward.model.prompts(), digest, str(lesson), thread.status.text])
    for identifier in ("Wilhelmina", "Quarrington", "44719023", "900314"):
        assert identifier in thread.posts[0].text
        assert identifier not in elsewhere
    for words in ("Quarrington", "cough", "Pneumonia", "Asthma"):
        assert words not in trail + caplog.text
    assert "'model': 'scripted'" in trail and DR_OKAFOR.id in trail


def files_holding(folder, *words):
    files = (file for file in folder.rglob("*") if file.is_file())
    return [
        file.name for file in files if any(word.encode() in file.read_bytes() for word in words)
    ]


@pytest.mark.downloads
async def test_erasure_leaves_no_byte_of_a_case_or_its_lesson(ward):
    scope = f"{ward.chat.name}:{WARD}"
    await ward.app.lessons.add(
        Lesson(
            id=f"old{n}", scope=scope, learned=now(), question=f"Rash {n}", answer="-", takeaway="-"
        )
        for n in range(60)
    )
    ward.model.script["Reflection"] = {"error_reflection": "Ask about xylophones."}
    thread = await ward.open_case(f"{NAMED} She tames wombats.", title="The wombats case")
    await thread.press("❌ Incorrect", answer="Psittacosis")
    await thread.settle()
    await ward.app.memory.sync()
    secrets = "Quarrington", "wombats", "xylophones", "Psittacosis"
    assert any(name.endswith(".lance") for name in files_holding(ward.folder, *secrets))

    refused = await ward.chat.command(DR_OKAFOR, WARD, f"erase {thread.number}")
    assert "administrator" in refused.text
    form = await ward.chat.command(ADMIN, WARD, f"erase {thread.number}")
    done = await ward.chat.submit(ADMIN, form, {"number": str(thread.number)})
    await thread.settle()
    await thread.say("A late word on the wombats")
    await thread.settle()

    assert "people's own messages" in done.text
    assert files_holding(ward.folder, *secrets) == []
    assert {post.text for post in thread.posts + ward.chat.posts(WARD)} <= {"Removed."}
    assert len(await ward.app.lessons.latest(None, 100)) == 60


async def test_a_retention_period_erases_old_cases_and_no_others(ward, monkeypatch):
    await ward.start(retention_days=30)
    await ward.open_case("She tames wombats and has a cough.")
    await expire(ward.app)
    assert files_holding(ward.folder, "wombats")

    monkeypatch.setattr("mdt.app.jobs.now", lambda: now() + timedelta(days=31))
    monkeypatch.setattr("mdt.app.retention.PROBATION", 0)
    await expire(ward.app)
    await ward.settle()
    assert files_holding(ward.folder, "wombats") == []


async def test_expired_threads_are_cleared_one_at_a_time_after_one_purge(slack, monkeypatch):
    await slack.start(retention_days=30)
    threads = [await slack.open_case() for _ in range(3)]
    monkeypatch.setattr(slack.app.memory, "purge", purge := AsyncMock())
    monkeypatch.setattr("mdt.app.jobs.now", lambda: now() + timedelta(days=31))
    monkeypatch.setattr("mdt.app.retention.PROBATION", 0)
    slack.chat.api.fault = lambda *_: 500
    await expire(slack.app)

    assert purge.await_count == 1
    assert await slack.app.index.to_show(["slack"]) == {3: 0}
    slack.chat.api.fault = lambda *_: None
    await until(lambda: not slack.chat.posts(WARD))
    assert {post.text for thread in threads for post in thread.posts} <= {"Removed."}


async def test_data_files_are_readable_by_their_owner_alone(mdt, tmp_path):
    await mdt("consult", "-", stdin=PNEUMONIA)
    await mdt("cases", "outcome", 1, "--correct")
    await mdt("lessons", "reindex")

    paths = [tmp_path / "data", *(tmp_path / "data").rglob("*")]
    assert len(paths) > 5
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


async def test_a_pause_holds_cases_until_it_is_lifted(ward):
    await ward.chat.command(ADMIN, WARD, "pause")
    thread = await ward.open_case()
    assert "paused the team" in thread.status.text
    assert not ward.model.requests

    await ward.chat.command(ADMIN, WARD, "resume")
    assert await until(lambda: thread.replies)


@pytest.mark.parametrize(
    ("limit", "message"),
    [("case_calls", "that one case may"), ("case_tokens", "that one case may"),
     ("day_calls", "today's"), ("day_tokens", "today's")],
)  # fmt: skip
async def test_a_limit_holds_a_case_and_says_why(ward, limit, message):
    await ward.open_case()
    await ward.start(limits={limit: 2})
    thread = await ward.open_case()

    assert message in thread.status.text
    assert not thread.replies


async def test_the_reviewers_own_answer_is_not_credited_to_the_panel(slack):
    slack.model.script["Review"] = {"verdict": "amend", "recommendation": "Pulmonary embolism"}
    thread = await slack.open_case()

    assert thread.label.startswith("Agreed, and amended by the safety review")
    assert "The recommendation above is the reviewer's" in thread.reply.text


@pytest.mark.parametrize("options", ["", OPTIONS])
async def test_an_amended_answer_to_a_question_loses_what_was_rejected(slack, options):
    thread = await slack.open_case(options=options)
    slack.model.script["Answer"] = {"answer": "Send him home."}
    slack.model.script["Review"] = {"verdict": "amend", "plan": "Admit him."}
    await thread.say("@MDT can he go home?")
    await thread.settle()

    assert "- recommendation:" in slack.model.prompts("Review")[-1]
    assert "Admit him." in thread.posts[-1].text
    assert "Send him home" not in thread.text
