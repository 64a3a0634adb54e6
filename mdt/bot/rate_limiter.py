"""Taking turns at a platform's rate, and waiting after its failures."""

import math
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

from mdt.backoff import Backoff

BURST = 4
FIRST_WAIT, LONGEST_WAIT = 0.5, 60
STUCK_AFTER = 5
"""Failures in a row, after which the rest of a thread goes by."""
DORMANT_AFTER = 240
"""Failures in a row, about four hours of them, after which the channel may be gone for good."""

Waiter = Callable[[], None]
"""Called when its owner should ask again."""


@dataclass
class RateLimiter:
    """A queue for turns, in which the lowest rank goes first and equal ranks go as they came.

    A waiter joins the back after each turn, so one busy thread cannot keep the rest waiting.
    """

    per_second: Callable[[], float]
    _waiting: dict[Waiter, tuple[int, int]] = field(default_factory=dict)
    """Each waiter's rank, and how many turns it wants."""
    _busy_until: float = 0
    _closed_until: float = 0

    def ask(self, waiter: Waiter, rank: int, turns: int = 1, urgent: bool = False) -> float:
        """Returns 0 and takes a turn, or else how long to wait, unless the waiter is called.

        What is urgent waits only for the platform's Retry-After.
        """
        before, now = self._first(), time.monotonic()
        self._waiting[waiter] = rank, turns
        if (first := self._first()) and first not in (before, waiter):
            first()
        if urgent:
            wait = self._closed_until - now
        else:
            wait = self._next_turn() - now if first == waiter else math.inf
        if wait > 0:
            return wait
        self._busy_until = max(self._busy_until, now) + 1 / self.per_second()
        self.leave(waiter)
        return 0

    def leave(self, waiter: Waiter) -> None:
        if self._waiting.pop(waiter, None) and (first := self._first()):
            first()

    def backlog(self, waiter: Waiter, turns: int) -> float:
        """Returns the seconds until everyone is served, if this waiter wants so many turns."""
        turns += sum(wanted for other, (_, wanted) in self._waiting.items() if other != waiter)
        now = time.monotonic()
        return max(self._busy_until, now) - now + (turns - BURST) / self.per_second()

    def close(self, seconds: float) -> None:
        """Gives no turn for the platform's Retry-After, and no burst straight after it."""
        self._closed_until = max(self._closed_until, time.monotonic() + seconds)
        self._busy_until = self._closed_until + (BURST - 1) / self.per_second()

    def _first(self) -> Waiter | None:
        return min(self._waiting, key=lambda waiter: self._waiting[waiter][0], default=None)

    def _next_turn(self) -> float:
        return self._busy_until - (BURST - 1) / self.per_second()


class Retries:
    """When each of a thread's failed calls is next tried."""

    def __init__(self) -> None:
        self._failures: Counter[Hashable] = Counter()
        self._due: dict[Hashable, float] = {}
        self.stuck: set[Hashable] = set()
        """The calls that were refused, or that keep failing."""

    def due(self, call: Hashable) -> float:
        """Returns the monotonic time of the call's next try."""
        return self._due.get(call, 0)

    def fail(self, call: Hashable, ahead: Iterable[Hashable], refused: bool) -> None:
        """Puts off the call. Those that were ahead of it are tried first, to keep their order."""
        self._failures[call] += 1
        longest = LONGEST_WAIT if self._failures[call] < DORMANT_AFTER else 15 * LONGEST_WAIT
        self.put_off(call, Backoff(FIRST_WAIT, longest).after(self._failures[call]))
        for other in ahead:
            self._due[other] = min(self.due(other), self.due(call))
        if refused or self._failures[call] >= STUCK_AFTER:
            self.stuck.add(call)

    def put_off(self, call: Hashable, seconds: float) -> None:
        self._due[call] = time.monotonic() + seconds

    def succeed(self, call: Hashable) -> None:
        """Forgets the call's failures. If it had any, the platform is back for the others too."""
        if self._failures.pop(call, 0):
            self.hurry()
        self.stuck.discard(call)

    def hurry(self) -> None:
        """Makes every call due now."""
        self._due.clear()
