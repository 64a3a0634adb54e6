"""The gatekeeper and the judge of a workup, as in SDBench (arXiv 2506.22405).

The gatekeeper stands in for the clinician. It invents results, so it is for benchmarks only.
"""

import asyncio
import re
from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field

from mdt.case.events import Chose
from mdt.case.outputs import Abstention
from mdt.case.values import Value
from mdt.evaluation.datasets.hidden_file import HiddenFile
from mdt.evaluation.harness.bench import render
from mdt.llm.call import Call, Model

TOO_VAGUE = "Not answered. Ask for one specific finding or test."
NOT_AVAILABLE = "Not available."
LONGEST_FINDING = 1500
CORRECT_FROM = 4
PASSED_A_DECOY = Abstention(
    cause="refused", reason="it also passed a diagnosis that is plainly wrong"
)


class Disclosure(Value):
    request: Literal["specific", "vague"]
    finding: str


@dataclass
class Gatekeeper:
    """Answers each request by one call, which sees only the part of the file that bears on it."""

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


class Judgement(Value):
    reasons: str
    score: int = Field(ge=1, le=5)


async def judge(file: HiddenFile, diagnosis: str, model: Model) -> int | Abstention:
    """Scores a diagnosis from 1 to 5. A pass stands only if the judge also fails a decoy."""
    score = await _score(file, diagnosis, model)
    if isinstance(score, Abstention) or score < CORRECT_FROM:
        return score
    decoy = "Head lice" if "fracture" in file.diagnosis.casefold() else "Fracture of a little toe"
    control = await _score(file, decoy, model)
    if isinstance(control, Abstention):
        return control
    return score if control < CORRECT_FROM else PASSED_A_DECOY


async def _score(file: HiddenFile, diagnosis: str, model: Model) -> int | Abstention:
    prompt = render("judge", file=file, diagnosis=diagnosis)
    said = (await model.ask(Call("judge", render("examiner"), prompt, Judgement))).result
    return said if isinstance(said, Abstention) else said.score
