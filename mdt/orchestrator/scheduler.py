"""Everything that is due on a case, whatever its protocol."""

from mdt.case.state import Case
from mdt.orchestrator.protocols import protocol_of
from mdt.orchestrator.services import Next
from mdt.orchestrator.steps.briefing import briefing
from mdt.orchestrator.steps.closing import catch_up
from mdt.orchestrator.steps.filing import filing
from mdt.orchestrator.steps.learning import reflection
from mdt.orchestrator.steps.questions import answers
from mdt.orchestrator.steps.readiness import checklist
from mdt.orchestrator.steps.rechecking import rechecks, second_reading
from mdt.orchestrator.steps.records import preparation, reading


def next_steps(case: Case) -> Next:
    """What the team can do now. It depends on the log alone, and reads no clock."""
    beside = *reading(case), *second_reading(case), *checklist(case), *answers(case)
    later = *reflection(case), *filing(case), *briefing(case)
    return [*rechecks(case), *_discussion(case), *beside, *later]


def _discussion(case: Case) -> Next:
    if case.current_reply or case.halt:
        return []
    if case.round.void:
        return catch_up(case)
    return preparation(case, case.round.revision) or protocol_of(case).next_steps(case)
