"""Marking how a reply turned out, by reaction, button or command."""

from contextlib import suppress
from typing import Literal

from mdt.bot.card import Field, Form, Mistake
from mdt.bot.cards import reply_round
from mdt.bot.cards.outcome import BASES
from mdt.bot.cards.wording import ticket
from mdt.bot.handlers.context import BotContext, Caller, Press, Response
from mdt.bot.handlers.deciding import named, reply_in_force
from mdt.case import events as e
from mdt.case.outcomes import settles
from mdt.case.state import Case, Reaction
from mdt.case.values import Person, Place, Problem, UserText
from mdt.orchestrator.intake import Masker
from mdt.store.log import CaseNotFound

VERDICTS: dict[Literal["incorrect", "partly", "unknown"], str] = {
    "incorrect": "Wrong",
    "partly": "Partly right",
    "unknown": "Not known yet",
}


async def marked_reply(bot: BotContext, place: Place, ref: str) -> tuple[int, int] | None:
    """The case and round of the final reply that this message is, if it is one."""
    if not (found := await bot.outbox.sent.find(place, ref)):
        return None
    with suppress(CaseNotFound):
        if round := reply_round(await bot.log.load(found[0]), found[1]):
            return found[0], round
    return None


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
    (case_id, round), by = reply, caller.person
    reaction = Reaction(by.id, round, emoji, correct)

    def decide(case: Case) -> list[e.Event]:
        reacted = e.Reacted(by=by, reply=round, emoji=emoji, correct=correct, added=added)
        mine = case.outcomes.get((by.id, round))
        undecided = case.released[case.rounds[round - 1].topic].reply.answer is None
        same = mine is not None and (undecided or (mine.verdict == "correct") == correct)
        if not added:
            others = (
                r for r in case.reactions - {reaction} if (r.person, r.reply) == (by.id, round)
            )
            stays = any(undecided or other.correct == correct for other in others)
            withdrawn = mine and same and not (stays or mine.by_button)
            return [reacted, e.OutcomeWithdrawn(by=by, reply=round)] if withdrawn else [reacted]
        if reaction in case.reactions:
            return []
        reply_in_force(case, round)
        return [reacted] if same else [reacted, _mark(case, by, round, correct, by_button=False)]

    await bot.change(Press(caller, str(case_id), key=key), decide)


def _mark(
    case: Case,
    by: Person,
    round: int,
    correct: bool,
    by_button: bool,
    basis: UserText | None = None,
) -> e.Event:
    """Says right or wrong. A reply with no answer is neither, so the right one is asked for."""
    if (mine := case.outcomes.get((by.id, round))) and settles(mine) and not basis:
        raise Problem("You have said how this turned out. To take that back, press Retract.")
    verdict: Literal["correct", "incorrect", "unknown"] = "correct" if correct else "incorrect"
    if reply_in_force(case, round).answer is None:
        verdict, basis = "unknown", None
    return e.OutcomeRecorded(by=by, reply=round, verdict=verdict, basis=basis, by_button=by_button)


def _by_button(case: Case, by: Person, round: int) -> bool:
    """Whether a mark made now by button or form stands without a reaction."""
    mine = case.outcomes.get((by.id, round))
    return mine.by_button if mine else True


async def correct(bot: BotContext, press: Press, basis: str = "") -> Response:
    """Marks the reply as right. With a `basis`, which says what confirmed it, that is a lesson."""
    by, round = press.caller.person, press.number(1)

    def decide(case: Case) -> list[e.Event]:
        mine = case.outcomes.get((by.id, round))
        if mine and mine.verdict == "correct" and mine.basis:
            return []
        masker = Masker.of(case)
        confirmed = masker.write(BASES.get(basis, basis)) if basis else None
        mark = _mark(case, by, round, True, _by_button(case, by, round), confirmed)
        return [mark, *masker.events()]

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
        intro = f"{named(case)} Judge the panel's own answer, not a clinician's amendment."
        return Form("Outcome", "incorrect", ticket(case, press.number(1)), fields, "Save", intro)

    def decide(case: Case) -> list[e.Event]:
        reply = reply_in_force(case, press.number(1))
        verdict = next((v for v in VERDICTS if v == press.typed("verdict")), "incorrect")
        answer, why = _as_option(case, press.typed("answer")), press.typed("why")
        if not answer and verdict != "unknown":
            raise Mistake("answer", "Give the right answer, or choose Not known yet.")
        if verdict == "incorrect" and answer.casefold() == (reply.answer or "").casefold():
            raise Mistake("answer", "That is the panel's own answer. Mark it correct instead.")
        masker = Masker.of(case)
        mark = e.OutcomeRecorded(
            by=press.caller.person,
            reply=reply.round,
            verdict=verdict,
            answer=masker.write(answer) if answer else None,
            basis=masker.write(why) if why else None,
            by_button=_by_button(case, press.caller.person, reply.round),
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
