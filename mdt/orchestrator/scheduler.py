"""Everything that is due on a case, whatever its protocol."""

from collections.abc import Callable

from mdt.case.state import Case
from mdt.case.values import ProtocolName
from mdt.orchestrator.protocols import report, rounds, workup
from mdt.orchestrator.services import Next
from mdt.orchestrator.steps.closing import catch_up
from mdt.orchestrator.steps.learning import reflection
from mdt.orchestrator.steps.questions import answers
from mdt.orchestrator.steps.rechecking import rechecks
from mdt.orchestrator.steps.records import preparation, readings

PROTOCOLS: dict[ProtocolName, Callable[[Case], Next]] = {
    "mdt": rounds.next_steps,
    "report": report.next_steps,
    "workup": workup.next_steps,
}


def next_steps(case: Case) -> Next:
    beside = *readings(case, case.revision), *answers(case), *reflection(case)
    return [*rechecks(case), *_discussion(case), *beside]


def _discussion(case: Case) -> Next:
    if case.current_reply or case.halt:
        return []
    if case.round.void:
        return catch_up(case)
    return preparation(case, case.round.revision) or PROTOCOLS[case.config.protocol](case)
