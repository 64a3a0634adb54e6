"""Street addresses, with their house numbers."""

import re
from collections.abc import Iterator

from mdt.safety.identifiers.masked_text import Span
from mdt.safety.identifiers.names import is_settled, is_strange
from mdt.safety.identifiers.places.proper import (
    is_borrowed,
    is_distinctive,
    is_near,
    is_proper,
    place_from,
)
from mdt.safety.identifiers.words import Word, span

_STREET_ENDING = r"\w{3}(?:strasse|str|weg|gasse|platz|allee|straat|laan|gatan|vej)$"
# These also end surnames and other words, so they need a house number.
_NUMBERED_ENDING = (
    r"\w{3}(?:kade|gracht|plein|singel|dijk|steeg|dreef|damm|ufer|gade|gata|vagen|veien)$"
)


def streets(words: list[Word]) -> Iterator[Span]:
    for word in words:
        if run := _english(word) or _continental(word) or _unmarked(word):
            yield span(run, "ADDRESS")


def _is_house_number(word: Word) -> bool:
    return (
        word.is_number
        and word.gap not in (".", "/")
        and re.fullmatch(r"\d{1,5}[a-z]?", word.key) is not None
    )


def _english(first: Word) -> list[Word]:
    is_numbered = _is_house_number(first)
    if first.last.key in ("on", "off", "in") and first.text.islower() and is_borrowed(first):
        is_street = first.next.is_joined and first.next.has("street") and is_settled(first.next)
        if is_street and len(first.next.key) > 2:
            return [first, first.next]
    if not (is_numbered or is_proper(first) or first.has("scenery")):
        return []
    run, street = [first], []
    for word in first.next.onward(5):
        if not (is_near(word) or (word.last is first and is_numbered and word.gap == ", ")):
            break
        name = run[is_numbered:]
        run = [*run, word]
        if name and _ends_street(word, name, is_numbered):
            street = run
        is_prose = word.has("stop", "unit", "duration") and not word.has("scenery")
        if (is_prose and word.text not in ("N", "S", "E", "W")) or not word.text[0].isalnum():
            break
    return street


def _ends_street(word: Word, name: list[Word], is_numbered: bool) -> bool:
    is_written = word.is_capitalised and all(w.is_capitalised or w.is_number for w in name)
    if word.has("street"):
        is_named = all(map(is_distinctive, name)) and name[0].has("scenery", "name")
        return is_written or is_named or (is_numbered and word.next.key != "traffic")
    if not (is_numbered and word.has("street_after_number")):
        return False
    if word.text.isupper():
        return all(w.text.isupper() and (len(w.key) == 1 or is_distinctive(w)) for w in name)
    if word.key == "dr" and word.next.has("name") and word.next.gap in (" ", ". "):
        return False
    is_named = all(w.has("scenery") or (w.has("name") and not w.has("ordinary")) for w in name)
    is_home = name[0].last.last.key == "at" and all(map(is_borrowed, name)) and len(name) == 1
    return (is_written and word.is_title) or is_named or is_home


def _unmarked(first: Word) -> list[Word]:
    """With no word for a street: 9 The Maltings; C/ Olmos 14; Am Bach 7, 79423 Heitersheim."""
    if _is_house_number(first) and first.next.text == "The" and first.next.is_joined:
        name = first.next.next
        is_led = first.follows("preposition", "residence") or first.gap == ", "
        return [first, first.next, *place_from(name)] if is_led and name.is_title else []
    is_calle = first.text == "C" and first.next.gap in ("/", "/ ") and first.next.is_title
    if not (is_calle or first.is_title):
        return []
    run = [first, *place_from(first.next)] if is_calle else place_from(first)
    number, code = run[-1].next, run[-1].next.next
    if not (number.is_joined and _is_house_number(number)):
        return []
    is_posted = code.gap == ", " and code.key.isdigit() and len(code.key) == 5
    is_posted &= code.next.is_joined and code.next.is_title and is_strange(code.next)
    return [*run, number] if is_posted or (is_calle and is_strange(run[-1])) else []


def _is_compound_street(word: Word) -> bool:
    is_numbered = word.next.is_joined and _is_house_number(word.next)
    endings = (_STREET_ENDING, _NUMBERED_ENDING) if is_numbered else (_STREET_ENDING,)
    return any(re.search(ending, word.key[-12:]) for ending in endings)


def _continental(word: Word) -> list[Word]:
    """Calle Mayor 5, 18 rue des Tanneurs, Lindenstraße 14."""
    if word.has("street_first") or (word.text == "Via" and not word.starts_sentence):
        lead = [word]
        while len(lead) < 3 and lead[-1].next.has("particle", "foreign"):
            lead.append(lead[-1].next)
        first = lead[-1].next
        if not first.is_title or first.gap not in (" ", ". ") or first.has("stop"):
            return []
        run = lead + place_from(first)
    elif word.is_title and not word.has("english") and _is_compound_street(word):
        run = [word]
    else:
        return []
    if _is_house_number(run[-1].next) and run[-1].next.gap in (" ", ", ", ". "):
        is_postcode = _is_house_number(word.last) and len(run[-1].next.key) > 3
        run += [] if is_postcode else [run[-1].next]
    return [word.last, *run] if _is_house_number(word.last) and word.gap in (" ", ", ") else run
