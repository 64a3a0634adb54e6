"""The judge scores a workup's diagnosis from 1 to 5, as in SDBench (arXiv 2506.22405)."""

from pydantic import Field

from mdt.case.outputs import Abstention
from mdt.case.values import Value
from mdt.evaluation.datasets.hidden_file import HiddenFile
from mdt.evaluation.harness.bench import render
from mdt.llm.call import Call, Model

CORRECT_FROM = 4
GULLIBLE = Abstention(cause="refused", reason="it also passed a diagnosis that is plainly wrong")


class Judgement(Value):
    reasons: str
    score: int = Field(ge=1, le=5)


async def judge(file: HiddenFile, diagnosis: str, model: Model) -> int | Abstention:
    """A weak model passes anything, so a pass stands only if it fails a decoy."""
    score = await _score(file, diagnosis, model)
    if isinstance(score, Abstention) or score < CORRECT_FROM:
        return score
    decoy = "Head lice" if "fracture" in file.diagnosis.casefold() else "Fracture of a little toe"
    control = await _score(file, decoy, model)
    if isinstance(control, Abstention):
        return control
    return score if control < CORRECT_FROM else GULLIBLE


async def _score(file: HiddenFile, diagnosis: str, model: Model) -> int | Abstention:
    prompt = render("judge", file=file, diagnosis=diagnosis)
    said = (await model.ask(Call("judge", render("examiner"), prompt, Judgement))).result
    return said if isinstance(said, Abstention) else said.score
