"""One line for each kind of resource that a panel needs."""

from collections.abc import Iterator
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from mdt.case.values import now
from mdt.chart.readers.fhir.bundle import Bundle
from mdt.chart.readers.fhir.values import (
    Json,
    choice,
    code,
    concept,
    dosage,
    joined,
    labelled,
    span,
)

_ENDED = {"stopped", "completed", "cancelled", "not-taken", "draft"}
_PAST = {"inactive", "resolved", "remission", "refuted"}
_ORDINARY = {"active", "confirmed", "final", "completed"}


class Heading(StrEnum):
    PATIENT = "Patient"
    ALLERGIES = "Allergies"
    CURRENT = "Current medicines"
    STOPPED = "Stopped or not taken"
    PROBLEMS = "Problems"
    PAST = "Past problems"
    PROCEDURES = "Procedures"
    RESULTS = "Results, newest first"


class Entry(NamedTuple):
    heading: Heading
    text: str
    when: str | None = None


def entry(resource: Json, bundle: Bundle) -> Entry | None:
    """None for a kind of resource that is not read."""
    remarks = joined(*(status for status in statuses(resource) if status not in _ORDINARY))
    match resource["resourceType"]:
        case "Patient":
            return Entry(Heading.PATIENT, _patient(resource))
        case "AllergyIntolerance":
            text = joined(_name(resource), remarks, *_reactions(resource), _notes(resource))
            return Entry(Heading.ALLERGIES, text)
        case "MedicationRequest" | "MedicationStatement":
            return _medicine(resource, bundle)
        case "Condition":
            return _condition(resource, remarks)
        case "Procedure":
            text = joined(_name(resource), remarks, choice(resource, "performed")[:10])
            return Entry(Heading.PROCEDURES, text)
        case "Observation" | "DiagnosticReport":
            parts = [labelled(_name(c), _finding(c)) for c in resource.get("component", [])]
            found = joined(_finding(resource), *parts, _notes(resource), by="; ")
            text = found and f"{_name(resource) or 'Unnamed'}: {joined(found, remarks)}"
            return Entry(Heading.RESULTS, text, bundle.taken_at(resource))
    return None


def _name(resource: Json) -> str:
    return concept(resource.get("code"))


def _condition(condition: Json, remarks: str) -> Entry:
    ended = labelled("ended", choice(condition, "abatement"))
    text = joined(
        _name(condition),
        concept(condition.get("severity")),
        concept(condition.get("bodySite")),
        remarks,
        labelled("onset", choice(condition, "onset")),
        ended,
        _notes(condition),
    )
    past = _PAST & {*statuses(condition)} or (ended and "clinicalStatus" not in condition)
    return Entry(Heading.PAST if past else Heading.PROBLEMS, text)


def _medicine(order: Json, bundle: Bundle) -> Entry:
    link = order.get("medicationReference", {})
    status = "not to be given" if order.get("doNotPerform") else order.get("status", "unknown")
    text = joined(
        concept(order.get("medicationCodeableConcept"))
        or _name(bundle.follow(order, link))
        or link.get("display", "A medicine that the export does not name"),
        joined(*map(dosage, order.get("dosageInstruction", []) + order.get("dosage", [])), by="; "),
        labelled("status", status) if status != "active" else "",
        concept(order.get("statusReason")),
        labelled("from", order.get("authoredOn", "")[:10] or choice(order, "effective")),
        _notes(order),
    )
    end = order.get("effectivePeriod", {}).get("end", "")[:10]
    over = end and end < now().date().isoformat()[: len(end)]
    stopped = status in _ENDED or order.get("doNotPerform") or over
    return Entry(Heading.STOPPED if stopped else Heading.CURRENT, text)


def statuses(resource: Json) -> list[str]:
    return [code(resource.get(key)) for key in ("status", "clinicalStatus", "verificationStatus")]


def _notes(resource: Json) -> str:
    return joined(*(note.get("text") for note in resource.get("note", [])))


def _patient(patient: Json) -> str:
    died = patient.get("deceasedDateTime", "")[:10]
    born = patient.get("birthDate")
    age = born and _age(born, _day(died) if died else now().date())
    deceased = died or patient.get("deceasedBoolean")
    return joined(age, patient.get("gender"), deceased and "deceased")


def _day(partial: str) -> date:
    """FHIR allows a year, or a year and month, for a date. The middle is the best guess."""
    return date.fromisoformat(partial[:10] + {4: "-07-01", 7: "-15"}.get(len(partial), ""))


def _age(birth_date: str, today: date) -> str:
    born = _day(birth_date)
    months = (today.year - born.year) * 12 + today.month - born.month - (today.day < born.day)
    about = "about " if len(birth_date) < 10 else ""
    if months >= 24:
        return f"{about}{months // 12} years old"
    return about + (
        f"{months} months old" if months >= 2 else f"{max((today - born).days, 0)} days old"
    )


def _reactions(allergy: Json) -> Iterator[str]:
    yield "intolerance" if allergy.get("type") == "intolerance" else ""
    yield labelled("criticality", allergy.get("criticality"))
    for reaction in allergy.get("reaction", []):
        signs = joined(
            concept(reaction.get("manifestation")),
            reaction.get("severity"),
            reaction.get("description"),
        )
        yield joined(concept(reaction.get("substance")), labelled("reaction:", signs))


def _finding(result: Json) -> str:
    ranges = joined(*map(span, result.get("referenceRange", [])), by=" or ")
    remarks = joined(concept(result.get("interpretation")), labelled("reference", ranges))
    value = (
        choice(result, "value")
        or joined(result.get("conclusion"), concept(result.get("conclusionCode")))
        or labelled("no value:", concept(result.get("dataAbsentReason")))
    )
    return joined(value, remarks and f"({remarks})", by=" ")
