"""Findings in words, for the page and for the terminal."""

from collections.abc import Iterable, Iterator

from mdt.evaluation.harness.experiment import Findings
from mdt.evaluation.scoring.scores import Comparison, Score
from mdt.evaluation.scoring.statistics import Rate
from mdt.llm.models import is_toy

SIGNIFICANT = 0.05
HEADLINES = 3
TITLES = {
    "questions": "Accuracy on questions",
    "ablations": "What each part adds",
    "curve": "The learning curve",
    "transfer": "Lessons from another set",
    "workup": "The workup: accuracy against cost",
    "reviewer": "The safety reviewer on planted errors",
    "votes": "A panel of recorded answers",
}


def percent(share: float) -> str:
    return f"{share:.1%}"


def points(difference: float) -> str:
    return f"{round(difference * 100, 1) or 0:+.1f}".replace("-", "−").replace("+0.0", "0.0")


def signed(difference: float) -> str:
    return f"{round(difference, 2) or 0:+.2f}".replace("-", "−").replace("+0.00", "0.00")


def amount(number: float) -> str:
    """Three figures, and never an exponent."""
    if number >= 100:
        return f"{number:,.0f}"
    return f"{float(f'{number:.3g}'):f}".rstrip("0").rstrip(".")


def labels(findings: Findings) -> list[str]:
    several = len({arm.model for arm in findings.arms}) > 1
    return [f"{arm.name} on {arm.model}" if several else arm.name for arm in findings.arms]


def verdict(comparison: Comparison) -> str:
    if comparison.p >= SIGNIFICANT:
        return "too close to call"
    return "better" if comparison.difference > 0 else "worse"


def headlines(findings: Findings) -> Iterator[str]:
    names = labels(findings)
    for arm in findings.arms:
        whose = f" by {arm.model}" if len(names) > 1 else ""
        yield from (f"{name.capitalize()}{whose}: {rate}." for name, rate in _rates(arm))
    clear = [c for c in findings.comparisons if c.p < SIGNIFICANT]
    for c in sorted(clear, key=lambda c: -abs(c.difference))[:HEADLINES]:
        low, high = sorted(map(abs, c.interval))
        yield (
            f"{names[c.arm]} is {verdict(c)} than {names[c.against]}, by "
            f"{abs(c.difference) * 100:.1f} points ({low * 100:.1f} to {high * 100:.1f})"
            f"{_at_a_cost(findings.arms[c.arm], findings.arms[c.against], findings.currency)}."
        )
    if len(clear) > HEADLINES:
        yield f"These are the largest of {len(clear)} clear differences."
    if findings.comparisons and not clear:
        yield f"With {findings.arms[0].n:,} asked, no difference here is more than chance explains."
    if not findings.comparisons and not findings.arms[0].rates:
        arm = findings.arms[0]
        yield f"{arm.name} got {arm.correct:,} of {arm.n:,} right: {_accuracy(arm)}."


def warnings(unfinished: int, models: Iterable[str]) -> Iterator[str]:
    if unfinished:
        yield (
            f"Unfinished: the endpoint failed on {unfinished:,} of the rows, so these figures are "
            "too low. Run the same command again, and only those rows are asked."
        )
    if any(map(is_toy, models)):
        yield (
            "A demonstration model is at chance on medicine. "
            "These figures test the machinery and say nothing about the methods."
        )


def for_the_terminal(findings: Findings) -> Iterator[str]:
    names = labels(findings)
    for name, arm in zip(names, findings.arms, strict=True):
        yield f"{name}: {arm.correct:,} of {arm.n:,} right, {_accuracy(arm)}"
        yield from (f"  {line}" for line in _details(arm, findings.currency))
    yield ""
    for c in findings.comparisons:
        yield (
            f"{names[c.arm]} against {names[c.against]}: {points(c.difference)} points "
            f"({' to '.join(map(points, c.interval))}), {verdict(c)}"
        )
    yield from findings.notes
    yield "In brackets are 95% intervals."


def _at_a_cost(arm: Score, other: Score, currency: str) -> str:
    if arm.spent and other.spent:
        return (
            f", at {amount(arm.spent.value)} {currency} a case against {amount(other.spent.value)}"
        )
    mine, theirs = (score.prompt_tokens + score.reply_tokens for score in (arm, other))
    times = round(mine / theirs, 1) if theirs else 0
    return "" if times in (0, 1) else f", on {times:g} times the tokens"


def _accuracy(arm: Score) -> str:
    return f"{percent(arm.accuracy)} ({' to '.join(map(percent, arm.interval))})"


def _rates(arm: Score) -> list[tuple[str, Rate]]:
    return [(name.replace("_", " "), rate) for name, rate in arm.rates.items() if rate]


def _details(arm: Score, currency: str) -> Iterator[str]:
    yield from (f"{name}: {rate}" for name, rate in _rates(arm))
    if arm.macro_f1 is not None and arm.macro_f1_interval:
        low, high = arm.macro_f1_interval
        yield f"macro F1 {arm.macro_f1:.3f} ({low:.3f} to {high:.3f})"
    for name, rate in {"unanimous": arm.unanimous, "split": arm.split}.items():
        if rate:
            yield f"right when {name}: {rate}"
    if arm.spent:
        yield f"visits and tests: {amount(arm.spent.value)} {currency} a case"
    if arm.calls:
        tokens = amount((arm.prompt_tokens + arm.reply_tokens) / arm.n)
        cost = "" if arm.cost is None else f", {amount(arm.cost / arm.n)} {currency}"
        yield f"each: {arm.calls / arm.n:.1f} calls, {tokens} tokens, {arm.seconds:.1f} s{cost}"
    if arm.errors:
        yield f"errors: {', '.join(f'{kind} {n}' for kind, n in arm.errors.items())}"
    if arm.blocked:
        yield f"{arm.blocked:,} blocked by the gate"
    yield from (f"{n:,} failed: {why}" for why, n in arm.failure_reasons.items())
