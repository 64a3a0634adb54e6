"""What every command shares: running to the end, and printing results and problems."""

import json
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ParamSpec

import typer

if TYPE_CHECKING:
    from rich.console import Console

    from mdt.app.wiring import App
    from mdt.store.database import Database

P = ParamSpec("P")
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Limit = Annotated[int, typer.Option(min=1, max=10**9, help="Show at most this many.")]
BAD_INPUT = 2


def command(function: Callable[P, Coroutine[Any, Any, None]]) -> Callable[P, None]:
    """Runs a coroutine as a command. A Problem is printed as it is, with no traceback."""

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        import asyncio

        from mdt.case.values import Problem

        try:
            asyncio.run(function(*args, **kwargs))
        except Problem as problem:
            typer.echo(f"mdt: {problem}", err=True)
            raise typer.Exit(BAD_INPUT) from None

    return run


async def until_stopped(service: AbstractAsyncContextManager[object]) -> None:
    """Runs a service until SIGTERM, even one that is starting. A second ends the process."""
    import asyncio
    import gc
    import signal
    import sys

    # After each call to a socket or the store, the loop waits this long for a thread that is busy.
    sys.setswitchinterval(0.0005)
    loop = asyncio.get_running_loop()

    def stop() -> None:
        loop.remove_signal_handler(signal.SIGTERM)
        stopping.reschedule(0)

    try:
        async with asyncio.timeout(None) as stopping:
            loop.add_signal_handler(signal.SIGTERM, stop)
            async with service:
                gc.freeze()  # Going through what the start has loaded would hold up an alert.
                gc.set_threshold(5_000, 5, 100)
                await asyncio.Future()
    except TimeoutError:
        if not stopping.expired():
            raise


def site_app() -> AbstractAsyncContextManager["App"]:
    from mdt.app.wiring import open_app
    from mdt.settings import load_settings

    return open_app(load_settings())


def site_database() -> AbstractAsyncContextManager["Database"]:
    """Opens the store alone, for commands that need not wait for the whole app to be imported."""
    from mdt.settings import load_settings
    from mdt.store.database import open_database

    settings = load_settings()
    return open_database(settings.data_dir, settings.database_url)


def console(quiet: bool = False, stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(quiet=quiet, stderr=stderr, markup=False, emoji=False, highlight=False)


def print_json(result: object) -> None:
    typer.echo(json.dumps(result, indent=2))


def report(as_json: bool, result: object, words: str) -> None:
    typer.echo(json.dumps(result, indent=2) if as_json else words)


def write_document(data: bytes, output: Path | None, default: str, id: int, as_json: bool) -> None:
    """Writes a case's or a meeting's file. Only one that the person named is overwritten."""
    from mdt.case.values import Problem

    file = output or Path(default)
    try:
        with file.open("wb" if output else "xb") as target:
            target.write(data)
    except OSError as error:
        raise Problem(f"{file} was not written: {error.strerror}. Name one with -o.") from None
    report(as_json, {"id": id, "file": str(file)}, f"Wrote {file}. It is not de-identified.")


def listing(
    as_json: bool, rows: Sequence[Mapping[str, Any]], columns: Iterable[str], none: str
) -> None:
    """Prints every field as JSON, or the named columns as a table. The last may be long."""
    if as_json or not rows:
        report(as_json, rows, none)
        return
    names = list(columns)
    table = [[name.replace("_", " ").upper() for name in names]]
    table += [[_cell(row[name]) for name in names] for row in rows]
    widths = [max(len(row[index]) for row in table) for index in range(len(names) - 1)]
    for row in table:
        typer.echo("  ".join([*map(str.ljust, row, widths), row[-1]]).rstrip())


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = "" if value is None else str(value)
    return "".join(char if char.isprintable() else " " for char in text)
