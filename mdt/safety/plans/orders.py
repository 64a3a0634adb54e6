"""Reads what a plan orders and what it stops, from its text and the fields of its steps."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from mdt.case.values import PlanStep
from mdt.chart import statements
from mdt.chart.assertion import REACH, Span
from mdt.chart.statements import Statement, flatten
from mdt.drugs.formulary import Drug, Formulary
from mdt.drugs.phrasing import choice, pattern


@dataclass(frozen=True, eq=False)
class Line:
    """What a plan says of one drug. `item` is its words, and `step` the index of its step."""

    said: Statement
    item: str
    step: int | None = None
    switched: bool = False
    """It is one of several drugs of a `change` step whose words do not say which is to go."""
    unclaimed: bool = False
    """It is a bare name in a step whose fields order no drug, as in a list of what to avoid."""
    explains: bool = False
    """It is a dose with no verb in such a step, as in the sum of a conversion."""

    @cached_property
    def waits_for(self) -> str | None:
        """What the order is put off for, as a key of the `waits_for` table in `phrasing.toml`."""
        said = self.said
        start = max(said.clause.start, said.name.start - REACH)
        words = said.plain[start : said.name.end + len(said.after)]
        if not pattern("meanwhile").search(words):
            words = f"{said.heading} {words}"
        waits = {
            found.lastgroup
            for found in choice("waits_for").finditer(words)
            if not pattern("not_its_start").search(words, 0, found.start())
        }
        return next((wait for wait in choice("waits_for").groupindex if wait in waits), None)

    @property
    def may_be_order(self) -> bool:
        """Whether the drug stands in unknown wording that says nothing against it."""
        said = self.said
        if said.intent != "mention" or not said.doses:
            return self.unclaimed
        start = max(said.clause.start, said.name.start - REACH)
        end = min(said.clause.end, said.name.end + REACH)
        return not pattern("no_order").search(f"{said.heading} {said.plain[start:end]}")

    @property
    def is_for_now(self) -> bool:
        return self.said.is_order and not self.waits_for


class Plan:
    """Every line of a plan, one order for each drug, and the names of what it stops."""

    def __init__(self, plan: str | Sequence[PlanStep], formulary: Formulary) -> None:
        self.texts: dict[int | None, str]
        if isinstance(plan, str):
            self.texts = {None: plan}
            self.lines = list(_from_text(plan, None, formulary))
        else:
            self.texts = {index: step.text for index, step in enumerate(plan)}
            self.lines = [
                line
                for index, step in enumerate(plan)
                for line in _from_step(step, index, formulary)
            ]
        self.stopped = frozenset(
            line.said.drug.name for line in self.lines if line.said.intent == "stop"
        )
        for line in self.lines:
            if line.explains and line.said.drug.name in self.stopped:
                line.said.intent, line.said.doses = "mention", []  # The dose that it had.
        self.orders = {line.said.drug: line for line in reversed(self.lines) if line.is_for_now}
        self.place = {line: index for index, line in enumerate(self.lines)}
        ordering = {line.step for line in self.lines if line.said.is_order}
        self._advice = flatten("\n".join(t for s, t in self.texts.items() if s not in ordering))

    def near(self, line: Line) -> str:
        """The words round a line, and those of the steps that order no drug."""
        name = line.said.name
        own = line.said.plain[max(0, name.start - REACH) : name.end + REACH]
        return own if line.step is None else f"{own}\n{self._advice}"

    def carrying_on(self) -> Iterator[tuple[str, int | None]]:
        """The words and the step of an order to "continue usual medicines"."""
        for step, text in self.texts.items():
            if found := pattern("carry_on").search(flatten(text)):
                yield text[found.start() : found.end()], step


def names_in(field: str) -> list[str]:
    return [name.strip() for name in re.split(r"[,;\n]|\band\b|\bor\b| \+ ", field) if name.strip()]


def _from_text(text: str, step: int | None, formulary: Formulary) -> Iterator[Line]:
    plain = flatten(text)
    overruled = [found.start() for found in pattern("overruling").finditer(plain)]
    plain = pattern("overruling").sub(lambda found: ",".ljust(len(found[0])), plain)
    for clause in statements.read(plain, formulary):
        for said in clause:
            # Whoever overrules a warning means to give the drug, whatever else they concede.
            near = bisect(overruled, said.name.start) < bisect(overruled, said.clause.end + 80)
            told = said.doses or (said.cue and said.cue.lastgroup == "give")
            if near and told and said.intent in ("mention", "allergy"):
                said.intent = "order"
        for said, (start, end) in zip(clause, _items(clause), strict=True):
            yield Line(said, text[start:end].strip(), step)


def _items(clause: list[Statement]) -> list[Span]:
    """The clause, divided at the last comma or "and" between each drug and the next."""
    plain, (start, end) = clause[0].plain, clause[0].clause
    bullet = pattern("bullet").match(plain, start)
    pieces = [Span(bullet.end() if bullet else start, end)]
    places = [0]
    for each in clause[1:]:
        if cuts := list(pattern("separator").finditer(each.before)):
            offset = each.name.start - len(each.before)
            pieces[-1] = Span(pieces[-1].start, offset + cuts[-1].start())
            pieces.append(Span(offset + cuts[-1].end(), end))
        places.append(len(pieces) - 1)
    return [pieces[place] for place in places]


def _from_step(step: PlanStep, index: int, formulary: Formulary) -> list[Line]:
    """The text's lines, corrected by the fields, and a line for each drug only they name."""
    lines = list(_from_text(step.text, index, formulary))
    if step.heading:
        for line in lines:
            line.said.heading = line.said.heading or f"{flatten(step.heading)[:REACH]}:"
    named = list(
        dict.fromkeys(d for d, _, _ in formulary.find(flatten(step.drug), only_drugs=True))
    )
    bare = [line for line in lines if line.said.intent == "bare" and not line.said.doses]
    if step.action == "stop":
        for line in lines:
            ordered = line.said.intent == "order" and line.said.cue
            if not ordered and (not step.drug or _is_among(line.said.drug, named)):
                line.said.intent = "stop"
    elif step.action in ("test", "monitor", "refer"):
        for line in bare:
            if not named or line.said.drug in named:
                line.said.intent = "mention"
    elif step.action == "advise" and not step.drug:
        for line in bare:
            line.said.intent = "mention"
        lines = [
            replace(line, unclaimed=line in bare, explains=line.said.intent == "bare")
            for line in lines
        ]
    missing = [d for d in named if not any(_is_among(line.said.drug, [d]) for line in lines)]
    if step.action in ("start", "change", "continue"):
        switched = step.action == "change" and len(named) > 1
        unclear = [line for line in lines if line.said.intent in ("bare", "mention")]
        for drug in named:
            _order(drug, lines, insist=step.action == "start" and len(named) == 1)
        lines = [replace(line, switched=switched and line in unclear) for line in lines]
        alone = len(named) == 1 and not lines
        lines += [_unwritten(drug, step, index, "order", alone, switched) for drug in missing]
    elif step.action == "stop":
        lines += [_unwritten(drug, step, index, "stop", False, False) for drug in missing]
    return lines


def _order(drug: Drug, lines: list[Line], *, insist: bool) -> None:
    """Makes the drug an order, unless the text stops it, as in "continue to hold warfarin"."""
    own = [line.said for line in lines if _is_among(line.said.drug, [drug])]
    if not own or any(said.is_order for said in own):
        return
    if insist or not any(said.intent == "stop" for said in own):
        max(own, key=lambda said: bool(said.doses)).intent = "order"


def _is_among(drug: Drug, named: list[Drug]) -> bool:
    """Whether it is one of them, or a product or a member of one."""
    return any(each.name in drug.kinds for each in named)


def _unwritten(
    drug: Drug, step: PlanStep, index: int, intent: str, alone: bool, switched: bool
) -> Line:
    """A line for a drug whose name in the text is not known. Alone, the text's dose is its."""
    plain = flatten(step.text)
    after = " " + plain[:REACH] if alone else ""
    said = Statement(drug, plain, Span(0, 0), Span(0, len(plain)), "", after, intent)
    return Line(said, step.text.strip() or step.text, index, switched)
