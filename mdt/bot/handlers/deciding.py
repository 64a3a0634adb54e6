"""Clinicians' votes and signatures."""

from typing import Literal

from mdt.bot.card import Field, Form, Mistake, counted
from mdt.bot.handlers.context import BotContext, Press, Response
from mdt.case import events as e
from mdt.case.reply import Reply
from mdt.case.state import Case
from mdt.case.values import Problem
from mdt.case.voting import on_offer
from mdt.orchestrator.intake import Masker, recheck
from mdt.orchestrator.steps.closing import rounds_left

OWN = "own"
DECISIONS: dict[str, Literal["accepted", "amended", "overruled"]] = {
    "Accept": "accepted",
    "Amend": "amended",
    "Overrule": "overruled",
}


async def vote(bot: BotContext, press: Press) -> Response:
    if press.values is None:
        case = await bot.case(press)
        round = next((r for r in reversed(case.rounds) if on_offer(case, r)), None)
        if round is None:
            raise Problem("There is nothing to vote on until the panel has finished a round.")
        choices = {str(n): text for n, text in enumerate(on_offer(case, round), 1)}
        fields = (
            Field("position", "Your vote", "choice", choices=choices | {OWN: "My own position"}),
            Field("why", "Your reasons, or your own position", "text", optional=True),
        )
        intro = "Your vote stands in the reply word for word, under your name. You can change it."
        return Form("Vote", "vote", f"{case.id}:{round.number}", fields, "Vote", intro)

    def decide(case: Case) -> list[e.Event]:
        choices = {
            str(n): t for n, t in enumerate(on_offer(case, case.rounds[press.number(1) - 1]), 1)
        }
        position, why = press.typed("position"), press.typed("why")
        if position not in (*choices, OWN):
            raise Mistake("position", "Choose a position.")
        if position == OWN and not why:
            raise Mistake("why", "Say what your position is.")
        voted = e.Voted(
            by=press.caller.person,
            round=press.number(1),
            answer=choices.get(position, "Their own position."),
            why=why,
            dissent=position != "1",
        )
        unsigned = case.current_reply and not case.signature
        again = [e.Began()] if voted.dissent and unsigned and rounds_left(case) else []
        return [voted, *_remark(bot, case, press, "With a vote", why), *again]

    await bot.change(press, decide)
    return None


def _remark(bot: BotContext, case: Case, press: Press, occasion: str, text: str) -> list[e.Event]:
    """Words typed into a form may hold an allergy or an emergency, so they are a reply too."""
    if not text:
        return []
    masker = Masker(case.placeholders)
    written = masker.write(f"({occasion}) {text}")
    said = e.MessagePosted(by=press.caller.person, message=f"form-{len(case.log)}", text=written)
    events = [said, *masker.events()]
    return [*events, *recheck(bot.rules, case, events, text)]


def reply_in_force(case: Case, round: int) -> Reply:
    if not case.current_reply or case.current_reply.round != round:
        raise Problem("That reply has been superseded. Use the latest one.")
    return case.current_reply


async def sign(bot: BotContext, press: Press) -> Response:
    def unsigned(case: Case) -> Case:
        if signed := case.signatures.get(reply_in_force(case, press.number(1)).round):
            raise Problem(f"{signed.by.name} has signed this reply already.")
        return case

    if press.values is None:
        return _sign_form(unsigned(await bot.case(press)))

    def decide(case: Case) -> list[e.Event]:
        decision, note = DECISIONS.get(press.typed("decision")), press.typed("note")
        if unsigned(case).unseen and case.revision != press.number(2):
            raise Mistake("decision", "A reply came in meanwhile. Read it, then press Sign again.")
        if case.unseen and press.typed("unseen") != "yes":
            raise Mistake("unseen", "Confirm this, or close the form and press Reconsider.")
        if decision is None:
            raise Mistake("decision", "Choose one.")
        if decision != "accepted" and not note:
            raise Mistake("note", "Say what is to be done instead.")
        signed = e.Signed(
            by=press.caller.person, reply=press.number(1), decision=decision, note=note
        )
        return [signed, *_remark(bot, case, press, f"Having {decision} a reply", note)]

    await bot.change(press, decide)
    return None


def _sign_form(case: Case) -> Form:
    fields = [
        Field("decision", "Your decision", "choice", choices={word: word for word in DECISIONS}),
        Field("note", "Your amendment or reasons", "text", optional=True),
    ]
    if case.unseen:
        label = f"The panel has not seen {counted(case.unseen, 'reply', 'replies')}"
        fields.append(
            Field("unseen", label, "choice", choices={"yes": "I have, and I sign anyway"})
        )
    conflicts = " ".join(f"⚠️ {f.reason}" for f in case.flags.get(case.round.topic, ()))
    intro = f"The reply will carry your name and the time. {conflicts}".strip()
    value = f"{case.id}:{case.round.number}:{case.revision}"
    return Form("Sign the reply", "sign", value, tuple(fields), "Sign", intro)
