"""Trains the tagger of identifiers. docs/rules/identifiers.md says what FOLDER must hold.

pip install ".[training]"
python -m training.tagger FOLDER
"""

import argparse
import random
import re
from collections import Counter
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from torch.nn import functional

from mdt.safety.identifiers.tagger.features import features
from mdt.safety.identifiers.tagger.network import KINDS, REACH, STRIDES, WEIGHTS, pieces_of, scores
from training import examples, notes
from training.fingerprint import fingerprint

BERT = "google-bert/bert-base-multilingual-cased"
FEATURE_SIZE, PIECE_SIZE, WIDTH = 48, 32, 96
RAREST = 5
"""A feature is left out unless this many passages have it, so that no rare name is stored."""
PASSES, BATCH, RATE = 30, 24, 5e-3
HIDDEN_FEATURES, DROPOUT = 0.3, 0.1
IGNORED = -100


def bert_pieces():
    """The rows of BERT's Latin and Cyrillic pieces, and their vectors, whitened and cut to 256."""
    names = Path(hf_hub_download(BERT, "vocab.txt")).read_text("utf-8").split("\n")
    with safe_open(hf_hub_download(BERT, "model.safetensors"), "pt") as file:
        vectors = file.get_tensor("bert.embeddings.word_embeddings.weight")
    wanted = r"(##)?([A-Za-zÀ-ÖØ-öø-ž]+|[А-Яа-яЁё]+)"
    kept = [n for n, name in enumerate(names) if re.fullmatch(wanted, name)]
    vectors = vectors[kept] - vectors[kept].mean(0)
    variances, axes = torch.linalg.eigh(vectors.T @ vectors / len(vectors))
    vectors = vectors @ (axes[:, -256:] / variances[-256:] ** 0.25)
    vectors = functional.pad(vectors / vectors.std(), (0, 0, 1, 0))
    return {name: row for row, name in enumerate(["", *(names[n] for n in kept)])}, vectors


class Encoder:
    """Turns passages into rows of the two tables."""

    def __init__(self, piece_rows, passages):
        self.piece_rows, self._pieces = piece_rows, {}
        met = Counter(name for p in passages for name in set(chain(*self._features(p.words))))
        names = ["", *sorted(name for name in met if met[name] >= RAREST)]
        self.feature_rows = {name: row for row, name in enumerate(names)}

    def _features(self, words):
        for word, names in zip(words, features(words), strict=True):
            if word.text not in self._pieces:
                self._pieces[word.text] = pieces_of(word.text, self.piece_rows)
            yield [*names, self._pieces[word.text].feature]

    def batch(self, passages):
        """Empty words follow each passage, so that the next is out of reach."""
        told, lower, title, kinds, continues = [], [], [], [], []
        rows, empty = self.feature_rows, [[]] * REACH
        for _, words, labels in passages:
            told += [[rows[n] for n in names if n in rows] for names in self._features(words)]
            told += empty
            lower += [self._pieces[word.text].lower for word in words] + empty
            title += [self._pieces[word.text].title for word in words] + empty
            kinds += [KINDS.index(kind) if kind in KINDS else IGNORED for kind, _ in labels]
            kinds += [IGNORED] * REACH
            continues += [label.continues for label in labels] + [False] * REACH
        pieces = _bags(lower + title + [rows[:1] for rows in title])
        return _bags(told), pieces, torch.tensor(kinds), torch.tensor(continues).float()


def _bags(bags):
    sizes = torch.from_numpy(np.fromiter(map(len, bags), "int64"))
    return torch.from_numpy(np.fromiter(chain(*bags), "int64")), sizes.cumsum(0) - sizes


def _drop(values, share=DROPOUT):
    """Dropout that cuts its mask from one long row of draws, which is faster on a CPU."""
    start = random.randrange(len(_DRAWS) - values.numel())
    kept = _DRAWS[start : start + values.numel()].view_as(values) > share
    return values * (kept / (1 - share))


_DRAWS = torch.rand(4_000_000, generator=torch.Generator().manual_seed(0))


def loss(batch, weights, bert):
    (rows, starts), (pieces, piece_starts), kinds, continues = batch
    shown = _drop(torch.ones(len(rows)), HIDDEN_FEATURES)
    told = functional.embedding_bag(
        rows, weights["features"], starts, mode="sum", per_sample_weights=shown
    )
    used, pieces = pieces.unique(return_inverse=True)
    table = _drop(bert[used]) @ weights["projection"]
    cuts = functional.embedding_bag(pieces, table, piece_starts, mode="mean").chunk(3)
    padded = functional.pad(torch.hstack([told, *cuts]), (0, 0, REACH, REACH))
    scored = scores(padded, weights, _drop)
    joins = functional.binary_cross_entropy_with_logits(scored[:, -1], continues, reduction="none")
    wrong = functional.cross_entropy(scored[:, :-1], kinds, ignore_index=IGNORED)
    return wrong + 0.5 * (joins * (kinds > 0)).mean()


def untrained(rows):
    size = FEATURE_SIZE + 3 * PIECE_SIZE
    weights = {
        "features": torch.randn(rows, FEATURE_SIZE) * 0.02,
        "projection": torch.randn(256, PIECE_SIZE) * 0.01,
        "in": torch.randn(size, WIDTH) / size**0.5,
        "out": torch.zeros(WIDTH, len(KINDS) + 1),
    }
    weights["features"][0] = 0
    for n in range(len(STRIDES)):
        weights[f"layer {n}"] = torch.randn(3, WIDTH, WIDTH) / (12 * WIDTH) ** 0.5
        weights[f"bias {n}"] = torch.zeros(WIDTH)
    return {name: tensor.requires_grad_() for name, tensor in weights.items()}


def train(labelled, file, passes=PASSES):
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    random.seed(0)
    spellings = {}
    passages = [each for note in labelled for each in examples.passages(note, spellings)]
    variations = examples.Variations(passages, spellings, seed=0)
    piece_rows, bert = bert_pieces()
    encoder = Encoder(piece_rows, [*passages, *map(variations.of, passages[::2])])
    shares = [passage.weight for passage in passages]
    steps = int(sum(shares) / BATCH)
    weights = untrained(len(encoder.feature_rows))
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, RATE, total_steps=passes * steps, pct_start=0.1
    )
    for number in range(passes):
        chosen = [
            passage
            for passage, share in zip(passages, shares, strict=True)
            for _ in range(int(share + random.random()))
        ]
        random.shuffle(chosen)
        total = 0
        for step in range(steps):
            optimiser.zero_grad()
            batch = encoder.batch(map(variations.of, chosen[step::steps]))
            (wrong := loss(batch, weights, bert)).backward()
            torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
            optimiser.step()
            schedule.step()
            total += wrong.item()
        print(f"Pass {number + 1} of {passes}: loss {total / steps:.4f}", flush=True)
    save(file, {name: tensor.detach() for name, tensor in weights.items()}, encoder, bert)


def save(file, weights, encoder, bert):
    """Stores the two large tables as small whole numbers, which compress well."""
    tables = {"pieces": bert @ weights.pop("projection"), "features": weights.pop("features")}
    arrays = {name: tensor.half().numpy() for name, tensor in weights.items()}
    for name, table in tables.items():
        scale = table.std() / 6
        arrays[name] = (table / scale).round().clip(-127, 127).to(torch.int8).numpy()
        arrays[f"{name} scale"] = scale.numpy()
    texts = {
        "feature names": encoder.feature_rows,
        "piece names": encoder.piece_rows,
        "fingerprint": [fingerprint(encoder.piece_rows)],
    }
    for name, entries in texts.items():
        arrays[name] = np.frombuffer("\0".join(entries).encode(), "uint8")
    np.savez_compressed(file, **arrays)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Trains the tagger of identifiers.")
    parser.add_argument("folder", type=Path, help="holds the public notes/ and privacy/")
    train(notes.own() + notes.public(parser.parse_args().folder), WEIGHTS)
