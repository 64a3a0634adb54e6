"""The model as one trial sees it: every call is counted, and none is paid for twice."""

import time
from collections import Counter
from typing import Any

from mdt.case.outputs import Abstention
from mdt.case.values import Usage, Value
from mdt.evaluation.harness.journal import Journal, digest
from mdt.evaluation.harness.outcomes import Outcome, Trial
from mdt.llm.call import Call, Completed, R
from mdt.llm.models import Models

EXAMINERS = ("gatekeeper", "judge")


class Receipt(Value):
    said: dict[str, Any]
    abstained: bool
    model: str
    use: Usage
    took: float
    ended: float
    """Seconds into the trial that paid for it."""


class Meter:
    """`scope` names the question and not the arm, so arms share the calls they have in common."""

    def __init__(self, models: Models, journal: Journal, scope: str) -> None:
        self._models, self._journal, self._scope = models, journal, scope
        self._asked: Counter[str] = Counter()
        self._use: dict[str, Usage] = {}
        self._clock = 0.0
        self._doubtful = False
        self.outage: Abstention | None = None
        self.paid = Usage()

    async def start(self) -> None:
        """A call that is replayed needs no model, so one is loaded only when a call is paid for."""

    async def ask(self, call: Call[R]) -> Completed[R]:
        asked = digest(
            self._scope,
            *(call.role, call.rules, call.prompt, call.reply.__name__, call.varied),
            *(dict(call.choices), sorted(call.omit)),
        )
        self._asked[asked] += 1  # Samples of one prompt each get a reply of their own.
        key = digest(asked, self._asked[asked])
        if not (receipt := self._journal.get(key, Receipt)):
            if self.outage:  # What followed would rest on a gap, and be asked again anyway.
                return Completed(self.outage, "", Usage())
            receipt = await self._pay(call, key)
        if call.role not in EXAMINERS:
            self._use[receipt.model] = self._use.get(receipt.model, Usage()) + receipt.use
            # A replay is timed as the call was, but not made to wait for another arm's steps.
            self._clock = max(self._clock, min(receipt.ended, self._clock + receipt.took))
        if receipt.abstained:
            return Completed(Abstention.model_validate(receipt.said), receipt.model, receipt.use)
        return Completed(call.reply.model_validate(receipt.said), receipt.model, receipt.use)

    def trial(self, outcome: Outcome) -> Trial:
        return Trial(
            **dict(outcome) | ({"failure": self.outage.reason} if self.outage else {}),
            use=self._use,
            seconds=round(self._clock, 3),
            unfinished=bool(self.outage) or self._doubtful,
        )

    async def _pay(self, call: Call[Value], key: str) -> Receipt:
        """A fault of the model is kept like any reply. A fault of the endpoint never is."""
        await self._models.start()
        clock, began = self._clock, time.monotonic()
        done = await self._models.ask(call)
        took = time.monotonic() - began
        self.paid += done.use
        fault = done.result if isinstance(done.result, Abstention) else None
        receipt = Receipt(
            said=done.result.model_dump(),
            abstained=bool(fault),
            model=done.model,
            use=done.use,
            took=took,
            ended=clock + took,
        )
        if fault and fault.cause in ("unreachable", "rejected"):
            self.outage = fault
        elif fault and fault.cause == "malformed" and not done.use.tokens:
            self._doubtful = True  # A proxy's error page, unless the endpoint never counts tokens.
        else:
            self._journal.put(key, receipt)
        return receipt
