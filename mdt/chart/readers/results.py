"""Finds the results and allergies in a table, where its headings make the columns clear.

A table may have a row for each result, a column for each date, or a column for each test.
A row that is not clear gives no entry, and the chart reads it as prose.
"""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from mdt.chart.readers.document import DOUBT, Coded, Writer, joined

Row = list[str]

_MAX_COLUMNS = 500
_HEADINGS = {
    "name": r"(?:lab(?:oratory)? )?(?:tests?|analyte|component|investigation|parameter|observation"
    r"|measure(?:ment)?|assay|examination|description|item|name|prueba|analyse)(?: name)?",
    "value": r"(?:(?:actual|your|current|latest|numeric|test|result|observation) )?"
    r"(?:results?|values?|reading)|wert|ergebnis|resultado|valor|résultat|valeur",
    "unit": r"(?:result |value )?units?(?: of measure)?|uom|einheit|unidad(?:es)?|unités?",
    "date": r"(?:(?:result|collection|sample|specimen|test|observation|effective) )?"
    r"(?:date(?: ?(?:and )?time)?|timestamp)(?: (?:collected|taken))?"
    r"|(?:collected|taken|sampled)(?: on| at)?|when|datum|fecha",
    "time": r"(?:collection )?time|zeit|hora|heure",
    "range": r"(?:(?:ref|reference|normal|standard) )?(?:range|interval)|ref|reference|normal"
    r"|referenz(?:bereich)?|low|high|min|max",
    "flag": r"(?:abnormal )?flags?|interpretation",
    "loinc": r"loinc(?: code)?",
    "specimen": r"(?:specimen|sample)(?: type)?|material",
    "allergy": r"(?:known |drug )?allerg(?:y|ies|ens?|ic to)",
    "patient": r"patient(?: name| id)?|mrn|(?:nhs|hospital) (?:number|no)",
    "stopped": r"stopped|discontinued",
}
_HEADING = re.compile("|".join(f"(?P<{role}>{words})" for role, words in _HEADINGS.items()))
_STRUCK = re.compile(r"\[struck out: [^\[\]]*\]")
_PLAIN = r"(?:\d{1,9}(?:[.,]\d{1,20})?|\.\d{1,9})"
_GROUPED = r"[1-9]\d{0,2}(?:[,. '’]\d{3}){1,3}(?:[.,]\d{1,9})?"
_NUMBER = rf"[-−]?(?:{_GROUPED}|{_PLAIN})(?:[eE][+-]\d\d?)?"
_TWO_WAYS = re.compile(r"[-−]?[1-9]\d{0,2}([.,])\d{3}")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_FLAG = r"(?:[*!+↑↓-]{1,3}|\(?(?:HH?|LL?|[ANC]|(?i:high|low|critical|normal))\)?)"
_UNIT = r"(?:[x×*] ?)?10[\^*eE]?[\d³⁶⁹¹²]+/\w+|%|°? ?[CF]|/\w+|[a-zA-Zµμ\[][^\s]{0,20}"
_RESULT = re.compile(
    rf"(?:{_FLAG} |[*!])?(?:[<>≤≥~≈]=? ?|(?i:about|approx\.?) )?(?P<number>{_NUMBER})(?:\^\d)?"
    r"(?: ?/ ?(?P<second>\d{2,3}))?"
    rf"(?: ?{_FLAG})?(?: ?(?P<unit>{_UNIT}))??(?: {_FLAG})?"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?(?:z| ?[+-]\d\d:?\d\d)?"
_DATE = re.compile(
    r"(?i)(?:(?P<iso>\d{4}[-/.]\d\d?[-/.]\d\d?)|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    rf"|\d\d?(?:st|nd|rd|th)?[ -]?{_MONTH}[ ,-]*(?:\d{{4}}|\d\d)|{_MONTH} \d\d?,? \d{{4}}"
    rf"|(?P<yearless>\d\d?/\d\d?|\d\d?[ -]{_MONTH}|{_MONTH} \d\d?))(?:[t ,;]+(?P<clock>{_CLOCK}))?"
)
_SERIAL = re.compile(r"[34]\d{4}")
"""A date as Excel shows it once its format is lost."""
_NOT_BLOOD = re.compile(
    r"(?i)\b(?:urin\w*|csf|cerebrospinal|fluid|ascit\w+|pleural|stool|fa?ec\w+|sweat|saliva"
    r"|sputum|dialysate|drain|tissue)\b"
)
_NO_ALLERGY = re.compile(r"(?i)\b(?:no|none|nil|not|nk[df]?a|denie[sd]|tolerat\w+)\b|\[struck out")
_SUMMARY = re.compile(
    r"(?i)(?:grand |sub-?)?(?:totals?|sum|mean|average|median|m(?:in|ax)(?:imum)?):?"
)
_EMPHASIS = re.compile(r"\*|</?[a-z]+>|&nbsp;")
_WORD = re.compile(r"[^\W\d]{3}")
_YES = re.compile(r"(?i)true|yes|y")


class Found(NamedTuple):
    """An entry, and the first and last of the cells that show it."""

    coded: Coded
    first: int
    last: int


@dataclass(frozen=True)
class _Header:
    cells: Row
    roles: dict[str, int]
    dates: list[int]
    """The columns that are headed by a date."""


class _Conventions:
    """How a table writes dates and numbers. Any one cell may settle that for the rest."""

    def __init__(self, rows: list[Row]) -> None:
        self._orders = {True, False}
        """Whether the day may come first, and whether it may not."""
        self._marks: set[str] = set()
        self.unclear: list[str] = []
        """The results whose number could be either of two."""
        for cell in (cell for row in rows for cell in row):
            if numbers := re.match(r"(\d\d?)[-/.](\d\d?)[-/.]\d{2,4}\b", cell):
                if int(numbers[1]) > 12:
                    self._orders.discard(False)
                if int(numbers[2]) > 12:
                    self._orders.discard(True)
            elif decimal := re.match(r"[<>]?\d+([.,])\d\d?(?![\d.,])", cell):
                self._marks.add(decimal[1])

    def number(self, written: str) -> float | None:
        value = number(written, "".join(self._marks))
        if value is None:
            self.unclear.append(written)
        return value

    def iso(self, text: str) -> str:
        """The time in ISO 8601, or nothing if it has no year or could be read two ways."""
        if _SERIAL.fullmatch(text):
            return (date(1899, 12, 30) + timedelta(days=int(text))).isoformat()
        found = _DATE.fullmatch(text)
        if not found or found["yearless"]:
            return ""
        readings = {_parsed(text, day_first) for day_first in self._orders or (True, False)}
        if len(readings) > 1 or not (time := readings.pop()):
            return ""
        return time.isoformat(timespec="minutes") if found["clock"] else time.date().isoformat()

    def oldest_first(self, dates: dict[int, str]) -> list[int]:
        """The columns in order of time, by the reading that puts their dates closest together."""
        readings = []
        for day_first in sorted(self._orders or (True, False)):
            times = {c: time for c, text in dates.items() if (time := _parsed(text, day_first))}
            if len(times) == len(dates):
                local = {column: time.replace(tzinfo=None) for column, time in times.items()}
                spread = max(local.values()) - min(local.values())
                readings.append((spread, sorted(local, key=local.__getitem__)))
        return min(readings)[1] if readings else list(dates)


@lru_cache(maxsize=4096)
def _parsed(text: str, day_first: bool) -> datetime | None:
    from dateutil.parser import parse

    year_first = bool(re.match(r"\d{4}", text))
    leap_year = datetime.fromisoformat("2000-01-01")
    try:
        moment: datetime = parse(
            text.replace(";", ""), default=leap_year, dayfirst=day_first and not year_first
        )
        moment.utcoffset()  # It raises for an offset of a day or more.
    except (ValueError, OverflowError):
        return None
    return moment


def table_entries(rows: list[Row], out: Writer) -> dict[int, list[Found]]:
    """The entries of each row that has any, by the row's index. What is in doubt goes to `out`."""
    if _lists_several_patients(rows):
        out.gap("A table lists more than one patient. Check that the advice is for the right one.")
        return {}
    # A value that OCR doubts still counts, since it may be the one that shows an emergency.
    rows = [[cell.translate(_FULL_WIDTH).removesuffix(DOUBT) for cell in row] for row in rows]
    conventions = _Conventions(rows)
    found: dict[int, list[Found]] = {}
    header, section = None, ""
    for number, row in enumerate(rows):
        if len(row) > _MAX_COLUMNS:
            header = None
        elif new := _header(row):
            order = conventions.oldest_first({c: row[c] for c in new.dates}) if new.dates else []
            header = replace(new, dates=order)
            section = "" if number - 1 in found else section
        elif sum(map(bool, row)) == 1 and row[0]:
            section = row[0]  # Such as "Urine", which holds for the rows under it.
        elif header:
            row = row + [""] * (len(header.cells) - len(row))
            found[number] = [*_results(header, row, section, conventions), *_others(header, row)]
    if conventions.unclear:
        out.gap(f"The comma in {conventions.unclear[0]} may mark decimals or thousands. Check it.")
    return found


def _lists_several_patients(rows: list[Row]) -> bool:
    for number, row in enumerate(rows[:10]):
        roles = [_role(cell) for cell in row]
        if "patient" in roles and len(row) > 2 and not any(c[:1].isdigit() for c in row):
            column = roles.index("patient")
            full = [r for r in rows[number + 1 :] if len(r) > column and sum(map(bool, r)) > 2]
            is_form = row[column].endswith(":") or any(_role(r[column]) for r in full[:5])
            return not is_form and len({r[column].casefold() for r in full} - {""}) > 1
    return False


def is_blood(specimen: str) -> bool:
    """Whether a result from this specimen can be set against the ranges for blood."""
    return not _NOT_BLOOD.search(specimen)


def number(written: str, decimal_mark: str = "") -> float | None:
    """The value of a number. 1,234 has none unless the decimal mark is known."""
    if not re.fullmatch(_NUMBER, written):
        return None
    if two_ways := _TWO_WAYS.fullmatch(written):
        if two_ways[1] == "," and len(decimal_mark) != 1:
            return None
        mark = "," if decimal_mark == "," else "."
    else:
        marks = re.findall("[.,]", written)
        mark = marks[-1] if marks and marks.count(marks[-1]) == 1 else ""
    digits = "".join(c for c in written if c == mark or c not in ",. '’")
    return float(digits.replace(",", ".").replace("−", "-"))


def _role(cell: str) -> str | None:
    if len(cell) > 60:
        return None
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell.partition("(")[0]).casefold()
    found = _HEADING.fullmatch(" ".join(re.findall(r"[^\W_]+", words)))
    return found.lastgroup if found else None


def _header(row: Row) -> _Header | None:
    dates = [column for column, cell in enumerate(row) if _DATE.fullmatch(cell)]
    if any(_RESULT.fullmatch(cell) for column, cell in enumerate(row) if column not in dates):
        return None
    roles: dict[str, int] = {}
    for column, cell in enumerate(row):
        # "Name" may be the patient's, so any other heading for the test comes before it.
        if (role := _role(cell)) and (role not in roles or row[roles[role]].lower() == "name"):
            roles[role] = column
    if {"name", "value"} <= roles.keys():
        return _Header(row, roles, [])
    if dates and 0 not in dates:
        if "name" in roles or roles.get("date") == 0 or not row[0] or len(dates) > 1:
            return _Header(row, {"name": 0} | roles, dates)
        return None
    # Beside an allergy, "Penicillin" may be the answer on a form, and not another heading.
    has_allergy_column = "allergy" in roles and not row[roles["allergy"]].endswith(":")
    is_table = "date" in roles or "stopped" in roles or (has_allergy_column and len(roles) > 1)
    return _Header(row, roles, []) if is_table and not dates else None


def _results(header: _Header, row: Row, section: str, conventions: _Conventions) -> Iterator[Found]:
    cells = {role: row[column] for role, column in header.roles.items()}
    specimen = cells.get("specimen") or section
    time = joined(cells.get("date"), cells.get("time"), by=" ")
    when = conventions.iso(time) or conventions.iso(cells.get("date", ""))
    name, unit = cells.get("name", ""), cells.get("unit", "")
    if "name" not in cells and _SUMMARY.fullmatch(cells.get("date", "")):
        # Without an entry, the chart would read these figures as today's results.
        yield Found(Coded("observation", cells["date"]), 0, len(row) - 1)
        return
    if header.dates:
        values = [(c, name, unit, conventions.iso(header.cells[c])) for c in header.dates]
    elif "name" in cells and "value" in cells:
        column = header.roles["value"]
        values = [(column, name, unit or _in_brackets(header.cells[column]), when)]
    elif "name" not in cells and (when or _DATE.fullmatch(cells.get("date", ""))):
        tests = [c for c, heading in enumerate(header.cells) if heading and not _role(heading)]
        values = [(column, header.cells[column], "", when) for column in tests]
    else:
        return
    results = [
        (column, replace(coded, when=at, loinc=cells.get("loinc", "")))
        for column, test, its_unit, at in values
        for coded in _measured(test, row[column], its_unit, specimen, conventions)
    ]
    # An entry spans its row, but for any cell of other text, which must still be read as prose.
    own = {column for column, _ in results}
    own |= {c for role, c in header.roles.items() if role not in ("allergy", "patient")}
    prose = [
        -1,
        *(c for c, cell in enumerate(row) if c not in own and _WORD.search(cell)),
        len(row),
    ]
    for column, coded in results:
        after = bisect(prose, column)
        first, last = prose[after - 1] + 1, prose[after] - 1
        while not row[first]:
            first += 1
        while not row[last]:
            last -= 1
        yield Found(coded, first, last)


def _measured(
    name: str, cell: str, unit: str, specimen: str, conventions: _Conventions
) -> list[Coded]:
    found = _RESULT.fullmatch(_STRUCK.sub("", cell).strip())
    if not found or not name or _STRUCK.search(name):
        return []
    if (value := conventions.number(found["number"])) is None:
        return []
    unit = found["unit"] or unit or _in_brackets(name)
    name = _EMPHASIS.sub("", name).strip()
    if not is_blood(f"{specimen} {name}"):
        return [Coded("observation", name)]
    if not found["second"]:
        return [Coded("observation", name, value=value, unit=unit)]
    if not re.search(r"(?i)\b(?:ni)?bp\b|pressure", name):
        return [Coded("observation", name, value=value)] if found["second"] == "15" else []
    return [
        Coded("observation", "Systolic blood pressure", value=value, unit="mmHg"),
        Coded("observation", "Diastolic blood pressure", value=int(found["second"]), unit="mmHg"),
    ]


def _in_brackets(heading: str) -> str:
    """The unit in "Creatinine (µmol/L)" or "Creatinine, µmol/L"."""
    found = re.search(
        r"[(\[, ]([^\s(\[]*[/%°][^\s)\]]*|kg|lbs?|g|cm|kPa|mmHg)[)\]]?$", heading[-40:]
    )
    return found[1] if found else ""


def _others(header: _Header, row: Row) -> Iterator[Found]:
    """Allergies and stopped medicines, which only their column's heading shows to be such."""
    column = header.roles.get("allergy")
    if column is not None and row[column] and not _NO_ALLERGY.search(row[column]):
        yield Found(Coded("allergy", row[column]), column, column)
    column = header.roles.get("stopped")
    if column is not None and _YES.fullmatch(row[column]):
        yield Found(Coded("medicine", row[header.roles.get("name", 0)], "past"), 0, len(row) - 1)
