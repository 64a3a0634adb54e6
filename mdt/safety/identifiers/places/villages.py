"""Small places and firms that no list holds, known by the people and places found beside them."""

import re
from collections.abc import Iterator

from mdt.safety.identifiers.eponyms import is_eponym
from mdt.safety.identifiers.masked_text import Span
from mdt.safety.identifiers.names import is_strange
from mdt.safety.identifiers.places.proper import is_borrowed, is_proper, place_from
from mdt.safety.identifiers.places.towns import VILLAGE_ENDING, is_home, with_article
from mdt.safety.identifiers.vocabulary import listed
from mdt.safety.identifiers.words import Word, is_english, is_region, is_travel, span


def villages(words: list[Word]) -> Iterator[Span]:
    english = is_english(words)
    for word in words:
        if not word.has("letters") or word.has("stop"):
            continue
        if word.is_title:
            run = place_from(word)
            is_place = is_proper(word) and (_is_in_a_row(run) or _is_whereabouts(run))
        else:
            run = [word]
            is_place = english and word.text.islower() and word.is_joined and _is_origin(word)
        if is_place and not (is_region(run) or is_travel(word) or is_eponym(run)):
            yield span(run, "PLACE")


def _is_village(word: Word) -> bool:
    return word.key in listed("towns") or re.search(VILLAGE_ENDING, word.key[-9:]) is not None


def _is_in_a_row(run: list[Word]) -> bool:
    """Dr Pfefferle, Tübingen; The Old Forge, Nether Wallop, Hants SO20 8EW."""
    word, last = run[0], run[-1]
    if word.gap != ", " or word.has("person", "service", "shorthand"):
        return False
    ahead = list(last.next.onward(4))
    while ahead and (ahead[0].is_title or ahead[0].has("PLACE")):
        del ahead[0]
    is_addressed = bool(ahead) and ahead[0].has("ADDRESS") and ahead[0].gap in (" ", ", ")
    if is_addressed and (word.last.is_title or word.follows("BED", "PLACE", "ADDRESS")):
        return not word.has("clinical")
    if len(run) > 1 or not (word.ends_clause and is_strange(word)) or word.has("eponym"):
        return False
    is_before = word.precedes("PLACE", "ADDRESS") and word.next.gap == ", "
    return is_before or (_is_village(word) and word.follows("NAME", "PLACE", "NUMBER"))


def _is_whereabouts(run: list[Word]) -> bool:
    """His sister Vi in Great Tew."""
    link = run[0].last
    is_placed = link.key in ("in", "from", "near") and link.follows("NAME") and link.is_joined
    is_placed |= link.key == "from" and link.follows("NAME", "NUMBER", "DATE") and link.gap == ", "
    is_placed |= link.key == "near" and link.follows("PLACE", "facility", "residence")
    is_term = any(w.has("service", "shorthand", "drugs", "eponym", "coined") for w in run)
    return is_placed and not is_term and any(map(is_strange, run))


def _is_origin(word: Word) -> bool:
    """A farmer from llanfihangel; transfer to qeuh; drives for stagecoach; at the laurels."""
    lead = with_article(word)
    link = lead.last
    if link.key == "for" and link.follows("job") and lead is word:
        return is_borrowed(word) and word.ends_clause
    if link.key == "on" and link.follows("NAME", "BED") and word.has("scenery"):
        return word.ends_clause
    if word.has("ordinary"):
        return lead is not word and is_home(word) and word.has("scenery") and word.key[-1] == "s"
    if word.has("coined", "eponym", "rare") or len(word.key) < 4:
        return False
    if lead.follows("care") or word.follows("ADDRESS"):
        return True
    is_aged = re.fullmatch(r"\d\d(?:[mf],?|yo,?|,)", link.last.key + link.gap.strip())
    is_of_someone = link.follows("NAME", "job", "person") or is_aged is not None
    return link.key in ("from", "at", "near") and (is_of_someone or _is_village(word))
