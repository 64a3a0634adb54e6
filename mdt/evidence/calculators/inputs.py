"""Reads a calculator's inputs in any usual spelling, and refuses one that is ambiguous."""

import re
import unicodedata

from mdt.case.values import Problem, Value
from mdt.chart.observations import conversion

MAX_CHARACTERS = 2000

_YES_NO = {"yes": ("y", "true", "1", "present"), "no": ("n", "false", "0", "absent", "none")}
# After a separator a name may be several words; after a mere space, only one.
_NAME = re.compile(
    r"""(?:(?:^|[,;\n{(])\s*["']?([^\W\d][\w -]{0,40}?)|\s["']?([^\W\d][\w-]{0,40}))["']?\s*[=:]"""
)
_AMOUNT = re.compile(r"(\d+(?:[.,]\d+)?|\.\d+)[ -]*(\D*)")
# Whole feet only: people write 5.10 ft for 5 ft 10 in.
_FEET_AND_INCHES = re.compile(
    r"(\d) ?(?:ft\.?|feet|foot|['’′])"
    r"""(?: ?((?:1[01]|\d)(?:\.\d+)?) ?(?:in|inch|inches|["”]|''|′′)?)?"""
)
_UNIT_SPELLINGS = {
    r"[\s.°]|degrees?|deg": "",
    r"^(μ|mc|micro)": "u",
    r"^(u|m?)(?:illi)?grams?": r"\1g",
    r"/(hr|hour)$": "/h",
    r"/dose$": "",
    r"^(iu|unit)/": "units/",
    r"^(y|yrs?|year|y/?o|years?-?old)$": "years",
    r"^(mo|month)$": "months",
    r"^(kgs|kilos?|kilograms?)$": "kg",
    r"^(lbs|pounds?)$": "lb",
    r'^(inch|inches|")$': "in",
    r"^met(re|er)s?$": "m",
    r"^centimet(re|er)s?$": "cm",
    r"^(msecs?|milliseconds?)$": "ms",
    r"^(secs?|seconds?)$": "s",
    r"^(bpm|(beats|breaths)?(/|per)min(ute)?)$": "/min",
    r"^(celsius|oc)$": "c",
    r"^(fahrenheit|of)$": "f",
    r"^percent$": "%",
}


class Reading(Value):
    """An input as understood: for the sum, and for people to check."""

    value: float | str
    shown: str
    unit: str = ""


class Input(Value):
    """One entry of inputs.toml, which explains the fields."""

    name: str
    aliases: tuple[str, ...] = ()
    options: dict[str, tuple[str, ...]] = _YES_NO
    measure: str = ""
    units: tuple[str, ...] = ()
    range: tuple[float, float] = (0, 0)
    bare: tuple[str, ...] = ()
    stands_for: str | None = None

    @property
    def is_yes_or_no(self) -> bool:
        return not self.units and self.options.keys() == _YES_NO.keys()

    @property
    def hint(self) -> str:
        """The name, with the units or answers to choose from unless a plain number will do."""
        choices = list(self.units)[:2] or list(self.options)
        return self.name if len(self.bare) == 1 else f"{self.name}({'|'.join(choices)})"

    def read(self, text: str) -> Reading:
        return self._measure(text) if self.units else self._choose(text)

    def _choose(self, text: str) -> Reading:
        for option, spellings in self.options.items():
            if plain(text) in map(plain, (option, *spellings)) and "?" not in text:
                return Reading(value=option, shown=option)
        raise Problem(f"{self.name} must be {' or '.join(self.options)}.")

    def _measure(self, text: str) -> Reading:
        number, written = self._amount(text)
        units = [u for u in self.units if _unit(u) == written] if written else list(self.bare)
        fitting = [u for u in units if self.range[0] <= self._convert(number, u) <= self.range[1]]
        if not units or len(fitting) > 1:
            allowed = " or ".join(self.units) if self.units[0] else ""
            raise Problem(
                f"Give {self.name} "
                + (f"in {allowed}, with its unit." if allowed else "as a plain number.")
            )
        if not fitting:
            unit = units[0]
            low, high = (self.in_unit(end, unit) for end in self.range)
            valid = f"{float(f'{low:.3g}'):g} to {float(f'{high:.3g}'):g} {unit}".strip()
            raise Problem(
                f"{self.name} is outside the valid range, {valid}. Check it and its unit."
            )
        unit = fitting[0]
        return Reading(
            value=self._convert(number, unit), shown=f"{number:.10g} {unit}".strip(), unit=unit
        )

    def _amount(self, text: str) -> tuple[float, str]:
        text = " ".join(unicodedata.normalize("NFKC", text).lower().split())
        if imperial := _FEET_AND_INCHES.fullmatch(text):
            return int(imperial[1]) * 12 + float(imperial[2] or 0), "in"
        if not (amount := _AMOUNT.fullmatch(text)):
            raise Problem(f"{self.name} must be one number.")
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", amount[1]):
            raise Problem(
                f"The comma in {self.name} could mark decimals or thousands. Use a point, or none."
            )
        return float(amount[1].replace(",", ".")), _unit(amount[2])

    def in_unit(self, value: float, unit: str) -> float:
        """A value in the measure's own unit, converted to this one."""
        zero, factor = self._conversion(unit)
        return value / factor + zero

    def _convert(self, number: float, unit: str) -> float:
        zero, factor = self._conversion(unit)
        # Rounded so that 100.4 °F lands on a threshold of 38 °C, and not a hair above it.
        return round((number - zero) * factor, 6)

    def _conversion(self, unit: str) -> tuple[float, float]:
        return conversion(self.measure, unit) if self.measure and unit else (0, 1)


def plain(name: str) -> str:
    """A name without its case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def _unit(text: str) -> str:
    text = text.lower()
    for spelling, standard in _UNIT_SPELLINGS.items():
        text = re.sub(spelling, standard, text)
    return text


def check_length(length: int) -> None:
    if length > MAX_CHARACTERS:
        raise Problem(f"The inputs are over {MAX_CHARACTERS:,} characters. Give only the values.")


def parse_inputs(text: str) -> dict[str, str]:
    """`age=60 creatinine=88 umol/L`, with or without commas or semicolons between."""
    check_length(len(text))
    lead, *parts = _NAME.split(text)
    if plain(lead):
        raise Problem("Give each input as name=value, such as age=60 sex=female.")
    inputs: dict[str, str] = {}
    for phrase, word, written in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        name, value = phrase or word, written.strip(" \t\r\n,;})").rstrip(".")
        value = re.sub(r"""^(["'])(.*)\1$""", r"\2", value)
        if inputs.setdefault(name, value) != value:
            raise Problem(f"{name} is given twice. Give one value.")
    return inputs
