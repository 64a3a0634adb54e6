"""What a case's own thread shows of its meetings and its actions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mdt.bot.card import Button, Card, Section, lines, sections
from mdt.bot.cards.wording import shortened, when
from mdt.bot.post import Post, Priority
from mdt.case import events as e
from mdt.case.state import Action, Case, Listing
from mdt.meetings.actions import State, current_actions, state_of
from mdt.meetings.agenda import Item
from mdt.meetings.checklists import Checked, check_failed
from mdt.meetings.times import day_in_words, in_words

MARKS = {"met": "✅", "pending": "⏳", "missing": "❓"}
NOT_CHECKED = "The checklist has not been checked yet."
HOW_TO_SUPPLY = "Reply here or attach it. Then press Reconsider, so that the panel's draft has it."
LAPSED: dict[State, str] = {
    "replaced": "↪️ Replaced by a later action on this step.",
    "held": "⛔ New facts have put this step on hold. Do not carry it out: see the reply.",
    "withdrawn": "🚫 This step is no longer in the signed plan. Do not carry it out.",
}


def follow_up_posts(case: Case, position: int, event: e.Event) -> Iterator[Post]:
    """The posts for one event of a listing or an action. Any other event has none."""
    key = f"{event.kind}-{position}"
    match event:
        case e.Listed() if case.listings[event.meeting].position != position:
            yield Post(key, _about(case, f"Listed for {event.name}", "Listed again, below."))
        case e.Listed():
            item = Item(case, case.listings[event.meeting])
            yield Post(key, _listing(item), Priority.REPLY)
            if item.is_open and item.checklist and not item.is_ready:
                yield Post(f"lacking-{position}", _lacking(item), Priority.REPLY)
        case e.ReferrerTold():
            yield Post(key, _told(Item(case, case.listings[event.meeting]), event), Priority.REPLY)
        case e.Assigned():
            yield Post(key, _action(case, case.actions[position]), Priority.REPLY)
        case e.Reminded():
            yield Post(key, _reminder(case, event), Priority.REPLY)
        case e.ActionClosed() if _ends_the_actions(case, position, event):
            reply = case.actions[event.action].assigned.reply
            yield Post(f"outcome-asked-{reply}", _ask_outcome(case, reply, event), Priority.REPLY)


def lacks(checklist: Sequence[Checked] | None) -> str:
    """What is missing and what is pending, in a line. It is empty if all is met."""
    if checklist is None:
        return NOT_CHECKED
    named = {
        status: ", ".join(item.name for item in checklist if item.status == status)
        for status in ("missing", "pending")
    }
    return " ".join(f"{status.capitalize()}: {names}." for status, names in named.items() if names)


def checklist_lines(checklist: Sequence[Checked]) -> str:
    return lines(
        f"{MARKS[item.status]} {item.name.capitalize()}"
        + ("" if item.status == "met" else f", {item.status}")
        + (f": “{shortened(item.quote, 140)}” ({shortened(item.source, 40)})" if item.quote else "")
        for item in sorted(checklist, key=lambda item: item.status == "met")
    )


def result_in_words(item: Item) -> str:
    """What the meeting made of the case, and who said so."""
    match item.listing.closed:
        case e.Signed(standard_care=True, by=by):
            return f"Passed as standard care by {by.name}."
        case e.Signed(decision=decision, by=by):
            return f"The panel's plan was {decision} by {by.name}."
        case e.Deferred(by=by, reason=reason):
            return f"Deferred by {by.name}: {reason}"
        case e.Unlisted(by=by):
            return f"Taken off the list by {by.name}."
    return "Not reached. It goes to the next meeting."


def owner_and_day(action: Action) -> str:
    return f"{action.assigned.owner.name}, by {day_in_words(action.assigned.due)}"


def _live(*pairs: tuple[str, str]) -> tuple[Section, ...]:
    return tuple(replace(section, live=True) for section in sections(*pairs))


def _about(case: Case, title: str, text: str) -> Card:
    return Card(title, _live(("", text)), notice=f"Case {case.id}: meeting")


def _times(case: Case, listing: Listing) -> str:
    times, zone = listing.told or listing.listed, case.config.timezone
    return f"{in_words(times.starts, zone)}. The list closes {in_words(times.cut_off, zone)}."


def _listing(item: Item) -> Card:
    case, listing = item.case, item.listing
    title, value = f"Listed for {listing.listed.name}", f"{case.id}:{listing.listed.meeting}"
    if not item.is_open:
        return _about(case, title, result_in_words(item))
    cancelled = listing.told and listing.told.about == "cancelled"
    checklist = NOT_CHECKED if item.checklist is None else checklist_lines(item.checklist)
    card = _about(case, title, "It is cancelled." if cancelled else _times(case, listing))
    can_retry = case.current_reply and check_failed(case, listing)
    return replace(
        card,
        sections=card.sections + _live(("Checklist (read by AI)", checklist)),
        buttons=(
            Button("Decide", "decide", value, opens=True),
            Button("Take off the list", "unlist", value),
            *([Button("Check again", "retry", f"{case.id}")] if can_retry else []),
        ),
    )


def _to_referrer(case: Case, title: str, text: str, notice: str) -> Card:
    body = sections(("", text))
    return Card(title, body, notice=f"Case {case.id}: {notice}", mention=case.opened.by)


def _lacking(item: Item) -> Card:
    title, text = f"Not ready for {item.listing.listed.name}", lacks(item.checklist)
    return _to_referrer(item.case, title, f"{text}\n{HOW_TO_SUPPLY}", "not ready for the meeting")


def _told(item: Item, told: e.ReferrerTold) -> Card:
    case, name = item.case, item.listing.listed.name
    if told.about == "cancelled":
        text = "This case goes to the channel's next meeting, as soon as there is one."
        return _to_referrer(case, f"{name} is cancelled", text, "its meeting is cancelled")
    if told.about == "moved":
        text = f"It is now on {_times(case, item.listing)}"
        return _to_referrer(case, f"{name} has moved", text, "its meeting has moved")
    title = f"The list for {name} closes {in_words(told.cut_off, case.config.timezone)}"
    text = f"{lacks(item.checklist)}\n{HOW_TO_SUPPLY}" if not item.is_ready else "It is ready now."
    return _to_referrer(case, title, text, "not ready, and the list closes soon")


def _closing_buttons(case: Case, action: Action) -> tuple[Button, ...]:
    value = f"{case.id}:{action.position}"
    buttons = Button("Done", "done", value, "primary"), Button("Not done", "not-done", value)
    return (buttons[0], replace(buttons[1], opens=True)) if state_of(case, action) == "open" else ()


def _state_banner(case: Case, action: Action) -> tuple[str, ...]:
    if closed := action.closed:
        who = f"{closed.by.name}, {when(case, closed.at)}"
        return (f"✅ Done: {who}." if closed.done else f"❌ Not done: {who}.",)
    return (LAPSED[state],) if (state := state_of(case, action)) in LAPSED else ()


def _action(case: Case, action: Action) -> Card:
    assigned = action.assigned
    return Card(
        title=f"Action for {owner_and_day(action)}",
        byline=f"Given by {assigned.by.name}",
        banners=_state_banner(case, action),
        warning=state_of(case, action) in ("held", "withdrawn"),
        sections=(
            *sections(("", assigned.text)),
            *_live(("Why not", action.closed.reason if action.closed else "")),
        ),
        buttons=_closing_buttons(case, action),
        notice=f"Case {case.id}: you have an action",
        mention=assigned.owner,
    )


def _reminder(case: Case, reminded: e.Reminded) -> Card:
    """It names no patient and no step, and links to the action that does."""
    action = case.actions[reminded.action]
    news = f"Case {case.id}: your action is {'overdue' if reminded.overdue else 'due'}"
    due = f"Due {day_in_words(action.assigned.due)}."
    return Card(
        title=f"⏰ {news}",
        banners=_state_banner(case, action),
        sections=(Section("The action", due, post=f"assigned-{action.position}"),),
        buttons=_closing_buttons(case, action),
        notice=news,
        mention=action.assigned.owner,
    )


def _ends_the_actions(case: Case, position: int, closed: e.ActionClosed) -> bool:
    """Whether it left a reply with no open action, at least one done, and no outcome as yet."""
    reply = case.actions[closed.action].assigned.reply
    actions = current_actions(case, reply).values()
    states = {state_of(case, action) for action in actions}
    is_last = all(not action.closed or action.closed.at <= closed.at for action in actions)
    known = any(isinstance(x, e.OutcomeRecorded) and x.reply == reply for x in case.log[:position])
    return is_last and "done" in states and "open" not in states and not known


def _ask_outcome(case: Case, reply: int, closed: e.ActionClosed) -> Card:
    value, in_force = f"{case.id}:{reply}", case.reply_in_force
    answered = any(round == reply for _, round in case.outcomes)
    buttons = (
        Button("✅ Correct", "correct", value),
        Button("❌ Incorrect", "incorrect", value, opens=True),
    )
    return Card(
        title="No action is left open. How did it turn out?",
        sections=sections(("", "When you know, say whether the panel's answer was right.")),
        buttons=buttons if in_force and in_force.round == reply and not answered else (),
        notice=f"Case {case.id}: how did it turn out?",
        mention=closed.by,
    )
