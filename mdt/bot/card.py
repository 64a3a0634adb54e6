"""What the bot shows, in no platform's terms. Every string in a card is plain text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from mdt.case.passages import passages
from mdt.case.values import Person, Problem, Seat

MAX_SECTIONS = 30


@dataclass(frozen=True)
class Section:
    head: str
    text: str
    link: str = ""
    """Where the head leads. It never comes from a person's or a model's text."""
    live: bool = False
    """It can change after the card is posted."""
    post: str = ""
    """The key of another post in the thread, which the head links to once that post is sent."""

    @property
    def lead_in(self) -> str:
        """The head as it stands before the text on one line."""
        return self.head if self.head.endswith(("?", ":")) else f"{self.head}:"


@dataclass(frozen=True)
class Button:
    label: str
    action: str
    value: str = ""
    style: Literal["primary", "danger"] | None = None
    opens: bool = False
    """It answers with a form or a card, which Teams must know beforehand to open a dialog."""


@dataclass(frozen=True)
class Card:
    title: str = ""
    sections: tuple[Section, ...] = ()
    persona: Seat | None = None
    byline: str = ""
    banners: tuple[str, ...] = ()
    """Warnings and the state of a signature, shown above the sections."""
    warning: bool = False
    """It is an alert or carries a warning, and is drawn so."""
    footer: str = ""
    buttons: tuple[Button, ...] = ()
    notice: str = "MDT"
    """What a notification shows, so it holds no clinical detail."""
    mention: Person | None = None
    """Who is notified when it is posted."""
    broadcast: bool = False
    """It is shown in the open channel as well as in its thread."""

    @property
    def heading(self) -> str:
        """Who is speaking, and on what."""
        speaker = f"{self.persona.title} (AI)" if self.persona else ""
        return " · ".join(filter(None, [speaker, self.byline]))

    def __str__(self) -> str:
        body = [f"{s.lead_in} {s.text}" if s.head else s.text for s in self.sections]
        return "\n".join(filter(None, [self.title, self.byline, *self.banners, *body, self.footer]))


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    kind: Literal["line", "text", "choice", "files", "person", "date"] = "line"
    optional: bool = False
    initial: str = ""
    hint: str = ""
    choices: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Form:
    """Submitting it presses `action` again, with the fields' values."""

    title: str
    action: str
    value: str
    fields: tuple[Field, ...]
    submit: str
    intro: str = ""


class Mistake(Problem):
    """A problem with one field of a form, shown beside it."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


def sections(*pairs: tuple[str, str]) -> tuple[Section, ...]:
    """A section for each head that has any text."""
    return tuple(Section(head, text) for head, text in pairs if text.strip())


def note(text: str, *more: tuple[str, str]) -> Card:
    """A few words for one person, such as why their command was refused."""
    return Card(sections=sections(("", text), *more))


def lines(items: Iterable[str]) -> str:
    return "\n".join(items)


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or f'{noun}s'}"


def split(card: Card, room: int) -> list[Card]:
    """The card as parts with at most `room` bytes of sections each. No text is lost."""
    parts: list[list[Section]] = [[]]
    used = 0
    for section in card.sections:
        for index, text in enumerate(passages(section.text, room // 4) or [""]):
            piece = replace(section, text=text, head="" if index else section.head)
            size = len(f"{piece.head}{piece.text}{piece.link}".encode())
            if parts[-1] and (used + size > room or len(parts[-1]) == MAX_SECTIONS):
                parts.append([])
                used = 0
            parts[-1].append(piece)
            used += size
    cards = [replace(card, sections=tuple(part), footer="", buttons=()) for part in parts]
    cards[1:] = [
        replace(part, title="(continued)", byline="", mention=None, broadcast=False)
        for part in cards[1:]
    ]
    cards[-1] = replace(cards[-1], footer=card.footer, buttons=card.buttons)
    return cards
