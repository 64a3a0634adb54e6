"""The outbox's core: a place and a list of posts, sent to the Slack stand-in."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdt.bot.card import Button, Card, Section, note
from mdt.bot.outbox import NOT_YET_POSTED, Contents, fold
from mdt.bot.post import STATUS, Post, Priority
from mdt.bot.rate_limiter import BURST, RateLimiter
from mdt.bot.slack.blocks import blocks
from mdt.case.values import Person, Place, Seat
from mdt.tasks import stop
from tests.standins.block_kit import check
from tests.standins.chat import CLINIC, DR_OKAFOR, WARD
from tests.ward import until

OWNER = Person(id=DR_OKAFOR.id, name=DR_OKAFOR.name)
SEATS = "Medicine", "Radiology", "Pharmacy", "Surgery", "Pathology"
ALERT = Post("alert", Card("Emergency", notice="Act now"), Priority.ALERT)
REPLY = Post("reply", Card("Reply", buttons=(Button("Sign", "sign", "1"),)), Priority.REPLY)
OVERRULED = replace(REPLY, card=Card("Reply", banners=("Overruled by Dr Lind",)))


def opinion(seat, round=1, banners=()):
    card = Card(
        f"Answer of {seat}",
        (Section("", "Reasons."),),
        Seat(id=seat.lower(), title=seat),
        banners=banners,
        buttons=(Button("More", "more", f"{round}:{seat}"),),
    )
    return Post(f"{round}-{seat}", card, group=f"round {round}")


def opinions(rounds=3):
    return [opinion(seat, round) for round in range(1, rounds + 1) for seat in SEATS]


def status(text, post="", **card):
    section = Section("Status", text, live=True, post=post)
    return Post(STATUS, Card(sections=(section,), notice="Case 9", **card))


class Thread:
    """Stands in for a log: `show` says what the thread should hold from now on."""

    def __init__(self, ward, id, channel=WARD):
        self.ward, self.id, self.channel = ward, id, channel
        self.wanted, self.woken, self.task = [], asyncio.Event(), None

    def show(self, *posts, root=None):
        self.wanted = [root or status("Conferring"), *posts]
        return self.resume()

    def resume(self):
        async def read():
            return Contents(self.wanted, OWNER)

        async def deliver():
            while self.woken.is_set():
                place = Place(platform="slack", channel=self.channel)
                await self.ward.app.outbox.deliver(place, self.id, read, self.woken)

        self.woken.set()
        if not self.task or self.task.done():
            self.task = asyncio.create_task(deliver())
        return self.task

    async def restart(self):
        await stop(self.task)
        await self.ward.start()
        return self.resume()

    @property
    def root(self):
        ours = f"{self.id}-{STATUS}"
        messages = self.ward.chat.api.messages[self.channel]
        roots = self.ward.chat.posts(self.channel)
        return next((post for post in roots if messages[post.id]["began_as"] == ours), None)

    @property
    def posts(self):
        return self.ward.chat.posts(self.channel, self.root.id) if self.root else []

    @property
    def texts(self):
        return [post.text for post in self.posts]


@pytest.fixture
async def threads(slack, monkeypatch):
    """Makes threads, whose waits after a failure are short."""
    monkeypatch.setattr("mdt.bot.rate_limiter.FIRST_WAIT", 0.01)
    monkeypatch.setattr("mdt.bot.rate_limiter.LONGEST_WAIT", 0.2)
    made = []

    def make(channel=WARD):
        made.append(Thread(slack, 900 + len(made), channel))
        return made[-1]

    yield make
    await stop(*(thread.task for thread in made if thread.task))


@pytest.fixture
def crowded(monkeypatch):
    monkeypatch.setattr("mdt.bot.outbox.MAX_BACKLOG", -1)


def failing(ward, fault, *methods):
    """Makes the methods fail in channels. A direct message still gets through."""
    ward.chat.api.fault = lambda method, sent: (
        fault if method in methods and sent.get("channel") in (WARD, CLINIC) else None
    )


def calls(ward, method):
    return [sent for name, sent in ward.chat.api.calls if name == method]


# Order and folding


async def test_in_a_quiet_channel_each_post_goes_alone_and_in_order(threads):
    thread = threads()
    await thread.show(*opinions(1), REPLY)

    assert [post.author for post in thread.posts] == [*SEATS, ""]


async def test_when_posts_queue_priority_decides_across_threads(slack, threads, crowded):
    ordinary, emergency, alerted = threads(), threads(), threads()
    await asyncio.gather(ordinary.show(), emergency.show(), alerted.show())
    limiter = slack.app.outbox._for_posts[Place(platform="slack", channel=WARD)]
    urgent = Post("reply", Card("Urgent reply"), Priority.EMERGENCY_REPLY)
    slack.app.channels["slack"].pace, before = 4, len(calls(slack, "chat.postMessage"))
    limiter.close(0.3)
    await asyncio.gather(
        ordinary.show(Post("talk", Card("Talk")), REPLY),
        emergency.show(urgent),
        alerted.show(ALERT),
    )

    sent = [m["blocks"][0]["block_id"] for m in calls(slack, "chat.postMessage")[before:]]
    assert sent == ["902-alert", "901-reply", "900-reply", "900-talk"]


async def test_a_long_queue_is_enough_to_fold_a_round_and_send_the_reply_first(slack, threads):
    slack.app.channels["slack"].pace = 1
    thread = threads()
    thread.show(*opinions(), REPLY)
    await until(lambda: len(thread.posts) >= 2)

    assert thread.texts[0] == "Reply"
    assert all(f"{seat} (AI)\nAnswer of {seat}" in thread.texts[1] for seat in SEATS)
    assert thread.posts[1].buttons["More (Pharmacy)"]["value"] == "1:Pharmacy"


async def test_a_folded_post_takes_a_later_banner_and_says_whose_it_is(threads, crowded):
    thread = threads()
    await thread.show(*opinions(1))
    await (await thread.restart())
    await thread.show(*opinions(1)[:2], opinion("Pharmacy", banners=("Allergy",)), *opinions(1)[3:])

    [text] = thread.texts
    assert text.startswith("Allergy (Pharmacy)") and text.count("Answer of") == 5


@pytest.mark.parametrize("fault", ["lost", 500])
async def test_a_folded_post_is_sent_once_across_a_kill(slack, threads, crowded, fault):
    thread = threads()
    await thread.show()
    failing(slack, fault, "chat.postMessage", "conversations.replies")
    thread.show(*opinions(1)[:3])
    await until(lambda: calls(slack, "conversations.replies"))
    await stop(thread.task)
    failing(slack, None)
    thread.wanted += opinions(1)[3:]
    await (await thread.restart())

    assert [" ".join(thread.texts).count(f"Answer of {seat}") for seat in SEATS] == [1] * 5
    assert len(thread.posts) == (2 if fault == "lost" else 1)


async def test_no_more_is_folded_than_a_message_holds(threads, crowded):
    long = (Section("", "word " * 500),)
    thread = threads()
    await thread.show(*(replace(p, card=replace(p.card, sections=long)) for p in opinions(1)))

    assert [text.count("Answer of") for text in thread.texts] == [2, 2, 1]


@given(
    st.lists(
        st.tuples(st.sampled_from(SEATS), st.text(min_size=1, max_size=20)), min_size=2, max_size=6
    )
)
def test_folding_keeps_every_banner_and_makes_blocks_that_slack_takes(marked):
    card = fold([opinion(seat, n, (banner,)) for n, (seat, banner) in enumerate(marked)]).card

    check(blocks(card))
    assert all(banner in str(card) and seat in str(card) for seat, banner in marked)
    assert len(card.buttons) == len(marked)


# What is sent is current


@pytest.mark.parametrize("fault", [429, 500])
async def test_a_waiting_post_goes_as_it_now_is_or_not_at_all(slack, threads, fault):
    thread = threads()
    await thread.show()
    failing(slack, fault, "chat.postMessage")
    thread.show(opinion("Surgery"), REPLY)
    await until(lambda: len(calls(slack, "chat.postMessage")) > 1)
    stopped = thread.show(
        replace(opinion("Surgery"), overtaken=True), OVERRULED, root=status("Stop")
    )
    await until(lambda: "Stop" in thread.root.text)
    failing(slack, None)
    await stopped

    assert thread.texts == ["Reply\nOverruled by Dr Lind"]
    assert len(calls(slack, "chat.update")) == 1


async def test_the_card_says_that_a_reply_is_waiting_and_then_links_to_it(slack, threads):
    thread = threads()
    await thread.show()
    failing(slack, "restricted_action", "chat.postMessage")
    shown = thread.show(REPLY, root=status("Agreed", post="reply"))
    await until(lambda: "Agreed" in thread.root.text)
    assert NOT_YET_POSTED in thread.root.text and not thread.root.links

    failing(slack, None)
    await shown
    reply, root = thread.posts[0].id.replace(".", ""), thread.root
    assert root.text == "Status\nAgreed"
    assert root.links[0].endswith(f"/archives/{WARD}/p{reply}?thread_ts={root.id}&cid={WARD}")


async def test_a_reply_that_goes_at_once_costs_the_card_one_edit(slack, threads):
    thread = threads()
    await thread.show()
    await thread.show(REPLY, root=status("Agreed", post="reply"))

    assert thread.root.links and len(calls(slack, "chat.update")) == 1


async def test_edits_are_paced_for_the_workspace(slack, threads):
    made = [threads(channel) for channel in (WARD, CLINIC) for _ in range(6)]
    await asyncio.gather(*(thread.show() for thread in made))
    slack.app.channels["slack"].pace = 8
    slack.chat.api.updates_per_second = 8
    await asyncio.gather(*(thread.show(root=status("Stopped")) for thread in made))

    assert not slack.chat.api.throttled
    assert all("Stopped" in thread.root.text for thread in made)


async def test_a_warning_and_a_stop_are_edited_in_before_progress(slack, threads):
    made = [threads() for _ in range(3)]
    await asyncio.gather(*(thread.show(REPLY) for thread in made))
    slack.app.channels["slack"].pace = 6
    slack.app.outbox._for_edits["slack"].close(0.5)
    await asyncio.gather(
        made[0].show(REPLY, root=status("Round 2")),
        made[1].show(REPLY, root=status("Stopped", buttons=(Button("Go on", "continue", "1"),))),
        made[2].show(OVERRULED),
    )

    edited = [sent["ts"] for sent in calls(slack, "chat.update")]
    assert edited == [made[2].posts[0].id, made[1].root.id, made[0].root.id]


# Removal


async def test_a_post_stays_when_its_card_is_no_longer_made_and_goes_on_erasure(threads, crowded):
    thread = threads()
    await thread.show(*opinions(1), REPLY)
    await thread.show()
    assert len(thread.posts) == 2

    thread.wanted = []
    await thread.resume()
    assert not thread.ward.chat.api.messages[WARD]


async def test_a_card_that_shrinks_loses_its_last_part_and_can_grow_again(threads):
    parts = Post("long", note("One")), Post("long+1", note("Two"))
    thread = threads()
    await thread.show(*parts)
    await thread.show(Post("long", note("One, two")))
    assert thread.texts == ["One, two"]

    await thread.show(*parts)
    assert thread.texts[-1] == "Two"


# Nothing is lost silently


@pytest.mark.parametrize(
    ("code", "advice"), [("channel_not_found", "/invite"), ("restricted_action", "its manager")]
)
async def test_a_refused_thread_is_held_across_a_restart_and_its_opener_is_told_once(
    slack, threads, code, advice
):
    failing(slack, code, "chat.postMessage")
    thread = threads()
    thread.show(*opinions(1), REPLY)
    await until(lambda: len(calls(slack, "chat.postMessage")) > 3)
    shown = await thread.restart()
    await until(lambda: len(calls(slack, "chat.postMessage")) > 7)
    failing(slack, None)
    await shown

    assert slack.chat.told(DR_OKAFOR).count("Case 9") == 1 and advice in slack.chat.told(DR_OKAFOR)
    assert [post.author for post in thread.posts] == [*SEATS, ""]


async def test_the_opener_is_told_of_each_held_alert_and_of_a_later_refusal(slack, threads):
    thread = threads()
    await thread.show()
    failing(slack, "restricted_action", "chat.postMessage")
    thread.show(REPLY)
    await until(lambda: slack.chat.told(DR_OKAFOR))
    shown = thread.show(REPLY, ALERT)
    await until(lambda: "Act now" in slack.chat.told(DR_OKAFOR))
    failing(slack, None)
    await shown
    assert len(slack.chat.api.whispers) == 2

    failing(slack, "restricted_action", "chat.postMessage")
    thread.show(REPLY, ALERT, opinion("Surgery"))
    await until(lambda: len(slack.chat.api.whispers) == 3)


async def test_a_post_that_cannot_be_sent_is_told_and_goes_at_the_next_change(slack, threads):
    thread = threads()
    await thread.show()
    slack.chat.api.channels[WARD]["is_archived"] = True
    await thread.show(REPLY)
    await thread.show(REPLY)
    assert slack.chat.told(DR_OKAFOR).count("is_archived") == 1

    slack.chat.api.channels[WARD]["is_archived"] = False
    await thread.resume()
    assert thread.texts == ["Reply"]


@pytest.mark.parametrize("code", ["update_failed", "restricted_action", "cant_update_message"])
async def test_a_warning_that_cannot_be_edited_in_is_posted_anew_once(slack, threads, code):
    thread = threads()
    await thread.show(replace(REPLY, card=replace(REPLY.card, banners=("Draft",))))
    failing(slack, code, "chat.update")
    overruled = replace(REPLY, card=Card("Reply", banners=("Draft", "Overruled")))
    thread.show(overruled)
    await until(lambda: len(thread.posts) == 2)
    tried = len(calls(slack, "chat.update"))
    await thread.restart()
    await until(lambda: len(calls(slack, "chat.update")) > tried)
    assert "Sign" in thread.posts[0].buttons

    await stop(thread.task)
    failing(slack, None)
    await thread.resume()
    reply, warning = thread.posts
    assert not reply.buttons and "Overruled" in reply.text
    assert warning.text.startswith("Overruled\n") and reply.id.replace(".", "") in warning.links[0]


# Turns


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100, monotonic=lambda: clock.now)
    monkeypatch.setattr("mdt.bot.rate_limiter.time", clock)
    return clock


@given(ranks=st.lists(st.integers(1, 3), min_size=1, max_size=12))
def test_turns_go_by_rank_then_arrival_and_keep_their_spacing_after_a_rate_limit(ranks):
    clock = SimpleNamespace(now=100, monotonic=lambda: clock.now)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mdt.bot.rate_limiter.time", clock)
        limiter, served = RateLimiter(lambda: 1), {}
        waiters = [lambda: None for _ in ranks]
        limiter.close(30)
        for clock.now in range(100, 150):
            for number, waiter in enumerate(waiters):
                if number not in served and not limiter.ask(waiter, ranks[number]):
                    served[number] = clock.now

    assert list(served) == sorted(range(len(ranks)), key=ranks.__getitem__)
    assert list(served.values()) == list(range(130, 130 + len(ranks)))


def test_an_alert_needs_no_turn_but_honours_a_rate_limit(clock):
    limiter = RateLimiter(lambda: 1)
    assert [limiter.ask(list, 3) for _ in range(BURST + 1)] == [0] * BURST + [1]
    assert limiter.ask(dict, 0, urgent=True) == 0

    limiter.close(30)
    assert limiter.ask(dict, 0, urgent=True) == 30
