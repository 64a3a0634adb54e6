"""Hospitals, wards, homes, schools and firms, known by a word such as Hospital in their names."""

import re
from collections.abc import Iterator

from mdt.safety.identifiers.eponyms import is_eponym
from mdt.safety.identifiers.masked_text import Span
from mdt.safety.identifiers.names import is_strange
from mdt.safety.identifiers.places.proper import (
    LINKS,
    is_borrowed,
    is_distinctive,
    is_near,
    is_proper,
    place_from,
)
from mdt.safety.identifiers.vocabulary import listed
from mdt.safety.identifiers.words import Word, is_english, span


def institutions(words: list[Word]) -> Iterator[Span]:
    english = is_english(words)
    found = []
    for word in words:
        if word.opens & {"institution", "facility"}:
            found.append(_named_before(word, english))
        if word.follows("place_label") and word.gap.strip(" \t") == ":":
            found.append(_field(word))
        if word.has("saint"):
            found.append(_saint(word))
        if "institution_first" in word.opens:
            found.append(_named_after(word))
    for run in sorted(filter(None, found), key=len, reverse=True):
        yield span(run, "PLACE")


def _field(first: Word) -> list[Word]:
    """All that a form gives as its facility, if some of it is more than a service."""
    run = [first]
    while len(run) < 7 and is_near(word := run[-1].next) and word.is_capitalised:
        if not word.has("letters") or word.next.gap.startswith(":") or "record" in word.opens:
            break
        run.append(word)
    is_whole = first.is_capitalised and run[-1].has("facility", "institution")
    is_named = any(not w.has("service", "shorthand", "clinical", "facility") for w in run)
    return run if is_whole and is_named else []


def _words_before(head: Word, english: bool) -> list[Word]:
    run = [head]
    while len(run) < 7 and is_near(run[0]):
        word = run[0].last
        is_link = word.key in LINKS or (word.key == "and" and run[0].is_possessive)
        is_linked = is_link and word.is_joined and is_proper(word.last)
        is_linked &= len(run) > 1 or word.key == "&"
        is_lower = english and word.text.islower() and not head.is_title
        is_typed = is_distinctive(word) or (word.has("facility") and is_distinctive(word.last))
        is_verb = word.starts_sentence and word.has("english") and word.key.endswith(("ed", "ing"))
        if is_verb or word.has("contact", "person", "taking"):
            break
        # Between "at" and the rest of a name, even a herb or a drug is part of it.
        is_enclosed = word.is_title and len(run) > 1 and word.last.key in ("at", "from", "attends")
        if not (
            is_proper(word)
            or is_linked
            or (is_enclosed and not word.has("stop"))
            or (is_lower and is_typed)
        ):
            break
        run.insert(0, word)
    return run[:-1]


def _is_name_of(head: Word, name: list[Word]) -> bool:
    first, last = name[0], name[-1]
    is_sure = "institution" in head.opens
    if not any(map(is_distinctive, name)):
        is_plain = any(
            w.has("civic") or not w.has("service", "shorthand", "clinical") for w in name
        )
        return is_sure and head.is_capitalised and is_plain
    if head.key == "surgery" and last.has("eponym"):
        return False
    if head.has("family") and first.has("given") and not first.has("scenery"):
        # Bruce Ward is a person, unless someone is on it.
        return first.follows("preposition", "BED") or first.last.key == "on"
    if head.is_capitalised:
        return True
    if first is last and first.starts_sentence and first.has("english"):
        return first.has("scenery")
    if is_sure or head.key in ("clinic", "ward", "office"):
        return last.is_capitalised or last.has("scenery", "name", "facility") or is_sure
    if head.has("service", "clinical") and not head.has("premises"):
        return False
    if last.is_title:
        is_signboard = len(name) > 1 and head.has("premises") and not head.has("service")
        return is_signboard or not last.has("ordinary", "eponym")
    is_place = last.has("scenery", "name") or last.key in listed("towns") or is_strange(last)
    return head.has("premises") and is_place and not last.has("eponym")


def _is_borrowed_name(head: Word) -> bool:
    """On osprey ward; Flat 9, Admiral House."""
    word = head.last
    if not (head.is_joined and is_borrowed(word)) or head.next.key in ("round", "rounds"):
        return False
    if head.text == "ward":
        is_led = word.follows("BED") or word.last.key in ("on", "to", "from")
        return is_led and not re.search(r"\w{4}(?:al|ar|ary)$", word.key)
    is_in_address = word.follows("BED") or head.precedes("ADDRESS")
    return head.has("premises") and head.is_title and word.is_title and is_in_address


def _named_before(head: Word, english: bool) -> list[Word]:
    if english and _is_borrowed_name(head):
        return [head.last, head]
    name = _words_before(head, english)
    if not name or not _is_name_of(head, name):
        return []
    run = name + (place_from(head) if head.is_capitalised else [head])
    following = run[-1].next
    if following.is_joined and "institution" in following.closes:
        run.append(following)
    # The Mayo Clinic score is no place.
    is_scale = run[-1].has("scale") or (run[-1].next.is_joined and run[-1].precedes("scale"))
    return [] if is_scale else run


def _named_after(head: Word) -> list[Word]:
    run = place_from(head) if head.is_capitalised or head.key == "ward" else [head]
    is_named = any(
        is_distinctive(word) and (word.has("name", "scenery") or not word.has("english"))
        for word in run[1:]
    )
    return run if is_named and not is_eponym(run) else []


def _saint(word: Word) -> list[Word]:
    name = word.next
    if not is_near(name) or not name.has("letters") or name.has("stop"):
        return []
    is_listed = name.key.removesuffix("s") in listed("given")
    is_led = word.last.key in ("at", "from", "to") and not name.has("coined") and len(name.key) > 4
    is_forename = (is_listed or is_led) and not name.has("ordinary")
    if word.is_title and name.is_title:
        run = place_from(word)
    elif name.is_possessive or (is_forename and word.text.islower()):
        run = [word, name]
    else:
        return []
    return [] if is_eponym(run) else run
