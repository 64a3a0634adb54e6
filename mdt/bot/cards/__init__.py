"""What a case's thread should show: a pure function of its log."""

from collections.abc import Container, Iterator
from dataclasses import replace

from mdt.bot.card import Card, split
from mdt.bot.cards import notices
from mdt.bot.cards.brief import brief_card
from mdt.bot.cards.follow_up import follow_up_posts
from mdt.bot.cards.outcome import lesson_lost, outcome_card
from mdt.bot.cards.outputs import ballot_card, detail_card, output_card, repeats
from mdt.bot.cards.reply import released_card
from mdt.bot.cards.status import status_card
from mdt.bot.cards.wording import reply_key
from mdt.bot.post import STATUS, Post, Priority
from mdt.case import events as e
from mdt.case.outputs import (
    Abstention,
    Abstract,
    Analysis,
    Ballot,
    Extract,
    Facts,
    Opinion,
    Synopsis,
)
from mdt.case.state import Case
from mdt.orchestrator.condensing import too_long


def posts(case: Case, room: int) -> list[Post]:
    """The status card, then the thread in order, with long cards in parts."""
    return [
        replace(post, key=f"{post.key}+{index}" if index else post.key, card=part)
        for post in whole_posts(case)
        for index, part in enumerate(split(post.card or Card(), room))
    ]


def whole_posts(case: Case, opinions_in_full: bool = False) -> list[Post]:
    """The posts, unsplit. Where there is no More button to tap, opinions are wanted in full."""
    found = {STATUS: Post(STATUS, status_card(case))}
    stopped = max((n for n, x in enumerate(case.log) if isinstance(x, e.Stopped)), default=0)
    unposted = repeats(case)
    for position, event in enumerate(case.log):
        for post in _posts_for(case, position, event, opinions_in_full, unposted, found):
            overtaken = position < stopped and isinstance(event, e.ModelCalled | e.Fetched)
            found.setdefault(post.key, replace(post, overtaken=overtaken and not post.urgent))
    return list(found.values())


def reply_round(case: Case, key: str) -> int | None:
    """The round whose final reply this post, or part of a post, is."""
    rounds = (step.reply.round for step in case.released.values() if step.final)
    return next((round for round in rounds if key.partition("+")[0] == reply_key(round)), None)


def _repeats_a_source(case: Case, position: int, fetched: e.Fetched) -> bool:
    """Whether another seat's request, worded otherwise, has already brought the same sources."""
    earlier = (x.sources for x in case.log[:position] if isinstance(x, e.Fetched) and x.sources)
    return case.config.version > 1 and fetched.sources in earlier


def _posts_for(
    case: Case,
    position: int,
    event: e.Event,
    in_full: bool,
    unposted: dict[int, bool],
    posted: Container[str],
) -> Iterator[Post]:
    key = f"{event.kind}-{position}"
    soon = Priority.EMERGENCY_REPLY if case.open_alerts else Priority.REPLY
    if alert := case.alerts.get(position):
        name = key if isinstance(event, e.Alerted) else f"alert-{position}"
        card = notices.alert(case, position)
        yield Post(
            name if alert.flags or position != min(case.alerts) else "second-net",
            card,
            Priority.ALERT,
        )
    if case.config.version > 1 and (author := case.lessons_lost.get(position)):
        yield Post(f"lesson-lost-{position}", lesson_lost(case, event, author), Priority.REPLY)
    yield from follow_up_posts(case, position, event)
    match event:
        case e.Opened():
            yield Post(key, notices.case_text(case))
        case e.MessagePosted() if case.config.version > 1 or event.role == "held":
            for name, card in notices.on_message(case, position, event):
                yield Post(name, card, Priority.REPLY)
        case e.Read():
            yield Post(key, notices.record(case, event.record))
        case e.ModelCalled() if event.task == Synopsis.__name__:
            if "brief" not in posted:
                yield Post("brief", brief_card(case), Priority.REPLY)
        case e.ModelCalled() if event.task == Abstract.__name__:
            if "condensed" not in posted and too_long(case, case.revision):
                yield Post("condensed", notices.condensed(case))
        case e.Filed():
            yield Post(key, notices.filed(case, event), Priority.REPLY)
        case e.ModelCalled() if position not in unposted:
            yield from _call_posts(case, position, event, in_full, unposted)
        case e.Fetched() if not _repeats_a_source(case, position, event):
            yield Post(key, notices.evidence(case, event))
        case e.Released():
            key = reply_key(event.reply.round) if event.final else key
            yield Post(key, released_card(case, event), soon)
        case e.Flagged(call=None) if event.findings:
            yield Post(key, notices.flag(case, event.findings), Priority.ALERT)
        case e.Halted(outage=False):
            yield Post(key, notices.halt(case, event), soon)
        case e.OutcomeRecorded():
            yield Post(f"outcome-{event.reply}", outcome_card(case, event.reply), Priority.REPLY)
        case e.Requested():
            card = notices.record_of_meeting(case)
            yield Post(f"record-{position}", card, Priority.REPLY, record=event)


def _call_posts(
    case: Case, position: int, call: e.ModelCalled, in_full: bool, unposted: dict[int, bool]
) -> Iterator[Post]:
    key, card, group = f"{call.kind}-{position}", None, ""
    match call.result:
        case _ if call.task == Facts.__name__:
            return  # It speaks only by an alert or a warning, and the rules work without it.
        case Abstention():  # Retries during an outage share one post.
            key = f"abstained-{call.topic}-{call.task}-{call.seat.id}"
        case Extract():
            key, card = "condensed", notices.condensed(case)
        case Ballot():
            card = ballot_card(case, position, call)
        case Opinion() | Analysis():
            group = str(call.topic)
            if in_full and isinstance(call.result, Opinion):
                card = replace(detail_card(case, position), footer="")
    if card := card or output_card(case, position, unposted):
        yield Post(key, card, group=group)
