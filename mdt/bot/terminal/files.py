"""Files attached from this machine."""

import secrets
from pathlib import Path

from mdt.case.events import Upload
from mdt.case.values import Problem
from mdt.chart.readers import MAX_BYTES


def upload(file: Path) -> Upload:
    """Its ref is new each time, so a file that was fixed and attached again is read again."""
    file = file.expanduser()
    if not file.is_file():
        raise Problem(f"There is no file {file} to attach.")
    return Upload(name=file.name, ref=f"{secrets.token_hex(4)} {file.resolve()}")


def read_upload(upload: Upload) -> bytes:
    """One byte past the limit is enough for the readers to refuse it."""
    try:
        with Path(upload.ref.partition(" ")[2]).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Problem(f"It could not be opened ({error.strerror}). Attach it again.") from None
