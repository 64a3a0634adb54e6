"""`mdt doctor`: tries what a site depends on, changes nothing, and says how to fix each fault."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace

from mdt.case.values import Problem
from mdt.operations.doctor import models, record_system, site, slack, store, teams
from mdt.operations.doctor.check import Check
from mdt.operations.secrets import concealer
from mdt.settings import load_settings


async def examine_site(download: bool) -> list[Check]:
    try:
        settings = load_settings()
    except Problem as problem:
        fix = "Fix that, then run mdt doctor again for the other checks."
        return [Check("settings", "fail", str(problem), fix)]
    parts = {
        "settings": site.checks(settings),
        "store": store.checks(settings),
        "model": models.checks(settings, download),
        "embedder": models.embedder(settings, download),
        record_system.NAME: record_system.checks(settings),
        "slack": slack.checks(settings),
        "teams": teams.checks(settings),
    }
    found = await asyncio.gather(*map(_all, parts, parts.values()))
    conceal = concealer(settings)
    return [
        replace(check, detail=conceal(check.detail), fix=conceal(check.fix))
        for checks in found
        for check in checks
    ]


async def _all(name: str, checks: AsyncIterator[Check]) -> list[Check]:
    """Collects one part's checks. If it cannot go on, its error becomes its last check."""
    found = []
    try:
        async for check in checks:
            found.append(check)
    except Problem as problem:
        found.append(Check.of(name, problem))
    except Exception as error:  # Its message may quote a secret.
        detail = f"It could not be checked ({type(error).__name__})."
        found.append(Check(name, "fail", detail, f"Check the {name} settings for a mistake."))
    return found
