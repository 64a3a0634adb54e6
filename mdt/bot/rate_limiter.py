"""Taking turns at a platform's rate, and waiting after its failures."""

import time
from dataclasses import dataclass

BURST = 4
FIRST_WAIT, LONGEST_WAIT = 0.5, 60
STUCK = 16
"""Times the first wait, which is reached at the fifth failure in a row."""


@dataclass
class RateLimiter:
    """First come, first served, so that one busy case cannot keep the rest of a channel waiting.

    Turns are times on a clock of its own, which stops for a rate limit or an alert. So all who
    wait keep their order and their spacing, and do not rush the platform when it opens again.
    """

    per_second: float
    _closed_until: float = 0
    _stopped_for: float = 0
    _booked_until: float = 0

    def book(self) -> float:
        now = max(time.monotonic(), self._closed_until) - self._stopped_for
        self._booked_until = max(self._booked_until, now) + 1 / self.per_second
        return self._booked_until - BURST / self.per_second

    def when(self, turn: float | None) -> float:
        """The monotonic time of a turn. What is urgent needs none, but honours a rate limit."""
        return max(self._closed_until, 0 if turn is None else turn + self._stopped_for)

    def jump(self) -> None:
        """Something urgent has gone first."""
        self._stopped_for += 1 / self.per_second

    def close(self, seconds: float) -> None:
        """For the platform's Retry-After."""
        now = time.monotonic()
        if (longer := now + seconds - max(self._closed_until, now)) > 0:
            self._stopped_for += longer
            self._closed_until = now + seconds


class Backoff:
    """The posts of one thread that have failed. One that keeps failing lets the rest go by.

    If the next fails too, it is the platform that is down, so the thread waits and keeps its order.
    """

    def __init__(self) -> None:
        self._waits: dict[str, float] = {}
        self._until: dict[str, float] = {}
        self._stuck: set[str] = set()

    @property
    def passed(self) -> set[str]:
        return {key for key in self._stuck if self.when(key) > time.monotonic()}

    def when(self, key: str) -> float:
        return self._until.get(key, 0)

    def fail(self, key: str, retry_after: float | None) -> float:
        """Seconds until its next try. A rate limit is no fault of the post's."""
        if retry_after:
            self._until[key] = time.monotonic() + retry_after
            return retry_after
        wait = self._waits[key] = min(2 * self._waits.get(key, 0) or FIRST_WAIT, LONGEST_WAIT)
        self._until[key] = time.monotonic() + wait
        self._stuck = self._stuck | {key} if wait >= STUCK * FIRST_WAIT else set()
        return wait

    def succeed(self, key: str) -> None:
        self._waits.pop(key, None)
        self._stuck.discard(key)
