"""How each event changes a case."""

from collections.abc import Sequence
from typing import assert_never

from mdt.case import events as e
from mdt.case.outputs import Abstention
from mdt.case.state import Case, Message, Round, subject
from mdt.case.values import gist


def fold(case_id: int, log: Sequence[e.Event]) -> Case:
    opened = log[0]
    assert isinstance(opened, e.Opened)
    case = Case(case_id, opened, list(log), [Round(1, revision=0, sitting=1)], opened.terms.room)
    for event in log:
        _apply(case, event)
    return case


def _apply(case: Case, event: e.Event) -> None:
    match event:
        case e.MessagePosted():
            _hear(case, event)
        case e.Withdrew():
            _withdraw(case, event.message)
        case e.Asked():
            case.questions[f"question {event.message}"] = event
            case.asked.add(event.message)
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
        case e.OutcomeRecorded():
            kept = {who: m for who, m in case.outcomes.items() if m.reply == event.reply}
            case.outcomes = kept | {event.by.id: event}
        case e.OutcomeWithdrawn():
            case.outcomes.pop(event.by.id, None)
        case e.Retracted():
            case.outcomes = {}
        case e.Masked():
            case.placeholders |= event.placeholders
        case e.Flagged():
            case.flags[event.topic] = event.findings
        case e.Read():
            case.records[event.ref] = event.record
        case e.ContextReduced():
            case.context_budget = min(case.context_budget, event.room)
        case e.ModelCalled():
            case.model_calls[event.topic, event.task][event.seat.id] = event
            case.use += event.use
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
            _release(case, event)
        case e.Held():
            case.held = event.reason
        case e.Learned():
            case.learned = event
        case e.Opened() | e.Alerted() | e.Requested() | e.Rechecked():
            pass
        case _:
            assert_never(event)


def _begin(case: Case, sitting: int, late: bool = False) -> None:
    case.halt = None
    if case.revision != case.round.revision:
        _forget_calculations(case)
    votes = tuple(case.votes.values())
    case.rounds.append(Round(len(case.rounds) + 1, case.revision, sitting, votes, late))


def _hear(case: Case, said: e.MessagePosted) -> None:
    case.revision += 1
    earlier = case.messages.get(said.message)
    if earlier:
        _correct(case, earlier)
    first = earlier.first_revision if earlier else case.revision
    case.messages[said.message] = Message(said, case.revision, first)


def _withdraw(case: Case, message_id: str) -> None:
    case.deleted.add(message_id)
    if not (message := case.messages.get(message_id)):
        return
    case.revision += 1
    case.questions.pop(f"question {message_id}", None)
    _correct(case, message)
    if message.first_revision > case.round.revision:
        del case.messages[message_id]  # No round has read it, so none needs doing again.
    else:
        message.revision, message.withdrawn = case.revision, True


def _correct(case: Case, message: Message) -> None:
    """Nothing that was made from the message's old text may stand."""
    case.corrections.append(held := range(message.first_revision, case.revision))
    for round in case.rounds:
        round.void |= round.revision in held
    if case.round.void:
        _forget_calculations(case)
        case.learned = None


def _forget_calculations(case: Case) -> None:
    """Their inputs may have changed. A seat that still wants one asks again."""
    fetches = case.fetched.items()
    case.fetched = {r: f for r, f in fetches if not any(s.calculated for s in f.sources)}


def _release(case: Case, released: e.Released) -> None:
    case.released[released.topic] = released
    case.questions.pop(subject(released.topic), None)
    if not released.final:
        return
    if case.reply and gist(case.reply.answer or "") != gist(released.reply.answer or ""):
        # New facts have overturned an answer that was thought to be right.
        case.outcomes = {who: m for who, m in case.outcomes.items() if m.verdict != "correct"}
    case.reply = released.reply


def _forget_abstentions(case: Case) -> None:
    """Makes failed calls due again, except those of earlier rounds, which are history."""
    past = {round.topic for round in case.rounds[:-1]}
    for (topic, _), calls in case.model_calls.items():
        if subject(topic) not in past:
            for seat in [s for s, call in calls.items() if isinstance(call.result, Abstention)]:
                del calls[seat]
