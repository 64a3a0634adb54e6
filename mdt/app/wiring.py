"""The application: handlers for people, services for cases, and an outbox for threads."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from mdt.app.choices import Choices, site_rules
from mdt.app.purging import Purge
from mdt.app.runner import Runner, take_turn
from mdt.bot.channel import Channel
from mdt.bot.digests import Digests, Schedule
from mdt.bot.handlers.context import BotContext
from mdt.bot.handlers.coordinator import Coordinator
from mdt.bot.outbox import Outbox
from mdt.bot.record_system import RecordSystem
from mdt.bot.terminal import TERMINAL
from mdt.bot.terminal.files import read_upload
from mdt.case.config import CaseConfig
from mdt.case.events import Upload
from mdt.case.state import Case
from mdt.case.values import Place, Problem
from mdt.evidence.prices import BUNDLED, PriceList
from mdt.evidence.tools import Library, Search
from mdt.kb.embedding import Embedder, EndpointEmbedder, LocalEmbedder
from mdt.kb.guidelines import Guidelines
from mdt.kb.memory import CUTOFF, Memory
from mdt.llm.models import Models, is_toy
from mdt.network import is_this_machine
from mdt.orchestrator.limits import Limits
from mdt.orchestrator.services import Services
from mdt.settings import Settings
from mdt.store.audit import Audit
from mdt.store.case_index import CaseIndex
from mdt.store.claims import ClaimLost
from mdt.store.database import Database, open_database
from mdt.store.lessons import Lessons
from mdt.store.log import CaseNotFound, Log
from mdt.store.meetings import Meetings
from mdt.store.posts import Posts
from mdt.store.site_state import SiteState

if TYPE_CHECKING:
    from mdt.app.queue import Queue

ASK_AGAIN = 0.25


class App:
    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings, self.database = settings, database
        self.choices = choices = Choices(settings)
        self.log, self.index = Log(database), CaseIndex(database)
        self.lessons, self.audit, site_state = (
            Lessons(database),
            Audit(database),
            SiteState(database),
        )
        self.channels: dict[str, Channel] = {}
        self.searches: dict[str, Search] = {}
        self.models = Models(choices.models.default, choices.models.roles)

        embedder: Embedder = LocalEmbedder()
        if settings.embedding:
            embedder = EndpointEmbedder(choices.models.connected(settings.embedding))
        self.embedder = embedder
        folder, demo = settings.data_dir, is_toy(choices.models.default.model)
        cutoff = CUTOFF if settings.recall_cutoff is None else settings.recall_cutoff
        self.memory = Memory(
            self.lessons, folder / "lessons", embedder, settings.lesson_groups, demo, cutoff
        )
        self.searches["guidelines"] = self.guidelines = Guidelines(folder / "guidelines", embedder)

        self.record_system = RecordSystem(settings, self.audit)
        rules = site_rules(settings)
        limits = Limits(settings.limits, self.audit, site_state, settings.defaults.timezone)
        prices, library = PriceList(settings.prices or BUNDLED), Library(self.searches)
        self.services = Services(
            self.log,
            self.models,
            rules,
            self.memory,
            library,
            self,
            self.record_system,
            prices,
            limits,
            settings.hospital,
            settings.images,
        )
        self.outbox = Outbox(self.log, self.index, Posts(database, self.log.claims), self.channels)
        meetings = Meetings(database, [self._meeting_changed])
        self.meetings = Coordinator(
            meetings, self.log, self.outbox, lambda p: settings.of(p).timezone, settings.rules
        )
        self.digests = Digests(
            self.index, self.lessons, meetings, site_state, self.outbox, self._schedule
        )
        self.bot = BotContext(
            self.log,
            self.index,
            self.outbox,
            rules,
            limits,
            self.memory,
            self.digests,
            self.case_config,
            self.meetings,
            self.record_system,
        )
        self.purge = Purge(database, self.memory, folder / "purged")
        self.queue: Queue | None = None
        """Where cases are handed to workers, for a process that does so."""
        self.advancing, self.showing = Runner(self._advance), Runner(self._show)
        self.log.listeners.append(self._changed)

    def case_config(self, place: Place, protocol: str) -> CaseConfig:
        return self.choices.case_config(place, protocol, self.guidelines.exists)

    async def reachable(self, case_id: int) -> Case:
        """The case, unless it waits for a file that only a chat platform can hand over."""
        case = await self.log.load(case_id)
        unread = any(not upload.patient for upload in case.unread_uploads(case.revision))
        if unread and case.opened.place.platform not in (TERMINAL.platform, *self.channels):
            raise Problem(f"Case {case_id} has files to fetch from chat. `mdt serve` takes it up.")
        return case

    async def download(self, place: Place, upload: Upload) -> bytes:
        if channel := self.channels.get(place.platform):
            return await channel.download(place, upload)
        if place.platform != TERMINAL.platform:
            raise ClaimLost  # It came while the terminal had the case, so `mdt serve` is running.
        return await asyncio.to_thread(read_upload, upload)

    def _schedule(self, place: Place) -> Schedule:
        channel = self.settings.of(place)
        return Schedule(day=channel.digest, at=channel.digest_time, zone=channel.timezone)

    def _changed(self, case_id: int, by_the_team: bool) -> None:
        if self.channels:
            self.showing.wake(case_id)
        if not by_the_team:
            self.advancing.wake(case_id)

    def _meeting_changed(self, thread: int) -> None:
        self.meetings.nudged.set()
        if self.channels:
            self.showing.wake(thread)

    async def _show(self, thread: int, woken: asyncio.Event) -> None:
        if thread < 0:
            await self.meetings.show(-thread, woken)
        else:
            await self.outbox.show(thread, woken)

    async def _advance(self, case_id: int, woken: asyncio.Event) -> None:
        ours = case_id in self.log.claims.held
        if not ours and self.queue and await self.queue.hand_over(case_id):
            return
        try:
            # The bot's sweep comes back to a case that another process has. A command waits.
            while not (await take_turn(self.services, case_id, woken) or self.channels):
                await asyncio.sleep(ASK_AGAIN)
        except CaseNotFound:
            await self.purge.catch_up()


@asynccontextmanager
async def open_app(settings: Settings) -> AsyncIterator[App]:
    store = open_database(settings.data_dir, settings.database_url)
    async with store as database, AsyncExitStack() as stack:
        app = App(settings, database)
        if settings.prices:  # A bad list is refused now, not half way through a case.
            app.services.prices.quote("")
        if settings.evidence:
            await _turn_on_services(app, stack)
        for closable in (app.record_system, app.models, app.showing, app.advancing):
            stack.push_async_callback(closable.close)
        with suppress(Problem):  # An index that cannot be purged yet must not stop all else.
            await app.purge.catch_up()
        yield app


async def _turn_on_services(app: App, stack: AsyncExitStack) -> None:
    from aiohttp import ClientSession

    from mdt.evidence.services import DrugLabels, PubMed, Trials

    services: dict[str, Callable[..., Search]] = {
        "drug_label": DrugLabels,
        "pubmed": PubMed,
        "trials": Trials,
    }
    for name, own in app.settings.evidence.items():
        direct = is_this_machine(urlsplit(own.url or "").hostname or "") if own.url else False
        session = await stack.enter_async_context(ClientSession(trust_env=not direct))
        key = own.api_key.get_secret_value() if own.api_key else None
        app.searches[name] = services[name](session, own.url, key)
