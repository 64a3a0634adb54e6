"""Emergencies found by rule, with no model. `docs/rules/emergencies.md` says how."""

from mdt.safety.emergencies.finding import find, red_flags

__all__ = ["find", "red_flags"]
