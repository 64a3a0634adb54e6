"""Running many trials at once, with progress, skipping those that the journal already holds."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)

from mdt.case.outputs import Abstention
from mdt.case.values import Problem, Usage
from mdt.evaluation.datasets.rows import T
from mdt.evaluation.harness.bench import Bench
from mdt.evaluation.harness.journal import Journal, Meter, digest
from mdt.evaluation.harness.outcomes import Outcome, Trial
from mdt.llm.embedded import is_embedded

AT_ONCE = 8
LOG_SECONDS = 30
"""Between lines of progress in a log, where a bar cannot move."""
OUTAGES_IN_A_ROW = 20
"""After so many, the endpoint is down, and the rest is left for later without waiting on it."""


@dataclass
class Run:
    bench: Bench
    journal: Journal
    console: Console
    seed: int = 0
    concurrency: int | None = None
    usual_concurrency: int = AT_ONCE
    paid: Usage = field(default_factory=Usage)
    _shown: float = field(default_factory=time.monotonic)
    _outages: list[Abstention] = field(default_factory=list)

    @property
    def gave_up(self) -> bool:
        return len(self._outages) >= OUTAGES_IN_A_ROW

    async def each(
        self,
        label: str,
        items: Sequence[T],
        attempt: Callable[[T, Meter], Awaitable[Outcome]],
        depends_on: object,
        prepare: Callable[[], Awaitable[None]] | None = None,
    ) -> list[Trial]:
        """Returns a trial for each item, from the journal or from a new attempt.

        `depends_on` is all that decides an attempt, besides the bench and the item.
        """
        if not items:
            return []
        arm = digest(self.bench.version, self.seed, depends_on)
        contents = [digest(item.model_dump(exclude={"id"})) for item in items]
        trials = {c: self.journal.get(digest(arm, c), Trial) for c in contents}
        due = {c: item for c, item in zip(contents, items, strict=True) if not trials[c]}
        if due and prepare:
            await prepare()

        async def work(queue: Iterator[str]) -> None:
            for content in queue:
                meter = self._meter(content)
                trial = trials[content] = meter.trial(await attempt(due[content], meter))
                self._note(meter)
                if not trial.unfinished:
                    self.journal.put(digest(arm, content), trial)
                bar.advance(task)
                self._log(bar)

        with self._progress() as bar:
            earlier = sum(content not in due for content in contents)
            note = f"({earlier:,} from the journal)" if earlier else ""
            task = bar.add_task(label, total=len(items), completed=len(items) - len(due), note=note)
            queue = iter(due)
            try:
                async with asyncio.TaskGroup() as workers:
                    for _ in range(min(self._at_once, len(due))):
                        workers.create_task(work(queue))
            except* Problem as problems:
                raise problems.exceptions[0] from None
        return [trial for content in contents if (trial := trials[content])]

    @property
    def _at_once(self) -> int:
        """How many trials run together. An embedded model takes one call at a time."""
        embedded = is_embedded(self.bench.app.choices.models.default.model)
        return self.concurrency or (1 if embedded else self.usual_concurrency)

    def _meter(self, content: str) -> Meter:
        scope = digest(self.bench.models_version, self.seed, content)
        meter = Meter(self.bench.app.models, self.journal, scope)
        if self.gave_up:
            meter.outage = self._outages[-1]
        return meter

    def _note(self, meter: Meter) -> None:
        self.paid += meter.paid
        if meter.outage:
            self._outages.append(meter.outage)
        elif meter.paid.calls:
            self._outages.clear()

    def _log(self, bar: Progress) -> None:
        overdue = time.monotonic() > self._shown + LOG_SECONDS
        if overdue and not (self.console.is_terminal or bar.finished):
            self.console.print(bar)
            self._shown = time.monotonic()

    def _progress(self) -> Progress:
        return Progress(
            TextColumn("{task.description:<28}", markup=False),
            BarColumn(24),
            MofNCompleteColumn(),
            TimeRemainingColumn(elapsed_when_finished=True),
            TextColumn("{task.fields[note]}", markup=False),
            console=self.console,
        )
