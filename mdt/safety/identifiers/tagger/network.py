"""A small convolutional network over the features of words. training/tagger.py makes it."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from mdt.safety.identifiers.tagger.features import features
from mdt.safety.identifiers.words import Word

WEIGHTS = Path(__file__).with_name("weights.npz")
KINDS = ("-", "NAME", "PLACE", "BED", "NUMBER")
STRIDES = (1, 1, 2)
"""How many words to either side each layer looks."""
REACH = sum(STRIDES)
PASSAGE = 300
"""Words that are tagged at once, which bounds the memory."""


def scores(words: Any, weights: Mapping[str, Any], drop: Callable[[Any], Any] = lambda x: x) -> Any:
    """A score for each kind, for all the vectors but `REACH` at each end. Torch can run it too."""
    layer = drop(words) @ weights["in"]
    for n, stride in enumerate(STRIDES):
        seen, (left, middle, right) = drop(layer), weights[f"layer {n}"]
        near = (
            seen[: -2 * stride] @ left + seen[stride:-stride] @ middle + seen[2 * stride :] @ right
        )
        layer = layer[stride:-stride] + (near + weights[f"bias {n}"]).clip(min=0)
    return drop(layer) @ weights["out"]


def guesses(words: list[Word], rules: list[str]) -> Iterator[tuple[str, float]]:
    """For each word, what it would be if it were an identifier, and the chance that it is one."""
    import numpy as np

    rows, weights = _trained()
    for start in range(0, len(words), PASSAGE):
        lead = min(start, REACH)
        passage = slice(start - lead, start + PASSAGE + REACH)
        told = [[rows.get(f, 0) for f in word] for word in features(words[passage], rules[passage])]
        starts = np.cumsum([0, *map(len, told[:-1])])
        vectors = np.add.reduceat(weights["features"][np.concatenate(told)], starts)
        # Each word is a matrix of its own, or BLAS starts threads that cost more than the sums.
        padded = np.pad(vectors, ((REACH, REACH), (0, 0)))[:, None]
        scored = scores(padded, weights)[lead : lead + PASSAGE, 0]
        odds = np.exp(scored - scored.max(axis=1, keepdims=True))
        chances = 1 - odds[:, 0] / odds.sum(axis=1)
        for kind, chance in zip(scored[:, 1:].argmax(axis=1), chances, strict=True):
            yield KINDS[1 + kind], float(chance)


@cache
def _trained() -> tuple[dict[str, int], dict[str, Any]]:
    """The row of each feature, and the weights. Row 0, for an unknown feature, is all zeros."""
    import numpy as np

    with np.load(WEIGHTS) as saved:
        names = saved["names"].tobytes().decode().split("\0")
        weights = {name: saved[name].astype("float32") for name in saved if name != "names"}
    return {name: row for row, name in enumerate(names)}, weights
