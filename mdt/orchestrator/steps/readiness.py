"""Checking a listed case against its meeting's checklist."""

from mdt.case import events as e
from mdt.case.outputs import Readiness
from mdt.case.panel import CLERK
from mdt.case.state import Case
from mdt.case.topics import Topic
from mdt.meetings.agenda import open_listing
from mdt.meetings.checklists import last_check
from mdt.orchestrator.services import Next
from mdt.orchestrator.steps.ask import Ask, pending
from mdt.orchestrator.steps.closing import Halt
from mdt.orchestrator.steps.records import preparation


def checklist(case: Case) -> Next:
    """Asks what the case says on each item: on listing, and again whenever its facts change.

    A call that failed is made again when the referrer is next told of the meeting.
    """
    listing = open_listing(case)
    if not listing or not listing.listed.checklist or isinstance(case.halt, e.Stopped):
        return []
    told_at = (message.revision for message in case.messages.values() if message.is_fact)
    revision = max([0, *told_at, *(outdated.stop for outdated in case.corrections)])
    if (last := last_check(case, listing)) and last.revision >= revision:
        return []
    told = sum(isinstance(event, e.ReferrerTold) for event in case.log)
    topic = Topic("checklist", str(listing.position), f"revision {revision}, try {told}")
    items = listing.listed.checklist
    names = {"item": [item.name for item in items]}
    ask = Ask(topic, CLERK, Readiness, {"items": items}, names, revision=revision)
    due = preparation(case, revision) or pending(case, [ask])
    return [step for step in due if not isinstance(step, Halt)]
