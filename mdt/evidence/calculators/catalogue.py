"""The calculators, as their two TOML files define them."""

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from mdt.case.values import Problem, Value
from mdt.evidence.calculators.inputs import Input, plain


class Calculator(Value):
    """One entry of calculators.toml, which explains the fields."""

    name: str
    title: str
    source: str
    inputs: tuple[Input, ...]
    aliases: tuple[str, ...] = ()
    unit: str = "points"
    unit_of: str | None = None
    decimals: int = 0
    points: tuple[dict[str, float], ...] = ()
    meanings: dict[str, str] = {}
    note: str = ""

    @property
    def signature(self) -> str:
        """The inputs on one line, for a prompt or for help."""
        values = " ".join(
            f"or {field.hint}" if field.stands_for else field.hint
            for field in self.inputs
            if not field.is_yes_or_no
        )
        criteria = " ".join(field.name for field in self.inputs if field.is_yes_or_no)
        return "; ".join(filter(None, (values, criteria and f"yes|no: {criteria}")))


@cache
def calculators() -> Mapping[str, Calculator]:
    """Every calculator, by name."""
    known = [Input(name=name, **entry) for name, entry in _read("inputs.toml").items()]
    found = {}
    for name, entry in _read("calculators.toml").items():
        valid = entry.pop("valid", {})
        entry["inputs"] = [
            field.model_copy(update={"range": tuple(valid.get(wanted, field.range))})
            for wanted in entry["inputs"]
            for field in known
            if wanted in (field.name, field.stands_for)
        ]
        found[name] = Calculator(name=name, **entry)
    return found


def find_calculator(name: str) -> Calculator:
    for calculator in calculators().values():
        if plain(name).removesuffix("score") in map(plain, (calculator.name, *calculator.aliases)):
            return calculator
    raise Problem(f"There is no such calculator. Choose from: {', '.join(calculators())}.")


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(name).read_text(encoding="utf-8"))
