"""The files and the terminal's lines for advice on open questions."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mdt.evaluation.report import render, save, words
from mdt.evaluation.scoring.advice import MEASURES, AdviceFindings, Advised
from mdt.evaluation.scoring.statistics import Estimate

FEWEST_CASES = 10
"""With fewer, a bootstrap interval is too narrow to give a verdict."""


def as_json(findings: AdviceFindings) -> dict[str, Any]:
    """All the findings, with the panel's figures at the top level."""
    whole = findings.model_dump(mode="json")
    panel: dict[str, Any] = whole["arms"][0]
    return panel | whole


def write(folder: Path, findings: AdviceFindings, rows: Sequence[Advised]) -> dict[str, Path]:
    page = render(
        "advice.html",
        **dict(findings),
        experiment="consults",
        rows=rows,
        ends=[end for arm in findings.arms for ends in arm.intervals.values() for end in ends],
        measures=MEASURES,
        headlines=list(headlines(findings)),
        warnings=list(warnings(findings)),
    )
    lines = [{"id": row.id} | row.figures | row.model_dump(mode="json") for row in rows]
    return save(folder, "consults", page, lines, as_json(findings))


def headlines(findings: AdviceFindings) -> Iterator[str]:
    for comparison in findings.comparisons:
        low, high = (f1 := comparison.differences["f1"]).interval
        verdict = "too close to call"
        if findings.arms[0].n < FEWEST_CASES:
            verdict = "on too few cases to call"
        elif low > 0 or high < 0:
            verdict = "better" if low > 0 else "worse"
        where = f" on {comparison.model}" if len(findings.comparisons) > 1 else ""
        ratio = comparison.length_ratio
        length = f" Its replies are {ratio:.2f} times as long." if ratio else ""
        yield f"The panel against one call{where}: F1 {_difference(f1)}, {verdict}.{length}"


def warnings(findings: AdviceFindings) -> Iterator[str]:
    yield from words.warnings(findings.unfinished, [arm.model for arm in findings.arms])
    for id, why in findings.unjudged.items():
        yield f"Case {id!r} is left out, since the judge gave no usable marks: {why}."


def for_the_terminal(findings: AdviceFindings) -> Iterator[str]:
    for arm in findings.arms:
        yield f"{arm.name} on {arm.model}: {arm.n:,} scored, {arm.failures:,} with no reply"
        for name, (low, high) in arm.intervals.items():
            yield f"  {MEASURES[name]} {getattr(arm, name):.2f} ({low:.2f} to {high:.2f})"
        yield f"  each: {arm.calls:.1f} calls, {arm.words:,.0f} words"
    yield ""
    yield from headlines(findings)
    for comparison in findings.comparisons:
        recall, precision = (comparison.differences[name] for name in ("recall", "precision"))
        yield f"  Recall {_difference(recall)}, precision {_difference(precision)}"
    yield from findings.notes
    yield "In brackets are 95% intervals."


def _difference(estimate: Estimate) -> str:
    return f"{words.signed(estimate.value)} ({' to '.join(map(words.signed, estimate.interval))})"
