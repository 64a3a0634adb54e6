"""Telling a model's final answer from its reasoning and its drafts."""

import json
import re
from collections.abc import Collection
from typing import Any

from mdt.llm.providers import REASONING_MARKERS

MAX_BROKEN_OBJECTS = 100

_OPENS, _CLOSES = ("|".join(map(re.escape, side)) for side in zip(*REASONING_MARKERS, strict=True))
_MARKER = re.compile(f"(?P<opens>{_OPENS})|(?P<closes>{_CLOSES})")
_MARKER_OR_OBJECT = re.compile(rf"""{_MARKER.pattern}|\{{\s*(?:["']|\w+\s*:|\Z)""")
_FENCE = re.compile(r"```\w*")
_END_TOKEN = re.compile(r"<[^<>\s]{1,30}>")


def final_object(text: str, fields: Collection[str]) -> dict[str, Any]:
    """Returns the JSON object that is the model's final answer, or raises ValueError.

    An object counts if it has one of `fields` and comes after all reasoning. Among several that
    differ, the last counts only if it ends the text and the first does not begin it, since an
    answer that is followed by another could as well be followed by an example.
    """
    found: list[tuple[int, int, dict[str, Any] | None]] = []
    decoder = json.JSONDecoder(strict=False)
    reasoning, begins, at, broken = False, 0, 0, 0
    while mark := (_MARKER if reasoning else _MARKER_OR_OBJECT).search(text, at):
        at = mark.end()
        if mark.lastgroup:
            reasoning, begins, found = mark.lastgroup == "opens", at, []
            continue
        try:
            data, at = decoder.raw_decode(text, mark.start())
        except (ValueError, RecursionError):
            found.append((mark.start(), at, None))
            if (broken := broken + 1) > MAX_BROKEN_OBJECTS:
                break
        else:
            if any(field in data for field in fields):
                found.append((mark.start(), at, data))
    if not found:
        raise ValueError(f"it has no JSON object with the fields {', '.join(fields)}")
    (start, _, _), (_, end, last) = found[0], found[-1]
    if last is None:
        raise ValueError("it is not valid JSON")
    differ = any(data != last for _, _, data in found)
    before, after = text[begins:start], _END_TOKEN.sub("", text[end:])
    if differ and (_has_words(after) or not _has_words(before)):
        raise ValueError("it is not one valid JSON object")
    return last


def without_reasoning(text: str) -> str:
    """Returns a field's text less any reasoning in it, whether or not that is opened or closed."""
    kept: list[str] = []
    reasoning, at = False, 0
    for mark in _MARKER.finditer(text):
        if not reasoning:
            kept = [*kept, text[at : mark.start()]] if mark.lastgroup == "opens" else []
        reasoning, at = mark.lastgroup == "opens", mark.end()
    return "".join(kept) + ("" if reasoning else text[at:])


def _has_words(text: str) -> bool:
    return any(map(str.isalpha, _FENCE.sub("", text)))
