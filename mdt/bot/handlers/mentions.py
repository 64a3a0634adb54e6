"""What a message to the bot asks for. Only a clear order is one."""

import re
from dataclasses import dataclass
from typing import Literal

from mdt.case.panel import LEAD, seat_named, specialty_named
from mdt.case.state import Case
from mdt.case.values import Seat
from mdt.orchestrator.protocols import panel
from mdt.safety.plans import drugs_named

ORDERS = "@MDT ask the pharmacist …\n@MDT add cardiology\n@MDT reconsider\n@MDT stop"


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_EMOJI = r":[\w+-]+:|[\W_]"
_LEADING = _words(
    rf"(?:{_EMOJI}|(?:please|pls|plz|can you|could you|thanks|thank you|thx|cheers|ok(?:ay)?|right"
    r"|actually|sorry|hi|hello|hey|oh|now|just|(?:no|yes|wait)(?=,? (?:please )?stop))\b)*+"
)
_THANKS = (
    r"(?:many |big )?thanks?(?: you| u)?|thankyou|thx|ty|cheers|danke|merci|gracias|appreciated?"
    r"|got it|noted|understood|will do|makes sense|helpful|useful|brilliant|perfect|excellent"
    r"|cool|well done|(?:good|great|nice) (?:job|work|stuff|summary|plan|point)"
    r"|hi|hello|hey|bye|(?:good )?morning|good night|interesting|fair enough|sounds good|lgtm"
    r"|lovely|awesome|amazing|ta"
)
_ASSENT = r"ok(?:ay)?|great|good|fine|nice|agreed?|sure|done|alright"
_FILLER = (
    r"that|this|it|was|is|s|i|we|very|really|so|much|a lot|all|team|everyone|both|again|for"
    r"|the|your|help|advice|reply|and|most|super"
)
_SMALL_TALK = _words(rf"(?:{_EMOJI}|(?:{_THANKS}|{_ASSENT}|{_FILLER})\b)*+")
_GRATEFUL, _AGREEING = _words(rf"\b(?:{_THANKS})\b"), _words(rf"\b(?:{_ASSENT})\b")

_THE_CASE = r"(?:the|this) (?:case|discussion|panel|thread)"
_END = r"[ ]*(?:$|[,.!:;–—\n]|- )"
_WRONG = r"(?:this is |it'?s )?(?:the )?wrong (?:patient|pt|case|thread|channel)"
# "Stop the heparin" is about the patient. "Stop, wrong patient" is about the case.
_STOP = _words(
    rf"(?:{_WRONG}\W+(?:please )?)?(?:(?:stop|halt|cancel|abort)\b\W{{0,20}}?)+?"
    rf"(?: (?:{_THE_CASE}|now|please|pls|there))*(?:\W{{1,20}}{_WRONG}|(?={_END}))"
)
_OUR_WORK = rf"(?:{_THE_CASE}|(?:the|your) (?:advice|reply|plan|answer)|this|it)\b"
# "Reconsider diuretics tomorrow" and "reconsider in 48 hours" are likewise about the patient.
_RECONSIDER = _words(
    rf"re-?(?:consider|open)\b(?: (?:{_OUR_WORK}|now|please|pls)\b)*+(?! (?:in|after) \d)"
    rf"(?={_END}|\s*\?| (?:with|given|in|as|since|because|based|using|after|that|[^a-z]))"
)
# These are also said of patients ("review again with the family"), so only a reason may follow.
_THINK_AGAIN = _words(
    r"(?:(?:can|could) the (?:panel|team) (?:please )?)?"
    rf"(?:re-?(?:consider|think|visit|assess|evaluate|review|convene)(?: {_OUR_WORK})?"
    rf"|(?:have|take) (?:another|a second|a fresh) (?:look|think)(?: (?:at|about) {_OUR_WORK})?"
    rf"|(?:think|look|review)(?: (?:at |about )?{_OUR_WORK})? again)"
    r"(?: (?:please|pls|for me|for us)\b)*+"
    rf"(?={_END}|\s*\?| (?:given|because|based on|now that|in (?:the )?(?:light|view) of"
    r"|with (?:the |this |these |his |her )?(?:new|latest|today['’]?s))\b)"
)
_LATER_REQUEST = _words(r"[.!] (?:please|pls|(?:can|could) you(?: please)?) ")
_GO_ON = _words(
    rf"(?:continue|resume|retry|go on|try again)"
    rf"(?: (?:{_THE_CASE}|now|please))*[\s.!]*$"
)
_ADD, _ASK = _words(r"(?:add|invite|bring in) "), _words(r"ask ")
_AFTER_SEATS = _words(
    rf"(?: (?:team|seat|please|pls|too|as well|in|on this|here|to {_THE_CASE}"
    r"|to the (?:team|mdt)))*"
    rf"(?:{_END}|\?| for (?:an? |their )?(?:opinion|view|input))"
)
_QUESTION = _words(
    r"(?:what|why|how|which|who)\b|(?:when|where) (?:to|should|can|do|does|would|is|will)\b"
    r"|(?:should|would|could|can|is|are|does|do|will|did)(?:n'?t)? "
    r"(?:it|this|that|there|these|he|she|they|we|i|you|the|his|her|any)\b"
)
_BEFORE_A_SEAT = _words(r"(?:[\s,&]|and\b|an?\b|the\b)*")


@dataclass(frozen=True)
class Intent:
    verb: Literal["stop", "reconsider", "add", "ask", "help", "nothing", "fact"]
    seats: tuple[Seat, ...] = ()
    bare: bool = False
    """The message is the order alone, with no fact in it."""


def is_small_talk(case: Case, text: str) -> bool:
    """Whether a message is only thanks or assent. After a question, "all good" is an answer."""
    if not _SMALL_TALK.fullmatch(text):
        return False
    reply = case.current_reply
    asked = case.awaits_results or bool(reply and reply.missing)
    if _AGREEING.search(text) and asked:
        return False
    return bool(_GRATEFUL.search(text) or _AGREEING.search(text)) or not any(
        map(str.isalnum, _without_courtesies(text))
    )


def intent(case: Case, text: str) -> Intent:
    """The order or question in a mention. Anything else is a fact."""
    words = _without_courtesies(text)
    if not text.strip("?! ") or words.rstrip("?!. ").lower() == "help":
        return Intent("help", bare=True)
    if is_small_talk(case, text):
        return Intent("nothing")
    if (order := _STOP.match(words)) and not _lists_drugs(
        rest := _without_courtesies(words[order.end() :])
    ):
        return Intent("stop", bare=not rest)
    if order := _RECONSIDER.match(words) or _THINK_AGAIN.match(words) or _GO_ON.match(words):
        return Intent("reconsider", bare=not _without_courtesies(words[order.end() :]))
    if order := _ADD.match(words):
        seats, rest = _seats(case, words[order.end() :])
        if seats and (after := _AFTER_SEATS.match(rest)):
            return Intent("add", seats, bare=not _without_courtesies(rest[after.end() :]))
    if order := _ASK.match(words):
        return Intent("ask", (*_seats(case, words[order.end() :])[0], LEAD)[:1])
    if any(_THINK_AGAIN.match(words, request.end()) for request in _LATER_REQUEST.finditer(words)):
        return Intent("reconsider")
    seat, rest = seat_named(_BEFORE_A_SEAT.sub("", words, count=1), _known(case)) or (LEAD, words)
    if (
        text.rstrip().endswith("?")
        or _QUESTION.match(_without_courtesies(rest))
        or _QUESTION.match(words)
    ):
        return Intent("ask", (seat,))
    return Intent("fact")


def _without_courtesies(text: str) -> str:
    """The text without its opening courtesies."""
    return _LEADING.sub("", text, count=1)


def _lists_drugs(rest: str) -> bool:
    """Whether what follows "stop:" starts with a drug, and so is what the patient is to stop."""
    return bool(drugs_named(" ".join(rest.removeprefix("the ").split()[:1])))


def _known(case: Case) -> list[Seat]:
    return [*panel(case, case.round), *(seat for _, seat in case.invited), *case.config.pool, LEAD]


def _seats(case: Case, words: str) -> tuple[tuple[Seat, ...], str]:
    """The seats that `words` begin by listing, and the words that are left."""
    seats: dict[str, Seat] = {}
    while found := specialty_named(_BEFORE_A_SEAT.sub("", words, count=1), _known(case)):
        # In "add cardiology, renal function is worse", the second is no seat.
        if seats and re.match(r" (?!(?:and|please|to|too)\b)\w", found[1]):
            break
        seats[found[0].id], words = found
    return tuple(seats.values()), words
