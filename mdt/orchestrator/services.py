"""What the team works with, and the shape of a step."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from mdt.case.events import Event, Upload
from mdt.case.lesson import Lesson
from mdt.case.outputs import Request
from mdt.case.state import Case
from mdt.case.values import Deidentified, Place, Source
from mdt.chart.model import Chart
from mdt.ehr.fetch import Fetch
from mdt.evidence.prices import PriceList
from mdt.llm.call import Model
from mdt.orchestrator.limits import Limits
from mdt.safety.rules import Rules
from mdt.settings.tables import Hospital
from mdt.store.log import Log


class Memory(Protocol):
    async def recall(
        self, question: Deidentified, place: Place, summary: Deidentified
    ) -> Sequence[Lesson]:
        """The lessons nearest to the case's text and summary that may serve this channel."""

    async def lessons(self, ids: Sequence[str]) -> Sequence[Lesson]:
        """Those of the lessons that still stand."""


class Library(Protocol):
    async def consult(
        self, request: Request, chart: Chart, placeholders: Mapping[str, str]
    ) -> Sequence[Source]:
        """Raises Problem when the source is down or an input is missing."""


class Files(Protocol):
    async def download(self, place: Place, upload: Upload) -> bytes:
        """Raises Problem when the file cannot be had."""


class RecordSystem(Protocol):
    """Each raises Problem when the record system is down, refuses, or is turned off."""

    async def fetch(self, case: Case) -> Fetch:
        """The record of the case's patient."""

    async def file(self, case: Case, signature: int) -> None:
        """Files the record as it was signed at this position, unless it is there already."""


@dataclass(frozen=True)
class Services:
    log: Log
    model: Model
    rules: Rules
    memory: Memory
    library: Library
    files: Files
    record_system: RecordSystem
    prices: PriceList
    limits: Limits
    hospital: Hospital
    sees_images: bool = False


class Step(Protocol):
    """Work that takes time. Its result counts only if a step with its key is still due."""

    @property
    def key(self) -> Hashable: ...

    async def run(self, services: Services, case: Case) -> Sequence[Event]: ...


class Note(ABC):
    """Something that takes no time, and is recorded at once."""

    @abstractmethod
    def event(self) -> Event: ...


Next = Sequence[Step | Note]
"""Steps returned together run together."""
