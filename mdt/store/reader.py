"""Turning events into rows, and rows back into cases."""

import json
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from functools import cache

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from mdt.case.events import Event
from mdt.case.fold import fold
from mdt.case.state import Case
from mdt.store import tables as t
from mdt.store.case_index import storable
from mdt.store.errors import CaseDamaged, CaseNotFound

CACHED_CASES = 600


class Reader:
    """Loads cases, parsing only the events that are new since the last time."""

    def __init__(self) -> None:
        self._parsed: OrderedDict[int, list[Event]] = OrderedDict()

    async def load(self, sql: AsyncConnection, case_id: int) -> Case:
        """Returns the case as it is now. Raises CaseNotFound or CaseDamaged."""
        length = await self.length(sql, case_id)
        log = self._parsed.get(case_id, [])[:length]
        if len(log) == length:
            return fold(case_id, log)
        newer = t.events.c.case_id == case_id, t.events.c.position >= len(log)
        bodies = await sql.scalars(select(t.events.c.body).where(*newer).order_by("position"))
        try:
            case = read_case(case_id, length, bodies, log)
        except CaseDamaged:
            await self.length(sql, case_id)  # It may have been erased a moment ago.
            raise
        self.remember(case_id, case.log)
        return case

    async def length(self, sql: AsyncConnection, case_id: int) -> int:
        """Returns how many events the case has, without reading them. Raises CaseNotFound."""
        query = select(t.cases.c.length).where(t.cases.c.id == storable(case_id))
        length: int | None = await sql.scalar(query)
        if not length:
            self.forget(case_id)
            missing = "There is no case {}." if length is None else "Case {} has been erased."
            raise CaseNotFound(missing.format(case_id))
        return length

    def remember(self, case_id: int, log: list[Event]) -> None:
        self._parsed[case_id] = log
        self._parsed.move_to_end(case_id)
        if len(self._parsed) > CACHED_CASES:
            self._parsed.popitem(last=False)

    def forget(self, case_id: int) -> None:
        self._parsed.pop(case_id, None)


def read_case(
    case_id: int, length: int, bodies: Iterable[str], earlier: Sequence[Event] = ()
) -> Case:
    """Returns the case that stored events make. Raises CaseDamaged if they are bad or too few."""
    try:
        log = [*earlier, *map(_adapter().validate_json, bodies)]
        if len(log) >= length:
            return fold(case_id, log)
    except (ValueError, LookupError, AssertionError) as error:
        raise CaseDamaged(case_id) from error
    raise CaseDamaged(case_id)


def serialised(event: Event) -> tuple[Event, str]:
    """Returns the event as it will be read back, and its JSON. A lone surrogate becomes U+FFFD."""
    try:
        return event, event.model_dump_json()
    except ValueError:
        text = json.dumps(event.model_dump(), ensure_ascii=False, default=to_jsonable_python)
        body = t.LONE_SURROGATE.sub("\ufffd", text)
        return _adapter().validate_json(body), body


@cache
def _adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Event)
