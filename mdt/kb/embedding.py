"""Turning text into vectors, on this machine or at an endpoint."""

import asyncio
import os
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeAlias, TypeVar
from zlib import crc32

from mdt.case.passages import passages
from mdt.case.values import Problem
from mdt.llm import hub
from mdt.llm.faults import Failure, SettingNames
from mdt.settings.models import ModelSettings

if TYPE_CHECKING:
    import numpy as np
    from fastembed import TextEmbedding
    from numpy.typing import NDArray

T = TypeVar("T")
Vectors: TypeAlias = "NDArray[np.float32]"

MINILM = "Xenova/all-MiniLM-L6-v2"
MINILM_FILES = (
    "onnx/model.onnx", "config.json", "tokenizer.json", "tokenizer_config.json",
    "special_tokens_map.json",
)  # fmt: skip
COMMONPLACE = Path(__file__).with_name("commonplace.txt")
"""Cases with nothing particular about them, one to a line."""
PIECE = 500
"""Characters that fit a window of 512 tokens even when each is a token, as in a list of results."""
OPENAI_PIECE = 8000
BATCH = 32
"""Text Embeddings Inference takes 32 inputs a request; OpenAI takes 2,048 or 300,000 tokens."""
ENDPOINT_TIMEOUT = 30
"""Seconds for a batch, unless `timeout` is set."""
DOWNLOAD_AGAIN = 300
"""Seconds after a failed download before it is tried again."""

# A thread of its own, so that embedding never takes one that an alert is waiting for.
_worker = ThreadPoolExecutor(1, "embedder")


class Embedder(Protocol):
    @property
    def name(self) -> str:
        """Names the model and method. Vectors made under two names cannot be compared."""

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """A row of unit length for each of one or more texts. Raises Problem if it cannot."""


class LocalEmbedder:
    """Embeds with MiniLM, and removes the direction that all cases share."""

    def __init__(self) -> None:
        method = crc32(COMMONPLACE.read_bytes())
        self.name = f"{MINILM} {method:08x}"
        self._common: Vectors | None = None
        self._folder: Path | None = None
        self._download = _Download()

    async def embed(self, texts: Sequence[str]) -> Vectors:
        if self._common is None:
            cached = await _in_worker(lambda: hub.cached(MINILM, MINILM_FILES))
            self._folder = cached or await self._download.folder()
            commonplace = await self._plain(COMMONPLACE.read_text("utf-8").splitlines())
            self._common = _unit(commonplace.sum(axis=0, keepdims=True))
        vectors = await self._plain(texts)
        return _unit(vectors - vectors @ self._common.T * self._common)

    async def _plain(self, texts: Sequence[str]) -> Vectors:
        return await _whole(texts, PIECE, lambda batch: _in_worker(lambda: self._embed(batch)))

    def _embed(self, batch: list[str]) -> list[list[float]]:
        try:
            # A batch is padded to its longest piece, which costs more than batching saves.
            return [vector.tolist() for vector in _minilm(self._folder).embed(batch, batch_size=1)]
        except Exception as error:  # The tokenizer and the ONNX runtime share no class of error.
            raise Problem(
                f"The embedding model {MINILM} could not be run ({type(error).__name__}). Delete "
                "it from Hugging Face's cache (HF_HOME), and run `mdt doctor --download`."
            ) from error


class _Download:
    """Downloads MiniLM once. Only the first try is waited for; after it fails, so do callers."""

    def __init__(self) -> None:
        self._first: Future[Path] | None = None
        self._again_at = float("inf")

    async def folder(self) -> Path:
        if self._first is None:
            self._first = self._start()
        elif time.monotonic() >= self._again_at:
            self._start()  # If it succeeds, the next caller finds the files in the cache.
        try:
            return await asyncio.wrap_future(self._first)
        except Problem as problem:
            raise Problem(f"The embedding model {problem}") from None

    def _start(self) -> Future[Path]:
        done: Future[Path] = Future()
        done.set_running_or_notify_cancel()  # A caller that gives up does not end it for others.
        self._again_at = float("inf")

        def download() -> None:
            try:
                done.set_result(hub.download(MINILM, MINILM_FILES))
            except Problem as problem:
                self._again_at = time.monotonic() + DOWNLOAD_AGAIN
                done.set_exception(problem)

        threading.Thread(target=download, daemon=True).start()  # It must not hold up an exit.
        return done


class EndpointEmbedder:
    def __init__(self, settings: ModelSettings) -> None:
        self.name = settings.model
        self._settings = settings
        openai_model = settings.model.startswith(("text-embedding-3", "text-embedding-ada"))
        self._piece = settings.context_tokens or (OPENAI_PIECE if openai_model else PIECE)
        self._timeout = settings.timeout
        if "timeout" not in settings.model_fields_set:
            self._timeout = ENDPOINT_TIMEOUT

    async def embed(self, texts: Sequence[str]) -> Vectors:
        from mdt.llm.connection import Connection

        names = SettingNames.under("embedding")
        connection = await _in_worker(lambda: Connection(self._settings, names))

        async def embed_batch(batch: list[str]) -> list[list[float]]:
            body = {"model": self.name, "input": batch, "encoding_format": "float"}
            async with asyncio.timeout(self._timeout):
                reply = await connection.post("/embeddings", body | self._settings.options)
            # Gemini leaves out an index of 0.
            rows = sorted(reply["data"], key=lambda row: row.get("index") or 0)
            return [row["embedding"] for row in rows]

        try:
            return await _whole(texts, self._piece, embed_batch)
        except (Failure, TimeoutError, LookupError, AttributeError, TypeError) as error:
            why = str(error) if isinstance(error, Failure) else "its reply held none"
            why = "it did not answer in time" if isinstance(error, TimeoutError) else why
            raise Problem(f"The endpoint gave no embeddings from {self.name}: {why}.") from None
        finally:
            await connection.close()


async def _in_worker(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_worker, work)


async def _whole(
    texts: Sequence[str], size: int, embed: Callable[[list[str]], Awaitable[list[list[float]]]]
) -> Vectors:
    """Returns for each text the mean of its pieces' vectors, since models cut a long one short."""
    split = [passages(" ".join(text.split()) or "-", size) for text in texts]
    pieces = [piece for text in split for piece in text]
    vectors = []
    for start in range(0, len(pieces), BATCH):
        vectors += await embed(pieces[start : start + BATCH])
    return await _in_worker(lambda: _means(split, vectors))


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
def _minilm(folder: Path) -> "TextEmbedding":
    # Importing fastembed turns off the ONNX runtime's telemetry.
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if all(known["model"] != MINILM for known in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(
            MINILM, PoolingType.MEAN, normalization=True, sources=ModelSource(hf=MINILM), dim=384
        )
    threads = max(1, (os.cpu_count() or 1) // 2)  # Its idle threads spin, and the bot needs a core.
    return TextEmbedding(MINILM, str(folder), threads, specific_model_path=str(folder))
