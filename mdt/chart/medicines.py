"""The medicines that a patient takes and the drugs that caused a reaction, read from a chart."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from mdt.case.values import Entry, FactKind, now
from mdt.chart import statements
from mdt.chart.caching import cached_by_text
from mdt.chart.conditions import overrules
from mdt.chart.model import Chart, Fact, Source
from mdt.chart.statements import Statement, meant_as
from mdt.drugs.formulary import Drug, Formulary
from mdt.drugs.phrasing import pattern

LATELY = timedelta(days=14)
"""How long after it was stopped a drug may still interact."""


class Medicine(NamedTuple):
    fact: Fact
    said: Statement


class Allergy(NamedTuple):
    """`tolerated` holds the drugs that the chart goes on to say were taken without harm."""

    fact: Fact
    severe: bool
    tolerated: set[Drug]


@dataclass
class History:
    medicines: dict[Drug, Medicine] = field(default_factory=dict)
    allergies: dict[Drug, Allergy] = field(default_factory=dict)
    lately_stopped: dict[Drug, Medicine] = field(default_factory=dict)


class _Event(NamedTuple):
    """A drug that is `over` was taken once, which does not show that it is not taken now."""

    what: Literal["taken", "stopped", "over", "allergy", "severe allergy", "cleared", "tolerated"]
    said: Statement

    @property
    def kind(self) -> FactKind:
        return "medicine" if self.what in ("taken", "stopped", "over") else "allergy"


def history(chart: Chart, formulary: Formulary) -> History:
    """What holds today, once every source's word on each drug is taken in order of time."""
    events = {
        _fact(chart, source, event): event
        for source in chart.sources
        for event in _events(source.text, tuple(source.entries), formulary)
        if not source.opinion or event.what in ("allergy", "severe allergy")
    }
    found = History()
    for fact in chart.in_order(events):
        if fact.kind == "allergy":
            _note_allergy(fact, events[fact], found.allergies)
        else:
            _note_medicine(fact, events[fact], found, chart.today)
    return found


def _fact(chart: Chart, source: Source, event: _Event) -> Fact:
    said = event.said
    over = event.what in ("stopped", "over")
    fact = chart.fact(event.kind, said.drug.name, source, *said.name, "past" if over else "present")
    entry = source.entry_at(said.name.start)
    start, end = (entry.start, entry.end) if entry else _quoted(said)
    if not (entry or source.attached) and (
        event.kind == "allergy" or source.at - fact.time < LATELY
    ):
        # "Stopped on Friday" corrects what was typed before it, though Friday is earlier.
        fact = replace(fact, times=(source.at, source.at), dated=False)
    return replace(fact, start=start, end=end)


def _quoted(said: Statement) -> tuple[int, int]:
    """Its clause or, of a long one, the words between the drugs on either side."""
    if said.clause.end - said.clause.start <= 200:
        return said.clause
    return said.name.start, said.name.end + min(len(said.after.rstrip(" ,")), 100)


def _note_medicine(fact: Fact, event: _Event, found: History, today: datetime) -> None:
    drug, said = event.said.drug, event.said
    if event.what == "taken":
        if drug not in found.medicines or said.doses:
            found.medicines[drug] = Medicine(fact, said)
        else:
            found.medicines[drug] = found.medicines[drug]._replace(fact=fact)
        return
    ended = [
        other
        for other, taken in found.medicines.items()
        if event.what == "stopped" and _covers(drug, other) and _ends(fact, taken.fact)
    ]
    for other in ended:
        del found.medicines[other]
    just_now = pattern("lately").search(said.after) or (ended and not fact.source.attached)
    recent = fact.dated or (just_now and not pattern("weeks_ago").search(said.after))
    if recent and today - fact.time <= LATELY:
        found.lately_stopped[drug] = Medicine(fact, said)


def _covers(named: Drug, other: Drug) -> bool:
    return named is other or (named.is_class and named.name in other.kinds)


def _ends(later: Fact, earlier: Fact) -> bool:
    """A record lists its finished courses beside its current ones, and those end nothing."""
    coded = later.source.entry_at(later.start) and not later.source.second_reading
    return overrules(later, earlier) and not (coded and later.source is earlier.source)


def _note_allergy(fact: Fact, event: _Event, allergies: dict[Drug, Allergy]) -> None:
    drug = event.said.drug
    known = allergies.get(drug)
    if event.what == "tolerated":
        for allergy in allergies.values():
            if _ends(fact, allergy.fact):
                allergy.tolerated.add(drug)
    elif event.what == "cleared":
        if known and _ends(fact, known.fact):
            del allergies[drug]
    elif known and known.severe and event.what == "allergy":
        known.tolerated.clear()
    else:
        allergies[drug] = Allergy(fact, event.what == "severe allergy", set())


@cached_by_text
def _events(text: str, entries: tuple[Entry, ...], formulary: Formulary) -> list[_Event]:
    """What one source says of each drug. Its entries overrule the rules for prose."""
    source = Source("", "", now(), text, entries=entries)
    plain = statements.flatten(text)
    events: list[_Event] = []
    for clause in statements.read(plain, formulary):
        for each in clause:
            entry = source.entry_at(each.name.start)
            if entry and entry.kind in ("medicine", "allergy"):
                events += _from_entry(each, entry)
            elif not entry:
                events += _from_prose(each, text, plain)
            elif entry.kind == "condition" and entry.assertion in ("present", "past"):
                events += (e for e in _from_prose(each, text, plain) if e.kind == "allergy")
    return events


def _from_entry(each: Statement, entry: Entry) -> Iterator[_Event]:
    words = each.plain[entry.start : entry.end]
    if entry.kind == "medicine":
        if entry.assertion == "present":
            yield _Event("taken", replace(each, intent="taking"))
        elif entry.assertion in ("past", "resolved", "absent"):
            yield _Event("stopped", replace(each, intent="stop"))
    elif entry.assertion in ("absent", "resolved"):
        yield _Event("cleared", each)
    elif entry.assertion in ("present", "past"):
        named = each.plain[slice(*each.name)] in statements.flatten(entry.name)
        if named or "anaphylaxis treatments" not in each.drug.kinds:
            severe = pattern("is_severe").search(words) or pattern("graded_severe").search(words)
            yield _Event("severe allergy" if severe else "allergy", each)


def _from_prose(each: Statement, text: str, plain: str) -> Iterator[_Event]:
    if _is_blamed(each, plain):
        each.intent = "allergy"
    if each.intent in ("stop", "past"):
        stopped = each.drug.is_class or _is_stopped(each, text, plain)
        yield _Event("stopped" if stopped else "over", each)
    elif each.intent == "allergy":
        yield from _reaction(each, text, plain)
    elif each.intent == "tolerated":
        yield _Event("tolerated", each)
    if _is_taken(each, text, plain):
        yield _Event("taken", each)


def _is_blamed(each: Statement, plain: str) -> bool:
    """In a case, a drug beside a reaction is its cause, unless it is given for it."""
    if each.intent in ("tolerated", "proposed") or "anaphylaxis treatments" in each.drug.kinds:
        return False
    start, end = each.name
    return bool(
        pattern("reaction_before").search(each.before[-90:])
        or (pattern("reaction_after").match(each.after) and not each.doses)
        or pattern("reaction_next").match(plain, end)
        or (
            each.intent == "bare"
            and pattern("list_goes_on").search(plain, max(0, start - 120), start)
        )
    )


def _reaction(each: Statement, text: str, plain: str) -> Iterator[_Event]:
    meant = meant_as(text, plain, *each.name)
    if meant == "relative" or (meant == "absent" and not pattern("excepted").search(each.before)):
        return
    if pattern("denied").search(each.before[-40:] + each.after[:20].partition(",")[0]):
        return
    nearby = each.before[-80:] + " " + plain[each.name.end : each.name.end + 100]
    if pattern("delabelled").match(plain, each.name.end):
        yield _Event("cleared", each)
    elif pattern("is_severe").search(nearby):
        yield _Event("severe allergy", each)
    elif not pattern("intolerance").match(each.after) or "rash" in nearby:
        yield _Event("allergy", each)


def _is_stopped(each: Statement, text: str, plain: str) -> bool:
    """A question about stopping a drug, or word of when it was started, does not stop it."""
    if plain.startswith("?", each.clause.end) or (each.intent == "past" and not each.cue):
        return False
    return meant_as(text, plain, *each.name) not in ("relative", "planned")


def _is_taken(each: Statement, text: str, plain: str) -> bool:
    if each.intent in ("stop", "past", "allergy", "supposed", "proposed"):
        return False
    if each.intent == "tolerated" and not (each.cue and each.cue[0] == "tolerating"):
        return False
    if pattern("of_a_germ").match(each.after):
        return False
    if each.intent != "taking":
        if "short-course antibiotics" in each.drug.kinds and pattern("upsets").match(each.after):
            return False
        line = plain.rfind("\n", max(0, each.name.start - 200), each.name.start) + 1
        if plain.startswith("?", each.clause.end) or pattern("option").match(plain, line):
            return False
    return meant_as(text, plain, *each.name) not in ("relative", "absent")
