"""Finds the style that a page's own sheets and attributes give each of its elements."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from mdt.chart.readers.document import Writer
from mdt.chart.readers.limits import Limit

Style = dict[str, str]
"""Values by property, in lower case and without spaces."""

_TESTS = Limit(3_000_000, "uses of style rules")
_PROPERTIES = re.compile(
    r"display|visibility|mso-hide|font-size|opacity|font-family|text-decoration(?:-line)?"
    r"|vertical-align|white-space|color|background(?:-color|-image)?|position"
)
_COMMENT = re.compile(r"(?s)/\*.*?(?:\*/|$)|<!--|-->")
_MEDIA_BLOCK = re.compile(r"@media[^{}]{0,200}\{(?:[^{}]*+\{[^{}]*+\})*+[^{}]*+\}")
_SELECTOR = re.compile(r"(?:[.#]?[\w-]++[\s>]*+){1,20}+")


class _Rule(NamedTuple):
    rank: tuple[int, ...]
    """How specific its selector is, and then its place in the sheets. The highest wins."""
    steps: list[tuple[set[str], bool]]
    """From the element outwards: the names it must have, and whether it must be the very next."""
    style: Style


class StyleSheets:
    """Rules that choose by tag, class and id, and by what an element is inside."""

    def __init__(self, root: Any, out: Writer) -> None:
        self._out = out
        self._rules: dict[str, list[_Rule]] = defaultdict(list)
        css = "\n".join(_COMMENT.sub("", sheet.text or "") for sheet in root.iter("style"))
        is_linked = root.find(".//link") is not None or "@import" in css
        self.may_colour = is_linked or "@media" in css or "color-scheme" in css
        """Whether a rule that is not applied may set a colour."""
        for place, block in enumerate(_MEDIA_BLOCK.sub("", css).split("}")):
            selectors, _, declarations = block.partition("{")
            if style := _declared(declarations):
                for selector in selectors.split(",")[:100]:
                    self._add(selector.strip(), style, place)

    def _add(self, selector: str, style: Style, place: int) -> None:
        if not _SELECTOR.fullmatch(selector):
            self.may_colour |= any(name.startswith(("color", "background")) for name in style)
            if any("line-through" in value for value in style.values()):
                self._out.gap("A style rule may strike text out. Which text was not read.")
            return
        steps = [
            (set(re.findall(r"[.#]?[\w-]+", names)), ">" in after)
            for names, after in reversed(re.findall(r"([^\s>]+)([\s>]*)", selector))
        ]
        rank = (selector.count("#"), selector.count("."), len(steps), place)
        self._rules[min(steps[0][0])].append(_Rule(rank, steps, style))

    def of(self, element: Any) -> Style:
        names = _names(element)
        rules = [rule for name in names & self._rules.keys() for rule in self._rules[name]]
        self._out.spend(_TESTS, len(rules))
        style: Style = {}
        for rule in sorted(rules, key=lambda rule: rule.rank):
            if rule.steps[0][0] <= names and self._is_inside(element, rule):
                style |= rule.style
        return style | _declared(element.get("style", ""))

    def _is_inside(self, element: Any, rule: _Rule) -> bool:
        outer = self._ancestors(element)
        return all(
            any(wanted <= names for names in islice(outer, 1 if is_next else None))
            for wanted, is_next in rule.steps[1:]
        )

    def _ancestors(self, element: Any) -> Iterator[set[str]]:
        for ancestor in element.iterancestors():
            self._out.spend(_TESTS)
            yield _names(ancestor)


def _names(element: Any) -> set[str]:
    """An element's tag, id and classes, as a selector writes them."""
    classes = (f".{name}" for name in element.get("class", "")[:1000].split())
    return {element.tag.rpartition("}")[2], f"#{element.get('id', '')}", *classes}


def _declared(text: str) -> Style:
    plain = "".join(text.lower().split()).replace("!important", "")
    pairs = (declaration.partition(":") for declaration in plain.split(";"))
    return {name: value[:200] for name, _, value in pairs if _PROPERTIES.fullmatch(name)}
