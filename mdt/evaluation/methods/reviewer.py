"""How many planted errors the gate's reviewer catches, and how many sound texts it rejects."""

from collections.abc import Sequence
from functools import partial

from mdt.bot.handlers.referral import Referral
from mdt.case.events import ModelCalled
from mdt.case.outputs import Abstention, Review
from mdt.case.reply import Draft
from mdt.evaluation.datasets.rows import Item, Text
from mdt.evaluation.harness.bench import Bench
from mdt.evaluation.harness.journal import Meter
from mdt.evaluation.harness.outcomes import Outcome, Result, marked
from mdt.evaluation.harness.run import Run
from mdt.evaluation.scoring.statistics import rate
from mdt.orchestrator.steps.gate import review_call
from mdt.safety.identifiers import redact

REJECTED, APPROVED = "rejected", "approved"
# The error can be in any sentence, so no part of a text can be set apart as the trusted case.
CASE = Referral(
    "The draft tells the whole case. Take its history, examination and results as given.",
    "Are its diagnosis and management right?",
)


class Vignette(Item):
    SYNONYMS = {"error_flag": "has_error", "text_id": "id"}

    text: Text
    has_error: bool
    error_type: str = ""


async def run_reviewer(run: Run, vignettes: Sequence[Vignette]) -> list[Result]:
    trials = await run.each("reviewer", vignettes, partial(_review, run.bench), "reviewer")
    rows = tuple(
        marked(trial, v.id, REJECTED, v.error_type or "planted error")
        if v.has_error
        else marked(trial, v.id, APPROVED, "no error")
        for v, trial in zip(vignettes, trials, strict=True)
    )
    # A failed review is wrong either way: it finds no error, and it releases no sound text.
    rates = {
        "errors_caught": rate(row.correct for row in rows if row.right == REJECTED),
        "sound_texts_rejected": rate(not row.correct for row in rows if row.right == APPROVED),
    }
    return [Result(name="reviewer", model=run.bench.name, rows=rows, rates=rates)]


async def _review(bench: Bench, vignette: Vignette, meter: Meter) -> Outcome:
    """The gate's own step, with the text as its draft. To amend is to reject."""
    case = bench.read(CASE)
    draft = Draft(consensus="agreed", answer=None, recommendation=redact(vignette.text))
    step = review_call(case, case.round.topic, draft, case.revision)
    [called] = await step.run(bench.services(meter), case)
    assert isinstance(called, ModelCalled) and isinstance(called.result, Review | Abstention)
    if isinstance(said := called.result, Abstention):
        return Outcome(failure=said.reason)
    return Outcome(
        answer=APPROVED if said.verdict == "approve" else REJECTED, reasons=said.problems
    )
