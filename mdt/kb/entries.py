"""What an index is made from, and what it finds."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple, Protocol

FUSION = 60
"""The constant of reciprocal rank fusion (Cormack, Clarke and Büttcher, SIGIR 2009)."""


class Entry(NamedTuple):
    """`meaning` is embedded and `words` are searched. A key never names two different entries."""

    key: str
    table: str
    scope: str
    meaning: str
    words: str


class Hit(NamedTuple):
    score: float
    key: str


class IndexedStore(Protocol):
    """The store that an index follows."""

    async def version(self) -> Hashable | None:
        """Cheap to get, and different whenever the keys are. None when there are no keys."""

    async def keys(self) -> set[str]: ...

    async def entries(self, keys: Sequence[str]) -> list[Entry]:
        """Those that are still there."""


def fused(*rankings: Sequence[Hit]) -> list[str]:
    """The keys of several rankings as one, best first."""
    scores: dict[str, float] = defaultdict(float)
    for ranking in rankings:
        for rank, hit in enumerate(ranking, 1):
            scores[hit.key] += 1 / (FUSION + rank)
    return sorted(scores, key=scores.__getitem__, reverse=True)
