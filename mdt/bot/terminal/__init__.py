"""The terminal: the same cards and commands as in chat."""

import getpass

from mdt.bot.handlers.context import Caller
from mdt.case.values import Person, Place

TERMINAL = Place(platform="terminal", channel="local")


def operator(place: Place = TERMINAL) -> Caller:
    """Whoever can open the data folder can do anything with it, so they are an administrator."""
    try:
        name = getpass.getuser()
    except (KeyError, OSError):  # A container's user often has no name.
        name = "operator"
    return Caller(Person(id=f"terminal:{name}", name=name), place, admin=True)
