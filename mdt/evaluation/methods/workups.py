"""Accuracy against cost: each variant of the workup, facing the gatekeeper and the judge."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import get_args

from mdt.bot.handlers.messages import Message, on_message
from mdt.case.config import CaseConfig
from mdt.case.costs import spent
from mdt.case.outputs import Abstention, Decision, Differential
from mdt.case.state import Case
from mdt.case.values import Variant
from mdt.evaluation.datasets.hidden_file import HiddenFile, Patient
from mdt.evaluation.harness.bench import EXAMINER, Bench
from mdt.evaluation.harness.journal import Meter
from mdt.evaluation.harness.outcomes import Outcome, Result, marked
from mdt.evaluation.harness.run import Run
from mdt.evaluation.methods.examiners import CORRECT_FROM, Gatekeeper, judge
from mdt.evaluation.methods.panels import concluded
from mdt.orchestrator.advance import advance

VARIANTS: tuple[str, ...] = get_args(Variant)


def workup_arms(
    variants: Sequence[str], budgets: Sequence[int], turns: int
) -> dict[str, dict[str, object]]:
    """Each arm's name with its config. The budgeted variant has an arm for each budget."""
    arms: dict[str, dict[str, object]] = {}
    for variant in variants:
        for budget in budgets if variant == "budgeted" else [None]:
            name = variant if budget is None else f"{variant} {budget:,}"
            arms[name] = {"variant": variant, "budget": budget, "rounds": turns}
            # The gatekeeper answers in full at once, so there is never anything to wait for.
            arms[name]["without"] = frozenset({"patience"})
    return arms


async def run_workups(
    run: Run, arms: Mapping[str, Mapping[str, object]], patients: Sequence[Patient]
) -> list[Result]:
    results = []
    for name, changes in arms.items():
        config = run.bench.case_config("workup", changes)
        trials = await run.each(name, patients, partial(_work_up, run.bench, config), config)
        rows = tuple(
            marked(
                trial, patient.id, patient.diagnosis, matches=(trial.judged or 0) >= CORRECT_FROM
            )
            for patient, trial in zip(patients, trials, strict=True)
        )
        results.append(Result(name=name, model=run.bench.name, rows=rows))
    return results


async def _work_up(bench: Bench, config: CaseConfig, patient: Patient, meter: Meter) -> Outcome:
    """Runs one workup, posting the gatekeeper's replies as a clinician would, and judges it."""
    case = await bench.open(patient.referral, config)
    gatekeeper = Gatekeeper(HiddenFile.of(patient, case), meter)
    while (case := await advance(bench.services(meter), case.id)).awaits_results:
        turn = case.round.topic
        findings = await gatekeeper.reply(case.choices[turn])
        await on_message(bench.app.bot, EXAMINER, case.id, Message(str(turn), findings))

    outcome = concluded(case).model_copy(update={"spent": spent(case)})
    if outcome.failure or outcome.blocked:
        return outcome
    answer = _diagnosis(case)
    score = await judge(gatekeeper.file, answer, meter)
    if isinstance(score, Abstention):
        failure = f"The judge gave no usable score: {score.reason}."
        return outcome.model_copy(update={"answer": answer, "failure": failure})
    return outcome.model_copy(update={"answer": answer, "judged": score})


def _diagnosis(case: Case) -> str:
    """Returns the panel's diagnosis or, if it is unsure, the likeliest."""
    if case.reply and case.reply.answer:
        return case.reply.answer
    if (decision := case.output(case.round.topic, Decision)) and decision.answer:
        return decision.answer
    differential = case.output(case.round.topic, Differential)
    assert differential
    return differential.ranked[0].name
