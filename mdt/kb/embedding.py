"""Turning text into vectors, on this machine or at an endpoint."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeAlias
from zlib import crc32

from mdt.case.passages import passages
from mdt.case.values import Problem
from mdt.kb.shorthand import SHORTHAND, spelled_out
from mdt.llm.models import client
from mdt.settings.models import ModelSettings

if TYPE_CHECKING:
    import numpy as np
    from fastembed import TextEmbedding
    from numpy.typing import NDArray

Vectors: TypeAlias = "NDArray[np.float32]"

MINILM = "Xenova/all-MiniLM-L6-v2"
COMMONPLACE = Path(__file__).with_name("commonplace.txt")
"""Cases with nothing particular about them, one to a line."""
PIECE = 500
"""Characters that fit a window of 512 tokens even when each is a token, as in a list of results."""
OPENAI_PIECE = 8000
BATCH = 32
"""Text Embeddings Inference takes 32 inputs a request; OpenAI takes 2,048 or 300,000 tokens."""

_loading = threading.Lock()


class Embedder(Protocol):
    @property
    def name(self) -> str:
        """Vectors made under two names cannot be compared."""

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """A row of unit length for each of one or more texts. Raises Problem if it cannot."""


class LocalEmbedder:
    """To MiniLM, two cases are alike just for being cases, so that likeness is taken out."""

    def __init__(self) -> None:
        method = crc32(COMMONPLACE.read_bytes() + SHORTHAND.read_bytes())
        self.name = f"{MINILM} {method:08x}"
        self._common: Vectors | None = None

    async def embed(self, texts: Sequence[str]) -> Vectors:
        if self._common is None:
            commonplace = await self._plain(COMMONPLACE.read_text("utf-8").splitlines())
            self._common = _unit(commonplace.sum(axis=0, keepdims=True))
        vectors = await self._plain(texts)
        return _unit(vectors - vectors @ self._common.T * self._common)

    async def _plain(self, texts: Sequence[str]) -> Vectors:
        texts = await asyncio.to_thread(lambda: [spelled_out(text) for text in texts])
        return await _whole(texts, PIECE, lambda pieces: asyncio.to_thread(self._embed, pieces))

    def _embed(self, pieces: list[str]) -> list[list[float]]:
        try:
            with _loading:
                model = _minilm()
            # A batch is padded to its longest piece, which costs more than batching saves.
            return [vector.tolist() for vector in model.embed(pieces, batch_size=1)]
        except Exception as error:  # The hub and the ONNX runtime share no class of error.
            raise Problem(
                f"The embedding model {MINILM} could not be downloaded or run "
                f"({type(error).__name__}). Reach Hugging Face once, or copy its cache (HF_HOME) "
                "from a machine that has."
            ) from error


class EndpointEmbedder:
    def __init__(self, settings: ModelSettings) -> None:
        self.name = settings.model
        self._settings = settings
        openai_model = settings.model.startswith(("text-embedding-3", "text-embedding-ada"))
        self._piece = settings.context_tokens or (OPENAI_PIECE if openai_model else PIECE)

    async def embed(self, texts: Sequence[str]) -> Vectors:
        return await _whole(texts, self._piece, self._embed)

    async def _embed(self, pieces: list[str]) -> list[list[float]]:
        endpoint = await asyncio.to_thread(client, self._settings)
        import openai

        vectors = []
        async with endpoint:
            for start in range(0, len(pieces), BATCH):
                try:
                    reply = await endpoint.embeddings.create(
                        model=self.name,
                        input=pieces[start : start + BATCH],
                        encoding_format="float",
                        extra_body=self._settings.options,
                    )
                    vectors += [row.embedding for row in sorted(reply.data, key=lambda r: r.index)]
                except (openai.APIError, AttributeError, TypeError, ValueError) as error:
                    # Never the endpoint's own message, which can quote the case.
                    status = getattr(error, "status_code", None)
                    cause = f"HTTP {status}" if status else type(error).__name__
                    raise Problem(
                        f"The endpoint gave no embeddings from {self.name} ({cause}). "
                        "Check the embedding model's name, address and key."
                    ) from None
        return vectors


async def _whole(
    texts: Sequence[str], size: int, embed: Callable[[list[str]], Awaitable[list[list[float]]]]
) -> Vectors:
    """Models cut what is past their window, so a text's vector is the mean of its pieces'."""
    split = [passages(" ".join(text.split()) or "-", size) for text in texts]
    vectors = await embed([piece for pieces in split for piece in pieces])
    return await asyncio.to_thread(_means, split, vectors)


def _means(split: list[list[str]], vectors: list[list[float]]) -> Vectors:
    import numpy as np

    rows = iter(vectors)
    try:
        if len(vectors) != sum(map(len, split)) or not all(vectors):
            raise ValueError
        with np.errstate(all="raise", under="ignore"):
            sums = np.array([np.dot([*map(len, p)], [*islice(rows, len(p))]) for p in split])
            return _unit(sums)
    except (ValueError, TypeError, FloatingPointError):
        raise Problem(
            "The embedding model did not give one vector for each text. Check that it is an "
            "embedding model."
        ) from None


def _unit(rows: Vectors) -> Vectors:
    import numpy as np

    return np.asarray_chkfinite(rows / np.linalg.norm(rows, axis=1, keepdims=True), np.float32)


@cache
def _minilm() -> "TextEmbedding":
    # Importing fastembed turns off the ONNX runtime's telemetry.
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True
    if all(known["model"] != MINILM for known in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(
            MINILM, PoolingType.MEAN, normalization=True, sources=ModelSource(hf=MINILM), dim=384
        )
    # Left to itself, fastembed keeps models in the temporary folder.
    return TextEmbedding(MINILM, cache_dir=constants.HF_HUB_CACHE)
