"""What goes wrong with the store. No message here quotes a case."""

from mdt.case.values import Problem


class CaseNotFound(Problem):
    """There is no such case, or it has been erased."""


class StoreUnavailable(Exception):
    """The store cannot be read or written now: its disk is full, or its server is down.

    It is not a Problem, since an input that meets it must not be acknowledged as refused.
    """


class CaseDamaged(StoreUnavailable):
    """One case's events are missing or cannot be read. Other cases are not affected."""

    def __init__(self, case_id: int) -> None:
        super().__init__(
            f"Case {case_id} is damaged in the store, and cannot be read. Restore a backup, or "
            f"erase it with: mdt cases erase {case_id}"
        )
