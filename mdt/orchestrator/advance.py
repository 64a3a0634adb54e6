"""The one loop: fold the log, run what is due, append what comes back."""

import asyncio
from collections.abc import Hashable, Sequence
from contextvars import copy_context

from mdt.case import events as e
from mdt.case.fold import fold
from mdt.case.state import Case
from mdt.case.values import Usage
from mdt.llm.call import SENT
from mdt.orchestrator.limits import REASONS
from mdt.orchestrator.scheduler import next_steps
from mdt.orchestrator.services import Note, Services, Step
from mdt.orchestrator.steps.ask import Ask

STEPS_AT_ONCE = 32
"""For one case, so that a huge record cannot take every slot of the model."""

Results = dict[Hashable, Sequence[e.Event]]


class Running:
    """A step under way, and the requests that it has sent to a model."""

    def __init__(self, step: Step, services: Services, case: Case) -> None:
        self.sent: list[str] = []
        context = copy_context()
        context.run(SENT.set, self.sent)
        self.task = asyncio.create_task(step.run(services, case), context=context)

    def cancel(self) -> int:
        """Cancels the step, and returns how many calls were paid for in vain."""
        self.task.cancel()
        return len(self.sent)


async def advance(services: Services, case_id: int, woken: asyncio.Event | None = None) -> Case:
    """Runs the case until nothing is due. Set `woken` when something else appends to it."""
    woken = woken or asyncio.Event()
    running: dict[Hashable, Running] = {}
    wasted = 0
    try:
        while True:
            woken.clear()
            ended = {key: run.task for key, run in running.items() if run.task.done()}
            results = {key: task.result() for key, task in ended.items() if not task.exception()}
            case = await _record(services, case_id, results, wasted)
            wasted = 0
            for key in results:
                del running[key]
            for task in ended.values():
                task.result()  # A step's error is raised once what the others did is safe.
            due = {
                key: step
                for key, step in _steps(case).items()
                if not (case.held and isinstance(step, Ask))
                or (key in running and running[key].sent)
            }
            wasted = sum(running.pop(key).cancel() for key in running.keys() - due.keys())
            for key, step in due.items():
                if key not in running and len(running) < STEPS_AT_ONCE:
                    running[key] = Running(step, services, case)
            if not (running or wasted):
                await services.log.mark_advanced(case_id, len(case.log))
                return case
            if not wasted:
                await _any_of(woken, [run.task for run in running.values()])
    finally:
        if calls := wasted + sum(run.cancel() for run in running.values()):
            await services.limits.audit.note("mdt", "cut short", case_id, calls)


async def _any_of(woken: asyncio.Event, tasks: Sequence[asyncio.Task[object]]) -> None:
    wake = asyncio.create_task(woken.wait())
    try:
        await asyncio.wait([wake, *tasks], return_when=asyncio.FIRST_COMPLETED)
    finally:
        wake.cancel()


async def _record(services: Services, case_id: int, results: Results, wasted: int) -> Case:
    """Appends the results that still count, and all that follows from them, in one transaction."""
    await services.limits.refresh()

    def decide(case: Case) -> list[e.Event]:
        due = _steps(case) if results else {}
        events: list[e.Event] = [e.Discarded(use=Usage(calls=wasted))] if wasted else []
        for key, result in results.items():
            events += result if key in due else _discarded(result)
        while True:
            after = fold(case.id, case.log + events) if events else case
            steps = next_steps(after)
            if not (notes := [step.event() for step in steps if isinstance(step, Note)]):
                break
            events += notes
        cause = services.limits.cause(after) if any(isinstance(s, Ask) for s in steps) else ""
        unchanged = (cause, REASONS[cause]) == (after.hold_cause, after.held)
        return events if unchanged else [*events, e.Held(reason=REASONS[cause], cause=cause)]

    return await services.log.append(case_id, decide, background=True)


def _steps(case: Case) -> dict[Hashable, Step]:
    return {step.key: step for step in next_steps(case) if not isinstance(step, Note)}


def _discarded(result: Sequence[e.Event]) -> list[e.Event]:
    use = sum(
        (event.use for event in result if isinstance(event, e.ModelCalled | e.Discarded)), Usage()
    )
    return [e.Discarded(use=use)] if use.calls else []
