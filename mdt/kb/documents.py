"""The text of each guideline, a file each, from which their index can be rebuilt."""

import asyncio
from collections.abc import Hashable, Sequence
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile

from mdt.case.values import Problem, Source, Value
from mdt.kb.index import Entry

TABLE = "guidelines"


class Document(Value):
    name: str
    origin: str
    """The path that it was read from."""
    passages: list[str]


class Documents:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read: tuple[Hashable, dict[str, Source]] = (frozenset(), {})

    def stamps(self) -> frozenset[tuple[str, int, int]]:
        found = {file.name: file.stat() for file in self._folder.glob("*.json")}
        return frozenset((name, stat.st_ino, stat.st_mtime_ns) for name, stat in found.items())

    def documents(self) -> list[Document]:
        return [_load(file) for file in self._folder.glob("*.json")]

    def get(self, name: str) -> Document | None:
        file = self._file(name)
        return _load(file) if file.exists() else None

    def put(self, document: Document) -> None:
        self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        self._folder.mkdir(0o700, exist_ok=True)
        with NamedTemporaryFile(dir=self._folder, delete=False) as draft:
            draft.write(document.model_dump_json().encode())
        Path(draft.name).replace(self._file(document.name))

    def remove(self, name: str) -> bool:
        file = self._file(name)
        there = file.exists()
        file.unlink(missing_ok=True)
        return there

    async def sources(self) -> dict[str, Source]:
        """Every passage, under a key that changes with its text."""
        if (stamps := await self.version()) != self._read[0]:
            self._read = stamps, await asyncio.to_thread(self._sources)
        return self._read[1]

    async def version(self) -> Hashable | None:
        return await asyncio.to_thread(self.stamps) or None

    async def keys(self) -> set[str]:
        return set(await self.sources())

    async def entries(self, keys: Sequence[str]) -> list[Entry]:
        sources = await self.sources()
        texts = {
            key: f"{sources[key].title}\n{sources[key].text}" for key in keys if key in sources
        }
        return [Entry(key, TABLE, "", [text], text) for key, text in texts.items()]

    def _sources(self) -> dict[str, Source]:
        sources = (
            Source(title=f"{document.name}, passage {number}", text=text.strip())
            for document in self.documents()
            for number, text in enumerate(document.passages, 1)
        )
        return {_digest(source.title + source.text): source for source in sources}

    def _file(self, name: str) -> Path:
        return self._folder / f"{_digest(name)}.json"


def _load(file: Path) -> Document:
    try:
        return Document.model_validate_json(file.read_bytes())
    except (OSError, ValueError):
        raise Problem(f"{file} is damaged. Delete it, and add the guidelines again.") from None


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:32]
