"""Lessons and worked examples, made from a training file."""

import random
from collections.abc import Sequence
from functools import partial

from mdt.case.lesson import Lesson
from mdt.case.values import Problem
from mdt.evaluation.datasets.questions import Question
from mdt.evaluation.harness.outcomes import Trial
from mdt.evaluation.harness.run import Run
from mdt.evaluation.methods.baselines import Example, example, explain
from mdt.evaluation.methods.panels import Panel

BATCH = 50
"""Cases that are discussed together, knowing the lessons of the batches before."""
SHOTS = 5


async def train(run: Run, panel: Panel, questions: Sequence[Question]) -> list[Lesson | None]:
    """Each question's lesson, in order. The first n are the same however many follow."""
    lessons: list[Lesson | None] = []
    for start in range(0, len(questions), BATCH):
        batch, known = questions[start : start + BATCH], list(filter(None, lessons))
        trials = await run.each(
            f"training, {start + 1} to {start + len(batch)}",
            batch,
            panel.learn,
            ("training", panel.terms, [lesson.id for lesson in known]),
            partial(run.bench.stock, known),
        )
        lessons += [trial.lesson for trial in _finished(batch, trials)]
    return lessons


async def examples(run: Run, questions: Sequence[Question], reasoned: bool) -> list[Example]:
    chosen = random.Random(run.seed).sample(questions, min(SHOTS, len(questions)))
    if not reasoned:
        return [example(run.bench, question) for question in chosen]
    trials = await run.each("worked examples", chosen, partial(explain, run.bench), "explanation")
    explained = zip(chosen, _finished(chosen, trials), strict=True)
    return [example(run.bench, question, trial.reasons) for question, trial in explained]


def _finished(questions: Sequence[Question], trials: list[Trial]) -> list[Trial]:
    """What follows depends on all of them, so it would be paid for again once a gap was filled."""
    for question, trial in zip(questions, trials, strict=True):
        if trial.unfinished:
            why = trial.failure.rstrip(".") or "a reply could not be read"
            raise Problem(
                f"Training was cut short at question {question.id!r}: {why}. Run the same "
                "command again to go on. If that question always fails, take it out."
            )
    return trials
