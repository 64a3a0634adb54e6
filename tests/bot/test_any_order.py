"""Seeded walks: whatever people do, and whatever the model says, a case comes to rest."""

import itertools
import json
import logging
import random
import re
import shutil

import pytest

from tests.standins.chat import DR_LIND, DR_OKAFOR
from tests.standins.model import completion, error
from tests.ward import OPTIONS

WORDS = [
    "Pneumonia", "pneumonia.", "Embolism", "Give amoxicillin 500 mg", "CBC", "Any travel?", "",
    " ", "<!channel> *x* ~1~", "x" * 3500, "é😀\n\n- a", "See [S9].", "\0", "\ud83d",
]  # fmt: skip
SAYINGS = [
    "Potassium 4.2", "Allergic to penicillin", "BP 70/40", "@MDT stop", "@MDT reconsider",
    "@MDT add cardiology", "@MDT why?", "@MDT Mrs Ann Whitfield is on warfarin", "thanks",
    "Different patient: a knee",
]  # fmt: skip
PROTOCOLS = "mdt", "report", "workup", "workup/ensemble"


def anything(dice, node):
    if "anyOf" in node:
        return None
    if "enum" in node:
        return dice.choice(node["enum"][:1] + node["enum"])
    match node["type"]:
        case "object":
            return {name: anything(dice, field) for name, field in node["properties"].items()}
        case "array":
            return [anything(dice, node["items"]) for _ in range(dice.choice([0, 1, 2, 3, 6]))]
        case "integer":
            return dice.choice([0, 50, 95])
    return dice.choice(WORDS)


def unruly(dice):
    def reply(asked):
        if (roll := dice.random()) < 0.4:
            said = json.dumps(anything(dice, asked.shape["schema"]))
            return error(400) if roll < 0.04 else completion(said)
        return {}

    return reply


async def press_anything(ward, thread, dice, by):
    buttons = {label: post for post in [thread.status, *thread.posts] for label in post.buttons}
    label = dice.choice(sorted(buttons))
    form = await ward.chat.press(by, buttons[label], label)
    if form.fields:
        inputs = {b["block_id"]: b["element"] for b in form.view["blocks"] if "element" in b}
        typed = [{"value": text} for text in ("", "B", "He is allergic to penicillin")]
        values = {name: dice.choice(box.get("options", typed)) for name, box in inputs.items()}
        await ward.chat.submit(by, form, {name: one["value"] for name, one in values.items()})


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.downloads
async def test_a_case_comes_to_rest_with_at_most_one_reply_standing(slack, seed, caplog):
    dice = random.Random(seed)
    slack.model.script["*"] = unruly(random.Random(seed))
    case = {"protocol": PROTOCOLS[seed % 4], "options": OPTIONS * (seed > 3)}
    thread = await slack.open_case(settle=False, **case)
    sent = []
    for step in range(25):
        by, roll = dice.choice([DR_OKAFOR, DR_LIND]), dice.random()
        if roll < 0.3 or not sent:
            sent.append(await thread.say(dice.choice(SAYINGS), by))
        elif roll < 0.4:
            await thread.edit(dice.choice(sent), f"Potassium 5.{step}")
        elif roll < 0.5:
            await thread.delete(sent.pop())
        elif roll < 0.6 and thread.replies:
            await thread.react(dice.choice("✅❌"), by, dice.random() < 0.7)
        else:
            await press_anything(slack, thread, dice, by)
        if dice.random() < 0.4:
            await thread.settle()
    await thread.settle()

    assert "⏳" not in thread.status.text
    assert sum("Superseded" not in reply.text for reply in thread.replies) <= 1
    assert "Whitfield" not in "".join(slack.model.prompts())
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


class Walk:
    """Clinicians on one case, who keep note of what they saw, signed and sent."""

    def __init__(self, ward, thread, dice, backups):
        self.ward, self.thread, self.dice, self.backup = ward, thread, dice, backups
        self.sent, self.forms, self.seen_when_signing = {}, [], set()

    async def case(self):
        return await self.ward.app.log.load(self.thread.number)

    async def say(self, text, **more):
        by = self.dice.choice([DR_OKAFOR, DR_LIND])
        self.sent[await self.thread.say(text, by, **more)] = text.removeprefix("@MDT ")

    async def press(self, label, **values):
        """Presses any such button, however old its post."""
        posts = [post for post in [self.thread.status, *self.thread.posts] if label in post.buttons]
        if posts:
            post = self.dice.choice(posts)
            return post, await self.ward.chat.press(DR_OKAFOR, post, label)
        return None, None

    # What must destroy nothing

    async def small_talk(self):
        await self.say(self.dice.choice(["@MDT thanks", "got it", "@MDT all good", "👍"]))

    async def fact(self):
        await self.say(self.dice.choice(["CRP 80", "@MDT eGFR 60", "@MDT add chemotherapy"]))

    async def file(self):
        await self.say("Bloods", files={"labs.txt": b"Sodium 139"})

    async def late_delivery(self):
        self.ward.chat.online = False
        await self.say("Albumin 38")
        self.ward.chat.online = True
        await self.ward.start()

    async def typo(self):
        if facts := [id for id, text in self.sent.items() if text.startswith("CRP")]:
            id = self.dice.choice(facts)
            self.sent[id] = f"CRP {self.dice.randrange(100, 200)}"
            await self.thread.edit(id, self.sent[id])

    async def thumbs_up(self):
        if self.thread.replies:
            await self.ward.chat.react(DR_LIND, self.dice.choice(self.thread.replies), "+1", True)

    async def open_form(self):
        post, form = await self.press("Sign")
        if form and form.fields:
            self.forms.append((re.search(r"text \d+", post.text)[0], form))

    async def submit_form(self):
        if self.forms:
            seen, form = self.forms.pop(self.dice.randrange(len(self.forms)))
            before = len((await self.case()).signatures)
            await self.ward.chat.submit(DR_OKAFOR, form, {"decision": "Accept", "unseen": "yes"})
            if len((case := await self.case()).signatures) > before:
                assert case.reply.cautions == seen
                self.seen_when_signing.add(seen)

    async def sign(self):
        await self.thread.settle()
        await self.open_form()
        await self.submit_form()

    async def teach(self):
        for label in ("✅ Correct", "A result"):
            await self.press(label)
            await self.thread.settle()

    # What may

    async def reconsider(self):
        await self.thread.say("@MDT reconsider")

    async def retract(self):
        await self.press("Retract")

    async def back_up_or_restore(self):
        await self.ward.stop()
        if self.backup.exists():
            shutil.rmtree(self.ward.folder)
            shutil.move(self.backup, self.ward.folder)
        else:
            shutil.copytree(self.ward.folder, self.backup)
        await self.ward.start()


@pytest.mark.parametrize("seed", range(4))
async def test_nothing_casual_undoes_a_signature_or_a_lesson_or_is_lost(slack, seed, tmp_path):
    dice, numbers = random.Random(seed), itertools.count()
    slack.model.script["Review"] = lambda _: {"cautions": f"text {next(numbers)}"}
    walk = Walk(slack, await slack.open_case(), dice, tmp_path / "backup")
    casual = [walk.small_talk, walk.fact, walk.file, walk.late_delivery, walk.typo]
    casual += [walk.thumbs_up, walk.open_form, walk.submit_form, walk.sign, walk.teach]
    deliberate = [walk.reconsider, walk.reconsider, walk.retract, walk.back_up_or_restore]

    for act in [walk.sign, walk.teach, *dice.choices(casual + deliberate * 2, k=22)]:
        await slack.app.advancing.rest()  # Posts may lag behind.
        slack.app.channels["slack"].pace = dice.choice([20, 500])
        before, lessons = await walk.case(), await slack.app.lessons.latest(None, 5)
        await act()
        if act in casual and before.current_reply:
            await slack.app.advancing.rest()
            after = await walk.case()
            assert after.reply_in_force == before.reply_in_force
            assert after.signature == before.signature or not before.signature
            assert len(await slack.app.lessons.latest(None, 5)) >= len(lessons)
    await walk.thread.settle()

    case = await walk.case()
    assert walk.seen_when_signing
    assert {id: case.posted()[id].text.raw for id in walk.sent} == walk.sent
