"""Briefings for each task, as strict Jinja templates: what is shared first, the role last."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mdt.case.lesson import Lesson
from mdt.case.values import Deidentified, Source

FOLDER = Path(__file__).parent
CLOSING_TAG = re.compile(r"<(?=\s*/\s*[a-z]|\|)", re.IGNORECASE)


@dataclass(frozen=True)
class Brief:
    """All that a model is told of a case. It holds de-identified text and no other."""

    background: Deidentified
    question: Deidentified
    options: Mapping[str, Deidentified] = field(default_factory=dict)
    records: Sequence[Deidentified] = ()
    unread: int = 0
    facts: Sequence[Deidentified] = ()
    votes: Sequence[Deidentified] = ()
    lessons: Sequence[Lesson] = ()
    sources: Mapping[str, Source] = field(default_factory=dict)
    gaps: Sequence[str] = ()


def render(template: str, **shown: object) -> Deidentified:
    """`shown` is a Brief and whatever models have said about it, which is as clean as it was."""
    return Deidentified(templates().get_template(f"{template}.jinja").render(**shown).strip())


@cache
def rules() -> str:
    return render("rules")


@cache
def version() -> str:
    """Changes whenever any template does. The audit trail records it with each call."""
    sources = b"".join(path.read_bytes() for path in sorted(FOLDER.rglob("*.jinja")))
    return hashlib.sha256(sources).hexdigest()[:12]


@cache
def templates(*more: Path) -> Environment:
    """Templates in further folders can include the bundled ones."""
    return Environment(
        loader=FileSystemLoader([FOLDER, *more]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
        # Text cannot close the tag that marks it as data, or spell a chat template's <|token|>.
        finalize=lambda value: CLOSING_TAG.sub("‹", str(value)),
    )
