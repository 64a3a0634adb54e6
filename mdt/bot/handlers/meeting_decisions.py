"""A meeting's decision on a case: the case's own signature, or a deferral."""

from dataclasses import replace

from mdt.bot.card import Card, Field, Form, Mistake, lines
from mdt.bot.cards.follow_up import lacks
from mdt.bot.cards.reply import advice, disputes
from mdt.bot.cards.status import progress
from mdt.bot.cards.wording import shortened, ticket
from mdt.bot.handlers import actions, deciding
from mdt.bot.handlers.context import BotContext, Press, Response
from mdt.bot.handlers.meetings import meeting_of, not_over, on_the_list
from mdt.case import events as e
from mdt.case.fold import fold
from mdt.case.reply import RECOMMENDATION, Reply
from mdt.case.state import Case
from mdt.case.values import Problem
from mdt.meetings.actions import NOTE, steps_to_do, unheld_steps
from mdt.meetings.agenda import Item
from mdt.meetings.meeting import Meeting

ACCEPT, STANDARD_CARE, DEFER = "Accept", "Standard care", "Defer"
CHOICES = {
    ACCEPT: "Accept the panel's plan",
    STANDARD_CARE: "Pass it as standard care, without discussion",
    "Amend": "Amend the plan",
    "Overrule": "Overrule the panel",
    DEFER: "Defer to the next meeting",
}
MEETING = 5
"""Which part of the form's value is the meeting's number. Those before it are the signature's."""


async def decide_next(bot: BotContext, press: Press) -> Response:
    """Opens the decision on the first case of the list that has none."""
    meeting, items = await _undecided(bot, press)
    return _form(meeting, items[0])


async def decide_any(bot: BotContext, press: Press) -> Response:
    meeting, items = await _undecided(bot, press)
    if press.values is not None:
        case = await bot.case(replace(press, value=press.typed("case")))
        return _form(meeting, on_the_list(case, meeting.id))
    cases = (item.case for item in items[:100])  # Slack's longest list.
    choices = {str(c.id): f"Case {c.id} · {shortened(c.opened.title, 45)}" for c in cases}
    field = Field("case", "Case", "choice", choices=choices)
    return Form("Decide a case", "decide-any", press.value, (field,), "Open")


async def _undecided(bot: BotContext, press: Press) -> tuple[Meeting, list[Item]]:
    agenda = await bot.meetings.agenda(not_over(await meeting_of(bot, press)))
    if not (items := [item for item in agenda.items if item.is_open]):
        raise Problem("No case on this list is waiting for a decision.")
    return agenda.meeting, items


async def decide(bot: BotContext, press: Press) -> Response:
    """Signs the case's reply as the meeting's decision, with any actions, or defers the case."""
    if press.key and await bot.log.has_seen(press.key):
        return None
    case, id = await bot.case(press), press.number(1 if press.values is None else MEETING)
    item, meeting = on_the_list(case, id), not_over(await bot.meetings.store.load(id))
    if press.values is None:
        return _form(meeting, item)
    chosen = press.typed("decision")
    if chosen == DEFER:
        await _defer(bot, press, id)
        return None
    if not (press.part(1) and case.reply_in_force):
        raise Mistake("decision", f"The panel has no plan to decide on. {progress(case)}")
    reply = deciding.reply_in_force(case, press.number(1))
    if chosen == STANDARD_CARE and not _can_be_accepted(case, reply):
        raise Mistake("decision", "The panel has no plan that can be passed without discussion.")
    wanted = await actions.read_wanted(bot, press, case, reply)

    def as_the_meetings(case: Case, signed: e.Signed) -> list[e.Event]:
        signed = signed.model_copy(update={"meeting": id, "standard_care": chosen == STANDARD_CARE})
        return [signed, *actions.assignments(fold(case.id, [*case.log, signed]), signed.by, wanted)]

    values = {**press.values, "decision": ACCEPT if chosen == STANDARD_CARE else chosen}
    in_meeting = deciding.InMeeting(lambda case: on_the_list(case, id), as_the_meetings)
    again = await deciding.sign(bot, replace(press, values=values), in_meeting)
    return _form(meeting, item, again, press) if again else None


async def _defer(bot: BotContext, press: Press, meeting_id: int) -> None:
    if not (reason := press.typed("note")):
        raise Mistake("note", "Say why it is deferred, and what it waits for.")
    case = await bot.case(press)
    if case.reply and (wanted := await actions.read_wanted(bot, press, case, case.reply)):
        field = actions.field_name("owner", next(iter(wanted)))
        raise Mistake(field, "Deferring signs no plan, so it gives no actions. Clear this.")

    def defer(case: Case) -> list[e.Event]:
        on_the_list(case, meeting_id)
        deferred = e.Deferred(by=press.caller.person, meeting=meeting_id, reason=reason)
        return [deferred, *deciding.opinion(bot, case, press, "Deferred by the meeting", reason)]

    await bot.change(press, defer)
    bot.meetings.nudged.set()


def _can_be_accepted(case: Case, reply: Reply) -> bool:
    """Whether the panel has a recommendation that is neither blocked nor held."""
    held = RECOMMENDATION in case.held_steps(reply)
    return reply.answer is not None and reply.verdict != "block" and not held


def _form(
    meeting: Meeting, item: Item, signing: Form | None = None, typed: Press | None = None
) -> Form:
    """The form for a signature, with the plan, the meeting's further choices, and owners."""
    case, reply = item.case, item.case.reply_in_force
    notes = [lacks(item.checklist)]
    if meeting.absent:
        notes.append(f"⚠️ No quorum: nobody for {', '.join(meeting.absent)}.")
    if not reply:
        intro = lines([f"{deciding.named(case)} The panel has no plan. {progress(case)}", *notes])
        fields = (
            Field("decision", "Decision", "choice", initial=DEFER, choices={DEFER: CHOICES[DEFER]}),
            Field("note", "Why", "text"),
        )
        value = ticket(case, *[""] * (MEETING - 1), meeting.id)
        return Form("Decide", "decide", value, fields, "Defer", intro.strip())

    signing = signing or deciding.sign_form(case, reply)
    first = {"decision": ACCEPT if _can_be_accepted(case, reply) else ""}
    if signed := case.signature:
        word = next(word for word, did in deciding.DECISIONS.items() if did == signed.decision)
        first = {"decision": word, "note": signed.note}
        notes.append(f"✍️ {signed.by.name} has {signed.decision} this. Your decision replaces that.")
    labels = {"decision": "Decision", "note": "Amendment, or reason"}
    steps = unheld_steps(case, reply)
    steps[NOTE] = steps_to_do(case, reply).get(NOTE, "Only if you amend or overrule.")

    def filled(field: Field) -> Field:
        initial = typed.typed(field.name) if typed else first.get(field.name, field.initial)
        choices = CHOICES if field.name == "decision" else field.choices
        label = labels.get(field.name, field.label)
        return replace(field, label=label, initial=initial or field.initial, choices=choices)

    *signature, promise = signing.intro.split("\n")
    plan = Card(sections=(*advice(case, reply), *disputes(reply)))
    parts = [*signing.value.split(":"), ""][:MEETING]
    return Form(
        "Decide",
        "decide",
        ":".join([*parts, str(meeting.id)]),
        tuple(map(filled, (*signing.fields, *actions.owner_fields(case, reply, steps)))),
        "Sign",
        lines(filter(None, [*signature, _spaced(plan), *notes, promise])),
    )


def _spaced(card: Card) -> str:
    return "".join(f"\n{section.lead_in}\n{section.text}\n" for section in card.sections)
