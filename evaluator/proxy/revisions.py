"""MCP's two families of revisions, and what a message looks like in each.

Up to 2025-11-25, a client says who it is once, in `initialize`. From 2026-07-28 on, MCP is
stateless: every request says so in its `_meta`, and results have fields of their own. Inside the
proxy, messages carry neither.
"""

import json
from dataclasses import dataclass
from typing import get_args

from mcp import MCPError, types
from mcp.shared.inbound import InboundLadderRejection, classify_inbound_request
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY
from mcp.types.methods import CACHEABLE_METHODS
from mcp.types.version import (
    HANDSHAKE_PROTOCOL_VERSIONS,
    LATEST_HANDSHAKE_VERSION,
    LATEST_MODERN_VERSION,
    MODERN_PROTOCOL_VERSIONS,
)

from evaluator.base.versions import VERSION
from evaluator.proxy.peer import Json, member, meta, without

IDENTITY = {"name": "policyeval", "version": VERSION}
DISCOVER, LISTEN = "server/discover", "subscriptions/listen"
ELICIT, SAMPLE = "elicitation/create", "sampling/createMessage"
# What a server may ask of the host, and the capability that it needs. Tasks are left out, since
# their results would arrive unrecorded.
QUESTIONS = {"roots/list": "roots", SAMPLE: "sampling", ELICIT: "elicitation"}
LOG_LEVELS: tuple[str, ...] = get_args(types.LoggingLevel)  # the least severe first
RESOURCE_NOT_FOUND = -32002

_OWN_FIELDS = ("resultType", "ttlMs", "cacheScope", "inputResponses", "requestState")
_OWN_META = (
    types.PROTOCOL_VERSION_META_KEY,
    types.CLIENT_CAPABILITIES_META_KEY,
    types.CLIENT_INFO_META_KEY,
    types.LOG_LEVEL_META_KEY,
    types.SERVER_INFO_META_KEY,
    SUBSCRIPTION_ID_META_KEY,
)
_RETIRED_CODES = {
    RESOURCE_NOT_FOUND: types.INVALID_PARAMS,
    types.URL_ELICITATION_REQUIRED: types.INTERNAL_ERROR,
}


@dataclass(frozen=True)
class Hello:
    """What a host says about itself, as servers are told it."""

    version: str
    info: Json
    capabilities: Json
    log_level: str | None = None

    @property
    def is_stateless(self) -> bool:
        return self.version in MODERN_PROTOCOL_VERSIONS

    def handshake(self) -> Json:
        """The parameters of `initialize`."""
        version = LATEST_HANDSHAKE_VERSION if self.is_stateless else self.version
        said = {"clientInfo": self.info, "capabilities": self.capabilities}
        return {"protocolVersion": version} | said

    def stamp(self, params: Json) -> Json:
        """The parameters of a stateless request."""
        said = {
            types.PROTOCOL_VERSION_META_KEY: LATEST_MODERN_VERSION,
            types.CLIENT_INFO_META_KEY: self.info,
            types.CLIENT_CAPABILITIES_META_KEY: self.capabilities,
        }
        level = {types.LOG_LEVEL_META_KEY: self.log_level} if self.log_level else {}
        return params | {"_meta": meta(params) | said | level}


# For when there is no host to speak for.
OWN_HELLO = Hello(LATEST_HANDSHAKE_VERSION, IDENTITY, {})


def is_stamped(params: Json) -> bool:
    return types.PROTOCOL_VERSION_META_KEY in meta(params)


def handshake_hello(params: Json) -> Hello:
    asked = params.get("protocolVersion")
    version = str(asked) if asked in HANDSHAKE_PROTOCOL_VERSIONS else LATEST_HANDSHAKE_VERSION
    info = member(params, "clientInfo") or IDENTITY
    return Hello(version, info, _carried(member(params, "capabilities")))


def stateless_hello(params: Json) -> Hello:
    """Raises MCPError."""
    route = classify_inbound_request({"params": params})
    if isinstance(route, InboundLadderRejection):
        raise MCPError(route.code, route.message, route.data)
    if not isinstance(route.client_capabilities, dict):
        raise MCPError(types.INVALID_PARAMS, "The client's capabilities must be an object.")
    level = meta(params).get(types.LOG_LEVEL_META_KEY)
    return Hello(
        route.protocol_version,
        member(meta(params), types.CLIENT_INFO_META_KEY) or IDENTITY,
        _carried(route.client_capabilities),
        None if level is None else log_level(level),
    )


def log_level(level: object) -> str:
    if level not in LOG_LEVELS:
        raise MCPError(types.INVALID_PARAMS, f"The log levels are {', '.join(LOG_LEVELS)}.")
    return str(level)


def bare(body: Json) -> Json:
    """Parameters or a result, without what belongs to one stateless connection."""
    kept = without(body, *_OWN_FIELDS)
    if meta(body).keys() & _OWN_META:
        kept["_meta"] = without(meta(body), *_OWN_META)
        if not kept["_meta"]:
            del kept["_meta"]
    return kept


def stateless_result(method: str, result: Json) -> Json:
    result = {"resultType": "complete"} | result
    if method in CACHEABLE_METHODS and result["resultType"] == "complete":
        # What a host takes from its cache, a restarted proxy has not recorded.
        result |= {"ttlMs": 0, "cacheScope": "private"}
    return result | {"_meta": meta(result) | {types.SERVER_INFO_META_KEY: IDENTITY}}


def stateless_error(error: MCPError) -> MCPError:
    return MCPError(_RETIRED_CODES.get(error.code, error.code), error.message, error.data)


def handshake_result(method: str, result: Json) -> Json:
    """Before 2026-07-28, structured content is an object, and clients refuse anything else."""
    if method == "tools/list":
        return result | {"tools": [_with_object_output(tool) for tool in result["tools"]]}
    structured = result.get("structuredContent")
    if method == "tools/call" and structured is not None and not isinstance(structured, dict):
        text = {"type": "text", "text": json.dumps(structured, ensure_ascii=False)}
        return without(result, "structuredContent") | {"content": result.get("content") or [text]}
    return result


def _with_object_output(tool: Json) -> Json:
    is_object = member(tool, "outputSchema").get("type") == "object"
    return tool if is_object else without(tool, "outputSchema")


def _carried(capabilities: Json) -> Json:
    return {name: value for name, value in capabilities.items() if name in QUESTIONS.values()}
