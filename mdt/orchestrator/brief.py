"""What of a case goes into a prompt, with long records condensed to fit."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from mdt.case.lesson import Lesson
from mdt.case.outputs import Extract
from mdt.case.passages import passages
from mdt.case.state import Case
from mdt.case.values import Deidentified
from mdt.chart.readers import essentials
from mdt.prompts import Brief

MIN_BUDGET = 2000
LATEST_SOURCES = 10


@dataclass(frozen=True)
class Part:
    """A stretch of the records, to be condensed to `size` characters."""

    text: Deidentified
    size: int
    topic: str


@dataclass(frozen=True)
class Records:
    """The records as a prompt will hold them, once no part is `pending`."""

    texts: Sequence[Deidentified]
    pending: Sequence[Part] = ()


def brief(case: Case, revision: int, lessons: Sequence[Lesson] = ()) -> Brief:
    opened = case.opened
    told = (text.clean for text in (opened.typed_title, opened.background) if text)
    return Brief(
        background=Deidentified("\n".join(told)),
        question=opened.question.clean,
        options={letter: option.clean for letter, option in opened.options.items()},
        records=records(case, revision).texts,
        unread=sum(bool(case.records[upload.ref].unread) for upload in case.uploads(revision)),
        facts=_facts(case, revision),
        votes=[Deidentified(vote.answer) for vote in case.round.votes_heard],
        lessons=lessons,
        sources=dict(list(case.sources.items())[-LATEST_SOURCES:]),
        gaps=[f"{r.tool}: {f.problem}" for r, f in case.fetched.items() if f.problem][-5:],
    )


def _facts(case: Case, revision: int) -> list[Deidentified]:
    """What clinicians said. In a workup, "no, and no" needs the questions that it answers."""
    requests = [r.reply for t, r in case.released.items() if t in case.choices and not r.final]
    facts = []
    for said in case.facts(revision):
        asked = ""
        is_answer = said.message not in case.asked
        while (
            is_answer
            and requests
            and requests[0].revision < case.messages[said.message].first_revision
        ):
            asked = requests.pop(0).plan
        facts.append(
            Deidentified(f"(asked: {asked})\n{said.text.clean}" if asked else said.text.clean)
        )
    return [fact for fact in facts if fact]


def records(case: Case, revision: int) -> Records:
    """Condenses, and condenses again, until the records fit or will shrink no further.

    Allergies and current medicines are picked out by code and kept word for word.
    """
    texts = tuple(written.clean for written in case.record_texts(revision))
    if sum(map(len, texts)) <= case.context_budget:
        return Records(texts)
    kept = _essentials(texts)
    room = max(case.context_budget - len(kept), case.context_budget // 3)
    while (length := sum(map(len, texts))) > room:
        parts = _parts(texts, case.context_budget, room)
        extracts = [case.output(part.topic, Extract) for part in parts]
        if pending := [part for part, extract in zip(parts, extracts, strict=True) if not extract]:
            return Records((), pending)
        texts = (Deidentified("\n".join(extract.facts for extract in extracts if extract)),)
        if len(texts[0]) > 0.8 * length:
            break
    return Records(
        [Deidentified(f"Condensed from longer records:\n{texts[0]}"), *filter(None, [kept])]
    )


def smaller_budget(case: Case, revision: int) -> int | None:
    """The room to try after a prompt proved too long, if the records can give any up."""
    length = sum(len(written.clean) for written in case.record_texts(revision))
    room = min(case.context_budget, length) // 2
    return room if room >= MIN_BUDGET else None


@lru_cache(maxsize=32)
def _essentials(texts: tuple[Deidentified, ...]) -> Deidentified:
    lines = dict.fromkeys(line for text in texts for line in essentials(text))
    return Deidentified(
        "\n".join(["Allergies and medicines, in the records' order:", *lines]) if lines else ""
    )


@lru_cache(maxsize=32)
def _parts(texts: tuple[Deidentified, ...], part_size: int, room: int) -> list[Part]:
    """A part's topic is its hash, so a file added later condenses only what is new."""
    pieces = [piece for text in texts for piece in passages(text, part_size)]
    size = min(max(room // len(pieces), 400), 3000, part_size // 3)
    return [
        Part(
            Deidentified(piece), size, f"records, {hashlib.sha256(piece.encode()).hexdigest()[:16]}"
        )
        for piece in pieces
    ]
