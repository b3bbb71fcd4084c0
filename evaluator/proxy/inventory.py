"""Read the tools of a running MCP server."""

from collections.abc import Sequence
from typing import Any

import anyio
from mcp import MCPError
from mcp.types import METHOD_NOT_FOUND

from evaluator.proxy.config import one_server
from evaluator.proxy.peer import Json
from evaluator.proxy.revisions import OWN_HELLO
from evaluator.proxy.tasks import background
from evaluator.proxy.upstream import Upstream


def list_tools(target: str | Sequence[str]) -> list[dict[str, Any]]:
    """Every page of `tools/list`, from a URL or a command line. Blocks, and raises InputError."""
    server = one_server(target)

    async def fetch() -> list[Json]:
        async with background() as tasks:
            tools = await Upstream(server, tasks, _refuse, _ignore).start(OWN_HELLO)
        return tools

    return anyio.run(fetch)


async def _ignore(*_: object) -> None:
    pass


async def _refuse(*_: object) -> Json:
    raise MCPError(METHOD_NOT_FOUND, "Method not found")
