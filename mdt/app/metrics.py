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
from mdt.store.database import Database
from mdt.store.site_state import SiteState
from mdt.store.tables import audit, cases

STATUSES = [status for some in get_args(Status) for status in get_args(some)]
KINDS = {event.model_fields["kind"].default for event in get_args(get_args(Event)[0])} | {"erased"}
ALERTED_ON = ("opened", "alerted", "halted", "erased")
RESULTS = [cause.replace(" ", "_") for cause in get_args(Cause)]
QUEUES: dict[str, ColumnElement[bool]] = {
    "team": cases.c.to_advance,
    "held": cases.c.held.is_not(None),
    "chat": cases.c.to_show,
}
SETTLED = 120
"""Seconds after which every row of the audit trail with an earlier time has been committed."""
COUNTERS = {
    "mdt_events": ("Things that people, the rules and the team have done.", ["kind"]),
    "mdt_model_calls": ("Model calls, by how the seat's turn ended.", ["model", "result"]),
    "mdt_model_tokens": ("Tokens, as the endpoint counted them.", ["model", "direction"]),
}
Totals = Counter[tuple[str, ...]]
"""By a counter's name, and then the values of its labels."""


@dataclass(frozen=True)
class Reading:
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


class Metrics:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._settled: Totals = Counter()
        self._settled_until = time.time()
        self._turn = asyncio.Lock()

    async def read(self, up: Mapping[str, bool]) -> Reading:
        metrics = [_gauge("mdt_up", "Whether each part answers.", "part", up)]
        if up["store"]:
            metrics += [*await self._gauges(), *await self._counters()]
        return Reading([*metrics, *PROCESS_COLLECTOR.collect()])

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
        """Since this process started. Old rows are added up once, so a scrape stays cheap."""
        async with self._turn:
            until = max(self._settled_until, time.time() - SETTLED)
            self._settled += await self._totals(
                audit.c.at >= self._settled_until, audit.c.at < until
            )
            self._settled_until = until
            totals = self._settled + await self._totals(audit.c.at >= until)
        # Prometheus sees no increase in a series that first appears above zero.
        models = {key[1] for key in totals if key[0] == "mdt_model_calls"}
        totals.update({("mdt_model_calls", m, result): 0 for m in models for result in RESULTS})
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
            if calls:
                totals["mdt_model_calls", model or "", _result(what)] += calls
                totals["mdt_model_tokens", model or "", "prompt"] += prompt
                totals["mdt_model_tokens", model or "", "reply"] += reply
            elif (kind := what.partition(":")[0]) in KINDS:
                totals["mdt_events", kind] += count
        return totals


def _result(what: str) -> str:
    failed = (result for result in RESULTS if what.replace(" ", "_").endswith(f"({result})"))
    return next(failed, "discarded" if what == "discarded" else "answered")


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, Any]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
