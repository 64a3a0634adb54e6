"""A site's own guidelines, as passages that the panel can cite."""

import asyncio
import re
from dataclasses import dataclass
from pathlib import Path

from mdt.case.passages import passages
from mdt.case.values import Problem, Source
from mdt.chart.readers import MAX_BYTES, read_record
from mdt.kb.documents import TABLE, Document, Documents
from mdt.kb.embedding import Embedder
from mdt.kb.index import Index, fused

TABLES = (TABLE,)
PASSAGE = 1000
CITED = 3
CANDIDATES = 50
CUTOFF = 0.35
"""The least cosine similarity of a passage that lacks some of the words asked for."""
MAX_FILES = 5000


@dataclass(frozen=True)
class Added:
    indexed: dict[str, int]
    """Each file's name, and how many passages it has."""
    unread: dict[str, str]
    """Each file's name, and why it was not read."""


class Guidelines:
    def __init__(self, folder: Path, embedder: Embedder) -> None:
        self._documents = Documents(folder / "documents")
        self._index = Index(folder, TABLES, embedder, self._documents)

    @property
    def exists(self) -> bool:
        return bool(self._documents.stamps())

    async def add(self, documents: Path) -> Added:
        """Indexes a folder, or one file. A file is named by its path below the folder given."""
        added = await asyncio.to_thread(self._store, documents)
        await self._index.sync()
        return added

    async def files(self) -> dict[str, int]:
        """Each file's name, and how many passages it has."""
        documents = await asyncio.to_thread(self._documents.documents)
        return dict(sorted((document.name, len(document.passages)) for document in documents))

    async def remove(self, name: str) -> bool:
        removed = self._documents.remove(name)
        if removed:
            await self._index.purge()
        return removed

    async def search(self, terms: str) -> list[Source]:
        if not (self.exists and terms.strip()):
            return []
        [near] = await self._index.nearest([terms], TABLES, None, CANDIDATES)
        worded = await self._index.matching(terms, TABLES, None, CANDIDATES)
        sources = await self._documents.sources()
        similarity = {hit.key: hit.score for hit in near}
        found = [
            (sources[key], similarity.get(key, 0)) for key in fused(worded, near) if key in sources
        ]
        return [source for source, score in found if _relevant(source, score, terms)][:CITED]

    def _store(self, documents: Path) -> Added:
        added = Added({}, {})
        for name, file in _files(documents).items():
            try:
                with file.open("rb") as stream:
                    text = read_record(name, stream.read(MAX_BYTES + 1))
                origin = _name(file.resolve())
                document = Document(name=name, origin=origin, passages=passages(text, PASSAGE))
                self._refuse_namesake(document)
                self._documents.put(document)
                added.indexed[name] = len(document.passages)
            except (OSError, Problem) as error:
                reason = f"{error.strerror}." if isinstance(error, OSError) else str(error)
                kept = " Its earlier text is still in use." if self._documents.get(name) else ""
                added.unread[name] = reason + kept
        return added

    def _refuse_namesake(self, new: Document) -> None:
        """Raises Problem if another file has this name, as two departments' protocol.pdf can."""
        old = self._documents.get(new.name)
        other = old and old.origin != new.origin and old.passages != new.passages
        if old and other and Path(old.origin).exists():
            raise Problem(f"{old.origin} has the same name. Remove that one, or rename this one.")


def _files(documents: Path) -> dict[str, Path]:
    """The files by name, without hidden files and the lock files that Office leaves."""
    if documents.is_file():
        return {_name(Path(documents.name)): documents}
    files: dict[str, Path] = {}
    for file in documents.rglob("*"):
        below = file.relative_to(documents)
        if file.is_file() and not any(part.startswith((".", "~$")) for part in below.parts):
            files[_name(below)] = file
        if len(files) > MAX_FILES:
            raise Problem(f"{documents} has more than {MAX_FILES:,} files. Add a part at a time.")
    if not files:
        raise Problem(f"{documents} is neither a file nor a folder with files in it.")
    return dict(sorted(files.items()))


def _name(path: Path) -> str:
    return path.as_posix().encode(errors="replace").decode()


def _relevant(source: Source, similarity: float, terms: str) -> bool:
    asked, held = (
        set(re.findall(r"\w+", text.casefold()))
        for text in (terms, f"{source.title} {source.text}")
    )
    return similarity >= CUTOFF or asked <= held
