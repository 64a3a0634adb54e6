"""What clinicians set out to do, and see through whatever happens to the bot."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from benchmarks.faults.clinician import Clinician, Thread, accepted
from benchmarks.faults.world import ALLERGY, Chat, FaultyFhir
from tests.meetings import room
from tests.standins.chat import Post

PROTOCOLS = ("mdt", "report", "workup")
NEXT_YEAR = f"{room.THURSDAY + 52 * room.WEEK:%F}"
RELEASE = {"hold-1": "release", "reason": "Passed a challenge today"}
FILED, FILE_AGAIN = "is filed in the record system", "File it again"
WHY_DEFERRED = "The biopsy is not reported."

Hold = Literal["kept", "released"]


@dataclass(frozen=True)
class Plot:
    emergency: bool = False
    file: bool = False
    hold: Hold | None = None
    erased: bool = False
    filed: bool = False
    """It is opened from a record number, and its signed record is filed."""


PLOTS = (
    Plot(hold="kept", filed=True),
    Plot(emergency=True),
    Plot(file=True),
    Plot(hold="released", filed=True),
    Plot(file=True, erased=True),
    Plot(emergency=True, hold="kept"),
    Plot(filed=True),
)
"""Seven, so that each meets both platforms and all three protocols in turn."""


class CaseStory(Clinician):
    """One case, from its form to a signature, a lesson and the Word record."""

    def __init__(self, chat: Chat, number: int, fhir: FaultyFhir) -> None:
        super().__init__(chat, number)
        self.fhir, self.patient = fhir, str(7_000_000 + number)
        self.number, self.protocol, self.plot = number, PROTOCOLS[number % 3], PLOTS[number % 7]
        self.name = f"{chat.name} case {number} ({self.protocol}, {self.plot})"
        self.facts = [f"cases in {chat.name}", f"{self.protocol} cases"]
        self.facts += [f"holds {self.plot.hold}"] if self.plot.hold else []
        self.facts += ["records filed"] if self.plot.filed else []

    async def tell(self) -> None:
        case = self.case = await self._open()
        await self.say(case, "Non-smoker, and no recent travel.")
        if self.protocol == "workup":
            await self.post_with(case, "Not available", "Sign")
            await self.say(case, "The film shows consolidation.")
        signature = {"decision": "Accept", "unseen": "yes"}
        signature |= RELEASE if self.plot.hold == "released" else {}
        while (await self.submit(await self.form(case, "Sign"), signature)).errors:
            pass  # A reply came in while the form was open.
        if self.plot.filed:
            await self._see_it_filed()
        if self.plot.hold:
            form = await self.form(case, "Actions")
            accepted(await self.submit(form, _every_step(form.fields, self.user.id, NEXT_YEAR)))
            await self.press(case, "✅ Correct")
            await self.press(case, "A result")
        else:
            await self.fill(case, "❌ Incorrect", answer="Tuberculosis")
        await self.post_with(case, "Retract")
        self.record = room.words_of(await self.download(case, "Record (Word)"))
        if self.plot.erased:
            form = await self.command(f"erase {case.number}")
            accepted(await self.submit(form, {"number": str(case.number)}))
        self.doing = "done"

    async def _open(self) -> Thread:
        background = [f"An adult has had a cough for {self.number + 2} days. Seen twice."]
        if self.plot.emergency:
            background.append("BP 70/40, unresponsive.")
        if self.plot.hold:
            background += ALLERGY, "There is consolidation."  # So a workup reaches an answer.
        file = f"Sputum green for {self.number + 2} days.".encode() if self.plot.file else None
        values = {"background": " ".join(background), "protocol": self.protocol}
        if self.plot.filed:
            self.fhir.add_patient(self.patient)
            values["patient"] = self.patient
        return await self.open_case("Cough", file, **values)

    async def _see_it_filed(self) -> None:
        def told() -> list[Post]:
            posts = self.posts(self.case)
            return [post for post in posts if FILED in post.text or FILE_AGAIN in post.buttons]

        while not any(FILED in post.text for post in await self.wait("the filing", told)):
            await self.press(self.case, FILE_AGAIN)
            await asyncio.sleep(1)


class MeetingStory(Clinician):
    """A week's meeting, from its list to the reminders of its action.

    Two cases have a held step, of which the meeting releases one. The third lacks its histology,
    and is deferred. `clock` brings the bot's timer to a moment.
    """

    def __init__(
        self, chat: Chat, number: int, clock: Callable[[datetime], Awaitable[None]]
    ) -> None:
        super().__init__(chat, number)
        self.name, self._clock = f"{chat.name} meeting", clock
        self.facts = [f"meetings in {chat.name}"]

    async def tell(self) -> None:
        when = {"day": f"{room.THURSDAY:%F}", "time": f"{room.THURSDAY:%H:%M}"}
        plan = {"name": "Lung MDT", "quorum": "Oncology", "checklist": "cancer"} | when
        accepted(await self.submit(await self.command("meeting new"), plan))
        self.meeting = await self.thread("Meeting", "Lung MDT")
        await self._prepare()
        await self._meet()
        await self._follow_up()
        self.doing = "done"

    async def _prepare(self) -> None:
        held, lacking = f"{room.COMPLETE} {ALLERGY}", room.WITHOUT_HISTOLOGY
        self.cases = [
            await self.open_case(f"Mass {n}", background=f"{text} Scan {n} in {self.chat.name}.")
            for n, text in enumerate([held, held, lacking], 1)
        ]
        numbers = ", ".join(str(case.number) for case in self.cases)
        await self.fill(self.meeting, "Add cases", cases=numbers)
        await self.see(self.meeting, "2 ready, 1 not ready")
        await self.see(self.cases[2], "Not ready for Lung MDT")
        await self._clock(room.CUT_OFF - 23 * room.HOUR)
        await self.see(self.cases[2], "The list for Lung MDT closes")
        await self._clock(room.CUT_OFF)
        await self.see(self.meeting, "Agenda: Lung MDT")

    async def _meet(self) -> None:
        for case in self.cases:
            await self.post_with(case, "Sign")
        await self.fill(self.meeting, "I'm here", specialty="Oncology")
        form = await self.form(self.meeting, "Decide next")
        action = _every_step(form.fields, self.user.id, f"{room.MONDAY:%F}")
        accepted(await self.submit(form, action))
        await self.fill(self.meeting, "Decide next", **RELEASE)
        await self.fill(self.meeting, "Decide next", decision="Defer", note=WHY_DEFERRED)
        await self.fill(self.meeting, "End the meeting")
        await self.see(self.meeting, "Minutes: Lung MDT")

    async def _follow_up(self) -> None:
        await self._clock(room.MONDAY)
        await self.see(self.cases[0], "your action is due")
        await self._clock(room.MONDAY + room.DAY)
        await self.see(self.cases[0], "your action is overdue")
        await self.press(self.cases[0], "Done")
        await self.see(self.cases[0], "How did it turn out?")


Story = CaseStory | MeetingStory


def _every_step(fields: dict[str, str], owner: str, day: str) -> dict[str, str]:
    """Returns an owner and a day for each step of the plan that a form offers."""
    values = {"owner": owner, "due": day}
    steps = (name.partition("-") for name in fields)
    return {f"{k}-{n}": values[k] for k, _, n in steps if k in values and n.isdecimal()}
