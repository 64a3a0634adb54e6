"""What passed the gate: the reply, a workup's request, or the answer to a question."""

import re
from dataclasses import replace

from mdt.bot.card import Button, Card, Section, lines, sections
from mdt.bot.cards.wording import EDITED, label, shortened, when
from mdt.case.events import Released
from mdt.case.outputs import Answer
from mdt.case.panel import REVIEWER
from mdt.case.reply import Reply
from mdt.case.state import Case
from mdt.case.voting import dissents
from mdt.llm.models import is_toy

TOY = (
    "🧪 Written by a tiny demonstration model. Its medicine is worthless: it shows the machinery, "
    "and must never be used for a patient."
)
ONE_MODEL = "Agreement among copies of one model is not independent evidence."
NO_RECALL = "⚠️ Past lessons could not be looked up for this reply."
LIST_MARK = re.compile(r"\s*([-*•]|\d+[.)])\s")
VERDICTS = {"approve": "approved", "amend": "amended", "block": "blocked"}


def released_card(case: Case, released: Released) -> Card:
    reply = released.reply
    if released.final:
        card = _final(case, reply)
    elif released.topic in case.choices:
        card = _request(case, released)
    else:
        asked = next(iter(case.calls(released.topic, Answer).values()), None)
        body = sections(
            ("", reply.recommendation), ("Plan", _steps(reply.plan)), ("Cautions", reply.cautions)
        )
        title = "No answer can be given" if reply.verdict == "block" else ""
        card = Card(
            title, body + _sources(reply), asked.seat if asked else None, "Answer to your question"
        )
    conflicts = dict.fromkeys(finding.reason for finding in case.flags.get(released.topic, ()))
    marks = [f"⚠️ New facts conflict with this: {reason}" for reason in list(conflicts)[:5]]
    if not released.final and case.outdated(reply.revision):
        marks.append(EDITED)
    footer = (
        f"Safety review: {VERDICTS[reply.verdict]}. It can miss things. "
        f"Models: {', '.join(reply.models) or 'none answered'}. {card.footer}"
    )
    news = "the reply is ready" if released.final else "the panel has posted"
    return replace(
        card,
        persona=card.persona or REVIEWER,
        banners=(*marks, *card.banners, *([TOY] if any(map(is_toy, reply.models)) else [])),
        footer=footer.strip(),
        notice=f"Case {case.id}: {news}",
    )


def _final(case: Case, reply: Reply) -> Card:
    others = lines(f"• {p.answer} ({', '.join(p.holders)}). {p.reasons}" for p in reply.others)
    records = (case.records.get(upload.ref) for upload in case.uploads(reply.revision))
    unread = [record.name for record in records if record and record.unread]
    blocked = "There is none. The panel's answer was judged unsafe; a clinician must decide."
    body = sections(
        ("Recommendation", reply.recommendation or blocked),
        ("Plan", _steps(reply.plan)),
        ("Why", reply.reasons),
        ("Cautions", reply.cautions),
        ("What is missing", reply.missing),
        ("Files not read", ", ".join(unread)),
        ("How the panel voted", reply.tally),
        ("The minority's case" if reply.answer else "The positions", others),
        ("Lessons used", ", ".join(reply.lessons)),
        ("", NO_RECALL * reply.recall_failed),
    )
    return Card(
        title=label(case, reply),
        banners=_banners(case, reply),
        sections=body + _sources(reply) + _clinicians(case, reply),
        footer=ONE_MODEL if len(reply.models) == 1 else "",
        buttons=_buttons(case, reply),
    )


def _steps(plan: str) -> str:
    """On a phone, a step that wraps would otherwise read as two."""
    rows = [row for row in plan.splitlines() if row.strip()]
    listed = len(rows) < 2 or any(LIST_MARK.match(row) for row in rows)
    return plan if listed else lines(f"• {row}" for row in rows)


def _banners(case: Case, reply: Reply) -> tuple[str, ...]:
    marks = []
    if reply is not case.reply:
        marks.append("🚫 Superseded by a later reply. Do not act on this one.")
    elif not case.current_reply:
        marks.append("🚫 Superseded: the case has been reopened. Do not act on this one.")
    elif case.round.void:
        marks.append("✏️ A message that this rests on was edited or deleted. Press Reconsider.")
    if signed := case.signatures.get(reply.round):
        marks.append(f"✍️ {signed.decision.capitalize()} by {signed.by.name}, {when(signed.at)}.")
    else:
        marks.append("📝 Draft until a clinician signs it.")
    return tuple(marks)


def _clinicians(case: Case, reply: Reply) -> tuple[Section, ...]:
    """Votes stand apart from the AI's and word for word, as they were when the reply last stood."""
    round, current = case.rounds[reply.round - 1], reply is case.current_reply
    votes = case.votes.values() if current else case.rounds[reply.round].votes_heard
    said = lines(
        f"• {v.by.name}{', dissenting' * dissents(case, round, v)}: {v.answer}"
        + (f" “{v.why}”" if v.why else "")
        for v in votes
    )
    signed = case.signatures.get(reply.round)
    note = (
        (f"{signed.decision.capitalize()} by {signed.by.name}", signed.note) if signed else ("", "")
    )
    return tuple(replace(part, live=True) for part in sections(("Clinicians' votes", said), note))


def _sources(reply: Reply) -> tuple[Section, ...]:
    return tuple(
        Section(f"[{name}] {source.title}", shortened(source.text, 500), source.url)
        for name, source in reply.sources.items()
    )


def _buttons(case: Case, reply: Reply) -> tuple[Button, ...]:
    if reply is not case.current_reply:
        return ()
    value = f"{case.id}:{reply.round}"
    deciding = (Button("Sign", "sign", value, "primary"), Button("Vote", "vote", f"{case.id}"))
    marking = (Button("✅ Correct", "correct", value), Button("❌ Incorrect", "incorrect", value))
    return marking if reply.round in case.signatures else deciding + marking


def _request(case: Case, released: Released) -> Card:
    reply = released.reply
    body = sections(
        ("", reply.plan),
        ("Cautions", reply.cautions),
        ("Not ordered", lines(case.choices[released.topic].dropped)),
        ("", reply.tally if reply.verdict != "block" else ""),
    )
    waiting = case.awaits_results and released is case.request
    return Card(
        title=reply.recommendation or "This step was blocked. The panel will think again.",
        byline=f"Turn {reply.round}",
        sections=body + _sources(reply),
        buttons=(Button("Not available", "unavailable", f"{case.id}:{reply.round}"),) * waiting,
    )
