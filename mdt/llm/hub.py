"""Getting a model's files from Hugging Face, or from its cache on a machine with no internet."""

from collections.abc import Sequence
from pathlib import Path

from mdt.case.values import Problem

HUB_TIMEOUT = 4


def cached(repository: str, patterns: Sequence[str]) -> Path | None:
    """Returns the repository's folder if files that match are here. It asks no server."""
    from huggingface_hub import constants, snapshot_download

    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        folder = snapshot_download(repository, allow_patterns=[*patterns], local_files_only=True)
    except (OSError, ValueError):
        return None
    whole = all(any(Path(folder).glob(pattern)) for pattern in patterns)
    return Path(folder) if whole else None


def download(repository: str, patterns: Sequence[str]) -> Path:
    """Downloads the files that match, with a progress bar, and returns their folder."""
    from huggingface_hub import constants, model_info, snapshot_download

    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        # The download itself would wait and retry for minutes on a hub that never answers.
        model_info(repository, timeout=HUB_TIMEOUT)
        return Path(snapshot_download(repository, allow_patterns=[*patterns]))
    except Exception as error:  # The hub's client raises its transport's errors as they come.
        raise Problem(
            f"{repository} could not be downloaded ({type(error).__name__}). With no internet, "
            "run `mdt doctor --download` on a machine that has, and copy its HF_HOME folder here."
        ) from None
