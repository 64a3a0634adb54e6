"""The papers' experiments on questions. Each is a list of arms, and one function runs them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from mdt.case.config import Part
from mdt.case.lesson import Lesson, Table
from mdt.case.values import Problem
from mdt.evaluation.datasets.questions import Question
from mdt.evaluation.harness.outcomes import Result, Trial, marked
from mdt.evaluation.harness.run import Run
from mdt.evaluation.methods.baselines import BASELINES, Baseline, bundled_examples
from mdt.evaluation.methods.panels import PANELS, Panel
from mdt.evaluation.methods.training import examples, train
from mdt.evaluation.scoring.mistakes import classified
from mdt.kb.memory import TABLES

METHODS = (*BASELINES, *PANELS)
STAGES: dict[str, list[tuple[Part, ...]]] = {
    "mdt": [("lead",), ("window",), ("lead", "window")],
    "report": [("question-analyses",), ("option-analyses",), ("vote",)],
}
EXPERTS: list[tuple[Part, ...]] = [("most-relevant",), ("least-relevant",)]
SIZES = {"mdt": (3, 5, 8), "report": (1, 3)}


@dataclass(frozen=True)
class Arm:
    name: str
    method: str
    training: Sequence[Question] = ()
    rounds: int | None = None
    without: tuple[Part, ...] = ()
    panel_size: int | None = None
    tables: tuple[Table, ...] = TABLES

    @property
    def most_rounds(self) -> int | None:
        return (self.rounds or PANELS[self.method]) if self.method in PANELS else None


def ablations(full: Arm, sizes: Sequence[int], pool: int) -> list[Arm]:
    """The whole method first, then each with one thing changed."""
    if full.method == "mdt":
        if any(not 2 <= size <= pool for size in sizes):
            raise Problem(f"A panel's size must be from 2 to {pool}, the seats in the pool.")
        sizes = sizes or [size for size in SIZES["mdt"] if size <= pool]
    arms = [full]
    for parts in STAGES[full.method] + EXPERTS:
        arms.append(replace(full, name="-".join(["no", *parts]), without=parts))
    for size in dict.fromkeys(sizes or SIZES[full.method]):
        arms.append(replace(full, name=f"size-{size}", panel_size=size))
    if full.training:
        arms.append(replace(full, name="no-correct-kb", tables=("chain_kb",)))
        arms.append(replace(full, name="no-chain-kb", tables=("correct_kb",)))
        arms.append(replace(full, name="no-lessons", training=()))
    return arms


def curve(full: Arm, sizes: Sequence[int]) -> list[Arm]:
    """By default every hundredth case up to 900, as far as the training file goes."""
    most = len(full.training)
    if any(size > most for size in sizes):
        raise Problem(f"The training file has only {most:,} questions that are not in the test.")
    sizes = sorted({0, *(sizes or (min(size, most) for size in range(0, 901, 100)))})
    return [replace(full, name=f"after {n}", training=full.training[:n]) for n in sizes]


async def run_arms(
    run: Run, arms: Sequence[Arm], questions: Sequence[Question], errors: bool
) -> list[Result]:
    lessons = await _lessons(run, arms)
    results = []
    for arm in arms:
        if arm.method in PANELS:
            trials = await _by_panel(run, arm, questions, lessons[arm.name])
        else:
            trials = await _by_baseline(run, arm, questions)
        rows = [
            marked(t, q.id, q.answer, q.subject) for q, t in zip(questions, trials, strict=True)
        ]
        if errors:
            rows = await classified(run, questions, rows)
        trained = len(arm.training) if arm.method in PANELS else None
        results.append(
            Result(name=arm.name, model=run.bench.name, rows=tuple(rows), trained_on=trained)
        )
    return results


def _panel(run: Run, arm: Arm, **changes: object) -> Panel:
    terms = run.bench.terms(arm.method, {"rounds": arm.most_rounds, **changes})
    return Panel(run.bench, terms, run.seed)


async def _lessons(run: Run, arms: Sequence[Arm]) -> dict[str, list[Lesson]]:
    """The whole method learns, once for all the arms whose training starts alike."""
    trained: list[tuple[Arm, list[Lesson | None]]] = []
    lessons = {}
    for arm in sorted(arms, key=lambda arm: -len(arm.training)):
        if arm.method in PANELS:
            n = len(arm.training)
            alike = (
                learned
                for longer, learned in trained
                if (longer.method, longer.training[:n]) == (arm.method, arm.training)
            )
            if (learned := next(alike, None)) is None:
                learned = await train(run, _panel(run, arm), arm.training)
                trained.append((arm, learned))
            lessons[arm.name] = list(filter(None, learned[:n]))
    return lessons


async def _by_panel(
    run: Run, arm: Arm, questions: Sequence[Question], lessons: Sequence[Lesson]
) -> list[Trial]:
    panel = _panel(run, arm, without=arm.without, panel_size=arm.panel_size)
    recallable = [lesson.id for lesson in lessons if lesson.table in arm.tables]
    depends_on = panel.terms.model_dump(exclude={"without"}), arm.without, recallable
    stock = partial(run.bench.stock, lessons, arm.tables)
    return await run.each(arm.name, questions, panel.answer, depends_on, stock)


async def _by_baseline(run: Run, arm: Arm, questions: Sequence[Question]) -> list[Trial]:
    shown = []
    if arm.method.startswith("few-shot"):
        shown = await examples(run, arm.training, arm.method.endswith("cot"))
        shown = shown or bundled_examples(run.bench)
    baseline = Baseline(run.bench, arm.method, run.seed, shown)
    return await run.each(arm.name, questions, baseline, (arm.method, shown))
