"""The experiments on multiple-choice questions."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mdt.cli.evaluate.options import Printout, chosen, experiment_command, scored

if TYPE_CHECKING:
    from mdt.evaluation.datasets.questions import Question
    from mdt.evaluation.harness.experiment import Experiment
    from mdt.evaluation.methods.arms import Arm

app = typer.Typer()


class Protocol(StrEnum):
    mdt = "mdt"
    report = "report"


class Pool(StrEnum):
    site = "site"
    paper = "paper"


Specialties = Annotated[
    Pool, typer.Option(case_sensitive=False, help="The site's specialties, or MDTeamGPT's eight.")
]
TRAINING = "Questions to learn from. Any that is also in FILE is left out."
Train = Annotated[Path | None, typer.Option(help=TRAINING)]
TrainLimit = Annotated[int, typer.Option(min=1, help="Learn from at most this many.")]
Method = Annotated[Protocol, typer.Option(case_sensitive=False)]
Rounds = Annotated[
    int | None, typer.Option(min=1, max=30, help="The most rounds. [default: mdt 10, report 5]")
]
Errors = Annotated[bool, typer.Option("--errors", help="Class each wrong answer, at a call each.")]
METHODS = (
    "single, few-shot, cot, few-shot-cot, react, self-consistency, medprompt, mdt, report or all"
)


@app.command()
@experiment_command
async def questions(
    experiment: "Experiment",
    method: Annotated[
        list[str] | None, typer.Option(help=f"{METHODS}. May be repeated. [default: mdt,single]")
    ] = None,
    train: Train = None,
    train_limit: TrainLimit = 600,
    rounds: Rounds = None,
    pool: Specialties = Pool.site,
    errors: Errors = False,
) -> Printout:
    """Compare methods and models on multiple-choice questions."""
    from mdt.evaluation.methods.arms import METHODS, Arm

    methods = chosen(method or ["mdt", "single"], list(METHODS), "method")
    test = _read(experiment.file)
    training = _training(experiment, train, test, train_limit)
    arms = [Arm(name, name, training, rounds) for name in methods]
    return await _run(experiment, arms, test, pool, errors, reference="single")


@app.command()
@experiment_command
async def ablations(
    experiment: "Experiment",
    method: Method = Protocol.mdt,
    only: Annotated[
        list[str] | None, typer.Option(help="An arm, such as no-lead. May be repeated.")
    ] = None,
    size: Annotated[
        list[int] | None, typer.Option(min=1, max=26, help="A panel's size. May be repeated.")
    ] = None,
    train: Train = None,
    train_limit: TrainLimit = 600,
    rounds: Rounds = None,
    pool: Specialties = Pool.site,
    errors: Errors = False,
) -> Printout:
    """Leave out each part of a protocol in turn. With --train, each lesson table too."""
    from mdt.app.choices import Choices
    from mdt.evaluation.methods.arms import PAPERS_POOL, Arm, ablations

    test = _read(experiment.file)
    whole = Arm(method.value, method.value, _training(experiment, train, test, train_limit), rounds)
    seats = PAPERS_POOL if pool is Pool.paper else len(Choices(experiment.site).pool)
    _, *arms = ablations(whole, size or (), seats)
    names = chosen(only or ["all"], [arm.name for arm in arms], "arm")
    return await _run(
        experiment, [whole, *(arm for arm in arms if arm.name in names)], test, pool, errors
    )


@app.command()
@experiment_command
async def curve(
    experiment: "Experiment",
    train: Annotated[Path, typer.Option(help=TRAINING)],
    at: Annotated[
        list[int] | None,
        typer.Option(min=0, help="Test after so many. May be repeated. [default: 0, 100 … 900]"),
    ] = None,
    method: Method = Protocol.mdt,
    rounds: Rounds = None,
    pool: Specialties = Pool.site,
) -> Printout:
    """Measure accuracy as the team learns from more and more cases."""
    from mdt.evaluation.methods.arms import Arm, curve

    test = _read(experiment.file)
    whole = Arm("", method.value, _training(experiment, train, test), rounds)
    return await _run(experiment, curve(whole, at or ()), test, pool)


@app.command()
@experiment_command
async def transfer(
    experiment: "Experiment",
    train: Annotated[list[Path], typer.Option(help=f"{TRAINING} An arm for each one given.")],
    train_limit: TrainLimit = 600,
    method: Method = Protocol.mdt,
    rounds: Rounds = None,
    pool: Specialties = Pool.site,
) -> Printout:
    """Carry lessons from other sets of questions to this one."""
    from mdt.evaluation.methods.arms import Arm

    test, arms = _read(experiment.file), [Arm("no lessons", method.value, rounds=rounds)]
    for file in dict.fromkeys(train):
        name = file.stem if [f.stem for f in train].count(file.stem) == 1 else file
        training = _training(experiment, file, test, train_limit)
        arms.append(Arm(f"lessons from {name}", method.value, training, rounds))
    return await _run(experiment, arms, test, pool)


def _read(file: Path) -> list["Question"]:
    from mdt.evaluation.datasets.questions import Question
    from mdt.evaluation.datasets.rows import read_rows

    return read_rows(file, Question)


def _training(
    experiment: "Experiment", file: Path | None, test: list["Question"], most: int | None = None
) -> list["Question"]:
    """The training questions that are nowhere in the test file, whatever --limit is."""
    from mdt.case.values import Problem
    from mdt.evaluation.datasets.questions import apart_from

    if file is None:
        return []
    every = _read(file)
    if not (usable := apart_from(every, test)):
        raise Problem(f"Every question of {file} is a test question, so none can be learned from.")
    if left_out := len(every) - len(usable):
        experiment.notes.append(
            f"Left out of {file.name} as test questions or repeats: {left_out:,}."
        )
    if most:
        experiment.notes.append(f"Training questions from {file.name}: {min(most, len(usable)):,}.")
    return experiment.ordered(usable)[:most]


async def _run(
    experiment: "Experiment",
    arms: list["Arm"],
    test: list["Question"],
    pool: Pool,
    errors: bool = False,
    reference: str | None = None,
) -> Printout:
    from mdt.evaluation.methods.arms import run_arms

    asked = experiment.sample(test)
    if pool is Pool.paper:
        arms = [replace(arm, papers_pool=True) for arm in arms]
        experiment.notes.append("Triage chose among the eight specialties of MDTeamGPT.")
    if 1 < len(asked) < len(test) and len({question.answer for question in asked}) == 1:
        experiment.notes.append(
            "They all have the same right answer. --shuffle gives a fair sample."
        )
    limits = {arm.method: arm.max_rounds for arm in arms if arm.max_rounds}
    experiment.notes += [f"The limit on rounds for {name} was {n}." for name, n in limits.items()]
    results = await experiment.on_each_model(lambda run: run_arms(run, arms, asked, errors))
    return scored(experiment, results, reference)
