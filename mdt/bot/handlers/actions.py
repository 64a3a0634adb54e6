"""Giving the steps of a signed reply to owners, and saying what became of them."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from zoneinfo import ZoneInfo

from mdt.bot.card import Card, Field, Form, Mistake, Section, sections
from mdt.bot.cards.follow_up import LAPSED, owner_and_day
from mdt.bot.cards.wording import shortened, ticket
from mdt.bot.handlers.context import BotContext, Press, Response
from mdt.bot.handlers.deciding import named, opinion, reply_in_force
from mdt.case import events as e
from mdt.case.reply import Reply
from mdt.case.state import Action, Case
from mdt.case.values import Person, Problem, digest, now
from mdt.meetings.actions import (
    NOTE,
    current_actions,
    open_actions,
    overdue_at,
    state_of,
    steps_to_do,
)
from mdt.meetings.times import read_day
from mdt.store.errors import CaseDamaged, CaseNotFound

MAX_LISTED = 20
FURTHEST = timedelta(days=5 * 366)


@dataclass(frozen=True)
class Wanted:
    """An owner and a day, as a form gave them for one step."""

    owner: Person
    due: date


def field_name(kind: str, step: int) -> str:
    """The name of a step's `owner` or `due` field."""
    return f"{kind}-note" if step == NOTE else f"{kind}-{step + 1}"


def owner_fields(case: Case, reply: Reply, steps: Mapping[int, str]) -> list[Field]:
    """An owner and a due day for each step that has not been done, filled in if it has them."""
    current = current_actions(case, reply.round)
    fields: list[Field] = []
    for number, (step, text) in enumerate(steps.items(), 1):
        state = state_of(case, current[step]) if step in current else None
        if state == "done" and current[step].assigned.text == text:
            continue
        given = current[step].assigned if state == "open" else None
        owner, due = (given.owner.id, str(given.due)) if given else ("", "")
        name = "the signer's own plan" if step == NOTE else f"step {number}"
        hint = shortened(text, 150)
        fields += (
            Field(field_name("owner", step), f"Owner of {name}", "person", True, owner, hint),
            Field(field_name("due", step), f"Due day of {name}", "date", True, due),
        )
    return fields


async def read_wanted(bot: BotContext, press: Press, case: Case, reply: Reply) -> dict[int, Wanted]:
    """The owners and days in a form that are new, by step. Each owner may see the case."""
    today, wanted = now().astimezone(ZoneInfo(case.config.timezone)).date(), {}
    given = {a.assigned.step: a.assigned for a in open_actions(case)}
    for step in (*range(len(reply.steps)), NOTE):
        who, when = field_name("owner", step), field_name("due", step)
        owner, due = press.typed(who), press.typed(when)
        unchanged = step in given and (owner, due) == (given[step].owner.id, str(given[step].due))
        if unchanged or not (owner or due):
            continue
        if not owner:
            raise Mistake(who, "Say who is to do it, or clear its day.")
        if not due:
            raise Mistake(when, "Say by when it is to be done.")
        try:
            day = read_day(due, today)
        except Problem as problem:
            raise Mistake(when, str(problem)) from None
        if day > today + FURTHEST:
            raise Mistake(when, "That is over five years ahead. Check the year.")
        wanted[step] = Wanted(await _owner(bot, press, case, who), day)
    return wanted


async def _owner(bot: BotContext, press: Press, case: Case, field: str) -> Person:
    """The person that a field names, if they are a clinician of the case's channel."""
    typed, place = press.typed(field), case.opened.place
    if directory := bot.meetings.directories.get(place.platform):
        try:
            return await directory(place, typed)
        except Problem:
            raise Mistake(
                field, "They are not one of this channel's clinicians, so may not see the case."
            ) from None
    if place.platform == "terminal":
        return Person(id=f"terminal:{typed}", name=typed)
    # A command cannot ask the chat platform, so it takes those whom the bot has let in before.
    meetings = await bot.meetings.store.latest(place, MAX_LISTED)
    acts = (*case.log, *(attended for m in meetings for attended in m.present.values()))
    people = {act.by.id: act.by for act in acts if isinstance(act, e.Act)}
    matches = [person for person in people.values() if typed in (person.id, person.name)]
    if len(matches) != 1:
        raise Mistake(field, f"Name someone who took part in case {case.id} or its meetings.")
    return matches[0]


def assignments(case: Case, by: Person, wanted: Mapping[int, Wanted]) -> list[e.Event]:
    """The events that give steps of the signed reply to their owners."""
    reply = case.reply_in_force
    assert reply
    steps = steps_to_do(case, reply)
    for step in wanted.keys() - steps.keys():
        why = "There is no amendment" if step == NOTE else "This step is held or overruled"
        raise Mistake(field_name("owner", step), f"{why}, so it can have no owner. Clear this.")
    return [
        e.Assigned(by=by, reply=reply.round, step=n, text=steps[n], owner=w.owner, due=w.due)
        for n, w in wanted.items()
    ]


async def assign(bot: BotContext, press: Press) -> Response:
    """Gives steps of a signed reply an owner and a due day, or changes those that they have."""
    case = await bot.case(press)
    reply = _signed(case, press)
    if press.values is None:
        if not (fields := owner_fields(case, reply, steps_to_do(case, reply))):
            raise Problem("No step of this plan is left to be done.")
        intro = f"{named(case)} Owners are reminded when a step is due, and once it is overdue."
        value = ticket(case, reply.round, _state(case))
        return Form("Actions", "assign", value, tuple(fields), "Save", intro)
    wanted = await read_wanted(bot, press, case, reply)

    def decide(case: Case) -> list[e.Event]:
        _signed(case, press)
        if press.part(2) != _state(case):
            raise Problem("Someone has changed the actions meanwhile. Press Actions again.")
        return assignments(case, press.caller.person, wanted)

    await bot.change(press, decide)
    return None


def _signed(case: Case, press: Press) -> Reply:
    if not case.signature:
        raise Problem(f"Case {case.id} has no signed reply, so its steps can have no owners yet.")
    return reply_in_force(case, press.number(1) if press.part(1) else case.signature.reply)


def _state(case: Case) -> str:
    """A hash of what the form was filled from."""
    actions = [(action.position, bool(action.closed)) for action in case.actions.values()]
    return digest(f"{case.signature and case.signature.at} {actions}")


async def close(bot: BotContext, press: Press, done: bool) -> Response:
    """Marks an action as done, or as not done with a reason. Any clinician may, by name."""
    if not done and press.values is None:
        case = await bot.case(press)
        intro = f"{named(case)} {_open(case, press).assigned.text}"
        why = Field("reason", "Why it was not done", "text")
        return Form("Not done", "not-done", ticket(case, press.number(1)), (why,), "Save", intro)
    if not (reason := press.typed("reason")) and not done:
        raise Mistake("reason", "Say why it was not done.")

    def decide(case: Case) -> list[e.Event]:
        position, by = _open(case, press).position, press.caller.person
        closed = e.ActionClosed(by=by, action=position, done=done, reason=reason)
        return [closed, *opinion(bot, case, press, "Why an action was not done", reason)]

    await bot.change(press, decide)
    return None


def _open(case: Case, press: Press) -> Action:
    if not (action := case.actions.get(press.number(1))):
        raise Problem(f"Case {case.id} has no such action.")
    if (state := state_of(case, action)) == "open":
        return action
    if action.closed:
        raise Problem(f"{action.closed.by.name} has marked this as {state} already.")
    raise Problem(LAPSED[state])


async def actions_in(bot: BotContext, case_ids: Iterable[int]) -> list[tuple[Case, Action]]:
    """The open actions of these cases, with the soonest due first."""
    found: list[tuple[Case, Action]] = []
    for case_id in case_ids:
        with suppress(CaseNotFound, CaseDamaged):
            case = await bot.log.load(case_id)
            found += ((case, action) for action in open_actions(case))
    return sorted(found, key=lambda pair: pair[1].assigned.due)


async def my_actions(bot: BotContext, person: str, channels: Collection[str]) -> Card:
    """A person's open actions, from the channels that they are in now and no others."""
    cases = await bot.meetings.store.with_actions(owner=person)
    visible = [id for id, place in cases.items() if place.channel in channels]
    found = await actions_in(bot, visible[: MAX_LISTED + 1])
    return await _listed(bot, "My actions", [x for x in found if x[1].assigned.owner.id == person])


async def list_actions(bot: BotContext, press: Press) -> Response:
    """The channel's open actions or, given a case's number, the form that assigns its steps."""
    if press.value:
        return await assign(bot, press)
    cases = await bot.meetings.store.with_actions(place=press.caller.place)
    found = await actions_in(bot, list(cases)[: MAX_LISTED + 1])
    return await _listed(bot, "Open actions in this channel", found)


async def _listed(bot: BotContext, title: str, found: list[tuple[Case, Action]]) -> Card:
    rows = []
    for case, action in found[:MAX_LISTED]:
        place = case.opened.place
        links = await bot.meetings.links(place, [case.id], f"assigned-{action.position}")
        late = "⏰ Overdue. " if overdue_at(case, action) <= now() else ""
        text = f"{shortened(action.assigned.text, 150)}\n{late}{owner_and_day(action)}"
        head = f"Case {case.id} · {shortened(case.opened.title, 50)}"
        rows.append(Section(head, text, links.get(case.id, "")))
    card = Card(title, tuple(rows) or sections(("", "None.")))
    return replace(card, footer="More are due later.") if len(found) > MAX_LISTED else card
