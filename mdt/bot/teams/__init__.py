"""Microsoft Teams: its activities become our commands, and our cards become Adaptive Cards."""

import json
from typing import Any
from uuid import UUID

from mdt.case.values import Problem

PLATFORM = "teams"
Json = dict[str, Any]


def guid(text: str | None, setting: str) -> str:
    """Returns the id as Teams writes it, whatever the letter case that it was pasted in."""
    try:
        return str(UUID((text or "").strip()))
    except ValueError:
        raise Problem(f"Set {setting} to the id, a GUID, that Microsoft Entra shows.") from None


def parse_json(data: bytes) -> Any:
    """Parses JSON, with U+FFFD for any half of an emoji, which could not be stored or sent."""
    text = json.dumps(json.loads(data), ensure_ascii=False)
    return json.loads(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
