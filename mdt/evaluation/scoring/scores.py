"""The figures of each arm, and the paired comparisons between arms."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from mdt.case.values import Usage, Value
from mdt.evaluation.harness.outcomes import Result
from mdt.evaluation.scoring import statistics as s

Prices = Mapping[str, tuple[float, float]]
"""For a million tokens read and written, by model. The empty name stands for any model."""


class Score(Value):
    """Calls, tokens and cost are totals. `seconds`, `rounds` and `spent` are means."""

    name: str
    model: str
    n: int
    correct: int
    accuracy: float
    interval: s.Interval
    macro_f1: float | None
    macro_f1_interval: s.Interval | None
    failures: int
    failure_reasons: dict[str, int]
    unfinished: int
    blocked: int
    before_gate: s.Rate | None
    unanimous: s.Rate | None
    unanimous_at_once: s.Rate | None
    split: s.Rate | None
    calls: int
    prompt_tokens: int
    reply_tokens: int
    cost: float | None
    seconds: float
    rounds: float | None
    spent: s.Estimate | None
    judged: dict[int, int]
    errors: dict[str, int]
    groups: dict[str, s.Rate | None]
    trained_on: int | None
    rates: dict[str, s.Rate | None]


class Comparison(Value):
    """`arm` and `against` are places in the list of arms. `p` is adjusted for their number."""

    arm: int
    against: int
    difference: float
    interval: s.Interval
    only_arm_right: int
    only_against_right: int
    p: float


def score(result: Result, prices: Prices) -> Score:
    rows = result.rows
    accuracy = s.rate(row.correct for row in rows)
    assert accuracy
    spent = [row.spent for row in rows if row.spent is not None]
    rounds = [row.rounds for row in rows if row.rounds]
    f1 = None if spent else s.macro_f1([row.right for row in rows], [row.given for row in rows])
    use = sum((use for row in rows for use in row.use.values()), Usage())
    groups = defaultdict(list)
    for row in rows:
        groups[row.group].append(row.correct)

    def accuracy_when(*agreements: str) -> s.Rate | None:
        return s.rate(r.correct for r in rows if r.agreement in agreements and not r.failure)

    return Score(
        name=result.name,
        model=result.model,
        n=len(rows),
        correct=accuracy.count,
        accuracy=accuracy.rate,
        interval=accuracy.interval,
        macro_f1=f1.value if f1 else None,
        macro_f1_interval=f1.interval if f1 else None,
        failures=sum(bool(row.failure) for row in rows),
        failure_reasons=Counter(row.failure for row in rows if row.failure),
        unfinished=sum(row.unfinished for row in rows),
        blocked=sum(row.blocked for row in rows),
        before_gate=s.rate(r.answer == r.right for r in rows) if rounds and not spent else None,
        unanimous=accuracy_when("at once", "after discussion"),
        unanimous_at_once=accuracy_when("at once"),
        split=accuracy_when("split"),
        **dict(use),
        cost=cost([row.use for row in rows], prices) if use.tokens else None,
        seconds=fmean(row.seconds for row in rows),
        rounds=fmean(rounds) if rounds else None,
        spent=s.mean(spent) if spent else None,
        judged=Counter(sorted(row.judged for row in rows if row.judged)),
        errors=Counter(row.error_class for row in rows if row.error_class),
        groups={group: s.rate(hits) for group, hits in sorted(groups.items()) if group},
        trained_on=result.trained_on,
        rates=result.rates,
    )


def cost(uses: Sequence[Mapping[str, Usage]], prices: Prices) -> float | None:
    """The total for each row's use by model, or None unless every one of them has a price."""
    total = 0.0
    for model, use in (pair for row in uses for pair in row.items()):
        if not (price := prices.get(model) or prices.get("")):
            return None
        total += use.prompt_tokens * price[0] + use.reply_tokens * price[1]
    return total / 1e6


def compare(results: Sequence[Result], reference: str | None) -> list[Comparison]:
    """Each arm against its model's reference arm, and against itself on the first model."""
    found = []
    for arm, against in _pairs(results, reference):
        paired = zip(results[arm].rows, results[against].rows, strict=True)
        n = Counter((mine.correct, other.correct) for mine, other in paired)
        wins, losses = n[True, False], n[False, True]
        difference = s.paired_difference(n[True, True], wins, losses, n[False, False])
        found.append(
            Comparison(
                arm=arm,
                against=against,
                difference=difference.value,
                interval=difference.interval,
                only_arm_right=wins,
                only_against_right=losses,
                p=s.mcnemar(wins, losses),
            )
        )
    adjusted = s.holm([comparison.p for comparison in found])
    return [c.model_copy(update={"p": p}) for c, p in zip(found, adjusted, strict=True)]


def _pairs(results: Sequence[Result], reference: str | None) -> Iterator[tuple[int, int]]:
    places = {(result.name, result.model): place for place, result in enumerate(results)}
    first = results[0]
    for (name, model), place in places.items():
        within = places.get((reference or "", model), places[first.name, model])
        yield from ((place, x) for x in (within, places[name, first.model]) if x != place)
