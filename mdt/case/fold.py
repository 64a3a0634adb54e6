"""How each event changes a case."""

from collections.abc import Sequence
from dataclasses import replace
from typing import assert_never

from mdt.case import events as e
from mdt.case.outcomes import lesson, outcome
from mdt.case.outputs import Abstention, Differential, Experts, Facts, Triage
from mdt.case.state import Action, Alert, Case, Listing, Message, Reaction, Round
from mdt.case.topics import OPENING, Topic
from mdt.case.values import Record, RedFlag, UserText, gist

LONG = 20_000
"""Characters of a chart, which the rules read in about a tenth of a second."""
SECOND_READER = "The AI that reads each message"


def fold(case_id: int, log: Sequence[e.Event]) -> Case:
    """The case that a log adds up to."""
    opened = log[0]
    assert isinstance(opened, e.Opened)
    case = Case(case_id, opened, list(log), [Round(1, revision=0, sitting=1)], opened.terms.room)
    for position, event in enumerate(log):
        basis = outcome(case) if case.learned and lesson(case) else None
        _apply(case, position, event)
        if basis and not outcome(case) and getattr(event, "by", None) != basis.by:
            case.lessons_lost[position] = basis.by
    return case


def _apply(case: Case, position: int, event: e.Event) -> None:
    match event:
        case e.MessagePosted():
            _post(case, position, event)
        case e.Withdrew():
            case.deleted.add(event.message)
            case.set_aside.pop(event.message, None)
            _withdraw(case, position, event.message)
        case e.Asked():
            case.questions[Topic("question", event.message)] = event
            case.messages[event.message].question = True
        case e.Invited():
            case.revision += 1
            case.invited.append((case.revision, event.seat))
        case e.Voted():
            case.votes[event.by.id] = event
        case e.Reopened():
            _begin(case, sitting=len(case.rounds) + 1)
        case e.Began():
            _begin(case, case.round.sitting, late=event.late)
        case e.Stopped():
            case.halt, case.questions = event, {}
        case e.Halted():
            case.halt = event
        case e.Retried():
            _forget_abstentions(case)
            case.halt = None
        case e.Signed():
            case.signatures[event.reply] = event
            if event.meeting:
                case.listings[event.meeting].closed = event
            if case.config.filing and case.patient:
                case.filings[position] = None
        case e.Filed():
            case.filings[event.signature] = event
        case e.FilingRequested():
            # Only the last, since an earlier record would stand after the one that replaced it.
            for signature, filed in list(case.filings.items())[-1:]:
                case.filings[signature] = None if filed and filed.problem else filed
        case e.RefreshRequested():
            case.refreshes[position] = event
        case e.DrugsListed():
            case.drugs = event
        case e.Listed():
            case.listings.pop(event.meeting, None)
            case.listings[event.meeting] = Listing(event, position)
        case e.Unlisted() | e.Deferred():
            case.listings[event.meeting].closed = event
        case e.ReferrerTold():
            case.listings[event.meeting].told = event
        case e.Assigned():
            case.actions[position] = Action(event, position)
        case e.ActionClosed():
            case.actions[event.action].closed = event
        case e.Reminded():
            case.actions[event.action].reminded = event
        case e.Reacted():
            reaction = Reaction(event.by.id, event.reply, event.emoji, event.correct)
            (case.reactions.add if event.added else case.reactions.discard)(reaction)
        case e.OutcomeRecorded():
            case.outcomes[event.by.id, event.reply] = event
        case e.OutcomeWithdrawn():
            case.outcomes.pop((event.by.id, event.reply), None)
        case e.Retracted():
            case.outcomes = {}
        case e.Masked():
            case.placeholders |= event.placeholders
        case e.Remasked():
            _remask(case, position, event)
        case e.Alerted():
            case.alerts[position] = Alert(event.flags, case.revision, event.in_chart)
        case e.Dismissed():
            case.alerts[event.alert].dismissed = event
        case e.AlertCorrected():
            case.alerts[event.alert].corrected = True
        case e.Checked():
            case.checked[event.topic] = event.findings
        case e.Flagged():
            _flag(case, event)
        case e.Rechecked():
            if case.recheck_from is not None and case.recheck_from < event.length:
                case.recheck_from = None
        case e.Read():
            if event.record.replaces:
                _forget_fetches(case)
            case.records[event.ref] = event.record
            _note_change(case, position)
        case e.ContextReduced():
            case.context_budget = min(case.context_budget, event.room)
        case e.ModelCalled():
            _call(case, position, event)
        case e.Discarded():
            case.use += event.use
        case e.Recalled():
            case.recalled = event
        case e.Fetched():
            case.fetched[event.request] = event
            for source in event.sources:
                case.labels.setdefault(source, f"S{len(case.labels) + 1}")
        case e.Polled():
            case.round.polled = True
        case e.Chose():
            case.choices[event.topic] = event
        case e.Released():
            _release(case, position, event)
        case e.Held():
            case.held, case.hold_cause = event.reason, event.cause
        case e.Learned():
            case.learned = event
        case e.Opened() | e.Requested():
            pass
        case _:
            assert_never(event)


def _begin(case: Case, sitting: int, late: bool = False) -> None:
    case.halt = None
    if case.revision != case.round.revision:
        _forget_calculations(case)
    votes, convened = tuple(case.votes.values()), next(iter(case.calls_on(OPENING)), None)
    case.rounds.append(Round(len(case.rounds) + 1, case.revision, sitting, votes, late, convened))


def _post(case: Case, position: int, posted: e.MessagePosted) -> None:
    if posted.role in ("chat", "held"):
        _withdraw(case, position, posted.message)  # It may be an edit of one that counted.
        case.set_aside[posted.message] = posted
        return
    case.set_aside.pop(posted.message, None)
    case.revision += 1
    _note_change(case, position)
    if earlier := case.messages.get(posted.message):
        _correct(case, earlier.first_revision)
        message = replace(earlier, posted=posted, revision=case.revision, withdrawn=False)
    else:
        message = Message(posted, posted.written or posted.at, case.revision, case.revision)
    case.messages[posted.message] = message


def _withdraw(case: Case, position: int, message_id: str) -> None:
    if not (message := case.messages.get(message_id)) or message.withdrawn:
        return
    case.revision += 1
    _note_change(case, position)
    case.questions.pop(Topic("question", message_id), None)
    _correct(case, message.first_revision)
    if message.first_revision > case.round.revision:
        del case.messages[message_id]  # No round has read it, so none needs doing again.
    else:
        message.revision, message.withdrawn = case.revision, True


def _correct(case: Case, since: int) -> None:
    """Voids all that was made from the revisions that held an old text."""
    case.corrections.append(held := range(since, case.revision))
    for round in case.rounds:
        round.void |= round.revision in held
    if case.round.void:
        _forget_calculations(case)
        case.learned = None


def _forget_fetches(case: Case) -> None:
    """Empties what the record system gave before, and voids all that was made from it."""
    for ref, record in case.records.items():
        if record.resources:
            case.records[ref] = Record(name=record.name)
    _correct(case, since=0)


def _remask(case: Case, position: int, event: e.Remasked) -> None:
    def anew(text: UserText) -> UserText:
        return UserText(raw=text.raw, clean=event.texts.get(text.digest, text.clean))

    opened = case.opened
    case.opened = opened.model_copy(
        update={
            "title": event.title,
            "typed_title": opened.typed_title and anew(opened.typed_title),
            "background": anew(opened.background),
            "question": anew(opened.question),
            "options": {letter: anew(option) for letter, option in opened.options.items()},
        }
    )
    for message in case.messages.values():
        message.posted = message.posted.model_copy(update={"text": anew(message.posted.text)})
    for ref, record in case.records.items():
        changed = {"text": record.text and anew(record.text), "label": event.labels.get(ref, "")}
        case.records[ref] = record.model_copy(update=changed)
    case.revision += 1
    _note_change(case, position)
    _correct(case, since=0)


def _note_change(case: Case, position: int) -> None:
    """Makes a recheck due, if there is anything that the change could bear on."""
    case.facts_changed_at = position
    said = (call for calls in case.model_calls.values() for call in calls.values())
    long = len(case.opened.background.raw) > LONG or (case.records and case.messages)
    if long or case.alerts or any(call.topic.round for call in said):
        case.recheck_from = position


def _call(case: Case, position: int, call: e.ModelCalled) -> None:
    case.model_calls[call.topic, call.task][call.seat.id] = call
    case.use += call.use
    if call.topic == OPENING:
        case.round.convened = call
    if call.checked_at is not None and call.checked_at <= case.facts_changed_at:
        case.recheck_from = position
    match call.result:
        case Triage() | Experts() | Differential() if call.result.urgency == "emergency":
            if not case.alerts:
                case.alerts[position] = Alert((), call.revision)
        case Facts() as read:
            raised = any(alert.revision > case.read_up_to for alert in case.alerts.values())
            if read.urgency == "emergency" and not raised:
                flag = RedFlag(name=read.emergency, quote="", source=SECOND_READER)
                case.alerts[position] = Alert((flag,) if read.emergency else (), call.revision)
            if read.facts:
                _note_change(case, position)
            case.read_up_to = max(case.read_up_to, call.revision)


def _flag(case: Case, flagged: e.Flagged) -> None:
    if flagged.call is not None:
        case.call_flags[flagged.call] = flagged.findings
        return
    case.flags[flagged.topic] = flagged.findings
    holds = any(finding.severity == "hold" for finding in flagged.findings)
    if holds and case.learned and not case.learned.lesson.mistake:
        case.learned = None  # It is written again without what is now held.


def _forget_calculations(case: Case) -> None:
    """Drops calculations, whose inputs may have changed. A seat that wants one asks again."""
    fetches = case.fetched.items()
    case.fetched = {r: f for r, f in fetches if not any(s.calculated for s in f.sources)}


def _release(case: Case, position: int, released: e.Released) -> None:
    case.released[released.topic] = released
    case.questions.pop(released.topic.whole, None)
    if released.checked_at is not None and released.checked_at <= case.facts_changed_at:
        case.recheck_from = position
    if not released.final:
        return
    if case.reply and gist(case.reply.answer or "") != gist(released.reply.answer or ""):
        # New facts have overturned an answer that was thought to be right.
        case.outcomes = {key: m for key, m in case.outcomes.items() if m.verdict != "correct"}
    case.reply = released.reply


def _forget_abstentions(case: Case) -> None:
    """Makes failed calls due again, except those of earlier rounds, which are history."""
    past = {round.topic for round in case.rounds[:-1]}
    for (topic, _), calls in case.model_calls.items():
        if topic.whole not in past:
            for seat in [s for s, call in calls.items() if isinstance(call.result, Abstention)]:
                del calls[seat]
    if not case.current_reply:
        case.round.convened = next(iter(case.calls_on(OPENING)), None)
