"""Holding the advice that is out against later facts, in a case that takes seconds to read."""

import asyncio
from collections.abc import Hashable, Sequence

from mdt.case import events as e
from mdt.case.state import Case
from mdt.orchestrator.intake import conflicts, is_long
from mdt.orchestrator.services import Next, Services


class Recheck:
    @property
    def key(self) -> Hashable:
        """Always the same, so replies that come meanwhile share the next reading."""
        return "recheck"

    async def run(self, services: Services, case: Case) -> Sequence[e.Event]:
        flags = await asyncio.to_thread(conflicts, services.rules, case)
        return [*flags, e.Rechecked(length=len(case.log))]


def rechecks(case: Case) -> Next:
    first = next((n for n, x in enumerate(case.log) if isinstance(x, e.Released)), len(case.log))
    read = max((x.length for x in case.log if isinstance(x, e.Rechecked)), default=first)
    changed = any(isinstance(x, e.MessagePosted | e.Withdrew | e.Read) for x in case.log[read:])
    return [Recheck()] if changed and is_long(case) else []
