"""Briefings for each task, as strict Jinja templates: what is shared first, the role last."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mdt.case.lesson import Lesson
from mdt.case.state import Case
from mdt.case.values import Deidentified, Source, UserText
from mdt.settings.tables import Hospital

FOLDER = Path(__file__).parent
NO_HOSPITAL = Hospital()
CLOSING_TAG = re.compile(r"<(?=\s*/\s*[a-z]|\|)", re.IGNORECASE)


Kind = Literal["fact", "opinion", "question", "file", "unread"]


@dataclass(frozen=True)
class Told:
    """A message or a file. `when` is empty for today's."""

    kind: Kind
    text: Deidentified
    when: str
    revision: int
    about: Deidentified
    """A file's name, or the questions that a message answers."""


@dataclass(frozen=True)
class CaseBlock:
    """All that a model is told of a case. It holds de-identified text and no other."""

    today: str
    opened: str
    background: Deidentified
    question: Deidentified
    options: Mapping[str, Deidentified] = field(default_factory=dict)
    added: Sequence[Told] = ()
    latest: Sequence[str] = ()
    votes: Sequence[Deidentified] = ()
    lessons: Sequence[Lesson] = ()
    sources: Mapping[str, Source] = field(default_factory=dict)
    gaps: Sequence[str] = ()


def render(template: str, **shown: object) -> Deidentified:
    """A prompt, from a case and what models have said of it. Raw text is refused by its type."""
    if any(isinstance(value, UserText | Case) for value in shown.values()):
        raise TypeError("A prompt takes only masked text.")
    return Deidentified(templates().get_template(f"{template}.jinja").render(**shown).strip())


@cache
def rules(hospital: Hospital = NO_HOSPITAL) -> str:
    """The system message, which is the same for every call at a site."""
    return render("rules", hospital=hospital)


@cache
def version() -> str:
    """A hash of all the templates. The audit trail records it with each call."""
    sources = b"".join(path.read_bytes() for path in sorted(FOLDER.rglob("*.jinja")))
    return hashlib.sha256(sources).hexdigest()[:12]


@cache
def templates(*more: Path) -> Environment:
    """The bundled templates, with those of further folders, which can include them."""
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
