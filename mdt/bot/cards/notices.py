"""Posts by the bot itself: the case as given, alerts, and what became of files and look-ups."""

import re
from collections.abc import Sequence

from mdt.bot.card import Card, Section, counted, lines, sections
from mdt.case import events as e
from mdt.case.state import Case
from mdt.case.values import Finding, Record, RedFlag

ALERT = (
    "This may be an emergency. Act now and use your local escalation route; nobody has been paged."
)
GAP = re.compile(r"\[Page \d+ was not read|\[A picture|^Not read: ", re.MULTILINE)
"""How the readers mark, in a record's text, what they had to leave out."""


def case_text(case: Case) -> Card:
    opened = case.opened
    options = lines(f"{letter}. {option.raw}" for letter, option in opened.options.items())
    return Card(
        sections=sections(
            ("Background", opened.background.raw),
            ("Question", opened.question.raw),
            ("Options", options),
        ),
        notice=f"Case {case.id}",
    )


def unstored_alert(flags: Sequence[RedFlag]) -> Card:
    signs = lines(f"{flag.name}: “{flag.quote}”" for flag in flags)
    return Card(
        title=f"🚨 {ALERT}",
        sections=sections(("", signs)),
        footer="The panel has not read this message: the bot cannot reach this thread's case.",
        notice=f"🚨 {ALERT}",
        broadcast=True,
    )


def alert(case: Case, flags: Sequence[RedFlag]) -> Card:
    signs = lines(f"{flag.name}: “{flag.quote}”" for flag in flags)
    return Card(
        title=f"🚨 {ALERT}",
        sections=sections(("", signs or "The AI doing triage judged this an emergency.")),
        footer="The checks miss things: no alert never means no emergency.",
        notice=f"🚨 Case {case.id}: {ALERT}",
    )


def flag(case: Case, findings: Sequence[Finding]) -> Card:
    return Card(
        title="⚠️ New facts conflict with advice given above. Do not act on it unchecked.",
        sections=sections(("", lines(dict.fromkeys(finding.reason for finding in findings)))),
        notice=f"⚠️ Case {case.id}: new facts conflict with the reply",
    )


def record(case: Case, record: Record) -> Card:
    if record.unread:
        text = f"⚠️ {record.name} was not read, so the panel has not seen it. {record.unread}"
    elif record.text:
        text = f"📎 {record.name} was read ({len(record.text.raw):,} characters)."
        if gaps := len(GAP.findall(record.text.raw)):
            text += f" ⚠️ {counted(gaps, 'page or part', 'pages or parts')} of it could not be."
    else:
        text = f"📎 {record.name} goes to the model as an image, which is not de-identified."
    return Card(sections=(Section("", text),), notice=f"Case {case.id}: a file")


def condensed(case: Case) -> Card:
    text = (
        "🗂️ The records are too long for the model, so the panel reads a condensed version. "
        "Passages on allergies and current medicines are kept word for word; other detail may be "
        "lost, so reply with anything that matters."
    )
    return Card(sections=(Section("", text),), notice=f"Case {case.id}: records condensed")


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
    return Card(title, sections(("", halted.reason)), notice=f"Case {case.id}: {title.lower()}")


def minutes(case: Case) -> Card:
    """Shown only where a platform cannot take a file."""
    text = f"For the record of the meeting, run: mdt cases export {case.id}"
    return Card(sections=(Section("", text),), notice=f"Case {case.id}: record of the meeting")
