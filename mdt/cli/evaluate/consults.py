"""`mdt eval consults`: the panel's advice beside that of one call."""

from typing import TYPE_CHECKING, Annotated

import typer

from mdt.cli.evaluate.options import Printout, experiment_command

if TYPE_CHECKING:
    from mdt.evaluation.harness.experiment import Experiment

app = typer.Typer()
AT_ONCE = 64
"""Replies at a time. A rubric has few cases, and each takes long."""


@app.command()
@experiment_command
async def consults(
    experiment: "Experiment",
    only: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A row to use. May be repeated.")
    ] = None,
) -> Printout:
    """Score the panel's advice on open questions against a rubric, beside that of one call."""
    from mdt.case.values import Problem, now
    from mdt.evaluation.datasets.consults import Consult
    from mdt.evaluation.datasets.rows import read_rows
    from mdt.evaluation.methods.consults import run_consults
    from mdt.evaluation.report import advice
    from mdt.evaluation.scoring.advice import AdviceFindings, score_advice

    every = {consult.id: consult for consult in read_rows(experiment.file, Consult)}
    ids = [id.strip() for one in only or () for id in ([one] if one in every else one.split(","))]
    if unknown := [id for id in ids if id not in every]:
        raise Problem(f"{experiment.file} has no row with the id {unknown[0]!r}.")
    if ids:
        experiment.notes.append(f"Rows were chosen by id, from the file's {len(every):,}.")
    cases = experiment.sample([every[id] for id in dict.fromkeys(ids or every)])
    rows = await experiment.on_each_model(lambda run: run_consults(run, cases), ["judge"], AT_ONCE)

    unjudged = {row.id: row.judge_failure.rstrip(".") for row in rows if row.judge_failure}
    if not (judged := [row for row in rows if row.id not in unjudged]):
        raise Problem(
            f"The judge gave no usable marks: {next(iter(unjudged.values()))}. "
            "Check [models.judge], and run this again."
        )
    arms, comparisons = score_advice(judged, experiment.prices)
    findings = AdviceFindings(
        file=experiment.file.name,
        at=now(),
        seed=experiment.seed,
        arms=arms,
        comparisons=comparisons,
        unjudged=unjudged,
        unfinished=sum(row.unfinished for row in judged),
        notes=experiment.notes,
        paid=experiment.paid,
        currency=experiment.site.currency,
    )
    return Printout(
        figures=advice.as_json(findings),
        files=advice.write(experiment.folder, findings, rows),
        lines=advice.for_the_terminal(findings),
        warnings=advice.warnings(findings),
        outage=experiment.gave_up or all(row.unfinished and row.failure for row in judged),
    )
