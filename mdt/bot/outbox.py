"""Makes a thread show the posts that it should, at the platform's pace.

`Outbox.deliver` knows only a place and a list of posts. `Outbox.show` is its use for a case.
"""

import asyncio
import logging
import math
import time
import zlib
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum, auto
from functools import partial

from mdt.bot import cards
from mdt.bot.card import Button, Card, Section, lines, note
from mdt.bot.channel import Channel, File, Refused, ThreadGone, Unavailable, Undeliverable
from mdt.bot.post import STATUS, Post, Priority
from mdt.bot.rate_limiter import RateLimiter, Retries
from mdt.case.state import Case
from mdt.case.values import Person, Place
from mdt.store.case_index import CaseIndex
from mdt.store.log import CaseNotFound, Log
from mdt.store.posts import REF_TIMEOUT, Posts, Sent
from mdt.tasks import stop

logger = logging.getLogger(__name__)

MAX_BACKLOG = 4
"""Seconds of waiting posts in a channel, beyond which they go by priority and are folded."""
MAX_FOLDED_SECTIONS, MAX_FOLDED_BUTTONS = 20, 10
NOT_YET_POSTED = "(Waiting to be posted in the thread.)"
HELD = "The bot keeps trying, and nothing is lost."
GIVEN_UP = "What the team wrote is stored, and an administrator can export it."


@dataclass(frozen=True)
class Contents:
    """What a thread should show, starting with its `STATUS` post. With none, it is erased."""

    posts: Sequence[Post] = ()
    owner: Person | None = None
    """Who is told if a post cannot be sent."""
    files: Mapping[str, Callable[[str], Awaitable[File]]] = field(default_factory=dict)
    """By key, what makes each post that is a file, given its tag. Its name ends `-<tag>.docx`."""
    version: int = 0
    withdrawn: Collection[str] = ()
    """The keys of posts to remove. Any other that is no longer among `posts` stays as it is."""


@dataclass
class Outbox:
    log: Log
    index: CaseIndex
    sent: Posts
    channels: Mapping[str, Channel]
    on_thread_found: list[Callable[[Place, int], None]] = field(default_factory=list)
    """Told of a thread that was in the channel before we knew it, so its replies went unheard."""
    _for_posts: dict[Place, RateLimiter] = field(default_factory=dict)
    _for_edits: dict[Place | str, RateLimiter] = field(default_factory=dict)

    async def show(self, case_id: int, woken: asyncio.Event) -> None:
        """Brings a case's thread up to date. `woken` is set whenever the case changes."""
        listed = await self.index.get(case_id)
        if not listed or not (channel := self.channels.get(listed.platform)):
            return

        async def read() -> Contents:
            try:
                case = await self.log.load(case_id)
            except CaseNotFound:
                return Contents()
            posts = cards.posts(case, channel.room)
            files = {p.key: partial(_record, case, p.record.full) for p in posts if p.record}
            return Contents(posts, case.opened.by, files, len(case.log))

        shown = await self.deliver(listed.place, case_id, read, woken)
        await self.log.mark_shown(case_id, shown.version)

    async def deliver(
        self, place: Place, id: int, read: Callable[[], Awaitable[Contents]], woken: asyncio.Event
    ) -> Contents:
        """Sends, edits and removes posts until the thread shows what `read` gives; returns that.

        It reads again whenever `woken` is set. What was sent is stored under `id`, which is
        negative for a meeting.
        """
        channel = self.channels[place.platform]
        for_posts = self._for_posts.setdefault(place, RateLimiter(lambda: channel.pace))
        for_edits = self._for_edits.setdefault(
            place.platform if channel.edit_pace else place,
            RateLimiter(lambda: channel.edit_pace or channel.pace),
        )
        thread = _Thread(self, place, id, await self.sent.of(id))
        await _Delivery(thread, for_posts, for_edits).run(read, woken)
        return thread.contents

    async def announce(self, place: Place, key: str, card: Card) -> None:
        """Posts a card that belongs to no case, at most once for its key. May raise Unavailable."""
        thread = _Thread(self, place, 0, await self.sent.of(0, key))
        try:
            if thread.is_in_doubt(key):
                await thread.look_for(key)
            if key not in thread.sent:
                await thread.send(Post(key, card))
        except Undeliverable as error:
            logger.warning("gave up on %s: %s", key, error)


async def _record(case: Case, full: bool, tag: str) -> File:
    from mdt.bot.record import as_word

    return File(f"case-{tag}.docx", await asyncio.to_thread(as_word, case, full))


@dataclass
class _Thread:
    """One thread's calls to its platform. Each is stored so that a kill cannot repeat a post."""

    outbox: Outbox
    place: Place
    id: int
    sent: dict[str, Sent]
    contents: Contents = field(default_factory=Contents)

    @property
    def channel(self) -> Channel:
        return self.outbox.channels[self.place.platform]

    @property
    def root(self) -> str | None:
        return self.sent[STATUS].ref if STATUS in self.sent else None

    def is_in_doubt(self, key: str) -> bool:
        return key in self.sent and self.sent[key].state == "sending"

    def posts(self) -> list[Post]:
        """Returns the contents as they are to be drawn: linked, and folded as they were sent."""
        groups: dict[str, list[Post]] = {}
        for post in self.contents.posts:
            groups.setdefault(self._key_of(post.key), []).append(self._linked(post))
        return [replace(fold(group), key=key) for key, group in groups.items()]

    async def send(self, post: Post, folded: Iterable[str] = ()) -> None:
        assert post.card
        tag, make_file = self._tag(post.key), self.contents.files.get(post.key)
        what = await make_file(tag) if make_file else post.card
        sending = Sent(post.key, "sending", time.time(), None, _edition(post), _marks(post))
        members = [Sent(key, "folded", sending.at, into=post.key) for key in folded]
        urgent = post.priority <= Priority.EMERGENCY_REPLY
        await self.save(sending, *members, urgent=urgent)
        began = time.monotonic()
        try:
            with self.outbox.sent.on_its_way(self.place):
                ref = await self.channel.post(self.place, self.root, tag, what)
                await self.save(replace(sending, state="sent", ref=ref), urgent=urgent)
        except (Unavailable, Undeliverable) as error:
            if isinstance(error, Refused | Undeliverable) or error.retry_after:
                await self.forget(post.key)  # It certainly did not arrive.
            raise
        if time.monotonic() - began >= REF_TIMEOUT:
            self._found_late(post.key)

    async def look_for(self, key: str) -> None:
        """Settles a post whose result is unknown: it is then either sent or still to send."""
        before = self.sent[key]
        if ref := await self.channel.find(self.place, self.root, self._tag(key), before.at):
            await self.save(replace(before, state="sent", ref=ref))
            self._found_late(key)
        else:
            await self.forget(key)

    async def edit(self, post: Post) -> None:
        before = self.sent[post.key]
        assert before.ref and post.card
        await self.save(replace(before, edition=""))  # Until it answers, it may show either.
        await self.channel.edit(self.place, before.ref, post.card)
        await self.save(replace(before, edition=_edition(post), marks=_marks(post)))

    async def remove(self, key: str) -> None:
        before = self.sent[key]
        assert before.ref
        if not self.contents.posts:
            await self.channel.remove(self.place, before.ref)
            await self.save(replace(before, state="gone"))
            return
        # The text of a surplus part has moved to the other parts, so they are drawn again.
        parts = [row for row in self.sent.values() if _whole(row.key) == _whole(key) and row.ref]
        await self.save(*(replace(row, edition="") for row in parts))
        await self.channel.remove(self.place, before.ref)
        await self.forget(key)  # The card may grow again.

    async def tell(self, words: str, alerts: Sequence[Post]) -> None:
        """Tells the owner privately: once for each cause and alert, until the thread catches up."""
        keys = [f"told {_mark(words)}", *(f"told {alert.key}" for alert in alerts)]
        if not (owner := self.contents.owner) or all(key in self.sent for key in keys):
            return
        name = (self.contents.posts[0].card or Card()).notice
        held = tuple(dict.fromkeys(alert.card.notice for alert in alerts if alert.card))
        card = replace(note(f"{name}: {words}"), banners=held, notice=[*held, name][0])
        with suppress(Unavailable, Undeliverable):  # It is tried again after the next failure.
            await self.channel.tell(self.place, owner, card)
            await self.save(*(Sent(key, "told", time.time()) for key in keys))

    async def save(self, *rows: Sent, urgent: bool = False) -> None:
        await self.outbox.sent.save(self.id, *rows, urgent=urgent or rows[0].key == STATUS)
        self.sent.update({row.key: row for row in rows})

    async def forget(self, *keys: str) -> None:
        """Drops these rows, and those of any posts that were folded into them."""
        if dropped := [row.key for row in self.sent.values() if {row.key, row.into} & {*keys}]:
            await self.outbox.sent.forget(self.id, dropped)
            for key in dropped:
                del self.sent[key]

    def link(self, key: str) -> str:
        row = self.sent.get(self._key_of(key))
        return self.channel.link(self.place, row.ref, self.root) if row and row.ref else ""

    def _linked(self, post: Post) -> Post:
        def linked(section: Section) -> Section:
            if not section.post:
                return section
            if link := self.link(section.post):
                return replace(section, link=link)
            if any(p.key == section.post and not p.overtaken for p in self.contents.posts):
                return replace(section, text=f"{section.text}\n{NOT_YET_POSTED}".strip(), live=True)
            return section

        if not post.card or not any(section.post for section in post.card.sections):
            return post
        return replace(post, card=replace(post.card, sections=(*map(linked, post.card.sections),)))

    def _key_of(self, key: str) -> str:
        """Returns the key of the message that shows this post."""
        return self.sent[key].into or key if key in self.sent else key

    def _tag(self, key: str) -> str:
        return f"{self.id}-{key}" if self.id >= 0 else f"m{-self.id}-{key}"

    def _found_late(self, key: str) -> None:
        if key == STATUS and self.id > 0:
            for listener in self.outbox.on_thread_found:
                listener(self.place, self.id)


class _Verb(Enum):
    SEND = auto()
    EDIT = auto()
    REMOVE = auto()


class _EditRank(IntEnum):
    """When edits queue, the lowest goes first."""

    WARNING = 0
    CONTROLS = 1
    NEWS = 2
    PROGRESS = 3
    TIDYING = 4


@dataclass(frozen=True)
class _Job:
    verb: _Verb
    post: Post
    rank: int
    folded: tuple[str, ...] = ()
    """The keys of the other posts that go out in this one."""

    @property
    def call(self) -> tuple[_Verb, str]:
        return self.verb, self.post.key


@dataclass
class _Lane:
    """New posts have one lane and changes have another, so that neither waits for the other."""

    limiter: RateLimiter
    queue: Callable[[], list[_Job]]
    running: tuple[_Job, asyncio.Task[None]] | None = None


class _Delivery:
    """Chooses a thread's next call at the moment that it gets a turn, from its latest contents."""

    def __init__(self, thread: _Thread, for_posts: RateLimiter, for_edits: RateLimiter) -> None:
        self.thread = thread
        self.posting, self.editing = _Lane(for_posts, self._new), _Lane(for_edits, self._changes)
        self.retries = Retries()
        self.given_up: set[tuple[_Verb, str]] = set()
        """Calls that are not tried again until the thread next has something to deliver."""
        self.nudged, self.telling = asyncio.Event(), asyncio.Lock()

    async def run(self, read: Callable[[], Awaitable[Contents]], woken: asyncio.Event) -> None:
        lanes, thread = (self.posting, self.editing), self.thread
        watching: asyncio.Task[None] | None = None

        async def watch() -> None:
            await woken.wait()
            self.nudged.set()

        try:
            while True:
                if not watching or woken.is_set():
                    woken.clear()
                    await self._take(read)
                if not watching or watching.done():
                    watching = asyncio.create_task(watch())
                self.nudged.clear()
                waits = [wait for lane in lanes if (wait := self._advance(lane)) is not None]
                if not waits:
                    break
                with suppress(TimeoutError):
                    async with asyncio.timeout(None if min(waits) == math.inf else min(waits)):
                        await self.nudged.wait()
        finally:
            for lane in lanes:
                lane.limiter.leave(self.nudged.set)
            await stop(*filter(None, [watching]), *(x.running[1] for x in lanes if x.running))
        if not any(verb is _Verb.SEND for verb, _ in self.given_up):
            await thread.forget(*(row.key for row in thread.sent.values() if row.state == "told"))

    async def _take(self, read: Callable[[], Awaitable[Contents]]) -> None:
        known = {post.key for post in self.thread.contents.posts}
        self.thread.contents = await read()
        if any(post.urgent and post.key not in known for post in self.thread.contents.posts):
            self.retries.hurry()

    def _advance(self, lane: _Lane) -> float | None:
        """Starts the lane's next job if it may. Returns how long to wait, or None if it is done."""
        if lane.running:
            if not lane.running[1].done():
                return math.inf
            lane.running[1].result()
            lane.running = None
        queue = [job for job in lane.queue() if job.call not in self.given_up]
        job, passed = self._next(queue)
        waiter, now = self.nudged.set, time.monotonic()
        retry = min((self.retries.due(each.call) - now for each in passed), default=math.inf)
        if not job or self.thread.is_in_doubt(job.post.key):  # Looking for a post takes no turn.
            lane.limiter.leave(waiter)
            if not job:
                return retry if queue else None
        else:
            urgent = job.verb is _Verb.SEND and job.post.urgent
            turns = sum(1 + len(each.folded) for each in queue)
            if wait := lane.limiter.ask(waiter, job.rank, turns, urgent):
                return min(wait, retry)
        lane.running = job, asyncio.create_task(self._try(job, passed, lane.limiter))
        lane.running[1].add_done_callback(lambda _: self.nudged.set())
        return math.inf

    def _next(self, queue: Iterable[_Job]) -> tuple[_Job | None, list[_Job]]:
        """Returns the first job that is due, and those before it that wait to be tried again.

        A post that has failed keeps its place, and so holds back the rest, until it is stuck.
        """
        passed: list[_Job] = []
        for job in queue:
            if self.retries.due(job.call) <= time.monotonic():
                return job, passed
            passed.append(job)
            if job.verb is not _Verb.EDIT and job.call not in self.retries.stuck:
                break
        return None, passed

    def _unsent(self) -> list[Post]:
        thread, posts = self.thread, self.thread.posts()
        return [
            post
            for post in (*self._warnings(posts), *posts)
            if thread.is_in_doubt(post.key) or not (post.key in thread.sent or post.overtaken)
        ]

    def _new(self) -> list[_Job]:
        """Returns the posts to send, in order."""
        thread, unsent = self.thread, self._unsent()
        if not unsent or (STATUS in thread.sent and thread.sent[STATUS].state == "gone"):
            return []  # With no thread, its posts must not land in the open channel.
        if not thread.root:
            priority = min(Priority.REPLY, *(post.priority for post in unsent))
            return [_Job(_Verb.SEND, replace(unsent[0], priority=priority), priority)]
        if self.posting.limiter.backlog(self.nudged.set, len(unsent)) <= MAX_BACKLOG:
            unsent.sort(key=lambda post: not post.urgent)
            return [_Job(_Verb.SEND, post, post.priority) for post in unsent]
        batches: list[list[Post]] = []
        open_batches: dict[str, list[Post]] = {}
        for post in sorted(unsent, key=lambda post: post.priority):
            group = "" if post.record or thread.is_in_doubt(post.key) else post.group
            batch = open_batches.get(group) if group else None
            if batch and _fits(fold([*batch, post]), thread.channel.room):
                batch.append(post)
            else:
                open_batches[group] = [post]
                batches.append(open_batches[group])
        return [
            _Job(_Verb.SEND, fold(batch), batch[0].priority, tuple(p.key for p in batch[1:]))
            for batch in batches
        ]

    def _warnings(self, posts: Iterable[Post]) -> Iterable[Post]:
        """Yields a new post for each post whose new banners cannot be edited in."""
        failed = self.given_up | self.retries.stuck
        for post in posts:
            if post.key == STATUS or not post.card or (_Verb.EDIT, post.key) not in failed:
                continue
            if banners := _new_banners(post, self.thread.sent[post.key]):
                about = Section(
                    "About an earlier post, which could not be edited",
                    post.card.heading or post.card.title,
                    self.thread.link(post.key),
                )
                card = Card(
                    sections=(about,),
                    banners=banners,
                    warning=post.card.warning,
                    notice=post.card.notice,
                    mention=post.card.mention,
                )
                yield Post(
                    f"warning-{_mark(banners)}-on-{post.key}", card, Priority.EMERGENCY_REPLY
                )

    def _changes(self) -> list[_Job]:
        """Returns the edits and then the removals."""
        thread, posts = self.thread, self.thread.posts()
        going_out = self.posting.running[0].post.key if self.posting.running else None
        edits = [
            _Job(_Verb.EDIT, post, self._rank(post, row))
            for post in posts
            if (row := thread.sent.get(post.key)) and row.state == "sent"
            if row.edition != _edition(post)
            # The post that it links to is a moment away, so one edit will do.
            if post.card and not any(section.post == going_out for section in post.card.sections)
        ]
        keys = {post.key for post in posts}
        unwanted = [
            key
            for key, row in thread.sent.items()
            if key not in keys and row.state in ("sent", "sending") and not going_out
            if not posts or _whole(key) in keys or _whole(key) in thread.contents.withdrawn
        ]
        return sorted(edits, key=lambda job: job.rank) + [
            _Job(_Verb.REMOVE, Post(key, None), _EditRank.TIDYING)
            for key in sorted(unwanted, key=lambda key: key == STATUS)
        ]

    def _rank(self, post: Post, row: Sent) -> _EditRank:
        assert post.card
        if (_Verb.EDIT, post.key) in self.retries.stuck:
            return _EditRank.TIDYING  # Or a dead channel could use up the workspace's edits.
        if _new_banners(post, row):
            prominent = post.key == STATUS or post.priority < Priority.DISCUSSION
            return _EditRank.WARNING if prominent else _EditRank.NEWS
        if any(section.post for section in post.card.sections):
            return _EditRank.NEWS
        if post.key == STATUS and _marks(post) != row.marks:
            return _EditRank.CONTROLS
        return _EditRank.PROGRESS

    async def _try(self, job: _Job, passed: Sequence[_Job], limiter: RateLimiter) -> None:
        thread, key = self.thread, job.post.key
        looking = thread.is_in_doubt(key)
        try:
            if looking:
                await thread.look_for(key)
                if key not in thread.sent:
                    return  # It is still to send, so its failures still count.
            elif job.verb is _Verb.SEND:
                await thread.send(job.post, job.folded)
            elif job.verb is _Verb.EDIT:
                await thread.edit(job.post)
            else:
                await thread.remove(key)
            self.retries.succeed(job.call)
        except Unavailable as error:
            logger.warning("case %s: %s is held: %s", thread.id, key, error)
            refused = isinstance(error, Refused)
            if not error.retry_after or refused:
                self.retries.fail(job.call, [each.call for each in passed], refused)
            elif looking:  # A limit on reading holds up no other thread.
                self.retries.put_off(job.call, error.retry_after)
            else:
                limiter.close(error.retry_after)
            if job.call in self.retries.stuck and (refused or job.verb is _Verb.SEND):
                await self._tell(error if refused else "The platform keeps failing", HELD)
        except Undeliverable as error:
            logger.warning("case %s: gave up on %s: %s", thread.id, key, error)
            self.given_up.add(job.call)
            if job.verb is _Verb.SEND:
                await self._tell(error, GIVEN_UP)
            if job.verb is _Verb.REMOVE:
                await thread.save(replace(thread.sent[key], state="gone" if looking else "stuck"))
            if isinstance(error, ThreadGone) and thread.root:
                await thread.save(replace(thread.sent[STATUS], state="gone"))

    async def _tell(self, cause: Exception | str, then: str) -> None:
        words = f"a post has not reached the channel. {str(cause).rstrip('.')}. {then}"
        async with self.telling:
            await self.thread.tell(words, [post for post in self._unsent() if post.urgent])


def fold(posts: Sequence[Post]) -> Post:
    """Returns the posts as one, under the first one's key, with each speaker named."""
    if len(posts) == 1:
        return posts[0]
    parts = [post.card for post in posts if post.card]
    sections: list[Section] = []
    banners: dict[str, list[str]] = {}
    buttons: dict[Button, list[str]] = {}
    for card in parts:
        speaker = card.persona.title if card.persona else card.byline or card.title
        if card.heading or card.title:
            sections.append(Section(card.heading, card.title))
        sections += card.sections
        for banner in card.banners:
            banners.setdefault(banner, []).append(speaker)
        for button in card.buttons:
            buttons.setdefault(button, []).append(speaker)

    def naming(text: str, speakers: list[str]) -> str:
        names = ", ".join(filter(None, speakers))
        return f"{text} ({names})" if names and len(speakers) < len(parts) else text

    card = Card(
        sections=tuple(sections),
        banners=tuple(naming(*banner) for banner in banners.items()),
        warning=any(card.warning for card in parts),
        footer=lines(dict.fromkeys(card.footer for card in parts if card.footer)),
        buttons=tuple(replace(b, label=naming(b.label, names)) for b, names in buttons.items()),
        notice=parts[0].notice,
        mention=next((card.mention for card in parts if card.mention), None),
        broadcast=any(card.broadcast for card in parts),
    )
    return replace(posts[0], card=card)


def _fits(post: Post, room: int) -> bool:
    """A quarter of the room is kept for banners that are edited in later."""
    card = post.card or Card()
    return (
        len(str(card).encode()) <= room * 3 // 4
        and len(card.sections) <= MAX_FOLDED_SECTIONS
        and len(card.buttons) <= MAX_FOLDED_BUTTONS
    )


def _whole(key: str) -> str:
    """Returns the key of the card that this is a part of."""
    return key.partition("+")[0]


def _edition(post: Post) -> str:
    links = [s.link for s in post.card.sections if s.post and s.link] if post.card else []
    return f"{post.edition}-{_mark(links)}" if links else post.edition


def _marks(post: Post) -> frozenset[str]:
    card = post.card or Card()
    return frozenset(map(_mark, [*card.banners, *(button.action for button in card.buttons)]))


def _new_banners(post: Post, row: Sent) -> tuple[str, ...]:
    return tuple(b for b in (post.card or Card()).banners if _mark(b) not in row.marks)


def _mark(value: object) -> str:
    """Returns a short checksum, which can be stored where clinical text must not be."""
    return f"{zlib.crc32(ascii(value).encode()):x}"
