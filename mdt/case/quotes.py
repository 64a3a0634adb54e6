"""Finding a model's quotation in the text that it claims to quote."""

import re

_TOKEN = re.compile(r"\w+|\S")
_ALIKE = ("'’‘", '"“”„', "-‐‑–—−")
MAX_QUOTE = 2000


def find_quote(quote: str, text: str) -> tuple[int, int] | None:
    """Where the text has the quotation, whatever its letter case, spacing and style of dashes.

    It is never found inside a longer word or number, so "5 mg" is not in "2.5 mg".
    """
    tokens = _TOKEN.findall(quote.strip().strip('"“”„').removesuffix("."))
    if not any(map(str.isalnum, quote)) or len(quote) > MAX_QUOTE:
        return None
    pattern = r"(?<![a-z0-9])(?<!\d[.,](?=\d))" if _is_latin(tokens[0][0]) else ""
    for last, token in zip(["", *tokens], tokens, strict=False):
        gap = r"\s+" if last[-1:].isalnum() and token[0].isalnum() else r"\s*" if last else ""
        alike = next((f"[{marks}]" for marks in _ALIKE if token in marks), None)
        pattern += gap + (alike or re.escape(token))
    pattern += r"(?![a-z0-9])(?!(?<=\d)[.,]\d)" if _is_latin(tokens[-1][-1]) else ""
    found = re.search(pattern, text, re.IGNORECASE)
    return found.span() if found else None


def _is_latin(character: str) -> bool:
    """Other scripts may have no spaces, and so no edges to their words."""
    return character.isascii() and character.isalnum()
