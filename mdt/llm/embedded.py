"""A model that runs inside this process, on llama.cpp's server."""

import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from mdt.case.values import Problem
from mdt.llm import hub, smollm

DEMO = "HuggingFaceTB/SmolLM2-360M-Instruct"
DEFAULT = "Qwen/Qwen3-4B-GGUF"
QUANTISED = "*[qQ]4_[kK]_[mM].gguf"
CHOICES = (
    "Set MDT_MODEL to one of: local (Qwen3-4B, a 2.5 GB download); local:FILE.gguf; "
    "local:OWNER/REPO or local:OWNER/REPO/FILE.gguf on Hugging Face; demo (a 0.7 GB toy); "
    "or the name of a model at OPENAI_BASE_URL."
)


def is_embedded(name: str) -> bool:
    return name in ("demo", "local") or name.startswith("local:")


@dataclass(frozen=True)
class Running:
    name: str
    url: str
    key: str
    server: object
    """The server stops when this reference goes."""


def start(name: str, context_tokens: int) -> Running:
    """Downloads the model if need be, with a progress bar, and serves it on loopback."""
    path = _weights(_source(name))
    # Left to spin, llama.cpp's threads slow to a crawl once anything else wants a core.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    try:
        import xllamacpp
    except ImportError as error:
        raise Problem(f"llama.cpp did not load ({error}). On Linux, install libgomp1.") from error
    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.n_ctx = context_tokens
    params.n_parallel = 1  # Calls queued on one slot share a cached prefix; parallel slots do not.
    key = secrets.token_hex()  # The server allows any origin, so a web page could reach it.
    params.hostnames, params.api_keys, params.ui = ["127.0.0.1"], [key], False
    params.verbosity = -1
    try:
        server = xllamacpp.Server(params)
    except RuntimeError as error:
        raise Problem(f"{path} could not be loaded as a GGUF model. {CHOICES}") from error
    return Running(path.stem, f"{server.listening_address}/v1", key, server)


def is_here(name: str) -> bool:
    """False if starting the model would download it."""
    source = _source(name)
    return Path(source).expanduser().is_file() or bool(hub.cached(*_on_hub(source)))


def _source(name: str) -> str:
    return {"demo": DEMO, "local": DEFAULT}.get(name, name.removeprefix("local:"))


def _weights(source: str) -> Path:
    if (path := Path(source).expanduser()).is_file():
        return path
    repository, files = _on_hub(source)
    try:
        folder = hub.cached(repository, files) or hub.download(repository, files)
    except Problem as problem:
        raise Problem(f"{problem} {CHOICES}") from None
    if files == smollm.FILES:
        return smollm.as_gguf(folder, repository.partition("/")[2])
    for found in folder.glob(files[0]):
        return found
    raise Problem(f"{repository} has no file {files[0]}. {CHOICES}")


def _on_hub(source: str) -> tuple[str, list[str]]:
    """The repository that a source names, and the files to take from it."""
    if Path(source).expanduser().is_absolute() or source.startswith(".") or "/" not in source:
        raise Problem(f"There is no model file {source}. {CHOICES}")
    owner, name, *file = source.split("/", 2)
    repository = f"{owner}/{name}"
    if repository.startswith("HuggingFaceTB/SmolLM2") and "GGUF" not in name:
        return repository, smollm.FILES
    return repository, file or [QUANTISED]
