"""Depth and prompt text of each protocol, beside the same engine making one call at a time.

    python -m benchmarks.speed.depth

Every call takes 0.5 s and fills each text field with 230 characters. The case has 600 characters
and five seats, every safety check is on, and 600 lessons are stored. Depth is the time from the
first request to the last reply, in calls. New characters are those of the prompts that are not in
a prefix already sent, with recalled lessons counted apart.
"""

import asyncio
import itertools
import re
import tempfile
from pathlib import Path
from statistics import median

from mdt.app.consulting import start
from mdt.app.wiring import open_app
from mdt.bot.terminal import TERMINAL
from mdt.case.lesson import Lesson
from mdt.case.values import now
from mdt.settings import Settings
from tests.standins.model import ModelStandIn

CALL, FIELD, RUNS = 0.5, 230, 3
CASE = """A 58-year-old man has had pleuritic chest pain and a dry cough for two days, ten days \
after a knee replacement. He has type 2 diabetes and hypertension and takes metformin and \
ramipril. He has no allergies and gave up smoking years ago. Temperature 37.8, pulse 98, blood \
pressure 132/80. The chest is clear and the wound is clean. The white count is 11.2 and CRP 48. \
The ECG shows sinus rhythm and the chest film a small left effusion.
What is the most likely diagnosis?
A. Pulmonary embolism
B. Hospital-acquired infection
C. Acute pericarditis
D. Postoperative collapse of a lobe"""
SEATS = "internal_medicine", "radiology", "pathology", "surgery"
PROSE = "The pain is worse on breathing in and began soon after the operation, which matters. "
COMPLAINTS = (
    "pleuritic chest pain and a cough", "a swollen ankle", "a headache", "an itchy rash",
    "vomiting", "blood in the urine", "a low mood", "blurred vision", "a tremor", "a lump",
)  # fmt: skip
SETTINGS = "after a knee replacement", "after a flight", "abroad", "in bed", "at work", "at rest"
LESSON_TEXT = re.compile(r"Lessons from other patients.*</lesson>\n", re.DOTALL)


def late_agreement(asked):
    return {"answer": "B" if asked.round < 3 and asked.seat == "Radiology" else "A"}


# Name, protocol, script, the peer's depth with our target, and the peer's new characters.
SCENARIOS = [
    ("mdt, agreement in round 1", "mdt", {}, (8.1, 4.2), 14_973),
    ("mdt, three rounds", "mdt", {"Opinion": late_agreement}, (22.2, 8.4), 33_744),
    ("report, first vote passes", "report", {}, (18.2, 7.4), None),
    (
        "workup, a turn before its gate",
        "workup",
        {"Choice": {"tests": ["D-dimer"]}},
        (7.2, 3.3),
        None,
    ),
]


class Talkative(ModelStandIn):
    def text(self, asked, name):
        """No two fields start alike, so none is mistaken for a prefix already sent."""
        return f"{len(self.requests)} {asked.seat} {name}: {PROSE * 3}"[:FIELD]


def lessons():
    presentations = itertools.product(COMPLAINTS, SETTINGS, range(30, 80, 5))
    for number, (complaint, setting, age) in enumerate(presentations):
        yield Lesson(
            id=f"lesson{number}",
            scope=str(TERMINAL),
            learned=now(),
            question=f"A {age}-year-old man has had {complaint} for two days {setting}.",
            answer="The commonest cause",
            takeaway=(PROSE * 3)[:FIELD],
        )


def new_characters(prompts):
    prefixes = {}
    new = 0
    for prompt in prompts:
        node = prefixes
        for character in prompt:
            new += character not in node
            node = node.setdefault(character, {})
    return new


def prepare(model, script):
    invited = [{"specialty": seat, "reason": "relevant"} for seat in SEATS]
    model.script = {"Triage": {"specialists": invited}, **script}
    model.requests.clear()


async def measure(app, model, protocol, script):
    """Calls, depth, new characters, and new characters of lessons."""
    prepare(model, script)
    case = await start(app, CASE, protocol=protocol)
    await app.advancing.rest(case.id)
    assert (await app.log.load(case.id)).status == "agreed"
    asked = model.requests
    if protocol == "workup":
        asked = [one for one in asked if one.task not in ("Decision", "Review")]
    prompts = [one.body["messages"][0]["content"] + one.prompt for one in asked]
    own = new_characters([LESSON_TEXT.sub("", prompt) for prompt in prompts])
    depth = (max(one.ended for one in asked) - asked[0].started) / CALL
    return len(asked), depth, own, new_characters(prompts) - own


async def run(model, folder, concurrency, runs):
    models = {"default": {"concurrency": concurrency}}
    site = Settings(model="scripted", openai_base_url=model.url, data_dir=folder, models=models)
    async with open_app(site) as app:
        await app.lessons.add(lessons())
        await measure(app, model, "mdt", {})  # As in a bot that has served a case before.
        results = []
        for _, protocol, script, *_ in SCENARIOS:
            measured = [await measure(app, model, protocol, script) for _ in range(runs)]
            results.append([median(column) for column in zip(*measured, strict=True)])
        return results


async def main():
    with tempfile.TemporaryDirectory() as folder:
        async with Talkative(CALL).serving() as model:
            ours = await run(model, Path(folder), 64, RUNS)
            serial = await run(model, Path(folder), 1, 1)
    print("| | Calls | Depth (target) | One at a time | Peer | New | Peer | Lessons |")
    print("|---" * 8 + "|")
    for (name, _, _, depths, peers), fast, slow in zip(SCENARIOS, ours, serial, strict=True):
        calls, depth, new, recalled = fast
        text = f"{new:,} | {peers:,}" if peers else f"{new:,} |"
        print(
            f"| {name} | {calls} | {depth:.2f} ({depths[1]}) | {slow[1]:.1f}, "
            f"{slow[1] / depth:.1f}× | {depths[0]} | {text} | {recalled:,} |"
        )


if __name__ == "__main__":
    asyncio.run(main())
