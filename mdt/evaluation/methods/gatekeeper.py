"""The gatekeeper stands in for the clinician. It invents results, so it is for benchmarks only."""

import asyncio
import re
from dataclasses import dataclass, field
from typing import Literal

from mdt.case.events import Chose
from mdt.case.outputs import Abstention
from mdt.case.values import Value
from mdt.evaluation.datasets.hidden_file import HiddenFile
from mdt.evaluation.harness.bench import render
from mdt.llm.call import Call, Model

TOO_VAGUE = "Not answered. Ask for one specific finding or test."
NOT_AVAILABLE = "Not available."
LONGEST_FINDING = 1500


class Disclosure(Value):
    request: Literal["specific", "vague"]
    finding: str


@dataclass
class Gatekeeper:
    """One call for each thing asked, with only the part of the file that could answer it."""

    file: HiddenFile
    model: Model
    released: list[str] = field(default_factory=list)

    async def reply(self, action: Chose) -> str:
        requests = [(question, False) for question in action.questions]
        requests += [(test.name, True) for test in action.tests]
        findings = await asyncio.gather(*(self._answer(*request) for request in requests))
        lines = [f"{asked}: {found}" for (asked, _), found in zip(requests, findings, strict=True)]
        self.released += lines
        return "\n".join(lines)

    async def _answer(self, request: str, is_test: bool) -> str:
        shown = {"request": request, "is_test": is_test, "released": self.released}
        prompt = render("gatekeeper", file=self.file, **shown)
        call = Call("gatekeeper", render("examiner"), prompt, Disclosure)
        said = (await self.model.ask(call)).result
        if isinstance(said, Abstention):
            return NOT_AVAILABLE
        if said.request == "vague":  # In our own words, since a refusal can give the game away.
            return TOO_VAGUE
        return self._without_diagnosis(said.finding, is_test)[:LONGEST_FINDING] or NOT_AVAILABLE

    def _without_diagnosis(self, finding: str, is_test: bool) -> str:
        """Drops each sentence that names it, unless the file itself does so in that section."""
        names = filter(
            None, (re.findall(r"\w+", n) for n in re.split(r"[()]", self.file.diagnosis))
        )
        spelt = (r"(?:['’]?s)?\W+".join(w for w in words if w != "s") for words in names)
        named = re.compile(rf"\b(?:{'|'.join(spelt)})(?:['’]?s)?\b", re.IGNORECASE)
        if named.search(self.file.tests if is_test else self.file.bedside):
            return finding
        marked = named.sub("\0", finding)
        return " ".join(s for s in re.split(r"(?<=[.!?])\s+|\n", marked) if "\0" not in s).strip()
