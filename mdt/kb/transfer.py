"""Lessons as a file of JSON Lines, to keep or to take to another site."""

import asyncio
import re
import tempfile
from collections.abc import Iterator
from datetime import UTC
from pathlib import Path
from typing import TextIO

from pydantic import ValidationError

from mdt.case.lesson import Lesson
from mdt.case.values import Place, Problem, now
from mdt.store.lessons import Lessons

MAX_BYTES = 1024**3
MAX_LINE = 2_000_000
ID = re.compile(r"[\w.:-]{1,64}", re.ASCII)
TOY = "demo/"


async def export_lessons(lessons: Lessons, file: Path | TextIO) -> int:
    """Writes every lesson, and says how many. A file is replaced only once the new one is whole."""
    if not isinstance(file, Path):
        count = 0
        async for lesson in lessons.every():
            count += 1
            file.write(lesson.model_dump_json() + "\n")
        return count
    try:
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder, "lessons")
            draft.touch(0o600)
            with draft.open("w", encoding="utf-8", newline="\n") as stream:
                count = await export_lessons(lessons, stream)
            draft.replace(file)
    except OSError as error:
        raise Problem(f"{file} cannot be written: {error.strerror}.") from error
    return count


async def import_lessons(lessons: Lessons, file: Path, scope: str | None) -> int:
    """Stores the file's lessons that are new, into `scope` or else their own, and says how many."""
    scope = None if scope is None else _scope(scope)
    return await lessons.add(await asyncio.to_thread(_read, file, scope))


def _scope(name: str) -> str:
    place = Place.named(name.removeprefix(TOY))
    return f"{TOY}{place}" if name.startswith(TOY) else str(place)


def _read(file: Path, scope: str | None) -> list[Lesson]:
    found: dict[str, Lesson] = {}
    for number, line in enumerate(_lines(file), 1):
        if not (line := line.strip().lstrip("\ufeff")):
            continue
        try:
            lesson = _lesson(line)
            if found.setdefault(lesson.id, lesson) != lesson:
                raise Problem("an earlier line has the same id")
        except Problem as problem:
            raise Problem(
                f"Line {number} of {file} is not a lesson: {problem}. Nothing was imported. "
                "Each line should be one JSON object, as `mdt lessons export` writes it."
            ) from None
    return [_adopted(lesson, scope) for lesson in found.values()]


def _lines(file: Path) -> Iterator[str]:
    from bs4.dammit import UnicodeDammit

    try:
        if file.stat().st_size > MAX_BYTES:
            raise Problem(f"{file} is larger than 1 GB. Split it, and import each part.")
        encodings = ["utf-8", "windows-1252"]
        text = UnicodeDammit(file.read_bytes(), user_encodings=encodings).unicode_markup or ""
    except OSError as error:
        raise Problem(f"{file} cannot be read: {error.strerror}.") from error
    return (line[0] for line in re.finditer(r"[^\r\n]*(?:\r\n?|\n|\Z)", text))


def _lesson(line: str) -> Lesson:
    if len(line) > MAX_LINE:
        raise Problem(f"it has more than {MAX_LINE:,} characters")
    try:
        # A misspelt `mistake`, if ignored, would turn a wrong case into a right one.
        lesson = Lesson.model_validate_json(line, extra="forbid")
    except ValidationError as error:
        fault = error.errors()[0]
        raise Problem(": ".join([*map(str, fault["loc"]), fault["msg"]])) from None
    if not ID.fullmatch(lesson.id):
        raise Problem("id should be up to 64 letters, digits and dashes")
    try:
        lesson = lesson.model_copy(update={"scope": _scope(lesson.scope)})
    except Problem:
        raise Problem("scope should be a channel, as in slack:C0123ABCD") from None
    if not (lesson.question.strip() and lesson.answer.strip()):
        raise Problem("its question or its answer is empty")
    # Digits alone, as in 20250301, are read as seconds since 1970.
    if not 2000 <= lesson.learned.year <= now().year + 1:
        raise Problem("learned should be a date, as in 2025-03-01")
    return lesson


def _adopted(lesson: Lesson, scope: str | None) -> Lesson:
    """The lesson without identifiers or a case number. The toy model's lessons stay its own."""
    from mdt.safety.identifiers import redact

    fields = lesson.model_dump()
    for name in ("question", "summary", "answer", "takeaway"):
        fields[name] = redact(fields[name])
    if mistake := fields["mistake"]:
        for name in ("initial_hypothesis", "analysis_process", "final_conclusion"):
            mistake[name] = redact(mistake[name])
    if scope:
        toy = lesson.scope.startswith(TOY)
        fields["scope"] = TOY + scope.removeprefix(TOY) if toy else scope
    learned = lesson.learned.replace(tzinfo=lesson.learned.tzinfo or UTC)
    return Lesson.model_validate(fields | {"case_id": None, "learned": learned})
