"""The smallest part of a plan that can be withheld in place of an order."""

from mdt.chart.assertion import Span
from mdt.safety.plans.intents import Statement
from mdt.safety.plans.phrasing import choice, pattern


def item_spans(said: list[Statement], plain: str) -> list[Span]:
    """A span for each statement of one clause. Those that cannot be parted share a span."""
    clause = said[0].clause
    cuts = [_cut(each) for each in said]
    bullet = pattern("bullet").match(plain, clause.start)
    task = pattern("next_task").search(plain, said[-1].name.end, clause.end)
    starts, start = [], bullet.end() if bullet else clause.start
    for cut in cuts:
        starts.append(start := cut.end if cut else start)
    ends, end = [], task.start() if task else clause.end
    for cut in reversed(cuts):
        ends.append(end)
        end = cut.start if cut else end
    return [Span(*span) for span in zip(starts, reversed(ends), strict=True)]


def _cut(each: Statement) -> Span | None:
    """The last separator before the drug that leaves it its own "avoid" or "if"."""
    cues = choice("before").finditer(each.before)
    guards = [cue.start() for cue in cues if cue.lastgroup in ("stop", "switch")]
    if each.cue and not (
        each.is_order and pattern("separator").search(each.before, each.cue.end())
    ):
        guards.append(each.cue.start())
    if condition := pattern("own_clause").search(each.before):
        guards.append(condition.start())
    found = list(pattern("separator").finditer(each.before[: min(guards, default=None)]))
    offset = each.name.start - len(each.before)
    return Span(offset + found[-1].start(), offset + found[-1].end()) if found else None
