"""A small convolutional network that scores each word. training/tagger.py makes its weights.

It reads a word's features, and the vectors of the pieces that multilingual BERT would cut it into.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from mdt.safety.identifiers.tagger.features import Word, features

WEIGHTS = Path(__file__).with_name("weights.npz")
KINDS = ("-", "NAME", "PLACE", "ADDRESS", "BED", "NUMBER")
STRIDES = (1, 2, 1, 4, 1)
"""How many words to either side each layer looks."""
REACH = sum(STRIDES)
PASSAGE = 300
"""Words that are tagged at once, which bounds the memory."""
MAX_PIECES = 6


class Guess(NamedTuple):
    """The chance that a word is an identifier, its kind if so, and whether it continues one."""

    chance: float
    kind: str
    continues: bool


class Pieces(NamedTuple):
    """The rows of a word's pieces in lower case and with a capital, however it was typed."""

    lower: list[int]
    title: list[int]

    @property
    def feature(self) -> str:
        """A name is cut into fewer pieces with its capital, and an everyday word without it."""
        return f"pieces {len(self.lower)} {len(self.title)}"


def pieces_of(written: str, rows: Mapping[str, int]) -> Pieces:
    stem = written[:30].lower().removesuffix("'s").removesuffix("’s")
    return Pieces(_cut(stem, rows), _cut(stem.title(), rows))


def _cut(word: str, rows: Mapping[str, int]) -> list[int]:
    """Takes the longest known piece each time. Row 0, all zeros, stands for none."""
    found: list[int] = []
    lead = ""
    while word and len(found) < MAX_PIECES:
        end = min(len(word), 16)
        while end and lead + word[:end] not in rows:
            end -= 1
        if end:
            found.append(rows[lead + word[:end]])
        word, lead = word[end or 1 :], "##" if end else ""
    return found or [0]


def scores(words: Any, weights: Mapping[str, Any], drop: Callable[[Any], Any] = lambda x: x) -> Any:
    """A score for each kind, then one for continuing, for all vectors but `REACH` at each end.

    It takes NumPy's arrays or PyTorch's, so that training runs the same code.
    """
    layer = drop(words) @ weights["in"]
    for n, stride in enumerate(STRIDES):
        seen, (left, middle, right) = drop(layer), weights[f"layer {n}"]
        near = (
            seen[: -2 * stride] @ left + seen[stride:-stride] @ middle + seen[2 * stride :] @ right
        )
        layer = layer[stride:-stride] + (near + weights[f"bias {n}"]).clip(min=0)
    return drop(layer) @ weights["out"]


def guesses(words: list[Word]) -> Iterator[Guess]:
    import numpy as np

    for start in range(0, len(words), PASSAGE):
        lead = min(start, REACH)
        vectors = _vectors(words[start - lead : start + PASSAGE + REACH])
        # Each word is a matrix of its own, or BLAS starts threads that cost more than the sums.
        padded = np.pad(vectors, ((REACH, REACH), (0, 0)))[:, None]
        scored = scores(padded, trained().weights)[lead : lead + PASSAGE, 0]
        odds = np.exp(scored[:, :-1] - scored[:, :-1].max(axis=1, keepdims=True))
        chances = (1 - odds[:, 0] / odds.sum(axis=1)).tolist()
        kinds = [KINDS[1 + kind] for kind in scored[:, 1:-1].argmax(axis=1)]
        yield from map(Guess, chances, kinds, (scored[:, -1] > 0).tolist())


def _vectors(words: list[Word]) -> Any:
    """Side by side: the features' sum, the mean of each cut's pieces, and the first piece."""
    import numpy as np

    feature_rows, piece_rows, weights, _ = trained()

    def total(table: str, bags: list[list[int]]) -> Any:
        rows = weights[table][[row for bag in bags for row in bag]]
        starts = np.cumsum([0, *map(len, bags[:-1])])
        return np.add.reduceat(rows, starts, dtype="float32") * weights[f"{table} scale"]

    def mean(bags: list[list[int]]) -> Any:
        return total("pieces", bags) / np.array([[len(bag)] for bag in bags], "float32")

    cut = {text: pieces_of(text, piece_rows) for text in {word.text for word in words}}
    pieces = [cut[word.text] for word in words]
    told = [
        [feature_rows.get(name, 0) for name in (*names, each.feature)]
        for names, each in zip(features(words), pieces, strict=True)
    ]
    lower, title = [each.lower for each in pieces], [each.title for each in pieces]
    first = [rows[:1] for rows in title]
    return np.hstack([total("features", told), mean(lower), mean(title), mean(first)])


class Trained(NamedTuple):
    feature_rows: dict[str, int]
    piece_rows: dict[str, int]
    weights: dict[str, Any]
    fingerprint: str
    """Of the features and lists that it was trained with. A test holds it against today's."""


@cache
def trained() -> Trained:
    """Loads the weights. The two large tables stay as bytes, each with a scale."""
    import numpy as np

    with np.load(WEIGHTS) as file:
        saved = dict(file)
    feature_names, piece_names, (fingerprint,) = (
        saved.pop(name).tobytes().decode().split("\0")
        for name in ("feature names", "piece names", "fingerprint")
    )
    return Trained(
        {name: row for row, name in enumerate(feature_names)},
        {name: row for row, name in enumerate(piece_names)},
        {name: a if a.dtype == "int8" else a.astype("float32") for name, a in saved.items()},
        fingerprint,
    )
