"""Telling this machine from others, since what is bound for it takes no proxy."""

import socket
from contextlib import suppress


def is_this_machine(host: str) -> bool:
    """Whether the host, however it is spelled, has an address of this machine's own."""
    if f".{host.rstrip('.')}".endswith((".localhost", ".host.docker.internal")):
        return True
    with suppress(OSError, UnicodeError):
        for family, kind, _, _, address in socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM):
            with suppress(OSError), socket.socket(family, kind) as own:
                own.bind(address)
                return True
    return False
