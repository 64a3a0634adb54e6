"""How long a case takes when the model's time goes on writing, beside one call at a time.

    python -m benchmarks.speed.paced

A call takes 0.5 s, and writes 300 characters a second: 350 for triage, 690 for an opinion, 290 for
a review, and 230 for each prose field of anything else, up to 1,380. A list that holds prose counts
as one field. The case and the lessons are those of `benchmarks.speed.depth`, with the case also put
as an open question. Times run from the first request to the last reply. A token is 3 characters.
"""

import asyncio
import tempfile
from pathlib import Path

from benchmarks.speed.depth import CALL, CASE, FIELD, Talkative, late_agreement, lessons, prepare
from mdt.app.consulting import start
from mdt.app.wiring import open_app
from mdt.settings import Settings

CHARACTERS_A_SECOND, LONGEST = 300, 1380
WRITTEN = {"Triage": 350, "Opinion": 690, "Review": 290}
OPEN = CASE.partition("\nA. ")[0]
THREE_ROUNDS = {"Opinion": late_agreement}
# Name, case, script, whether lessons are stored, our target, and the time of MDTeamGPT's own code.
SCENARIOS = [
    ("Agreement in round 1", CASE, {}, False, 9.8, 22.6),
    ("The same, with lessons to check", CASE, {}, True, 9.8, 22.6),
    ("Three rounds, with lessons", CASE, THREE_ROUNDS, True, 23, 64.2),
    ("An open question: round 1", OPEN, {}, False, 9.8, 22.6),
    ("An open question: three rounds, with lessons", OPEN, THREE_ROUNDS, True, 23, 64.2),
]


def holds_prose(node):
    if "enum" in node:
        return False
    inner = [*node.get("properties", {}).values(), *node.get("anyOf", ())]
    inner += [node["items"]] if "items" in node else []
    return node.get("type") == "string" or any(map(holds_prose, inner))


def written(asked):
    fields = asked.shape["schema"]["properties"].values()
    return WRITTEN.get(asked.task) or min(FIELD * sum(map(holds_prose, fields)), LONGEST)


class Paced(Talkative):
    def seconds(self, asked):
        return CALL + written(asked) / CHARACTERS_A_SECOND


async def measure(case, script, taught, concurrency):
    """Seconds, calls, tokens read and tokens written."""
    with tempfile.TemporaryDirectory() as folder:
        async with Talkative().serving() as quick, Paced().serving() as model:
            for endpoint in (quick, model):  # The first warms up, as in a bot that has run before.
                site = Settings(
                    model="scripted",
                    openai_base_url=endpoint.url,
                    data_dir=Path(folder),
                    models={"default": {"concurrency": concurrency}},
                )
                async with open_app(site) as app:
                    await app.lessons.add(lessons() if taught else [])
                    await app.memory.sync()
                    prepare(endpoint, script)
                    opened = await start(app, case)
                    await app.advancing.rest(opened.id)
                    assert (await app.log.load(opened.id)).status == "agreed"
    asked = model.requests
    read = sum(len(message["content"]) for one in asked for message in one.body["messages"])
    seconds = max(one.ended or 0 for one in asked) - asked[0].started
    return seconds, len(asked), read // 3, sum(map(written, asked)) // 3


async def main():
    print("| | Seconds (target) | Peer | One at a time | Calls | Tokens read | Tokens written |")
    print("|---" * 7 + "|")
    for name, case, script, taught, target, peer in SCENARIOS:
        seconds, calls, read, wrote = await measure(case, script, taught, 64)
        serial, *_ = await measure(case, script, taught, 1)
        print(
            f"| {name} | {seconds:.1f} ({target}) | {peer}, {peer / seconds:.1f}× "
            f"| {serial:.1f}, {serial / seconds:.1f}× | {calls} | {read:,} | {wrote:,} |",
            flush=True,
        )


if __name__ == "__main__":
    asyncio.run(main())
