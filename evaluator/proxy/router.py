"""Which server a resource or a prompt belongs to."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from mcp import MCPError
from mcp.shared.uri_template import InvalidUriTemplate, UriTemplate
from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND

from evaluator.base.text import shorten
from evaluator.proxy.host import Caller
from evaluator.proxy.peer import Json, warn
from evaluator.proxy.revisions import RESOURCE_NOT_FOUND
from evaluator.proxy.upstream import Upstream

PROMPTS, RESOURCES, TEMPLATES = "prompts/list", "resources/list", "resources/templates/list"
# For each list: the capability, the key of its entries, and the field that names one.
LISTS = {
    PROMPTS: ("prompts", "prompts", "name"),
    RESOURCES: ("resources", "resources", "uri"),
    TEMPLATES: ("resources", "resourceTemplates", "uriTemplate"),
}
_WEB = re.compile(r"\b(?:https?|ftps?|wss?):", re.IGNORECASE)
_FIXED_HOST = re.compile(r"[^{]*?://[^/{]+/[^{]*")


class ResourceRouter:
    """A request goes to one server and is never tried on the others, since a URI can carry data."""

    def __init__(self, upstreams: Sequence[Upstream]) -> None:
        self.upstreams = upstreams
        self._owners: dict[str, dict[str, Upstream]] = {method: {} for method in LISTS}
        self._links: dict[str, Upstream] = {}

    def offering(self, capability: str) -> list[Upstream]:
        return [upstream for upstream in self.upstreams if upstream.offers(capability)]

    def link(self, uri: str, upstream: Upstream) -> None:
        """A tool's result pointed to a resource, which need not be in any list."""
        self._links.setdefault(uri, upstream)

    async def listing(self, method: str, params: Json, caller: Caller) -> Json:
        capability, key, _ = LISTS[method]
        upstreams = self.offering(capability)
        if not upstreams:
            raise MCPError(METHOD_NOT_FOUND, "Method not found")
        if len(upstreams) == 1:
            page = await upstreams[0].request(method, params, caller)
            return page | {key: [_renamed(method, e, upstreams[0]) for e in page.get(key, [])]}
        return {key: await self._merged(method)}

    async def _merged(self, method: str) -> list[Json]:
        capability, _, field = LISTS[method]
        entries = []
        for upstream in self.offering(capability):
            for entry in await _entries(upstream, method):
                entry = _renamed(method, entry, upstream)
                name = str(entry.get(field))
                if (owner := self._owners[method].setdefault(name, upstream)) is upstream:
                    entries.append(entry)
                else:
                    message = f"`{shorten(name, 100)}` of {upstream.title} is hidden by"
                    warn(f"{message} that of {owner.title}")
        return entries

    async def prompt(self, name: Any) -> tuple[Upstream, str]:
        """Its server, and its name there."""
        upstreams, owners = self.offering("prompts"), self._owners[PROMPTS]
        if isinstance(name, str):
            if len(upstreams) > 1 and name not in owners:
                await self._merged(PROMPTS)
            if owner := upstreams[0] if len(upstreams) == 1 else owners.get(name):
                return owner, name.removeprefix(owner.server.prefix)
        raise MCPError(INVALID_PARAMS, "No server offers this prompt.")

    async def resource(self, uri: Any) -> Upstream:
        """Also takes a template, as completion does."""
        upstreams = self.offering("resources")
        if len(upstreams) == 1:
            return upstreams[0]
        if upstreams and isinstance(uri, str):
            if not self._listed_owner(uri):
                await self._merged(RESOURCES)
                await self._merged(TEMPLATES)
            if owner := self._listed_owner(uri) or self._links.get(uri):
                return owner
        raise MCPError(RESOURCE_NOT_FOUND, "No server offers this resource.", {"uri": uri})

    async def may_leak(self, params: Json, owner: Upstream) -> bool:
        """Whether reading this resource could send data to a host of the model's choice."""
        uri = str(params.get("uri"))
        if not _WEB.search(unquote(uri)) or uri in self._links:
            return False
        if any(entry.get("uri") == uri for entry in await _entries(owner, RESOURCES)):
            return False
        templates = (str(entry.get("uriTemplate")) for entry in await _entries(owner, TEMPLATES))
        starts = (match[0] for match in map(_FIXED_HOST.match, templates) if match)
        rests = (uri.removeprefix(start) for start in starts if uri.startswith(start))
        return all(_WEB.search(unquote(rest)) for rest in rests)

    def _listed_owner(self, uri: str) -> Upstream | None:
        templates = self._owners[TEMPLATES]
        matching = (owner for template, owner in templates.items() if _matches(template, uri))
        return self._owners[RESOURCES].get(uri) or templates.get(uri) or next(matching, None)


async def _entries(upstream: Upstream, method: str) -> list[Json]:
    """One server's failure does not hide what the others have."""
    try:
        return await upstream.list_all(method, LISTS[method][1])
    except MCPError as error:
        if error.code != METHOD_NOT_FOUND:
            reason = shorten(error.message, 200)
            warn(f"{upstream.title} did not answer {method}: {reason}")
        return []


def _renamed(method: str, entry: Json, upstream: Upstream) -> Json:
    prefix = upstream.server.prefix
    return entry | {"name": f"{prefix}{entry.get('name')}"} if method == PROMPTS else entry


def _matches(template: str, uri: str) -> bool:
    try:
        return UriTemplate.parse(template).match(uri) is not None
    except InvalidUriTemplate:
        return False
