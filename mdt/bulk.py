"""Runs long computations, such as reading a record, apart from people's input."""

import asyncio
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


async def run_bulk(function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Returns `function(*arguments)`. The function, its arguments and its result must pickle."""
    return await asyncio.to_thread(function, *arguments)
