"""How a case is run. This is fixed when it opens, so new settings never rewrite old cases."""

from typing import Literal

from mdt.case.values import Place, Seat, Value, Variant

Part = Literal[
    "lead", "window", "question-analyses", "option-analyses", "vote",
    "most-relevant", "least-relevant", "patience", "reader", "other-fields", "calculators",
]  # fmt: skip
"""What an experiment can leave out of a protocol. `patience` is a workup's wait, and
`other-fields` is triage's right to name a field that the pool lacks."""


class CaseConfig(Value):
    version: int = 1
    """Cases of version 1 were opened by 0.1.0. They have no second reader, and their threads keep
    the banners and buttons that they were posted with."""
    protocol: str = "mdt"
    timezone: str = "UTC"
    pool: tuple[Seat, ...]
    rounds: int = 3
    vote_wait: float = 0
    """Seconds that each round waits for clinicians' votes."""
    room: int
    """Characters of a prompt that records may fill before they are condensed."""
    tools: tuple[str, ...] = ()
    """The sources of evidence that the site has turned on, calculators apart."""
    variant: Variant = "no-budget"
    budget: float | None = None
    visit_price: float = 300
    currency: str = "USD"
    show_prices: bool = True
    lessons_of: Place | None = None
    """The channel whose lessons the case recalls and adds to, if not its own."""
    filing: bool = False
    """Its signed record is filed in the record system, if it has a patient there."""
    panel_size: int | None = None
    without: frozenset[Part] = frozenset()
