"""Trains the tagger of identifiers on its notes. It needs PyTorch, which the product does not.

python -m training.tagger
"""

import json
import random
import re
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from mdt.safety.identifiers.masked_text import KIND_OF_MARK
from mdt.safety.identifiers.proposals import proposals
from mdt.safety.identifiers.shapes import without_shapes
from mdt.safety.identifiers.tagger.features import features, rules_of
from mdt.safety.identifiers.tagger.network import KINDS, REACH, STRIDES, WEIGHTS, scores
from mdt.safety.identifiers.words import read

NOTES = Path(__file__).with_name("notes.jsonl")
VECTOR, WIDTH = 48, 96
RAREST = 10
"""A feature met less often than this is left out."""
PASSES, BATCH, RATE = 10, 32, 4e-3
HIDDEN_FEATURES, DROPOUT = 0.5, 0.25
IGNORED = -100


def labels(note):
    """A kind for each character. Dates, ages and links are left to the rules."""
    found = [0] * len(note["text"])
    for identifier in sorted(note["identifiers"], key=lambda found: len(found["value"])):
        value, kind = identifier["value"], identifier["type"].replace("ADDRESS", "PLACE")
        for at in re.finditer(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", note["text"]):
            found[at.start() : at.end()] = [KINDS.index(kind) if kind in KINDS else 0] * len(value)
    return found


def examples(note, shouted):
    """The note in other letter cases too, and once unaided, since the rules find most of it."""
    text, truth = note["text"], labels(note)
    for spelling in dict.fromkeys([text, text.lower(), text.upper() if shouted else text]):
        page = without_shapes(spelling, {})
        if len(spelling) != len(truth) or not (words := read(page.text)):
            continue
        kinds = [
            0 if word.text[0] in KIND_OF_MARK or word.has("title") else truth[word.start]
            for word in words
        ]
        yield features(words, rules_of(words, proposals(page.text, words))), kinds
        if spelling == text:
            yield features(words, ["not asked"] * len(words)), kinds


def encoded(words, kinds, rows):
    """Empty words follow, so that the next example of a batch is out of reach."""
    told = [[rows[name] for name in word if name in rows] for word in words] + [[]] * REACH
    flat = [row for word in told for row in word]
    return tuple(map(torch.tensor, (flat, [len(word) for word in told], kinds + [IGNORED] * REACH)))


def loss(batch, weights):
    rows, counts, kinds = map(torch.cat, zip(*batch, strict=True))
    shown = functional.dropout(torch.ones(len(rows)), HIDDEN_FEATURES)
    vectors = functional.embedding_bag(
        rows, weights["features"], counts.cumsum(0) - counts, mode="sum", per_sample_weights=shown
    )
    padded = functional.pad(vectors, (0, 0, REACH, REACH))
    scored = scores(padded, weights, partial(functional.dropout, p=DROPOUT))
    return functional.cross_entropy(scored, kinds, ignore_index=IGNORED)


def untrained(rows):
    weights = {
        "features": torch.randn(rows, VECTOR) * 0.02,
        "in": torch.randn(VECTOR, WIDTH) / VECTOR**0.5,
        "out": torch.zeros(WIDTH, len(KINDS)),
    }
    weights["features"][0] = 0
    for n in range(len(STRIDES)):
        weights[f"layer {n}"] = torch.randn(3, WIDTH, WIDTH) / (6 * WIDTH) ** 0.5
        weights[f"bias {n}"] = torch.zeros(WIDTH)
    return {name: tensor.requires_grad_() for name, tensor in weights.items()}


def train(notes, file):
    torch.manual_seed(0)
    chance = random.Random(0)
    told = [each for n, note in enumerate(notes) for each in examples(note, shouted=n % 4 == 0)]
    met = Counter(name for words, _ in told for word in words for name in word)
    names = ["", *(name for name in met if met[name] >= RAREST)]
    rows = {name: row for row, name in enumerate(names)}
    taught = [encoded(words, kinds, rows) for words, kinds in told]
    weights, starts = untrained(len(names)), range(0, len(taught), BATCH)
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, RATE, total_steps=PASSES * len(starts), pct_start=0.1
    )
    for _ in range(PASSES):
        chance.shuffle(taught)
        for start in starts:
            optimiser.zero_grad()
            loss(taught[start : start + BATCH], weights).backward()
            optimiser.step()
            schedule.step()
    arrays = {name: tensor.detach().half().numpy() for name, tensor in weights.items()}
    np.savez_compressed(file, names=np.frombuffer("\0".join(names).encode(), "uint8"), **arrays)


if __name__ == "__main__":
    train([json.loads(line) for line in NOTES.read_text("utf-8").splitlines()], WEIGHTS)
