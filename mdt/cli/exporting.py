"""The formats of `mdt cases export`."""

import json
from collections.abc import Callable

from mdt.bot.record import as_markdown, as_word
from mdt.bot.result import case_result
from mdt.case.state import Case


def _json(case: Case, full: bool) -> bytes:
    events = [event.model_dump(mode="json") for event in case.log]
    whole = case_result(case).model_dump(mode="json") | {"events": events}
    return f"{json.dumps(whole, indent=2)}\n".encode()


def _markdown(case: Case, full: bool) -> bytes:
    return as_markdown(case, full).encode()


FORMATS: dict[str, Callable[[Case, bool], bytes]] = {
    "docx": as_word,
    "markdown": _markdown,
    "md": _markdown,
    "json": _json,
}
