"""How large a record may be. Past a limit it is refused, never cut."""

from collections.abc import Iterable

from mdt.case.values import Problem

MAX_BYTES = 10 * 1024 * 1024
MAX_UNPACKED_BYTES = 30 * 1024 * 1024
MAX_PAGES = 300
MAX_PAGE_BYTES = 5 * 1024 * 1024
# These take time whether or not they hold text. A browser's PDF has two steps for each letter.
MAX_ELEMENTS = 1_000_000
MAX_STEPS = 3_000_000
MAX_CELLS = 1_000_000
MAX_CHARACTERS = 1_000_000
MAX_PIXELS = 64_000_000


def check_limit(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise Problem(f"It has more than {limit:,} {unit}. Attach only the part that matters.")


def check_size(size: int, limit: int = MAX_BYTES, unit: str = "MB") -> None:
    check_limit(_megabytes(size), _megabytes(limit), unit)


def check_unpacked_size(size: int) -> None:
    check_size(size, MAX_UNPACKED_BYTES, "MB once unpacked")


def join_within_limit(lines: Iterable[str]) -> str:
    """Join lines as a reader yields them, so that it stops as soon as there is too much."""
    kept, length = [], -1
    for line in lines:
        kept.append(line)
        length += len(line) + 1
        check_limit(length, MAX_CHARACTERS, "characters of text")
    return "\n".join(kept)


def _megabytes(size: int) -> int:
    return -(-size // 2**20)
