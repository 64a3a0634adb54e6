"""Reads a CDA document, such as a C-CDA: each section's narrative, and then its coded entries."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from mdt.case.values import Assertion
from mdt.chart.readers import limits
from mdt.chart.readers.document import Coded, Writer, from_base64, joined, labelled
from mdt.chart.readers.flow import Embedded, write_embedded, write_flow
from mdt.chart.readers.markup import Element, html_pieces, tag
from mdt.chart.readers.results import is_blood
from mdt.chart.readers.summary import (
    SEXES,
    Heading,
    Item,
    between,
    code_words,
    is_over,
    is_recent,
    iso_time,
    measurement,
    patient_item,
    refuse_several_patients,
    shown_time,
    system_name,
    write_item,
    write_summary,
)

# The ends of C-CDA's template ids, and the LOINC codes of the sections that hold the same.
_ALLERGY = {"10.20.22.4.7", "10.20.24.3.90", "10.20.1.18", "48765-2"}
_PROBLEM = {"10.20.22.4.4", "10.20.1.28", "11450-4", "11348-0", "11535-2", "46241-6", "29548-5"}
_FAMILY = {"10.20.22.4.45", "10157-6"}
_PLAN_SECTION = "18776-5"
_STATUS_OBSERVATION = "33999-4"
_ENDED = {"aborted", "cancelled"}
_STATEMENTS = {"act", "observation", "organizer", "procedure", "encounter", "supply"}
_STATEMENTS |= {"substanceAdministration", "observationMedia"}
_TYPE = "{http://www.w3.org/2001/XMLSchema-instance}type"


def read_cda(root: Element, out: Writer) -> None:
    roles = _all(root, "recordTarget/patientRole")
    refuse_several_patients(str(number) for number, _ in enumerate(roles))
    document = _Document(root, out)
    out.write(joined(root.findtext("{*}title")))
    if written := iso_time(_value(root, "effectiveTime")):
        out.write(f"Date: {written[:10]}")
    for patient in _all(root, "recordTarget/patientRole/patient"):
        sex = SEXES.get(_value(patient, "administrativeGenderCode", "code"), "")
        born, died = (iso_time(_value(patient, name)) for name in ("birthTime", "deceasedTime"))
        is_dead = _value(patient, "deceasedInd") == "true"
        write_summary(out, [patient_item(born, sex, died, is_dead)])
    for body in _all(root, "component/nonXMLBody/text"):
        write_embedded(out, _attachment(body))
    for section in root.iter("{*}section"):
        document.write_section(section)


def _all(element: Element, path: str) -> list[Element]:
    return list(element.iterfind("/".join("{*}" + step for step in path.split("/"))))


def _value(element: Element, path: str, attribute: str = "value") -> str:
    return next((found.get(attribute, "") for found in _all(element, path)), "")


def _inner(statement: Element) -> list[Element]:
    links = _all(statement, "entryRelationship") + _all(statement, "component")
    return [inner for link in links for inner in link if tag(inner) in _STATEMENTS]


def _templates(statement: Element) -> set[str]:
    roots = (template.get("root", "") for template in _all(statement, "templateId"))
    return {root.removeprefix("2.16.840.1.113883.") for root in roots}


def _times(statement: Element) -> tuple[str, str]:
    """When it began or happened, and when it ended."""
    start = _value(statement, "effectiveTime") or _value(statement, "effectiveTime/low")
    return iso_time(start), iso_time(_value(statement, "effectiveTime/high"))


def _attachment(content: Element) -> Embedded:
    text = "".join(content.itertext()).strip()
    data = from_base64(text) if content.get("representation") == "B64" else text.encode()
    return Embedded("An attached document", data)


def _quantity(element: Element) -> str:
    if element.get("value"):
        unit = element.get("unit", "")
        return joined(element.get("value"), "" if unit == "1" else unit, by=" ")
    low, high = (joined(*map(_quantity, _all(element, end))) for end in ("low", "high"))
    ratio = [_quantity(part) for end in ("numerator", "denominator") for part in _all(element, end)]
    return between(low, high) or joined(*ratio, by=" / ")


class _Document:
    def __init__(self, root: Element, out: Writer) -> None:
        self.out = out
        self.narrative = {e.get("ID"): e for e in root.iterfind(".//*[@ID]")}
        self.section = ""
        """The LOINC code of the section that is being read."""

    def write_section(self, section: Element) -> None:
        self.section = _value(section, "code", "code")
        title = joined(section.findtext("{*}title")) or self._words(section, "code") or "Section"
        if self.section in _ALLERGY and "allerg" not in title.lower():
            title = "Allergies"  # Under another title, the chart would take them for medicines.
        self.out.write(f"\n{title.rstrip(':')}:")
        statements = [s for entry in _all(section, "entry") for s in entry if tag(s) in _STATEMENTS]
        items = [item for statement in statements for item in self._items(statement)]
        first_line = self.out.line_count
        for text in _all(section, "text"):
            write_flow(self.out, html_pieces(text, self.out))
        self.out.add_entries(first_line, partial(_not_current, _by_first_word(items)))
        if items:
            self.out.mark("As coded:")
        for item in items:
            write_item(self.out, item)

    def _words(self, element: Element, path: str) -> str:
        """The words for each coded or measured value at a path."""
        return joined(*map(self._shown, _all(element, path)))

    def _shown(self, value: Element) -> str:
        if value.get(_TYPE, "").endswith("TS"):
            return shown_time(iso_time(value.get("value", "")))
        names = [
            value.get("displayName"),
            *map(self._text, _all(value, "originalText")),
            _value(value, "translation", "displayName"),
            _quantity(value),
            value.get("code") and code_words(value.get("codeSystem", ""), value.get("code")),
            self._text(value),
        ]
        return joined(next(filter(None, names), ""))

    def _text(self, text: Element) -> str:
        """An element's own text, or that of the narrative which it points to."""
        target = self.narrative.get(_value(text, "reference").removeprefix("#"))
        words = joined(*text.itertext(), by=" ")
        if not words and target is not None:
            words = joined(*islice(target.itertext(), 100), by=" ")
        self.out.spend(limits.WORDED, len(words))
        return words

    def _items(self, statement: Element, concern: str = "", when: str = "") -> Iterator[Item]:
        """`concern` is the status of the act that wraps an allergy or a problem."""
        kind, inner = tag(statement), _inner(statement)
        status = _value(statement, "statusCode", "code")
        marks = _templates(statement) | {self.section}
        when = _times(statement)[0] or when
        if status == "nullified":
            return
        if kind == "substanceAdministration":
            yield self._medicine(statement)
        elif kind == "observation" and marks & _ALLERGY:
            yield self._allergy(statement)
        elif kind == "organizer" and marks & _FAMILY:
            who = self._words(statement, "subject/relatedSubject/code") or "A relative"
            text = f"{who}: {joined(*map(self._described, inner), by='; ')}"
            yield Item(Heading.FAMILY, text, [Coded("condition", text, "relative")])
        elif kind == "observation" and marks & _PROBLEM and self._words(statement, "value"):
            yield self._problem(statement, concern)
        elif kind == "act" and inner and not self._is_note(statement):
            for each in inner:
                yield from self._items(each, status, when)
        elif kind == "observationMedia":
            bodies = [
                partial(write_embedded, self.out, _attachment(v)) for v in _all(statement, "value")
            ]
            yield Item(Heading.OTHER, "Attached", bodies=list(bodies))
        else:
            item = self._other(statement, when)
            specimen = self._words(statement, "specimen/specimenRole/specimenPlayingEntity/code")
            item.members = [member for each in inner for member in self._items(each, when=when)]
            if not is_blood(specimen):
                for result in (item, *item.members):
                    result.drop_values()
            item.text = joined(item.text, labelled("specimen", specimen))
            yield from [item] if item.text or item.bodies else item.members

    def _is_note(self, statement: Element) -> bool:
        return bool(_value(statement, "text", "mediaType"))

    def _described(self, statement: Element) -> str:
        """A statement and those inside it, in a few words."""
        own = self._words(statement, "value") or joined(*map(self._text, _all(statement, "text")))
        negated = "no" if statement.get("negationInd") == "true" else ""
        own = joined(negated, own or self._words(statement, "code"), by=" ")
        return joined(own, *map(self._described, _inner(statement)))

    def _allergy(self, observation: Element) -> Item:
        entity = "participant/participantRole/playingEntity"
        name = self._words(observation, f"{entity}/code") or self._words(
            observation, f"{entity}/name"
        )
        kind, start = self._words(observation, "value"), _times(observation)[0]
        name = name or kind
        if observation.get("negationInd") == "true":
            return Item(
                Heading.ALLERGIES, f"No allergy to: {name}", [Coded("allergy", name, "absent")]
            )
        coded = [inner for inner in _inner(observation) if tag(inner) == "observation"]
        notes = [self._described(inner) for inner in _inner(observation) if inner not in coded]
        details = joined(*map(self._described, coded))
        text = joined(name, kind if kind != name else "", details, labelled("onset", start[:10]))
        return Item(Heading.ALLERGIES, text, [Coded("allergy", name)], notes=notes)

    def _problem(self, observation: Element, concern: str) -> Item:
        name, (start, end) = self._words(observation, "value"), _times(observation)
        statuses = [
            s for s in _inner(observation) if _value(s, "code", "code") == _STATUS_OBSERVATION
        ]
        stated = joined(*map(self._described, statuses)).lower()
        assertion: Assertion = "present"
        if observation.get("negationInd") == "true":
            assertion = "absent"
        elif end or "resolved" in stated:
            assertion = "resolved"
        elif concern == "completed" or "inactive" in stated:
            assertion = "past"
        text = joined(
            name,
            assertion if assertion != "present" else "",
            self._words(observation, "targetSiteCode"),
            labelled("onset", start[:10]),
            labelled("ended", end[:10]),
        )
        item = Item(Heading.PROBLEMS, text, [Coded("condition", name, assertion, when=start)])
        item.members = [self._other(inner, "") for inner in _inner(observation)]
        return item

    def _medicine(self, order: Element) -> Item:
        material = "consumable/manufacturedProduct/*"
        name = self._words(order, f"{material}/code") or self._words(order, f"{material}/name")
        status, (start, end) = _value(order, "statusCode", "code"), _times(order)
        is_vaccine = "10.20.22.4.52" in _templates(order)
        is_one_dose = bool(_value(order, "effectiveTime")) and status == "completed"
        assertion: Assertion = "present"
        state = "on hold" if status in ("suspended", "held") else ""
        if order.get("negationInd") == "true":
            assertion, state = "absent", "not taken"
        elif status in _ENDED or is_over(end):
            assertion, state = "past", "stopped"
        elif order.get("moodCode") == "PRP" or self.section == _PLAN_SECTION:
            assertion, state = "planned", "planned"
        # Many systems call every medicine "completed", so that word alone does not end one.
        elif is_vaccine or (is_one_dose and not is_recent(start)):
            assertion, state = "past", "given"
        text = joined(
            name or "A medicine that the document does not name",
            labelled("dose", self._words(order, "doseQuantity")),
            labelled("rate", self._words(order, "rateQuantity")),
            self._words(order, "routeCode"),
            labelled("every", self._words(order, "effectiveTime/period")),
            "as needed" if _all(order, "precondition") else "",
            labelled("at most", self._words(order, "maxDoseQuantity")),
            state,
            labelled("from", start[:10]),
            labelled("until", end[:10]),
        )
        notes = [self._described(inner) for inner in _inner(order) if tag(inner) != "supply"]
        coded = Coded("medicine", name, assertion, when=start)
        return Item(Heading.CURRENT, text, [coded], notes=notes)

    def _other(self, statement: Element, when: str) -> Item:
        name = self._words(statement, "code")
        value = self._words(statement, "value")
        is_plan = statement.get("moodCode", "EVN") != "EVN"
        ranges = self._words(statement, "referenceRange/observationRange/*")
        remarks = joined(
            self._words(statement, "interpretationCode"), labelled("reference", ranges)
        )
        status = _value(statement, "statusCode", "code")
        text = joined(
            joined(joined(name, value, by=": "), remarks and f"({remarks})", by=" "),
            self._words(statement, "targetSiteCode"),
            self._words(statement, "participant/participantRole/playingDevice/code"),
            "not done or not found" if statement.get("negationInd") == "true" else "",
            "planned" if is_plan else status if status in _ENDED else "",
        )
        item = Item(Heading.OTHER, joined(text, text and shown_time(when)))
        for body in _all(statement, "text"):
            if self._is_note(statement):
                item.bodies.append(partial(write_embedded, self.out, _attachment(body)))
            else:
                item.notes.append(joined(*body.itertext(), by=" "))
        if (amount := _value(statement, "value")) and tag(statement) == "observation":
            codes = _all(statement, "code") + _all(statement, "code/translation")
            loincs = [
                c.get("code", "") for c in codes if system_name(c.get("codeSystem", "")) == "LOINC"
            ]
            unit = _value(statement, "value", "unit")
            is_real = not is_plan and status not in _ENDED
            item.coded = [
                measurement(name, "".join(loincs[:1]), amount if is_real else "", unit, when, "")
            ]
        return item


def _by_first_word(items: list[Item]) -> dict[str, list[Coded]]:
    named: dict[str, list[Coded]] = defaultdict(list)
    for coded in (coded for item in items for coded in item.coded):
        if coded.kind in ("medicine", "condition") and (word := re.match(r"\w{4,}", coded.name)):
            named[word[0].casefold()].append(coded)
    return named


def _not_current(named: dict[str, list[Coded]], line: str) -> Iterator[Coded]:
    """The entry for a line of narrative that begins with a stopped drug or a past problem.

    Read as prose, such a line in a list of medicines would be current.
    """
    found = re.match(r"[- ]*(\w+)[^|;.]*", line)
    if found and (same := named.get(found[1].casefold())):
        is_named = same[0].kind == "medicine" or same[0].name.casefold() in line.casefold()
        if is_named and all(coded.assertion != "present" for coded in same):
            yield replace(same[0], shown=slice(found.end()))
