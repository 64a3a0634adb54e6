"""One case from a program or a terminal."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from mdt.app.wiring import App, open_app
from mdt.bot.handlers.opening import open_case, patient_upload
from mdt.bot.handlers.referral import read_referral
from mdt.bot.result import CaseResult, case_result
from mdt.bot.terminal import TERMINAL, operator
from mdt.bot.terminal.files import upload
from mdt.case.state import Case
from mdt.case.values import Patient, Place, Problem
from mdt.orchestrator.protocols import PROTOCOLS
from mdt.settings import Settings, load_settings
from mdt.settings.tables import MAX_ROUNDS

FIRST_REQUESTS = 0.6
"""Seconds in which a new process has sent its first requests."""


async def consult(
    text: str,
    *,
    attach: Sequence[str | Path] = (),
    protocol: str = "mdt",
    rounds: int | None = None,
    settings: Settings | None = None,
) -> CaseResult:
    """Runs a case until it rests. Raises Problem for a case or settings that cannot be used."""
    async with open_app(settings or load_settings()) as app:
        case = await start(app, text, attach, protocol, rounds)
        await app.advancing.rest(case.id)
        return case_result(await app.log.load(case.id))


async def start(
    app: App,
    text: str,
    attach: Sequence[str | Path] = (),
    protocol: str = "mdt",
    rounds: int | None = None,
    budget: float | None = None,
    channel: str | None = None,
    patient: Patient | None = None,
) -> Case:
    config = app.case_config(TERMINAL, protocol)
    if rounds is not None and not 1 <= rounds <= MAX_ROUNDS:
        raise Problem(f"Rounds must be from 1 to {MAX_ROUNDS}.")
    if budget is not None and not PROTOCOLS[config.protocol].has_costs:
        raise Problem("Only a workup has a budget. Add --protocol workup.")
    changes: dict[str, object] = {"rounds": rounds or config.rounds}
    if budget is not None:
        changes |= {"budget": budget, "show_prices": True}
    if channel:
        changes["lessons_of"] = Place.named(channel)
    uploads = [patient_upload(patient)] if patient else []
    uploads += (upload(Path(file)) for file in attach)
    config = config.model_copy(update=changes)
    case = await open_case(app.bot, operator(), read_referral(text), config, uploads)
    # The plan rules load while the model writes, so that no request or opinion waits for them.
    loop = asyncio.get_running_loop()
    loop.call_later(FIRST_REQUESTS, loop.run_in_executor, None, app.services.rules.warm_up)
    return case
