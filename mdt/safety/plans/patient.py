"""What a case says of the patient: results, conditions, allergies and current medicines."""

from dataclasses import dataclass

from mdt.chart.observations import Reading, latest
from mdt.safety.plans import statements
from mdt.safety.plans.formulary import Drug
from mdt.safety.plans.history import Allergy, drug_history, meant_as
from mdt.safety.plans.intents import Statement
from mdt.safety.plans.phrasing import pattern, table
from mdt.safety.plans.rulebook import Rulebook

ADULT_AGE = 16
USUAL_AGE = 50
USUAL_WEIGHT = 70


@dataclass(frozen=True)
class Patient:
    results: dict[str, float]
    conditions: frozenset[str]
    allergies: dict[Drug, Allergy]
    medicines: dict[Drug, Statement]
    lately_stopped: list[Statement]

    def fits(self, has: frozenset[str], unless: frozenset[str]) -> bool:
        """Has one of the first conditions, if any are given, and none of the second."""
        return bool(has & self.conditions or not has) and not unless & self.conditions

    @property
    def is_child(self) -> bool:
        if "age" in self.results:
            return self.results["age"] < ADULT_AGE
        return self.results.get("weight", USUAL_WEIGHT) < 30

    @property
    def weight(self) -> float | None:
        """The weight given or, for a child without one, more than most weigh at that age."""
        if "weight" in self.results or not self.is_child:
            return self.results.get("weight")
        return 12 + 5 * self.results["age"]


def read_patient(text: str, book: Rulebook) -> Patient:
    plain = statements.flatten(text)
    results = _results(text, plain)
    named, ended = _named_conditions(text, plain, book)
    conditions = set()
    for name, condition in book.conditions.items():
        shown = condition.within(results) if condition.below or condition.at_least else None
        told = name in named and not (shown is False and condition.passes)
        if told or (shown and name not in ended):
            conditions.add(name)
            results = condition.implies | results
    if not 10 <= results.get("age", USUAL_AGE) <= 55 or pattern("male").match(plain):
        conditions.discard("pregnancy")  # It is someone else's, or was long ago.
    return Patient(results, frozenset(conditions), *drug_history(text, plain, book.formulary))


def _results(text: str, plain: str) -> dict[str, float]:
    found = latest(text)
    results = {"age": float(USUAL_AGE)} if pattern("adult").search(plain) else {}
    results |= {name: reading.value for name, reading in found.items()}
    if results.get("age", 0) >= ADULT_AGE and results.get("weight", USUAL_WEIGHT) < 25:
        del results["weight"], found["weight"]  # Her baby's, or a change in weight.
    for name in ("gestation", "ejection_fraction"):
        for each in pattern(name).finditer(plain):
            if meant_as(text, plain, *each.span()) == "present":
                results[name] = float(each[each.lastindex or 0])
    if (clearance := _clearance(found, plain)) is not None:
        results["clearance"] = clearance
    return results


def _clearance(found: dict[str, Reading], plain: str) -> float | None:
    """The latest stated clearance, unless a creatinine on a later line supersedes it."""
    stated = max(
        (found[n] for n in ("egfr", "crcl") if n in found), key=lambda r: r.end, default=None
    )
    creatinine = found.get("creatinine")
    if stated and not (creatinine and "\n" in plain[stated.end : creatinine.start].rstrip("\n")):
        return stated.value
    age = found["age"].value if "age" in found else USUAL_AGE
    if creatinine is None or age < ADULT_AGE:
        return stated.value if stated else None
    # Cockcroft and Gault (1976), with creatinine in µmol/L.
    weight = found["weight"].value if "weight" in found else USUAL_WEIGHT
    return (
        (140 - age)
        * weight
        * (1.04 if pattern("female").search(plain) else 1.23)
        / creatinine.value
    )


def _named_conditions(text: str, plain: str, book: Rulebook) -> tuple[set[str], set[str]]:
    """Those that the words show, and those that later words end."""
    present: dict[str, bool] = {}
    phrased = [
        ([(name, name)], *found.span())
        for name, phrase in table("conditions").items()
        for found in phrase.finditer(plain)
    ]
    found = sorted([*book.condition_words.find(plain), *phrased], key=lambda each: each[1])
    for meanings, start, end in found:
        for name, words in meanings:
            condition = book.conditions[name]
            ends = words in condition.ended_by
            if present.get(name) == (not ends):
                continue
            if (
                words.isalpha()
                and words.isupper()
                and (text[start:end] != words or plain.startswith(":", end))
            ):
                continue
            meant = meant_as(text, plain, start, end)
            if ends and meant in ("present", "absent"):
                present[name] = False
            elif not ends and (meant == "present" or (meant == "past" and not condition.passes)):
                present[name] = True
    named = {name for name in present if present[name]}
    return named, present.keys() - named
