"""Opening a case."""

import asyncio
import secrets
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from mdt.bot.card import Field, Form, Mistake
from mdt.bot.cards.notices import ALERT
from mdt.bot.cards.wording import shortened
from mdt.bot.handlers.context import BotContext, Caller, Press, Response
from mdt.bot.handlers.meetings import listing_from_form, with_meetings
from mdt.bot.handlers.referral import LONGEST, Referral, read_options, read_referral
from mdt.case import events as e
from mdt.case.config import CaseConfig
from mdt.case.fold import fold
from mdt.case.state import Case
from mdt.case.values import Patient, Problem, digest, now
from mdt.chart.build import chart_of
from mdt.ehr.fetch import RECORD_SYSTEM
from mdt.orchestrator.checks import alert
from mdt.orchestrator.intake import Masker
from mdt.orchestrator.protocols import protocol_choices
from mdt.safety.rules import Rules

if TYPE_CHECKING:
    from mdt.ehr.patients import Found

MAX_FILES = 100
MAX_FORMS = 1000
FILES_HINT = "Letters, results or exports, in most usual formats."
FORM_TIMEOUT = 2.5
"""Slack waits three seconds for the answer to a form."""


async def case_form(bot: BotContext, caller: Caller, text: str = "") -> Form:
    typed = read_referral(text)
    options = "\n".join(typed.options)
    hint = "Fetches the patient's record, once you have confirmed their name."
    number = Field("patient", "Record number", optional=True, hint=hint)
    fields = (
        Field("title", "Title", optional=True, hint="Shown in the channel. Leave out names."),
        *([number] if bot.record_system.serves(caller.place) else []),
        Field("background", "Background", "text", initial=typed.background or typed.question),
        Field("question", "Question", "text", True, typed.question if typed.background else ""),
        Field("options", "Answer options", "text", True, options, "One a line, if you have any."),
        Field("files", "Records", "files", True, hint=FILES_HINT),
        Field("protocol", "How to consult", "choice", initial="mdt", choices=protocol_choices()),
    )
    return await with_meetings(bot, caller, Form("New case", "open", "", fields, "Ask the team"))


async def submit_case(bot: BotContext, press: Press) -> Response:
    if press.values is None:
        return await case_form(bot, press.caller)
    referral = Referral(
        press.typed("background"),
        press.typed("question"),
        read_options(press.typed("options")),
        press.typed("title"),
    )
    try:
        config = bot.case_config(press.caller.place, press.typed("protocol") or "mdt")
    except Problem as problem:
        raise Mistake("protocol", str(problem)) from None
    listed, uploads = await listing_from_form(bot, press), _files(bot, press)
    if press.typed("patient"):
        found = await _look_up(bot, press)
        if press.typed("confirm") != digest(found.patient.id):
            return await _confirmation(bot, press, found, uploads)
        uploads = (patient_upload(found.patient), *uploads)
    await open_case(bot, press.caller, referral, config, uploads, press.key, listed)
    return None


def patient_upload(patient: Patient) -> e.Upload:
    return e.Upload(name=RECORD_SYSTEM, ref="record system", patient=patient)


async def _look_up(bot: BotContext, press: Press) -> "Found":
    caller = press.caller
    try:
        bot.count_action(caller)
        number = press.typed("patient")
        found = await bot.record_system.look_up(caller.person, caller.place, number, FORM_TIMEOUT)
        if press.typed("confirm") == "no" and press.part(0) == digest(found.patient.id):
            raise Problem("Correct the record number, or clear it to go on without the record.")
    except Problem as problem:
        raise Mistake(
            "patient", await with_any_alert(bot.rules, _typed(press), str(problem))
        ) from None
    return found


async def _confirmation(
    bot: BotContext, press: Press, found: "Found", uploads: tuple[e.Upload, ...]
) -> Form:
    """The form again as it was filled in, asking privately whether this is the patient."""
    form, who = await case_form(bot, press.caller), digest(found.patient.id)
    choices = {who: "Yes, this is the patient", "no": "No"}
    fields = [Field("confirm", "Is this the patient?", "choice", choices=choices)]
    fields += (replace(field, initial=press.typed(field.name)) for field in form.fields)
    intro = await with_any_alert(bot.rules, _typed(press), f"{found}. Only you see this.")
    token = ""
    if uploads:  # No platform lets a form open with its files.
        bot.set_aside[f"{press.caller.person.id} {(token := secrets.token_hex(8))}"] = uploads
        for oldest in list(bot.set_aside)[:-MAX_FORMS]:
            del bot.set_aside[oldest]
        intro += f"\nAlready attached: {shortened(', '.join(u.name for u in uploads), 1000)}"
    return replace(form, value=f"{who}:{token}", fields=tuple(fields), intro=intro)


def _files(bot: BotContext, press: Press) -> tuple[e.Upload, ...]:
    """The form's files, with those that it had before it asked about the patient."""
    earlier = bot.set_aside.get(f"{press.caller.person.id} {press.part(1)}", ())
    if press.part(1) and not (earlier or press.uploads):
        raise Mistake("files", "The bot has restarted and lost the files. Attach them again.")
    return tuple(dict.fromkeys([*earlier, *press.uploads]))


def _typed(press: Press) -> str:
    return "\n".join(map(press.typed, ("title", "background", "question")))


async def open_case(
    bot: BotContext,
    caller: Caller,
    referral: Referral,
    config: CaseConfig,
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
    events = await asyncio.to_thread(opening_events, caller, referral, config, uploads)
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
    caller: Caller, referral: Referral, config: CaseConfig, uploads: Sequence[e.Upload] = ()
) -> list[e.Event]:
    at = now()
    masker = Masker({}, at.astimezone(ZoneInfo(config.timezone)).date())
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
        terms=config,
    )
    return [opened, *masker.events()]
