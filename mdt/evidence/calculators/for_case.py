"""Runs a calculator for a model, after checking its inputs against the chart."""

import re

from mdt.case.values import Problem, Source
from mdt.chart.model import Chart
from mdt.evidence.calculators.calculation import calculate
from mdt.evidence.calculators.catalogue import CALCULATORS
from mdt.evidence.calculators.inputs import parse_inputs

NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
INFERRED = {"spo2_scale", "gcs"}


def calculate_for(chart: Chart, name: str, query: str) -> Source:
    """The result as evidence. Raises Problem for a figure that the chart does not give."""
    inputs = parse_inputs(query)
    ages = chart.latest("age")
    if masked_age := "+" in inputs.get("age", "") and ages:
        inputs["age"] = f"{ages[0].value:.0f}"
    given = _numbers("\n".join(s.text for s in chart.sources)) | {int(f.value) for f in ages}
    assumed = [
        field
        for field, value in inputs.items()
        if field not in INFERRED
        and (figure := NUMBER.match(value))
        and not _numbers(figure[0]) & given
    ]
    if assumed:
        title = CALCULATORS[name].title
        raise Problem(f"{title} was not calculated. The case does not give: {', '.join(assumed)}.")
    result = calculate(name, inputs)
    shown = ", ".join(f"{field} {value}" for field, value in result.inputs.items())
    if masked_age:
        shown = shown.replace(f"age {inputs['age']}", "age 90+")
    text = f"{result.value:g} {result.unit}. {result.meaning} From {shown}."
    return Source(title=f"{result.title} ({result.source})", text=text, calculated=True)


def _numbers(text: str) -> set[float]:
    return {float(figure.replace(",", ".")) for figure in NUMBER.findall(text)}
