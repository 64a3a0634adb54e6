"""What the tagger is told of each word. After any change here, train it again."""

import re
from bisect import bisect
from collections.abc import Mapping

from mdt.safety.identifiers.eponyms import is_eponym, opens_namesake
from mdt.safety.identifiers.masked_text import KIND_OF_MARK, Span
from mdt.safety.identifiers.vocabulary import listed, terms
from mdt.safety.identifiers.words import Word, is_english, is_in_region, is_travel

_LONGEST = 24
"""Letters of a word that are looked at."""


def rules_of(words: list[Word], proposals: Mapping[Span, str]) -> list[str]:
    """For each word, the rule that took it and what for."""
    spans = sorted(proposals)
    found = []
    for word in words:
        n = bisect(spans, word.start, key=lambda span: span.start) - 1
        is_taken = n >= 0 and word.start < spans[n].end
        found.append(f"{proposals[spans[n]]} {spans[n].kind}" if is_taken else "")
    return found


def features(words: list[Word], rules: list[str]) -> list[list[str]]:
    style = _style(words)
    spellings = {word.text: word for word in words}
    spelled = {spelling: _of_its_spelling(word, style) for spelling, word in spellings.items()}
    return [
        spelled[word.text] + _of_its_place(word, rule)
        for word, rule in zip(words, rules, strict=True)
    ]


def _style(words: list[Word]) -> str:
    """A capital says little in a text that is all capitals, and its lack little in a hasty one."""
    lettered = [word for word in words if word.has("letters")]
    shouted = sum(word.text.isupper() for word in lettered) > 0.7 * len(lettered)
    hasty = sum(word.is_title for word in lettered) < 0.04 * len(lettered)
    return "upper" * shouted + "lower" * hasty + "foreign" * (not is_english(words))


def _of_its_spelling(word: Word, style: str) -> list[str]:
    if kind := KIND_OF_MARK.get(word.text[0]):
        return [f"word {kind}"]
    key, shape = word.key[:_LONGEST], _shape(word.text[:_LONGEST].removesuffix("'s"))
    facts = {
        "possessive": word.is_possessive,
        "town": key in listed("towns"),
        "namesakes": "-" in key and _are_namesakes(*key.split("-")),
    }
    found = [
        *(f"word {key}", f"shape {shape}", f"shape {shape} {style}", f"length {min(len(key), 9)}"),
        *(f"start {key[:3]}", f"end {key[-2:]}", f"end {key[-3:]}", f"end {key[-4:]}"),
        *(f"is {tag}" for tag in sorted(word.tags)),
        *(fact for fact in facts if facts[fact]),
        f"lists {' '.join(sorted(word.tags))} {shape}",
    ]
    if word.has("letters") and not word.has("ordinary"):
        found += [f"has {key[n : n + 3]}" for n in range(len(key) - 2)]
    return found


def _of_its_place(word: Word, rule: str) -> list[str]:
    found = [
        *(f"rule {rule}", f"before {_gap(word)}", f"after {_gap(word.next)}"),
        *(f"opens {tag}" for tag in sorted(word.opens - word.tags)),
        *(f"closes {tag}" for tag in sorted(word.closes - word.tags)),
    ]
    if word.is_capitalised or not word.has("ordinary") or word.has("name"):
        facts = {
            "first": word.starts_sentence,
            "eponym": is_eponym([word]),
            "double eponym": word.next.is_joined and is_eponym([word, word.next]),
            "first namesake": opens_namesake(word),
            "last namesake": opens_namesake(word.last),
            "travel": is_travel(word),
            "region": is_in_region(word),
        }
        found += [fact for fact in facts if facts[fact]]
    return found


def _are_namesakes(*names: str) -> bool:
    known = terms()["namesake"]
    return " ".join(names) in known or all(n in known or n in listed("eponyms") for n in names)


def _gap(word: Word) -> str:
    return word.gap.replace("\r", "")[:3]


def _shape(spelling: str) -> str:
    """Aaa0 for Ward7. A run of letters counts up to two, and one of digits up to five."""
    classes = "".join(
        "0" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in spelling
    )
    return re.sub(r"(?<=aa)a+|(?<=AA)A+|(?<=00000)0+", "", classes)[:8]
