"""`mdt consult` and `mdt demo`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mdt.cli.running import Json, command, site_app

if TYPE_CHECKING:
    from mdt.app.wiring import App
    from mdt.case.values import Patient

app = typer.Typer()

Interactive = Annotated[
    bool | None,
    typer.Option(help="Take replies and commands from standard input. [default: on a terminal]"),
]
LOOK_UP_TIMEOUT = 60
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
    patient: Annotated[
        str | None, typer.Option(metavar="ID", help="A record number to fetch from MDT_FHIR_URL.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask to confirm the patient.")] = False,
    interactive: Interactive = None,
    as_json: Json = False,
) -> None:
    """Put one case to the team. Closing lines such as "A. …" are its answer options."""
    from mdt.app.consulting import start
    from mdt.case.values import Problem
    from mdt.cli.following import follow

    text = _read(file)
    async with site_app() as mdt:
        if patient is not None and str(file) == "-" and not yes:
            raise Problem(
                "Standard input holds the case, so it cannot confirm a patient. Add --yes."
            )
        known = None if patient is None else await _confirmed(mdt, patient, yes)
        case = await start(mdt, text, attach or (), protocol, rounds, budget, channel, known)
        await follow(mdt, case, as_json, interactive if str(file) != "-" else False)


async def _confirmed(mdt: "App", number: str, yes: bool) -> "Patient":
    from mdt.bot.terminal import TERMINAL, operator
    from mdt.bot.terminal.screen import CONTROL

    found = await mdt.record_system.look_up(operator().person, TERMINAL, number, LOOK_UP_TIMEOUT)
    if not yes:
        question = CONTROL.sub("", f"{found}. Is this the patient? (--yes skips this.)")
        typer.confirm(question, abort=True, err=True)
    return found.patient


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
