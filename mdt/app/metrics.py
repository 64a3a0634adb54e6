"""Prometheus metrics. They are read from the store, so one scrape covers every worker."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from prometheus_client import PROCESS_COLLECTOR
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from sqlalchemy import ColumnElement, func, select

from mdt.case.events import Event
from mdt.case.outputs import Cause
from mdt.case.values import Status
from mdt.store.audit import Action, Audit
from mdt.store.database import Database
from mdt.store.site_state import SiteState
from mdt.store.tables import audit, cases

STATUSES = [status for some in get_args(Status) for status in get_args(some)]
KINDS = {event.model_fields["kind"].default for event in get_args(get_args(Event)[0])} | {"erased"}
ALERTED_ON = ("opened", "alerted", "halted", "erased")
RESULTS: dict[str, str] = {cause: cause.replace(" ", "_") for cause in get_args(Cause)}
QUEUES: dict[str, ColumnElement[bool]] = {
    "team": cases.c.to_advance,
    "held": cases.c.held.is_not(None),
    "chat": cases.c.to_show,
}
SETTLED = 120
"""Seconds after which every row of the audit trail with a lower id has been committed."""
COUNTERS = {
    "mdt_events": ("Things that people, the rules and the team have done.", ["kind"]),
    "mdt_model_calls": ("Model calls, by how the seat's turn ended.", ["model", "result"]),
    "mdt_model_tokens": ("Tokens, as the endpoint counted them.", ["model", "direction"]),
}
Totals = Counter[tuple[str, ...]]
"""By a counter's name, and then the values of its labels."""


@dataclass(frozen=True)
class Snapshot:
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


class Metrics:
    def __init__(self, database: Database, after: int) -> None:
        """Counts the rows of the audit trail whose ids come `after` this one."""
        self._database = database
        self._settled: Totals = Counter()
        self._settled_id = after
        self._settling = after, time.monotonic()
        """The newest id at a moment, which counts as settled once that is long enough ago."""
        self._lock = asyncio.Lock()

    async def read(self, up: Mapping[str, bool]) -> Snapshot:
        metrics = [_gauge("mdt_up", "Whether each part answers.", "part", up)]
        if up["store"]:
            metrics += [*await self._gauges(), *await self._counters()]
        return Snapshot([*metrics, *PROCESS_COLLECTOR.collect()])

    async def _gauges(self) -> list[Metric]:
        read, now = self._database.read, time.time()
        counted = await read(select(cases.c.status, func.count()).group_by(cases.c.status))
        counts = {row[0]: row[1] for row in counted}
        by_status = {status: counts.get(status, 0) for status in STATUSES}
        waiting, ages = {}, {}
        for queue, flag in QUEUES.items():
            # The terminal's cases are not the bot's to advance or show.
            due = flag, cases.c.length > 0, cases.c.platform != "terminal"
            [(count, oldest)] = await read(
                select(func.count(), func.min(cases.c.updated_at)).where(*due)
            )
            waiting[queue], ages[queue] = count, max(now - (oldest or now), 0)
        paused = await SiteState(self._database).get("paused") is not None
        return [
            _gauge("mdt_cases", "Cases, by status.", "status", by_status),
            _gauge("mdt_backlog_cases", "Cases with work or posts to come.", "queue", waiting),
            _gauge("mdt_backlog_age_seconds", "The longest that one has stood.", "queue", ages),
            GaugeMetricFamily("mdt_paused", "Whether the team is paused.", paused),
        ]

    async def _counters(self) -> list[Metric]:
        """Returns the totals since this process started. Old rows are added up only once."""
        async with self._lock:
            until, seen = self._settling
            if time.monotonic() - seen >= SETTLED:
                self._settled += await self._totals(
                    audit.c.id > self._settled_id, audit.c.id <= until
                )
                self._settled_id = until
                self._settling = await Audit(self._database).last_id(), time.monotonic()
            totals = self._settled + await self._totals(audit.c.id > self._settled_id)
        # Prometheus sees no increase in a series that first appears above zero.
        models = {key[1] for key in totals if key[0] == "mdt_model_calls"}
        totals.update({("mdt_model_calls", m, r): 0 for m in models for r in RESULTS.values()})
        totals.update({("mdt_events", kind): 0 for kind in ALERTED_ON})
        families = {
            name: CounterMetricFamily(name, meaning, labels=labels)
            for name, (meaning, labels) in COUNTERS.items()
        }
        for (name, *labels), total in sorted(totals.items()):
            families[name].add_metric(labels, total)
        return list(families.values())

    async def _totals(self, *period: ColumnElement[bool]) -> Totals:
        groups = audit.c.what, audit.c.model
        sums = map(func.sum, (audit.c.calls, audit.c.prompt_tokens, audit.c.reply_tokens))
        query = select(*groups, func.count(), *sums).where(*period).group_by(*groups)
        totals: Totals = Counter()
        for what, model, count, calls, prompt, reply in await self._database.read(query):
            action = Action.stored_as(what)
            if calls or action.abstained:  # A request that failed spends no allowance.
                totals["mdt_model_calls", model or "", _result(action)] += max(calls, count)
                totals["mdt_model_tokens", model or "", "prompt"] += prompt
                totals["mdt_model_tokens", model or "", "reply"] += reply
            elif action.kind in KINDS:
                totals["mdt_events", action.kind] += count
        return totals


def _result(call: Action) -> str:
    if call.abstained:
        return RESULTS[call.abstained]
    return "discarded" if call.kind == "discarded" else "answered"


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, Any]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
