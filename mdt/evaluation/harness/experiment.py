"""One experiment from end to end: on each model, into one folder, with its findings."""

import random
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from rich.console import Console

from mdt.app.choices import Choices
from mdt.app.wiring import open_app
from mdt.case.values import Problem, Usage, Value, now
from mdt.evaluation.datasets.rows import T
from mdt.evaluation.harness.bench import Bench
from mdt.evaluation.harness.journal import EXAMINERS, open_journal
from mdt.evaluation.harness.outcomes import Result
from mdt.evaluation.harness.run import AT_ONCE, Run
from mdt.evaluation.scoring.scores import Comparison, Prices, Score, compare, score
from mdt.llm.providers import OPENAI_URL
from mdt.settings import Settings
from mdt.settings.models import ModelSettings
from mdt.settings.tables import Allowance

R = TypeVar("R")
# What makes a site's team its own. Any other setting, one added later included, has its default.
TEAM_SETTINGS = (
    "model", "models", "context_tokens", "embedding", "seats", "rules", "hospital",
    "prices", "currency", "visit_price",
    "openai_base_url", "openai_api_key", "openai_api_version",
    "azure_openai_endpoint", "azure_openai_api_key",
)  # fmt: skip


class Findings(Value):
    experiment: str
    file: str
    at: datetime
    seed: int
    arms: list[Score]
    comparisons: list[Comparison]
    notes: list[str]
    paid: Usage
    """By this run of the command, training, gatekeeper and judge included."""
    currency: str


@dataclass
class Experiment:
    name: str
    file: Path
    site: Settings
    console: Console
    out: Path | None = None
    models: Sequence[str] = ()
    prices: Prices = field(default_factory=dict)
    limit: int | None = None
    shuffle: bool = False
    seed: int = 0
    concurrency: int | None = None
    notes: list[str] = field(default_factory=list)
    paid: Usage = field(default_factory=Usage)
    gave_up: bool = False

    @property
    def folder(self) -> Path:
        """Where the run is kept: by default with the site's data, since it may be as private."""
        return self.out or self.site.data_dir / "evaluations" / self.file.stem

    def ordered(self, items: Sequence[T]) -> list[T]:
        return random.Random(self.seed).sample(items, len(items)) if self.shuffle else list(items)

    def sample(self, items: Sequence[T]) -> list[T]:
        if self.limit and self.limit < len(items):
            which = f"A random {self.limit:,}" if self.shuffle else f"The first {self.limit:,}"
            self.notes.append(f"{which} of the file's {len(items):,} rows were used.")
        return self.ordered(items)[: self.limit]

    async def on_each_model(
        self,
        work: Callable[[Run], Awaitable[list[R]]],
        examiners: Sequence[str] = (),
        at_once: int = AT_ONCE,
    ) -> list[R]:
        """Does the work once for each model. `examiners` are the further roles that it needs."""
        names = list(dict.fromkeys(self.models))
        models = each_model(isolated(self.site, self.folder), names, examiners)
        results = []
        with open_journal(self.folder) as journal:
            self.console.print("If this is interrupted, the same command goes on from there.")
            for settings in models:
                async with open_app(settings) as app:
                    bench = Bench(app)
                    self.console.print(f"Model: {bench.name}")
                    run = Run(bench, journal, self.console, self.seed, self.concurrency, at_once)
                    results += await work(run)
                    self.paid += run.paid
                    self.gave_up |= run.gave_up
        self.notes += [f"The {role} was {bench.examiners[role]}." for role in examiners]
        return results

    def findings(self, results: Sequence[Result], reference: str | None = None) -> Findings:
        arms = [score(result, self.prices) for result in results]
        unpriced = self.prices and any(arm.cost is None for arm in arms)
        used = sorted({model for result in results for row in result.rows for model in row.use})
        note = f"A cost needs a count of tokens and a price for each model: {', '.join(used)}."
        return Findings(
            experiment=self.name,
            file=self.file.name,
            at=now(),
            seed=self.seed,
            arms=arms,
            comparisons=compare(results, reference),
            notes=[*self.notes, note] if unpriced else self.notes,
            paid=self.paid,
            currency=self.site.currency,
        )


def read_prices(given: Sequence[str]) -> Prices:
    prices = {}
    for price in given:
        model, _, amounts = price.rpartition("=")
        try:
            read, written = map(float, amounts.split("/"))
            if not (0 <= read < 1e6 and 0 <= written < 1e6):
                raise ValueError
        except ValueError:
            raise Problem(
                f"--price {price} is not the price of a million tokens read and written. "
                "Write it as 2.5/10, or for one model as gpt-4o=2.5/10."
            ) from None
        prices[model.strip()] = read, written
    return prices


def isolated(site: Settings, folder: Path) -> Settings:
    """Returns settings with the site's team, a store of the run's own and no limits."""
    store = folder / "store"
    if store.resolve() == site.data_dir.resolve():
        raise Problem(f"{store} holds the site's own cases. Set --out to another folder.")
    unlimited = Allowance(**dict.fromkeys(Allowance.model_fields, sys.maxsize))
    kept = {name: getattr(site, name) for name in TEAM_SETTINGS}
    return Settings.model_construct(**kept, data_dir=store, limits=unlimited)


def each_model(
    settings: Settings, names: Sequence[str], examining: Sequence[str]
) -> list[Settings]:
    """Returns settings in which each named model takes every role but those of examiners."""
    unused = set(EXAMINERS).difference(examining)
    services = {role: own for role, own in settings.models.items() if role not in unused}
    settings = settings.model_copy(update={"models": services})
    if not names:
        return [settings]
    if not all(map(str.strip, names)):
        raise Problem("--model needs a model's name.")
    choices = Choices(settings)
    known = {own.model: own for own in [*choices.models.roles.values(), choices.models.default]}
    models = [known.get(n) or choices.models.default.model_copy(update={"model": n}) for n in names]
    examiners = {r: _pinned(choices.models.roles.get(r, models[0])) for r in examining}
    return [
        settings.model_copy(update={"model": own.model, "models": examiners | {"default": own}})
        for own in models
    ]


def _pinned(own: ModelSettings) -> ModelSettings:
    """Gives a role its address, so that it does not follow each tested model to its endpoint."""
    at_openai = not own.base_url and (own.api_key or own.api_key_env)
    return own.model_copy(update={"base_url": OPENAI_URL}) if at_openai else own
