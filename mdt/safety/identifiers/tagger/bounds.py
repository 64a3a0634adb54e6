"""What the tagger may not do, however sure it is. A hidden result can harm as a leak can."""

import re
from collections.abc import Callable
from string import ascii_lowercase

from mdt.safety.identifiers.eponyms import is_eponym, opens_namesake
from mdt.safety.identifiers.masked_text import KIND_OF_MARK
from mdt.safety.identifiers.names import AGE_AND_SEX
from mdt.safety.identifiers.tagger.figures import is_amount, is_level, is_measured, is_reference
from mdt.safety.identifiers.vocabulary import listed
from mdt.safety.identifiers.words import Word, is_english, is_in_region, is_travel

_FEWEST_WORDS = 4
"""A shorter text, such as an answer option, gives too little to go by."""


def in_reach(words: list[Word]) -> Callable[[Word], bool]:
    """Which words it may judge. In a language that the lists lack, every word looks like a name."""
    lettered = [word for word in words if word.has("letters")]
    known = sum(word.has("ordinary", "abbreviation", "namesake", "product") for word in lettered)
    if len(words) < _FEWEST_WORDS:
        return lambda word: word.has("name") and not word.has("ordinary", "eponym", "namesake")
    if is_english(words) and known > 2 * sum(map(_is_foreign, lettered)):
        return lambda word: True
    # These languages keep capitals for proper nouns, unlike German.
    is_romance = len({word.key for word in words if word.has("romance")}) > 1

    def is_proper(word: Word) -> bool:
        is_listed = word.has("name") or word.key in listed("towns")
        return word.is_title and not word.starts_sentence and (is_listed or is_romance)

    return lambda word: is_proper(word) or bool(re.search(r"\d", word.key) and word.key.isascii())


def must_stay(word: Word, kind: str) -> bool:
    """Whether it is no part of any identifier that the rules missed."""
    if word.is_number:
        return is_amount(word) or is_level(word.last)
    is_side = word.key in ("l", "r", "left", "right") and word.next.is_joined
    if word.has("stop") or word.last.key == "no" or is_side or is_level(word):
        return True
    is_history = word.text.islower() and word.follows("person")
    is_had = word.last.key in ("with", "has", "known") and not word.follows("contact")
    is_disease = (is_history or is_had) and word.has("eponym", "namesake") and not word.has("given")
    is_namesake = word.has("eponym", "namesake") or "eponym_phrase" in word.opens
    is_named_after = is_disease or (is_namesake and is_eponym([word]))
    is_prose = kind == "NAME" and _is_everyday(word) and not word.has("family")
    is_far = is_in_region(word) or (word.key in listed("towns") and is_travel(word))
    is_mark = word.text[0] in KIND_OF_MARK
    return is_named_after or is_prose or is_far or is_mark or _is_remedy(word) or _is_hasty(word)


def can_go_alone(word: Word, kind: str) -> bool:
    """Other words, such as "gym", "Clinic", AKI and 46000, go only as parts of something longer."""
    if not word.has("letters"):
        return is_reference(word)
    if kind in ("NUMBER", "BED") or word.has("service", "season"):
        return False
    if word.has("ordinary") and word.text.islower():
        return False
    if word.has("shorthand", "abbreviation") and (not word.has("name") or _needs_capital(word)):
        return False
    if word.has("name", "scenery") and not (word.has("eponym") and word.is_possessive):
        return True
    is_explained = _needs_capital(word) and word.has("english", "coined")
    return not (is_explained or word.has("clinical", "eponym"))


def can_go_if_certain(word: Word, kind: str) -> bool:
    """Puffin, pipit, T.W. and obs 3."""
    if not word.has("letters"):
        return kind == "BED" and (word.gap == "-" or (word.is_joined and word.last.has("letters")))
    if len(word.text) == 1:
        return kind == "NAME" and word.next.gap == "." and word.text.isupper()
    is_common = word.has("clinical", "service", "facility", "season", "shorthand", "plain")
    is_noun = not word.is_capitalised and word.last.key in ("a", "the", "to")
    return kind in ("NAME", "PLACE") and not (is_common or is_noun or word.has("abbreviation"))


def must_go(word: Word, rule: str) -> bool:
    """Whether the rule that took it cannot be overruled: Dr Foley, Mary Jones, d/w Glenn."""
    if not rule.endswith("NAME"):
        is_term = word.last.has("eponym", "namesake", "product")
        return word.is_title and word.has("institution", "facility") and not is_term
    is_full_name = word.has("given") and word.next.is_joined and word.next.has("family")
    is_full_name &= not opens_namesake(word)
    is_addressed = word.has("given") and word.is_title and word.follows("contact", "person")
    is_patient = word.precedes("record") or re.fullmatch(AGE_AND_SEX, word.next.key) is not None
    return rule == "titled NAME" or is_full_name or is_addressed or is_patient


def _needs_capital(word: Word) -> bool:
    """Whether it would have one even if it were no name."""
    return word.starts_sentence or word.text.isupper()


def _is_foreign(word: Word) -> bool:
    is_listed = word.has("ordinary", "name") and word.text.isascii() and not word.has("foreign")
    return word.text.islower() and not is_listed


def _is_remedy(word: Word) -> bool:
    """Whether it is a drug or an organism, by the lists or by how it is used."""
    if word.has("name") or word.key in listed("towns"):
        return False
    is_listed = word.has("drugs", "product", "organism") or word.key in listed("remedies")
    is_ward = word.last.key == "on" and word.has("english")
    is_dosed = word.next.is_number and is_measured(word.next)
    return is_listed or is_dosed or (word.follows("taking") and not is_ward)


def _is_everyday(word: Word) -> bool:
    return word.text.islower() and word.has("ordinary") and not word.has("given", "virtue")


def _is_hasty(word: Word) -> bool:
    """Whether it is a word of the ward that no list holds, or a slip of one key: "confusd"."""
    if not word.text.islower() or word.has("name", "ordinary") or len(word.key) > 24:
        return False
    halves = [(word.key[:n], word.key[n:]) for n in range(len(word.key) + 1)]
    slips = {a + b[1::-1] + b[2:] for a, b in halves} | {
        a + key + b[skip:] for a, b in halves for key in (*ascii_lowercase, "") for skip in (0, 1)
    }
    return word.has("coined") or (len(word.key) > 5 and not slips.isdisjoint(listed("english")))
