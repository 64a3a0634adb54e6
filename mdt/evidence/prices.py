"""What tests cost. The bundled list is US Medicare's for January 2025, published by CMS."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median

from mdt.case.events import Priced
from mdt.case.values import Problem

BUNDLED = Path(__file__).with_name("prices.csv")
FILLER = {"of", "the", "a", "and", "test", "scan", "level", "levels", "serum", "study"}


@dataclass(frozen=True)
class PriceList:
    path: Path = BUNDLED

    def quote(self, test: str) -> Priced:
        """Prices a test by name or alias, in any word order, or as the median of similar ones."""
        outside, _, inside = test.partition("(")
        for words in (_words(test), *([_words(outside)] if self._explains(inside) else [])):
            if listed := self.entries.get(words):
                return listed
        alike = {p for words, p in self.entries.items() if words & _words(test)}
        prices = [priced.price for priced in alike or set(self.entries.values())]
        return Priced(name=test, price=round(median(prices), 2), estimate=True)

    def _explains(self, bracket: str) -> bool:
        """`(CBC)` only names the test again, but `(with contrast)` makes it another one."""
        return _words(bracket) in self.entries or len(bracket.split()) == 1

    @cached_property
    def entries(self) -> dict[frozenset[str], Priced]:
        from mdt.chart.readers import MAX_BYTES
        from mdt.evidence.price_file import read_prices

        try:
            with self.path.open("rb") as file:
                listed = read_prices(file.read(MAX_BYTES + 1))
        except (OSError, Problem) as error:
            raise Problem(f"The price list {self.path} cannot be used: {error}") from error
        by_alias = {_words(alias): priced for priced, aliases in listed for alias in aliases}
        return by_alias | {_words(priced.name): priced for priced, _ in listed}


def _words(name: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", name.casefold().replace("-", ""))) - FILLER or frozenset(
        [name]
    )
