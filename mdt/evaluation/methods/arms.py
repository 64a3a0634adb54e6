"""The papers' experiments on questions. Each is a list of arms, and one function runs them all."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from mdt import prompts
from mdt.app.choices import Choices
from mdt.case.config import Part
from mdt.case.lesson import ErrorClass, Lesson, Table
from mdt.case.panel import REFLECTOR
from mdt.case.values import Problem, Value
from mdt.evaluation.datasets.questions import Question
from mdt.evaluation.datasets.rows import Item
from mdt.evaluation.harness.bench import render
from mdt.evaluation.harness.journal import Meter
from mdt.evaluation.harness.outcomes import Outcome, Result, Row, Trial, marked
from mdt.evaluation.harness.run import Run
from mdt.evaluation.methods.baselines import (
    BASELINES,
    Baseline,
    Example,
    bundled_examples,
    example,
    explain,
)
from mdt.evaluation.methods.panels import PANELS, Panel
from mdt.kb.memory import TABLES
from mdt.llm.call import Call
from mdt.settings import Settings

METHODS = (*BASELINES, *PANELS)
STAGES: dict[str, list[tuple[Part, ...]]] = {
    "mdt": [("lead",), ("window",), ("lead", "window")],
    "report": [("question-analyses",), ("option-analyses",), ("vote",)],
}
EXPERTS: list[tuple[Part, ...]] = [("most-relevant",), ("least-relevant",)]
SIZES = {"mdt": (3, 5, 8), "report": (1, 3)}
PAPERS_POOL = 8
"""The bundled roster starts with the specialties of MDTeamGPT."""
BATCH = 50
"""Cases that are discussed together, knowing the lessons of the batches before."""
SHOTS = 5


@dataclass(frozen=True)
class Arm:
    name: str
    method: str
    training: Sequence[Question] = ()
    rounds: int | None = None
    without: tuple[Part, ...] = ()
    panel_size: int | None = None
    tables: tuple[Table, ...] = TABLES
    papers_pool: bool = False

    @property
    def max_rounds(self) -> int | None:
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
            rows = await _classified(run, questions, rows)
        trained = len(arm.training) if arm.method in PANELS else None
        results.append(
            Result(name=arm.name, model=run.bench.name, rows=tuple(rows), trained_on=trained)
        )
    return results


def _panel(run: Run, arm: Arm) -> Panel:
    changes: dict[str, object] = {
        "rounds": arm.max_rounds,
        "panel_size": arm.panel_size,
        "without": arm.without,
    }
    if arm.papers_pool:
        bundled = Choices(Settings.model_construct()).pool
        changes |= {"pool": bundled[:PAPERS_POOL], "without": (*arm.without, "other-fields")}
    return Panel(run.bench, run.bench.case_config(arm.method, changes), run.seed)


async def _lessons(run: Run, arms: Sequence[Arm]) -> dict[str, list[Lesson]]:
    """Returns each arm's lessons. Arms whose training starts alike share one training run."""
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
                whole = _panel(run, replace(arm, without=(), panel_size=None))
                learned = await _train(run, whole, arm.training)
                trained.append((arm, learned))
            lessons[arm.name] = list(filter(None, learned[:n]))
    return lessons


async def _by_panel(
    run: Run, arm: Arm, questions: Sequence[Question], lessons: Sequence[Lesson]
) -> list[Trial]:
    panel = _panel(run, arm)
    recallable = [lesson.id for lesson in lessons if lesson.table in arm.tables]
    depends_on = panel.config.model_dump(exclude={"without"}), arm.without, recallable
    set_lessons = partial(run.bench.set_lessons, lessons, arm.tables)
    return await run.each(arm.name, questions, panel.answer, depends_on, set_lessons)


async def _by_baseline(run: Run, arm: Arm, questions: Sequence[Question]) -> list[Trial]:
    shown, nearest = list[Example](), dict[str, list[Example]]()
    if arm.method in ("few-shot", "few-shot-cot"):
        shown = await _examples(run, arm.training, reasoned=arm.method == "few-shot-cot")
        shown = shown or bundled_examples(run.bench)
    solved = await _solved(run, arm.training) if arm.method == "medprompt" else []
    if solved:
        nearest = await _nearest(run, solved, questions)
    elif arm.method == "medprompt":
        shown = bundled_examples(run.bench)
    baseline = Baseline(run.bench, arm.method, run.seed, shown, nearest)
    return await run.each(arm.name, questions, baseline, (arm.method, shown or solved))


async def _train(run: Run, panel: Panel, questions: Sequence[Question]) -> list[Lesson | None]:
    """Each question's lesson, in order. The first n are the same however many follow."""
    lessons: list[Lesson | None] = []
    for start in range(0, len(questions), BATCH):
        batch, known = questions[start : start + BATCH], list(filter(None, lessons))
        trials = await run.each(
            f"training, {start + 1} to {start + len(batch)}",
            batch,
            panel.learn,
            ("training", panel.config, [lesson.id for lesson in known]),
            partial(run.bench.set_lessons, known),
        )
        lessons += [trial.lesson for trial in _finished(batch, trials)]
    return lessons


async def _examples(run: Run, questions: Sequence[Question], reasoned: bool) -> list[Example]:
    chosen = random.Random(run.seed).sample(questions, min(SHOTS, len(questions)))
    if not reasoned:
        return [example(run.bench, question) for question in chosen]
    trials = await run.each("worked examples", chosen, partial(explain, run.bench), "explanation")
    explained = zip(chosen, _finished(chosen, trials), strict=True)
    return [example(run.bench, question, trial.reasons) for question, trial in explained]


async def _solved(run: Run, questions: Sequence[Question]) -> list[Example]:
    """The training questions that the model gets right, each with its own reasoning."""
    trials = await run.each(
        "solved examples", questions, Baseline(run.bench, "cot", run.seed), "solving"
    )
    tried = zip(questions, _finished(questions, trials), strict=True)
    return [example(run.bench, q, trial.reasons) for q, trial in tried if trial.answer == q.answer]


async def _nearest(
    run: Run, solved: Sequence[Example], questions: Sequence[Question]
) -> dict[str, list[Example]]:
    """For each question's id, the five examples nearest in meaning, with the nearest last."""
    examples = [*solved, *(example(run.bench, question) for question in questions)]
    vectors = await run.bench.app.embedder.embed(
        [f"{x.case.background} {x.case.question}" for x in examples]
    )
    return {
        question.id: [solved[n] for n in (vectors[: len(solved)] @ vector).argsort()[-SHOTS:]]
        for question, vector in zip(questions, vectors[len(solved) :], strict=True)
    }


def _finished(questions: Sequence[Question], trials: list[Trial]) -> list[Trial]:
    """Returns the trials, or stops the run if an outage spoiled one that later work rests on."""
    for question, trial in zip(questions, trials, strict=True):
        if trial.unfinished:
            why = trial.failure.rstrip(".") or "a reply could not be read"
            raise Problem(
                f"Training was cut short at question {question.id!r}: {why}. Run the same "
                "command again to go on. If that question always fails, take it out."
            )
    return trials


class Miss(Item):
    question: Question
    given: str
    reasons: str


class Fault(Value):
    reasons: str
    error_class: ErrorClass


async def _classified(run: Run, questions: Sequence[Question], rows: Sequence[Row]) -> list[Row]:
    """Returns the rows with each wrong answer put in one of MedAgents' four classes of error."""

    async def classify(miss: Miss, meter: Meter) -> Outcome:
        asked = example(run.bench, miss.question, miss.reasons)
        prompt = render("fault", **vars(asked), given=miss.given)
        said = (await meter.ask(Call(REFLECTOR.id, prompts.rules(), prompt, Fault))).result
        return Outcome(error_class=said.error_class if isinstance(said, Fault) else None)

    misses = [
        Miss.model_construct(id=row.id, question=question, given=row.given, reasons=row.reasons)
        for question, row in zip(questions, rows, strict=True)
        if row.given and not row.correct
    ]
    trials = await run.each("  its errors by class", misses, classify, "errors")
    found = {
        miss.id: {"error_class": trial.error_class}
        | ({"unfinished": True} if trial.unfinished else {})
        for miss, trial in zip(misses, trials, strict=True)
    }
    return [row.model_copy(update=found.get(row.id)) for row in rows]
