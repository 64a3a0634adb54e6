"""A ward that holds meetings, with a clock that the test moves."""

import asyncio
import re
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from io import BytesIO

from docx import Document

from mdt.app.jobs import sweep
from tests.standins.chat import DR_LIND, DR_OKAFOR, WARD
from tests.standins.model import steps
from tests.ward import Thread

HOUR, DAY, WEEK = timedelta(hours=1), timedelta(days=1), timedelta(weeks=1)
THURSDAY = datetime.now(UTC).replace(hour=14, minute=0, second=0, microsecond=0) + 5 * DAY
THURSDAY += (3 - THURSDAY.weekday()) % 7 * DAY
CUT_OFF = THURSDAY - DAY
MONDAY = THURSDAY.replace(hour=8) + 4 * DAY
BUSY = {"person_actions_per_minute": 1000, "person_cases_per_hour": 1000}

FOUND = {
    "history": "cough for three months",
    "radiology": "CT shows a 3 cm mass in the right upper lobe",
    "pathology": "sodium 138",
    "other illnesses": "no other illnesses",
    "psychosocial matters": "lives with a partner",
    "patient's views": "wants an operation",
    "stage": "T2a N0 M0",
    "performance status": "ECOG 1",
    "markers": "EGFR wild type",
}
HISTOLOGY = "The biopsy shows adenocarcinoma"
AWAITED = "biopsy result is awaited"
WITHOUT_HISTOLOGY = f"A 67-year-old: {'; '.join(FOUND.values())}."
COMPLETE = f"{WITHOUT_HISTOLOGY} {HISTOLOGY}."
PLAN = steps(test="Book lung function tests.", refer="Refer to thoracic surgery.")
ACTION = {"owner-2": DR_OKAFOR.id, "due-2": f"{MONDAY:%Y-%m-%d}"}


def reading(asked):
    """A model that quotes what the case holds."""
    quotes = [(item, quote, "met") for item, quote in FOUND.items()]
    quotes += ("histology", HISTOLOGY, "met"), ("histology", AWAITED, "pending")
    return {
        "items": [
            {"item": item, "quote": quote, "status": status}
            for item, quote, status in quotes
            if quote in asked.prompt and f"- {item}" in asked.prompt
        ]
    }


def words_of(file):
    return "\n".join(paragraph.text for paragraph in Document(BytesIO(file)).paragraphs)


class Room:
    def __init__(self, ward):
        self.ward, self.chat = ward, ward.chat
        ward.model.script |= {"Readiness": reading, "Decision": {"plan": PLAN}}

    async def ask_for_a_meeting(self, at=THURSDAY, channel=WARD, **values):
        form = await self.chat.command(DR_LIND, channel, "meeting new")
        usual = {"name": "Lung MDT", "quorum": "Oncology, Radiology", "checklist": "cancer"}
        when = {"day": f"{at:%Y-%m-%d}", "time": f"{at:%H:%M}"}
        return await self.chat.submit(DR_LIND, form, usual | when | values)

    async def make(self, channel=WARD, **values):
        assert not (await self.ask_for_a_meeting(channel=channel, **values)).errors
        await self.settle()
        return self.meetings(channel)[-1]

    def meetings(self, channel=WARD):
        found = ((p, re.search(r"^Meeting (\d+)", p.text, re.M)) for p in self.chat.posts(channel))
        return [Thread(self.ward, channel, post.id, int(n[1])) for post, n in found if n]

    async def refer(self, meeting, background=COMPLETE, by=DR_OKAFOR, **form):
        """Opens a case and lists it."""
        case = await self.ward.open_case(background, by=by, **form)
        assert not (await meeting.press("Add cases", cases=str(case.number))).errors
        await self.settle()
        return case

    async def submit(self, thread, label, by=DR_LIND, **values):
        """Presses a button, and submits its form with these values or none."""
        shown = await self.chat.submit(by, await thread.press(label, by), values)
        await self.settle()
        return shown

    async def more(self, meeting, label, by=DR_LIND, **values):
        """Presses one of the buttons behind More, and submits its form."""
        form = await self.chat.press(by, await meeting.press("More…", by), label)
        shown = await self.chat.submit(by, form, values)
        await self.settle()
        return shown

    async def clock(self, moment):
        """The minute's tick, at this time."""
        await self.ward.app.meetings.run_due(moment)
        await self.settle()

    async def killed_tick(self, moment):
        """The tick, which dies after its first commit. Returns whether it had nothing to commit.

        The bot is then stopped with whatever it was posting, and started again.
        """
        database, audit = self.ward.app.database, self.ward.app.audit
        write, before = database.write, await audit.last_id()

        @asynccontextmanager
        async def dying(*arguments, **options):
            async with write(*arguments, **options) as sql:
                yield sql
            if asyncio.current_task() is tick and await audit.last_id() > before:
                raise asyncio.CancelledError

        database.write = dying
        tick = asyncio.create_task(self.ward.app.meetings.run_due(moment))
        await asyncio.wait([tick])
        if tick.cancelled():
            await self.ward.start()
            return False
        tick.result()
        return True

    async def settle(self):
        app = self.ward.app
        await self.ward.settle()
        await app.meetings.run_due(datetime.now(UTC))
        await self.ward.settle()
        await sweep(app)
        await self.ward.settle()

    async def file(self, meeting, label):
        """The words of the Word file that a button gives."""
        await meeting.press(label)
        await self.settle()
        return words_of([post.file for post in meeting.posts if post.file][-1])


def listed(meeting):
    """The cases on a meeting's card, in order."""
    return [int(number) for number in re.findall(r"\d+\. Case (\d+)", meeting.status.text)]


def saying(thread, words):
    return [post for post in thread.posts if words in post.text]


def refusal(shown):
    """What a person is told, in a form or beside it."""
    return " ".join(shown.errors.values()) or shown.text
