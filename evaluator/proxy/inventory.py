"""Read the tools of a running MCP server."""

from collections.abc import Sequence

import anyio

from evaluator.proxy.config import one_server
from evaluator.proxy.peer import Json
from evaluator.proxy.revisions import OWN_HELLO
from evaluator.proxy.tasks import background
from evaluator.proxy.upstream import Upstream


def list_tools(target: str | Sequence[str]) -> list[Json]:
    """Every page of `tools/list`, from a URL or a command line. Blocks, and raises InputError."""
    server = one_server(target)

    async def fetch() -> list[Json]:
        async with background() as tasks:
            tools = await Upstream(server, tasks, OWN_HELLO, None).start()
        return tools

    return anyio.run(fetch)
