"""Clinicians' votes and signatures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from mdt.bot.card import Field, Form, Mistake, counted, lines
from mdt.bot.cards.reply import headline
from mdt.bot.cards.wording import shortened, ticket
from mdt.bot.handlers.context import BotContext, Press, Response
from mdt.case import events as e
from mdt.case.reply import RECOMMENDATION, Position, Reply
from mdt.case.state import Case, Round
from mdt.case.values import Finding, Problem, digest, now
from mdt.case.voting import dissents
from mdt.meetings.agenda import open_listing
from mdt.orchestrator.checks import after_change, check_texts, on_chart
from mdt.orchestrator.intake import Masker
from mdt.orchestrator.protocols import protocol_of
from mdt.orchestrator.steps.closing import rounds_left

OWN = "own"
KEEP_HELD, RELEASE = "hold", "release"
HOLD_CHOICES = {KEEP_HELD: "Leave it out", RELEASE: "Release it into the plan"}
DECISIONS: dict[str, Literal["accepted", "amended", "overruled"]] = {
    "Accept": "accepted",
    "Amend": "amended",
    "Overrule": "overruled",
}


@dataclass(frozen=True)
class InMeeting:
    """What a meeting adds to a signature. It may sign a reply that someone has signed before."""

    check: Callable[[Case], object]
    """Raises Problem if the case is no longer the meeting's to decide."""
    events: Callable[[Case, e.Signed], list[e.Event]]
    """Returns the signature as the meeting's, and whatever comes with it."""


async def vote(bot: BotContext, press: Press) -> Response:
    if press.values is None:
        case = await bot.case(press)
        round = next((r for r in reversed(case.rounds) if _on_offer(case, r)), None)
        if round is None:
            raise Problem("There is nothing to vote on until the panel has finished a round.")
        choices = {number: position.answer for number, position in _on_offer(case, round).items()}
        fields = (
            Field("position", "Your vote", "choice", choices=choices | {OWN: "My own position"}),
            Field("why", "Your reasons, or your own position", "text", optional=True),
        )
        intro = f"{named(case)} Your vote stands in the reply word for word, under your name."
        return Form("Vote", "vote", ticket(case, round.number), fields, "Vote", intro)

    def decide(case: Case) -> list[e.Event]:
        rounds = case.rounds[press.number(1) - 1 :]
        choices = _on_offer(case, rounds[0]) if rounds else {}
        number, why = press.typed("position"), press.typed("why")
        if number not in (*choices, OWN):
            raise Mistake("position", "Choose a position.")
        if number == OWN and not why:
            raise Mistake("why", "Say what your position is.")
        position = choices.get(number, Position(answer="Their own position.", holders=()))
        voted = e.Voted(
            by=press.caller.person,
            round=press.number(1),
            answer=position.answer,
            wordings=position.wordings,
            why=why,
            dissent=number != "1",
        )
        unsigned = case.current_reply and not case.signature
        against = dissents(voted, [*_on_offer(case, case.round).values()])
        again = [e.Began()] if against and unsigned and rounds_left(case) else []
        return [voted, *opinion(bot, case, press, "With a vote", why), *again]

    await bot.change(press, decide)
    return None


async def sign(bot: BotContext, press: Press, meeting: InMeeting | None = None) -> Form | None:
    """Signs a reply, releasing the holds that the signer chooses. A note is checked first.

    While the case's meeting is under way, any signature is that meeting's decision.
    """
    case = await bot.case(press)
    reply = _to_sign(case, press, meeting)
    if press.values is None:
        return sign_form(case, reply)
    note, reason = press.typed("note"), press.typed("reason")
    warnings = await on_chart(case, check_texts, bot.rules, [note]) if note else ()
    under_way = await bot.meetings.under_way(case, now())
    again = "Decide" if meeting else "Sign"

    def decide(case: Case) -> list[e.Event]:
        reply, decision = _to_sign(case, press, meeting), DECISIONS.get(press.typed("decision"))
        if press.part(3) != _fingerprint(case, reply):
            news = "a new warning or signature" if case.signature else "a new warning"
            raise Mistake("decision", f"The reply has {news}. Read it, then press {again} again.")
        if case.unseen and case.revision != press.number(2):
            news = "A reply came in meanwhile"
            raise Mistake("decision", f"{news}. Read it, then press {again} again.")
        if case.unseen and press.typed("unseen") != "yes":
            raise Mistake("unseen", "Confirm this, or close the form and press Reconsider.")
        if decision is None:
            raise Mistake("decision", "Choose one.")
        if decision != "accepted" and not note:
            raise Mistake("note", "Say what is to be done instead.")
        held = case.held_steps(reply) if decision != "overruled" else {}
        chosen = (
            f for step in held if press.typed(_hold_field(step)) == RELEASE for f in held[step]
        )
        released = tuple(finding for finding in (*chosen, *warnings) if finding.severity == "hold")
        if released and not reason:
            raise Mistake("reason", "Say why you release what is held, or leave it out.")
        before, listing = case.signature, open_listing(case)
        kept = [f for f in before.released if f.step is not None] if before else []
        signed = e.Signed(
            by=press.caller.person,
            reply=reply.round,
            decision=decision,
            note=note,
            findings=warnings,
            released=(*kept, *released),
            reason=" ".join(dict.fromkeys([before.reason, reason])).strip() if before else reason,
            meeting=under_way if listing and listing.listed.meeting == under_way else None,
        )
        events = meeting.events(case, signed) if meeting else [signed]
        return [*events, *opinion(bot, case, press, f"Having {decision} a reply", note)]

    if warnings and press.part(4) != _shown(warnings):
        return sign_form(case, reply, press, warnings)
    await bot.change(press, decide)
    return None


def named(case: Case) -> str:
    """The case, as a form names it."""
    name = f"Case {case.id} · {case.opened.title}"
    return name if name.endswith((".", "?", "!", "…")) else f"{name}."


def reply_in_force(case: Case, round: int) -> Reply:
    if not case.reply_in_force or case.reply_in_force.round != round:
        raise Problem("That reply has been superseded, so nothing was changed. Use the latest one.")
    return case.reply_in_force


def _on_offer(case: Case, round: Round) -> dict[str, Position]:
    offered = protocol_of(case).on_offer(case, round)
    return {str(number): position for number, position in enumerate(offered, 1)}


def opinion(bot: BotContext, case: Case, press: Press, occasion: str, text: str) -> list[e.Event]:
    """Stores words typed into a form: an opinion, which may hold an allergy or an emergency."""
    if not text:
        return []
    masker, id = Masker.of(case), f"form-{len(case.log)}"
    written = masker.write(f"({occasion}) {text}")
    posted = e.MessagePosted(by=press.caller.person, message=id, text=written, role="opinion")
    events = [posted, *masker.events()]
    return [*events, *after_change(bot.rules, case, events, {id})]


def _to_sign(case: Case, press: Press, meeting: InMeeting | None) -> Reply:
    reply = reply_in_force(case, press.number(1))
    if meeting:
        meeting.check(case)
    elif signed := case.signature:
        raise Problem(f"{signed.by.name} has signed this reply already.")
    return reply


def _fingerprint(case: Case, reply: Reply) -> str:
    """A hash of the case, the reply and its warnings, so that a signature is on what was seen."""
    signed = case.signature.at if case.signature else ""
    seen = case.opened.at, reply.model_dump_json(), _shown(case.findings(reply)), signed
    return digest(" ".join(map(str, seen)))


def _shown(findings: Sequence[Finding]) -> str:
    return digest(
        " ".join(f"{finding.step} {finding.item} {finding.reason}" for finding in findings)
    )


def _hold_field(step: int) -> str:
    return "hold-recommendation" if step == RECOMMENDATION else f"hold-{step + 1}"


def sign_form(
    case: Case, reply: Reply, typed: Press | None = None, warnings: Sequence[Finding] = ()
) -> Form:
    """The form or, once a rule has found something in the note, the same again with the warning."""
    held = case.held_steps(reply)
    fields = [
        Field("decision", "Your decision", "choice", choices={word: word for word in DECISIONS}),
        Field("note", "Your amendment or reasons", "text", optional=True),
    ]
    for step, found in held.items():
        label = f"Held: {shortened(reply.text_of(step), 1000)}"
        hint = " ".join(dict.fromkeys(finding.reason for finding in found))
        fields.append(
            Field(_hold_field(step), label, "choice", True, KEEP_HELD, hint, HOLD_CHOICES)
        )
    if held or warnings:
        fields.append(Field("reason", "If you release a hold, why", "text", optional=True))
    if case.unseen:
        label = f"The panel has not seen {counted(case.unseen, 'reply', 'replies')}"
        fields.append(
            Field("unseen", label, "choice", choices={"yes": "I have, and I sign anyway"})
        )
    later = case.flags.get(case.round.topic, ())
    intro = [
        *(f"⚠️ Not signed yet. In your note: {finding.reason}" for finding in warnings),
        *(["Change the note, or sign again. A hold needs your reason."] if warnings else []),
        f"{named(case)} You are signing: {shortened(headline(case, reply), 1000)}",
        *dict.fromkeys(f"⚠️ {finding.reason}" for finding in later),
        "The reply will carry your name and the time.",
    ]
    value = f"{case.id}:{reply.round}:{case.revision}:{_fingerprint(case, reply)}"
    if typed:  # It is still the text that the signer first saw that they sign.
        value = ":".join([*map(typed.part, range(4)), _shown(warnings)])
        fields = [
            replace(field, initial=typed.typed(field.name) or field.initial) for field in fields
        ]
    return Form("Sign the reply", "sign", value, tuple(fields), "Sign", lines(intro))
