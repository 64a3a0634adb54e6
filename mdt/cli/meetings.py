"""`mdt meetings`. Each command fills in the form that its button opens in chat."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mdt.cli.running import (
    Json,
    Limit,
    command,
    console,
    listing,
    print_json,
    report,
    site_app,
    write_document,
)

if TYPE_CHECKING:
    from mdt.app.wiring import App
    from mdt.bot.card import Card, Form
    from mdt.bot.handlers.context import Press
    from mdt.case.state import Action, Case
    from mdt.meetings.agenda import Agenda
    from mdt.meetings.events import Paper
    from mdt.meetings.meeting import Meeting

app = typer.Typer(
    help="Run a meeting: its list, pack, decisions and actions.", no_args_is_help=True
)

Id = Annotated[int, typer.Argument(metavar="ID", help="The meeting's number.")]
CaseId = Annotated[int, typer.Argument(metavar="CASE", help="The case's number.")]
At = Annotated[str, typer.Option(metavar="TIME", help="Such as '2027-03-25 14:00' or 'thu 2pm'.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="The Word file to write.")]
Owners = Annotated[
    list[str] | None,
    typer.Option(
        "--action",
        metavar="STEP,OWNER,DAY",
        help="Give a step an owner, as in '2,Dr Lind,2027-04-01'. Your own plan is step 'note'.",
    ),
]


@app.command()
@command
async def new(
    name: str,
    at: At,
    weekly: Annotated[bool, typer.Option("--weekly", help="Repeat it every week.")] = False,
    cut_off: Annotated[float, typer.Option(help="Hours before it that the list closes.")] = 24,
    quorum: Annotated[str, typer.Option(help="Specialties, with commas between them.")] = "",
    checklist: Annotated[str, typer.Option(help="general, cancer, or a site's own.")] = "general",
    channel: Annotated[str, typer.Option(help="A chat's channel, as in slack:C0123ABCD.")] = "",
    as_json: Json = False,
) -> None:
    """Make a meeting."""
    from mdt.bot.handlers import meetings
    from mdt.bot.handlers.context import Press
    from mdt.bot.terminal import TERMINAL, operator
    from mdt.case.values import Place

    caller = operator(Place.named(channel) if channel else TERMINAL)
    values = {"name": name, "cut-off": f"{cut_off:g}", "quorum": quorum, "checklist": checklist}
    values["repeat"] = "weekly" if weekly else "once"
    async with site_app() as mdt:
        press = Press(caller, values=values)
        meeting = await meetings.make_meeting(mdt.bot, _at(mdt, press, at))
        await _follow_up(mdt)
        await _show(mdt, meeting.id, as_json)


@app.command("list")
@command
async def list_meetings(limit: Limit = 100, as_json: Json = False) -> None:
    """The latest meetings, in the order in which they start."""
    async with site_app() as mdt:
        rows = [_meeting(meeting) for meeting in await mdt.meetings.store.latest(None, limit)]
    none = "No meetings yet. Make one with: mdt meetings new NAME --at TIME"
    listing(as_json, rows, ("id", "at", "channel", "status", "name"), none)


@app.command()
@command
async def show(meeting_id: Id, as_json: Json = False) -> None:
    """A meeting's list, with what each case lacks or what was decided."""
    async with site_app() as mdt:
        await _show(mdt, meeting_id, as_json)


@app.command()
@command
async def add(
    meeting_id: Id,
    cases: Annotated[list[int], typer.Argument(metavar="CASE...", help="The cases' numbers.")],
    as_json: Json = False,
) -> None:
    """Put cases on the list, and check each against the meeting's checklist."""
    from mdt.bot.handlers import meetings

    async with _changing(meeting_id, as_json, cases=" ".join(map(str, cases))) as (mdt, press):
        await meetings.add_cases(mdt.bot, press)


@app.command()
@command
async def remove(meeting_id: Id, case_id: CaseId, as_json: Json = False) -> None:
    """Take a case off the list."""
    from mdt.bot.handlers import meetings
    from mdt.bot.handlers.context import Press

    async with _changing(meeting_id, as_json) as (mdt, press):
        await meetings.unlist(mdt.bot, Press(press.caller, f"{case_id}:{meeting_id}"))


@app.command()
@command
async def move(meeting_id: Id, at: At, as_json: Json = False) -> None:
    """Move a meeting, with its list. Later repeats keep the usual time."""
    from dataclasses import replace

    from mdt.bot.handlers import meetings

    async with _changing(meeting_id, as_json) as (mdt, press):
        form = await meetings.change(mdt.bot, replace(press, values=None))
        await meetings.change(mdt.bot, _at(mdt, _filled(press, form), at))


@app.command()
@command
async def cancel(
    meeting_id: Id,
    repeats: Annotated[bool, typer.Option("--repeats", help="Stop its repeats too.")] = False,
    as_json: Json = False,
) -> None:
    """Cancel a meeting. Its cases go to the next."""
    from mdt.bot.handlers import meetings

    async with _changing(meeting_id, as_json, which="all" if repeats else "once") as (mdt, press):
        await meetings.cancel(mdt.bot, press)


@app.command()
@command
async def attend(
    meeting_id: Id,
    name: Annotated[str, typer.Argument(help="Who is there.")],
    specialty: Annotated[str, typer.Option(help="What they are there for.")] = "",
    as_json: Json = False,
) -> None:
    """Record that someone is at the meeting."""
    from dataclasses import replace

    from mdt.bot.handlers import meetings
    from mdt.case.values import Person

    async with _changing(meeting_id, as_json, specialty="other", other=specialty) as (mdt, press):
        caller = replace(press.caller, person=Person(id=f"terminal:{name}", name=name))
        await meetings.attend(mdt.bot, replace(press, caller=caller))


@app.command()
@command
async def pack(meeting_id: Id, output: Output = None, as_json: Json = False) -> None:
    """Write the pack: a page for each case. By default it goes to meeting-ID-pack.docx."""
    async with site_app() as mdt:
        await _write(mdt, await _agenda(mdt, meeting_id), "pack", output, as_json)


@app.command()
@command
async def decide(
    meeting_id: Id,
    case_id: CaseId,
    amend: Annotated[str, typer.Option(metavar="TEXT", help="What is to be changed.")] = "",
    overrule: Annotated[str, typer.Option(metavar="TEXT", help="What to do instead.")] = "",
    defer: Annotated[str, typer.Option(metavar="REASON", help="List it for the next.")] = "",
    standard_care: Annotated[
        bool, typer.Option("--standard-care", help="Pass it without discussion.")
    ] = False,
    owners: Owners = None,
    release: Annotated[
        list[str] | None,
        typer.Option(metavar="HOLD", help="Release a hold, by the name that a refusal gives."),
    ] = None,
    reason: Annotated[str, typer.Option(help="Why you sign despite a warning or a hold.")] = "",
    unseen: Annotated[
        bool, typer.Option("--unseen", help="Sign, though the panel has not seen every reply.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Sign the panel's plan as the meeting's decision, or amend, overrule, pass or defer it."""
    from mdt.bot.card import Form, Mistake
    from mdt.bot.handlers import meeting_decisions
    from mdt.bot.handlers.context import Press
    from mdt.case.values import Problem

    given = {"Amend": amend, "Overrule": overrule, "Defer": defer}
    values = [{"decision": word, "note": text} for word, text in given.items() if text]
    values += [{"decision": meeting_decisions.STANDARD_CARE}] if standard_care else []
    if len(values) > 1:
        raise Problem("Give only one of --amend, --overrule, --defer and --standard-care.")
    typed = {"reason": reason, "unseen": "yes" if unseen else "", **(values[0] if values else {})}
    async with _changing(meeting_id, as_json) as (mdt, press):
        press = Press(press.caller, f"{case_id}:{meeting_id}")
        form, case = await meeting_decisions.decide(mdt.bot, press), await mdt.bot.case(press)
        assert isinstance(form, Form)
        if not values and form.fields[0].initial in ("", meeting_decisions.DEFER):
            raise Problem(f"Case {case_id} has no plan to accept. Use --overrule or --defer.")
        holds = [f.name.removeprefix("hold-") for f in form.fields if f.name.startswith("hold-")]
        if unknown := set(release or ()) - set(holds):
            raise Problem(
                f"{min(unknown)} is no hold. This case's are: {', '.join(holds) or 'none'}."
            )
        typed |= {f"hold-{name}": "release" for name in release or ()} | _owners(case, owners)
        try:
            again = await meeting_decisions.decide(mdt.bot, _filled(press, form, **typed))
        except Mistake as mistake:
            if mistake.field != "unseen":
                raise
            raise Problem(
                f"The panel has not seen every reply on case {case_id}. Add --unseen to sign "
                f"anyway, or have it read them: mdt cases resume {case_id} --reply TEXT"
            ) from None
        if isinstance(again, Form):
            warnings = "\n".join(row for row in again.intro.split("\n") if "In your note" in row)
            if not reason:
                raise Problem(f"{warnings}\nChange the note, or give --reason to sign it anyway.")
            typer.echo(warnings.replace("Not signed yet. ", ""), err=True)
            await meeting_decisions.decide(mdt.bot, _filled(press, again, **typed))


@app.command()
@command
async def end(meeting_id: Id, as_json: Json = False) -> None:
    """End the meeting. Cases that it did not reach go to the next."""
    from mdt.bot.handlers import meetings

    async with _changing(meeting_id, as_json) as (mdt, press):
        await meetings.end(mdt.bot, press)


@app.command()
@command
async def minutes(meeting_id: Id, output: Output = None, as_json: Json = False) -> None:
    """Show the minutes, or write them as a Word file."""
    from mdt.bot.cards.meeting import minutes_pages

    async with site_app() as mdt:
        agenda = await _agenda(mdt, meeting_id)
        if output:
            await _write(mdt, agenda, "minutes", output, as_json)
        elif as_json:
            print_json(_with_cases(agenda))
        else:
            _draw(*minutes_pages(agenda)[0])


@app.command()
@command
async def actions(
    owner: Annotated[str, typer.Option(help="Only this person's, by name.")] = "",
    as_json: Json = False,
) -> None:
    """The actions that are still to be done, with the soonest due first."""
    from mdt.bot.handlers.actions import actions_in

    async with site_app() as mdt:
        found = await actions_in(mdt.bot, await mdt.meetings.store.with_actions())
    rows = [_action(*pair) for pair in found]
    rows = [row for row in rows if owner.casefold() in ("", row["owner"].casefold())]
    listing(as_json, rows, ("case", "id", "due", "overdue", "owner", "text"), "No open actions.")


@app.command()
@command
async def assign(case_id: CaseId, owners: Owners = None, as_json: Json = False) -> None:
    """Give steps of any signed reply an owner and a due day."""
    from mdt.bot.handlers import actions
    from mdt.bot.handlers.context import Press
    from mdt.bot.terminal import operator
    from mdt.case.values import Problem

    if not owners:
        raise Problem("Say who is to do which step, as in: --action '2,Dr Lind,friday'")
    async with site_app() as mdt:
        case = await mdt.log.load(case_id)
        press = Press(operator(case.opened.place), str(case_id))
        form = await actions.assign(mdt.bot, press)
        await actions.assign(mdt.bot, _filled(press, form, **_owners(case, owners)))
        rows = [_action(*pair) for pair in await actions.actions_in(mdt.bot, [case_id])]
    listing(as_json, rows, ("case", "id", "due", "owner", "text"), "No open actions.")


@app.command()
@command
async def done(
    case_id: CaseId,
    action: Annotated[int, typer.Argument(help="Its ID, from `mdt meetings actions`.")],
    not_done: Annotated[str, typer.Option(metavar="REASON", help="It was not done.")] = "",
    as_json: Json = False,
) -> None:
    """Mark an action as done, or as not done."""
    from mdt.bot.handlers import actions
    from mdt.bot.handlers.context import Press
    from mdt.bot.terminal import operator
    from mdt.meetings.actions import open_actions

    async with site_app() as mdt:
        caller = operator((await mdt.index.existing(case_id)).place)
        press = Press(caller, f"{case_id}:{action}", {"reason": not_done})
        await actions.close(mdt.bot, press, done=not not_done)
        await mdt.advancing.rest()
        case = await mdt.log.load(case_id)
    row = _action(case, case.actions[action])
    ask = f" When you know how it turned out: mdt cases outcome {case_id}"
    report(as_json, row, f"Marked as {row['status']}.{'' if open_actions(case) else ask}")


@asynccontextmanager
async def _changing(
    meeting_id: int, as_json: bool, **values: str
) -> AsyncIterator[tuple["App", "Press"]]:
    """Yields a submitted form for the meeting, then does what has fallen due and shows the list."""
    from mdt.bot.handlers.context import Press
    from mdt.bot.terminal import operator

    async with site_app() as mdt:
        place = (await mdt.meetings.store.load(meeting_id)).place
        yield mdt, Press(operator(place), str(meeting_id), values)
        await _follow_up(mdt)
        await _show(mdt, meeting_id, as_json)


async def _follow_up(mdt: "App") -> None:
    """Runs the cut-offs and repeats that are due in the terminal's meetings. It ends none."""
    from mdt.bot.terminal import TERMINAL
    from mdt.case.values import now

    for meeting_id in await mdt.meetings.store.due([TERMINAL.platform], now()):
        await mdt.meetings.catch_up(meeting_id, now(), but=["end"])
    await mdt.advancing.rest()


def _filled(press: "Press", form: "Card | Form | None", **values: str) -> "Press":
    """The press that submits a form, with its own values wherever none is given."""
    from mdt.bot.card import Form
    from mdt.bot.handlers.context import Press

    assert isinstance(form, Form)
    return Press(press.caller, form.value, {f.name: f.initial for f in form.fields} | values)


def _at(mdt: "App", press: "Press", text: str) -> "Press":
    from dataclasses import replace

    from mdt.case.values import now
    from mdt.meetings.times import read_moment

    zone = mdt.meetings.zone_of(press.caller.place)
    local = read_moment(text, zone, now()).astimezone(zone)
    when = {"day": str(local.date()), "time": f"{local:%H:%M}"}
    return replace(press, values={**(press.values or {}), **when})


def _owners(case: "Case", typed: list[str] | None) -> dict[str, str]:
    """The form's values for each `--action`. Steps are numbered as the reply shows them."""
    from mdt.bot.handlers.actions import field_name
    from mdt.case.values import Problem
    from mdt.meetings.actions import NOTE

    reply = case.reply_in_force
    values: dict[str, str] = {}
    shown = [n for n in range(len(reply.steps)) if n not in case.held_steps(reply)] if reply else []
    steps = {str(number): step for number, step in enumerate(shown, 1)} | {"note": NOTE}
    for text in typed or ():
        step, _, rest = (part.strip() for part in text.partition(","))
        owner, _, day = (part.strip() for part in rest.rpartition(","))
        if step not in steps or not (owner and day):
            raise Problem(f"Write an action as STEP,OWNER,DAY. The steps are: {', '.join(steps)}.")
        values |= {field_name("owner", steps[step]): owner, field_name("due", steps[step]): day}
    return values


async def _agenda(mdt: "App", meeting_id: int) -> "Agenda":
    return await mdt.meetings.agenda(await mdt.meetings.store.load(meeting_id))


async def _show(mdt: "App", meeting_id: int, as_json: bool) -> None:
    from mdt.bot.cards.meeting import whole_list

    agenda = await _agenda(mdt, meeting_id)
    if as_json:
        print_json(_with_cases(agenda))
    else:
        _draw(whole_list(agenda))


def _draw(*cards: "Card") -> None:
    from mdt.bot.terminal.screen import draw

    console().print(*map(draw, cards))


async def _write(
    mdt: "App", agenda: "Agenda", paper: "Paper", output: Path | None, as_json: bool
) -> None:
    from mdt.bot.terminal import operator
    from mdt.case.values import Problem

    if output and output.suffix.lower() != ".docx":
        raise Problem("Name a .docx file.")
    id, data = agenda.meeting.id, await mdt.meetings.paper(agenda, paper)
    await mdt.audit.note(operator().person.id, f"meeting {id}: exported its {paper}")
    write_document(data, output, f"meeting-{id}-{paper}.docx", id, as_json)


def _meeting(meeting: "Meeting") -> dict[str, Any]:
    from zoneinfo import ZoneInfo

    plan, zone = meeting.plan, ZoneInfo(meeting.plan.timezone)
    return {
        "id": meeting.id,
        "name": plan.name,
        "channel": str(meeting.place),
        "at": plan.starts.astimezone(zone).isoformat(timespec="minutes"),
        "cut_off": plan.cut_off.astimezone(zone).isoformat(timespec="minutes"),
        "status": meeting.over.kind if meeting.over else "closed" if meeting.agenda else "open",
        "weekly": meeting.repeats,
        "next": meeting.next,
        "checklist": plan.checklist,
        "quorum": list(plan.quorum),
        "quorate": not meeting.absent,
        "present": [
            {"name": a.by.name, "specialty": a.specialty} for a in meeting.present.values()
        ],
    }


def _with_cases(agenda: "Agenda") -> dict[str, Any]:
    from dataclasses import asdict

    from mdt.bot.cards.meeting import minute

    cases = [
        {
            "id": item.case.id,
            "title": item.case.opened.title,
            "referrer": item.case.opened.by.name,
            "carried": item.listing.listed.carried,
            "ready": item.is_ready,
            "checklist": item.checklist and [asdict(checked) for checked in item.checklist],
            "result": item.result,
            "minute": str(minute(item, in_full=True)) if item.result else None,
            "actions": [_action(item.case, action) for action in item.case.actions.values()],
        }
        for item in agenda.items
    ]
    return _meeting(agenda.meeting) | {"cases": cases}


def _action(case: "Case", action: "Action") -> dict[str, Any]:
    from mdt.case.values import now
    from mdt.meetings.actions import overdue_at, state_of

    status = state_of(case, action)
    return {
        "case": case.id,
        "id": action.position,
        "text": action.assigned.text,
        "owner": action.assigned.owner.name,
        "due": str(action.assigned.due),
        "overdue": status == "open" and overdue_at(case, action) <= now(),
        "status": status,
    }
