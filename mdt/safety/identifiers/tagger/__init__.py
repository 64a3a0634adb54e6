"""A trained tagger that has the last word on names, places and unlabelled numbers.

It drops what the rules proposed in error, such as an eponym, and adds what they missed.
"""

from collections.abc import Collection, Iterable, Mapping

from mdt.safety.identifiers.masked_text import Span
from mdt.safety.identifiers.numbers import code_key
from mdt.safety.identifiers.tagger.bounds import (
    can_go_alone,
    can_go_if_certain,
    in_reach,
    must_go,
    must_stay,
)
from mdt.safety.identifiers.tagger.features import rules_of
from mdt.safety.identifiers.tagger.network import guesses
from mdt.safety.identifiers.words import Word, span

LIKELY = 0.2
"""A word that is this likely to be an identifier is taken for one."""
SURE = 0.6
"""The same, for a word that is also a clinical term, or could be a clinical acronym."""
CERTAIN = 0.95
"""The same, for some words that would otherwise go only as parts of a longer name."""
POSSIBLE = 0.1
"""What a rule proposed stands if any word of it is this likely."""
LONGEST = 50
"""Characters of a name that is put together here."""


def tagged(text: str, words: list[Word], proposals: Mapping[Span, str]) -> list[Span]:
    rules, may_judge = rules_of(words, proposals), in_reach(words)
    telling, added = bytearray(len(text)), []
    for word, rule, (kind, chance) in zip(words, rules, guesses(words, rules), strict=True):
        if rule:
            telling[word.start] = chance > POSSIBLE or must_go(word, rule)
        elif chance > _enough(word) and may_judge(word) and not must_stay(word, kind):
            is_certain = chance > CERTAIN and can_go_if_certain(word, kind)
            telling[word.start] = is_certain or can_go_alone(word, kind)
            added.append(span([word], kind))

    def stands(found: Span) -> bool:
        return any(telling[found.start : found.end])

    return list(filter(stands, _joined(text, set(filter(stands, proposals)), added)))


def _enough(word: Word) -> float:
    is_acronym = word.text.isupper() and word.has("letters") and len(word.key) < 5
    is_term = word.has("eponym", "namesake", "product", "abbreviation")
    return SURE if is_acronym or is_term else LIKELY


def _joined(text: str, upheld: Collection[Span], added: Iterable[Span]) -> list[Span]:
    """Added words become one name with each other, and with one proposal that they complete."""
    joined: list[Span] = []
    has_proposal = False
    for found in sorted([*upheld, *added]):
        if joined and not (has_proposal and found in upheld) and _is_one(text, joined[-1], found):
            joined[-1] = joined[-1]._replace(end=found.end, key=f"{joined[-1].key} {found.key}")
            has_proposal |= found in upheld
        else:
            joined.append(found)
            has_proposal = found in upheld
    return [s._replace(key=code_key(s.key)) if s.kind == "NUMBER" else s for s in joined]


def _is_one(text: str, first: Span, second: Span) -> bool:
    gap = text[first.end : second.start]
    if second.end - first.start > LONGEST:
        return False
    if {first.kind, second.kind} <= {"BED", "NUMBER"} and gap in ("-", "/"):
        return True
    return first.kind == second.kind and gap in ("", " ", ".", "^", "-")
