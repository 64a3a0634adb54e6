"""What a panel has to beat: one model, asked in the usual ways."""

import asyncio
import random
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from mdt import prompts
from mdt.case.outputs import Abstention, Answer, Opinion, Request
from mdt.case.state import Case
from mdt.case.values import Problem
from mdt.case.voting import Tally, count
from mdt.chart.build import chart_of
from mdt.evaluation.datasets.questions import Question
from mdt.evaluation.harness.bench import PROMPTS, Bench, render
from mdt.evaluation.harness.outcomes import Outcome
from mdt.evidence.tools import offer
from mdt.llm.call import Call, Model
from mdt.orchestrator.case_block import case_block
from mdt.prompts import CaseBlock

BASELINES = ("single", "few-shot", "cot", "few-shot-cot", "react", "self-consistency", "medprompt")
SAMPLES = 5
MAX_ACTIONS = 4
REFERENCE = "reference"


@dataclass(frozen=True)
class Example:
    case: CaseBlock
    answer: str
    reasons: str


def example(bench: Bench, question: Question, reasons: str = "") -> Example:
    return Example(case_block(bench.read(question.referral), 0), question.answer, reasons)


def bundled_examples(bench: Bench) -> list[Example]:
    written = tomllib.loads((PROMPTS / "examples.toml").read_text("utf-8"))
    return [example(bench, Question(id=id, **x), x["reasons"]) for id, x in written.items()]


async def explain(bench: Bench, question: Question, model: Model) -> Outcome:
    """Has the model write the reasoning for a worked example, since training files hold none."""
    prompt = render("explanation", **vars(example(bench, question)))
    said = (await model.ask(Call("default", prompts.rules(), prompt, Answer))).result
    return Outcome(reasons=said.answer) if isinstance(said, Answer) else _outcome(said)


def most_votes(votes: Tally, seed: int, question: str) -> str | None:
    """The answer with most votes. A seeded draw breaks a tie, as it never does for a clinician."""
    most = max(map(len, votes.positions.values()), default=0)
    leaders = sorted(answer for answer, held in votes.positions.items() if len(held) == most)
    return random.Random(f"{seed} {question}").choice(leaders) if leaders else None


@dataclass(frozen=True)
class Baseline:
    bench: Bench
    method: str
    seed: int
    examples: Sequence[Example] = ()
    nearest: Mapping[str, Sequence[Example]] = field(default_factory=dict)
    """Medprompt's examples for each question, by its id."""

    async def __call__(self, question: Question, model: Model) -> Outcome:
        if self.method == "medprompt":
            return await self._medprompt(question, model)
        case = self.bench.read(question.referral)
        if self.method == "react":
            return await self._react(case, model)
        if self.method != "self-consistency":
            return _outcome(await self._ask(case, model))
        said = await asyncio.gather(*(self._ask(case, model) for _ in range(SAMPLES)))
        return self._voted(question, said)

    async def _medprompt(self, question: Question, model: Model) -> Outcome:
        """Votes over five orders of the options, each after its examples (arXiv 2311.16452)."""
        shown = replace(self, examples=self.nearest.get(question.id, self.examples))
        letters, draw = list(question.options), random.Random(f"{self.seed} {question.wording}")

        async def ask(order: Sequence[str]) -> Opinion | Abstention:
            was = dict(zip(letters, order, strict=True))
            options = {letter: question.options[was[letter]] for letter in letters}
            case = self.bench.read(question.model_copy(update={"options": options}).referral)
            if isinstance(said := await shown._ask(case, model), Abstention):
                return said
            return said.model_copy(update={"answer": was[said.answer]})

        orders = [draw.sample(letters, len(letters)) for _ in range(SAMPLES)]
        return self._voted(question, await asyncio.gather(*map(ask, orders)))

    def _voted(self, question: Question, said: Sequence[Opinion | Abstention]) -> Outcome:
        opinions = {str(n): one for n, one in enumerate(said) if isinstance(one, Opinion)}
        votes = count({n: opinion.answer for n, opinion in opinions.items()}, SAMPLES)
        if not (votes.quorate and (answer := most_votes(votes, self.seed, question.wording))):
            return _outcome(next(one for one in said if isinstance(one, Abstention)))
        return Outcome(
            answer=answer,
            reasons=opinions[votes.positions[answer][0]].reasons,
            agreement="at once" if votes.consensus == "agreed" else "split",
        )

    async def _react(self, case: Case, model: Model) -> Outcome:
        """Thought, action, observation, until the model needs nothing more (arXiv 2210.03629)."""
        told = [case.opened.background.clean, case.opened.question.clean]
        tools = offer(told, ()) | {REFERENCE: "one question of general medical fact"}
        steps: list[tuple[str, Request, str]] = []
        while True:
            said = await self._ask(case, model, tools if len(steps) < MAX_ACTIONS else {}, steps)
            if isinstance(said, Abstention) or not said.requests:
                return _outcome(said)
            action = said.requests[0]
            steps.append((said.reasons, action, await self._observe(case, model, action)))

    async def _observe(self, case: Case, model: Model, action: Request) -> str:
        if action.tool == REFERENCE:
            prompt = render("reference", query=action.query)
            said = (await model.ask(Call("default", prompts.rules(), prompt, Answer))).result
            return said.answer if isinstance(said, Answer) else "Nothing was found."
        try:
            sources = await self.bench.app.services.library.consult(
                action, chart_of(case), case.placeholders
            )
        except Problem as problem:
            return str(problem)
        return " ".join(source.text for source in sources)

    async def _ask(
        self, case: Case, model: Model, tools: dict[str, str] | None = None, steps: object = ()
    ) -> Opinion | Abstention:
        reasoned = self.method not in ("single", "few-shot")
        shown = {"examples": self.examples, "reasoned": reasoned, "tools": tools, "steps": steps}
        fields = {"answer": True, "confidence": True, "reasons": reasoned, "requests": tools}
        call = Call(
            "default",
            prompts.rules(self.bench.app.services.hospital),
            render("alone", case=case_block(case, 0), **shown),
            Opinion,
            choices={"answer": list(case.opened.options), "tool": list(tools or ())},
            omit=frozenset(name for name in Opinion.model_fields if not fields.get(name)),
            varied=self.method in ("self-consistency", "medprompt"),
        )
        return (await model.ask(call)).result


def _outcome(said: Opinion | Abstention) -> Outcome:
    if isinstance(said, Abstention):
        return Outcome(failure=said.reason)
    return Outcome(answer=said.answer, reasons=said.reasons)
