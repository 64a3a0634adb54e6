"""What a case says of drugs: those that the patient takes, and those that caused a reaction."""

from typing import NamedTuple

from mdt.chart.assertion import assertion
from mdt.safety.plans import statements
from mdt.safety.plans.formulary import Drug, Formulary
from mdt.safety.plans.intents import Statement
from mdt.safety.plans.phrasing import pattern


class Allergy(NamedTuple):
    """`tolerated` holds the drugs that the case goes on to say were taken without harm."""

    severe: bool
    tolerated: set[Drug]


def drug_history(
    text: str, plain: str, formulary: Formulary
) -> tuple[dict[Drug, Allergy], dict[Drug, Statement], list[Statement]]:
    """The allergies, the current medicines, and those stopped in the last few days."""
    allergies: dict[Drug, Allergy] = {}
    medicines: dict[Drug, Statement] = {}
    lately_stopped: dict[Drug, Statement] = {}
    for each in (each for clause in statements.read(plain, formulary) for each in clause):
        if _is_blamed(each, plain):
            each.intent = "allergy"
        if each.intent in ("stop", "past"):
            if pattern("lately").search(each.after):
                lately_stopped[each.drug] = each
            if each.drug.is_class or (each.drug in medicines and _is_stopped(each, text, plain)):
                medicines = {d: s for d, s in medicines.items() if each.drug.name not in d.kinds}
        elif each.intent == "allergy":
            _note_allergy(each, allergies, text, plain)
        elif each.intent == "tolerated":
            for allergy in allergies.values():
                allergy.tolerated.add(each.drug)
        if (each.drug not in medicines or each.doses) and _is_taken(each, text, plain):
            medicines[each.drug] = each
    return allergies, medicines, list(lately_stopped.values())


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


def _note_allergy(each: Statement, allergies: dict[Drug, Allergy], text: str, plain: str) -> None:
    meant = meant_as(text, plain, *each.name)
    if meant == "relative" or (meant == "absent" and not pattern("excepted").search(each.before)):
        return
    if pattern("denied").search(each.before[-40:] + each.after[:20].partition(",")[0]):
        return
    nearby = each.before[-80:] + " " + plain[each.name.end : each.name.end + 100]
    severe = bool(pattern("is_severe").search(nearby))
    if pattern("delabelled").match(plain, each.name.end):
        allergies.pop(each.drug, None)
    elif severe or not pattern("intolerance").match(each.after) or "rash" in nearby:
        known = allergies.get(each.drug)
        allergies[each.drug] = Allergy(severe or bool(known and known.severe), set())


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
    if each.intent != "taking":
        line = plain.rfind("\n", max(0, each.name.start - 200), each.name.start) + 1
        if plain.startswith("?", each.clause.end) or pattern("option").match(plain, line):
            return False
    return meant_as(text, plain, *each.name) not in ("relative", "absent")


def meant_as(text: str, plain: str, start: int, end: int) -> str:
    """The stance of the words, where a relative's drugs and states count as a relative's too."""
    if pattern("someone_else").search(plain[max(0, start - 60) : start]):
        return "relative"
    return assertion(text, start, end)
