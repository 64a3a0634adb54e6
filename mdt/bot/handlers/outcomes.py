"""Marking how a reply turned out, by reaction, button or command."""

from typing import Literal

from mdt.bot.card import Field, Form, Mistake
from mdt.bot.cards import reply_round
from mdt.bot.cards.outcome import BASES
from mdt.bot.handlers.context import BotContext, Caller, Press, Response
from mdt.bot.handlers.deciding import reply_in_force
from mdt.case import events as e
from mdt.case.state import Case
from mdt.case.values import Place, Problem, UserText
from mdt.orchestrator.intake import Masker

VERDICTS: dict[Literal["incorrect", "partly", "unknown"], str] = {
    "incorrect": "Wrong",
    "partly": "Partly right",
    "unknown": "Not known yet",
}


async def marked_reply(bot: BotContext, place: Place, ref: str) -> tuple[int, int] | None:
    """The case and round of the final reply that this message is, if it is one."""
    found = await bot.outbox.sent.find(place, ref)
    round = reply_round(found[1]) if found else None
    return (found[0], round) if found and round else None


async def react(
    bot: BotContext,
    caller: Caller,
    reply: tuple[int, int],
    emoji: str,
    correct: bool,
    added: bool,
    key: str,
) -> None:
    """Records a reaction to a reply, or its removal. `emoji` is the platform's name for it."""
    case_id, round = reply

    def decide(case: Case) -> list[e.Event]:
        mine = case.outcomes.get(caller.person.id)
        judged = case.released[case.rounds[round - 1].topic].reply
        same = mine and mine.reply == round and (mine.verdict == "correct") == correct
        if not added:
            taken_back = same or (mine and mine.reply == round and judged.answer is None)
            return [e.OutcomeWithdrawn(by=caller.person, reply=round)] if taken_back else []
        if mine and mine.reply == round and mine.answer and not same:
            raise Problem("You have given the right answer. To take it back, press Retract.")
        return [] if same else [_mark(case, caller, round, correct)]

    await bot.change(Press(caller, str(case_id), key=key), decide)


def _mark(
    case: Case, caller: Caller, round: int, correct: bool, basis: UserText | None = None
) -> e.Event:
    """A reply with no answer can be neither right nor wrong, so the right answer is asked for."""
    if reply_in_force(case, round).answer is None:
        return e.OutcomeRecorded(by=caller.person, reply=round, verdict="unknown")
    verdict: Literal["correct", "incorrect"] = "correct" if correct else "incorrect"
    return e.OutcomeRecorded(by=caller.person, reply=round, verdict=verdict, basis=basis)


async def correct(bot: BotContext, press: Press, basis: str = "") -> Response:
    """With a `basis`, which says what confirmed the answer, the mark makes a lesson."""

    def decide(case: Case) -> list[e.Event]:
        mine = case.outcomes.get(press.caller.person.id)
        if mine and (mine.reply, mine.verdict) == (press.number(1), "correct") and mine.basis:
            return []
        masker = Masker(case.placeholders)
        confirmed = masker.write(BASES.get(basis, basis)) if basis else None
        return [_mark(case, press.caller, press.number(1), True, confirmed), *masker.events()]

    await bot.change(press, decide)
    return None


async def incorrect(bot: BotContext, press: Press) -> Response:
    if press.values is None:
        case = await bot.case(press)
        reply_in_force(case, press.number(1))
        hint = "An option's letter, or your own words." if case.opened.options else ""
        choices = {str(name): words for name, words in VERDICTS.items()}
        fields = (
            Field("verdict", "The panel was", "choice", initial="incorrect", choices=choices),
            Field("answer", "The right answer", optional=True, hint=hint),
            Field("why", "Why", "text", optional=True),
        )
        intro = "Judge the panel's own answer, not a clinician's amendment."
        return Form("Outcome", "incorrect", press.value, fields, "Save", intro)

    def decide(case: Case) -> list[e.Event]:
        reply = reply_in_force(case, press.number(1))
        verdict = next((v for v in VERDICTS if v == press.typed("verdict")), "incorrect")
        answer, why = _as_option(case, press.typed("answer")), press.typed("why")
        if not answer and verdict != "unknown":
            raise Mistake("answer", "Give the right answer, or choose Not known yet.")
        if verdict == "incorrect" and answer.casefold() == (reply.answer or "").casefold():
            raise Mistake("answer", "That is the panel's own answer. Mark it correct instead.")
        masker = Masker(case.placeholders)
        mark = e.OutcomeRecorded(
            by=press.caller.person,
            reply=reply.round,
            verdict=verdict,
            answer=masker.write(answer) if answer else None,
            basis=masker.write(why) if why else None,
        )
        return [mark, *masker.events()]

    await bot.change(press, decide)
    return None


def _as_option(case: Case, answer: str) -> str:
    """An option's letter, however it was named; other answers as they are."""
    for letter, option in case.opened.options.items():
        names = letter, option.raw, f"{letter}. {option.raw}", f"{letter}) {option.raw}"
        if answer.casefold().strip("(). ") in (name.casefold().strip("(). ") for name in names):
            return letter
    return answer


async def retract(bot: BotContext, press: Press) -> Response:
    by = press.caller.person
    await bot.change(press, lambda case: [e.Retracted(by=by)] if case.outcomes else [])
    return None
