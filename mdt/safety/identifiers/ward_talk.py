"""Names in messages and handovers, where capitals and titles are dropped."""

import re
from collections.abc import Iterator

from mdt.safety.identifiers.eponyms import is_eponym
from mdt.safety.identifiers.masked_text import Span
from mdt.safety.identifiers.names import AGE_AND_SEX, is_strange, is_surname
from mdt.safety.identifiers.words import Word, is_english, span

_ON_THE_LIST = ("needs", "wants", "still", "has", "awaiting", "awaits", "going")


def bare_names(words: list[Word]) -> Iterator[Span]:
    english = is_english(words)
    for word in words:
        if not word.has("letters") or word.has("stop", "shorthand", "drugs", "service", "person"):
            continue
        is_talk = english and (_is_on_the_list(word) or _is_colleague(word))
        if (is_talk or _is_sign_off(word)) and not is_eponym([word]):
            yield span([word], "NAME")


def _is_sign_off(word: Word) -> bool:
    if word.next.text and "\n" not in word.next.gap:
        return False
    if word.follows("farewell") and re.fullmatch(r"[,.!]?\s+(?:- )?", word.gap):
        is_forename = word.has("given") and not word.has("modal")
        return is_forename or not word.has("ordinary", "coined")
    if word.next.text or word.has("ordinary", "eponym") or not re.search("[-–—] ?$", word.gap):
        return False
    return word.has("given") or (word.gap[0] in ".?!" and is_strange(word))


def _is_on_the_list(word: Word) -> bool:
    """Bed 4 Patel; smith in bay 2; kowalski needs a cannula."""
    following = word.next
    is_name = is_surname(word) and len(word.key) > 3
    if word.follows("BED") and word.gap in (" ", ", ", ": ", " - ", " ("):
        return (is_name or _is_unlisted(word)) and not following.text[:1].isdigit()
    if re.fullmatch(r"[A-F]\d\d?", word.last.text) and word.last.starts_sentence:
        is_heading = following.gap in (" - ", ": ") and _is_unlisted(word)
        return word.is_title and word.is_joined and (is_name or is_heading)
    if re.fullmatch(AGE_AND_SEX, word.last.key) and word.is_joined and word.is_title:
        is_term = word.has("eponym", "regions", "clinical")
        return word.has("given", "virtue") and not is_term and following.gap == ", "
    if word.last.key in ("a", "an", "the", "no"):
        return False
    is_first = not (word.is_joined and word.last.text)
    if following.gap == " (" and re.fullmatch(r"[a-f]\d\d?", following.key):
        is_bedded = following.next.gap.startswith(") -")
        return is_first and is_bedded and word.has("family") and not word.has("clinical")
    if following.key == "in" and following.is_joined and word.has("name") and is_first:
        place = following.next
        is_numbered = place.key.isdigit() and len(place.key) < 3 and place.next.has("letters")
        is_bed = is_numbered and place.precedes("deed", "auxiliary", "stop")
        return (place.has("BED") or is_bed) and (word.has("eponym") or not word.has("clinical"))
    is_item = word.last.is_number and word.gap in (") ", ". ") and following.gap == " - "
    is_subject = following.is_joined and following.key in _ON_THE_LIST
    return is_name and (is_item or (is_first and is_subject))


def _is_unlisted(word: Word) -> bool:
    return word.is_title and is_strange(word) and not word.has("coined", "eponym")


def _is_colleague(word: Word) -> bool:
    """Jo from SLT; Dot says; Raj or Anna."""
    if not word.has("given") or word.has("modal", "clinical", "eponym") or word.text.isupper():
        return False
    following = word.next
    is_from = following.key == "from" and following.precedes("service", "shorthand", "PLACE")
    is_paired = (word.last.key in ("and", "or", "&") and word.last.follows("NAME")) or (
        following.key in ("and", "or", "&") and following.precedes("NAME")
    )
    is_acting = word.precedes("deed") and word.last.key not in ("a", "an", "the")
    is_said = following.is_joined and (is_from or is_acting)
    return is_said or (is_paired and not word.has("english"))
