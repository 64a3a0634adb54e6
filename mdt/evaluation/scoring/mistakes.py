"""Sorting wrong answers into MedAgents' four classes of error, without making a lesson of them."""

from collections.abc import Sequence

from mdt import prompts
from mdt.case.lesson import ErrorClass
from mdt.case.panel import REFLECTOR
from mdt.case.values import Value
from mdt.evaluation.datasets.questions import Question
from mdt.evaluation.datasets.rows import Item
from mdt.evaluation.harness.bench import render
from mdt.evaluation.harness.meter import Meter
from mdt.evaluation.harness.outcomes import Outcome, Row
from mdt.evaluation.harness.run import Run
from mdt.evaluation.methods.baselines import example
from mdt.llm.call import Call


class Miss(Item):
    question: Question
    given: str
    reasons: str


class Fault(Value):
    reasons: str
    error_class: ErrorClass


async def classified(run: Run, questions: Sequence[Question], rows: Sequence[Row]) -> list[Row]:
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
