"""What a reader gives, and the writer with which every reader builds it."""

import re
from base64 import b64decode
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from mdt.case.values import Assertion, Entry, FactKind, Problem
from mdt.chart.readers import limits
from mdt.chart.readers.limits import Limit

STRUCK = "[struck out: "
DOUBT = " (?)"
MAX_GAPS = 12
"""The thread shows this many, and counts the rest. The text has a mark for every one."""
# Half of a surrogate pair, which JSON and PDF can both hold, could not be stored or sent.
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_INVISIBLE = re.compile(r"[\0\u00ad\u200b\ufeff]|\x1b\[[\d;]{0,20}m")  # And a terminal's colours.


@dataclass(frozen=True)
class Document:
    """A file's text, the coded entries in that text, and what was left out or is in doubt."""

    text: str
    entries: tuple[Entry, ...] = ()
    gaps: tuple[str, ...] = ()


@dataclass(frozen=True)
class Coded:
    """An Entry that has no place in the text yet. `shown` is the part of its line that it spans."""

    kind: FactKind
    name: str
    assertion: Assertion = "present"
    loinc: str = ""
    value: float | None = None
    unit: str = ""
    when: str = ""
    shown: slice | None = None


@dataclass
class Writer:
    """Collects a file's lines, entries and gaps. A file and those inside it share the limits."""

    read: Callable[[str, bytes, "Writer"], None]
    depth: int = 0
    spent: Counter[Limit] = field(default_factory=Counter)
    has_content: bool = False
    """Whether anything has been written but marks."""
    _lines: list[str] = field(default_factory=list)
    _length: int = 0
    _entries: list[Entry] = field(default_factory=list)
    _gaps: dict[str, None] = field(default_factory=dict)

    def write(self, text: str = "") -> None:
        """Adds lines of prose. Blank lines in a row become one."""
        limits.CHARACTERS.check(len(text.strip()))
        for line in text.splitlines() or [""]:
            self.line(line)

    def line(self, text: str, *coded: Coded) -> None:
        """Adds one line, and the entries that it shows."""
        start, shown = self._length, clean(text).rstrip()
        if not shown and not (self._lines and self._lines[-1]):
            return
        self._lines.append(shown)
        self._length += len(shown) + 1
        self.has_content |= bool(shown)
        limits.CHARACTERS.check(self._length - 1 if shown else 0)
        self._place(coded, text, start)

    @property
    def line_count(self) -> int:
        return len(self._lines)

    def add_entries(self, first_line: int, find: Callable[[str], Iterable[Coded]]) -> None:
        """Adds the entries that `find` gives for each line written since `first_line`."""
        start = self._length - sum(len(line) + 1 for line in self._lines[first_line:])
        for line in self._lines[first_line:]:
            self._place(find(line), line, start)
            start += len(line) + 1

    def _place(self, coded: Iterable[Coded], text: str, start: int) -> None:
        for item in coded:
            shown = clean(text).rstrip()
            first, last, _ = (item.shown or slice(None)).indices(len(text))
            fields = vars(item) | {
                "name": clean(item.name),
                "unit": clean(item.unit),
                "start": start + min(len(clean(text[:first])), len(shown)),
                "end": start + min(len(clean(text[:last])), len(shown)),
            }
            self._entries.append(Entry.model_validate(fields))

    def gap(self, sentence: str) -> None:
        """Tells the thread that something was left out or is in doubt."""
        self._gaps[" ".join(clean(sentence).split())[:400]] = None

    def mark(self, sentence: str) -> None:
        """Tells the model the same, at this place in the text."""
        had_content = self.has_content
        self.line(f"[{' '.join(sentence.split())}]")
        self.has_content = had_content

    def unread(self, sentence: str) -> None:
        """Tells both."""
        self.gap(sentence)
        self.mark(sentence)

    def spend(self, limit: Limit, amount: int = 1) -> None:
        self.spent[limit] += amount
        limit.check(self.spent[limit])

    def attach(self, what: str, name: str, data: bytes) -> None:
        """Reads a file that is inside this one, or says why it was not read."""
        self.spend(limits.ATTACHMENTS)
        self.spend(limits.UNPACKED, len(data))
        inner = Writer(self.read, self.depth + 1, self.spent)
        try:
            limits.DEPTH.check(inner.depth)
            self.read(name, data, inner)
        except Problem as problem:
            self.unread(f"{what} was not read. {problem}")
            return
        offset = self._length
        self._entries += [
            entry.model_copy(update={"start": entry.start + offset, "end": entry.end + offset})
            for entry in inner._entries
        ]
        self._lines += inner._lines
        self._length += inner._length
        self.has_content |= inner.has_content
        limits.CHARACTERS.check(self._length - 1)
        for gap in inner._gaps:
            self.gap(f"{what}: {gap}")

    def refuse_if_empty(self) -> None:
        if self.has_content:
            return
        if self._gaps:
            raise Problem(f"It has no text that can be read. {next(iter(self._gaps))}")
        raise Problem("It is empty. Check that it was saved, and attach it again.")

    def document(self) -> Document:
        gaps = list(self._gaps)
        if len(gaps) > MAX_GAPS:
            more = len(gaps) - MAX_GAPS + 1
            gaps[MAX_GAPS - 1 :] = [f"{more} more parts were not read or are in doubt."]
        entries = sorted(self._entries, key=lambda entry: entry.start)
        return Document("\n".join(self._lines).rstrip(), tuple(entries), tuple(gaps))


def clean(text: str) -> str:
    """The text without characters that show nothing or cannot be stored."""
    return _SURROGATE.sub("\ufffd", _INVISIBLE.sub("", text))


def decode(data: bytes, declared: str | None = None) -> str:
    """Bytes as text: by their byte order mark, else as declared, UTF-8 or Windows-1252."""
    from bs4.dammit import UnicodeDammit

    # A fixed order, since guessing by statistics misreads a lone µ or °.
    encodings = [*filter(None, [declared]), "utf-8", "windows-1252"]
    return (UnicodeDammit(data, user_encodings=encodings).unicode_markup or "") if data else ""


def from_base64(text: str) -> bytes:
    """The bytes, whether or not the text is padded. If it is damaged there are none."""
    try:
        return b64decode(text + "==")
    except ValueError:
        return b""


def joined(*parts: object, by: str = ", ") -> str:
    """The parts that are not empty, on one line."""
    return by.join(filter(None, (" ".join(str(part).split()) for part in parts if part)))


def labelled(label: str, text: object) -> str:
    return f"{label} {text}" if text else ""


def word_set(words: str) -> set[str]:
    return set(words.split())
