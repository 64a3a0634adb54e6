"""Finds names, places, addresses, beds and unlabelled numbers with a trained tagger.

A few fixed bounds hold whatever the tagger says, since a hidden dose can harm as a leak can.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from mdt.safety.identifiers.masked_text import Span
from mdt.safety.identifiers.numbers import code_key
from mdt.safety.identifiers.tagger.features import Word, read
from mdt.safety.identifiers.tagger.network import Guess, guesses
from mdt.safety.identifiers.vocabulary import cues, hints, listed, pattern

LIKELY = 0.15
"""A word that is this likely to be an identifier is taken for one."""
SURE = 0.7
"""The same, for a number or an everyday or clinical word that is not part of a longer name."""
VERY_SURE = 0.9
"""The same, for a bed, which looks much like a day, a grade or a score."""
CERTAIN = 0.98
"""The same, for a word that is listed or used as a drug, or is part of a listed eponym or a lone
German noun."""
POSSIBLE = 0.02
"""The same, for a word that the case has already shown as part of a name or a place."""
LONGEST = 80
"""Characters of one identifier."""
_AMOUNT = r"\d+(?:[.,]\d+)? ?(?:%|{unit}\b(?!:))"
_DISEASE = r"['’]s? (?:disease|syndrome|palsy|sign)\b"
_GENERIC = ("title", "stop", "particle", "foreign", "service", "institution", "institution_first")
_EPONYMS = ("eponyms", "eponym", "namesake")
_TITLES = ("Mr", "Mrs", "Ms", "Miss", "Dr", "Prof", "mrs", "dr")


def tagged(text: str, known: Iterable[str], keeps: Callable[[int, int], bool]) -> list[Span]:
    """The identifiers in the text. `known` holds the `KIND:key` of those met before."""
    words = read(text)
    guessed = list(guesses(words))

    def is_free(n: int) -> bool:
        is_kept = keeps(words[n].start, _end(words[n]))
        return not (is_kept or _must_stay(text, words, n, guessed[n]))

    kinds = [""] * len(words)
    for n, guess in enumerate(guessed):
        if (guess.chance > LIKELY or _is_titled(words, n)) and is_free(n):
            kinds[n] = guess.kind if guess.chance > LIKELY else "NAME"
    is_german = len({word.key for word in words}.intersection(cues()["german"])) > 2
    for run in list(_runs(words, guessed, kinds)):
        if not (_identifies(words[run], guessed[run], is_german) or _is_titled(words, run.start)):
            kinds[run] = [""] * len(kinds[run])
    found = [_span(words, run, kinds) for run in _runs(words, guessed, kinds)]
    names = _KnownNames([*known, *(f"{span.kind}:{span.key}" for span in found)])
    for n, guess in enumerate(guessed):
        if not kinds[n] and (kind := names.kind_of(words, n, guess)) and is_free(n):
            kinds[n] = kind
    return [names.as_before(_span(words, run, kinds)) for run in _runs(words, guessed, kinds)]


def _identifies(words: list[Word], guessed: list[Guess], is_german: bool) -> bool:
    """Whether the words say more than "the medical ward" does, or than a country or state."""
    key = " ".join(word.key for word in words)
    is_person = guessed[0].kind == "NAME" and all(word.has("name") for word in words)
    if key in listed("regions") or key in hints()["region"]:
        return is_person or key in hints()["city"]
    # German gives every noun a capital, and the lists hold none of its everyday words.
    if is_german and len(words) == 1 and not words[0].has("name", "towns"):
        return guessed[0].chance > CERTAIN
    if guessed[0].kind == "BED":
        return max(guess.chance for guess in guessed) > VERY_SURE
    for word, guess in zip(words, guessed, strict=True):
        is_name = word.text.istitle() and word.has("name")
        is_plain = (word.has("ordinary") and not is_name) or not word.has("letters")
        if guess.chance > SURE or not (is_plain or word.has(*_GENERIC)):
            return True
    return False


def _must_stay(text: str, words: list[Word], n: int, guess: Guess) -> bool:
    """Whether it is an amount, a result, a drug or a disease, or in a script with no capitals."""
    word, lead = words[n], words[max(0, n - 2) : n]
    pairs = (" ".join(w.key for w in words[max(0, k) : k + 2]) for k in (n - 1, n))
    if guess.chance < CERTAIN and any(pair in hints()["eponym_phrase"] for pair in pairs):
        return True
    if word.text[0].isdigit():
        # The "5 G" of a Spanish address is a floor and a door.
        if guess.kind == "ADDRESS" and guess.chance > CERTAIN:
            return False
        is_result = any(last.has("measure") for last in lead[-1:]) and "\n" not in word.gap
        return is_result or pattern(_AMOUNT).match(text, word.start) is not None
    if word.text.lower() == word.text.upper():
        return word.text != "&"
    if guess.continues and word.has("ordinary") and _begins_a_sentence(words, n):
        return guess.kind == "NAME"
    is_eponym = word.has(*_EPONYMS) and not word.has("given") and not _is_titled(words, n)
    if is_eponym and pattern(_DISEASE).match(text, _end(word)):
        return True
    if word.has("name", "towns", "english") or guess.chance > CERTAIN:
        return False
    keys = [last.key for last in lead]
    is_taken = any(" ".join(keys[start:]) in hints()["taking"] for start in (0, 1))
    is_dosed = pattern(r" \d+(?:[.,]\d+)? ?(?:mg|mcg|g|units)\b").match(text, word.end)
    return is_taken or is_dosed is not None or word.has("drugs", "product")


def _begins_a_sentence(words: list[Word], n: int) -> bool:
    """Whether it follows a full stop that ends no initial or title. No name runs across one."""
    last = words[max(0, n - 1)]
    return words[n].gap.startswith(". ") and len(last.text) > 2 and not last.has("title")


def _is_titled(words: list[Word], n: int) -> bool:
    """Whether it is the name after a title, which goes even if it is Dr Foley."""
    word = words[n]
    if not n or words[n - 1].text not in _TITLES or word.gap not in (" ", ". ", "."):
        return False
    is_name = word.has("name") or not word.has("ordinary")
    return is_name and word.spelling.shape.startswith("Aa") and not word.has("title", "stop")


def _is_proper(words: list[Word], n: int) -> bool:
    """Whether a known name is used as one: "Brown is confused", but not "brown sputum"."""
    word, last, following = words[n], words[max(0, n - 1)], _next(words, n)
    is_owner = _end(word) < word.end
    if word.has(*_EPONYMS):
        is_disease = is_owner and (following is None or following.has("stop"))
        if is_disease or (following and following.has("eponym_head", "eponym_state")):
            return False
    if not word.has("ordinary", "rare"):
        return not (word.text.isupper() and word.has("abbreviation"))
    is_mid_sentence = word.gap in (" ", ", ")
    if is_owner or (is_mid_sentence and word.text.istitle()):
        return True
    # "creatinine rose and", "the stone is"
    is_noun = is_mid_sentence and last.has("ordinary") and not last.has("contact", "person")
    return following is not None and following.has("deed", "auxiliary") and not is_noun


def _next(words: list[Word], n: int) -> Word | None:
    """The following word, if it is in the same clause."""
    return next((word for word in words[n + 1 : n + 2] if word.gap in (" ", "' ", "’ ")), None)


class _KnownNames:
    """The people and places that a case has shown, to be taken wherever else they occur."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._kinds: dict[str, str] = {}
        self._places: dict[str, str] = {}
        for entry in sorted(entries):
            kind, _, key = entry.partition(":")
            if kind == "NAME":
                self._kinds.update(dict.fromkeys((*key.split(), *re.split("[ -]", key)), kind))
            elif kind in ("PLACE", "ADDRESS"):
                for part in key.split():
                    self._kinds.setdefault(part, kind)
                first = key.partition(" ")[0]
                if kind == "PLACE" and len(key) > len(self._places.get(first, "")):
                    self._places[first] = key

    def kind_of(self, words: list[Word], n: int, guess: Guess) -> str:
        """The kind as which the word was met, unless it is used here in another sense."""
        word = words[n]
        kind = self._kinds.get(word.key, "")
        if not kind or not word.has("letters") or len(word.key) < 3 or word.has(*_GENERIC):
            return ""
        can_name = kind == "NAME" or word.has("name", "towns", "scenery")
        return kind if guess.chance > POSSIBLE or (can_name and _is_proper(words, n)) else ""

    def as_before(self, span: Span) -> Span:
        """Gives "Juniper" the key of Juniper Ward, so that the two share a placeholder."""
        if span.kind == "PLACE":
            return span._replace(key=self._places.get(span.key, span.key))
        return span


def _runs(words: list[Word], guessed: list[Guess], kinds: list[str]) -> Iterator[slice]:
    """The runs of taken words that each make one identifier."""
    first = 0
    while first < len(words):
        last = first
        if kinds[first]:
            while last + 1 < len(words) and kinds[last + 1]:
                word = words[last + 1]
                is_tight = kinds[last + 1] == kinds[first] and word.gap in ("-", "^")
                is_near = "\n" not in word.gap and word.end - words[first].start <= LONGEST
                if not (is_near and (is_tight or guessed[last + 1].continues)):
                    break
                last += 1
            yield slice(first, last + 1)
        first = last + 1


def _span(words: list[Word], run: slice, kinds: list[str]) -> Span:
    first, last = run.start, run.stop - 1
    kind = max(kinds[run], key=kinds[run].count)
    key = " ".join(word.key for word in words[run])
    start, end = words[first].start, words[last].end
    if kind in ("BED", "NUMBER"):
        return Span(start, end, kind, code_key(key))
    if kind != "NAME":
        return Span(start, end, kind, key)
    # The dot of an initial goes with it, unless it also ends the sentence.
    following = words[last + 1 : last + 2]
    if len(words[last].text) == 1 and following and following[0].gap.startswith("."):
        is_mid_sentence = following[0].gap[1:2] in (",", ")") or following[0].text.islower()
        return Span(start, end + is_mid_sentence, kind, _sex(words, first) + key)
    return Span(start, _end(words[last]), kind, _sex(words, first) + key)


def _end(word: Word) -> int:
    """Where the word ends, less any possessive."""
    return word.end - 2 if word.text[-2:].lower() in ("'s", "’s") else word.end


def _sex(words: list[Word], first: int) -> str:
    """What a title adds to a key, so that Mr and Mrs Brown are two people."""
    for sex, titles in (("mrs ", "female_title"), ("mr ", "male_title")):
        if first and words[first - 1].text.lower() in cues()[titles]:
            return sex
    return ""
