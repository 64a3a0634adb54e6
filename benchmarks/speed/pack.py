"""A meeting's pack, for a usual list of prepared cases and for the longest.

    python -m benchmarks.speed.pack [FOLDER]

Each case has a record of 20,000 characters, a checked checklist and the panel's reply. "Command"
is `mdt meetings pack` in a new process, which reads every record for its drugs. "In the bot" is a
process that has read them before. Each is the median of five runs. Given a folder, it leaves the
packs there.
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.speed.actions import notes, timed
from tests.meetings.room import BUSY, COMPLETE, Room
from tests.standins.loopback import free_port
from tests.standins.model import ModelStandIn
from tests.standins.slack_chat import SlackChat
from tests.ward import Ward

SIZES = 26, 100


async def by_command(ward, file):
    site = {"MDT_DATA_DIR": str(ward.folder), "MDT_MODEL": "scripted"}
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "mdt", "meetings", "pack", "1", "-o", file),
        env=os.environ | site | {"OPENAI_BASE_URL": ward.model.url},
        stdout=asyncio.subprocess.DEVNULL,
    )
    assert await process.wait() == 0


async def in_the_bot(ward):
    meetings = ward.app.meetings
    await meetings.paper(await meetings.agenda(await meetings.store.load(1)), "pack")


async def measure(ward, folder):
    room, made = Room(ward), 0
    meeting = await room.make()
    for size in SIZES:
        for _ in range(made, size):
            await ward.submit_case(COMPLETE, files={"notes.txt": notes(20_000).encode()})
            await ward.settle()
        numbers = " ".join(str(number + 1) for number in range(made, size))
        await room.submit(meeting, "Add cases", cases=numbers)
        assert f"{size} cases: {size} ready" in meeting.status.text
        made = size
        command = await timed(by_command, ward, folder / f"pack-{size}.docx")
        bot = await timed(in_the_bot, ward)
        print(f"{size} cases: command {command:.2f} s, in the bot {bot:.2f} s")


async def main(scratch):
    async with ModelStandIn().serving() as model, SlackChat(free_port()).serving() as chat:
        ward = Ward(chat, model, scratch / "data")
        await ward.start(limits=BUSY)
        try:
            await measure(ward, Path(sys.argv[1]) if sys.argv[1:] else scratch)
        finally:
            await ward.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
