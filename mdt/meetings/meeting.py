"""A meeting as it stands, and what falls due for it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal, assert_never
from zoneinfo import ZoneInfo

from mdt.case.values import Place
from mdt.meetings import events as m

LAST_CALL = timedelta(hours=24)
"""How long before the cut-off referrers are told again what is missing."""
ENDS_BY_ITSELF = timedelta(hours=24)
AT_ONCE = datetime.fromtimestamp(0, UTC)

Duty = Literal["moved", "cancelled", "cut-off", "agenda", "end", "repeat"]
"""The first three are what referrers are to be told of."""


@dataclass
class Meeting:
    id: int
    scheduled: m.Scheduled
    plan: m.Plan
    log: list[m.MeetingEvent]
    changed: m.Changed | None = None
    present: dict[str, m.Attended] = field(default_factory=dict)
    untold: set[Duty] = field(default_factory=set)
    """What referrers are yet to be told of."""
    agenda: m.CutOff | None = None
    over: m.Ended | m.Cancelled | None = None
    next: int | None = None

    @property
    def place(self) -> Place:
        return self.scheduled.place

    @property
    def thread(self) -> int:
        """The id under which its posts are stored, which no case has."""
        return -self.id

    @property
    def repeats(self) -> bool:
        ended_for_good = isinstance(self.over, m.Cancelled) and self.over.for_good
        return self.plan.weekly_from is not None and not ended_for_good

    @property
    def absent(self) -> list[str]:
        """The specialties of the quorum for which nobody is present."""
        here = {(attended.specialty or "").casefold() for attended in self.present.values()}
        return [specialty for specialty in self.plan.quorum if specialty.casefold() not in here]

    @property
    def duties(self) -> dict[Duty, datetime]:
        """What the bot is yet to do, each with its time. Of those due, the first is done first."""
        plan = self.plan
        due: dict[Duty, datetime] = dict.fromkeys(sorted(self.untold - {"cut-off"}), AT_ONCE)
        if not self.over:
            due["end"] = plan.starts + ENDS_BY_ITSELF
        if not (self.over or self.agenda):
            due["agenda"] = plan.cut_off
            if "cut-off" in self.untold:
                due["cut-off"] = plan.cut_off - LAST_CALL
        elif self.repeats and not self.next:
            due["repeat"] = AT_ONCE
        return due


def fold(id: int, log: Sequence[m.MeetingEvent]) -> Meeting:
    """The meeting that a log adds up to."""
    scheduled = log[0]
    assert isinstance(scheduled, m.Scheduled)
    meeting = Meeting(id, scheduled, scheduled.plan, list(log))
    for event in log:
        match event:
            case m.Scheduled():
                _set_cut_off(meeting, event)
            case m.Changed():
                if event.plan.starts != meeting.plan.starts:
                    meeting.untold.add("moved")
                if event.plan.cut_off != meeting.plan.cut_off:
                    _set_cut_off(meeting, event)
                meeting.plan, meeting.changed = event.plan, event
            case m.Cancelled():
                meeting.over, meeting.untold = event, {"cancelled"}
            case m.Attended(specialty=None):
                meeting.present.pop(event.by.id, None)
            case m.Attended():
                meeting.present[event.by.id] = event
            case m.Announced():
                meeting.untold.discard(event.about)
            case m.Repeated():
                meeting.next = event.meeting
            case m.CutOff():
                meeting.agenda = event
            case m.Ended():
                meeting.over, meeting.untold = event, set()
            case m.PaperRequested():
                pass
            case _:
                assert_never(event)
    return meeting


def _set_cut_off(meeting: Meeting, event: m.Scheduled | m.Changed) -> None:
    """Opens the list again. There is a last call only if there is time for one."""
    meeting.agenda = None
    meeting.untold.discard("cut-off")
    if event.at < event.plan.cut_off - LAST_CALL:
        meeting.untold.add("cut-off")


def cut_off_for(starts: datetime, hours: float, now: datetime) -> datetime:
    """So many hours before the start or, if that has passed, the start itself."""
    cut_off = starts - timedelta(hours=hours)
    return cut_off if cut_off > now else starts


def next_plan(plan: m.Plan, now: datetime) -> m.Plan:
    """The plan of the next weekly meeting, at the same hour on the local clock."""
    assert plan.weekly_from
    usual = plan.weekly_from.astimezone(ZoneInfo(plan.timezone)) + timedelta(weeks=1)
    while usual <= max(now, plan.starts):
        usual += timedelta(weeks=1)
    starts = usual.astimezone(UTC)
    cut_off = cut_off_for(starts, plan.cut_off_hours, now)
    return plan.model_copy(update={"starts": starts, "cut_off": cut_off, "weekly_from": starts})
