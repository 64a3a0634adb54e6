"""What a mention asks for."""

import re
from dataclasses import dataclass
from typing import Literal

from mdt.case.panel import LEAD, panel
from mdt.case.state import Case
from mdt.case.values import Seat

ORDERS = "@MDT ask the pharmacist …\n@MDT add cardiology\n@MDT reconsider\n@MDT stop"

COURTESY = r"(?::[\w+-]+:|please|pls|can you|could you|thanks|thank you|thx|cheers|[\W_])*+"
LEADING = re.compile(COURTESY, re.I)
CHAT = re.compile(rf"(?:(?:ok(?:ay)?|great|good|noted|agreed?|all|team|a lot)\b{COURTESY})+", re.I)
# "Stop the heparin" is about the patient. "Stop, wrong patient" is about the case.
STOP = re.compile(
    r"(?:(?:stop|halt|cancel) ?)++(?: ?(?:(?:the|this) (?:case|discussion)|it|now|please))*+"
    r" ?(?:$|[,.!:;–—\n-])",
    re.I,
)
AGAIN = re.compile(r"(?:reconsider|continue|resume|retry|go on)\b(?: now)?", re.I)
ADD = re.compile(r"(?:add|invite|bring in) ", re.I)
ASK = re.compile(r"ask ", re.I)
QUESTION = re.compile(r"(?:what|why|how|which|when|should|would|could|can|is|are|does)\b", re.I)
BEFORE_A_SEAT = re.compile(r"(?:[\s,&]|and\b|an?\b|the\b)*", re.I)
# A field of medicine by its ending, so that "add vancomycin" is a message and not a new seat.
# Only listed words may come before it, since a seat's title reaches prompts without being masked.
SPECIALTY = re.compile(
    r"(?:(?:acute|cardiac|cardiothoracic|clinical|colorectal|critical|emergency|fetal|gastro"
    r"|geriatric|hand|infectious|intensive|interventional|maternal|medical|nuclear|occupational"
    r"|orthopa?edic|pa?ediatric|pain|palliative|plastic|radiation|renal|respiratory|sleep|speech"
    r"|spinal|sports|stroke|surgical|thoracic|transplant|trauma|vascular) ){0,2}"
    r"(?:[a-z]*(?:olog(?:y|ists?)|iatr(?:y|ics|ists?|icians?)|pa?edics|ethics|therap(?:y|ists?)"
    r"|an(?:ae|e)sthe[a-z]+|genetics|thoracics?|diet[a-z]+ians?|surgery|surgeons?)|medicine|care"
    r"|diseases?|specialists?|respiratory|renal|vascular|cardio|onc|ent|icu|itu|id)\b",
    re.I,
)


@dataclass(frozen=True)
class Intent:
    verb: Literal["stop", "reconsider", "add", "ask", "help", "nothing"]
    seats: tuple[Seat, ...] = ()
    bare: bool = False
    """The message is the order alone, with no fact in it."""


def intent(case: Case, text: str) -> Intent:
    """A mention that is no order is a question for the lead, or else new facts to reconsider."""
    words = _said(text)
    if not text or words.rstrip("?!. ").lower() == "help":
        return Intent("help", bare=True)
    if not words or CHAT.fullmatch(words):
        return Intent("nothing", bare=True)
    if order := STOP.match(words):
        return Intent("stop", bare=not _said(words[order.end() :]))
    if order := AGAIN.match(words):
        return Intent("reconsider", bare=not _said(words[order.end() :]))
    if order := ADD.match(words):
        seats, rest = _seats(case, words[order.end() :])
        if seats:
            return Intent("add", seats, bare=not _said(rest))
    if order := ASK.match(words):
        return Intent("ask", (*_seats(case, words[order.end() :])[0], LEAD)[:1])
    if text.rstrip().endswith("?") or QUESTION.match(words):
        named = _known_seat(case, words)
        return Intent("ask", (named[0] if named else LEAD,))
    return Intent("reconsider")


def _said(text: str) -> str:
    return LEADING.sub("", text, count=1)


def _seats(case: Case, words: str) -> tuple[tuple[Seat, ...], str]:
    """The seats that `words` begin by listing, and the words that are left."""
    seats: dict[str, Seat] = {}
    while found := _seat(case, BEFORE_A_SEAT.sub("", words, count=1)):
        # In "add cardiology, renal function is worse", the second is no seat.
        if seats and re.match(r" (?!and\b|please\b)\w", found[1]):
            break
        seats[found[0].id], words = found
    return tuple(seats.values()), words


def _seat(case: Case, words: str) -> tuple[Seat, str] | None:
    if known := _known_seat(case, words):
        return known
    if not (match := SPECIALTY.match(words)):
        return None
    name = re.sub(r"ologists?$", "ology", match[0].lower())
    title = name.upper() if len(name) <= 3 else name.capitalize()
    seat, _ = _known_seat(case, name) or (Seat(id=name.replace(" ", "_"), title=title), "")
    return seat, words[match.end() :]


def _known_seat(case: Case, words: str) -> tuple[Seat, str] | None:
    """By its longest id, title or alias."""
    seats = *panel(case, case.round), *(seat for _, seat in case.invited), *case.config.pool, LEAD
    matches = [
        (seat, words[match.end() :])
        for seat in seats
        for name in (seat.id, seat.title, *seat.aliases)
        if (match := re.match(rf"{re.escape(name)}(?!\w)", words, re.IGNORECASE))
    ]
    return min(matches, key=lambda match: len(match[1]), default=None)
