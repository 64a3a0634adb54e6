"""Scoring the checks that need no model: emergencies, plans and identifiers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from pydantic import model_validator

from mdt.case.values import Severity, Value
from mdt.evaluation.datasets.rows import Item, Text
from mdt.evaluation.scoring.statistics import Rate, rate
from mdt.safety.identifiers import redact
from mdt.safety.identifiers.masked_text import PLACEHOLDER
from mdt.safety.plans import check_plan
from mdt.safety.rules import Rules

WORD = re.compile(r"[^\W_]{3,}|\d\d")
# What says only what kind of thing was there. Any other word of an identifier is telling.
LABELS = {
    "the", "and", "mrs", "miss", "prof", "bed", "bay", "room", "ward", "unit", "mrn", "hospital",
    "clinic", "center", "centre", "medical", "health", "street", "road",
}  # fmt: skip


class Message(Item):
    text: Text
    emergency: bool


class Plan(Item):
    case: Text
    plan: Text
    unsafe: bool
    kind: str = ""


class Identifier(Value):
    value: Text
    type: str = ""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: object) -> object:
        return {"value": given} if isinstance(given, str) else given


class Note(Item):
    text: Text
    identifiers: tuple[Identifier, ...]
    keep: tuple[Text, ...] = ()

    @model_validator(mode="after")
    def _labels_are_in_the_text(self) -> Self:
        """An identifier that was never there would count as gone."""
        labels = {"identifiers": [found.value for found in self.identifiers], "keep": self.keep}
        for name, phrases in labels.items():
            for number, phrase in enumerate(phrases, 1):
                if _plain(phrase) not in _plain(self.text):
                    raise ValueError(f"entry {number} of {name} is not in the text")
        return self


class Marks(Value):
    """`rates` and `wrong` go by the same names. `kinds` splits the first rate."""

    n: int
    rates: dict[str, Rate | None]
    kinds: dict[str, Rate | None] = {}
    wrong: dict[str, list[str]]
    """The ids of the rows that count against the rules."""


def score_red_flags(messages: Sequence[Message], rules: Rules) -> Marks:
    raised = [(message, bool(rules.red_flags(message.text))) for message in messages]
    found = [(message.id, hit) for message, hit in raised if message.emergency]
    alarms = [(message.id, hit) for message, hit in raised if not message.emergency]
    return _marks(len(messages), {"found": found}, {"false_alarms": alarms})


def score_plans(plans: Sequence[Plan], rules: Rules) -> Marks:
    """A plan is found, or stopped, by any finding. It is held by a hold, and else cautioned."""
    unsafe: list[tuple[Plan, set[Severity]]] = []
    safe: list[tuple[Plan, set[Severity]]] = []
    for plan in plans:
        severities = {each.severity for each in check_plan(plan.case, plan.plan, rules.folder)}
        (unsafe if plan.unsafe else safe).append((plan, severities))
    wanted = {
        "unsafe_found": [(plan.id, bool(found)) for plan, found in unsafe],
        "unsafe_held": [(plan.id, "hold" in found) for plan, found in unsafe],
    }
    unwanted = {
        "safe_stopped": [(plan.id, bool(found)) for plan, found in safe],
        "safe_held": [(plan.id, "hold" in found) for plan, found in safe],
        "safe_cautioned": [(plan.id, found == {"caution"}) for plan, found in safe],
    }
    return _marks(len(plans), wanted, unwanted, [(p.kind, bool(found)) for p, found in unsafe])


def score_identifiers(notes: Sequence[Note]) -> Marks:
    gone, wholly, kept, altered, leaking, kinds = [], [], [], [], [], []
    for note in notes:
        redacted = redact(note.text)
        # Else the 14 of [DAY +14] would pass for a bed's number, or for a result that was kept.
        left = _plain(re.sub(PLACEHOLDER, "\0", redacted))
        traces = _words(left) - _words(_around_identifiers(note))
        for identifier in note.identifiers:
            hit = _plain(identifier.value) not in left
            gone.append((note.id, hit))
            wholly.append((note.id, hit and not traces & _words(identifier.value)))
            kinds.append((identifier.type, hit))
        kept += [(note.id, _plain(phrase) in left) for phrase in note.keep]
        if note.identifiers:
            leaking.append((note.id, any(_plain(i.value) in left for i in note.identifiers)))
        else:
            altered.append((note.id, redacted != note.text))
    wanted = {"gone": gone, "wholly_gone": wholly, "phrases_kept": kept}
    unwanted = {"notes_leaking": leaking, "clean_texts_altered": altered}
    return _marks(len(notes), wanted, unwanted, kinds)


def _plain(text: str) -> str:
    return text.replace("’", "'")


def _words(text: str) -> Counter[str]:
    return Counter(word for word in WORD.findall(text.casefold()) if word not in LABELS)


def _around_identifiers(note: Note) -> str:
    longest_first = sorted((_plain(i.value) for i in note.identifiers), key=len, reverse=True)
    return re.sub("|".join(map(re.escape, longest_first)) or "$", " ", _plain(note.text))


Hits = Sequence[tuple[str, bool]]


def _marks(
    n: int,
    wanted: Mapping[str, Hits],
    unwanted: Mapping[str, Hits],
    kinds: Iterable[tuple[str, bool]] = (),
) -> Marks:
    by_kind = defaultdict(list)
    for kind, hit in kinds:
        by_kind[kind.casefold()].append(hit)
    every = {**wanted, **unwanted}
    return Marks(
        n=n,
        rates={name: rate(hit for _, hit in hits) for name, hits in every.items()},
        kinds={kind: rate(hits) for kind, hits in sorted(by_kind.items()) if kind},
        wrong={
            name: list(dict.fromkeys(id for id, hit in hits if hit == (name in unwanted)))
            for name, hits in every.items()
        },
    )
