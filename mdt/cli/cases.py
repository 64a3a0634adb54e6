"""`mdt cases`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

import typer

from mdt.cli.consult import Interactive
from mdt.cli.running import (
    Json,
    Limit,
    command,
    console,
    listing,
    print_json,
    report,
    site_app,
    site_database,
    write_document,
)

if TYPE_CHECKING:
    from mdt.case.state import Case

app = typer.Typer(help="List, show, resume, mark, export and erase cases.", no_args_is_help=True)

Id = Annotated[int, typer.Argument(metavar="ID", help="The case's number.")]
Format = Literal["docx", "markdown", "md", "json"]


@app.command("list")
@command
async def list_cases(limit: Limit = 100, as_json: Json = False) -> None:
    """The latest cases, newest first."""
    from datetime import UTC, datetime

    from mdt.store.case_index import CaseIndex

    async with site_database() as database:
        listed = await CaseIndex(database).latest(None, limit + 1)
    rows = [
        vars(case) | {"opened_at": f"{datetime.fromtimestamp(case.opened_at, UTC):%Y-%m-%dT%H:%MZ}"}
        for case in listed[:limit]
    ]
    columns = "id", "opened_at", "platform", "status", "signed", "outcome", "title"
    listing(as_json, rows, columns, "No cases yet. Open one with: mdt consult FILE")
    if len(listed) > limit:
        typer.echo("There are older cases. Raise --limit to see them.", err=True)


@app.command()
@command
async def show(
    case_id: Id,
    masked: Annotated[bool, typer.Option("--masked", help="Show what the panel saw.")] = False,
    as_json: Json = False,
) -> None:
    """A case's whole discussion."""
    from mdt.bot.handlers.masking import masked_case
    from mdt.bot.record import discussion
    from mdt.bot.result import case_result
    from mdt.bot.terminal.screen import draw
    from mdt.store.log import Log

    async with site_database() as database:
        case = await Log(database).load(case_id)
    if as_json:
        print_json(case_result(case).model_dump(mode="json"))
    else:
        console().print(*map(draw, [masked_case(case)] if masked else discussion(case)))
    raise typer.Exit(case.status == "failed")


@app.command()
@command
async def timeline(case_id: Id, as_json: Json = False) -> None:
    """What happened to the patient, oldest first, each line with its source and a quotation."""
    from mdt.chart.timeline import timeline
    from mdt.store.log import Log

    async with site_database() as database:
        case = await Log(database).load(case_id)
    rows = [vars(row) for row in timeline(case)]
    none = f"Case {case_id} has nothing with a date."
    listing(as_json, rows, ("date", "source", "text", "quote"), none)


@app.command()
@command
async def resume(
    case_id: Id,
    reply: Annotated[str, typer.Option(help="New facts, or what a workup asked for.")] = "",
    interactive: Interactive = None,
    as_json: Json = False,
) -> None:
    """Go on with a case that was interrupted, failed or is waiting."""
    import secrets

    from mdt.bot.handlers.context import Press
    from mdt.bot.handlers.messages import Message, on_message
    from mdt.bot.handlers.steering import reconsider
    from mdt.bot.terminal import operator
    from mdt.cli.following import follow

    async with site_app() as mdt:
        case = await mdt.reachable(case_id)
        caller = operator(case.opened.place)
        if reply := reply.strip():
            await on_message(mdt.bot, caller, case_id, Message(secrets.token_hex(4), reply))
        if reply or case.halt:
            await reconsider(mdt.bot, Press(caller, str(case_id)))
        await follow(mdt, await mdt.log.load(case_id), as_json, interactive)


@app.command()
@command
async def outcome(
    case_id: Id,
    correct: Annotated[bool, typer.Option("--correct", help="The answer was right.")] = False,
    incorrect: Annotated[str, typer.Option(metavar="ANSWER", help="The right answer.")] = "",
    partly: Annotated[bool, typer.Option("--partly", help="It was partly right.")] = False,
    why: Annotated[str, typer.Option(help="What confirmed the right answer.")] = "",
    as_json: Json = False,
) -> None:
    """Say how a case turned out, which makes its lesson."""
    from mdt.bot.cards.outcome import outcome_card
    from mdt.bot.handlers import outcomes
    from mdt.bot.handlers.context import Press
    from mdt.bot.result import case_result
    from mdt.bot.terminal import operator
    from mdt.bot.terminal.screen import draw
    from mdt.case.values import Problem

    if correct == bool(incorrect):
        raise Problem("Give either --correct or --incorrect ANSWER.")
    async with site_app() as mdt:
        case = await mdt.reachable(case_id)
        if not (reply := case.reply_in_force):
            raise Problem(f"Case {case_id} has no reply to judge: it is {case.status}.")
        if correct and reply.answer is None:
            raise Problem("The panel gave no answer. Give the right one with --incorrect ANSWER.")
        values = {"verdict": "partly" if partly else "incorrect", "answer": incorrect, "why": why}
        press = Press(operator(case.opened.place), f"{case_id}:{reply.round}", values)
        if correct:
            await outcomes.correct(mdt.bot, press, why or "A clinician's word")
        else:
            await outcomes.incorrect(mdt.bot, press)
        await mdt.advancing.rest(case_id)
        case = await mdt.log.load(case_id)
        try:
            await mdt.memory.sync()
        except Problem as problem:
            typer.echo(f"The lesson is kept, but is not yet indexed. {problem}", err=True)
    if as_json:
        print_json(case_result(case).model_dump(mode="json"))
    else:
        console().print(draw(outcome_card(case, reply.round)))
    raise typer.Exit(case_result(case).lesson is None)


@app.command()
@command
async def export(
    case_id: Id,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write.")
    ] = None,
    format: Annotated[Format | None, typer.Option(help="[default: by the file's ending]")] = None,
    full: Annotated[bool, typer.Option("--full", help="Add the whole discussion.")] = False,
    as_json: Json = False,
) -> None:
    """Write a case's one-page record. With no options it is written to case-ID.docx."""
    from mdt.bot.terminal import operator
    from mdt.case.values import Problem
    from mdt.store.audit import Audit
    from mdt.store.log import Log

    kind = format or (output.suffix[1:].lower() if output else "json" if as_json else "docx")
    if kind not in get_args(Format):
        raise Problem("Name a .docx, .md or .json file, or give --format.")
    async with site_database() as database:
        data = _exported(await Log(database).load(case_id), kind, full)
        await Audit(database).note(operator().person.id, "exported", case_id)
    if output or kind == "docx":
        write_document(data, output, f"case-{case_id}.docx", case_id, as_json)
    else:
        typer.echo(data, nl=False)


def _exported(case: "Case", kind: str, full: bool) -> bytes:
    from mdt.bot.record import as_markdown, as_word
    from mdt.bot.result import case_result

    if kind == "json":
        events = [event.model_dump(mode="json") for event in case.log]
        whole = case_result(case).model_dump(mode="json") | {"events": events}
        return f"{json.dumps(whole, indent=2)}\n".encode()
    return as_word(case, full) if kind == "docx" else as_markdown(case, full).encode()


@app.command()
@command
async def erase(
    case_id: Id,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    as_json: Json = False,
) -> None:
    """Erase a case and its lesson for good."""
    from mdt.bot.handlers.admin import REMAINS
    from mdt.bot.terminal import operator

    async with site_app() as mdt:
        case = await mdt.index.existing(case_id)
        if not yes:
            typer.confirm(f"Erase case {case_id} and its lesson for good?", abort=True, err=True)
        await mdt.log.erase(case_id, operator().person)
        scrubbed = await mdt.purge.catch_up()
        posts = [post for post in (await mdt.outbox.sent.of(case_id)).values() if post.ref]
    remains = REMAINS
    if not scrubbed:
        later = "by `mdt serve` within a day, or by the next command"
        remains = f"The database is busy or large, so its bytes are removed {later}. {remains}"
    if posts:
        where = case.platform.capitalize()
        remains = (
            f"`mdt serve` removes the bot's {len(posts)} posts in {where} when it runs. {remains}"
        )
    result = {"id": case_id, "erased": True, "remains": remains}
    report(as_json, result, f"Case {case_id} is erased. {remains}")
