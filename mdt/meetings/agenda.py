"""A meeting with the cases on its list."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from mdt.case import events as e
from mdt.case.state import Case, Listing
from mdt.case.values import Person
from mdt.meetings.checklists import Checked, readiness
from mdt.meetings.meeting import Meeting

MAX_CASES = 100

Result = Literal["accepted", "amended", "overruled", "standard care", "deferred"]


def result_of(listing: Listing) -> Result | None:
    """What the meeting made of the case, if it has got to it."""
    match listing.closed:
        case e.Signed(standard_care=True):
            return "standard care"
        case e.Signed(decision=decision):
            return decision
        case e.Deferred():
            return "deferred"
    return None


def waiting_listing(case: Case) -> Listing | None:
    """The case's latest listing, if that is still open or was deferred."""
    latest = next(reversed(case.listings.values()), None)
    return latest if latest and not isinstance(latest.closed, e.Signed | e.Unlisted) else None


def open_listing(case: Case) -> Listing | None:
    """The listing that waits for a meeting's decision. A case has one at most."""
    listing = waiting_listing(case)
    return listing if listing and not listing.closed else None


def listed_for(meeting: Meeting, by: Person, carried: e.Carried | None = None) -> e.Listed:
    plan = meeting.plan
    return e.Listed(
        by=by,
        meeting=meeting.id,
        name=plan.name,
        starts=plan.starts,
        cut_off=plan.cut_off,
        checklist=plan.items,
        carried=carried,
    )


@dataclass(frozen=True)
class Item:
    """One case on the list."""

    case: Case
    listing: Listing

    @cached_property
    def checklist(self) -> list[Checked] | None:
        return readiness(self.case, self.listing)

    @property
    def is_ready(self) -> bool:
        return self.checklist is not None and all(c.status == "met" for c in self.checklist)

    @property
    def is_open(self) -> bool:
        return self.listing is open_listing(self.case)

    @property
    def result(self) -> Result | None:
        return result_of(self.listing)


@dataclass(frozen=True)
class Agenda:
    meeting: Meeting
    items: list[Item]
    erased: int
    """How many cases that were ever on the list have been erased."""
    damaged: list[int]
    """The cases that are listed and cannot be read."""
    lengths: dict[int, int]
    """The length of each case's log, as it was indexed when the list was read."""


def in_order(meeting_id: int, cases: Iterable[Case]) -> list[Item]:
    """The list: deferred cases, then those not reached last time, then the rest as they came."""

    def rank(item: Item) -> tuple[int, float, int]:
        listed = item.listing.listed
        first = ["deferred", "not reached", None].index(listed.carried)
        return first, listed.at.timestamp(), item.case.id

    items = (Item(case, case.listings[meeting_id]) for case in cases)
    return sorted((i for i in items if not isinstance(i.listing.closed, e.Unlisted)), key=rank)
