"""Gives each identifier a placeholder, and the same one throughout a case."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping

from mdt.safety.identifiers.masked_text import PLACEHOLDER, Span

# A name is compared with no more than this many others that start alike.
_MAX_NAMESAKES = 20
_TITLES = frozenset({"mr", "mrs"})


class PlaceholderMap:
    """Entries map `KIND:key` to a placeholder. They hold identifiers, so they are confidential."""

    def __init__(self, known: Mapping[str, str], text: str) -> None:
        self.entries = dict(known)
        self._counts: Counter[str] = Counter()
        self._people: defaultdict[str, set[str]] = defaultdict(set)
        self._namesakes: defaultdict[str, list[str]] = defaultdict(list)
        for found in re.finditer(PLACEHOLDER, " ".join([text, *known.values()])):
            if kind := found["kind"]:
                self._counts[kind] = max(self._counts[kind], int(found["number"]))
        for entry in sorted(known, key=lambda entry: (len(known[entry]), known[entry])):
            if entry.startswith("NAME:"):
                self._add_name(entry.removeprefix("NAME:"), known[entry])

    def placeholder(self, found: Span) -> str:
        entry = f"{found.kind}:{found.key}"
        if entry not in self.entries:
            shown = self._same_person(found.key) if found.kind == "NAME" else None
            if shown is None:
                self._counts[found.kind] += 1
                shown = f"[{found.kind} {self._counts[found.kind]}]"
            self.entries[entry] = shown
            if found.kind == "NAME":
                self._add_name(found.key, shown)
        return self.entries[entry]

    def _add_name(self, name: str, shown: str) -> None:
        self._people[shown].update(name.split())
        for part in set(name.split()) - _TITLES:
            namesakes = self._namesakes[part[:3]]
            if shown not in namesakes and len(namesakes) < _MAX_NAMESAKES:
                namesakes.append(shown)

    def _same_person(self, name: str) -> str | None:
        """Gwen and Mrs Pemberthy are Gwendoline Pemberthy; Mr Pemberthy is someone else."""
        parts = set(name.split())
        for part in sorted(parts - _TITLES):
            for shown in self._namesakes[part[:3]]:
                other = self._people[shown]
                if parts | other >= _TITLES:
                    continue
                fewer, more = sorted((parts - _TITLES, other - _TITLES), key=len)
                if all(any(_is_alike(a, b) for b in more) for a in fewer):
                    return shown
        return None


def _is_alike(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    is_clipped = len(short) == 1 or (len(short) > 2 and len(long) - len(short) > 2)
    return short == long or short in long.split("-") or (is_clipped and long.startswith(short))
