"""How soon replies show in one busy channel, and how many posts come before a reply.

    python -m benchmarks.speed.channel

The Slack stand-in enforces Slack's rates: a post a second in a channel and 50 edits a minute in
the workspace, each with a burst of five, and triggers that live 3 s. Twenty cases of five seats are
opened at once, the last of them an emergency. A model call takes 2.5 s, so a case takes about ten.
Posts before a reply are counted in a quiet channel, where none is folded.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.depth import late_agreement, prepare
from mdt.bot.outbox import NOT_YET_POSTED
from tests.standins.block_kit import values, words
from tests.standins.chat import WARD
from tests.standins.loopback import free_port
from tests.standins.model import ModelStandIn
from tests.standins.slack_chat import SlackChat
from tests.ward import OPTIONS, PNEUMONIA, Ward

CASES, CALL = 20, 2.5
EMERGENCY = "Now BP 70/40 and unresponsive."


@asynccontextmanager
async def open_ward(pace: float) -> AsyncIterator[Ward]:
    with TemporaryDirectory() as folder:
        async with ModelStandIn().serving() as model, SlackChat(free_port()).serving() as chat:
            ward = Ward(chat, model, Path(folder))
            limits = {"person_cases_per_hour": CASES + 1}
            await ward.start(pace, limits=limits, models={"default": {"concurrency": 200}})
            try:
                yield ward
            finally:
                await ward.stop()


async def first_seen(ward: Ward) -> dict[str, dict[int, float]]:
    """Watches the channel until every card links to its reply. Returns when each case showed what.

    A card has "told" once it gives the result, and "claimed" once it no longer says that the reply
    is waiting to be posted.
    """
    seen: dict[str, dict[int, float]] = {
        what: {} for what in ("card", "reply", "told", "claimed", "linked")
    }
    async with asyncio.timeout(600):
        while len(seen["linked"]) < CASES or len(seen["reply"]) < CASES:
            for message in ward.chat.api.messages[WARD].values():
                number, _, key = message["began_as"].partition("-")
                shown = {"reply": key == "reply-1"}
                if key == "status":
                    text = words(message["blocks"])
                    shown["card"], shown["told"] = True, "Recommendation" in text
                    shown["claimed"] = shown["told"] and NOT_YET_POSTED not in text
                    shown["linked"] = bool(values(message["blocks"], "link", "url"))
                for what in filter(shown.get, shown):
                    seen[what].setdefault(int(number), time.monotonic())
            await asyncio.sleep(0.2)
    return seen


async def busy_channel() -> list[tuple[str, str, str]]:
    async with open_ward(pace=1) as ward:
        api, model = ward.chat.api, ward.model
        api.posts_per_second, api.updates_per_second, api.trigger_seconds = 1, 50 / 60, 3
        prepare(model, {})
        model.delay, began, processor = CALL, time.monotonic(), time.process_time()
        watching = asyncio.create_task(first_seen(ward))
        for number in range(1, CASES + 1):
            extra = EMERGENCY if number == CASES else ""
            assert not (await ward.submit_case(f"{PNEUMONIA} Visit {number}. {extra}")).errors
        seen = await watching
        async with asyncio.timeout(600):
            await ward.app.showing.rest()
        complete, offset = time.monotonic() - began, time.monotonic() - time.time()
        released = {}
        for number in seen["reply"]:
            log = (await ward.app.log.load(number)).log
            released[number] = offset + max(x.at for x in log if x.kind == "released").timestamp()

    reviewed = {
        number: max(a.ended for a in model.asked("Review") if f"Visit {number}." in a.prompt)
        for number in seen["reply"]
    }

    def longest(later: dict[int, float], earlier: dict[int, float]) -> str:
        return f"{max(0, *(later[number] - earlier[number] for number in later)):.0f} s"

    return [
        ("The first reply is stored", f"{min(released.values()) - began:.0f} s", ""),
        ("The last reply is stored", f"{max(released.values()) - began:.0f} s", ""),
        ("The last card shows", f"{max(seen['card'].values()) - began:.0f} s", ""),
        ("The first reply shows", f"{min(seen['reply'].values()) - began:.0f} s", "30 s"),
        ("The last reply shows", f"{max(seen['reply'].values()) - began:.0f} s", "90 s"),
        (
            "The emergency's reply, after its review",
            f"{seen['reply'][CASES] - reviewed[CASES]:.1f} s",
            "15 s",
        ),
        (
            "A card gives the result after it is stored, at most",
            longest(seen["told"], released),
            "",
        ),
        ("A card links to its reply after it, at most", longest(seen["linked"], seen["reply"]), ""),
        ("A card claims a reply before it, at most", longest(seen["reply"], seen["claimed"]), ""),
        ("Every thread is complete", f"{complete:.0f} s", ""),
        ("Processor time, with the stand-ins'", f"{time.process_time() - processor:.0f} s", ""),
        ("Messages posted", str(len(api.messages[WARD])), ""),
        ("Calls answered with 429", str(api.throttled), ""),
    ]


async def posts_before_the_reply(protocol: str, script: dict[str, object]) -> str:
    async with open_ward(pace=500) as ward:
        prepare(ward.model, script)
        thread = await ward.open_case(options=OPTIONS, protocol=protocol)
        return str(thread.posts.index(thread.reply))


async def main() -> None:
    rounds = await posts_before_the_reply("mdt", {"Opinion": late_agreement})
    rows = [
        ("Posts before the reply: three rounds of five seats", rounds, "14"),
        ("Posts before the reply: a report", await posts_before_the_reply("report", {}), "12"),
        *await busy_channel(),
    ]
    print("| | Measured | Aim |\n|---|---|---|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    asyncio.run(main())
