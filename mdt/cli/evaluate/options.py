"""What every experiment of `mdt eval` shares: its options, and how it ends."""

import inspect
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mdt.cli.running import Json, command, console, report

if TYPE_CHECKING:
    from mdt.evaluation.harness.experiment import Experiment
    from mdt.evaluation.harness.outcomes import Result

File = Annotated[Path, typer.Argument(metavar="FILE", help="JSON Lines or CSV.")]
Seed = Annotated[int, typer.Option(help="For ties and samples. A new one asks everything again.")]
Out = Annotated[
    Path | None, typer.Option(help="The run's folder. [default: in MDT_DATA_DIR/evaluations]")
]


@dataclass(frozen=True)
class Printout:
    """What an experiment prints. `outage` means that the endpoint gave nothing to go by."""

    figures: dict[str, Any]
    files: dict[str, Path]
    lines: Iterable[str]
    warnings: Iterable[str]
    outage: bool


def _shared(
    file: File,
    limit: Annotated[int | None, typer.Option(min=1, help="Use only the first so many.")] = None,
    shuffle: Annotated[bool, typer.Option("--shuffle", help="Shuffle the files first.")] = False,
    model: Annotated[
        list[str] | None, typer.Option(help="In place of the site's models. May be repeated.")
    ] = None,
    price: Annotated[
        list[str] | None,
        typer.Option(metavar="[MODEL=]IN/OUT", help="Of a million tokens. May be repeated."),
    ] = None,
    concurrency: Annotated[
        int | None,
        typer.Option(min=1, max=256, help="Rows at a time. [default: 8; consults 64; 1 embedded]"),
    ] = None,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Declares the options that `experiment_command` adds to a command. It is never called."""


def experiment_command(function: Callable[..., Awaitable[Printout]]) -> Callable[..., None]:
    """Makes a command of a function that takes an Experiment and then options of its own."""
    _, *own = inspect.signature(function).parameters.values()

    async def run(as_json: bool, model: list[str], price: list[str], **given: Any) -> None:
        from mdt.evaluation.harness.experiment import Experiment, read_prices
        from mdt.settings import load_settings

        options = {parameter.name: given.pop(parameter.name) for parameter in own}
        experiment = Experiment(
            function.__name__,
            site=load_settings(),
            console=console(stderr=True),
            models=model or (),
            prices=read_prices(price or ()),
            **given,
        )
        conclude(await function(experiment, **options), as_json)

    shared = inspect.signature(_shared).parameters.values()
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in [*own, *shared]]
    run.__name__, run.__doc__ = function.__name__, function.__doc__
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    vars(run)["__signature__"] = inspect.Signature(parameters)
    return command(run)


def scored(
    experiment: "Experiment", results: list["Result"], reference: str | None = None
) -> Printout:
    """Scores the accuracy of each arm against the reference arm, and writes the files."""
    from mdt.evaluation import report as reporting
    from mdt.evaluation.report import words

    findings = experiment.findings(results, reference)
    return Printout(
        figures=reporting.as_json(findings),
        files=reporting.write(experiment.folder, findings, results),
        lines=words.for_the_terminal(findings),
        warnings=reporting.warnings(findings),
        outage=experiment.gave_up or any(a.unfinished == a.failures == a.n for a in findings.arms),
    )


def conclude(printout: Printout, as_json: bool) -> None:
    """Prints the findings, and exits with status 1 after an outage."""
    files = {name: str(file) for name, file in printout.files.items()}
    lines = [*printout.lines, f"Report: {files['report']}"]
    printable = ("".join(c if c.isprintable() else " " for c in line) for line in lines)
    report(as_json, printout.figures | files, "\n".join(printable))
    for warning in printout.warnings:
        typer.echo(f"mdt: {warning}", err=True)
    if printout.outage:
        raise typer.Exit(1)


def chosen(given: list[str], known: list[str], option: str) -> list[str]:
    from mdt.case.values import Problem

    names = list(dict.fromkeys(name.strip().lower() for one in given for name in one.split(",")))
    if names == ["all"]:
        return known
    if unknown := [name for name in names if name not in known]:
        raise Problem(f"There is no {option} {unknown[0]}. Choose from: {', '.join(known)}, all.")
    return names
