"""Phrases that several cards share."""

from collections.abc import Iterable
from datetime import datetime
from zoneinfo import ZoneInfo

from mdt.case.reply import Reply
from mdt.case.state import Case
from mdt.case.values import Finding, digest
from mdt.orchestrator.protocols import protocol_of

EDITED = "✏️ Based on a message that has since been edited or deleted."
HELD = "Held for your decision"
MAX_CONFLICTS = 5


def reply_key(round: int) -> str:
    """The key of the post that holds a round's final reply."""
    return f"reply-{round}"


def label(case: Case, reply: Reply) -> str:
    """How the panel and the reviewer stood on a reply, in a few words."""
    if reply.verdict == "block":
        return "Blocked by the safety review"
    labels = {"agreed": "Agreed", "majority": "Majority"}
    stood = labels.get(reply.consensus, protocol_of(case).no_answer)
    return f"{stood}, and amended by the safety review" if reply.verdict == "amend" else stood


def conflicts(findings: Iterable[Finding]) -> list[str]:
    """A banner for each of the first few things that later facts have shown."""
    reasons = list(dict.fromkeys(finding.reason for finding in findings))
    return [f"⚠️ New facts conflict with this: {reason}" for reason in reasons[:MAX_CONFLICTS]]


def shortened(text: str, length: int) -> str:
    """The text cut to a length, for labels whose whole text stands elsewhere in the thread."""
    return text if len(text) <= length else f"{text[: length - 1].rstrip()}…"


def when(case: Case, moment: datetime) -> str:
    """A time in the zone of the case's channel."""
    return f"{moment.astimezone(ZoneInfo(case.config.timezone)):%d %b %Y %H:%M %Z}"


def ticket(case: Case, *parts: object) -> str:
    """A value for a form or a private button, which no other case with this number will accept."""
    return ":".join(map(str, [case.id, *parts])) + f"#{digest(case.opened.at.isoformat())}"
