"""`mdt guidelines`."""

from pathlib import Path

import typer

from mdt.cli.running import Json, command, listing, report, site_app

app = typer.Typer(help="The site's own documents, which the panel can cite.", no_args_is_help=True)


@app.command()
@command
async def add(folder: Path, as_json: Json = False) -> None:
    """Index a folder of documents, or one file. A file added again replaces its old text."""
    async with site_app() as mdt:
        added = await mdt.guidelines.add(folder)
    rows = [{"file": name, "passages": n, "not_read": None} for name, n in added.indexed.items()]
    rows += [{"file": name, "passages": 0, "not_read": why} for name, why in added.unread.items()]
    columns = ["file", "passages", "not_read"] if added.unread else ["file", "passages"]
    listing(as_json, rows, columns, f"{folder} holds no documents.")
    raise typer.Exit(not added.indexed)


@app.command("list")
@command
async def list_files(as_json: Json = False) -> None:
    """The documents that are indexed."""
    async with site_app() as mdt:
        files = await mdt.guidelines.files()
    rows = [{"file": name, "passages": count} for name, count in files.items()]
    listing(as_json, rows, ["file", "passages"], "None yet. Try: mdt guidelines add FOLDER")


@app.command()
@command
async def remove(name: str, as_json: Json = False) -> None:
    """Take a document out, by the name that `list` shows."""
    from mdt.case.values import Problem

    async with site_app() as mdt:
        if not await mdt.guidelines.remove(name):
            raise Problem(f"There is no document {name}. See: mdt guidelines list")
    report(as_json, {"file": name, "removed": True}, f"{name} is removed.")
