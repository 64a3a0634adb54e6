"""What a case's thread should show: a pure function of its log."""

from collections.abc import Iterator
from dataclasses import replace

from mdt.bot.card import Card, split
from mdt.bot.cards import notices
from mdt.bot.cards.outcome import outcome_card
from mdt.bot.cards.outputs import detail_card, output_card
from mdt.bot.cards.reply import released_card
from mdt.bot.cards.status import status_card
from mdt.bot.post import STATUS, Post, Priority
from mdt.case import events as e
from mdt.case.outputs import Abstention, Differential, Experts, Opinion, Triage
from mdt.case.state import Case

REPLY = "reply"


def posts(case: Case, room: int) -> list[Post]:
    """The status card, then the thread in order, with long cards in parts."""
    return [
        replace(post, key=f"{post.key}+{index}" if index else post.key, card=part)
        for post in whole_posts(case)
        for index, part in enumerate(split(post.card or Card(), room))
    ]


def whole_posts(case: Case, opinions_in_full: bool = False) -> list[Post]:
    """Where there is no More button to tap, opinions are wanted in full."""
    found = {STATUS: Post(STATUS, status_card(case))}
    stopped = max(
        (n for n, event in enumerate(case.log) if isinstance(event, e.Stopped)), default=0
    )
    for position, event in enumerate(case.log):
        for post in _posts_for(case, position, event, opinions_in_full):
            overtaken = position < stopped and isinstance(event, e.ModelCalled | e.Fetched)
            found.setdefault(post.key, replace(post, overtaken=overtaken and not post.urgent))
    return list(found.values())


def reply_round(key: str) -> int | None:
    """The round whose final reply this key belongs to, if it is one."""
    name, _, number = key.partition("+")[0].partition("-")
    return int(number) if name == REPLY else None


def _posts_for(case: Case, position: int, event: e.Event, in_full: bool) -> Iterator[Post]:
    key = f"{event.kind}-{position}"
    match event:
        case e.Opened():
            yield Post(key, notices.case_text(case))
        case e.Alerted():
            yield Post(key, notices.alert(case, event.flags), Priority.ALERT)
        case e.Read():
            yield Post(key, notices.record(case, event.record))
        case e.ModelCalled(task="Extract", result=result) if not isinstance(result, Abstention):
            yield Post("condensed", notices.condensed(case))
        case e.ModelCalled(result=result):
            if _first_to_see_an_emergency(case, position, event):
                yield Post("second-net", notices.alert(case, ()), Priority.ALERT)
            if isinstance(result, Abstention):  # Retries during an outage share one post.
                key = f"abstained-{event.topic}-{event.task}-{event.seat.id}"
            if in_full and isinstance(result, Opinion):
                yield Post(key, replace(detail_card(case, event), footer=""))
            elif card := output_card(case, position, event):
                yield Post(key, card)
        case e.Fetched():
            yield Post(key, notices.evidence(case, event))
        case e.Released():
            key = f"{REPLY}-{event.reply.round}" if event.final else key
            yield Post(key, released_card(case, event))
        case e.Flagged() if event.findings:
            yield Post(key, notices.flag(case, event.findings), Priority.ALERT)
        case e.Halted(outage=False):
            yield Post(key, notices.halt(case, event))
        case e.OutcomeRecorded():
            yield Post(f"outcome-{event.reply}", outcome_card(case, event.reply))
        case e.Requested():
            yield Post(f"record-{position}", notices.minutes(case), minutes=True)


def _first_to_see_an_emergency(case: Case, position: int, event: e.ModelCalled) -> bool:
    result = event.result
    return (
        isinstance(result, Triage | Experts | Differential)
        and result.urgency == "emergency"
        and not any(isinstance(earlier, e.Alerted) for earlier in case.log[:position])
    )
