"""Buttons that steer a discussion."""

from collections.abc import Sequence

from mdt.bot.cards.brief import sources_page
from mdt.bot.cards.outputs import detail_card
from mdt.bot.handlers.context import BotContext, Caller, Press, Response
from mdt.bot.handlers.opening import MAX_FILES
from mdt.case import events as e
from mdt.case.outputs import Opinion
from mdt.case.panel import LEAD
from mdt.case.state import Case
from mdt.case.values import Deidentified, Problem, Seat, UserText
from mdt.orchestrator.protocols import panel, protocol_of

MAX_INVITED = 6
NOT_AVAILABLE = Deidentified("What was asked for is not available.")


def stop_events(case: Case, caller: Caller) -> list[e.Event]:
    idle = case.current_reply or isinstance(case.halt, e.Stopped)
    return [] if idle and not case.questions else [e.Stopped(by=caller.person)]


def resume_events(case: Case, caller: Caller, afresh: bool = False) -> list[e.Event]:
    """Reopens a case that is at rest. A failed or stopped round is taken up where it left off."""
    interrupted = case.status in ("failed", "stopped")
    if interrupted and not (afresh or case.unseen):
        return [e.Retried(by=caller.person)]
    if case.current_reply or case.halt:
        return [e.Retried(by=caller.person), e.Reopened(by=caller.person)]
    return [e.Began()] if case.awaits_results and not afresh else []


def invite_events(case: Case, caller: Caller, seats: Sequence[Seat]) -> list[e.Event]:
    if protocol_of(case).fixed_panel:
        raise Problem(f"This protocol's roles are fixed. Try: ask {seats[0].title} …")
    seated = LEAD, *panel(case, case.round), *(seat for _, seat in case.invited)
    if not (new := [seat for seat in seats if seat not in seated]):
        raise Problem(f"{seats[0].title} is on the panel already.")
    if len(case.invited) + len(new) > MAX_INVITED:
        raise Problem(f"At most {MAX_INVITED} seats can be added to a case.")
    invitations = (e.Invited(by=caller.person, seat=seat) for seat in new)
    return [*invitations, *resume_events(case, caller, afresh=True)]


async def stop(bot: BotContext, press: Press) -> Response:
    await bot.change(press, lambda case: stop_events(case, press.caller))
    return None


async def reconsider(bot: BotContext, press: Press) -> Response:
    await bot.change(press, lambda case: resume_events(case, press.caller))
    return None


async def retry(bot: BotContext, press: Press) -> Response:
    """Retries what failed. If that was a lesson or the brief, the case is not reopened."""

    def decide(case: Case) -> list[e.Event]:
        if case.current_reply or not (case.halt or case.unseen):
            return [e.Retried(by=press.caller.person)]
        return resume_events(case, press.caller)

    await bot.change(press, decide)
    return None


async def unavailable(bot: BotContext, press: Press) -> Response:
    def decide(case: Case) -> list[e.Event]:
        turn = press.number(1)
        if not (case.awaits_results and case.request and case.request.reply.round == turn):
            raise Problem("The panel is no longer waiting for that.")
        text = UserText(raw=NOT_AVAILABLE, clean=NOT_AVAILABLE)
        by, id = press.caller.person, f"unavailable-{turn}"
        return [e.MessagePosted(by=by, message=id, text=text, role="fact", declines=turn)]

    await bot.change(press, decide)
    return None


async def record(bot: BotContext, press: Press, full: bool = False) -> Response:
    await bot.change(press, lambda _: [e.Requested(by=press.caller.person, full=full)])
    return None


async def refresh(bot: BotContext, press: Press) -> Response:
    def decide(case: Case) -> list[e.Event]:
        if not case.patient:
            raise Problem("This case was not opened with a record number.")
        if len(case.uploads(case.revision)) >= MAX_FILES:
            raise Problem(f"A case may have {MAX_FILES} files and refreshes. Open a new case.")
        return [e.RefreshRequested(by=press.caller.person)]

    await bot.change(press, decide)
    return None


async def file_again(bot: BotContext, press: Press) -> Response:
    await bot.change(press, lambda _: [e.FilingRequested(by=press.caller.person)])
    return None


async def sources(bot: BotContext, press: Press) -> Response:
    return sources_page(await bot.case(press), press.number(1))


async def dismiss(bot: BotContext, press: Press) -> Response:
    def decide(case: Case) -> list[e.Event]:
        if not (alert := case.alerts.get(press.number(1))):
            raise Problem("There is no such alert.")
        return (
            [] if alert.dismissed else [e.Dismissed(by=press.caller.person, alert=press.number(1))]
        )

    await bot.change(press, decide)
    return None


async def more(bot: BotContext, press: Press) -> Response:
    case = await bot.case(press)
    event = next(iter(case.log[press.number(1) :]), None)
    if isinstance(event, e.ModelCalled) and isinstance(event.result, Opinion):
        return detail_card(case, press.number(1))
    raise Problem("There is no such opinion.")
