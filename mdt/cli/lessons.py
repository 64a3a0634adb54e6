"""`mdt lessons`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mdt.cli.running import Json, Limit, command, console, report, site_app, site_database

if TYPE_CHECKING:
    from mdt.case.lesson import Lesson

app = typer.Typer(help="What the team has learned from outcomes.", no_args_is_help=True)

Channel = Annotated[str | None, typer.Option(help="A channel, such as slack:C0123ABCD.")]


@app.command("list")
@command
async def list_lessons(channel: Channel = None, limit: Limit = 100, as_json: Json = False) -> None:
    """The latest lessons of every channel, newest first."""
    from mdt.case.values import Place
    from mdt.store.lessons import Lessons

    scopes = [str(Place.named(channel))] if channel else None
    async with site_database() as database:
        found = await Lessons(database).latest(scopes, limit + 1)
    _show(as_json, found[:limit])
    if len(found) > limit:
        typer.echo("There are older lessons. Raise --limit to see them.", err=True)


@app.command()
@command
async def search(
    text: str, channel: Channel = None, limit: Limit = 5, as_json: Json = False
) -> None:
    """Find lessons by meaning and by words."""
    from mdt.case.values import Place
    from mdt.safety.identifiers import deidentify

    place = Place.named(channel) if channel else None
    async with site_app() as mdt:
        _show(as_json, await mdt.memory.search(deidentify(text)[0], place, limit))


@app.command()
@command
async def retract(
    lesson_id: Annotated[str, typer.Argument(metavar="ID")], as_json: Json = False
) -> None:
    """Withdraw a lesson, so that no case recalls it."""
    from mdt.bot.terminal import operator
    from mdt.case.events import Retracted
    from mdt.case.values import Problem

    by = operator().person
    async with site_app() as mdt:
        if await mdt.lessons.remove(lesson_id):
            await mdt.audit.note(by.id, f"retracted lesson {lesson_id}")
        elif (found := await mdt.lessons.get([lesson_id])) and (case_id := found[0].case_id):
            await mdt.log.append(case_id, lambda _: [Retracted(by=by)], background=True)
        else:
            raise Problem(f"There is no lesson {lesson_id}. See: mdt lessons list")
    report(as_json, {"id": lesson_id, "retracted": True}, f"Lesson {lesson_id} is retracted.")


@app.command("import")
@command
async def import_file(file: Path, channel: Channel = None, as_json: Json = False) -> None:
    """Add the lessons of an exported file, to their own channels or to the one named."""
    from mdt.bot.terminal import operator
    from mdt.kb.transfer import import_lessons

    async with site_app() as mdt:
        added = await import_lessons(mdt.lessons, file, channel)
        await mdt.audit.note(operator().person.id, f"imported {added} lessons")
        await mdt.memory.sync()
    report(as_json, {"imported": added}, f"New lessons imported: {added}.")


@app.command()
@command
async def export(
    file: Annotated[Path | None, typer.Argument()] = None, as_json: Json = False
) -> None:
    """Write every lesson as JSON Lines, to a file or to standard output."""
    from mdt.kb.transfer import export_lessons
    from mdt.store.lessons import Lessons

    async with site_database() as database:
        count = await export_lessons(Lessons(database), file or sys.stdout)
    if file:
        report(as_json, {"exported": count}, f"Lessons written to {file}: {count}.")


@app.command()
@command
async def reindex(as_json: Json = False) -> None:
    """Build the LanceDB index afresh from SQL."""
    async with site_app() as mdt:
        count = await mdt.memory.reindex()
    report(as_json, {"indexed": count}, f"Lessons indexed: {count}.")


def _show(as_json: bool, found: Sequence["Lesson"]) -> None:
    if as_json or not found:
        rows = [lesson.model_dump(mode="json") | {"table": lesson.table} for lesson in found]
        report(as_json, rows, "No lessons found.")
        return
    from mdt.bot.card import Card
    from mdt.bot.cards.digest import lesson_section
    from mdt.bot.terminal.screen import draw

    console().print(*(draw(Card(sections=(lesson_section(x),), footer=x.scope)) for x in found))
