"""The people and places that the rules find, for the tagger to weigh."""

from collections.abc import Iterable

from mdt.safety.identifiers import people, ward_talk
from mdt.safety.identifiers.masked_text import MaskedText, Span
from mdt.safety.identifiers.places.institutions import institutions
from mdt.safety.identifiers.places.streets import streets
from mdt.safety.identifiers.places.towns import towns
from mdt.safety.identifiers.places.villages import villages
from mdt.safety.identifiers.recurrence import recurring
from mdt.safety.identifiers.words import Word, read


def proposals(text: str, words: list[Word], known: Iterable[str] = ()) -> dict[Span, str]:
    """Each with the name of its rule. The surest goes first, and the next sees what it left."""
    draft = MaskedText(text)
    found: dict[Span, str] = {}
    for rule in _RULES:
        if fresh := draft.mask(rule(words)):
            found |= dict.fromkeys(fresh, rule.__name__)
            words = read(draft.text, words)
    again = draft.mask(recurring(words, draft.entries.union(known)))
    return found | dict.fromkeys(again, "recurring")


def addresses(words: list[Word]) -> list[Span]:
    """The longer name wins: Mill Lane Surgery is no street, and 4 Church Road no church."""
    return sorted([*streets(words), *institutions(words)], key=lambda span: span.start - span.end)


# The tagger knows each by its name, so renaming one calls for new training.
_RULES = (
    people.titled,
    addresses,
    towns,
    people.untitled,
    people.on_records,
    people.asides,
    ward_talk.bare_names,
    villages,
)
