"""The team's fixed roles, and finding a seat by its name."""

import re
from collections.abc import Iterable

from mdt.case.state import Case, Round
from mdt.case.values import Seat

TRIAGE = Seat(id="triage", title="Triage", icon="🧭")
READER = Seat(id="reader", title="Second reader", icon="👓")
LEAD = Seat(id="lead", title="Lead physician", icon="📋", aliases=("lead", "chair"))
REVIEWER = Seat(id="reviewer", title="Safety reviewer", icon="🛡️")
REFLECTOR = Seat(id="reflector", title="Chain-of-thought reviewer", icon="📚")
CLERK = Seat(id="clerk", title="Records clerk", icon="🗂️")

SMALLEST_PANEL, LARGEST_PANEL = 3, 5

# A field of medicine by its ending, so that a drug, a test or a treatment is never a seat.
# Only listed words may come before it, since a seat's title reaches prompts without being masked.
_SPECIALTY = re.compile(
    r"(?:(?:acute|addiction|adolescent|bariatric|breast|burns?|cardiac|cardiothoracic|clinical"
    r"|colorectal|critical|diving|emergency|endocrine|fetal|forensic|gastro|geriatric|gyna?ecological"
    r"|hand|hepatobiliary|hyperbaric|infectious|intensive|interventional|maternal|maxillofacial"
    r"|medical|metabolic|neonatal|nuclear|obstetric|occupational|oral|orthopa?edic|pa?ediatric|pain"
    r"|palliative|perinatal|plastic|radiation|rehabilitation|renal|reproductive|respiratory|sexual"
    r"|sleep|speech|spinal|sports|stroke|surgical|thoracic|transfusion|transplant|trauma|travel"
    r"|tropical|vascular|wound)[ -]){0,2}"
    r"(?:(?!(?:ser|cyt|hist|a?eti|morph|vir)ology\b)[a-z-]*"
    r"(?:olog(?:y|ists?)|iatr(?:y|ics|ists?|icians?)|pa?edics|ethics|therapists?|dentist(?:ry)?"
    r"|an(?:ae|e)sthe[a-z]+|genetic(?:s|ists?)|thoracics?|diet(?:etics|[a-z]+ians?)|surgeons?)"
    r"|(?:physio|(?<=occupational )|(?<=speech ))therapy|neurosurgery|midwifery|social work(?:er)?"
    r"|(?<=[ -])(?:surgery|medicine|care|health|diseases?|specialists?))\b",
    re.IGNORECASE,
)


def seat_named(words: str, seats: Iterable[Seat]) -> tuple[Seat, str] | None:
    """The seat whose id, title or alias the words begin with, and the words that are left."""
    lower = words[:100].lower()
    matches = [
        (seat, words[len(name) :])
        for seat in seats
        for name in (seat.id, seat.id.replace("_", " "), seat.title.lower(), *seat.aliases)
        if lower.startswith(name.lower()) and not lower[len(name) : len(name) + 1].isalnum()
    ]
    return min(matches, key=lambda match: len(match[1]), default=None)


def specialty_named(words: str, seats: Iterable[Seat]) -> tuple[Seat, str] | None:
    """As `seat_named`, but a field of medicine that is not among the seats gets a new one."""
    seats = list(seats)
    known, match = seat_named(words, seats), _SPECIALTY.match(words)
    if not match or (known and len(known[1]) <= len(words) - match.end()):
        return known
    name = re.sub(r"ologists?$", "ology", match[0].lower())
    same = seat_named(name, seats)
    new = Seat(id=re.sub(r"\W", "_", name), title=name.capitalize())
    return same[0] if same and not same[1] else new, words[match.end() :]


def with_invited(case: Case, round: Round, seats: dict[Seat, str]) -> dict[Seat, str]:
    """The seats, and those that clinicians had added when the round began."""
    added = (seat for revision, seat in case.invited if revision <= round.revision)
    return seats | {seat: "invited by a clinician" for seat in added if seat not in seats}


def ablated(case: Case, ranked: list[Seat], core: int = 0) -> list[Seat]:
    """The seats that an experiment keeps, from a list with the most relevant first."""
    if case.config.panel_size:
        ranked = ranked[: max(0, case.config.panel_size - core)]
    if "most-relevant" in case.config.without:
        return ranked[1:]
    return ranked[:-1] if "least-relevant" in case.config.without else ranked
