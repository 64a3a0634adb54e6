"""Further mentions, however bare, of the people and places that a case has already shown."""

import re
from collections.abc import Iterable, Iterator, Mapping

from mdt.safety.identifiers.eponyms import is_eponym
from mdt.safety.identifiers.masked_text import Span
from mdt.safety.identifiers.names import is_settled
from mdt.safety.identifiers.words import Word, span


def recurring(words: list[Word], entries: Iterable[str]) -> Iterator[Span]:
    """`entries` are the `KIND:key` of each identifier met so far."""
    names: set[str] = set()
    places: dict[str, tuple[str, str]] = {}
    by_first_word: dict[str, tuple[str, str]] = {}
    for entry in sorted(entries):
        kind, _, key = entry.partition(":")
        if kind == "NAME":
            names.update(part for part in (*key.split(), *re.split("[ -]", key)) if len(part) > 1)
        elif kind in ("PLACE", "ADDRESS"):
            places[key] = kind, key
            by_first_word.setdefault(key.partition(" ")[0], (kind, key))
    names -= {"mr", "mrs"}
    clipped = {part for name in names for n in (3, 4, 5) for part in (name[:n], name[-n:])}
    done = 0
    for word in words:
        if word.start < done:
            continue
        found = None
        if word.key in by_first_word:
            found = _place(word, places, by_first_word[word.key])
        if not found and word.key in names:
            found = _person(word, names)
        if not found and word.key in clipped and _is_nickname(word):
            found = span([word], "NAME")
        if found:
            done = found.end
            yield found


def _place(
    word: Word, places: Mapping[str, tuple[str, str]], whole: tuple[str, str]
) -> Span | None:
    row = list(word.onward(8))
    for length in range(len(row), 1, -1):
        if place := places.get(" ".join(part.key for part in row[:length])):
            return span(row[:length], place[0])._replace(key=place[1])
    # "Thornwick" or "on Larch", once Thornwick Surgery or Larch Ward is known
    kind, key = places.get(word.key, whole)
    is_led = word.follows("preposition") or word.last.key == "on"
    is_whole = key == word.key and (word.is_title or not word.has("ordinary"))
    is_ward = key == f"{word.key} ward" and is_settled(word)
    is_own = not word.has("ordinary", "eponym", "saint", "regions") and len(word.key) > 2
    if word.has("letters") and (is_own or (is_led and (is_whole or is_ward))):
        return None if is_eponym([word]) else span([word], kind)._replace(key=key)
    return None


def _person(word: Word, names: set[str]) -> Span | None:
    if word.has("title") or (word.has("particle") and not word.has("given")):
        return None
    run = [word]
    while len(run) < 4 and run[-1].next.is_joined and run[-1].next.key in names:
        run.append(run[-1].next)
    return span(run, "NAME") if len(run) > 1 or _is_person(word) else None


def _is_nickname(word: Word) -> bool:
    is_name = word.has("given") or not word.has("ordinary")
    is_term = word.has("shorthand", "drugs", "stop") or is_eponym([word])
    return word.is_title and is_name and not is_term and _is_person(word)


def _is_person(word: Word) -> bool:
    """Mrs Brown can have brown sputum, and Mr Parkinson can have Parkinson's."""
    if word.has("eponym", "namesake", "ordinary") and is_eponym([word]):
        return False
    if word.has("eponym") and word.is_possessive and (word.ends_clause or word.precedes("stop")):
        return False
    if word.has("drugs") and (word.follows("taking") or word.next.is_number):
        return False
    if word.next.is_number and word.next.precedes("unit") and not word.has("name"):
        return False
    if not word.has("ordinary") or (word.is_title and not word.starts_sentence):
        return True
    is_acting = word.next.is_joined and word.precedes("deed", "auxiliary")
    if word.has("stop"):
        return False
    if word.next.key in ("in", "on", "from") and word.next.precedes("BED", "PLACE"):
        return word.starts_sentence
    if word.has("modal", "shorthand"):
        return word.is_possessive or (
            is_acting and word.starts_sentence and not word.precedes("contact")
        )
    if word.is_possessive or (word.is_capitalised and is_settled(word)):
        return True
    # "creatinine rose and", "the stone is"
    is_object = word.is_joined and word.last.has("clinical", "drugs", "shorthand")
    is_noun = word.last.key in ("a", "the", "no", "his", "her") or (
        is_object and not word.last.has("stop")
    )
    if word.follows("contact", "person") or word.last.key in ("with", "to", "for", "from"):
        return is_settled(word)
    is_subject = word.starts_sentence and is_settled(word) and not word.precedes("stop")
    return not is_noun and (is_acting or is_subject)
