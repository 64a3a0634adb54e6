"""Following a case in the terminal until it rests, or until the person leaves."""

import asyncio
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress

import typer
from rich.console import Console
from rich.status import Status

from mdt.app.wiring import App
from mdt.bot.cards.status import progress
from mdt.bot.handlers.messages import LONGEST_MESSAGE
from mdt.bot.result import case_result
from mdt.bot.terminal import operator
from mdt.bot.terminal.conversation import Conversation
from mdt.bot.terminal.screen import Screen, plain
from mdt.case.state import Case
from mdt.case.values import Problem
from mdt.cli.running import console, print_json
from mdt.tasks import stop

LONGEST_LINE = 10 * LONGEST_MESSAGE
"""In bytes, of which a character takes up to four."""


async def follow(app: App, case: Case, as_json: bool, interactive: bool | None) -> None:
    """Shows the case as it goes on. Exits with status 1 if it has failed."""
    if interactive is None:
        interactive = sys.stdin.isatty() and sys.stdout.isatty() and not as_json
    out = console(quiet=as_json)
    watcher = _Watcher(app, case.id, out)
    watcher.screen.show(case)  # An alert must not wait for a model to load.
    app.log.listeners.append(lambda *_: watcher.changed.set())
    app.advancing.wake(case.id)
    watching = asyncio.create_task(watcher.watch())
    try:
        if case.status == "running":
            await app.models.start()
        if interactive:
            await _converse(
                watcher, Conversation(app.bot, operator(case.opened.place), case.id, out, _lines())
            )
        else:
            with watcher.spinner if out.is_terminal else nullcontext():
                await watcher.rest()
    except Problem as problem:
        raise Problem(f"{problem} The case is kept: mdt cases resume {case.id}") from None
    except asyncio.CancelledError:
        typer.echo(f"\nLeft. To go on: mdt cases resume {case.id}", err=True)
        raise
    finally:
        await stop(watching)  # A query cut short after the database has closed never returns.
    case = await app.log.load(case.id)
    if as_json:
        print_json(case_result(case).model_dump(mode="json"))
    closing = "" if case.current_reply else f" To go on: mdt cases resume {case.id}"
    out.print(plain(f"\nCase {case.id}: {progress(case)}{closing}", "bold"))
    if case.status == "failed":
        raise typer.Exit(1)


class _Watcher:
    def __init__(self, app: App, case_id: int, out: Console) -> None:
        self._app, self._case_id = app, case_id
        self.screen = Screen(out)
        self.spinner = Status("Starting", console=out)
        self.changed = asyncio.Event()

    async def watch(self) -> None:
        while await self.changed.wait():
            self.changed.clear()
            await self.show()

    async def show(self) -> Case:
        case = await self._app.log.load(self._case_id)
        self.screen.show(case)
        self.spinner.update(plain(progress(case)))
        return case

    async def rest(self) -> Case:
        await self._app.advancing.rest(self._case_id)
        return await self.show()


async def _converse(watcher: _Watcher, conversation: Conversation) -> None:
    """Takes a person's lines at any time, and each of a script's once the case is idle."""

    async def prompt() -> None:
        case = await watcher.rest()
        hint = f"\n{progress(case)} Reply, or: {await conversation.hint()}"
        conversation.console.print(plain(hint, "dim"))

    with suppress(EOFError):
        while True:
            prompting = asyncio.create_task(prompt())
            try:
                if not sys.stdin.isatty():
                    await prompting
                line = await conversation.read()
            finally:
                await stop(prompting)
            await conversation.take(line)
            await watcher.show()


def _lines() -> Callable[[], Awaitable[str]]:
    """Reads on a thread of its own, which unlike asyncio's does not hold up the exit."""
    loop, queue = asyncio.get_running_loop(), asyncio.Queue[str]()

    def pump() -> None:
        # Unbuffered: a buffered reader's lock, held at exit, makes Python abort.
        with suppress(RuntimeError), open(0, "rb", buffering=0, closefd=False) as keyboard:
            while line := keyboard.readline(LONGEST_LINE):
                loop.call_soon_threadsafe(queue.put_nowait, line.decode(errors="replace"))
                if len(line) == LONGEST_LINE:
                    break  # It will be refused, and its tail must not pass for a reply.
            loop.call_soon_threadsafe(queue.put_nowait, "")

    async def read() -> str:
        if line := await queue.get():
            return line
        raise EOFError

    threading.Thread(target=pump, daemon=True).start()
    return read
