"""`mdt eval red-flags`, `plans` and `identifiers`, which call no model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mdt.cli.evaluate.options import File
from mdt.cli.running import Json, command, report

if TYPE_CHECKING:
    from mdt.evaluation.scoring.rules import Marks
    from mdt.safety.rules import Rules

app = typer.Typer()


@app.command()
@command
async def red_flags(file: File, as_json: Json = False) -> None:
    """Score the emergency rules on rows of text and emergency (true or false)."""
    from mdt.evaluation.datasets.rows import read_rows
    from mdt.evaluation.scoring.rules import Message, score_red_flags

    _print(score_red_flags(read_rows(file, Message), _site_rules()), as_json)


@app.command()
@command
async def plans(file: File, as_json: Json = False) -> None:
    """Score the plan checks on rows of case, plan and unsafe (true or false)."""
    from mdt.evaluation.datasets.rows import read_rows
    from mdt.evaluation.scoring.rules import Plan, score_plans

    _print(score_plans(read_rows(file, Plan), _site_rules()), as_json)


@app.command()
@command
async def identifiers(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="JSON Lines.")], as_json: Json = False
) -> None:
    """Score de-identification on rows of text, identifiers and phrases to keep."""
    from mdt.evaluation.datasets.rows import read_rows
    from mdt.evaluation.scoring.rules import Note, score_identifiers

    _print(score_identifiers(read_rows(file, Note)), as_json)


def _site_rules() -> "Rules":
    from mdt.app.choices import site_rules
    from mdt.settings import load_settings

    return site_rules(load_settings())


def _print(marks: "Marks", as_json: bool) -> None:
    rates = [(name.replace("_", " ").capitalize(), rate) for name, rate in marks.rates.items()]
    rates[1:1] = [(f"  {kind!r}".replace("'", ""), rate) for kind, rate in marks.kinds.items()]
    width = max(len(name) for name, rate in rates if rate)
    lines = [f"{name:<{width}}  {rate}" for name, rate in rates if rate]
    result = marks.model_dump()
    report(
        as_json,
        {"n": marks.n} | result.pop("rates") | result,
        "\n".join([f"{marks.n:,} rows. Each rate has its 95% interval.", *lines]),
    )
