"""The patterns of `phrasing.toml`, compiled when first used."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any


@cache
def pattern(name: str) -> re.Pattern[str]:
    return re.compile(_expand(_data()[name]))


@cache
def choice(name: str) -> re.Pattern[str]:
    """A table as one pattern, whose `lastgroup` is the key that matched. Earlier keys win."""
    options = "|".join(f"(?P<{key}>{_expand(each)})" for key, each in _data()[name].items())
    return re.compile(rf"(?:(?<![a-z])|(?![a-z]))(?:{options})(?:(?<![a-z])|(?![a-z]))")


@cache
def table(name: str) -> dict[str, re.Pattern[str]]:
    return {key: re.compile(_expand(each)) for key, each in _data()[name].items()}


def _expand(written: str | list[str]) -> str:
    joined = written if isinstance(written, str) else "|".join(written)
    return re.sub(r"<([a-z_]+)>", _included, joined)


def _included(found: re.Match[str]) -> str:
    # "(?P<name>" is a group, not a pattern to include.
    if found.string.endswith("?P", 0, found.start()):
        return found[0]
    return f"(?:{_expand(_data()[found[1]])})"


@cache
def _data() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
