"""A card that a thread should show, and how soon."""

import hashlib
from dataclasses import dataclass
from enum import IntEnum

from mdt.bot.card import Card
from mdt.case.events import Requested

STATUS = "status"
"""The key of a thread's first post."""


class Priority(IntEnum):
    """When posts queue, the lowest goes first."""

    ALERT = 0
    EMERGENCY_REPLY = 1
    REPLY = 2
    DISCUSSION = 3


@dataclass(frozen=True)
class Post:
    key: str
    """Stable for the life of the case. Changing how keys are made would repost old threads."""
    card: Card | None
    priority: Priority = Priority.DISCUSSION
    group: str = ""
    """Posts of one group, such as a round's opinions, may be folded into one while they queue."""
    overtaken: bool = False
    """Someone has said stop since, so it is not to be sent if it has not been."""
    record: Requested | None = None
    """It is sent as the Word record that this event asked for."""

    @property
    def urgent(self) -> bool:
        return self.priority is Priority.ALERT

    @property
    def edition(self) -> str:
        """A hash of the parts that may change, so that a new layout rewrites no old post."""
        card = self.card or Card()
        live = [(section.head, section.text) for section in card.sections if section.live]
        state = card.banners, live, [button.action for button in card.buttons]
        return hashlib.sha256(repr(state).encode()).hexdigest()[:16]
