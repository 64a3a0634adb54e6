"""The word lists, and the spelling in which words are looked up in them."""

import gzip
import re
import tomllib
import unicodedata
from functools import cache
from pathlib import Path

WORD = r"[^\W_]+(?:[\u0300-\u036f]+[^\W_]*|['’-][^\W\d_]+)*"
_DATA = Path(__file__).with_name("data")


def fold(word: str) -> str:
    """A word without its case, accents or possessive ending."""
    if not word.isascii():
        letters = unicodedata.normalize("NFKD", word.replace("’", "'"))
        word = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return word.casefold().removesuffix("'s")


@cache
def listed(name: str) -> frozenset[str]:
    """One of the large lists of public data."""
    return frozenset(gzip.decompress((_DATA / f"{name}.txt.gz").read_bytes()).decode().split("\n"))


@cache
def cues() -> dict[str, list[str]]:
    """The lists of words and phrases that the rules look for, by name."""
    return _lists("cues.toml")


@cache
def hints() -> dict[str, list[str]]:
    """The lists of words and phrases that only the tagger reads, by name."""
    return _lists("hints.toml")


@cache
def terms() -> dict[str, frozenset[str]]:
    """The lists of clinical words that look like names."""
    return {name: frozenset(entries) for name, entries in _lists("terms.toml").items()}


def _lists(file: str) -> dict[str, list[str]]:
    tables = tomllib.loads((_DATA / file).read_text(encoding="utf-8"))
    return {name: re.split(r"\s*,\s*", phrases.strip()) for name, phrases in tables.items()}


@cache
def pattern(template: str) -> re.Pattern[str]:
    """A regular expression that ignores case, in which `{name}` stands for any cue of that name."""

    def any_of(name: re.Match[str]) -> str:
        phrases = sorted(cues()[name[1]], key=len, reverse=True)
        return "(?:" + "|".join(map(re.escape, phrases)) + ")"

    return re.compile(re.sub(r"\{([a-z_]+)\}", any_of, template), re.IGNORECASE)
