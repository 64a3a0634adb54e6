"""Filing a signed record in the record system."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from mdt.case import events as e
from mdt.case.state import Case
from mdt.case.values import Problem
from mdt.orchestrator.services import Next, Services


def filing(case: Case) -> Next:
    """Files one signature at a time, in order, since a later one replaces an earlier."""
    return [File(signature) for signature, filed in case.filings.items() if not filed][:1]


@dataclass(frozen=True)
class File:
    signature: int

    @property
    def key(self) -> Hashable:
        return self

    async def run(self, services: Services, case: Case) -> Sequence[e.Event]:
        try:
            await services.record_system.file(case, self.signature)
        except Problem as problem:
            return [e.Filed(signature=self.signature, problem=str(problem))]
        return [e.Filed(signature=self.signature)]
