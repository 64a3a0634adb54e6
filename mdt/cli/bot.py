"""Running the bot: `mdt serve`, `worker`, `pause`, `unpause` and `audit`."""

from typing import Annotated

import typer

from mdt.cli.running import (
    Json,
    Limit,
    command,
    listing,
    report,
    site_app,
    site_database,
    until_stopped,
)

app = typer.Typer()


@app.command()
@command
async def serve(
    host: Annotated[str | None, typer.Option(help="[default: 127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="[default: 3000]")] = None,
) -> None:
    """Run the bot until it is stopped."""
    from mdt.app.serving import serving
    from mdt.operations.logs import log_as_json
    from mdt.settings import load_settings

    given = {
        name: value for name, value in {"host": host, "port": port}.items() if value is not None
    }
    settings = load_settings().model_copy(update=given)
    log_as_json(settings)
    await until_stopped(serving(settings))


@app.command()
@command
async def worker() -> None:
    """Advance cases for `mdt serve` until stopped. It needs MDT_DATABASE_URL."""
    from mdt.app.working import working
    from mdt.operations.logs import log_as_json
    from mdt.settings import load_settings

    settings = load_settings()
    log_as_json(settings)
    await until_stopped(working(settings))


@app.command()
@command
async def pause(as_json: Json = False) -> None:
    """Stop all model calls, in every process. Cases are kept, and alerts still go out."""
    await _switch(True, as_json, "The team is paused until: mdt unpause")


@app.command()
@command
async def unpause(as_json: Json = False) -> None:
    """Let the team go on after a pause."""
    await _switch(False, as_json, "The team is back.")


async def _switch(paused: bool, as_json: bool, words: str) -> None:
    from mdt.bot.terminal import operator

    async with site_app() as mdt:
        await mdt.bot.limits.pause(paused, operator().person.id)
    report(as_json, {"paused": paused}, words)


@app.command()
@command
async def audit(
    case: Annotated[int | None, typer.Option(max=2**31 - 1, min=1, help="Only this case.")] = None,
    limit: Limit = 200,
    as_json: Json = False,
) -> None:
    """Who did what and when, with which model and prompts. It holds no clinical text."""
    from mdt.store.audit import Audit

    async with site_database() as database:
        rows = await Audit(database).latest(case, limit)
    columns = "at", "case_id", "who", "what", "model", "prompt_version"
    listing(as_json, rows, columns, "Nothing has happened yet.")
