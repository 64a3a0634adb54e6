"""`mdt eval`, with its experiments on the workup, the reviewer and recorded votes."""

from typing import TYPE_CHECKING, Annotated

import typer

from mdt.cli.evaluate import consults, questions, rules
from mdt.cli.evaluate.options import (
    File,
    Out,
    Printout,
    Seed,
    chosen,
    conclude,
    experiment_command,
    scored,
)
from mdt.cli.running import Json, command, console

if TYPE_CHECKING:
    from mdt.evaluation.harness.experiment import Experiment

app = typer.Typer(help="Measure the team, and the rules, on benchmarks.", no_args_is_help=True)
app.add_typer(consults.app)
app.add_typer(questions.app)
app.add_typer(rules.app)

VARIANTS = "instant, questions-only, budgeted, no-budget, ensemble or all"


@app.command()
@experiment_command
async def workup(
    experiment: "Experiment",
    variant: Annotated[
        list[str] | None, typer.Option(help=f"{VARIANTS}. May be repeated. [default: all]")
    ] = None,
    budget: Annotated[
        list[int] | None,
        typer.Option(min=0, help="For the budgeted variant. May be repeated. [default: 2000]"),
    ] = None,
    turns: Annotated[int, typer.Option(min=1, max=30, help="The most turns.")] = 10,
) -> Printout:
    """Weigh each workup's accuracy against its cost, with a gatekeeper and a judge."""
    from mdt.case.values import Problem
    from mdt.evaluation.datasets.hidden_file import Patient
    from mdt.evaluation.datasets.rows import read_rows
    from mdt.evaluation.methods.workups import VARIANTS, run_workups, workup_arms

    variants = chosen(variant or ["all"], list(VARIANTS), "variant")
    if budget and "budgeted" not in variants:
        raise Problem("Only one variant has a budget. Add --variant budgeted.")
    arms = workup_arms(variants, budget or [2000], turns)
    patients = experiment.sample(read_rows(experiment.file, Patient))
    results = await experiment.on_each_model(
        lambda run: run_workups(run, arms, patients), ["gatekeeper", "judge"]
    )
    return scored(experiment, results, reference="no-budget")


@app.command()
@experiment_command
async def reviewer(experiment: "Experiment") -> Printout:
    """Count the planted errors that the safety reviewer catches, and the sound texts it rejects."""
    from mdt.evaluation.datasets.rows import read_rows
    from mdt.evaluation.methods.reviewer import Vignette, run_reviewer

    vignettes = experiment.sample(read_rows(experiment.file, Vignette))
    results = await experiment.on_each_model(lambda run: run_reviewer(run, vignettes))
    return scored(experiment, results)


@app.command()
@command
async def votes(
    file: File,
    model: Annotated[
        list[str] | None, typer.Option(help="A seat. May be repeated. [default: every model]")
    ] = None,
    dataset: Annotated[str | None, typer.Option(help="If the file has several.")] = None,
    method: Annotated[str | None, typer.Option(help="If the data set has several.")] = None,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Tally answers that models have already given, to choose a panel without a call."""
    from mdt.evaluation.datasets.rows import read_rows
    from mdt.evaluation.harness.experiment import Experiment
    from mdt.evaluation.methods.votes import Vote, replay
    from mdt.settings import load_settings

    experiment = Experiment("votes", file, load_settings(), console(stderr=True), out, seed=seed)
    results = replay(read_rows(file, Vote), model or (), dataset, method, seed)
    best_alone = results[1].name if len(results) > 1 else None
    conclude(scored(experiment, results, best_alone), as_json)
