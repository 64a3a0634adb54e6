"""Looking after a site: `mdt doctor`, `backup`, `restore`, and moving its store."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mdt.cli.running import Json, command, report

if TYPE_CHECKING:
    from mdt.operations.backup import Label

app = typer.Typer()


@app.command()
@command
async def doctor(
    download: Annotated[
        bool, typer.Option("--download", help="Fetch models that are not here yet, and try them.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Check the settings, tokens, scopes, models and store, and say how to fix each."""
    from mdt.operations.doctor import examine_site

    checks = await examine_site(download)
    lines = [
        f"{check.status:<5} {check.name}: {check.detail}" + (check.fix and f"\n      {check.fix}")
        for check in checks
    ]
    report(as_json, [check.as_json() for check in checks], "\n".join(lines))
    if any(check.status == "fail" for check in checks):
        raise typer.Exit(1)


@app.command()
@command
async def backup(
    to: Annotated[Path, typer.Argument(help="A new file, or a folder to make one in.")],
    as_json: Json = False,
) -> None:
    """Copy the cases, lessons and guidelines to one file. The bot can keep running."""
    from mdt.operations.backup import back_up, sqlite_folder
    from mdt.settings import load_settings

    file, label = await back_up(sqlite_folder(load_settings()), to)
    words = f"Wrote {file}. {_counts(label)}\nIt holds patients' details, and is not encrypted."
    report(as_json, {"file": str(file), **label.model_dump(mode="json")}, words)


@app.command()
@command
async def restore(
    file: Annotated[Path, typer.Argument(help="A file that `mdt backup` made.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Set aside the data that is there now.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Put a backup in the data folder. Stop the bot first."""
    from mdt.bot.terminal import operator
    from mdt.operations import restore as restoring
    from mdt.operations.backup import sqlite_folder
    from mdt.settings import load_settings

    folder = sqlite_folder(load_settings())
    done = await restoring.restore(file, folder, replace, operator().person.id)
    lines = [
        f"Restored the backup of {done.label.made:%Y-%m-%d %H:%M} UTC. {_counts(done.label)}",
        f"The next case is number {done.next_case}, so that no lost case's number is reused.",
    ]
    if done.erased_again:
        erased = ", ".join(map(str, done.erased_again))
        lines.append(f"Cases erased since the backup, and now erased again: {erased}.")
    if done.set_aside:
        lines.append(f"The old data is in {done.set_aside}. Delete it once you have checked.")
    result = done.label.model_dump(mode="json") | {
        "erased_again": done.erased_again,
        "next_case": done.next_case,
        "set_aside": done.set_aside and str(done.set_aside),
    }
    report(as_json, result, "\n".join(lines))


@app.command()
@command
async def accept_store(as_json: Json = False) -> None:
    """Go on with a store that has lost data, giving out no case number twice."""
    from mdt.bot.terminal import operator
    from mdt.operations import restore as restoring
    from mdt.settings import load_settings

    settings, by = load_settings(), operator().person.id
    next_case = await restoring.accept_store(settings.data_dir, settings.database_url, by)
    words = "The store has lost nothing that this machine knows of, and is left as it is."
    if next_case:
        words = (
            f"The store is in use again, and the next case is number {next_case}. "
            "If it is an older copy, erase again any case that was erased since."
        )
    report(as_json, {"accepted": bool(next_case), "next_case": next_case}, words)


@app.command()
@command
async def move_to_postgres(as_json: Json = False) -> None:
    """Copy the site in MDT_DATA_DIR to the empty database at MDT_DATABASE_URL."""
    from mdt.case.values import Problem
    from mdt.settings import load_settings
    from mdt.store.database import open_database
    from mdt.store.moving import copy_site

    settings = load_settings()
    folder, url = settings.data_dir, settings.database_url
    if not url:
        raise Problem("Set MDT_DATABASE_URL to the Postgres database to move to.")
    if not (file := folder / "mdt.db").exists():
        raise Problem(f"There is no site in {folder}. Set MDT_DATA_DIR.")
    async with open_database(folder) as source, open_database(folder, url) as target:
        rows = await copy_site(source, target)
    words = (
        f"Copied {rows['cases']} cases and {rows['lessons']} lessons. Keep MDT_DATABASE_URL set "
        f"from now on. Once you have checked, delete {file}: erasing a case no longer reaches it."
    )
    report(as_json, rows, words)


def _counts(label: "Label") -> str:
    return f"Cases: {label.cases}. Lessons: {label.lessons}. Guidelines: {label.guidelines}."
