"""Finding dates, in the ways that people write them, and telling birth dates from others."""

import re
from collections.abc import Iterable, Iterator
from datetime import date
from functools import cache
from typing import NamedTuple

from mdt.safety.identifiers.masked_text import MARKS, after, before, without_overlaps
from mdt.safety.identifiers.numbers import is_amount
from mdt.safety.identifiers.vocabulary import cues, fold, hints, listed, pattern

_BIRTH = r"(?<!\w){birth_label}(?:[\W_]{0,5}(?:on|in|is|was|am|le|el|il|the|date)\b)*[\W_]{0,6}$"
_LEADER = re.compile(r"([ ._*=·…-])\1{2,}")
"""The dots or spaces that carry the eye from a form's label to its value."""


def is_birth(found: re.Match[str]) -> bool:
    # A form may put its label on the line above.
    lead = _LEADER.sub(r"\1", found.string[max(0, found.start() - 120) : found.start()])[-40:]
    label = pattern(_BIRTH).search(lead) or pattern(" ?{birth_label_after}").match(after(found))
    is_starred = re.search(r"[^\W\d],? \(?\* ?$", lead) and "*" not in after(found)
    return bool(label or (is_starred and "." in found[0]))


def is_on_banner(found: re.Match[str]) -> bool:
    """Whether it stands straight after a record number, as on a patient's label."""
    number = rf"(?:{MARKS['NUMBER']}|(?<![\d-])(?!\d{{4}}-\d\d-\d\d\b)\d[\d-]{{5,}})"
    return re.search(rf"{number}[ \t,/|()]{{1,4}}$", before(found)) is not None


def birth_cells(text: str) -> Iterator[int]:
    """Where each cell starts in a table's column of birth dates."""
    column, width, offset = 0, 0, 0
    for line in text.splitlines(keepends=True):
        cells = list(re.finditer(r"[ \"]*([^\t|,;]*)[\t|,;]?", line))
        if width == len(cells):
            yield offset + cells[column].start(1)
        elif len(cells) > 2 and not re.search(r"\d", line):
            for n, cell in enumerate(cells):
                if pattern(_BIRTH).search(cell[1][-40:]):
                    column, width = n, len(cells)
        offset += len(line)


LONG_YEAR = r"(?:19|20)\d\d"
START, END = r"(?<![^\W_])(?<!\d[./:])", r"(?![^\W_]|[./:]\d)"


class Reading(NamedTuple):
    """One way to read a date. `order` is the day and month order that it takes for granted."""

    year: int | None
    month: int
    day: int | None
    order: str = ""


class Mention(NamedTuple):
    start: int
    end: int
    readings: tuple[Reading, ...]
    is_birth: bool


Found = tuple[re.Match[str], list[Reading]]


def full_year(digits: str | None, found: re.Match[str], today: date) -> int | None:
    if not digits:
        return None
    year = int(digits.lstrip("'’"))
    if year >= 100:
        return year
    latest = today.year + (0 if is_birth(found) else 5)
    return latest - (latest - year) % 100


def is_announced(found: re.Match[str]) -> bool:
    return pattern(r"\b(?:{date_label}|{weekday})[\s:.,]{1,3}$").search(before(found)) is not None


_YEAR_FIRST = rf"{START}({LONG_YEAR})[-/.年](\d\d?)[-/.月](\d\d?)(?:日|(?=T\d)|{END})"
_NUMERIC = rf"{START}(\d\d?)([-/.])(\d\d?)\2({LONG_YEAR}|\d\d){END}"
_COMPACT = rf"{START}({LONG_YEAR})(\d\d)(\d\d)(?:T?\d{{4}}(?:\d\d)?)?{END}"
_SHORT = rf"{START}(\d\d?)/({LONG_YEAR}|\d\d?){END}"
_DOTTED = rf"{START}(\d\d?)\.(?: ?(\d\d?)\.(?: ({LONG_YEAR}){END}|(?!\d))|({LONG_YEAR}){END})"


def numeric(text: str, today: date) -> Iterator[Found]:
    for found in pattern(_YEAR_FIRST).finditer(text):
        yield found, [Reading(int(found[1]), int(found[2]), int(found[3]))]
    for found in pattern(_NUMERIC).finditer(text):
        is_sure = len(found[4]) == 4 or is_announced(found) or found[1][0] == "0" != found[1]
        is_sure |= found[2] == "." and len(found[0]) == 8
        if is_sure or not (is_amount(found) or _is_series(found)):
            yield found, either_way(full_year(found[4], found, today), int(found[1]), int(found[3]))
    for found in pattern(rf"{START}(\d\d?) (\d\d?) ({LONG_YEAR}|\d\d){END}").finditer(text):
        if is_birth(found):
            yield found, either_way(full_year(found[3], found, today), int(found[1]), int(found[2]))
    for found in pattern(_COMPACT).finditer(text):
        lead = _LEADER.sub(" ", before(found, 80))
        if is_birth(found) or pattern(r"\b(?:date|dated|datum|fecha)[ :=]{1,3}$").search(lead):
            yield found, [Reading(int(found[1]), int(found[2]), int(found[3]))]
    yield from _dotted(text)
    for found in pattern(_SHORT).finditer(text):
        if len(found[2]) == 4:
            if found[0] != "1/2000" and not is_amount(found):
                yield found, [Reading(int(found[2]), int(found[1]), None)]
        elif year := _year_of_pair(found, today):
            yield found, [Reading(year, int(found[1]), None)]
        elif _is_day_and_month(found):
            yield found, either_way(None, int(found[1]), int(found[2]))


def _dotted(text: str) -> Iterator[Found]:
    """German dates: "am 3.2.", "23. 4. 2018" and "03.2019"."""
    for found in pattern(_DOTTED).finditer(text):
        first, month, year, only_year = found.groups()
        if only_year:
            if len(first) == 2 and not is_amount(found) and _is_in_german(found):
                yield found, [Reading(int(only_year), int(first), None)]
            continue
        is_led = pattern(r"\b{german_day_label} $").search(before(found)) is not None
        is_padded = len(first) == len(month) == 2
        is_entry = not before(found).strip() and " " not in found[0]
        # "K 5.4." and "10 am 5.4." end English sentences.
        is_ended = re.match(r",| [a-z]", after(found)) is None
        is_german = _is_in_german(found) or (is_led and not is_ended)
        if year or (is_german and (is_led or is_padded or is_entry)):
            yield found, [Reading(int(year) if year else None, int(month), int(first))]


def _is_in_german(found: re.Match[str]) -> bool:
    nearby = found.string[max(0, found.start() - 200) : found.end() + 200]
    return len(set(pattern(r"\b{german}\b").findall(nearby))) > 1


def _is_count(found: re.Match[str]) -> bool:
    """Whether the words around a pair of numbers make it a score, a dose or a fraction."""
    clause = re.split(r"[.;] ", before(found, 60))[-1], re.split(r"[.;\n]", after(found))[0]
    is_followed = pattern(r" (?:{series}|{counted})\b").match(after(found))
    is_tallied = pattern(r"\b{tally}\b").search(" ".join(clause))
    return bool(is_followed or is_tallied) or is_amount(found) or _is_series(found)


def _year_of_pair(found: re.Match[str], today: date) -> int | None:
    """The year, if a pair such as 4/81 is a month and a year that has begun."""
    month, digits = int(found[1]), int(found[2])
    year = today.year - (today.year - digits) % 100
    # 3/12, 2/52 and 8/40 are lengths of time, and 6/60 is a visual acuity.
    if len(found[2]) < 2 or not 1 <= month <= 12 or today.year - year > 60 or _is_count(found):
        return None
    # 1/80 is a titre, and "in 2/18 blocks" a count.
    if found[0] == "1/80" or re.match(r" [a-z]{3,}s\b", after(found)):
        return None
    is_padded = found[1].startswith("0")
    # German writes a day with dots, so its strokes are for months.
    if _is_in_german(found) or _is_led_in_german(found):
        is_staged = re.search(r"\d[a-c]? ?\($", before(found))
        is_grade = digits in (10, 12, 15) and not (is_padded or _is_led_in_german(found))
        return None if is_staged or is_grade else year
    is_led = pattern(r"\b(?:{month_label}|{event})[ :(]{1,2}$").search(before(found))
    if digits > 31:
        return year if is_led or is_padded or before(found).endswith("(") else None
    return year if digits > 12 and digits != 24 and before(found).endswith(" in ") else None


def _is_led_in_german(found: re.Match[str]) -> bool:
    is_before = pattern(r"\b{german_since}:? $").search(before(found))
    return bool(is_before or pattern(r"\)?,? {german_since}\b").match(after(found)))


def _fitting(text: str, sure: list[Mention], today: date) -> Iterator[Mention]:
    """Pairs such as 4/1 that are dates only because of "today", or of the dates beside them."""
    days = {(r.month, r.day, r.order) for m in sure if not m.is_birth for r in m.readings if r.day}
    for found in pattern(_SHORT).finditer(text):
        if len(found[2]) == 4 or _is_count(found):
            continue
        top, bottom = int(found[1]), int(found[2])
        readings = tuple(filter(_exists, either_way(None, top, bottom)))
        is_today = pattern(r"\b{day_word}[ ,:(]{1,2}$").search(before(found)) is not None
        is_plain = not _is_fraction(top, bottom)
        is_entry = not before(found).strip("-•* ") and after(found).startswith((":", " -"))
        is_event = pattern(r"\b{event}[ :(]{1,2}$").search(before(found)) is not None
        is_named = re.search(r"\b[A-Z][\w-]*:? $", before(found)) is not None  # PHQ 9/27
        is_now = _is_near(readings, {(today.month, today.day, "")}, 1)
        is_beside = _is_near(readings, days, _NEAR_DAYS)
        # "Headache today 7/10" is a score, whatever the date.
        is_scored = bottom in (5, 10) and re.search(r"\w \w+\W+$", before(found))
        if is_today and not is_scored:
            fits = is_plain or is_now or is_beside
        else:
            fits = is_beside and (is_entry or is_event or (is_plain and not is_named))
        if readings and fits:
            yield Mention(*found.span(), readings, False)


def _is_near(readings: Iterable[Reading], days: Iterable[tuple[int, int, str]], most: int) -> bool:
    """Whether a reading is within `most` days of a month and day written in the same order."""
    for reading in readings:
        for month, day, order in days:
            apart = abs(date(2000, reading.month, reading.day or 1) - date(2000, month, day)).days
            is_alike = not (order and reading.order) or order == reading.order
            if is_alike and min(apart, 366 - apart) <= most:
                return True
    return False


def _is_fraction(top: int, bottom: int) -> bool:
    """Whether the pair is also a likely fraction, dose or length of time."""
    is_part = top <= bottom and (bottom <= 10 or bottom in (12, 15, 20, 24, 30))
    is_span = (top, bottom) in ((10, 7), (14, 7), (24, 7), (18, 12), (24, 12))
    return is_part or is_span or top % 5 == bottom % 5 == 0


def either_way(year: int | None, first: int, second: int) -> list[Reading]:
    if first == second:
        return [Reading(year, first, second)]
    return [Reading(year, second, first, "dmy"), Reading(year, first, second, "mdy")]


def _is_series(found: re.Match[str]) -> bool:
    lead = before(found, 24)
    drug = re.search(r"(\w+) $", lead)
    is_dosed = drug and fold(drug[1]) in listed("drugs") and fold(drug[1]) not in cues()["event"]
    return bool(is_dosed) or pattern(r"\b{series}\b[^.;]*$").search(lead) is not None


def _is_unannounced_date(found: re.Match[str]) -> bool:
    """OGD 3/11 and hold expires 10/27, but not CT 6/12, steroids for 14/7 or PHQ 9/27."""
    top, bottom = int(found[1]), int(found[2])
    if _is_fraction(top, bottom) or _is_series(found):
        return False
    lead = before(found, 48)
    if max(top, bottom) > 12 and bottom not in (7, 12) and _is_in_prose(found):
        return True
    if re.search(r"(?i)\b(?:for|x|at|in|over|aged?) ?$", lead):
        return False
    is_entry = not lead.strip("-•* ") and top > 12 and after(found).startswith((":", " -"))
    earlier = r"(?:\d\d?/\d\d?(?: ?[-–+&,] ?| to | and ))?"
    event = rf"\b{{event}}(?: (?:[^\W\d]+|\w/)){{0,2}}[ :(]{{1,2}}{earlier}$"
    return is_entry or pattern(event).search(lead) is not None


def _is_in_prose(found: re.Match[str]) -> bool:
    """Whether it follows an everyday word or a time, and not the name of something counted."""
    word = re.search(r"\b(?:([a-z]+|Sat|Sun)|\d\d:\d\d),? $", before(found))
    if not word or pattern(r"\b{tally}\b").search(before(found, 60) + " " + after(found)):
        return False
    if not word[1]:  # A time of day.
        return True
    key = fold(word[1])
    is_everyday = key in listed("english") and (key not in listed("clinical") or key[-2:] == "ed")
    return is_everyday or key in hints()["stop"]


def _is_day_and_month(found: re.Match[str]) -> bool:
    """Most such pairs are not dates: 5/7 is five days, 3/12 three months, 7/10 a pain score."""
    if re.search(r"\b0\d", found[0]):
        return is_announced(found) or not (found[2] == "10" and _is_series(found))
    if not (is_announced(found) or _is_unannounced_date(found)) or is_amount(found):
        return False
    if pattern(r" (?:{series}|{counted})\b").match(after(found)):
        return False
    lead = before(found)
    if pattern(r"\b(?:bipap|niv|cpap|psv|peep|ventilated)\b").search(lead) or found[0] == "1/2":
        return False
    is_span = found[2] in ("7", "12") and int(found[1]) < int(found[2])
    return not is_span or pattern(r"\b(?:on|dated?|{weekday})\W+$").search(lead) is not None


_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
MONTH = "(?P<month>" + "|".join(f"{{{month}}}" for month in _MONTHS) + r")(?![^\W\d_])"
_DAY = r"(?P<day>\d\d?)(?P<nth>st|nd|rd|th|er|º)?"
_YEAR = rf"(?:\.?(?:,? ?|-|/| del? | del año | of )(?P<year>{LONG_YEAR}|['’]\d\d|(?<=[^\s,.])\d\d))"
_NAMED = (
    rf"{START}{_DAY}(?:\.? ?|-|/| of | de ){MONTH}{_YEAR}?{END}",
    rf"{START}{MONTH}(?:\.? ?|-| the ){_DAY}(?!\d){_YEAR}?{END}",
    rf"{START}{MONTH}{_YEAR}{END}",
)


@cache
def months() -> dict[str, int]:
    return {fold(name): n for n, month in enumerate(_MONTHS, 1) for name in cues()[month]}


def named(text: str, today: date) -> Iterator[Found]:
    for shape in _NAMED:
        for found in pattern(shape).finditer(text):
            parts = found.groupdict()
            name, year, day = parts["month"], parts["year"], parts.get("day")
            if not (year or parts.get("nth") or is_announced(found)):
                # "2 may need", "dec 10 mg" and "Mayo 2" are not dates.
                is_word = name in ("may", "dec", "MAR", "OCT") or name.lower() == "mayo"
                if name in ("may", "dec") and found.start("month") > found.start():
                    is_word = re.match(r"[.,;)\n]|$", after(found)) is None
                if is_word or (found.start("month") == found.start() and is_amount(found)):
                    continue
            if (month := months().get(fold(name))) and (day or len(year) > 2):
                yield (
                    found,
                    [Reading(full_year(year, found, today), month, int(day) if day else None)],
                )


_ORDINALS = (
    *("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth"),
    *("tenth", "eleventh", "twelfth", "thirteenth", "fourteenth", "fifteenth", "sixteenth"),
    *("seventeenth", "eighteenth", "nineteenth", "twentieth"),
)
_CARDINALS = (
    *("oh", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen"),
    "nineteen",
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_VALUES = {
    **{word: n for n, word in enumerate(_ORDINALS, 1)},
    **{word: n for n, word in enumerate(_CARDINALS)},
    **{word: 10 * n for n, word in enumerate(_TENS, 2)},
    "thirtieth": 30,
}
_SPOKEN_DAY = (
    rf"(?P<day>(?:twenty[ -]|thirty[ -])?(?:{'|'.join(_ORDINALS)}|thirtieth)|\d\d?(?:st|nd|rd|th))"
)
_SPOKEN_YEAR = (
    rf"(?:,? (?:(?P<year>{LONG_YEAR})|(?P<century>nineteen|twenty|two thousand)(?: and)?[ -]"
    rf"(?P<rest>(?:{'|'.join(_TENS)}|oh)(?:[ -](?:{'|'.join(_CARDINALS[1:10])}))?"
    rf"|{'|'.join(_CARDINALS)})))?\b"
)
_SPOKEN = (
    rf"\b{_SPOKEN_DAY} of {MONTH}{_SPOKEN_YEAR}",
    rf"\b{MONTH} (?:the )?{_SPOKEN_DAY}{_SPOKEN_YEAR}",
)
_FEASTS = {
    "christmas eve": (12, 24),
    "christmas day": (12, 25),
    "xmas eve": (12, 24),
    "xmas day": (12, 25),
    "boxing day": (12, 26),
    "new years eve": (12, 31),
    "hogmanay": (12, 31),
    "new years day": (1, 1),
    "valentines day": (2, 14),
    "st patricks day": (3, 17),
    "halloween": (10, 31),
    "bonfire night": (11, 5),
}
_FEAST = rf"\b(?P<feast>{'|'.join(_FEASTS)})".replace("s ", "['’]?s ") + _SPOKEN_YEAR


def spoken(text: str) -> Iterator[Found]:
    if not pattern(rf"\b{MONTH}").search(text):
        return
    for shape in _SPOKEN:
        for found in pattern(shape).finditer(text):
            year = _year(found)
            # "we may first try" and "in June first noticed" are not dates.
            is_sure = year or " of " in found[0] or " the " in found[0] or is_announced(found)
            is_sure = is_sure or _number(found["day"]) > 3
            if is_sure and (month := months().get(fold(found["month"]))):
                yield found, [Reading(year, month, _number(found["day"]))]


def feasts(text: str) -> Iterator[Found]:
    for found in pattern(_FEAST).finditer(text):
        if feast := _FEASTS.get(re.sub("['’]", "", found["feast"].lower())):
            yield found, [Reading(_year(found), *feast)]


def _number(words: str) -> int:
    if words[0].isdigit():
        return int(words[:-2])
    return sum(_VALUES.get(word, 0) for word in re.split("[ -]", fold(words)))


def _year(found: re.Match[str]) -> int | None:
    if found["century"]:
        return (1900 if fold(found["century"]) == "nineteen" else 2000) + _number(found["rest"])
    return int(found["year"]) if found["year"] else None


# With no label, a date must be this many years old to be taken for a birth date.
_ADULT = 18
# A bare pair of numbers fits beside a date that is no more than this many days away.
_NEAR_DAYS = 14


def mentions(text: str, today: date) -> list[Mention]:
    """The dates in the text, in order, none overlapping."""
    dates: list[Mention] = []
    written = (*numeric(text, today), *named(text, today), *spoken(text), *feasts(text))
    for found, readings in written:
        if real := tuple(filter(_exists, readings)):
            is_old = today.year - (real[0].year or today.year) >= _ADULT
            is_born = is_birth(found) or (is_old and is_on_banner(found))
            dates.append(Mention(_start(found), found.end(), real, is_born))
            dates += _range_start(found, real[0])
    for found in pattern(rf"{START}{LONG_YEAR}{END}").finditer(text):
        # A bare year stays, unless it gives away an age over 89.
        if today.year - int(found[0]) > 90 and is_birth(found) and not is_amount(found):
            dates.append(Mention(*found.span(), (Reading(int(found[0]), 1, 1),), True))
    dates += list(_fitting(text, dates, today))
    cells = set(birth_cells(text))
    dates = [m._replace(is_birth=True) if m.start in cells else m for m in dates]
    # The fuller reading wins: in "Hb 9 March 12, 2024" the 9 is no day.
    longest_first = sorted(dates, key=lambda mention: mention.start - mention.end)
    return sorted(without_overlaps(longest_first, len(text)), key=lambda mention: mention.start)


def _exists(reading: Reading) -> bool:
    try:
        date(reading.year or 2000, reading.month, 1 if reading.day is None else reading.day)
    except ValueError:
        return False
    return True


def _start(found: re.Match[str]) -> int:
    """Where the date starts, counting any weekday before it."""
    weekday = pattern(r"\b{weekday}[.,]? (?:the )?$").search(before(found, 20))
    return found.start() - (len(weekday[0]) if weekday else 0)


def _range_start(last: re.Match[str], reading: Reading) -> Iterator[Mention]:
    """The 3 of "3-5 March", and of "3. bis 5.3.2020"."""
    shape = (
        r"(?<![\w/.-])(?P<day>(\d\d?)(?:st|nd|rd|th|(\.))?)(?(3) ?(?:[-–]|bis(?: zum)?) ?|[-–])$"
    )
    first = re.search(shape, before(last, 16))
    if first and (first[3] or not reading.order) and 0 < int(first[2]) < (reading.day or 0):
        start = last.start() - len(first[0])
        day = reading._replace(day=int(first[2]), order="")
        yield Mention(start, start + len(first["day"]), (day,), False)
