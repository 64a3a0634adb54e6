"""`mdt calc`."""

from typing import Annotated

import typer

from mdt.cli.running import Json, command, listing, report

app = typer.Typer()


@app.command()
@command
async def calc(
    name: Annotated[str, typer.Argument(help="Leave it out to list the calculators.")] = "",
    inputs: Annotated[list[str] | None, typer.Argument(metavar="KEY=VALUE...")] = None,
    as_json: Json = False,
) -> None:
    """Run a clinical calculator, such as: egfr age=60 sex=female creatinine="88 umol/L"."""
    from mdt.evidence.calculators import calculate, calculators, parse_inputs

    if not name:
        rows = [
            {"name": c.name, "title": c.title, "inputs": c.signature}
            for c in calculators().values()
        ]
        listing(as_json, rows, ["name", "inputs"], "")
        return
    result = calculate(name, parse_inputs(" ".join(inputs or ())))
    given = ", ".join(f"{key} {value}" for key, value in result.inputs.items())
    headline = f"{result.title}: {result.value:.10g} {result.unit}"
    rest = filter(None, [result.meaning, f"From: {given}", f"Source: {result.source}"])
    report(as_json, result.model_dump(), "\n".join([headline, *rest]))
