"""A case's thread on a screen that can only grow, so a change is shown as a further line."""

import re
from dataclasses import dataclass, field, replace

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.panel import Panel
from rich.text import Text

from mdt.bot.card import Card
from mdt.bot.cards import reply_round, whole_posts
from mdt.bot.cards.status import panel_section
from mdt.bot.post import STATUS, Post
from mdt.case.state import Case
from mdt.orchestrator.protocols import panel

# Escape codes could rewrite the screen, and direction overrides could reorder a dose.
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str, style: str = "") -> Text:
    return Text(CONTROL.sub("", text), style)


@dataclass(frozen=True)
class _Indented:
    """Rich's own padding fills each line with spaces, which end up in pipes and files."""

    rows: list[Text]
    indent: int

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for row in filter(None, self.rows):
            for line in row.wrap(console, options.max_width - self.indent):
                line.rstrip()
                yield Text(" " * self.indent) + line


def draw(card: Card, boxed: bool = False) -> RenderableType:
    byline = "" if card.persona else card.byline
    rows = [plain(card.title, "bold"), plain(byline, "dim")]
    rows += (plain(mark, "yellow") for mark in card.banners)
    for section in card.sections:
        gap = "\n" if "\n" in section.text else " "
        head = plain(f"{section.lead_in}{gap}" if section.head and section.text else section.head)
        head.stylize("bold")
        rows.append(head + plain(f"{section.text} {section.link}".rstrip()))
    rows.append(plain(card.footer, "dim"))
    heading = plain(f"{card.persona.icon} {card.heading}", "bold cyan") if card.persona else None
    if boxed:
        return Group("", Panel(_Indented(rows, 0), title=heading, title_align="left"))
    return Group("", heading, _Indented(rows, 3)) if heading else Group("", _Indented(rows, 0))


@dataclass
class Screen:
    console: Console
    _shown: dict[str, Card] = field(default_factory=dict)
    _seated: list[str] = field(default_factory=list)

    def show(self, case: Case) -> None:
        """Prints whatever has not been printed."""
        changes: dict[str, None] = {}
        for position, post in enumerate(whole_posts(case, opinions_in_full=True)):
            card = self._card(case, post)
            before, self._shown[post.key] = self._shown.get(post.key), card
            if before is None:
                boxed = post.urgent or reply_round(case, post.key) is not None
                self.console.print(draw(card, boxed))
            else:
                changes |= dict.fromkeys(_changes(before, card))
            if position == 1:
                self._seat(case)
        for change in changes:
            self.console.print(plain(f"\n{change}", "yellow"))

    def _card(self, case: Case, post: Post) -> Card:
        card = post.card or Card()
        return replace(card, sections=(), banners=()) if post.key == STATUS else card

    def _seat(self, case: Case) -> None:
        """The panel, once it is chosen and whenever it grows."""
        seats = [seat.id for seat in panel(case, case.round)]
        if case.round.convened and seats != self._seated:
            self._seated = seats
            self.console.print(draw(Card(sections=panel_section(case))))


def _changes(before: Card, card: Card) -> list[str]:
    marks = [f"Above: {mark}" for mark in card.banners if mark not in before.banners]
    live = [s for s in card.sections if s.live and s not in before.sections]
    return marks + ([str(Card(sections=tuple(live)))] if live else [])
