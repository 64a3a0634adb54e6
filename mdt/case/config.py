"""How a case is run. Terms are fixed when it opens, so new settings never rewrite old cases."""

from typing import Literal

from mdt.case.values import Place, ProtocolName, Seat, Value, Variant

Part = Literal[
    "lead", "window", "question-analyses", "option-analyses", "vote",
    "most-relevant", "least-relevant", "patience",
]  # fmt: skip
"""What an experiment can leave out of a protocol. `patience` is a workup's wait."""


class CaseConfig(Value):
    protocol: ProtocolName = "mdt"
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
    lessons_of: Place | None = None
    """The channel whose lessons the case recalls and adds to, if not its own."""
    panel_size: int | None = None
    without: frozenset[Part] = frozenset()
