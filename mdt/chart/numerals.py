"""Numbers spelled out in English, rewritten as figures: "seven point four" becomes "7.4"."""

import re
from bisect import bisect_right

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_DIGIT = "|".join(_SMALL.split()[:10])
# A small number that counts something else stays a word: "potassium, two samples" is no result.
_SPELLED = re.compile(
    rf"""\b(?=[zotfsen])(?P<hundred>one[ ](?:hundred[ ](?:and[ ])?|(?=[a-z]+ty\b)))?
    (?P<whole>(?P<tens>{_TENS.replace(" ", "|")})(?:[ -](?:{_DIGIT}))?|{_SMALL.replace(" ", "|")})\b
    (?:[ ]point[ ](?P<tenths>{_DIGIT})\b
      |(?(tens)|(?<=teen))
      |(?<!one)(?=[,.;]|$|[ ](?:and|with|on|over)\b)
      |(?=[ -](?:year|month|week|day|hour|kg|kilo|breaths|percent)))""",
    re.VERBOSE,
)


class Figures:
    """Lower-case text with its numbers as figures, and the way back to places in the original."""

    def __init__(self, plain: str) -> None:
        self._ends, self._shifts = [0], [0]
        self.text = _SPELLED.sub(self._figure, plain)

    def place(self, at: int) -> int:
        return at + self._shifts[bisect_right(self._ends, at) - 1]

    def _figure(self, found: re.Match[str]) -> str:
        whole = sum(_VALUES[word] for word in re.split("[ -]", found["whole"]))
        figure = str(whole + 100 * bool(found["hundred"]))
        if found["tenths"]:
            figure += f".{_VALUES[found['tenths']]}"
        self._shifts.append(self._shifts[-1] + len(found[0]) - len(figure))
        self._ends.append(found.end() - self._shifts[-1])
        return figure
