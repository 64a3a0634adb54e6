"""Run one calculator on inputs given as text."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from mdt.case.values import Problem, Value
from mdt.evidence.calculators.catalogue import Calculator, find_calculator
from mdt.evidence.calculators.doses import DOSES
from mdt.evidence.calculators.formulas import FORMULAS, REMARKS
from mdt.evidence.calculators.inputs import Input, Reading, check_length, plain

_Outcome = TypeVar("_Outcome")
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_NOT_KNOWN = {"", "unknown", "na", "null", "missing", "notknown", "notgiven", "notstated"}


class Calculation(Value):
    """A result, with the inputs as they were understood so that a clinician can check them."""

    name: str
    title: str
    value: float
    unit: str
    meaning: str
    inputs: dict[str, str]
    source: str


def calculate(name: str, inputs: Mapping[str, str]) -> Calculation:
    """Raises Problem naming every input that is missing, unknown, unclear or out of range."""
    calculator = find_calculator(name)
    readings = read_inputs(calculator, inputs)
    facts = {field.stands_for or field.name: reading.value for field, reading in readings}
    items = [_first_that_holds(rules, facts, 0.0) for rules in calculator.points]
    if calculator.name in DOSES:
        exact, unit, remark = DOSES[calculator.name](**{f.name: r for f, r in readings})
    else:
        exact, unit = sum(items) if items else FORMULAS[calculator.name](**facts), calculator.unit
        remark = REMARKS[calculator.name](**facts) if calculator.name in REMARKS else ""
    for field, reading in readings:
        if field.name == calculator.unit_of:
            exact, unit = field.in_unit(exact, reading.unit), reading.unit
    value = round(exact, calculator.decimals)
    outcome = {**facts, "result": value, "highest": max(items, default=0)}
    meaning = (_first_that_holds(calculator.meanings, outcome, ""), remark, calculator.note)
    return Calculation(
        name=calculator.name,
        title=calculator.title,
        value=value,
        unit=unit,
        meaning=" ".join(filter(None, meaning)),
        inputs={field.name: reading.shown for field, reading in readings},
        source=calculator.source,
    )


def read_inputs(calculator: Calculator, inputs: Mapping[str, str]) -> list[tuple[Input, Reading]]:
    """Each input as understood, in the calculator's order."""
    check_length(sum(len(name) + len(text) for name, text in inputs.items()))
    fields = {plain(n): field for field in calculator.inputs for n in (field.name, *field.aliases)}
    readings: dict[str, tuple[Input, Reading]] = {}
    given, faults = set(), []
    for name, text in _with_pressures_apart(inputs, fields):
        if not (field := fields.get(plain(name))):
            faults.append(f"It has no input called {name[:40]}.")
        elif plain(text) not in _NOT_KNOWN:
            given.add(slot := field.stands_for or field.name)
            try:
                reading = field.read(text)
            except Problem as fault:
                faults.append(str(fault))
                continue
            if readings.setdefault(slot, (field, reading))[1].value != reading.value:
                faults.append(f"{slot} is given twice. Give one value.")
    needed = [field.name for field in calculator.inputs if not field.stands_for]
    if missing := [name for name in needed if name not in given]:
        faults.insert(0, f"Missing: {', '.join(missing)}.")
    if faults:
        raise Problem(
            f"{calculator.title} was not calculated. {' '.join(faults)} "
            f"It takes {calculator.signature}."
        )
    return [readings[name] for name in needed]


def _with_pressures_apart(
    inputs: Mapping[str, str], fields: Mapping[str, Input]
) -> Iterator[tuple[str, str]]:
    """Blood pressure is nearly always written as one input: bp=120/80."""
    for name, text in inputs.items():
        pressures = re.fullmatch(r"\s*(\d+) ?/ ?(\d+)(\D*)", text)
        if pressures and plain(name) in ("bp", "bloodpressure") and "sbp" in fields:
            yield "sbp", pressures[1] + pressures[3]
            if "dbp" in fields:
                yield "dbp", pressures[2] + pressures[3]
        else:
            yield name, text


def _first_that_holds(
    rules: Mapping[str, _Outcome], facts: Mapping[str, float | str], otherwise: _Outcome
) -> _Outcome:
    """A rule reads like `spo2_scale = 2 and spo2 <= 83`."""
    for rule, outcome in rules.items():
        tests = (test.split() for test in rule.split(" and "))
        if all(
            _COMPARISONS[sign](facts[name], type(facts[name])(limit)) for name, sign, limit in tests
        ):
            return outcome
    return otherwise
