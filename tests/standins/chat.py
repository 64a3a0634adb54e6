"""The people in a test's chat, and what they see there, in no platform's terms."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class User:
    id: str
    name: str
    guest: bool = False
    admin: bool = False


DR_OKAFOR = User("UOKAFOR", "Dr Okafor")
DR_LIND = User("ULIND", "Dr Lind")
ADMIN = User("UADMIN", "Dr Varga", admin=True)
GUEST = User("UGUEST", "A Visitor", guest=True)
USERS = DR_OKAFOR, DR_LIND, ADMIN, GUEST
WARD, CLINIC = "CWARD", "CCLINIC"


@dataclass
class Post:
    """One of the bot's messages. `author` is its persona, or empty for the bot itself."""

    id: str
    channel: str
    author: str
    text: str
    buttons: dict = field(default_factory=dict)
    file: bytes | None = None
    mentions: tuple = ()
    """The ids of those whom it notifies by name."""
    broadcast: bool = False
    """It shows in the open channel as well as in its thread."""
    links: tuple = ()


@dataclass
class Shown:
    """What one person alone is shown. A form has `fields`, each with what it holds at first."""

    text: str = ""
    fields: dict | None = None
    errors: dict = field(default_factory=dict)
    view: object = None
    buttons: dict = field(default_factory=dict)
    """A chat's `press` takes this in place of a post."""
    channel: str = ""
