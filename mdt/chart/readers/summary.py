"""Sets a structured record (FHIR, CDA or HL7 v2) out under headings, with its entries."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum
from functools import cache
from importlib.resources import files

from mdt.case.values import Assertion, Problem, now
from mdt.chart.readers.document import Coded, Writer, joined, labelled
from mdt.chart.readers.results import is_blood, number

SEXES = {"M": "male", "F": "female"}
_DOSE_DAYS = 30
_SYSTEMS = {
    "RxNorm": r"rxnorm|^rxn|\.6\.88$",
    "SNOMED CT": r"snomed|^sct$|^snm|\.6\.96$",
    "LOINC": r"loinc|^ln$|113883\.6\.1$",
    "ICD-10": r"icd-?10|^i10|\.6\.(?:90|3)$",
    "ICD-9": r"icd-?9|^i9|\.6\.103$",
    "NDC": r"\bndc$|\.6\.69$",
    "CVX": r"\bcvx$|\.12\.292$",
    "CPT": r"\bcpt|^c4$|\.6\.12$",
    "ATC": r"\batc$|\.6\.73$",
    "dm+d": r"dmd",
}
_BARE_CODE = re.compile(r"code \S+(?: in .*)?")
_TIMESTAMP = re.compile(r"(\d{4})(\d\d)?(\d\d)?(?:(\d\d)(\d\d)?[\d.]*)?([+-]\d\d)?:?(\d\d)?")


class Heading(StrEnum):
    PATIENT = "Patient"
    ALLERGIES = "Allergies"
    CURRENT = "Current medicines"
    PROPOSED = "Proposed, not prescribed"
    STOPPED = "Stopped or not taken"
    GIVEN = "Doses given or dispensed"
    PROBLEMS = "Problems"
    PAST = "Past problems"
    FAMILY = "Family history"
    PROCEDURES = "Procedures"
    OTHER = "Other entries"
    RESULTS = "Results, newest first"
    NOTES = "Notes and reports, newest first"


MEDICINE_HEADINGS: dict[Assertion, Heading] = {
    "present": Heading.CURRENT,
    "planned": Heading.PROPOSED,
    "past": Heading.STOPPED,
    "absent": Heading.STOPPED,
}


@dataclass
class Item:
    """One line of the summary, with what belongs under it."""

    heading: Heading
    text: str
    coded: list[Coded] = field(default_factory=list)
    when: str = ""
    notes: list[str] = field(default_factory=list)
    """Free text, which is kept outside the entries, since it may speak of other drugs."""
    members: list["Item"] = field(default_factory=list)
    bodies: list[Callable[[], None]] = field(default_factory=list)
    """Each writes a narrative or an attached file."""
    gap: str = ""

    def drop_values(self) -> None:
        """Keeps its results from the rules, as for one that is cancelled or is not in blood."""
        self.coded = [replace(coded, value=None) for coded in self.coded]


def write_summary(out: Writer, items: Iterable[Item]) -> None:
    sections: dict[Heading, list[Item]] = defaultdict(list)
    for item in items:
        sections[item.heading].append(item)
    for heading in filter(sections.get, Heading):
        out.write(f"\n{heading}:")
        is_dated = heading in (Heading.RESULTS, Heading.NOTES)
        if is_dated:
            sections[heading].sort(key=lambda item: item.when, reverse=True)
        shown, written = None, set()
        for item in sections[heading]:
            if is_dated and shown != item.when[:16]:
                shown = item.when[:16]
                out.write(f"{shown_time(shown) or 'Undated'}:")
            key = (item.text, item.when, *item.notes)
            if key not in written or item.members or item.bodies:
                written.add(key)
                write_item(out, item)
                shown = None if item.bodies else shown  # A note has dates of its own.
    out.write()


def write_item(out: Writer, item: Item, indent: str = "") -> None:
    out.line(f"{indent}- {item.text}", *item.coded)
    if item.gap:
        out.unread(item.gap)
    for coded in item.coded:
        if coded.when and not _day(coded.when):
            out.gap("A date that is not written as the standard has it was not read.")
        if coded.kind != "observation" and _BARE_CODE.fullmatch(coded.name):
            out.gap(f"The {coded.kind} with {coded.name} has no name, so no rule can check it.")
    for note in filter(None, item.notes):
        out.write(f"{indent}  {note.strip()}")
    for member in item.members:
        write_item(out, member, indent + "  ")
    for body in item.bodies:
        body()
        out.write()


def patient_item(born: str, sex: str, died: str = "", is_dead: bool = False) -> Item:
    """The patient's age and sex. Nothing else about who they are is copied."""
    today = _day(died) or now().date()
    age = _age(birthday, today, exact=len(born) >= 10) if (birthday := _day(born)) else ""
    coded = [Coded("demographic", "birth date", when=born[:10])] if age else []
    if sex in SEXES.values():
        coded.append(Coded("demographic", sex))
    text = joined(age, sex, "deceased" if died or is_dead else "")
    item = Item(Heading.PATIENT, text or "No age or sex is given", coded)
    item.gap = (
        "The date of birth is not a valid date, and was not read." if born and not age else ""
    )
    return item


def refuse_several_patients(patients: Iterable[str]) -> None:
    if len(set(filter(None, patients))) > 1:
        raise Problem("It holds more than one patient. Export this patient's record alone.")


def measurement(name: str, loinc: str, value: str, unit: str, when: str, specimen: str) -> Coded:
    """A result's entry. It has no value unless that is a number, and not from another fluid."""
    amount = number(value.lstrip("<>=≤≥ ")) if is_blood(f"{specimen} {name}") else None
    coded = Coded("observation", name, loinc=loinc, when=when)
    return coded if amount is None else replace(coded, value=amount, unit=unit)


def between(low: str, high: str) -> str:
    """A range in words. Either end may be missing."""
    if low and high:
        return f"{low} to {high}"
    return labelled("at least", low) or labelled("up to", high)


def system_name(system: str) -> str:
    """The usual name of a code system, from its URL, its OID or its HL7 v2 abbreviation."""
    return next((n for n, known in _SYSTEMS.items() if re.search(known, system.lower())), "")


def code_words(system: str, code: str) -> str:
    """What to show for a code that comes with no words."""
    name = system_name(system)
    if known := _known_codes().get(name, {}).get(code):
        return f"{known} ({name} {code})"
    if name:
        return f"code {code} in {name}"
    return f"code {code}" if re.search(r"\d{3}", code) else code


@cache
def _known_codes() -> dict[str, dict[str, str]]:
    return tomllib.loads((files("mdt.chart.readers") / "codes.toml").read_text("utf-8"))


def iso_time(timestamp: str) -> str:
    """A time as HL7 v2 and CDA write it, 202611020900+0100, in ISO 8601."""
    if not (found := _TIMESTAMP.fullmatch(timestamp.strip())):
        return timestamp.strip() if re.match(r"\d{4}-\d\d-\d\d", timestamp) else ""
    year, month, day, hour, minute, zone_hours, zone_minutes = found.groups()
    text = joined(year, month, day, by="-")
    if hour:
        text += f"T{hour}:{minute or '00'}" + (
            f"{zone_hours}:{zone_minutes or '00'}" if zone_hours else ""
        )
    return text if _day(text) else ""


def shown_time(time: str) -> str:
    """An ISO time to the minute, in the time zone where it was recorded."""
    return time[:16].replace("T", " ")


def is_over(end: str) -> bool:
    """Whether a day, month or year has wholly passed."""
    return bool(_day(end)) and end[:10] < now().date().isoformat()[: len(end)]


def is_recent(given: str) -> bool:
    """Whether a dose given then may still act. One with no date is taken to."""
    day = _day(given)
    return not day or (now().date() - day).days <= _DOSE_DAYS


def _day(partial: str) -> date | None:
    """A date that may be only a year, or a year and month. The middle is the best guess."""
    try:
        return date.fromisoformat(partial[:10] + {4: "-07-01", 7: "-15"}.get(len(partial), ""))
    except ValueError:
        return None


def _age(born: date, today: date, *, exact: bool) -> str:
    months = (today.year - born.year) * 12 + today.month - born.month - (today.day < born.day)
    about = "" if exact else "about "
    if months >= 24:
        return f"{about}{months // 12} years old"
    if months >= 2:
        return f"{about}{months} months old"
    return f"{about}{max((today - born).days, 0)} days old"
