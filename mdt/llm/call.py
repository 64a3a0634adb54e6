"""What goes into a model call and what comes out."""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from mdt.case.outputs import Abstention
from mdt.case.values import Deidentified, Usage, Value

R = TypeVar("R", bound=Value, covariant=True)

SENT: ContextVar[list[str]] = ContextVar("sent")
"""Holds a model's name for each request that has left and has not failed.

A call that is cancelled in flight is counted from it.
"""


@dataclass(frozen=True)
class Call(Generic[R]):
    role: str
    """A seat's id, which picks the model."""
    rules: str
    prompt: Deidentified
    reply: type[R]
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The values allowed in a text field, by the field's name."""
    omit: frozenset[str] = frozenset()
    """Fields of the reply type that this call has no use for."""
    images: Sequence[str] = ()
    varied: bool = False
    """The call is one of several samples, which should differ."""


@dataclass(frozen=True)
class Completed(Generic[R]):
    result: R | Abstention
    model: str
    use: Usage
    """What the model answered. A request that failed costs nothing."""


class Model(Protocol):
    async def start(self) -> None:
        """Loads what the first call needs."""

    async def ask(self, call: Call[R]) -> Completed[R]:
        """Never raises for a fault of the endpoint or the model: that is an abstention."""
