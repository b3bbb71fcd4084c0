"""Task groups, and the time that a server has to answer."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import anyio
from anyio.abc import TaskGroup
from mcp import MCPError
from mcp.types import REQUEST_TIMEOUT

from evaluator.base.errors import InputError

# For a greeting and for a whole list. A server may have to download itself first.
ANSWER_SECONDS = 120.0


@contextmanager
def deadline() -> Iterator[None]:
    with anyio.move_on_after(ANSWER_SECONDS) as scope:
        yield
    if scope.cancelled_caught:
        raise MCPError(REQUEST_TIMEOUT, f"it gave no answer in {ANSWER_SECONDS:g} s")


def first_of(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


@asynccontextmanager
async def group() -> AsyncIterator[TaskGroup]:
    """A task group out of which an error for the user comes as it is."""
    try:
        async with anyio.create_task_group() as tasks:
            yield tasks
    except BaseExceptionGroup as errors:
        if isinstance(error := first_of(errors), InputError | OSError):
            raise error from None
        raise


@asynccontextmanager
async def background() -> AsyncIterator[TaskGroup]:
    """Tasks that end with the block."""
    async with group() as tasks:
        yield tasks
        tasks.cancel_scope.cancel()
