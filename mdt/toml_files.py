"""Reading a TOML file that a site has written: its settings, or its rules."""

import re
import tomllib
from pathlib import Path
from typing import Any

from mdt.case.values import Problem

MAX_BYTES = 2**20
MAX_KEY_PARTS = 16
KEY_PART = r"""\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
LONG_KEY = re.compile(f"(?:{KEY_PART}){{{MAX_KEY_PARTS}}}")
"""`tomllib` takes time and memory that grow with the square of a dotted key's length."""


def read_toml(path: Path) -> dict[str, Any]:
    """Returns the file's tables. Raises Problem if it is unreadable, too large or too deep."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Problem(f"{path} is larger than 1 MB, the limit for settings or rules.")
        text = path.read_text("utf-8-sig")
        if key := LONG_KEY.search(text):
            line = text.count("\n", 0, key.start()) + 1
            raise Problem(
                f"Cannot read {path}: it is nested too deeply. Line {line} has a key of over "
                f"{MAX_KEY_PARTS} dotted parts."
            )
        return tomllib.loads(text)
    except RecursionError:
        raise Problem(f"Cannot read {path}: it is nested too deeply.") from None
    except OSError as error:
        raise Problem(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise Problem(f"Cannot read {path}: it is not TOML in UTF-8: {error}.") from None
