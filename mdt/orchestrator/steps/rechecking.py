"""Reading new facts a second time, by a model, and holding earlier advice against them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from mdt.case import events as e
from mdt.case.outputs import Facts
from mdt.case.panel import READER
from mdt.case.state import Case
from mdt.case.topics import Topic
from mdt.chart.model import Chart
from mdt.orchestrator import checks
from mdt.orchestrator.services import Next, Services
from mdt.orchestrator.steps.ask import Ask, pending
from mdt.orchestrator.steps.closing import Halt
from mdt.orchestrator.steps.records import preparation
from mdt.safety.rules import Rules


def second_reading(case: Case) -> Next:
    """Asks the second reader for the facts in all the sources that it has not read."""
    stopped = isinstance(case.halt, e.Stopped) or case.status == "failed"
    if stopped or case.config.version == 1 or "reader" in case.config.without:
        return []
    told = (m.revision for m in case.thread(case.revision) if m.posted.role == "fact")
    if (revision := max(told, default=0)) <= case.read_up_to:
        return []
    shown = {"read_up_to": case.read_up_to}
    ask = Ask(Topic("reading", str(revision)), READER, Facts, shown, revision=revision)
    due = preparation(case, revision) or pending(case, [ask])
    return [step for step in due if not isinstance(step, Halt)]


@dataclass(frozen=True)
class Recheck:
    """Applies the rules again to every alert and all advice. Newer facts make it start afresh."""

    facts_changed_at: int

    @property
    def key(self) -> Hashable:
        return self

    async def run(self, services: Services, case: Case) -> Sequence[e.Event]:
        events = await checks.on_chart(case, _recheck, services.rules, case)
        return [*events, e.Rechecked(length=len(case.log))]


def rechecks(case: Case) -> Next:
    return [] if case.recheck_from is None else [Recheck(case.facts_changed_at)]


def _recheck(chart: Chart, rules: Rules, case: Case) -> list[e.Event]:
    return [
        *checks.corrected_alerts(chart, rules, case),
        *(_alerts_of_a_long_chart(chart, rules, case) if checks.is_long(chart) else ()),
        *checks.reply_flags(chart, rules, case),
        *checks.call_flags(chart, rules, case),
    ]


def _alerts_of_a_long_chart(chart: Chart, rules: Rules, case: Case) -> list[e.Event]:
    """What the latest messages show only when they are read with the long sources too."""
    since = max((x.length for x in case.log if isinstance(x, e.Rechecked)), default=0)
    new = {x.message for x in case.log[since:] if isinstance(x, e.MessagePosted)}
    raised = {flag.name for at, alert in case.alerts.items() if at >= since for flag in alert.flags}
    return checks.alert(case, [f for f in rules.alerts(chart, new) if f.name not in raised])
