"""Checks that need no chat model: emergencies, dangerous plans and identifiers."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mdt.safety.emergencies import red_flags
    from mdt.safety.identifiers import redact
    from mdt.safety.plans import check_plan

__all__ = ["check_plan", "red_flags", "redact"]
_HOMES = {"check_plan": "plans", "red_flags": "emergencies", "redact": "identifiers"}


def __getattr__(name: str) -> object:
    """Imports on first use: the rules read the chart, which finds dates with `identifiers`."""
    if name not in _HOMES:
        raise AttributeError(f"module 'mdt.safety' has no attribute {name!r}")
    return getattr(import_module(f"mdt.safety.{_HOMES[name]}"), name)
