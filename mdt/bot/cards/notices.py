"""Posts by the bot itself: the case as given, alerts, and what became of files and look-ups."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mdt.bot.card import Button, Card, Section, lines, sections
from mdt.bot.cards.wording import when
from mdt.case import events as e
from mdt.case.state import Case
from mdt.case.values import Finding, Record, RedFlag
from mdt.orchestrator.condensing import essentials_cut

ALERT = (
    "This may be an emergency. Act now and use your local escalation route; nobody has been paged."
)


def case_text(case: Case) -> Card:
    opened = case.opened
    options = lines(f"{letter}. {option.raw}" for letter, option in opened.options.items())
    return Card(
        sections=sections(
            ("Record number", case.patient.number if case.patient else ""),
            ("Background", opened.background.raw),
            ("Question", opened.question.raw),
            ("Options", options),
        ),
        notice=f"Case {case.id}",
    )


def unstored_alert(flags: Sequence[RedFlag]) -> Card:
    return Card(
        title=f"🚨 {ALERT}",
        sections=sections(("", _signs(flags))),
        warning=True,
        footer="The panel has not read this message: the bot cannot reach this thread's case.",
        notice=f"🚨 {ALERT}",
        broadcast=True,
    )


def alert(case: Case, position: int) -> Card:
    """The alert that the event at this position raised."""
    raised, banners = case.alerts[position], []
    if raised.dismissed:
        at = when(case, raised.dismissed.at)
        banners.append(f"✔️ Dismissed by {raised.dismissed.by.name}, {at}.")
    if raised.corrected:
        banners.append("✏️ What raised this has since been corrected, or has changed.")
    dismiss = Button("Dismiss", "dismiss", f"{case.id}:{position}")
    return Card(
        title=f"🚨 {ALERT}",
        sections=sections(("", _signs(raised.flags) or "The AI judged this an emergency.")),
        banners=tuple(banners),
        warning=not banners,
        footer="The checks miss things: no alert never means no emergency.",
        buttons=() if banners or case.config.version == 1 else (dismiss,),
        notice=f"🚨 Case {case.id}: {ALERT}",
        mention=case.opened.by,
        broadcast=True,
    )


def _signs(flags: Sequence[RedFlag]) -> str:
    return lines(
        f"{flag.name}: “{flag.quote}”" if flag.quote else f"{flag.name} (in the AI's judgement)"
        for flag in flags
    )


def flag(case: Case, findings: Sequence[Finding]) -> Card:
    return Card(
        title="⚠️ New facts conflict with advice given above. Do not act on it unchecked.",
        sections=sections(("", lines(dict.fromkeys(finding.reason for finding in findings)))),
        warning=True,
        notice=f"⚠️ Case {case.id}: new facts conflict with the reply",
        mention=case.opened.by,
    )


def on_message(case: Case, position: int, posted: e.MessagePosted) -> Iterator[tuple[str, Card]]:
    """What the bot says to a message in the thread, if anything, with the post's key."""
    if posted.role == "held":
        yield f"held-{posted.message}", _held(case, position, posted)
    elif posted.declines:
        text = f"{posted.by.name}: what turn {posted.declines} asked for is not available."
        yield f"declined-{position}", Card(sections=sections(("", text)), notice=f"Case {case.id}")
    elif (message := case.messages.get(posted.message)) and message.is_fact and not posted.mention:
        replies = (step.reply for step in case.released.values() if step.final)
        asked = next((r for r in reversed([*replies]) if r.revision < message.first_revision), None)
        following = case.rounds[asked.round :][:1] if asked else []
        if asked and asked.missing and all(r.revision >= message.first_revision for r in following):
            again = (Button("Reconsider", "reconsider", f"{case.id}", "primary"),)
            text = "If that answers the panel's question, press Reconsider for a new reply."
            card = Card(sections=sections(("", text)), buttons=() if following else again)
            yield f"answered-{asked.round}", replace(card, notice=f"Case {case.id}")


def _held(case: Case, position: int, posted: e.MessagePosted) -> Card:
    latest = case.set_aside.get(posted.message)
    waiting = latest is not None and latest.role == "held"
    text = (
        f"{posted.by.name}'s message seems to be about another patient, so the panel has not read "
        "it. For another patient, open a new case."
    )
    settled = "The panel reads it now." if posted.message in case.messages else "It was withdrawn."
    confirm = Button("It is this patient", "same-patient", f"{case.id}:{position}")
    return Card(
        sections=(
            Section("", text if waiting else f"A message was held back. {settled}", live=True),
        ),
        buttons=(confirm,) if waiting else (),
        notice=f"Case {case.id}: is this the same patient?",
        mention=posted.by,
    )


def record(case: Case, record: Record) -> Card:
    if record.unread:
        text = f"⚠️ {record.name} was not read, so the panel has not seen it. {record.unread}"
    elif record.text:
        read = f"📎 {record.name} was read ({len(record.text.raw):,} characters)."
        text = read + (
            " Entries have changed, so it replaces what was read before." if record.replaces else ""
        )
    elif record.image:
        text = f"📎 {record.name} goes to the model as an image, which is not de-identified."
    else:
        text = f"📎 {record.name} has nothing new."
    text = lines([text, *(f"⚠️ {gap}" for gap in record.gaps)])
    return Card(sections=(Section("", text),), notice=f"Case {case.id}: a file")


def filed(case: Case, filing: e.Filed) -> Card:
    signed = case.log[filing.signature]
    assert isinstance(signed, e.Signed)
    what = f"The record that {signed.by.name} signed"
    if not filing.problem:
        text = f"🗄️ {what} is filed in the record system."
        return Card(sections=sections(("", text)), notice=f"Case {case.id}: filed")
    again = (Button("File it again", "file", f"{case.id}", "primary"),)
    return Card(
        sections=sections(("", f"⚠️ {what} may not have been filed. {filing.problem}")),
        buttons=again if [*case.filings.values()][-1] is filing else (),
        notice=f"Case {case.id}: not filed",
        mention=signed.by,
    )


def condensed(case: Case) -> Card:
    text = (
        "🗂️ The records are too long for the model, so the panel reads a condensed version. "
        "Passages on allergies and current medicines are kept word for word; other detail may be "
        "lost, so reply with anything that matters."
    )
    cut = f"⚠️ {essentials_cut(case):,} lines about allergies or medicines did not fit even so."
    return Card(
        sections=(Section("", text),),
        banners=(cut,) if essentials_cut(case) else (),
        notice=f"Case {case.id}: records condensed",
    )


def evidence(case: Case, fetched: e.Fetched) -> Card:
    request = fetched.request
    found = tuple(
        Section(f"[{label}] {source.title}", source.text if source.calculated else "", source.url)
        for source, label in case.labels.items()
        if source in fetched.sources
    )
    return Card(
        byline=f"🔎 {request.tool}: {request.query[:200]}",
        sections=found or sections(("", fetched.problem)),
        notice=f"Case {case.id}: evidence",
    )


def halt(case: Case, halted: e.Halted) -> Card:
    title = "No recommendation" if halted.status == "failed" else "The panel is waiting"
    notice = f"Case {case.id}: {title.lower()}"
    return Card(title, sections(("", halted.reason)), notice=notice, mention=case.opened.by)


def record_of_meeting(case: Case) -> Card:
    """Shown only where a platform cannot take a file."""
    text = f"For the record of the meeting, run: mdt cases export {case.id}"
    return Card(sections=(Section("", text),), notice=f"Case {case.id}: record of the meeting")
