"""`mdt consult` and `mdt demo`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mdt.cli.running import Json, command, site_app

app = typer.Typer()

Interactive = Annotated[
    bool | None,
    typer.Option(help="Take replies and commands from standard input. [default: on a terminal]"),
]
DEMO_CASE = Path(__file__).with_name("demo_case.txt")


@app.command()
@command
async def demo(as_json: Json = False) -> None:
    """Take a bundled case to its reply, on a tiny model that runs on this machine."""
    from mdt.app.consulting import start
    from mdt.app.wiring import open_app
    from mdt.cli.following import follow
    from mdt.settings import load_settings

    toy: dict[str, object] = {
        "model": "demo",
        "models": {},
        "context_tokens": None,
        "evidence": {},
        "embedding": None,
    }
    async with open_app(load_settings().model_copy(update=toy)) as mdt:
        case = await start(mdt, DEMO_CASE.read_text("utf-8"), rounds=2)
        await follow(mdt, case, as_json, interactive=False)


@app.command()
@command
async def consult(
    file: Annotated[
        Path,
        typer.Argument(help="The case, or - for standard input.", allow_dash=True, metavar="FILE"),
    ],
    attach: Annotated[list[Path] | None, typer.Option(help="A record. May be repeated.")] = None,
    protocol: Annotated[
        str, typer.Option(help="mdt, report, workup, or a variant such as workup/budgeted.")
    ] = "mdt",
    rounds: Annotated[
        int | None, typer.Option(help="The most rounds, or a workup's turns.")
    ] = None,
    budget: Annotated[float | None, typer.Option(min=0, help="What a workup may spend.")] = None,
    channel: Annotated[
        str | None, typer.Option(help="Share the lessons of a channel, such as slack:C0123ABCD.")
    ] = None,
    interactive: Interactive = None,
    as_json: Json = False,
) -> None:
    """Put one case to the team. Closing lines such as "A. …" are its answer options."""
    from mdt.app.consulting import start
    from mdt.cli.following import follow

    text = _read(file)
    async with site_app() as mdt:
        case = await start(mdt, text, attach or (), protocol, rounds, budget, channel)
        await follow(mdt, case, as_json, interactive if str(file) != "-" else False)


def _read(file: Path) -> str:
    from mdt.case.values import Problem
    from mdt.chart.readers import MAX_BYTES, read_record

    try:
        with sys.stdin.buffer if str(file) == "-" else file.open("rb") as source:
            data = source.read(MAX_BYTES + 1)
        return read_record(file.name if file.suffix else "case.txt", data) if data.strip() else ""
    except OSError as error:
        raise Problem(f"{file} cannot be read: {error.strerror}.") from None
    except Problem as problem:
        raise Problem(f"The case in {file} was not read. {problem}") from None
