"""The rules, with a site's own additions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from mdt.case.values import Finding, PlanStep, RedFlag
from mdt.chart.model import Chart
from mdt.safety import emergencies, plans
from mdt.safety.identifiers import redact


@dataclass(frozen=True)
class Rules:
    folder: Path | None = None

    def warm_up(self) -> None:
        """Reads and compiles every rule now, so that a bad one is refused and no alert waits."""
        note = "Mrs Ann Lee, 70, of Leeds, on warfarin, allergic to penicillin. BP 70/40 on 2 May."
        self.red_flags(note)
        self.check(Chart.of_text(note), ["Give amoxicillin 500 mg"])
        redact(note)

    def red_flags(self, text: str) -> list[RedFlag]:
        """The emergencies in a text that is read alone."""
        return emergencies.red_flags(text, self.folder)

    def alerts(self, chart: Chart, new: Collection[str] | None = None) -> list[RedFlag]:
        """The emergencies in a chart or, with `new`, those that rest on these sources."""
        return emergencies.find(chart, self.folder, new)

    def check(
        self, chart: Chart, advice: Sequence[str | Sequence[PlanStep]]
    ) -> list[list[Finding]]:
        """The findings in each plan. The second reader's facts can add one, never remove one."""
        firsthand = [source for source in chart.sources if not source.second_reading]
        charts = [Chart(firsthand, chart.today), chart] if firsthand != chart.sources else [chart]
        found = ([f for c in charts for f in plans.check(c, plan, self.folder)] for plan in advice)
        return [list(dict.fromkeys(findings)) for findings in found]

    def unknown_drugs(self, steps: Sequence[PlanStep]) -> list[str]:
        """The drugs that the steps order and the rules do not know."""
        ordered = (s.drug for s in steps if s.action in ("start", "change", "continue") and s.drug)
        unknown = (name for names in ordered for name in plans.unknown_drugs(names, self.folder))
        return list(dict.fromkeys(unknown))
