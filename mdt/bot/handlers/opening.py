"""Opening a case."""

import asyncio
from collections.abc import Sequence
from string import ascii_uppercase
from zoneinfo import ZoneInfo

from mdt.bot.card import Field, Form, Mistake
from mdt.bot.cards.notices import ALERT
from mdt.bot.cards.wording import shortened
from mdt.bot.handlers.context import BotContext, Caller, Press, Response
from mdt.bot.handlers.meetings import listing_from_form
from mdt.bot.handlers.referral import LONGEST, Referral, read_options, read_referral
from mdt.case import events as e
from mdt.case.config import CaseConfig
from mdt.case.fold import fold
from mdt.case.state import Case
from mdt.case.values import Problem, now
from mdt.chart.build import chart_of
from mdt.orchestrator.checks import alert
from mdt.orchestrator.intake import Masker
from mdt.orchestrator.protocols import protocol_choices
from mdt.safety.rules import Rules

MAX_FILES = 100


def case_form(text: str) -> Form:
    typed = read_referral(text)
    options = "\n".join(typed.options)
    fields = (
        Field("title", "Title", optional=True, hint="Shown in the channel. Leave out names."),
        Field("background", "Background", "text", initial=typed.background or typed.question),
        Field("question", "Question", "text", True, typed.question if typed.background else ""),
        Field("options", "Answer options", "text", True, options, "One a line, if you have any."),
        Field(
            "files",
            "Records",
            "files",
            True,
            hint="Letters, results or exports, in most usual formats.",
        ),
        Field("protocol", "How to consult", "choice", initial="mdt", choices=protocol_choices()),
    )
    return Form("New case", "open", "", fields, "Ask the team")


async def submit_case(bot: BotContext, press: Press) -> Response:
    if press.values is None:
        return case_form("")
    referral = Referral(
        press.typed("background"),
        press.typed("question"),
        read_options(press.typed("options")),
        press.typed("title"),
    )
    try:
        terms = bot.terms(press.caller.place, press.typed("protocol") or "mdt")
    except Problem as problem:
        raise Mistake("protocol", str(problem)) from None
    listed = await listing_from_form(bot, press)
    await open_case(bot, press.caller, referral, terms, press.uploads, press.key, listed)
    return None


async def open_case(
    bot: BotContext,
    caller: Caller,
    referral: Referral,
    terms: CaseConfig,
    uploads: Sequence[e.Upload] = (),
    key: str | None = None,
    listed: Sequence[e.Event] = (),
) -> Case:
    text = f"{referral.title}\n{referral.background}\n{referral.question}"
    try:
        referral.check()
        if len(uploads) > MAX_FILES:
            raise Mistake("files", f"A case takes at most {MAX_FILES} files.")
        bot.count_case(caller)
    except Problem as problem:
        field = problem.field if isinstance(problem, Mistake) else "background"
        raise Mistake(field, await with_any_alert(bot.rules, text, str(problem))) from None
    events = await asyncio.to_thread(opening_events, caller, referral, terms, uploads)
    case = fold(0, events)
    flags = await asyncio.to_thread(bot.rules.alerts, chart_of(case))
    return await bot.log.open([*events, *alert(case, flags), *listed], key)


async def with_any_alert(rules: Rules, typed: str, refusal: str) -> str:
    """The refusal, after an alert if what was typed shows an emergency."""
    flags = await asyncio.to_thread(rules.red_flags, typed[: LONGEST["background"]])
    return f"🚨 {ALERT} {refusal}" if flags else refusal


def title_of(text: str) -> str:
    return shortened(" ".join(text[:200].split()), LONGEST["title"])


def opening_events(
    caller: Caller, referral: Referral, terms: CaseConfig, uploads: Sequence[e.Upload] = ()
) -> list[e.Event]:
    at = now()
    masker = Masker({}, at.astimezone(ZoneInfo(terms.timezone)).date())
    asked = "Which option is best?" if referral.options else "What do you advise?"
    background, question = (
        masker.write(referral.background),
        masker.write(referral.question or asked),
    )
    options = dict(zip(ascii_uppercase, map(masker.write, referral.options), strict=False))
    untitled = question.clean if referral.question else background.clean
    opened = e.Opened(
        at=at,
        by=caller.person,
        place=caller.place,
        title=title_of(referral.title or untitled),
        typed_title=masker.write(referral.title) if referral.title else None,
        background=background,
        question=question,
        options=options,
        uploads=tuple(uploads),
        terms=terms,
    )
    return [opened, *masker.events()]
