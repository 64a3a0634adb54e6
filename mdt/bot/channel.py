"""What a chat platform must do for the bot."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Protocol

from mdt.bot.card import Card
from mdt.case.events import Upload
from mdt.case.values import Person, Place

if TYPE_CHECKING:
    from aiohttp.web import RouteDef


@dataclass(frozen=True)
class File:
    name: str
    data: bytes


class Undeliverable(Exception):
    """Trying again will not help: the channel is archived, or the message is gone."""


class ThreadGone(Undeliverable):
    """Someone deleted the thread, so none of its posts can be sent."""

    def __init__(self) -> None:
        super().__init__("Its thread was deleted")


class Unavailable(Exception):
    """It may work later. Without `retry_after`, it may even have worked this time."""

    def __init__(self, reason: str, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class Refused(Unavailable):
    """The platform takes no such post until a person changes something, as the message says."""


class Channel(Protocol):
    """A `ref` is the platform's id for a message, and `thread` is the ref of a thread's first."""

    room: int
    """Bytes of text that one message takes."""
    pace: float
    """Posts a second in one channel."""

    @property
    def edit_pace(self) -> float | None:
        """Edits a second in the whole workspace, or None if each channel's go at `pace`."""

    async def post(self, place: Place, thread: str | None, key: str, what: Card | File) -> str: ...

    async def find(self, place: Place, thread: str | None, key: str, since: float) -> str | None:
        """The ref of a post whose result was unknown, if it did arrive."""

    async def edit(self, place: Place, ref: str, card: Card) -> None: ...

    async def remove(self, place: Place, ref: str) -> None:
        """Blanks the message, then deletes it. One that is gone already is no error."""

    async def tell(self, place: Place, person: Person, card: Card) -> None:
        """Shows a card to one person alone, even if the channel takes no posts."""

    async def download(self, place: Place, upload: Upload) -> bytes: ...

    def link(self, place: Place, ref: str, thread: str | None = None) -> str:
        """The address of a message, which opens within its thread if that is given."""


@dataclass(frozen=True)
class Platform:
    """A chat platform that is connected and ready to be served."""

    name: str
    channel: Channel
    routes: Sequence["RouteDef"]
    catch_up: Callable[[int], Awaitable[None]]
    """Reads a case's thread for what was written while the bot was away."""
    listen: Callable[[], Awaitable[None]] | None = None
    """Starts taking events, where they do not come by the routes."""
    connected: Callable[[], Awaitable[bool]] | None = None
    """Whether what `listen` opened is open now."""
    on_reconnect: list[Callable[[], None]] = field(default_factory=list)
    """Called when what `listen` opened is back after a gap."""
    last_replies: Callable[[Place, datetime], Awaitable[Mapping[str, float]]] | None = None
    """For each thread started in a channel since a time, by its root's ref: when its latest reply
    was written, in seconds since the epoch."""
