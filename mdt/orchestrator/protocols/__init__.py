"""The ways of consulting. To add one, write its module and list it here."""

from mdt.case.state import Case, Round
from mdt.case.values import Seat
from mdt.orchestrator.protocols import report, rounds, workup
from mdt.orchestrator.protocols.protocol import Protocol

PROTOCOLS: dict[str, Protocol] = {
    "mdt": rounds.PROTOCOL,
    "report": report.PROTOCOL,
    "workup": workup.PROTOCOL,
}


def protocol_of(case: Case) -> Protocol:
    return PROTOCOLS[case.config.protocol]


def panel(case: Case, round: Round) -> dict[Seat, str]:
    """Each seat of a round, with the reason for it."""
    return protocol_of(case).panel(case, round)


def protocol_choices() -> dict[str, str]:
    """What the form offers: each protocol and variant, as in `workup/budgeted`, with its words."""
    return {
        f"{name}/{variant}".rstrip("/"): words
        for name, protocol in PROTOCOLS.items()
        for variant, words in {"": protocol.description, **protocol.variants}.items()
    }
