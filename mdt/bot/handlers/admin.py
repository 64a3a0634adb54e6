"""What only an administrator may do: erase a case, and pause the team."""

from mdt.bot.card import Card, Field, Form, Mistake, sections
from mdt.bot.handlers.context import STALE, BotContext, Press, Response
from mdt.case.values import Problem
from mdt.store.errors import CaseNotFound

REMAINS = (
    "What remains: people's own messages and files in the thread, digests already posted, exports "
    "and backups made earlier, whatever the chat platform or a model provider retains, on "
    "Postgres its write-ahead log, and the audit trail, which holds no clinical text."
)


def _admin(press: Press) -> str:
    if not press.caller.admin:
        raise Problem("Only an administrator can do that.")
    return press.caller.person.id


async def erase(bot: BotContext, press: Press) -> Response:
    _admin(press)
    case = await bot.index.existing(press.number(0))  # Its log may be damaged.
    if case.place != press.caller.place:
        raise CaseNotFound(f"There is no case {case.id} in this channel.")
    value = f"{case.id}:{case.opened_at}"
    if press.values is None:
        confirm = Field("number", f"Type {case.id} to confirm")
        intro = f"This erases case {case.id} ({case.title}) and its lesson, for good."
        return Form("Erase a case", "erase", value, (confirm,), "Erase", intro)
    if press.value != value:
        raise Problem(STALE)
    if press.typed("number") != str(case.id):
        raise Mistake("number", f"That is not {case.id}.")
    await bot.log.erase(case.id, press.caller.person)
    text = f"The bot's own posts are being blanked and deleted. {REMAINS}"
    return Card(f"Case {case.id} is erased", sections(("", text)))


async def pause(bot: BotContext, press: Press) -> Response:
    await bot.limits.pause(True, _admin(press))
    text = "No model is called until /mdt resume. Cases are kept, and alerts still go out."
    return Card("The team is paused", sections(("", text)))


async def resume(bot: BotContext, press: Press) -> Response:
    await bot.limits.pause(False, _admin(press))
    return Card("The team is back", sections(("", "Waiting cases go on in a few seconds.")))
