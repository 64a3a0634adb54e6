"""People, known by the words around their names or by the lists of names."""

import re
from collections.abc import Iterator
from itertools import pairwise

from mdt.safety.identifiers import clues
from mdt.safety.identifiers.eponyms import is_eponym
from mdt.safety.identifiers.masked_text import Span
from mdt.safety.identifiers.names import (
    could_start,
    is_initial,
    is_settled,
    is_strange,
    is_surname,
    name_from,
    with_first_word,
    with_forenames,
)
from mdt.safety.identifiers.vocabulary import listed
from mdt.safety.identifiers.words import Word, is_english, is_region, is_travel, span


def titled(words: list[Word]) -> Iterator[Span]:
    for word in words:
        if (
            word.follows("title")
            and re.fullmatch(r"\.? {0,3}|\.?\r?\n", word.gap)
            and _is_titled(word)
        ):
            found = span(name_from(word), "NAME")
            sex = "mrs " * word.follows("female_title") + "mr " * word.follows("male_title")
            yield found._replace(key=sex + found.key)


def untitled(words: list[Word]) -> Iterator[Span]:
    english = is_english(words)
    options = _option_letters(words)
    done = 0
    for word in words:
        if word.start in options:
            continue
        is_modal_name = word.has("given") and word.has("modal") and clues.has_role(word)
        if word.start < done or not (could_start(word) or is_initial(word) or is_modal_name):
            continue
        run = name_from(word)
        is_query = word.gap.endswith("?")
        if is_eponym(run) or is_query or (len(run) == 1 and _is_place(word)):
            done = run[-1].end
        elif name := _name(run, english):
            done = name[-1].end
            yield span(with_first_word(name), "NAME")


def asides(words: list[Word]) -> Iterator[Span]:
    """A nickname in brackets or quotes after a name, and the next name in a list."""
    for word in words:
        is_aside = word.follows("NAME") and word.gap in (" (", ' ("', ' "', " (“", " “")
        is_next = word.last.key in ("and", "&") and word.last.follows("NAME") and word.has("name")
        is_next |= word.gap == ", " and word.follows("NAME") and _is_in_roll(word)
        is_pet_name = is_aside and (word.gap != " (" or word.next.key in ("at", "to"))
        is_word = word.has("clinical", "service", "stop") or word.key.endswith(("ed", "ing"))
        is_name = word.has("given") or is_strange(word) or (is_pet_name and not is_word)
        if (is_aside or is_next) and word.is_title and is_name:
            run = name_from(word)
            if is_settled(run[-1]) and not is_eponym(run) and not word.has("person"):
                yield span(run, "NAME")


def on_records(words: list[Word]) -> Iterator[Span]:
    """Capitalised words just before an MRN, a birth date or an age, whatever else they mean."""
    for label in words:
        run: list[Word] = []
        word = label.last
        is_age = re.fullmatch(r"\d\d[MF]", label.text)
        if not (is_age or label.key in ("mrn", "dob")) or label.gap not in (" ", ", ", " ("):
            continue
        while len(run) < 4 and word.is_capitalised and word.has("letters"):
            is_term = word.has("clinical", "shorthand", "service", "stop", "title")
            if is_term and len(word.key) > 1:
                break
            run.insert(0, word)
            if word.gap not in (" ", ". ", ", "):
                break
            word = word.last
        if len(run) > 1 and len(run[0].key) > 1 and (not is_age or any(map(is_surname, run))):
            yield span(run, "NAME")


def _is_in_roll(word: Word) -> bool:
    """Whether it is a name with more of a list to come."""
    is_plain = word.has("name") and is_strange(word) and not word.has("eponym", "regions")
    return is_plain and (word.next.gap == ", " or word.next.key == "and")


def _option_letters(words: list[Word]) -> set[int]:
    """Where the letters of a list start, which are no initials: A. Kegel, B. Buerger."""
    letters = [
        w for w in words if len(w.text) == 1 and w.next.gap == ". " and not w.follows("title")
    ]
    pairs = (pair for pair in pairwise(letters) if ord(pair[1].text) - ord(pair[0].text) == 1)
    return {w.start for pair in pairs if "\n" in pair[1].gap for w in pair}


def _is_place(word: Word) -> bool:
    """Whether it is, or ends, the name of a place that was left standing on purpose."""
    is_town = not listed("towns").isdisjoint((word.key, f"{word.last.key} {word.key}"))
    is_visited = is_town and is_travel(word) and not word.follows("person", "contact")
    return word.is_joined and (is_region([word.last, word]) or is_visited)


def _is_titled(word: Word) -> bool:
    title = word.last
    if word.has("title") or not word.has("letters"):
        return False
    if word.has("particle") and len(name_from(word)) > 1:
        return not word.has("stop") or word.next.is_capitalised
    if "\n" in word.gap:
        return title.is_title and word.is_title and is_strange(word)
    if title.is_title:
        # "Sr. Bilirubin" is serum, and "Rev Monday" a review.
        if word.is_capitalised and title.key not in ("sr", "rev", "mx", "sig", "master", "doctor"):
            return not word.has("stop") or word.has("family") or is_initial(word)
        return could_start(word)
    # MR and MS are also valve lesions, "ms" is a unit and "miss" a verb.
    is_sure = title.key in ("mrs", "dr", "prof") or title.text in ("mr", "mme", "frau", "herr")
    if is_sure and len(word.text) == 1:
        return word.key not in "aiw" or is_initial(word)
    if is_sure or (title.text == "miss" and title.last.key in ("with", "w", "by", "under")):
        is_word = word.has("modal") or (word.has("shorthand") and title.key != "mr")
        is_owner = word.is_possessive and not word.has("stop", "shorthand")
        return (
            could_start(word) or is_owner or (is_word and word.has("family") and is_settled(word))
        )
    if title.last.is_number or word.text.isupper() != title.text.isupper():
        return False
    if word.is_title and word.has("family") and not word.has("clinical", "stop"):
        return True
    if word.has("ordinary"):
        return word.is_joined and could_start(word) and word.is_capitalised
    return could_start(word) and (word.has("name") or title.key != "ms")


def _name(run: list[Word], english: bool) -> list[Word]:
    """The name that starts with these words, or nothing."""
    word = run[0]
    if len(word.text) == 1:
        return run if _is_initialled(run) else []
    listing = with_forenames(run)
    if clues.is_labelled(listing):
        return listing
    if word.has("person", "service") and not (word.has("given") and word.is_title):
        return []
    if word.has("shorthand") and not any(map(is_surname, run[1:])) and not word.follows("person"):
        return []
    is_relative = word.follows("person") and not word.follows("name_label")
    is_inverted = len(listing) > len(run) == 1 and not is_relative
    if is_inverted and clues.is_inverted(listing, english):
        return listing
    if len(with_first_word(run)) > len(run) and word.is_title and is_surname(word):
        return run
    tests = (clues.is_introduced, clues.is_contacted, clues.is_described, clues.is_listed)
    return run if any(test(run, english) for test in tests) else []


def _is_initialled(run: list[Word]) -> bool:
    """J. Smith, but not E. coli or "vitamin D. Smith"."""
    word = run[0]
    surname = next((part for part in run if len(part.key) > 1), None)
    if not surname or (word.text in "Aa" and word.next.is_joined and not surname.has("name")):
        return False
    if word.follows("contact", "person", "naming", "name_label"):
        return surname.is_capitalised or is_surname(surname)
    if not (surname.is_capitalised and word.text.isupper()):
        return False
    is_dotted = word.next.gap.startswith(".") and not (word.is_joined and word.last.has("clinical"))
    return run[-1].precedes("credential", "record") or (is_dotted and is_surname(surname))
