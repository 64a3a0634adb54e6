"""Vital signs, results, age and weight as people type them, each converted to one unit.

`observations.toml` lists the measures, with their labels and units.
"""

import re
import tomllib
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from mdt.case.values import Entry
from mdt.chart.assertion import fold
from mdt.chart.numerals import Figures
from mdt.chart.tables import Cell, Row, rows

_NUMBER = r"(?P<number>\d{1,3}(?:,\d{3})+(?!\d)|\d{1,7}(?:[.,]\d{1,3})?|\.\d{1,3})(?!\d)"
_VALUE = r"(?:[<>≤≥]=?[ ]?)?" + _NUMBER + r"(?:[ ]?(?:/|over)[ ]?(?P<second>\d{1,3})(?!\d))?"


class Reading(NamedTuple):
    """A value in its measure's unit, read from `text[start:end]`."""

    name: str
    value: float
    unit: str
    start: int
    end: int


def measures() -> dict[str, str]:
    """The name and unit of everything that can be read."""
    return {name: measure["unit"] for name, measure in _data()["measures"].items()}


def readings(text: str) -> list[Reading]:
    """Every value in the order written, whether current or not. A trend gives each of its steps."""
    figures = Figures(fold(text))
    found, prose, done = list(_listed(figures.text)), [], 0
    for row in rows(figures.text):
        if in_row := list(_tabled(figures.text, row)):
            found += in_row
            start, end = row[0][1].start, row[-1][1].end
            prose += [figures.text[done:start], "_" * (end - start)]
            done = end
    rest = "".join(prose) + figures.text[done:]
    found += [*_labelled(rest), *_unlabelled(rest)]
    found = [each for each in found if not _is_of_something_else(figures.text, each)]
    placed = (r._replace(start=figures.place(r.start), end=figures.place(r.end)) for r in found)
    return sorted(placed, key=lambda reading: reading.end)


def said_to_be_older(text: str, start: int, end: int) -> Literal["surely", "perhaps"] | None:
    """Whether the words round a value put it in the past: "on admission" surely, "was" perhaps."""
    before, after = fold(text[max(0, start - 40) : end]), fold(text[end : end + 30])
    older = _pattern("older_before")
    if _pattern("older_after").match(after):
        return "surely"
    if not older.search(before):
        return None
    return "surely" if older.search(_pattern("only_past_tense").sub("is", before)) else "perhaps"


def from_entry(entry: Entry) -> Reading | None:
    """A coded result in its measure's unit, or None if it is of no measure that the rules know."""
    name = _codes().get(entry.loinc) or _measure_named(entry.name)
    if name is None or entry.value is None:
        return None
    measure = _data()["measures"][name]
    units = _units(name)
    unit = _plain_unit(entry.unit)
    if unit not in units and (
        unit == "%" or (unit and "units" in measure and "guess" not in measure)
    ):
        return None
    if unit not in units:
        guesses = (unit for below, unit in measure.get("guess", ()) if entry.value < below)
        unit = next(guesses, fold(measure["unit"]))
    value = _converted(name, entry.value, unit)
    possible = measure["range"][0] <= value <= measure["range"][1]
    return Reading(name, value, measure["unit"], entry.start, entry.end) if possible else None


def creatinine_clearance(age: float, weight: float, creatinine: float, female: bool) -> float:
    """In mL/min, by Cockcroft and Gault (1976), from a creatinine in µmol/L."""
    return (140 - age) * weight / (72 * creatinine / 88.4) * (0.85 if female else 1)


@lru_cache(maxsize=1024)
def _measure_named(name: str) -> str | None:
    """The measure whose label a record's name for a test starts with, specimen and method apart."""
    plain = fold(name)
    if _pattern("other_test").search(plain):
        return None
    label = _label_pattern().match(_pattern("test_prefix").sub("", plain))
    return _labels()[label[0]] if label else None


def _plain_unit(written: str) -> str:
    """A unit as `observations.toml` spells it, from UCUM's spelling or a laboratory's."""
    unit = re.sub(r"[\s\[\]]|\{.*?\}", "", fold(written))
    return str(_data()["unit_spellings"].get(unit, unit))


def conversion(name: str, unit: str) -> tuple[float, float]:
    """A unit's zero and factor: a value in the measure's own unit is (number - zero) * factor."""
    factor = _units(name)[fold(unit)]
    return (32, 5 / 9) if factor == "fahrenheit" else (0, float(factor))


def _units(name: str) -> dict[str, float | str]:
    measure = _data()["measures"][name]
    return {fold(measure["unit"]): 1, **measure.get("units", {})}


def _converted(name: str, number: float, unit: str) -> float:
    zero, factor = conversion(name, unit)
    return round((number - zero) * factor, 3)


@cache
def _codes() -> dict[str, str]:
    listed = _data()["measures"].items()
    return {code: name for name, measure in listed for code in measure.get("loinc", ())}


def _labelled(plain: str) -> Iterator[Reading]:
    labels = list(_label_pattern().finditer(plain))
    steps = ["next"] if _pattern("other_columns").search(plain) else ["next", "column"]
    for label, following in zip(labels, [*labels[1:], None], strict=False):
        name = _labels()[label[0]]
        limit = min(following.start() if following else len(plain), label.end() + 200)
        found, start = _pattern("first", _VALUE).match(plain, label.end(), limit), label.start()
        if not found or _means_something_else(plain, label):
            continue
        heading = _pattern("unit").search(plain, label.end(), found.start("number"))
        unit = heading[1].replace(" ", "") if heading else ""
        while found and (values := _values(name, plain, found, start, unit)):
            yield from values
            tries = (_pattern(step, _VALUE).match(plain, values[0].end, limit) for step in steps)
            step = next(filter(None, tries), None)
            found = step or _pattern("repeat", _VALUE).search(plain, values[0].end, limit)
            if found and not step:
                start = found.start() + len(found[0]) - len(found[0].lstrip(",.;( "))


def _is_of_something_else(plain: str, reading: Reading) -> bool:
    """Whether the words before it make it another quantity, such as an ideal weight."""
    cue = _data()["measures"][reading.name].get("not_after")
    return bool(cue and re.search(cue, plain[max(0, reading.start - 40) : reading.start]))


def _means_something_else(plain: str, label: re.Match[str]) -> bool:
    """Whether the label is here of another specimen (urine pH) or a namesake (the stain p40)."""
    at = label.start()
    if _pattern("other_specimen").search(plain, max(0, at - 30), at):
        return True
    if label[0] in ("ph", "glucose", "wbc", "wcc", "leukocyte", "leukocytes", "neutrophils"):
        return bool(_pattern("other_panel").search(plain, max(0, at - 200), at))
    stain = label[0] == "p" and _pattern("stains").search(plain, max(0, at - 120), at)
    return bool(stain or _pattern("namesake").match(plain, at))


def _tabled(plain: str, row: Row) -> Iterator[Reading]:
    """The values of a row with a label over each, or with one label and a date over each."""
    named = [(name, head, cell) for head, cell in row if (name := _measure_heading(head.text))]
    timed = any(cell.is_date or _pattern("clock").fullmatch(cell.text) for _, cell in row)
    if len(named) > 1 or (named and timed):
        for name, head, cell in named:
            yield from _in_cell(name, plain, cell, [head], cell.start)
        return
    label = row[0][1]
    if name := _measure_heading(label.text):
        beside = [label, *(cell for _, cell in row if not cell.is_number)]
        by_date = any(head.is_date for head, _ in row)
        for head, cell in row[1:]:
            other = _pattern("other_column").search(head.text) or _pattern("limits").match(
                cell.text
            )
            if (by_date and not other) or _pattern("current_column").fullmatch(head.text):
                yield from _in_cell(name, plain, cell, beside, label.start)


def _listed(plain: str) -> Iterator[Reading]:
    """The values under a label that has a line to itself, each on a line led by a date."""
    for found in _pattern("dated_list").finditer(plain):
        if name := _measure_heading(found["label"]):
            label = Cell(found["label"], *found.span("label"))
            for item in _pattern("dated_item").finditer(plain, *found.span("items")):
                yield from _in_cell(
                    name, plain, Cell(item[1], *item.span(1)), [label], item.start(1)
                )


@lru_cache(maxsize=1024)
def _measure_heading(text: str) -> str | None:
    """The measure that a heading such as "Serum potassium (mmol/L)" names, and no more."""
    words = _pattern("test_prefix").sub("", text.split("(")[0].strip(" *:"))
    return _labels().get(words) or _labels().get(_pattern("unit").sub("", words).strip(" ,"))


def _in_cell(name: str, plain: str, cell: Cell, beside: list[Cell], start: int) -> list[Reading]:
    """A cell's value, in its own unit or else in one that a cell `beside` it gives."""
    if not (found := _pattern("cell", _VALUE).match(plain, cell.start, cell.end)):
        return []
    written = (_pattern("unit").search(other.text) for other in beside)
    units = (unit[1].replace(" ", "") for unit in written if unit)
    return _values(name, plain, found, start, next((u for u in units if u in _units(name)), ""))


def _unlabelled(plain: str) -> Iterator[Reading]:
    """Values known by the words round them: "72M", "6-week-old", "48 kg", "82% on air"."""
    for name, measure in _data()["measures"].items():
        for form in measure.get("forms", ()):
            for found in re.finditer(form["pattern"], plain):
                value = _number(found[1], measure) * form.get("times", 1)
                if measure["range"][0] <= value <= measure["range"][1]:
                    yield Reading(name, value, measure["unit"], found.start(1), found.end())


def _values(name: str, plain: str, found: re.Match[str], start: int, unit: str) -> list[Reading]:
    """The reading that a number gives, or none if it is a dose, a duration or impossible.

    `unit` is any that stood before the number.
    """
    if found["second"]:
        name = _data()["measures"][name].get("as_pair", name)
    measure, end = _data()["measures"][name], found.end()
    number = _number(found["number"], measure)
    units = _units(name)
    written = _pattern("unit").match(plain, end)
    if written and written[1].replace(" ", "") in units:
        unit, end = written[1].replace(" ", ""), written.end()
    elif _pattern("not_a_result").match(plain, end, found.endpos):
        return []
    elif unit not in units:
        guesses = (unit for below, unit in measure.get("guess", ()) if number < below)
        unit = next(guesses, fold(measure["unit"]))
    value = _converted(name, number, unit)
    if not measure["range"][0] <= value <= measure["range"][1]:
        return []
    values = [Reading(name, value, measure["unit"], start, end)]
    if found["second"] and "second" in measure:
        values.append(values[0]._replace(name=measure["second"], value=float(found["second"])))
    return values


def _number(written: str, measure: dict[str, Any]) -> float:
    """A comma is a decimal point, unless it can mark thousands."""
    thousands = measure["range"][1] > 10 and re.fullmatch(r"[1-9]\d{0,2}(?:,\d{3})+", written)
    return float(written.replace(",", "" if thousands else "."))


@cache
def _pattern(name: str, ending: str = "") -> re.Pattern[str]:
    return re.compile(_data()["wording"][name] + ending, re.VERBOSE)


@cache
def _label_pattern() -> re.Pattern[str]:
    labels = "|".join(map(re.escape, sorted(_labels(), key=len, reverse=True)))
    unit = r"mg/|(?<=\d )(?:mg|hr)(?![ :]{0,2}\d)"
    return re.compile(rf"(?<![a-z0-9/'])(?!{unit})(?:{labels})(?![a-z])")


@cache
def _labels() -> dict[str, str]:
    listed = _data()["measures"].items()
    return {label: name for name, measure in listed for label in measure["labels"]}


@cache
def _data() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
