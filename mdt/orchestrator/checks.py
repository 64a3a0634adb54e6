"""Applying the rules to a case: alerts from its chart, and findings beside its advice."""

import asyncio
import re
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import TypeVar, TypeVarTuple

from mdt.bulk import run_bulk
from mdt.case import events as e
from mdt.case import outputs as o
from mdt.case.fold import LONG, fold
from mdt.case.reply import RECOMMENDATION, Draft, Reply
from mdt.case.state import Case
from mdt.case.values import Finding, PlanStep, RedFlag, now
from mdt.case.voting import recommendation
from mdt.chart.build import chart_of
from mdt.chart.model import Chart
from mdt.safety.rules import Rules

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

SAME_ALERT = timedelta(minutes=5)
POSTED_AS_ADVICE = (
    *(o.Summary, o.Check, o.Analysis, o.Report, o.Ballot),
    *(o.Differential, o.Choice, o.Challenge, o.Stewardship),
)
_READER = ThreadPoolExecutor(1, "charts")
"""One thread, since more would only take turns at the interpreter, ahead of people's input."""
_NOTICE_OF_FORMAT_0001 = re.compile(r"\[Withheld for a clinician to decide: [^\]]*\]")


def is_long(chart: Chart) -> bool:
    return sum(len(source.written) for source in chart.sources) > LONG


async def on_chart(
    case: Case, function: Callable[[Chart, *Arguments], T], *arguments: *Arguments
) -> T:
    """Calls the function with the case's chart, apart from people's input if the chart is long."""
    chart = chart_of(case)
    if is_long(chart):
        return await run_bulk(function, chart, *arguments)
    return await asyncio.get_running_loop().run_in_executor(_READER, function, chart, *arguments)


def alert(case: Case, flags: Sequence[RedFlag], in_chart: bool = True) -> list[e.Event]:
    """An alert for the flags, less any that the same words raised moments ago, as in an edit."""
    recent = (
        a for position, a in case.alerts.items() if abs(now() - case.log[position].at) < SAME_ALERT
    )
    raised = {flag for earlier in recent if not earlier.corrected for flag in earlier.flags}
    new = tuple(flag for flag in flags if flag not in raised)
    return [e.Alerted(flags=new, in_chart=in_chart)] if new else []


def after_change(
    rules: Rules, case: Case, events: Sequence[e.Event], new: Collection[str] = ()
) -> list[e.Event]:
    """The alerts and flags that must be stored with a change. `new` are the ids of its sources.

    In a long case only the short sources are read, so that no alert or acknowledgement waits. The
    `Recheck` step then reads them all.
    """
    after = fold(case.id, [*case.log, *events])
    chart = chart_of(after)
    if is_long(chart):
        short = [s for s in chart.sources if not s.attached and len(s.written) <= LONG]
        kept = {*short[:1], *short[-20:], *(s for s in chart.sources if s.id in new)}
        chart = Chart((source for source in chart.sources if source in kept), chart.today)
        return alert(after, rules.alerts(chart, new))
    return [
        *corrected_alerts(chart, rules, after),
        *alert(after, rules.alerts(chart, new)),
        *reply_flags(chart, rules, after),
    ]


def corrected_alerts(chart: Chart, rules: Rules, case: Case) -> list[e.Event]:
    """Ends the open alerts whose facts the chart no longer shows."""
    live = {at: a for at, a in case.alerts.items() if a.in_chart and a in case.open_alerts}
    shown = {flag.name for flag in rules.alerts(chart)} if live else set()
    ended = (at for at, a in live.items() if shown.isdisjoint(flag.name for flag in a.flags))
    return [e.AlertCorrected(alert=position) for position in ended]


def reply_flags(chart: Chart, rules: Rules, case: Case) -> list[e.Event]:
    """Flags each released text that is still in use with what the rules have found since."""
    events: list[e.Event] = []
    for topic, released in case.released.items():
        reply = released.reply
        if case.reply is None or reply.round >= case.reply.round:
            found = _beyond(check_draft(chart, rules, reply), reply.findings)
            if released.final and (signed := case.signatures.get(reply.round)) and signed.note:
                found += _beyond(check_texts(chart, rules, [signed.note]), signed.findings)
            if found != case.flags.get(topic, ()):
                events.append(e.Flagged(topic=topic, findings=found))
    return events


def call_flags(chart: Chart, rules: Rules, case: Case) -> list[e.Event]:
    """Flags each seat's post with what the rules have found since."""
    events: list[e.Event] = []
    for position, call in enumerate(case.log):
        if isinstance(call, e.ModelCalled) and (texts := advice_in(case, call.result)):
            found = _beyond(check_texts(chart, rules, texts), call.findings)
            if found != case.call_flags.get(position, ()):
                events.append(e.Flagged(topic=call.topic, findings=found, call=position))
    return events


def advice_in(case: Case, output: o.Output | o.Abstention) -> list[str]:
    """The texts of an output that the thread shows before any review."""
    if isinstance(output, o.Opinion):
        return [f"{recommendation(case, output.answer)}\n\n{output.plan}", output.reasons]
    if not isinstance(output, POSTED_AS_ADVICE):
        return []
    fields = type(output).model_fields.items()
    return [text for name, f in fields if f.annotation is str and (text := getattr(output, name))]


def check_texts(chart: Chart, rules: Rules, texts: Sequence[str]) -> tuple[Finding, ...]:
    """The findings in texts that are each read alone, one for each reason."""
    found = rules.check(chart, [_NOTICE_OF_FORMAT_0001.sub("\n", text) for text in texts])
    unique = {f.reason: f.model_copy(update={"step": None}) for each in found for f in each}
    return tuple(unique.values())


def check_draft(chart: Chart, rules: Rules, draft: Draft) -> tuple[Finding, ...]:
    """The findings in a draft or a reply, each pointing at its step.

    The recommendation and the answers are read with the plan, which may stop what they replace.
    Other prose weighs alternatives, so two drugs in it are not taken to be given together.
    """
    plan = draft.plan
    steps = [PlanStep(action="start", text=plan or ".")] if isinstance(plan, str) else [*plan]
    together = [
        *steps,
        PlanStep(action="start", text=draft.recommendation or "."),
        *(PlanStep(action="advise", text=part.response or ".") for part in draft.answers),
    ]
    together = [
        step.model_copy(update={"text": _NOTICE_OF_FORMAT_0001.sub("\n", step.text)})
        for step in together
    ]
    prose = [draft.reasons, draft.cautions if isinstance(draft, Reply) else ""]
    prose += (position.answer for position in draft.others)

    def located(finding: Finding) -> Finding:
        step = finding.step
        if step is not None and step >= len(steps):
            step = RECOMMENDATION if step == len(steps) else None
        elif isinstance(plan, str):
            step = next((n for n, s in enumerate(draft.steps) if finding.item in s.text), None)
        return finding.model_copy(update={"step": step})

    found = [located(finding) for finding in rules.check(chart, [together])[0]]
    found += (f for f in check_texts(chart, rules, prose) if f.kind != "interaction")
    in_steps = {finding.reason for finding in found if finding.step is not None}
    unique = {
        (f.step, f.reason): f for f in found if f.step is not None or f.reason not in in_steps
    }
    return tuple(unique.values())


def _beyond(found: Sequence[Finding], known: Sequence[Finding]) -> tuple[Finding, ...]:
    """The findings that are new, or graver than before. A reason may quote a changing result."""
    before = {(f.step, f.kind, f.item, f.source, f.severity) for f in known}
    return tuple(f for f in found if (f.step, f.kind, f.item, f.source, f.severity) not in before)
