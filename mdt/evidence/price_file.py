"""Reading a site's price list, as people and Excel save it."""

import re
from collections.abc import Iterator

from mdt.case.events import Priced
from mdt.case.values import Problem
from mdt.chart.readers import read_record

HEADINGS = {
    "name": re.compile(r"name|(test|item|investigation|procedure)s?( name)?"),
    "price": re.compile(r"((unit|list) )?(price|cost|tariff|fee)s?( [a-z]{3})?|usd|gbp|eur"),
    "aliases": re.compile(r"alias(es)?|synonyms?"),
}
CURRENCY = r"(?:[A-Z]{0,2}[$£€¥₹]|[A-Z]{3})"
AMOUNT = re.compile(rf"(?:{CURRENCY} ?)?(?P<number>[\d.,' ’]*\d)(?: ?{CURRENCY})?", re.ASCII)
# A number written with each decimal mark; the digits before it may be grouped, as 1,00,000 too.
SPELLINGS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([,' ’]\d{2,3})*[,' ’]\d{3})(\.\d+)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.' ’]\d{3})+)(,\d+)?"),
}
MAX_DIGITS = 30
TOTAL = re.compile(r"(?i)[ |]*(grand |sub-?)?totals?:? \|")
BAR = re.compile(r"(?:^| )\|(?= )")


def read_prices(data: bytes) -> list[tuple[Priced, list[str]]]:
    """Each entry with its aliases. Raises Problem, naming the test, rather than guess a price."""
    rows = list(_rows(read_record("prices.csv", data)))
    if not rows:
        raise Problem("It has no prices under a row of headings such as name, aliases, price.")
    readings = [_readings(row) for row in rows]
    for spelt in ("[$£€¥₹]", "[A-Z]{3}"):
        if len(used := set(re.findall(spelt, " ".join(row["price"] for row in rows)))) > 1:
            raise Problem(f"It mixes {' and '.join(sorted(used))}. Give prices in one currency.")
    marks = {mark for reading in readings if len(reading) == 1 for mark in reading}
    listed: dict[str, tuple[Priced, list[str]]] = {}
    for row, reading in zip(rows, readings, strict=True):
        new = Priced(name=row["name"], price=_price(row, reading, marks))
        priced, aliases = listed.setdefault(new.name.casefold(), (new, []))
        if priced.price != new.price:
            raise Problem(f"{new.name} is listed twice, at different prices. Keep one.")
        aliases += filter(None, map(str.strip, re.split(r"[;|]", row.get("aliases", ""))))
    return list(listed.values())


def _rows(text: str) -> Iterator[dict[str, str]]:
    """The rows under the headings. One with a single cell is a title or a note."""
    columns: list[str | None] = []
    for line in text.splitlines():
        cells = [cell.strip() for cell in BAR.split(line)]
        headings = [_heading(cell) for cell in cells]
        if {"name", "price"} <= set(headings):
            if twice := next((h for h in HEADINGS if headings.count(h) > 1), None):
                raise Problem(f"More than one column could be the {twice}. Rename the others.")
            columns = headings
        elif columns and sum(map(bool, cells)) > 1 and not TOTAL.match(line):
            row = {column: cell for column, cell in zip(columns, cells, strict=False) if column}
            if len(cells) > len(columns):
                raise Problem(f"The row “{line[:80]}” has more cells than there are headings.")
            if not (row.get("name") and row.get("price")):
                raise Problem(f"The row “{line[:80]}” needs both a name and a price.")
            yield row


def _heading(cell: str) -> str | None:
    words = " ".join(re.findall(r"[a-z]+", cell.casefold().partition("(")[0]))
    return next((name for name, spelt in HEADINGS.items() if spelt.fullmatch(words)), None)


def _readings(row: dict[str, str]) -> dict[str, float]:
    """What the price comes to under each decimal mark that it can have."""
    amount = AMOUNT.fullmatch(row["price"]) if len(row["price"]) <= MAX_DIGITS else None
    number = amount["number"].strip() if amount else "?"
    readings = {
        mark: float(re.sub(rf"[^\d{mark}]", "", number).replace(",", "."))
        for mark, spelling in SPELLINGS.items()
        if spelling.fullmatch(number)
    }
    if not readings:
        raise Problem(f"The price of {row['name']}, “{row['price'][:80]}”, is not an amount.")
    return readings


def _price(row: dict[str, str], readings: dict[str, float], marks: set[str]) -> float:
    """1,250 is read by the decimal mark that the rest of the list uses."""
    for prices in (set(readings.values()), {readings[mark] for mark in marks & readings.keys()}):
        if len(prices) == 1:
            return prices.pop()
    low, high = sorted(readings.values())
    raise Problem(
        f"The price of {row['name']}, {row['price']}, could be {low:g} or {high:g}. "
        "Write it with two decimals and no thousands separator."
    )
