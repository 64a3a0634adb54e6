"""The commands and chat actions of records and meetings, on a usual input and on ten times that.

    python -m benchmarks.speed.preparation

The method is that of `benchmarks.speed.actions`.
"""

import asyncio
import tempfile
from pathlib import Path

from benchmarks.speed.actions import UNLIMITED, mdt, show, timed
from benchmarks.speed.brief import note
from tests.meetings.room import COMPLETE, THURSDAY, Room
from tests.standins.chat import DR_LIND, WARD
from tests.standins.fhir import NUMBER, FhirStandIn, result, small_record
from tests.standins.loopback import free_port
from tests.standins.model import ModelStandIn, every_sentence
from tests.standins.slack_chat import SlackChat
from tests.ward import PNEUMONIA, Ward


async def pressed(thread, label, **values):
    assert not (await thread.press(label, **values)).errors
    await thread.settle()


async def with_a_brief(ward, records):
    files = {f"note {n}.txt": note(n).encode() for n in range(records)}
    thread = await ward.open_case(files=files)
    times = {
        label: await timed(pressed, thread, label)
        for label in ("Timeline and sources", "What the panel saw", "Record (Word)")
    }
    command = await timed(mdt, ward.folder, "cases", "timeline", str(thread.number))
    return times | {"`mdt cases timeline`": command}


async def from_the_record_system(ward, results):
    async with FhirStandIn(page=200).serving() as fhir:
        days = (f"{2020 + n % 6}-{1 + n % 12:02}-{1 + n % 28:02}" for n in range(results))
        fhir.resources = [*small_record(), *(result(f"r{n}", n, d) for n, d in enumerate(days))]
        await ward.start(**fhir.settings, fhir_channels=[f"slack:{WARD}"], fhir_filing=True)
        threads = []

        async def open_case():
            threads.append(await ward.open_case(patient=NUMBER))

        return {
            "Looking a patient up": await timed(
                lambda: ward.submit_case(PNEUMONIA, patient=NUMBER)
            ),
            "A case from a record number": await timed(open_case),
            "Refresh": await timed(pressed, threads[0], "Refresh"),
            "Signing and filing": await timed(
                lambda: pressed(threads.pop(), "Sign", decision="Accept")
            ),
        }


async def in_a_meeting(ward, cases):
    room = Room(ward)
    meeting = await room.make()
    numbers = [str((await ward.open_case(COMPLETE)).number) for _ in range(cases)]
    times = {
        "Add cases": await timed(
            lambda: pressed(meeting, "Add cases", cases=" ".join(numbers)), runs=1
        )
    }
    await room.clock(THURSDAY)
    times["I'm here"] = await timed(lambda: pressed(meeting, "I'm here", specialty="Oncology"))
    times["Decide next"] = await timed(lambda: pressed(meeting, "Decide next", decision="Accept"))
    for words in ("meeting", "actions"):
        times[f"`/mdt {words}`"] = await timed(ward.chat.command, DR_LIND, WARD, words)
    times["End the meeting"] = await timed(room.more, meeting, "End the meeting", runs=1)
    for words in ("list", "show 1", "minutes 1", "actions"):
        command = await timed(mdt, ward.folder, "meetings", *words.split())
        times[f"`mdt meetings {words}`"] = command
    return times


async def measured(story, size):
    with tempfile.TemporaryDirectory() as folder:
        async with ModelStandIn().serving() as model, SlackChat(free_port()).serving() as chat:
            model.script["Abstract"] = every_sentence
            ward = Ward(chat, model, Path(folder))
            await ward.start(limits=UNLIMITED)
            try:
                return await story(ward, size)
            finally:
                await ward.stop()


async def main():
    print("| | Sizes | Usual, ms | Large, ms | Ratio |\n" + "|---" * 5 + "|")
    for story, size, unit in (
        (with_a_brief, 5, "records"),
        (from_the_record_system, 300, "results"),
        (in_a_meeting, 10, "cases"),
    ):
        usual, large = await measured(story, size), await measured(story, 10 * size)
        for name in usual:
            show(name, f"{size}, {10 * size:,} {unit}", usual[name], large[name])


if __name__ == "__main__":
    asyncio.run(main())
