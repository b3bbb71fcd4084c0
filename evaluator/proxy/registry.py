"""Every server's tools under one set of names, kept up to date."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

import anyio
from mcp import MCPError

from evaluator.base.documents import Node
from evaluator.base.errors import InputError, Place
from evaluator.base.text import shorten
from evaluator.proxy.peer import Json, warn
from evaluator.proxy.upstream import Upstream
from evaluator.tools.catalog import RESPOND, Tool, read_catalog

# Outputs that no tool gave are recorded under these names.
READ, GET, OTHER, ASIDE = "resources/read", "prompts/get", "mcp/other", "mcp/metadata"
PREFIX_HINT = 'give the server a "prefix" in a --config file'


class ServerTool(NamedTuple):
    upstream: Upstream
    own_name: str  # without the prefix
    definition: Json  # as the host sees it
    tool: Tool


class ToolRegistry:
    def __init__(self, listed: Mapping[Upstream, list[Json]]) -> None:
        """From what the servers list at the start. Raises InputError."""
        self.offers: dict[str, ServerTool] = {}
        for upstream, definitions in listed.items():
            for definition in definitions:
                offer = _offer(upstream, definition)
                if earlier := self.offers.get(offer.tool.name):
                    raise _clash(earlier, offer)
                self.offers[offer.tool.name] = offer
        # A name stays with its first server, so that another cannot take over its calls.
        self._owners = {name: offer.upstream for name, offer in self.offers.items()}
        self._locks = {upstream: anyio.Lock() for upstream in listed}
        self._warn_once = cache(warn)

    async def find(self, name: str) -> ServerTool | None:
        await self._refresh([self._owners[name]] if name in self._owners else self._locks)
        return self.offers.get(name)

    async def current(self) -> list[ServerTool]:
        """Asked for afresh, since not every server says when its tools change."""
        for upstream in self._locks:
            upstream.tools_changed = True
        await self._refresh(self._locks)
        order = list(self._locks)
        return sorted(self.offers.values(), key=lambda offer: order.index(offer.upstream))

    async def _refresh(self, upstreams: Iterable[Upstream]) -> None:
        async with anyio.create_task_group() as tasks:
            for upstream in upstreams:
                if upstream.offers("tools") and not upstream.is_closed:
                    tasks.start_soon(self._read_again, upstream)

    async def _read_again(self, upstream: Upstream) -> None:
        async with self._locks[upstream]:
            if not upstream.tools_changed:
                return
            # Cleared first: a change that is announced meanwhile needs another reading.
            upstream.tools_changed = False
            definitions = None
            try:
                definitions = await upstream.tools()
            except MCPError as error:
                reason = shorten(error.message, 200)
                self._warn_once(f"{upstream.title} did not list its tools: {reason}")
            finally:
                upstream.tools_changed |= definitions is None
            self._replace(upstream, definitions or [])

    def _replace(self, upstream: Upstream, definitions: list[Json]) -> None:
        offers = {name: o for name, o in self.offers.items() if o.upstream is not upstream}
        doubled = set()
        for definition in definitions:
            try:
                offer = _offer(upstream, definition)
            except InputError as error:
                self._warn_once(f"{error.place}: {error.message}, so it is left out")
                continue
            name = offer.tool.name
            if (owner := self._owners.setdefault(name, upstream)) is not upstream:
                self._warn_once(f"`{name}` belongs to {owner.title}, not to {upstream.title}")
            elif offers.setdefault(name, offer) is not offer:
                self._warn_once(f"{upstream.title} lists `{name}` twice, so it is left out")
                doubled.add(name)
        self.offers = {name: offer for name, offer in offers.items() if name not in doubled}


def _offer(upstream: Upstream, definition: Json) -> ServerTool:
    place = Place(upstream.title)
    own_name = Node(definition, place, subject="a tool").require("name", str)
    name = upstream.server.prefix + own_name
    if name in (RESPOND, READ, GET, OTHER, ASIDE):
        raise InputError(f"the tool `{name}` has a name that is built in", place, PREFIX_HINT)
    renamed = definition | {"name": name}
    return ServerTool(
        upstream, own_name, renamed, read_catalog(Node({"tools": [renamed]}, place))[name]
    )


def _clash(first: ServerTool, second: ServerTool) -> InputError:
    name, title = first.tool.name, first.upstream.title
    if first.upstream is second.upstream:
        return InputError(f"{title} lists the tool `{name}` twice")
    message = f"{title} and {second.upstream.title} both have a tool `{name}`"
    return InputError(message, hint='give one of them a "prefix" in the configuration')
