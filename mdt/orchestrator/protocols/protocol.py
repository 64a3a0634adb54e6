"""What the rest of the product needs to know of a protocol."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from mdt.case.reply import Position
from mdt.case.state import Case, Round
from mdt.case.values import Seat
from mdt.orchestrator.services import Next
from mdt.settings.tables import ChannelSettings


@dataclass(frozen=True)
class Protocol:
    label: str
    """Its name on the status card."""
    description: str
    """Its line in the form."""
    panel: Callable[[Case, Round], dict[Seat, str]]
    next_steps: Callable[[Case], Next]
    """What the team can do now. It ends in `gate(case, draft)`."""
    round_limit: Callable[[ChannelSettings], int] = lambda channel: channel.rounds
    variants: Mapping[str, str] = field(default_factory=dict)
    unit: str = "round"
    on_offer: Callable[[Case, Round], Sequence[Position]] = lambda case, round: ()
    """What a clinician can vote for after a round, the leading position first."""
    activity: Callable[[Case], str] = lambda case: ""
    """How far the round has come, for the status card."""
    no_answer: str = "No consensus"
    """The label of a reply that gives no one answer."""
    fixed_panel: bool = False
    """Clinicians cannot add a seat."""
    has_costs: bool = False
