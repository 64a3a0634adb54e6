"""Remembering what was read in a text, since a chart is built afresh for each reply and prompt."""

from collections.abc import Callable
from functools import lru_cache
from typing import Concatenate, ParamSpec, TypeVar

from mdt.case.fold import LONG

P = ParamSpec("P")
T = TypeVar("T")

SHORT_TEXTS, LONG_TEXTS = 4096, 512
"""Enough short ones for the forms, letters and replies of some hundreds of open cases."""


def cached_by_text(read: Callable[Concatenate[str, P], T]) -> Callable[Concatenate[str, P], T]:
    """Caches a function of a text. Long texts have a smaller cache of their own."""
    short, long = lru_cache(SHORT_TEXTS)(read), lru_cache(LONG_TEXTS)(read)

    def cached(text: str, /, *arguments: P.args, **named: P.kwargs) -> T:
        return (short if len(text) <= LONG else long)(text, *arguments, **named)  # type: ignore[arg-type]

    return cached
