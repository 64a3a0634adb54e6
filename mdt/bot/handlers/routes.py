"""Which command or button does what."""

from collections.abc import Awaitable, Callable
from functools import partial

from mdt.bot.card import Mistake
from mdt.bot.cards import reply_round
from mdt.bot.cards.outcome import BASES
from mdt.bot.channel import Unavailable
from mdt.bot.handlers import (
    actions,
    admin,
    deciding,
    lookups,
    masking,
    meeting_decisions,
    meetings,
    messages,
    opening,
    outcomes,
    steering,
)
from mdt.bot.handlers.context import STALE, BotContext, Caller, Press, Response
from mdt.bot.handlers.messages import LONGEST_MESSAGE
from mdt.case.values import Problem

Handler = Callable[[BotContext, Press], Awaitable[Response]]

COMMANDS: dict[str, Handler] = {
    "help": lookups.show_help,
    "list": lookups.list_cases,
    "meeting": meetings.show,
    "actions": actions.list_actions,
    "lessons": lookups.search_lessons,
    "digest": lookups.digest,
    "erase": admin.erase,
    "pause": admin.pause,
    "resume": admin.resume,
}

ON_A_MEETING: dict[str, Handler] = {
    "new-meeting": meetings.schedule,
    "manage": meetings.manage,
    "change-meeting": meetings.change,
    "cancel-meeting": meetings.cancel,
    "end-meeting": meetings.end,
    "add-cases": meetings.add_cases,
    "attend": meetings.attend,
    "pack": partial(meetings.request_paper, paper="pack"),
    "minutes": partial(meetings.request_paper, paper="minutes"),
    "decide-next": meeting_decisions.decide_next,
    "decide-any": meeting_decisions.decide_any,
}
"""The buttons whose value begins with a meeting's number. Any other's begins with a case's."""

ACTIONS: dict[str, Handler] = {
    **ON_A_MEETING,
    "open": opening.submit_case,
    "more": steering.more,
    "stop": steering.stop,
    "retry": steering.retry,
    "continue": steering.reconsider,
    "reconsider": steering.reconsider,
    "unavailable": steering.unavailable,
    "record": steering.record,
    "full-record": partial(steering.record, full=True),
    "sources": steering.sources,
    "refresh": steering.refresh,
    "file": steering.file_again,
    "dismiss": steering.dismiss,
    "same-patient": messages.confirm_patient,
    "masked": masking.show_masked,
    "remask": masking.remask,
    "vote": deciding.vote,
    "sign": deciding.sign,
    "list-case": meetings.list_case,
    "unlist": meetings.unlist,
    "decide": meeting_decisions.decide,
    "assign": actions.assign,
    "done": partial(actions.close, done=True),
    "not-done": partial(actions.close, done=False),
    "correct": outcomes.correct,
    "incorrect": outcomes.incorrect,
    "retract": outcomes.retract,
    "erase": admin.erase,
    **{f"confirm-{basis}": partial(outcomes.correct, basis=basis) for basis in BASES},
}


async def command(bot: BotContext, caller: Caller, text: str) -> Response:
    """What follows `/mdt`. Raises Problem, whose message is for the caller."""
    name, rest = [*text.split(maxsplit=1), "", ""][:2]
    name = name.lower() or "help"
    if name in ("new-case", "new"):
        return await opening.case_form(bot, caller, rest)
    if name not in COMMANDS:
        raise Problem("That is not a command. Try /mdt new-case or /mdt help.")
    bot.count_action(caller)
    return await COMMANDS[name](bot, Press(caller, rest.strip()))


async def act(bot: BotContext, action: str, press: Press) -> Response:
    """A button or a form. Raises Problem, or Mistake for one of the form's fields."""
    if action not in ACTIONS:
        raise Problem("That button no longer works.")
    if press.post is not None and action != "open":
        await _check_post(bot, action, press)
    if action not in ("stop", "open"):  # Stop always works, and opening has a limit of its own.
        bot.count_action(press.caller)
        await _check_lengths(bot, press)
    return await ACTIONS[action](bot, press)


async def _check_post(bot: BotContext, action: str, press: Press) -> None:
    """Refuses a button under a post that is not its own case's or meeting's, as after a restore."""
    sent, place = bot.outbox.sent, press.caller.place
    own = -press.number(0) if action in ON_A_MEETING else press.number(0)
    was_in_doubt = await sent.any_in_doubt(own)
    thread, key = await sent.find_any(place, press.post or "") or (None, "")
    if thread is None and was_in_doubt:
        raise Unavailable("the platform has not yet confirmed a post")
    if thread != own:
        raise Problem(STALE)
    if action == "sign" and reply_round(await bot.case(press), key) != press.number(1):
        raise Problem(STALE)


async def _check_lengths(bot: BotContext, press: Press) -> None:
    for name, text in (press.values or {}).items():
        if len(text) > LONGEST_MESSAGE:
            refusal = f"This may have {LONGEST_MESSAGE:,} characters. Shorten it."
            raise Mistake(name, await opening.with_any_alert(bot.rules, text, refusal))
