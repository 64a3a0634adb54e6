"""The bot's own engine, on a store of the run's own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from mdt import prompts
from mdt.app.wiring import App
from mdt.bot.handlers.context import Caller
from mdt.bot.handlers.opening import opening_events
from mdt.bot.handlers.referral import Referral
from mdt.case.config import CaseConfig
from mdt.case.fold import fold
from mdt.case.lesson import Lesson, Table
from mdt.case.state import Case
from mdt.case.values import Deidentified, Person, Place
from mdt.evaluation.harness.journal import EXAMINERS, digest
from mdt.kb.memory import TABLES, Memory
from mdt.llm.call import Model
from mdt.orchestrator.services import Services
from mdt.settings.models import ModelSettings

PROMPTS = Path(__file__).parents[1] / "prompts"
EXAMINER = Caller(
    Person(id="terminal:benchmark", name="Benchmark"),
    Place(platform="terminal", channel="benchmark"),
)
TRAINING = Place(platform="terminal", channel="training")
NOT_AFFECTING_REPLIES = {"api_key", "api_key_env", "timeout", "retries", "concurrency"}


def render(template: str, **shown: object) -> Deidentified:
    found = prompts.templates(PROMPTS).get_template(f"{template}.jinja")
    return Deidentified(found.render(**shown).strip())


@dataclass(frozen=True)
class TrainingLessons:
    """Recalls the training lessons and no other: the top five with no cut-off, as in the paper."""

    memory: Memory

    async def recall(
        self, question: Deidentified, place: Place, summary: Deidentified
    ) -> Sequence[Lesson]:
        return await self.memory.recall(question, TRAINING, summary)

    async def lessons(self, ids: Sequence[str]) -> Sequence[Lesson]:
        return await self.memory.lessons(ids)


class Bench:
    def __init__(self, app: App) -> None:
        self.app = app
        self._memory = self._recalling(TABLES)
        app.log.listeners.clear()  # Each trial advances its own case, on its own meter.

    @cached_property
    def _roles(self) -> dict[str, ModelSettings]:
        return {"default": self.app.choices.models.default, **self.app.choices.models.roles}

    @property
    def name(self) -> str:
        models = (own.model for role, own in self._roles.items() if role not in EXAMINERS)
        return " + ".join(dict.fromkeys(models))

    @property
    def examiners(self) -> dict[str, str]:
        return {role: self._roles.get(role, self._roles["default"]).model for role in EXAMINERS}

    @cached_property
    def models_version(self) -> str:
        """A hash that changes whenever the same call might get another reply."""
        examiners = dict.fromkeys(EXAMINERS, self._roles["default"])
        roles = (examiners | self._roles).items()
        return digest({role: own.model_dump(exclude=NOT_AFFECTING_REPLIES) for role, own in roles})

    @cached_property
    def version(self) -> str:
        """A hash that changes whenever the same question might lead to other calls."""
        site = self.app.settings
        files = [*PROMPTS.iterdir(), *(site.rules.rglob("*.toml") if site.rules else ())]
        return digest(
            *(version("mdt-assistant"), prompts.version(), self.models_version),
            *(self.case_config("workup"), self.app.embedder.name, site.hospital),
            [file.read_bytes() for file in [*sorted(files), self.app.services.prices.path]],
        )

    def case_config(self, protocol: str, changes: Mapping[str, object] = {}) -> CaseConfig:
        usual = self.app.choices.case_config(EXAMINER.place, protocol)
        config = CaseConfig.model_validate({**dict(usual), **changes})
        return config.model_copy(update={"without": config.without | {"reader"}})

    def services(self, model: Model) -> Services:
        return replace(self.app.services, model=model, memory=TrainingLessons(self._memory))

    async def open(self, referral: Referral, config: CaseConfig) -> Case:
        return await self.app.log.open(opening_events(EXAMINER, referral, config))

    def read(self, referral: Referral) -> Case:
        """The case as a panel would get it, de-identified, for a method that keeps no log."""
        return fold(0, opening_events(EXAMINER, referral, self.case_config("mdt")))

    async def set_lessons(
        self, lessons: Sequence[Lesson], tables: Collection[Table] = TABLES
    ) -> None:
        """Makes these the only lessons that a panel can recall."""
        store, wanted = self.app.lessons, {lesson.id for lesson in lessons}
        for id in [lesson.id async for lesson in store.every() if lesson.id not in wanted]:
            await store.remove(id)
        await store.add(
            lesson.model_copy(update={"scope": str(TRAINING), "case_id": None})
            for lesson in lessons
        )
        self._memory = self._recalling(tables)
        if lessons:
            await self._memory.sync()

    def _recalling(self, tables: Collection[Table]) -> Memory:
        app = self.app
        folder = app.settings.data_dir / "lessons"
        return Memory(app.lessons, folder, app.embedder, cutoff=None, tables=tables)
