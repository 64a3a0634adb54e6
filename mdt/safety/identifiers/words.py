"""A text as a row of words, each knowing the lists that it is in and the cues around it."""

from collections.abc import Iterable, Iterator

from mdt.safety.identifiers.masked_text import MARK, Span
from mdt.safety.identifiers.tags import phrases, tags_of
from mdt.safety.identifiers.vocabulary import WORD, fold, listed, pattern

# The article of "l'Hôpital" is a word of its own, unlike that of "dell'Acqua".
_ELIDED = r"(?:[dn]?[ae]l|sul)?l['’](?={institution_first}|{street_first})"


class Word:
    """One word. `opens` and `closes` name the cue lists with a phrase that starts or ends here."""

    __slots__ = ("closes", "end", "gap", "key", "last", "next", "opens", "start", "tags", "text")
    last: "Word"
    next: "Word"

    def __init__(self, text: str, start: int, gap: str, key: str, tags: frozenset[str]) -> None:
        self.text, self.start, self.gap, self.key, self.tags = text, start, gap, key, tags
        self.end = start + len(text)
        self.opens: frozenset[str] = tags
        self.closes: frozenset[str] = tags

    def has(self, *tags: str) -> bool:
        return not self.tags.isdisjoint(tags)

    def follows(self, *lists: str) -> bool:
        return not self.last.closes.isdisjoint(lists)

    def precedes(self, *lists: str) -> bool:
        return not self.next.opens.isdisjoint(lists)

    @property
    def is_title(self) -> bool:
        return self.text[:1].isupper() and not (self.text[1:2].isupper() or self.text[-1].isupper())

    @property
    def is_capitalised(self) -> bool:
        return self.text[:1].isupper()

    @property
    def is_number(self) -> bool:
        return self.text[:1].isdigit()

    @property
    def is_possessive(self) -> bool:
        return self.text[-2:].lower() in ("'s", "’s")

    @property
    def is_joined(self) -> bool:
        """Whether only a space parts it from the word before."""
        return self.gap == " "

    @property
    def starts_sentence(self) -> bool:
        return not self.last.text or any(stop in self.gap for stop in ".!?\n:\t•-")

    @property
    def ends_clause(self) -> bool:
        return not self.next.is_joined

    def onward(self, count: int) -> Iterator["Word"]:
        """This word and those after it, `count` at most."""
        word = self
        while count and word.text:
            yield word
            word, count = word.next, count - 1


def read(text: str, earlier: Iterable[Word] = ()) -> list[Word]:
    """The words in order. An empty word stands before the first and after the last.

    The words of an `earlier` reading are not looked up again.
    """
    edge = Word("", len(text), "\n", "", frozenset())
    edge.last = edge.next = last = edge
    words: list[Word] = []
    seen = {word.text: (word.key, word.tags) for word in earlier}
    for found in pattern(rf"{_ELIDED}|{WORD}|({MARK})\1*|&").finditer(text):
        spelling = found[0]
        if spelling not in seen:
            key = fold(spelling)
            seen[spelling] = key, tags_of(key)
        # Chat's marks for bold and italics part nothing.
        gap = (
            text[last.end if words else 0 : found.start()].replace("*", "").replace("_", "") or " "
        )
        word = Word(
            spelling, found.start(), gap if len(gap) < 9 else gap[:4] + gap[-4:], *seen[spelling]
        )
        word.last, word.next = last, edge
        if words:
            last.next = word
        words.append(last := word)
    for word in words:
        for keys, lists in phrases().get(word.key, {}).items():
            if len(keys) > 1 and word.next.key == keys[1]:
                run = list(word.onward(len(keys)))
                if tuple(part.key for part in run) == keys:
                    word.opens |= lists
                    run[-1].closes |= lists
                    for part in run if "eponym_phrase" in lists else ():
                        part.opens |= {"eponym_phrase"}
    return words


def span(run: list[Word], kind: str) -> Span:
    """The span of some words. A name takes the dot of its initial, and leaves its possessive."""
    last = run[-1]
    end = last.end - 2 * (kind == "NAME" and last.is_possessive)
    is_mid_sentence = last.next.gap[1:2] in (",", ")") or last.next.text.islower()
    end += len(last.text) == 1 and last.next.gap.startswith(".") and is_mid_sentence
    return Span(run[0].start, end, kind, " ".join(word.key for word in run))


def is_region(run: list[Word]) -> bool:
    """Whether the words name a country, a state or something larger."""
    is_cued = "region" in run[-1].closes and ("region" in run[0].opens or len(run) == 1)
    return is_cued or " ".join(word.key for word in run) in listed("regions")


def is_quarter(word: Word) -> bool:
    """Southern California is as wide as California."""
    return word.key.endswith("ern") and is_region([word.next])


def is_in_region(word: Word) -> bool:
    return is_quarter(word) or any(map(is_region, ([word], [word, word.next], [word.last, word])))


def is_travel(word: Word) -> bool:
    """Whether the few words before tell of a journey. Where it led is a clinical fact."""
    for _ in range(5):
        word = word.last
        if "travel" in word.closes:
            return True
    return False


def is_english(words: list[Word]) -> bool:
    foreign = sum(word.has("foreign") and word.text.islower() for word in words)
    if foreign >= max(2, len(words) / 15):
        return False
    # A short text may have only one such word, among others that no list holds.
    known = sum(word.has("ordinary", "name") and not word.has("foreign") for word in words)
    is_hinted = any(word.has("foreign", "person_abroad") and len(word.key) > 2 for word in words)
    is_hinted |= 2 * sum(not word.key.isascii() and word.has("letters") for word in words) > len(
        words
    )
    return not is_hinted or 2 * known > sum(word.has("letters") for word in words)
