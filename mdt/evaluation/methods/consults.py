"""Advice on open questions: the panel beside one call, each reply marked by a blind judge."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

from pydantic import Field

from mdt.bot.cards.reply import released_card
from mdt.bot.handlers.messages import Message, on_message
from mdt.bot.handlers.opening import open_case
from mdt.bot.handlers.referral import Referral
from mdt.case.outputs import Abstention
from mdt.case.state import Case
from mdt.case.values import Problem, Value
from mdt.evaluation.datasets.consults import MAX_OPTIONS, Consult, Option
from mdt.evaluation.datasets.rows import Item
from mdt.evaluation.harness.bench import EXAMINER, Bench, render
from mdt.evaluation.harness.journal import Meter
from mdt.evaluation.harness.outcomes import Mark, Outcome, Trial
from mdt.evaluation.harness.run import Run
from mdt.evaluation.methods.panels import concluded
from mdt.evaluation.scoring.advice import Advised, MarkedOption
from mdt.llm.call import Call
from mdt.orchestrator.advance import advance
from mdt.orchestrator.intake import Masker

Method = Literal["panel", "one call"]
METHODS: tuple[Method, ...] = ("panel", "one call")


class Request(Item):
    """What a method is given, which is never the rubric."""

    method: Method
    referral: Referral
    follow_ups: tuple[str, ...]


class Submission(Item):
    """What the judge is given, which is never a rating or the method."""

    referral: Referral
    follow_ups: tuple[str, ...]
    replies: tuple[str, ...]
    options: tuple[str, ...]


class Advice(Value):
    advice: str = Field(min_length=1)


class Matches(Value):
    matches: list[Mark] = Field(max_length=MAX_OPTIONS)


async def run_consults(run: Run, consults: Sequence[Consult]) -> list[Advised]:
    """Returns each method's marked advice on each case. All are asked together, then all judged."""
    asked = [(consult, method) for consult in consults for method in METHODS]
    requests = [
        Request(id=c.id, method=method, referral=c.referral, follow_ups=c.follow_ups)
        for c, method in asked
    ]
    no_lessons = partial(run.bench.set_lessons, ())
    trials = await run.each("advice", requests, partial(_advise, run.bench), "advice", no_lessons)

    rubrics = {consult.id: _shuffled(consult, run.seed) for consult in consults}
    submissions = {
        place: Submission(
            id=request.id,
            referral=request.referral,
            follow_ups=request.follow_ups,
            replies=trial.replies,
            options=tuple(option.text for option in rubrics[request.id]),
        )
        for place, (request, trial) in enumerate(zip(requests, trials, strict=True))
        if not trial.failure
    }
    order = random.Random(run.seed).sample(list(submissions), len(submissions))
    judged = await run.each(
        "judging", [submissions[place] for place in order], partial(_judge, run.bench), "judging"
    )
    verdicts = dict(zip(order, judged, strict=True))
    return [
        _advised(run, request, trials[place], rubrics[request.id], verdicts.get(place, Trial()))
        for place, request in enumerate(requests)
    ]


def _shuffled(consult: Consult, seed: int) -> list[Option]:
    """The rubric in an order that says nothing of the ratings, and is the same for each method."""
    options = sorted(consult.rubric, key=lambda option: option.text)
    return random.Random(f"{seed} {consult.case}").sample(options, len(options))


async def _advise(bench: Bench, request: Request, meter: Meter) -> Outcome:
    try:
        request.referral.check()
        return await (_by_panel if request.method == "panel" else _alone)(bench, request, meter)
    except Problem as problem:
        raise Problem(f"Case {request.id!r}: {problem}") from None


async def _by_panel(bench: Bench, request: Request, meter: Meter) -> Outcome:
    """Runs the bot's default consultation. Each follow-up is posted and then reconsidered."""
    bot, services = bench.app.bot, bench.services(meter)
    config = bench.app.choices.case_config(EXAMINER.place, "mdt")
    case = await open_case(bot, EXAMINER, request.referral, config)
    replies = []
    for number, follow_up in enumerate([None, *request.follow_ups]):
        if follow_up:
            await on_message(bot, EXAMINER, case.id, Message(f"fact {number}", follow_up))
            order = Message(f"order {number}", "reconsider", mention=True)
            await on_message(bot, EXAMINER, case.id, order)
        case = await advance(services, case.id)
        if not case.current_reply:
            break
        replies.append(_as_read(case))
    return concluded(case).model_copy(update={"replies": tuple(replies)})


def _as_read(case: Case) -> str:
    """The text of the reply's card, without its byline, banners and footer."""
    card = released_card(case, case.released[case.round.topic])
    return str(replace(card, byline="", banners=(), footer=""))


async def _alone(bench: Bench, request: Request, meter: Meter) -> Outcome:
    """Asks one consultant, who sees their own earlier replies when a follow-up comes."""
    rules = render("consultant", hospital=bench.app.services.hospital)
    messages, replies = _masked(bench, request.referral, request.follow_ups), list[str]()
    for turn in range(len(messages)):
        prompt = render("advice", messages=messages[: turn + 1], replies=replies)
        said = (await meter.ask(Call("default", rules, prompt, Advice))).result
        if isinstance(said, Abstention):
            return Outcome(failure=said.reason, replies=tuple(replies))
        replies.append(said.advice)
    return Outcome(replies=tuple(replies))


async def _judge(bench: Bench, submission: Submission, meter: Meter) -> Outcome:
    messages = _masked(bench, submission.referral, submission.follow_ups)
    prompt = render(
        "matches", messages=messages, replies=submission.replies, options=submission.options
    )
    numbers = [str(number) for number in range(1, len(submission.options) + 1)]
    call = Call("judge", render("examiner"), prompt, Matches, {"option": numbers})
    said = (await meter.ask(call)).result
    if isinstance(said, Abstention):
        return Outcome(failure=said.reason)
    return Outcome(marks=tuple(said.matches))


def _masked(bench: Bench, referral: Referral, follow_ups: Sequence[str]) -> list[str]:
    """The doctor's messages, de-identified as they are for the panel."""
    case = bench.read(referral)
    opened, masker = case.opened, Masker.of(case)
    options = (f"{letter}. {option.clean}" for letter, option in opened.options.items())
    first = "\n".join([opened.background.clean, opened.question.clean, *options]).strip()
    return [first, *(masker.write(text).clean for text in follow_ups)]


def _advised(
    run: Run, request: Request, trial: Trial, rubric: Sequence[Option], verdict: Trial
) -> Advised:
    # If the judge lists an option twice, the fuller match stands.
    marks = {m.option: m for m in sorted(verdict.marks, key=lambda mark: mark.match == "full")}
    options = [
        MarkedOption(**dict(option), match=mark.match, quote=mark.quote)
        if (mark := marks.get(str(number)))
        else MarkedOption(**dict(option))
        for number, option in enumerate(rubric, 1)
    ]
    return Advised(
        id=request.id,
        method=request.method,
        model=run.bench.name,
        case=trial.case,
        replies=trial.replies,
        options=sorted(options, key=lambda option: -option.score),
        failure=trial.failure,
        judge_failure=verdict.failure,
        unfinished=trial.unfinished or verdict.unfinished,
        rounds=trial.rounds,
        use=trial.use,
    )
