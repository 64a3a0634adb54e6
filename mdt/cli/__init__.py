"""The `mdt` command. Each command imports what it needs when it runs, so all start quickly."""

import gc
import io
import os
import sys

import typer

from mdt.cli import (
    bot,
    calc,
    cases,
    consult,
    evaluate,
    guidelines,
    lessons,
    meetings,
    operations,
    teams,
)

app = typer.Typer(
    help="A multidisciplinary team of AI specialists. It drafts; a clinician decides.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (consult.app, bot.app, operations.app, calc.app):
    app.add_typer(commands)
app.add_typer(cases.app, name="cases")
app.add_typer(meetings.app, name="meetings")
app.add_typer(lessons.app, name="lessons")
app.add_typer(guidelines.app, name="guidelines")
app.add_typer(teams.app, name="teams")
app.add_typer(evaluate.app, name="eval")


def main() -> None:
    os.umask(0o077)  # Whatever we write may hold a case, so it is for its owner alone.
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe's encoding may have no emoji.
        sys.stdout.reconfigure(errors="replace")
    # Imports make few cycles, and looking for them, now and at exit, is a fifth of a short command.
    gc.set_threshold(50_000)
    try:
        app(prog_name="mdt")
    finally:
        gc.freeze()
