"""Runs a calculator for a model, after checking its inputs against the chart."""

import re
from math import isclose

from mdt.case.values import Problem, Source
from mdt.chart.model import Chart, Fact
from mdt.evidence.calculators.calculation import calculate, read_inputs
from mdt.evidence.calculators.catalogue import Calculator, find_calculator
from mdt.evidence.calculators.inputs import Input, Reading, parse_inputs, plain

MASKED_AGE = 90
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")


def calculate_for(chart: Chart, name: str, query: str) -> Source:
    """The result, as evidence that a model may be shown.

    Raises Problem if a measurement is nowhere in the chart, or is not the latest that it gives.
    """
    calculator = find_calculator(name)
    inputs = _with_age(chart, calculator, parse_inputs(query))
    readings = read_inputs(calculator, inputs)
    assumed, faults = [], []
    for field, reading in readings:
        latest = _latest(chart, field)
        if not field.measure or any(_agrees(fact, float(reading.value)) for fact in latest):
            continue
        if not _is_written(chart, field, reading):
            assumed.append(field.name)
        if latest and (field.name in assumed or _is_another_value(chart, field, reading)):
            values = " or ".join(_show(field, fact.value, reading.unit) for fact in latest)
            faults.append(f"The latest {field.name} is {values}.")
    if assumed:
        faults.insert(0, f"The case does not give: {', '.join(assumed)}.")
    if faults:
        raise Problem(f"{calculator.title} was not calculated. {' '.join(faults)}")
    result = calculate(name, inputs)
    shown = ", ".join(
        f"{field.name} {'90+' if _is_masked(field, reading.value) else reading.shown}"
        for field, reading in readings
    )
    text = f"{result.value:.10g} {result.unit}. {result.meaning} From {shown}."
    return Source(title=f"{result.title} ({result.source})", text=text, calculated=True)


def _with_age(chart: Chart, calculator: Calculator, inputs: dict[str, str]) -> dict[str, str]:
    """Fills in an age that masking hid from the model: one over 89, or one from a birth date."""
    ages = {int(fact.value) for fact in chart.latest("age")}
    given = " ".join(text for name, text in inputs.items() if plain(name) == "age")
    hidden = "+" in given or not _NUMBER.search(given)
    if len(ages) != 1 or not hidden or all(field.name != "age" for field in calculator.inputs):
        return inputs
    others = {name: text for name, text in inputs.items() if plain(name) != "age"}
    return others | {"age": str(ages.pop())}


def _codes(field: Input) -> tuple[str, ...]:
    return ("egfr", "crcl") if field.measure == "crcl" else (field.measure,)


def _latest(chart: Chart, field: Input) -> list[Fact]:
    return [fact for code in _codes(field) for fact in chart.latest(code)]


def _agrees(fact: Fact, value: float) -> bool:
    """Whether the two are one value, allowing for rounding when a unit is converted."""
    if fact.code == "age":
        return int(fact.value) == int(value)
    return isclose(fact.value, value, rel_tol=0.002 if fact.unit == "°C" else 0.005)


def _is_another_value(chart: Chart, field: Input, reading: Reading) -> bool:
    """Whether the chart knows this figure as an older value, in another unit, or as another test.

    A figure that the chart has not read may be a newer value, in words that it does not know.
    """
    own = (fact for code in _codes(field) for fact in chart.observations.get(code, ()))
    if field.name == "age" or any(_agrees(fact, float(reading.value)) for fact in own):
        return True
    figure = _figures(reading.shown)
    read = (fact for facts in chart.observations.values() for fact in facts)
    return any(figure & _figures(fact.quote) for fact in read)


def _is_written(chart: Chart, field: Input, reading: Reading) -> bool:
    wanted = _figures(reading.shown)
    if field.measure == "height" and reading.unit == "in":
        feet, inches = divmod(min(wanted), 12)
        if any({feet, inches or feet} <= _figures(source.text) for source in chart.sources):
            return True
    return any(wanted & _figures(source.text) for source in chart.sources)


def _figures(text: str) -> set[float]:
    return {float(figure.replace(",", ".")) for figure in _NUMBER.findall(text)}


def _is_masked(field: Input, value: float | str) -> bool:
    return field.name == "age" and float(value) >= MASKED_AGE


def _show(field: Input, value: float, unit: str) -> str:
    if _is_masked(field, value):
        return "90+"
    return f"{field.in_unit(int(value) if field.name == 'age' else value, unit):.4g} {unit}".strip()
