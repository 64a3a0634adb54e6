"""Reads HL7 v2 messages: results, reports, allergies, diagnoses and medicines.

Fields are numbered as in the standard, so `segment.text(5)` of an OBX is OBX-5.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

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
from mdt.chart.readers.flow import Embedded, write_embedded
from mdt.chart.readers.results import is_blood, number
from mdt.chart.readers.summary import (
    MEDICINE_HEADINGS,
    SEXES,
    Heading,
    Item,
    code_words,
    is_over,
    is_recent,
    iso_time,
    measurement,
    patient_item,
    refuse_several_patients,
    shown_time,
    system_name,
    write_summary,
)

_SEGMENTS = limits.Limit(50_000, "segments")
_SEPARATORS = "|^~\\&"
_ADMINISTRATIVE = word_set(
    "MSH FHS BHS FTS BTS MSA SFT UAC EVN PD1 NK1 PV1 ROL PRT GT1 IN1 IN2 IN3 FT1 CTD CTI DSC"
)
_RESULT_STATUS = {"P": "preliminary", "C": "corrected", "I": "pending", "X": "could not be done"}
_RESULT_STATUS |= {"R": "not verified", "S": "partial"}
_FLAGS = {"H": "high", "L": "low", "HH": "critically high", "LL": "critically low", "N": "normal"}
_FLAGS |= {"A": "abnormal", "AA": "critically abnormal", "S": "susceptible", "R": "resistant"}
_FLAGS |= {"I": "intermediate"}
_SEVERITIES = {"SV": "severe", "MO": "moderate", "MI": "mild", "U": ""}
_ORDER_ENDED = {"CA", "CR", "OC", "DC", "DR", "OD", "CM"}
_CODED_TYPES = {"CE", "CWE", "CNE", "CF"}
_IDENTITY_TYPES = {"XPN", "PN", "XAD", "AD", "XTN", "TN", "CX", "XCN", "CN"}
# The fields of an order that hold the drug, its dose, the dose's unit, and the directions.
_MEDICINES = {"RXE": (2, 3, 5, 7), "RXO": (1, 2, 4, 7), "RXA": (5, 6, 7, 9), "RXD": (2, 4, 5, 9)}


@dataclass(frozen=True)
class _Segment:
    fields: list[str]
    separators: str
    """The field, component, repetition, escape and subcomponent characters."""

    @property
    def name(self) -> str:
        return self.fields[0]

    def repeats(self, field: int) -> list[list[str]]:
        """The components of each repetition of a field."""
        value = self.fields[field] if field < len(self.fields) else ""
        component, repetition = self.separators[1], self.separators[2]
        return [
            [self._unescaped(part) for part in repeat.split(component)]
            for repeat in value.split(repetition)
        ]

    def part(self, field: int, component: int = 1) -> str:
        return "".join(self.repeats(field)[0][component - 1 : component]).strip()

    def text(self, field: int) -> str:
        """A field of free text, where senders often leave ^ and & unescaped."""
        return "\n".join(self.separators[1].join(parts) for parts in self.repeats(field))

    def words(self, field: int) -> str:
        return joined(*map(_words, self.repeats(field)))

    def time(self, field: int, component: int = 1) -> str:
        return iso_time(self.part(field, component).partition(self.separators[4])[0])

    def _unescaped(self, text: str) -> str:
        if (escape := self.separators[3]) not in text:
            return "" if text == '""' else text
        meanings = dict(zip("FSRET", self.separators, strict=True))

        def meaning(found: re.Match[str]) -> str:
            code = found[1]
            if code.startswith("X"):
                return decode(bytes.fromhex(code[1:]))
            return "\n" if code[:3] in (".br", ".sp", ".ce") else meanings.get(code, "")

        codes = r"[FSRETHN]|X(?:[0-9A-Fa-f]{2})+|\.[a-z]{2} ?[+-]?\d*"
        return re.sub(f"{re.escape(escape)}({codes}){re.escape(escape)}", meaning, text)


_NO_ORDER = _Segment(["ORC"], _SEPARATORS)


def _words(parts: list[str]) -> str:
    """A coded value's text, or its other text, or else its code."""
    code, text, system, _, other, *rest = [*parts, *[""] * 9]
    return text or other or rest[3] or (code and code_words(system, code))


def read_hl7(text: str, out: Writer) -> None:
    segments = list(_segments(text, out))
    patients = [s for s in segments if s.name == "PID"]
    refuse_several_patients(s.part(3) or s.part(2) or s.text(5) for s in patients)
    reader = _Reader(out)
    for segment in segments:
        reader.add(segment)
    if not (items := reader.items()):
        raise Problem("It is an HL7 message with no results, reports or other clinical content.")
    write_summary(out, items)
    if reader.withdrawn:
        out.mark("Results that the sender deleted or marked as wrong are left out.")
    if reader.unknown:
        kinds = joined(*(f"{n} {name}" for name, n in sorted(reader.unknown.items())))
        out.unread(f"Segments of an unknown kind were not read: {kinds}.")


def _segments(text: str, out: Writer) -> Iterator[_Segment]:
    lines = [line for line in re.split(r"[\r\n\x0b\x1c]+", text) if line.strip()]
    out.spend(_SEGMENTS, len(lines))
    out.spend(limits.ELEMENTS, text.count("~") + text.count("^"))
    separators = _SEPARATORS
    whole: list[list[str]] = []
    for line in lines:
        if line.lstrip()[:3] == "ADD":
            whole[-1].append(line.lstrip()[4:])
        elif re.match(r"\s*[A-Z][A-Z\d]{2}(?:\||$)|\s*(?:MSH|FHS|BHS)\W{4}", line) or (
            whole and line[3:4] == whole[0][0][3]
        ):
            whole.append([line.lstrip()])
        else:  # A line break that the sender left inside a field.
            whole[-1].append("\n" + line)
    for line in map("".join, whole):
        if line[:3] in ("MSH", "FHS", "BHS"):
            own = line[3] + line[4:].partition(line[3])[0][:4]
            separators = own + _SEPARATORS[len(own) :]
            line = line[:4] + line[3:]  # The separator itself counts as the first field.
        yield _Segment(line.split(separators[0]), separators)


class _Reader:
    def __init__(self, out: Writer) -> None:
        self.out = out
        self.unknown: Counter[str] = Counter()
        self.withdrawn = False
        self.others: list[Item] = []
        self.reports: list[Item] = []
        self.last: Item | None = None
        """The item that a note is about."""
        self.sent = self.order_id = ""
        self.order = _NO_ORDER
        self.report: Item | None = None
        self.organisms: dict[str, Item] = {}
        """The first result of each sub-id in a report. Its sensitivities share that id."""
        self.earlier: dict[tuple[str, str, str], tuple[Item, Item]] = {}
        """Each result with its report, so that a later message can correct or withdraw it."""

    def items(self) -> list[Item]:
        reports = [report for report in self.reports if report.text or report.members]
        for report in reports:
            if not is_blood(report.text):  # Only now is its specimen known.
                for result in report.members:
                    result.drop_values()
        return self.others + [
            item for report in reports for item in ([report] if report.text else report.members)
        ]

    def add(self, segment: _Segment) -> None:
        match segment.name:
            case "MSH":
                self.sent, self.report, self.last = segment.time(7), None, None
                self.order, self.order_id = _NO_ORDER, ""
            case "PID":
                sex = SEXES.get(segment.part(8), "")
                is_dead = segment.part(30) == "Y"
                self._keep(patient_item(segment.time(7), sex, segment.time(29), is_dead))
            case "ORC":
                self.order = segment
            case "OBR" | "TXA":
                self._start_report(segment)
            case "OBX":
                self._result(segment)
            case "SPM":
                self._specimen(segment)
            case "NTE" if self.last:
                self.last.notes.append(segment.text(3))
            case "NTE" | "PV2":
                self._keep(Item(Heading.OTHER, joined(segment.text(3).replace("^", " "))))
            case "AL1" | "IAM":
                self._keep(_allergy(segment))
            case "DG1" | "PRB":
                self._keep(_problem(segment))
            case "PR1":
                name = segment.part(4) or segment.words(3)
                self._keep(Item(Heading.PROCEDURES, joined(name, segment.time(5)[:10])))
            case "RXE" | "RXO" | "RXA" | "RXD":
                self._keep(_medicine(segment, self.order))
            case "RXR" | "RXC" | "TQ1":
                self._directions(segment)
            case name if name not in _ADMINISTRATIVE:
                self.unknown[name] += 1

    def _keep(self, item: Item) -> None:
        if item.text:
            self.others.append(item)
            self.last = item

    def _start_report(self, segment: _Segment) -> None:
        if segment.name == "TXA":
            when = segment.time(4) or segment.time(6) or self.sent
            self.report = Item(Heading.NOTES, segment.words(2) or "Document", when=when)
        else:
            specimen = joined(segment.part(15).replace(segment.separators[4], " "))
            self.order_id = segment.part(3) or segment.part(2)
            parent = segment.part(26, 2)
            organism = segment.part(26, 3) or (
                self.organisms[parent].text if parent in self.organisms else ""
            )
            text = joined(
                segment.words(4) or "Report",
                labelled("for", organism),
                labelled("specimen", _specimen_name(specimen)),
                _RESULT_STATUS.get(segment.part(25)),
            )
            when = segment.time(7) or segment.time(22) or self.sent
            self.report = Item(Heading.RESULTS, text, when=when)
            self.report.notes += [labelled("Clinical details:", segment.text(13).strip())]
            if len(segment.repeats(31)[0]) <= 6:  # With more it is a name, in the wrong field.
                self.report.notes.append(labelled("Reason:", segment.words(31)))
        self.reports.append(self.report)
        self.last = self.report

    def _specimen(self, segment: _Segment) -> None:
        """SPM follows the results that it is for."""
        specimen = joined(segment.words(4), segment.words(8))
        if self.report and specimen:
            self.report.text += f", specimen {_specimen_name(specimen)}"
            self.out.spend(limits.WORDED, len(self.report.text))

    def _result(self, segment: _Segment) -> None:
        if self.report is None:
            self.report = Item(Heading.RESULTS, "", when=self.sent)
            self.reports.append(self.report)
        report, kind, status = self.report, segment.part(2), segment.part(11)
        name, sub_id = segment.words(3), segment.part(4)
        key = (self.order_id, segment.part(3), sub_id)
        if self.order_id and key in self.earlier:
            old_report, old = self.earlier[key]
            if status in ("D", "W") or (
                old_report is not report and old_report.when == report.when
            ):
                self.out.spend(limits.WORDED, len(old_report.members))
                old_report.members = [member for member in old_report.members if member is not old]
        if status in ("D", "W"):
            self.withdrawn, self.last = True, Item(Heading.OTHER, "")
            return
        when = segment.time(14) or report.when
        item = Item(Heading.RESULTS, name, when=when)
        if kind in ("ED", "RP"):
            item.bodies.append(partial(write_embedded, self.out, _attachment(segment)))
        elif kind in ("TX", "FT") and number(segment.text(5).strip()) is None:
            # A report comes as one OBX for each of its lines.
            if report.members and report.members[-1].text == f"{name or 'Text'}:":
                report.members[-1].notes.append(segment.text(5))
                return
            item.text = f"{name or 'Text'}:"
            item.notes.append(segment.text(5))
        else:
            self._measure(segment, item, report)
        if sub_id and kind not in ("TX", "FT"):
            first = self.organisms.get(sub_id)
            if first is None or not any(member is first for member in report.members[-200:]):
                self.organisms[sub_id] = first = item
            if first is not item and segment.part(8) in ("S", "I", "R"):
                first.members.append(item)
                self.last = item
                return
        report.members.append(item)
        self.earlier[key], self.last = (report, item), item

    def _measure(self, segment: _Segment, item: Item, report: Item) -> None:
        name, value = item.text, _value(segment)
        unit = segment.part(6) or segment.part(6, 2)
        if unit.isdecimal():  # 10^9/L, with its ^ left unescaped.
            unit = joined(unit, segment.part(6, 2), by="^")
        flags = joined(*(_FLAGS.get(parts[0], parts[0]) for parts in segment.repeats(8)))
        remarks = joined(flags, labelled("reference", segment.text(7)))
        found = joined(value or "no value", value and unit, remarks and f"({remarks})", by=" ")
        item.text = joined(
            f"{name}: {found}",
            _RESULT_STATUS.get(segment.part(11)),
            shown_time(item.when) if item.when[:10] != report.when[:10] else "",
        )
        parts = [*segment.repeats(3)[0], *[""] * 6]
        loinc = next((parts[n] for n in (0, 3) if system_name(parts[n + 2]) == "LOINC"), "")
        coded = measurement(name, loinc, value, unit, item.when, "")
        # A result in words may name a diagnosis or a drug, so it is left to be read as prose.
        item.coded = [coded] if value[-1:].isdigit() and "/" not in value else []

    def _directions(self, segment: _Segment) -> None:
        if not self.last or [coded.kind for coded in self.last.coded] != ["medicine"]:
            return
        if segment.name == "RXR":
            words = segment.words(1)
        elif segment.name == "RXC":
            words = joined("with", segment.words(2), segment.part(3), segment.words(4), by=" ")
        else:
            start, end = segment.time(7)[:10], segment.time(8)[:10]
            often = segment.part(3).split(segment.separators[4])[:2][-1]
            words = joined(often, segment.text(11), labelled("from", start), labelled("until", end))
            if is_over(end):
                self.last.heading = Heading.STOPPED
                self.last.coded = [replace(self.last.coded[0], assertion="past")]
        self.last.text = joined(self.last.text, words)
        self.out.spend(limits.WORDED, len(self.last.text))


def _specimen_name(text: str) -> str:
    """The text, with the standard's code for urine spelt out."""
    return re.sub(r"\bUR[CT]?\b", "urine", text)


def _value(segment: _Segment) -> str:
    kind = segment.part(2)
    if kind in _CODED_TYPES:
        return segment.words(5)
    if kind == "SN":
        return joined(*("".join(parts).removeprefix("=") for parts in segment.repeats(5)))
    if kind in ("DT", "TS", "DTM"):
        return shown_time(segment.time(5))
    return "a name, address or number" if kind in _IDENTITY_TYPES else joined(segment.text(5))


def _attachment(segment: _Segment) -> Embedded:
    data = b""
    if segment.part(2) == "ED":
        encoding, content = segment.part(5, 4).lower(), segment.part(5, 5)
        with suppress(ValueError):
            if encoding == "base64":
                data = from_base64(content)
            else:
                data = bytes.fromhex(content) if encoding == "hex" else content.encode()
    return Embedded("An attached report", data)


def _allergy(segment: _Segment) -> Item:
    name, severity = segment.words(3), segment.part(4)
    removed = segment.name == "IAM" and (segment.part(6) == "D" or segment.part(17) == "E")
    text = joined(
        name or "Unnamed",
        labelled("reaction:", segment.words(5)),
        _SEVERITIES.get(severity, segment.words(4)),
        "removed from the record" if removed else "",
    )
    coded = Coded("allergy", name, "absent" if removed else "present")
    return Item(Heading.ALLERGIES, text, [coded])


def _problem(segment: _Segment) -> Item:
    is_diagnosis = segment.name == "DG1"
    name = (segment.part(4) if is_diagnosis else "") or segment.words(3)
    when = segment.time(5) if is_diagnosis else segment.time(16) or segment.time(7)
    ended = "" if is_diagnosis else segment.time(9)[:10]
    removed = segment.part(21) == "D" if is_diagnosis else segment.part(1) == "DE"
    assertion: Assertion = "absent" if removed else "resolved" if ended else "present"
    text = joined(name, when[:10], labelled("ended", ended), "deleted" if removed else "")
    heading = Heading.PROBLEMS if assertion == "present" else Heading.PAST
    return Item(heading, text, [Coded("condition", name, assertion, when=when)])


def _medicine(segment: _Segment, order: _Segment) -> Item:
    drug, amount, unit, directions = _MEDICINES[segment.name]
    name = segment.words(drug)
    when = segment.time(3) if segment.name in ("RXA", "RXD") else order.time(9)
    end = segment.time(1, 5) if segment.name == "RXE" else ""
    assertion: Assertion = "present"
    state = ""
    if segment.name == "RXA" and (segment.part(20) in ("RE", "NA") or segment.part(21) == "D"):
        assertion, state = "absent", "not given"
    elif {order.part(1), order.part(5)} & _ORDER_ENDED or is_over(end):
        assertion, state = "past", "stopped"
    elif {order.part(1), order.part(5)} & {"HD", "OH"}:
        state = "on hold"
    dose = "" if segment.part(amount) == "999" else segment.part(amount)  # 999 is "unknown".
    text = joined(
        name,
        joined(dose, dose and segment.words(unit), by=" "),
        segment.part(1, 2) if segment.name == "RXE" else order.part(7, 2),
        segment.words(directions),
        state,
        shown_time(when),
        labelled("until", end[:10]),
    )
    is_given = segment.name in ("RXA", "RXD") and assertion == "present"
    heading = Heading.GIVEN if is_given else MEDICINE_HEADINGS[assertion]
    if is_given and not is_recent(when):
        assertion = "past"
    return Item(heading, text, [Coded("medicine", name, assertion, when=when)])
