"""Reading cases back, parsing only the events that are new since the last time."""

from collections import OrderedDict
from functools import cache

from pydantic import TypeAdapter
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from mdt.case.events import Event
from mdt.case.fold import fold
from mdt.case.state import Case
from mdt.case.values import Problem
from mdt.store import tables as t
from mdt.store.case_index import storable

CACHED_CASES = 600


class CaseNotFound(Problem):
    """There is no such case, or it has been erased."""


class Reader:
    def __init__(self) -> None:
        self._parsed: OrderedDict[int, list[Event]] = OrderedDict()

    async def load(self, sql: AsyncConnection, case_id: int) -> Case:
        query = select(t.cases.c.length).where(t.cases.c.id == storable(case_id))
        length = await sql.scalar(query)
        if not length:
            self.forget(case_id)
            missing = "There is no case {}." if length is None else "Case {} has been erased."
            raise CaseNotFound(missing.format(case_id))
        log = self._parsed.get(case_id, [])
        if len(log) < length:
            newer = t.events.c.case_id == case_id, t.events.c.position >= len(log)
            rows = await sql.scalars(select(t.events.c.body).where(*newer).order_by("position"))
            log = log + [_adapter().validate_json(body) for body in rows]
            if not log:
                raise CaseNotFound(f"Case {case_id} has been erased.")
            self.remember(case_id, log)
        return fold(case_id, log)

    def remember(self, case_id: int, log: list[Event]) -> None:
        self._parsed[case_id] = log
        self._parsed.move_to_end(case_id)
        if len(self._parsed) > CACHED_CASES:
            self._parsed.popitem(last=False)

    def forget(self, case_id: int) -> None:
        self._parsed.pop(case_id, None)


@cache
def _adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Event)
