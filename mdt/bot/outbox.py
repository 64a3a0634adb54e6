"""Makes a thread show what its case says it should, at the platform's pace."""

import asyncio
import logging
import time
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from mdt.bot.card import Card
from mdt.bot.cards import posts
from mdt.bot.channel import Channel, File, ThreadGone, Unavailable, Undeliverable
from mdt.bot.post import STATUS, Post
from mdt.bot.rate_limiter import Backoff, RateLimiter
from mdt.case.state import Case
from mdt.case.values import Place
from mdt.store.case_index import CaseIndex
from mdt.store.log import CaseNotFound, Log
from mdt.store.posts import REF_TIMEOUT, Posts, Sent

logger = logging.getLogger(__name__)


@dataclass
class Outbox:
    log: Log
    index: CaseIndex
    sent: Posts
    channels: Mapping[str, Channel]
    on_thread_found: list[Callable[[Place, int], None]] = field(default_factory=list)
    """Told of a thread that was in the channel before we knew it, so its replies went unheard."""
    _paces: dict[tuple[Place, bool], RateLimiter] = field(default_factory=dict)
    _refused: set[tuple[int, str]] = field(default_factory=set)
    """Posts whose last try met a rate limit, and so need not be looked for."""

    async def show(self, case_id: int, woken: asyncio.Event) -> None:
        """Sends one difference at a time, looking again whenever the case changes."""
        listed = await self.index.get(case_id)
        if not listed or not (channel := self.channels.get(listed.platform)):
            return
        place, sent = listed.place, await self.sent.of(case_id)
        case: Case | None = None
        wanted: list[Post] | None = None
        turns: dict[bool, float] = {}
        backoff = Backoff()
        while True:
            if woken.is_set() or wanted is None:
                woken.clear()
                try:
                    case = await self.log.load(case_id)
                except CaseNotFound:
                    case = None
                wanted = posts(case, channel.room) if case else []
            linked = [_linked(post, place, channel, sent) for post in wanted]
            if not (post := next_post(linked, sent, backoff.passed) or next_post(linked, sent)):
                await self.log.mark_shown(case_id, len(case.log) if case else 0)
                return
            is_new = post.key not in sent or sent[post.key].state == "sending"
            pace = self._paces.setdefault((place, is_new), RateLimiter(channel.pace))
            if not post.urgent and is_new not in turns:
                turns[is_new] = pace.book()
            turn = pace.when(None if post.urgent else turns[is_new])
            if await _woken_before(max(turn, backoff.when(post.key)), woken):
                continue
            pace.jump() if post.urgent else turns.pop(is_new)
            try:
                await self._send(place, case_id, post, sent, case)
                backoff.succeed(post.key)
            except Unavailable as error:
                # A limit on looking for a post, or any other failure, holds up no other thread.
                if error.retry_after and (not is_new or (case_id, post.key) in self._refused):
                    pace.close(error.retry_after)
                wait = backoff.fail(post.key, error.retry_after)
                logger.warning("case %s: %s; next try in %.1f s", case_id, error, wait)

    async def announce(self, place: Place, key: str, card: Card) -> None:
        """Posts a card that belongs to no case, at most once for its key. May raise Unavailable."""
        sent = await self.sent.of(0, key)
        if key not in sent or sent[key].state == "sending":
            await self._send(place, 0, Post(key, card), sent, None)

    @contextmanager
    def _noting_refusal(self, case_id: int, key: str) -> Iterator[None]:
        try:
            yield
        except Unavailable as error:
            if error.retry_after:
                self._refused.add((case_id, key))
            raise

    async def _send(
        self, place: Place, case_id: int, post: Post, sent: dict[str, Sent], case: Case | None
    ) -> None:
        async def save(state: Sent) -> None:
            await self.sent.save(case_id, state, urgent=post.urgent or post.key == STATUS)
            sent[state.key] = state

        def found_late() -> None:
            for listener in self.on_thread_found if post.key == STATUS else ():
                listener(place, case_id)

        channel, tag = self.channels[place.platform], f"{case_id}-{post.key}"
        thread = sent[STATUS].ref if post.key != STATUS and STATUS in sent else None
        before = sent.get(post.key) or Sent(post.key, "sending", time.time())
        unknown = post.key in sent and (case_id, post.key) not in self._refused
        self._refused.discard((case_id, post.key))
        try:
            if before.ref and post.card:
                await save(replace(before, edition=""))  # Until it answers, it may show either.
                await channel.edit(place, before.ref, post.card)
                await save(replace(before, edition=post.edition))
            elif before.ref:
                await channel.remove(place, before.ref)
                await save(replace(before, state="gone"))
            elif unknown and (ref := await channel.find(place, thread, tag, before.at)):
                await save(replace(before, state="sent", ref=ref))
                found_late()
            elif post.card:
                await save(before := replace(before, edition=post.edition))
                what = await _minutes(case, tag) if post.minutes and case else post.card
                began = time.monotonic()
                with self.sent.on_its_way(place), self._noting_refusal(case_id, post.key):
                    ref = await channel.post(place, thread, tag, what)
                    await save(replace(before, state="sent", ref=ref))
                if time.monotonic() - began >= REF_TIMEOUT:
                    found_late()
            else:
                await save(replace(before, state="gone"))
        except Undeliverable as error:
            logger.warning("case %s: gave up on %s: %s", case_id, post.key, error)
            if isinstance(error, ThreadGone):
                await save(replace(sent[STATUS], state="gone"))
            # A post that cannot be edited stays on the books, so that erasure still tries it.
            if before.ref and post.card:
                await save(replace(before, edition=post.edition))
            else:
                await save(replace(before, state="stuck" if before.ref else "gone"))


@dataclass(frozen=True)
class _Linked(Post):
    @property
    def edition(self) -> str:
        links = [s.link for s in self.card.sections if s.post] if self.card else []
        return super().edition + "".join(f" {zlib.crc32(link.encode())}" for link in links)


def _linked(post: Post, place: Place, channel: Channel, sent: Mapping[str, Sent]) -> Post:
    """The post with a link in each section that names another post, once that one is sent."""
    if not post.card or not any(section.post for section in post.card.sections):
        return post
    sections = tuple(
        replace(section, link=channel.link(place, ref, sent[STATUS].ref))
        if section.post in sent and (ref := sent[section.post].ref)
        else section
        for section in post.card.sections
    )
    return _Linked(**vars(post) | {"card": replace(post.card, sections=sections)})


async def _woken_before(moment: float, woken: asyncio.Event) -> bool:
    if (wait := moment - time.monotonic()) <= 0:
        return False
    with suppress(TimeoutError):
        async with asyncio.timeout(wait):
            await woken.wait()
    return True


async def _minutes(case: Case, tag: str) -> File:
    from mdt.bot.record import as_word

    return File(f"case-{tag}.docx", await asyncio.to_thread(as_word, case))


def next_post(
    wanted: list[Post], sent: Mapping[str, Sent], passed: Collection[str] = ()
) -> Post | None:
    """What is urgent; warnings on advice that is out; new posts, in order; edits; removals."""
    root = sent.get(STATUS)
    if wanted and root and root.state == "gone":
        return None  # There is no thread, and its posts must not land in the open channel.
    new, changed = [], []
    for post in wanted:
        known = sent.get(post.key)
        if known.state == "sending" if known else not post.overtaken:
            new.append(post)
        elif known and known.state == "sent" and known.edition != post.edition:
            changed.append(post)
    if wanted and not (root and root.ref):
        return replace(wanted[0], priority=min(post.priority for post in (wanted[0], *new)))
    keys = {post.key for post in wanted}
    unwanted = [
        key
        for key, known in sent.items()
        if key not in keys and known.state in ("sent", "sending")
        if not wanted or key.partition("+")[0] in keys
    ]
    removals = [Post(key, None) for key in sorted(unwanted, key=lambda key: key == STATUS)]
    warnings = [post for post in changed if post.key != STATUS and post.card and post.card.banners]
    queue = [post for post in (*warnings, *new, *changed, *removals) if post.key not in passed]
    return min(queue, key=lambda post: not post.urgent, default=None)
