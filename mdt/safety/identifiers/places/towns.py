"""Places known by the gazetteer, or by someone living, working or being treated there."""

import re
from collections.abc import Iterator

from mdt.safety.identifiers.eponyms import is_eponym
from mdt.safety.identifiers.masked_text import Span
from mdt.safety.identifiers.names import is_settled
from mdt.safety.identifiers.places.compounds import compound
from mdt.safety.identifiers.places.proper import is_distinctive, is_near, is_proper, place_from
from mdt.safety.identifiers.vocabulary import listed
from mdt.safety.identifiers.words import Word, is_english, is_quarter, is_region, is_travel, span

VILLAGE_ENDING = (
    r"(?:ton|ham|bury|wick|ford|field|ville|borough|mouth|bridge|dale|stead|thorpe|worth|combe"
    r"|shire|ley|by|wood|port|hausen|dorf|bach|ingen|gau"
    r"|huizen|hoven|heim|hurst|stow|stoke|leigh|mere)$"
)


def towns(words: list[Word]) -> Iterator[Span]:
    english = is_english(words)
    done = 0
    for word in words:
        if word.start < done or not word.has("letters"):
            continue
        if is_proper(word):
            run = compound(word, word.last.end == done) or _listed(word) or _unlisted(word, english)
        else:
            run = _in_lower_case(word) if english and not word.is_capitalised else []
        if not run or is_eponym(run) or is_travel(word):
            continue
        is_wide = is_region(run) or is_quarter(word)
        if is_wide and "city" not in run[-1].closes:
            continue
        found = span(run, "PLACE")
        if (state := _state_after(run[-1])) and state[0].has("state"):
            found = found._replace(end=state[0].end)
        if _follows_postcode(word):
            found = found._replace(start=word.last.start)
        done = found.end
        yield found


def with_article(word: Word) -> Word:
    return word.last if word.last.key == "the" and word.is_joined else word


def is_home(word: Word) -> bool:
    lead = with_article(word)
    is_job = lead.last.key in ("at", "for") and lead.last.follows("job")
    is_field = word.follows("place_label") and word.gap.strip(" \t") == ":"
    is_lived_in = (lead.follows("residence") or is_job) and lead.gap in (" ", ": ")
    return is_field or is_lived_in or _is_birthplace(word)


def _is_birthplace(word: Word) -> bool:
    """Born 3 May 1950 in Tenby; nato il 3/5/1950 a Lucca."""
    link = word.last
    if link.key not in ("in", "a", "en", "em", "te") or not link.follows("DATE"):
        return False
    return link.last.follows("birth_label") or link.last.last.follows("birth_label")


def _follows_postcode(word: Word) -> bool:
    code = word.last
    is_code = code.key.isdigit() and len(code.key) in (4, 5) and word.is_joined
    return is_code and code.follows("ADDRESS")


def _is_in_address(word: Word, run: list[Word]) -> bool:
    is_after = word.follows("ADDRESS") and word.gap.strip(". \r") in (",", ",\n", "\n")
    last = run[-1].next if run[-1].next.has("state") else run[-1]
    is_before = last.precedes("ADDRESS") and last.next.gap in (" ", ", ") and word.gap != " "
    return is_after or is_before or _follows_postcode(word)


def _is_visited(word: Word) -> bool:
    lead = with_article(word)
    return (lead.is_joined and (lead.follows("care") or lead.last.key == "at")) or "@" in lead.gap


def _state_after(word: Word) -> list[Word]:
    state = word.next
    if state.gap != ", " or not state.is_capitalised:
        return []
    if state.has("state") and state.text.isupper():
        return [state]
    name = place_from(state)
    return name if is_region(name) else []


def _town(word: Word) -> list[Word]:
    """The longest name in the gazetteer that starts here."""
    run: list[Word] = []
    town: list[Word] = []
    for part in word.onward(4):
        if run and not is_near(part):
            break
        run = [*run, part]
        is_city = "city" in word.opens and "city" in part.closes
        if is_city or " ".join(w.key for w in run) in listed("towns"):
            town = run
    return town


def _listed(word: Word) -> list[Word]:
    town = _town(word)
    is_surname = word.is_joined and word.last.is_title and word.last.has("given")
    if not town or word.is_possessive or is_surname or word.has("season"):
        return []
    if any(not w.has("service", "shorthand", "state") for w in place_from(word)[len(town) :]):
        return []
    if is_home(word) or _is_in_address(word, town):
        return town
    is_word = word.has("clinical", "service", "shorthand") or word.last.is_capitalised
    is_own = not word.has("ordinary") or not (is_word or word.starts_sentence)
    is_plain = len(town) > 1 or (word.is_title and is_own) or word.key == "nyc"
    is_led = word.follows("preposition") or (word.follows("PLACE") and word.gap in (", ", " ("))
    if _state_after(town[-1]):
        return town if is_led or (is_plain and not word.has("given")) or word.last.key == "" else []
    if word.has("eponym") and len(town) == 1:
        return town if word.last.key in ("in", "from", "at", "our") or word.follows("PLACE") else []
    is_alone = (len(town) > 1 and word.is_title and not word.has("given")) or town[-1].precedes(
        "DATE"
    )
    return town if is_plain and (is_led or is_alone or _is_visited(word)) else []


def _unlisted(word: Word, english: bool) -> list[Word]:
    name = place_from(word)
    is_own = any(map(is_distinctive, name))
    if word.text == "Co" and len(name) == 2 and name[1].key in listed("towns"):
        return name
    if word.has("place_first") and len(name) > 1 and any(map(is_distinctive, name[1:])):
        return name
    if word.last.text == "on" and word.is_title and word.has("scenery") and is_settled(word):
        return [word]
    if word.last.text == "at" and word.is_title and word.has("name", "scenery"):
        is_term = word.is_possessive or word.has("service", "season") or word.next.is_number
        if not is_term:
            return name
    state = _state_after(name[-1])
    if is_own and (is_home(word) or (state and state[-1].precedes("ADDRESS"))):
        return name
    is_line = name[-1].ends_clause and not name[-1].next.gap.startswith(":")
    is_prose = len(name) == 1 and word.has("english")
    if word.has("person") and len(name) > 1:
        return []
    if word.follows("PLACE") and word.gap == ", " and name[-1].next.gap[:1] in (".", "\n", ","):
        is_person = word.has("given") or word.has("eponym")
        return name if is_own and word.is_title and not (is_prose or is_person) else []
    if _is_in_address(word, name):
        return name if is_own and is_line and not is_prose else []
    if not is_own or is_prose or (word.has("eponym") and len(name) == 1 and not word.is_joined):
        return []
    if _is_visited(word):
        return name if word.is_title or _is_hospital_acronym(word) else []
    is_village = word.is_title and re.search(VILLAGE_ENDING, name[-1].key[-9:])
    is_from = word.is_joined and word.last.key in (("from", "in", "near") if english else ("aus",))
    return name if is_from and is_village and not word.has("given", "eponym") else []


def _is_hospital_acronym(word: Word) -> bool:
    lead = with_article(word)
    if word.has("ordinary") or lead.last.text.isupper():
        return False
    is_treated = lead.follows("care") or lead.last.last.key.endswith(("ed", "seen"))
    return (
        is_treated
        or word.next.is_title
        or re.fullmatch(r"U\w+|\w+(?:H|MC|CC|RI|U)", word.text) is not None
    )


def _in_lower_case(word: Word) -> list[Word]:
    if is_home(word) or _is_in_address(word, [word]):
        town = _town(word)
        if len(town) > 1 or (is_distinctive(word) and not word.has("ordinary")):
            return town or [word]
    if word.last.key not in ("in", "from", "at", "near", "to") or not word.is_joined:
        return []
    town = _town(word)
    is_plain = not word.has("ordinary", "eponym", "given", "rare") and len(word.key) > 4
    return town if is_plain or (len(town) > 1 and not town[-1].has("ordinary")) else []
