"""Turns FHIR resources into the items of a summary.

For each kind, this picks out the name, the state and the time. Every other element is then put
into words by its shape, so that one which is new, old or local is passed on too.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from mdt.case.values import Assertion, Problem
from mdt.chart.readers import limits
from mdt.chart.readers.document import (
    Coded,
    Writer,
    decode,
    from_base64,
    joined,
    labelled,
    word_set,
)
from mdt.chart.readers.fhir import values as v
from mdt.chart.readers.fhir.bundle import Bundle
from mdt.chart.readers.fhir.values import Json, codes, each, first, text
from mdt.chart.readers.flow import Embedded, write_embedded
from mdt.chart.readers.markup import read_html
from mdt.chart.readers.summary import (
    MEDICINE_HEADINGS,
    Heading,
    Item,
    is_over,
    is_recent,
    measurement,
    patient_item,
    shown_time,
    write_summary,
)

_RESOURCES = limits.Limit(50_000, "resources")
_PEOPLE_AND_PLACES = word_set(
    "Patient Person RelatedPerson Practitioner PractitionerRole Organization Location CareTeam "
    "Group Endpoint HealthcareService"
)
_ADMINISTRATIVE = word_set(
    "Claim ClaimResponse ExplanationOfBenefit Coverage Account Invoice ChargeItem Provenance "
    "AuditEvent MessageHeader Schedule Slot Linkage"
)
_SHOWN_BY_REFERENCE = {"Medication", "Specimen", "Substance", "Binary", "BodyStructure", "BodySite"}
# How the record is kept, links to what is shown in its own place, and who anyone is.
_NOT_COPIED = word_set(
    "resourceType id meta implicitRules language contained identifier masterIdentifier "
    "groupIdentifier accessionIdentifier requisition encounter context basedOn partOf request "
    "instantiatesCanonical instantiatesUri insurance account sequence uid url fullUrl "
    "primarySource userSelected lotNumber serialNumber distinctIdentifier udiCarrier linkId "
    "securityLabel confidentiality batch subject patient beneficiary performer requester "
    "recorder asserter author authorReference authorString prescriber informationSource source "
    "enterer authenticator attester custodian resultsInterpreter participant actor individual "
    "practitioner collector serviceProvider location organization managingOrganization owner "
    "sender recipient receiver destination origin telecom address contact careTeam signature "
    "referrer interpreter for"
)
_IDENTIFYING_TYPES = ("HumanName", "Address", "ContactPoint", "Identifier", "Signature")
_STATES = ("status", "clinicalStatus", "verificationStatus", "docStatus", "lifecycleStatus")
_ORDINARY = {"active", "confirmed", "final", "completed", "current", "finished", "available"}
_ORDERS = {"MedicationRequest", "MedicationOrder", "MedicationPrescription", "MedicationStatement"}
_DOSES = {"MedicationAdministration", "MedicationDispense"}
_NOT_DONE = ("doNotPerform", "wasNotTaken", "wasNotGiven", "notGiven", "notDone", "notPerformed")
_TIMES = (
    *("effectiveDateTime", "effectiveInstant", "effectivePeriod.start", "effectivePeriod.end"),
    *(
        "appliesDateTime",
        "diagnosticDateTime",
        "effectiveTimeDateTime",
        "effectiveTimePeriod.start",
    ),
    *("occurrenceDateTime", "occurenceDateTime", "performedDateTime", "performedPeriod.start"),
    *("whenHandedOver", "authoredOn", "dateWritten", "context.period.start", "date", "created"),
    *("issued", "indexed", "authored", "dateAsserted"),
)
_NO_ALLERGY = re.compile(r"(?i)no (?:known )?[\w ]{0,30}allerg[\w ]*(?:\(SNOMED CT \d+\))?$")
_QUANTITY = {"value", "unit", "units", "system", "code", "comparator"}
_CODING = {"system", "code", "display", "version", "userSelected"}
_GENERATED = ("generated", "extensions", "empty")
"""A narrative with such a status says nothing that the coded elements do not."""
_NOTES = ("note", "notes", "comment", "comments")
_MEMBERS = ("result", "hasMember", "related.target")
_FILES = ("presentedForm", "content.attachment", "valueAttachment", "payload.contentAttachment")
_ENCOUNTER_CLASSES = {
    "amb": "outpatient",
    "emer": "emergency",
    "fld": "in the field",
    "hh": "at home",
    "imp": "inpatient",
    "acute": "acute inpatient",
    "nonac": "non-acute inpatient",
    "obsenc": "under observation",
    "prenc": "pre-admission",
    "ss": "short stay",
    "vr": "virtual",
}


def read_fhir(roots: list[Json], out: Writer) -> None:
    bundle = Bundle(roots)
    out.spend(_RESOURCES, len(bundle.resources))
    reader = _Reader(bundle, out)
    items = list(reader.items())
    warnings = [
        joined(text(issue, "details.text", "diagnostics", "details.coding.display", "code"))
        for resource in bundle.resources
        for issue in each(resource, "issue")
        if resource["resourceType"] == "OperationOutcome"
        and text(issue, "severity") != "information"
        and not any(map(_says_none_found, each(issue, "details.coding")))
    ]
    if not items:
        raise Problem(
            "It is FHIR, but holds no problems, medicines, allergies or results. "
            + labelled(
                "The server said:", joined(*warnings[:3], by=" ")[:300] + " " if warnings else ""
            )
            + "Export the patient's summary, or paste the text."
        )
    for warning in dict.fromkeys(warnings):
        out.unread(f"Part of the record may not have been read. The server said: {warning}")
    if bundle.failed_requests:
        out.unread("Part of the record was not read: the server refused some requests.")
    if bundle.has_more_pages:
        out.unread("This is one page of a longer export. The other pages were not read.")
    write_summary(out, items)
    if reader.left_out:
        kinds = joined(*(f"{n} {v.label(kind)}" for kind, n in sorted(reader.left_out.items())))
        out.unread(f"Not read, as they hold nothing clinical: {kinds}.")
    if reader.in_error:
        out.mark(f"Entries that were made in error are left out: {reader.in_error}.")


def _says_none_found(coding: Json) -> bool:
    """Epic gives a warning for a search that has no results."""
    is_epic = text(coding, "system").startswith("urn:oid:1.2.840.114350.")
    return is_epic and text(coding, "code") == "4101"


class _Reader:
    def __init__(self, bundle: Bundle, out: Writer) -> None:
        self.bundle, self.out = bundle, out
        self.left_out: Counter[str] = Counter()
        self.in_error = 0
        self.shown: set[int] = set()
        """The resources that have been shown, by themselves or inside another."""

    def items(self) -> Iterator[Item]:
        resources = self.bundle.resources
        members = {id(member) for resource in resources for member in self._members(resource)}
        for resource in resources:
            if self._is_in_error(resource):
                self.in_error += 1
                self.shown |= {id(r) for r in (resource, *self._members(resource))}
        # What only belongs to another resource comes last, and is left out if that has shown it.
        for resource in sorted(
            resources, key=lambda r: id(r) in members or r["resourceType"] in _SHOWN_BY_REFERENCE
        ):
            if id(resource) not in self.shown and (item := self._item(resource)):
                yield item

    def _is_in_error(self, resource: Json) -> bool:
        container = self.bundle.container(resource)
        return any("entered-in-error" in codes(r, *_STATES) for r in (resource, container))

    def _members(self, resource: Json) -> list[Json]:
        return [
            m for link in each(resource, *_MEMBERS) if (m := self.bundle.follow(resource, link))
        ]

    def _item(self, resource: Json, panel: Json | None = None, when: str = "") -> Item | None:
        self.shown.add(id(resource))
        kind = resource["resourceType"]
        fields = _Fields(self, resource)
        when = text(resource, *_TIMES[:-4]) or when or text(resource, *_TIMES)
        if kind == "Patient" and self._is_the_patient(resource):
            born, died = text(resource, "birthDate"), text(resource, "deceasedDateTime")
            is_dead = first(resource, "deceasedBoolean") is True
            return patient_item(born, joined(*codes(resource, "gender")), died, is_dead)
        if kind in _ADMINISTRATIVE and not self.bundle.container(resource):
            self.left_out[kind] += 1
        container = self.bundle.container(resource) or {}
        if {kind, container.get("resourceType")} & _ADMINISTRATIVE:
            return None
        if kind in _PEOPLE_AND_PLACES or kind == "OperationOutcome":
            return None
        if kind == "AllergyIntolerance":
            item = _allergy(fields)
        elif kind in _ORDERS | _DOSES:
            item = _medicine(fields, when)
        elif kind == "Condition":
            item = _condition(fields)
        elif kind in ("Observation", "DiagnosticReport"):
            item = self._result(fields, panel or {}, when)
        elif kind in ("DocumentReference", "Composition", "Binary", "Media", "Communication"):
            item = self._document(fields, when)
        else:
            item = _other(fields)
        if rest := fields.rest():
            item.notes.insert(0, rest)
        item.bodies += [partial(self._write_file, resource, f) for f in each(resource, *_FILES)]
        narrative = text(resource, "text.div")
        if narrative and (fields.is_bare or text(resource, "text.status") not in _GENERATED):
            item.bodies.insert(0, partial(read_html, narrative, self.out))
        if "modifierExtension" in resource:
            self.out.gap("An entry has a local extension that may change its meaning.")
        return item

    def _is_the_patient(self, patient: Json) -> bool:
        """A Patient inside another resource counts only if it is that resource's subject."""
        container = self.bundle.container(patient)
        links = each(container, "subject", "patient")
        return not container or any(self.bundle.follow(container, s) is patient for s in links)

    def _result(self, fields: "_Fields", panel: Json, when: str) -> Item:
        resource = fields.resource
        name = fields.take("code", "name") or "Unnamed"
        specimen = fields.take("specimen")
        from_where = specimen
        if not specimen and len(each(panel, "specimen")) < 2:
            from_where = _Fields(self, panel).take("specimen", "code")
        found = self._finding(fields)
        coded = [self._measured(resource, name, when, from_where)]
        parts = []
        for component in each(resource, "component"):
            inner = _Fields(self, component, resource)
            part = inner.take("code")
            parts.append(joined(joined(part, self._finding(inner), by=" "), inner.rest()))
            coded.append(self._measured(component, part, when, from_where))
        conclusion = fields.take("conclusion", "conclusionCode", "codedDiagnosis")
        fields.skip(
            "component", "category", "related", "issued", "valueAttachment", *_TIMES, *_MEMBERS
        )
        state = fields.state()
        shown = joined(joined(name, joined(found, *parts, by="; "), by=": "), state)
        shown = joined(shown, fields.take("bodySite"), labelled("specimen", specimen))
        item = Item(Heading.RESULTS, shown, [c for c in coded if c], when, fields.notes())
        if "cancelled" in state:
            item.drop_values()
        item.notes.insert(0, labelled("Conclusion:", conclusion))
        missing = []
        for link in each(resource, *_MEMBERS):
            member = self.bundle.follow(resource, link)
            if not member:
                missing.append(text(link, "display") or "unnamed")
            elif id(member) not in self.shown and (
                inner_item := self._item(member, resource, when)
            ):
                if inner_item.when[:10] != when[:10]:
                    inner_item.text += f", {shown_time(inner_item.when)}"
                item.members.append(inner_item)
        if missing:
            item.notes.append(f"[Not in the export, and so not read: {joined(*missing)}.]")
            self.out.gap(f"Results of “{name}” are not in the export, and were not read.")
        is_report = resource["resourceType"] == "DiagnosticReport"
        has_content = found or parts or item.members or each(resource, *_FILES)
        fields.is_bare = not has_content and (is_report or not conclusion)
        return item

    def _finding(self, fields: "_Fields") -> str:
        ranges = joined(*map(v.span, each(fields.resource, "referenceRange")), by=" or ")
        fields.skip("referenceRange")
        remarks = joined(fields.take("interpretation"), labelled("reference", ranges))
        value = fields.take("value[x]") or labelled("no value:", fields.take("dataAbsentReason"))
        return joined(value, remarks and f"({remarks})", by=" ")

    def _measured(self, result: Json, name: str, when: str, specimen: str) -> Coded | None:
        """None for a result in words, which may name a diagnosis and so is read as prose."""
        value = v.amount(first(result, "valueQuantity.value", "valueInteger", "valueDecimal"))
        unit = text(result, "valueQuantity.unit", "valueQuantity.units", "valueQuantity.code")
        if written := re.fullmatch(r"([<>]?[\d.]+) ?(\S*)", text(result, "valueString")):
            value, unit = ("", "") if written[2].startswith("/") else written.groups()
        return measurement(name, v.loinc(result), value, unit, when, specimen) if value else None

    def _document(self, fields: "_Fields", when: str) -> Item:
        resource = fields.resource
        title = joined(fields.take("title") or fields.take("type"), fields.take("description"))
        item = Item(Heading.NOTES, joined(title or "Document", fields.state()), when=when)
        fields.skip(
            "category", "class", "type", "section", "data", "contentType", "content", *_TIMES
        )
        if resource["resourceType"] in ("Binary", "Media"):
            file = resource if resource["resourceType"] == "Binary" else first(resource, "content")
            item.bodies.append(partial(self._write_file, resource, file))
        for file in each(resource, "content.attachment"):
            self.shown.add(id(self.bundle.follow(resource, file)))
        item.bodies += [partial(self._write_section, s) for s in each(resource, "section")]
        return item

    def _write_section(self, section: Json) -> None:
        narrative = text(section, "text.div")
        repeats_entries = "entry" in section and text(section, "text.status") == "generated"
        empty = joined(*map(v.concept, each(section, "emptyReason")))
        if (narrative and not repeats_entries) or empty:
            self.out.write(f"\n{text(section, 'title') or 'Section'}: {empty}")
            read_html(narrative, self.out)
        for inner in each(section, "section"):
            self._write_section(inner)

    def _write_file(self, resource: Json, file: Json) -> None:
        """Reads an attachment that is in the export. One that is only an address is not fetched."""
        source = (
            file if "data" in file or "resourceType" in file else self.bundle.follow(resource, file)
        )
        kind = text(file, "contentType") or text(source, "contentType")
        data = from_base64(text(source, "data", "content"))
        if charset := re.search(r"charset=\W?([\w-]+)", kind):
            data = decode(data, charset[1]).encode(errors="replace")
        name = {"text/html": "a.html", "text/csv": "a.csv"}.get(kind.partition(";")[0], "")
        what = "An attached document" if data else "A document that the record only links to"
        write_embedded(self.out, Embedded(what, data, name))


class _Fields:
    """Puts the elements of a resource into words, and knows which have not been used yet."""

    def __init__(self, reader: _Reader, node: Any, owner: Json | None = None) -> None:
        if not isinstance(node, dict):  # Some exports give words where a structure belongs.
            node = {"text": node}
        self.reader, self.resource, self.owner = reader, node, owner or node
        self.used = {"text", "presentedForm"} if "resourceType" in node else set()
        self.is_bare = False
        """Whether the coded elements say too little, so that the narrative is needed."""

    def skip(self, *names: str) -> list[str]:
        """Counts these elements as used, and returns the keys of those that are present."""
        keys = [key for name in names for key in v.keys(self.resource, name)]
        self.used.update(keys)
        return keys

    def take(self, *names: str) -> str:
        """These elements in words. They then count as used."""
        keys = [key for key in self.skip(*names) if not key.endswith(_IDENTIFYING_TYPES)]
        if not keys:
            return ""
        words = joined(*map(self.words, each(self.resource, *keys)))
        self.reader.out.spend(limits.WORDED, len(words))
        return words

    def state(self) -> str:
        """The statuses that are worth saying."""
        self.skip(*_STATES)
        return joined(*sorted(codes(self.resource, *_STATES) - _ORDINARY))

    def notes(self) -> list[str]:
        notes = each(self.resource, *self.skip(*_NOTES))
        return [labelled("Note:", text(n, "text") if isinstance(n, dict) else n) for n in notes]

    def rest(self) -> str:
        """Every element that has not been used, each with its name."""
        parts: list[str] = []
        for key in self.resource:
            if key in ("extension", "modifierExtension"):
                parts += map(self._extension, each(self.resource, key))
            elif key not in self.used and key not in _NOT_COPIED and "." not in key:
                parts.append(labelled(v.label(key) + ":", self.take(key)))
        return joined(*parts, by="; ")

    def _extension(self, extension: Json) -> str:
        inner = _Fields(self.reader, extension, self.owner)
        name = v.label(text(extension, "url").rpartition("/")[2])
        if name == "coding sctdescid":
            return ""
        return labelled(f"{name}:", joined(inner.take("value[x]"), inner.rest()))

    def words(self, value: Any) -> str:
        """Any value in words, by its shape."""
        if not isinstance(value, dict):
            return v.plain(value)
        self.reader.out.spend(limits.ELEMENTS)
        inner = _Fields(self.reader, value, self.owner)
        keys = {key for key in value if key not in ("id", "extension") and key[:1] != "_"}
        if keys & {"family", "given", "postalCode", "line", "div"}:
            return ""
        if "reference" in keys or keys in ({"display", "identifier"}, {"display", "type"}):
            return joined(inner.take("concept"), self._referred(value))
        if keys & {"contentType", "origin"} and keys & {"data", "url"}:
            self.reader.out.gap("A waveform or a file inside an entry was not read.")
            return "[a waveform or a file, not read]"
        if "value" in keys and (keys <= _QUANTITY or keys & {"unit", "comparator"}):
            own, keys = v.quantity(value), _QUANTITY
        elif keys & {"coding", "text"} or (
            keys <= _CODING and not each(value, "code.coding", "code.text")
        ):
            keys = _CODING if keys <= _CODING else {"coding", "text"}
            own = v.concept({key: value[key] for key in keys & value.keys()})
        elif keys <= {"low", "high"}:
            own = v.span(value)
        elif keys <= {"start", "end"}:
            own = v.period(value)
        elif keys <= {"numerator", "denominator"}:
            own = joined(inner.take("numerator"), inner.take("denominator"), by=" / ")
        else:
            repeats = map(v.frequency, each(value, *inner.skip("repeat")))
            return joined(inner.take("concept", "code", "summary"), *repeats, inner.rest())
        inner.used |= keys
        return joined(own, (extensions := inner.rest()) and f"({extensions})", by=" ")

    def _referred(self, link: Json) -> str:
        """The name of what a reference points to, unless that is a person or a place."""
        target = self.reader.bundle.follow(self.owner, link)
        address = text(link, "type") + " " + text(link, "reference", "reference.reference")
        kinds = {target.get("resourceType"), *re.findall(r"\w+", address)}
        if kinds & _PEOPLE_AND_PLACES:
            return ""
        if "Medication" in kinds and target and target is not self.owner:
            self.reader.shown.add(id(target))
            medicine = _Fields(self.reader, target)
            name = medicine.take("code") or text(link, "display")
            parts = [_Fields(self.reader, part, target) for part in each(target, "ingredient")]
            contents = [
                joined(p.take("item[x]"), p.take("strength[x]", "amount"), by=" ") for p in parts
            ]
            return joined(
                name, medicine.take("form", "doseForm"), labelled("containing", joined(*contents))
            )
        if kinds & _SHOWN_BY_REFERENCE and not each(target, "note", "condition"):
            self.reader.shown.add(id(target))
        names = each(target, "code", "type", "collection.bodySite", "location", "description")
        concepts = [v.concept(name) for name in names if isinstance(name, dict)]
        return joined(*concepts) or joined(text(link, "display"))


def _allergy(fields: _Fields) -> Item:
    resource = fields.resource
    reactions = [_Fields(fields.reader, r, resource) for r in each(resource, "reaction", "event")]
    names = [fields.take("code", "substance"), *(r.take("substance") for r in reactions)]
    names += each(resource, "code.coding.display")[:1] if each(resource, "code.text") else []
    name = joined(*{name.casefold(): name for name in names}.values())
    name = name or joined(re.sub(r"<[^<>]*>", " ", text(resource, "text.div")))
    fields.skip("reaction", "event", "category")
    state, kind = fields.state(), fields.take("type")
    shown = joined(
        name or "Unnamed allergy",
        state,
        kind if kind != "allergy" else "",
        labelled("criticality", fields.take("criticality")),
        *(labelled("reaction:", r.take("manifestation", "severity")) for r in reactions),
    )
    notes = [joined(r.take("description"), r.rest(), by="; ") for r in reactions] + fields.notes()
    # One that is called resolved or inactive may come back, so only "refuted" clears it.
    is_cleared = "refuted" in state or _NO_ALLERGY.match(name)
    coded = Coded("allergy", name, "absent" if is_cleared else "present")
    return Item(Heading.ALLERGIES, shown, [coded], notes=notes)


def _condition(fields: _Fields) -> Item:
    name, state = fields.take("code"), fields.state()
    fields.is_bare = not name
    has_ended = first(fields.resource, "abatement[x]") not in (None, False)
    ended = fields.take("abatement[x]")
    assertion: Assertion = "present"
    if "refuted" in state:
        assertion = "absent"
    elif "resolved" in state or (has_ended and not re.search("recurrence|relapse", state)):
        assertion = "resolved"
    elif "inactive" in state or "remission" in state:
        assertion = "past"
    when = text(
        fields.resource, "onsetDateTime", "onsetPeriod.start", "recordedDate", "dateRecorded"
    )
    onset = labelled("onset", fields.take("onset[x]"))
    recorded = labelled("recorded", fields.take("recordedDate", "dateRecorded", "assertedDate"))
    fields.skip("category")
    shown = joined(
        name or "Unnamed problem",
        fields.take("severity", "bodySite"),
        labelled("stage:", fields.take("stage")),
        state,
        onset or recorded,
        labelled("ended", ended) if has_ended else "",
    )
    heading = Heading.PROBLEMS if assertion == "present" else Heading.PAST
    return Item(
        heading, shown, [Coded("condition", name, assertion, when=when)], notes=fields.notes()
    )


def _medicine(fields: _Fields, when: str) -> Item:
    order = fields.resource
    name = fields.take("medication[x]")
    fields.is_bare = not name
    doses = [_Fields(fields.reader, d, order) for d in each(order, "dosageInstruction", "dosage")]
    assertion, state = _medicine_state(order)
    is_given = order["resourceType"] in _DOSES and assertion == "present"
    if is_given and "in-progress" not in state:
        last = text(order, "effectivePeriod.end", "effectiveTimePeriod.end") or when
        assertion = "present" if is_recent(last) else "past"
    times = fields.take("effective[x]", "occurence[x]", "whenHandedOver")
    ordered = fields.take("authoredOn", "dateWritten")
    fields.skip("dosageInstruction", "dosage", "status", "intent", "taken", "category", *_NOT_DONE)
    shown = joined(
        name or "A medicine that the export does not name",
        joined(*map(_dosage, doses), by="; "),
        state,
        times if is_given else labelled("from", times or ordered),
    )
    heading = Heading.GIVEN if is_given else MEDICINE_HEADINGS[assertion]
    return Item(
        heading, shown, [Coded("medicine", name, assertion, when=when)], notes=fields.notes()
    )


def _medicine_state(order: Json) -> tuple[Assertion, str]:
    """Whether the patient is on a medicine, and the words that say so."""
    status = joined(*sorted(codes(order, "status")))
    stated = labelled("status", status) if status not in ("active", "recorded") else ""
    adherence = codes(order, "taken", "adherence.code")
    if first(order, "doNotPerform") is True:
        return "absent", "not to be given"
    if True in each(order, *_NOT_DONE) or adherence & {"n", "not-taking", "stopped"}:
        return "absent", "not taken"
    if status in ("not-taken", "not-done", "declined", "cancelled"):
        return "absent", stated.replace("-", " ")
    if order["resourceType"] in _DOSES:
        return "present", stated if status != "completed" else ""
    if status in ("stopped", "completed", "ended"):
        return "past", stated
    doses = each(order, "dosageInstruction", "dosage")
    ends = [text(dose, "timing.repeat.boundsPeriod.end") for dose in doses]
    if is_over(text(order, "effectivePeriod.end", "dateEnded")) or (
        ends and all(map(is_over, ends))
    ):
        return "past", joined(stated, "the course has ended")
    # GP systems give "plan" for a repeat prescription that is in use.
    if codes(order, "intent") & {"proposal", "option"} or status in ("draft", "intended"):
        return "planned", joined(stated, "proposed")
    return "present", stated


def _dosage(dose: _Fields) -> str:
    """The written directions, with the structured ones: either may say more than the other."""
    written = dose.take("text")
    rates = [_Fields(dose.reader, d, dose.owner) for d in each(dose.resource, "doseAndRate")]
    dose.skip("doseAndRate")
    amounts = [part.take(kind) for part in (*rates, dose) for kind in ("dose[x]", "rate[x]")]
    amounts = [amount for amount in dict.fromkeys(amounts) if amount]
    needed = dose.take("asNeeded[x]")
    parts = [
        *(f"dose {amount}" if amount.replace(".", "").isdigit() else amount for amount in amounts),
        dose.take("route"),
        dose.take("timing"),
        {"yes": "as needed", "no": ""}.get(needed, labelled("as needed for", needed)),
        dose.take("additionalInstruction", "additionalInstructions", "patientInstruction"),
        labelled("at most", dose.take("maxDosePerPeriod")),
        dose.rest(),
    ]
    return joined(written, *(part for part in parts if part.lower() not in written.lower()))


def _setting(fields: _Fields) -> str:
    """An encounter's class in words, if it is a standard one. Most exports give only its code."""
    known = codes(fields.resource, "class") & _ENCOUNTER_CLASSES.keys()
    if known:
        fields.skip("class")
    return joined(*(_ENCOUNTER_CLASSES[code] for code in sorted(known)))


def _other(fields: _Fields) -> Item:
    kind = fields.resource["resourceType"]
    if kind == "FamilyMemberHistory":
        fields.skip("name", "born[x]", "status")
        who = fields.take("relationship") or "A relative"
        shown = joined(
            who, joined(fields.take("condition"), fields.rest(), *fields.notes()), by=": "
        )
        return Item(Heading.FAMILY, shown, [Coded("condition", shown, "relative")])
    name = fields.take("code", "vaccineCode") or fields.take("title") or fields.take("type")
    name = name or fields.take("description") or fields.take("category")
    fields.is_bare = not name
    not_done = "not done" if True in each(fields.resource, *_NOT_DONE) else ""
    fields.skip(*_NOT_DONE, "category", *(["entry", "mode", "orderedBy"] if kind == "List" else []))
    times = fields.take("performed[x]", "occurrence[x]", "period", "date")
    shown = joined(name, _setting(fields), fields.take("bodySite"), fields.state(), not_done, times)
    if kind == "Procedure":
        return Item(Heading.PROCEDURES, shown or "Unnamed", notes=fields.notes())
    return Item(
        Heading.OTHER, joined(v.label(kind).capitalize(), shown, by=": "), notes=fields.notes()
    )
