"""What passed the gate: the reply, a workup's request, or the answer to a question."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby

from mdt.bot.card import Button, Card, Section, lines, sections
from mdt.bot.cards.wording import EDITED, HELD, conflicts, label, shortened, when
from mdt.case.costs import carried_out, cost, money, requests
from mdt.case.events import Released, Signed
from mdt.case.outputs import Answer
from mdt.case.panel import REVIEWER
from mdt.case.reply import RECOMMENDATION, Reply, holds
from mdt.case.state import Case
from mdt.case.values import Finding, PlanStep
from mdt.case.voting import dissents
from mdt.llm.models import is_toy
from mdt.orchestrator.protocols import protocol_of

TOY = (
    "🧪 Written by a tiny demonstration model. Its medicine is worthless: it shows the machinery, "
    "and must never be used for a patient."
)
ONE_MODEL = "Agreement among copies of one model is not independent evidence."
NO_RECALL = "Past lessons could not be looked up for this reply."
NOT_ENGLISH = (
    "Some of this case is not in English. The rules were not measured on its language and masking "
    "is weaker there, so check drugs and doses yourself."
)
BLOCKED = (
    "There is no recommendation. The panel's answer was judged unsafe; a clinician must decide."
)
RECOMMENDATION_HELD = "⛔ The recommendation is held for your decision."
VERDICTS = {"approve": "approved", "amend": "amended", "block": "blocked"}
MAX_TITLE = 400


def released_card(case: Case, released: Released) -> Card:
    reply, later = released.reply, case.flags.get(released.topic, ())
    if released.final:
        card = _final(case, reply)
    elif released.topic in case.choices:
        card = _request(case, released, [*reply.findings, *later])
    else:
        card = _answer(case, released, [*reply.findings, *later])
    banners = conflicts(later)
    if not released.final and case.outdated(reply.revision):
        banners.append(EDITED)
    footer = (
        f"Safety review: {VERDICTS[reply.verdict]}. It can miss things. "
        f"Models: {', '.join(reply.models) or 'none answered'}. {card.footer}"
    )
    news = "the reply is ready" if released.final else "the panel has posted"
    return replace(
        card,
        persona=card.persona or REVIEWER,
        banners=(*banners, *card.banners, *([TOY] if any(map(is_toy, reply.models)) else [])),
        warning=card.warning or bool(later),
        footer=footer.strip(),
        notice=f"Case {case.id}: {news}",
        mention=card.mention or case.opened.by,
    )


def headline(case: Case, reply: Reply) -> str:
    """The recommendation, or why there is none to show."""
    if RECOMMENDATION in case.held_steps(reply):
        return RECOMMENDATION_HELD
    return BLOCKED if reply.verdict == "block" else reply.recommendation


def advice(case: Case, reply: Reply) -> tuple[Section, ...]:
    """A final reply's plan, holds, answers and warnings."""
    signed = case.signatures.get(reply.round)
    return _advice(reply, case.findings(reply), case.held_steps(reply), signed)


def disputes(reply: Reply) -> tuple[Section, ...]:
    others = lines(f"• {p.answer} ({', '.join(p.holders)}). {p.reasons}" for p in reply.others)
    return sections(
        ("Still disputed", reply.disputed),
        ("The minority's case" if reply.answer else "The positions", others),
    )


def votes(case: Case, reply: Reply) -> str:
    """Clinicians' votes word for word, as they were when the reply last stood."""
    round, current = case.rounds[reply.round - 1], reply is case.current_reply
    cast = case.votes.values() if current else case.rounds[reply.round].votes_heard
    offered = protocol_of(case).on_offer(case, round) if cast else ()
    return lines(
        f"• {vote.by.name}{', dissenting' if dissents(vote, offered) else ''}: {vote.answer}"
        + (f" “{vote.why}”" if vote.why else "")
        for vote in cast
    )


def signers_note(signed: Signed) -> str:
    """What the signer wrote, with what the rules said of it."""
    return lines([signed.note, *(_warning(f, {}, signed) for f in signed.findings)]).strip()


def _final(case: Case, reply: Reply) -> Card:
    records = (case.records.get(upload.ref) for upload in case.uploads(reply.revision))
    unread = [record.name for record in records if record and record.unread]
    signed, line = case.signatures.get(reply.round), headline(case, reply)
    note = (
        (f"{signed.decision.capitalize()} by {signed.by.name}", signers_note(signed))
        if signed
        else ("", "")
    )
    clinicians = sections(("Clinicians' votes", votes(case, reply)), note)
    body = (
        *sections(("Recommendation", line if len(line) > MAX_TITLE else "")),
        *(replace(section, live=True) for section in clinicians if case.config.version > 1),
        *advice(case, reply),
        *sections(("Why", reply.reasons)),
        *disputes(reply),
        *sections(
            ("❓ Question for you", reply.missing),
            ("Files not read", ", ".join(unread)),
            ("How the panel voted", reply.tally),
            ("Lessons applied", lines(f"• {teaching}" for teaching in reply.teachings)),
            ("", NO_RECALL if reply.recall_failed else ""),
        ),
        *_sources(reply),
        *(replace(section, live=True) for section in clinicians if case.config.version == 1),
    )
    return Card(
        title=line if len(line) <= MAX_TITLE else "",
        byline=label(case, reply),
        banners=_banners(case, reply),
        warning=reply is not case.reply_in_force or bool(case.held_steps(reply)),
        sections=body,
        footer=ONE_MODEL if len(reply.models) == 1 else "",
        buttons=_buttons(case, reply),
    )


def _advice(
    reply: Reply,
    findings: Sequence[Finding],
    held: dict[int, list[Finding]],
    signed: Signed | None = None,
    head: str = "Plan",
    skipping: Iterable[int] = (),
) -> tuple[Section, ...]:
    given: set[str] = set()

    def shown(step: int, text: str) -> str:
        """A step's text with its warnings, less any caution that an earlier step has shown."""
        its = [f for f in findings if f.step == step]
        beside = [f for f in its if f.severity == "hold" or f.reason not in given]
        given.update(f.reason for f in its)
        return lines([text, *dict.fromkeys(_warning(f, reply.responses, signed) for f in beside)])

    steps = [n for n in range(len(reply.steps)) if n not in held and n not in skipping]
    in_plan = {finding.reason for finding in findings if finding.step in (*steps, *held)}
    elsewhere = (
        f"{_warning(f, reply.responses, signed)} (“{shortened(f.item, 200)}”)"
        for f in findings
        if f.step is None or (f.step == RECOMMENDATION and f.reason not in in_plan)
    )
    unknown = ", ".join(reply.unknown_drugs)
    unchecked = [f"The rules do not know {unknown}, and have not checked it."] if unknown else []
    if not reply.in_english:
        unchecked.append(NOT_ENGLISH)
    numbered = {n: shown(n, f"{i}. {reply.steps[n].text}") for i, n in enumerate(steps, 1)}
    plan = [
        (heading, lines(numbered[n] for n in group))
        for heading, group in groupby(steps, lambda n: reply.steps[n].heading.strip())
    ]
    return sections(
        *((" · ".join(filter(None, [head, heading])), text) for heading, text in plan[:1]),
        *((heading or "Also", text) for heading, text in plan[1:]),
        (HELD, lines(shown(step, f"• {reply.text_of(step)}") for step in held)),
        *((part.question, part.response) for part in reply.answers),
        ("Warnings", lines([*dict.fromkeys(elsewhere), *unchecked])),
        ("Cautions", reply.cautions),
    )


def _warning(finding: Finding, responses: dict[str, str], signed: Signed | None) -> str:
    text = f"{'⛔' if finding.severity == 'hold' else '⚠️'} {finding.reason}"
    if response := responses.get(finding.reason):
        text += f" Reviewer: {response}"
    if signed and finding in signed.released:
        text += f" Released by {signed.by.name}: “{signed.reason}”"
    return text


def _banners(case: Case, reply: Reply) -> tuple[str, ...]:
    banners, signed = [], case.signatures.get(reply.round)
    if reply is not case.reply:
        banners.append("🚫 Superseded by a later reply. Do not act on this one.")
    elif reply is not case.reply_in_force:
        banners.append("🚫 Superseded: the case has been reopened. Do not act on this one.")
    elif not case.current_reply:
        banners.append("🔄 The case has been reopened. This stays in force until the next reply.")
    elif case.round.void:
        banners.append("✏️ A message that this rests on was edited or deleted. Press Reconsider.")
    if signed:
        at = when(case, signed.at)
        banners.append(f"✍️ {signed.decision.capitalize()} by {signed.by.name}, {at}.")
    elif reply is case.reply_in_force or case.config.version == 1:
        banners.append("📝 Draft until a clinician signs it.")
    return tuple(banners)


def _sources(reply: Reply) -> tuple[Section, ...]:
    return tuple(
        Section(f"[{name}] {source.title}", shortened(source.text, 500), source.url)
        for name, source in reply.sources.items()
    )


def _buttons(case: Case, reply: Reply) -> tuple[Button, ...]:
    if reply is not case.reply_in_force:
        return ()
    value = f"{case.id}:{reply.round}"
    deciding = (
        Button("Sign", "sign", value, "primary", opens=True),
        Button("Vote", "vote", f"{case.id}", opens=True),
    )
    marking = (
        Button("✅ Correct", "correct", value),
        Button("❌ Incorrect", "incorrect", value, opens=True),
    )
    assigning = (Button("Actions", "assign", value, opens=True),) if case.config.version > 1 else ()
    return marking + assigning if reply.round in case.signatures else deciding + marking


def _answer(case: Case, released: Released, findings: Sequence[Finding]) -> Card:
    reply, held = released.reply, holds(findings)
    answered = next(iter(case.calls(released.topic, Answer).values()), None)
    asked = case.messages.get(released.topic.of)
    text = "" if RECOMMENDATION in held else reply.recommendation
    return Card(
        title="No answer can be given" if reply.verdict == "block" else "",
        sections=(*sections(("", text)), *_advice(reply, findings, held), *_sources(reply)),
        persona=answered.seat if answered else None,
        byline="Answer to your question",
        mention=asked.posted.by if asked else None,
    )


def _request(case: Case, released: Released, findings: Sequence[Finding]) -> Card:
    reply, action, held = released.reply, case.choices[released.topic], holds(findings)
    prices = {test.name: test for test in action.tests} if case.config.show_prices else {}

    def priced(step: PlanStep) -> str:
        if not (test := prices.get(step.text)):
            return step.text
        return f"{test.name}: {money(case, test.price)}{' (estimate)' if test.estimate else ''}"

    is_text = isinstance(reply.plan, str)
    asked = [
        n for n, s in enumerate(reply.steps) if (is_text or s.action == "test") and n not in held
    ]
    total = reply.tally
    if case.config.show_prices and released in requests(case) and not total:
        so_far = [a for a in carried_out(case) if (a.topic.round or 0) <= reply.round]
        total = f"Cost with this step: {money(case, cost(case, so_far))}."
    beside = (f.model_copy(update={"step": None}) if f.step in asked else f for f in findings)
    body = (
        *sections(("", lines(f"{i}. {priced(reply.steps[n])}" for i, n in enumerate(asked, 1)))),
        *_advice(reply, [*beside], held, head="Meanwhile", skipping=asked),
        *sections(
            ("Not ordered", lines(action.dropped)), ("", "" if reply.verdict == "block" else total)
        ),
    )
    waiting = case.awaits_results and released is case.request
    decline = Button("Not available", "unavailable", f"{case.id}:{reply.round}")
    return Card(
        title=reply.recommendation or "This step was blocked. The panel will think again.",
        byline=f"Turn {reply.round}",
        sections=body + _sources(reply),
        buttons=(decline,) if waiting else (),
    )
