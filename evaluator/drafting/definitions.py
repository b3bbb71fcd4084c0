"""Tool definitions in the shapes that providers and frameworks use, as entries of a catalog."""

import re
from collections.abc import Mapping
from typing import Any

from evaluator.base.documents import Node
from evaluator.drafting.dialects import UnreadableSchemaError, plain_schema

Definition = dict[str, Any]

_WRAPPERS = ("function", "custom", "toolSpec")
_DECLARATIONS = ("functionDeclarations", "function_declarations")
_ENVELOPES = ("request", "body", "params", "result", "toolConfig", "server")
_SCHEMA_KEY = re.compile(
    r"(input|param(eter)?|arg(ument)?)s?_?(json)?_?(schema|definitions)?|(json_?)?schema", re.I
)
# These may hold a mapping or a list that says nothing about the arguments.
_BESIDE_THE_SCHEMA = re.compile(
    r"annotations|_?meta(data)?|icons|tags|execution|cache_control|allowed_callers|format"
    r"|(output|return|response).*",
    re.I,
)
_OF_A_MANIFEST = ("version", "version_detail", "packages", "remotes")
_MANIFEST = "a server's entry in the MCP registry or a like manifest"
_NO_LISTS = {
    "openapi": "an OpenAPI document",
    "swagger": "an OpenAPI document",
    "mcpServers": "an MCP client's configuration",
    "servers": "a list of MCP servers",
}
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
_UNREADABLE = "policyeval/unreadable"


def is_definition(value: Any) -> bool:
    """Whether this record is one item of a bare list of tools."""
    if not isinstance(value, dict) or value.keys() & {"attributes", "role", "tools"}:
        return False
    is_named = not value.keys().isdisjoint(("name", "type", *_WRAPPERS, *_DECLARATIONS))
    return is_named and not _is_manifest(value)


def has_schema(value: Any) -> bool:
    """Whether this is surely a tool, among files that may be anything."""
    if not is_definition(value):
        return False
    inner = next((value[key] for key in _WRAPPERS if isinstance(value.get(key), dict)), value)
    return "name" in inner and any(_SCHEMA_KEY.fullmatch(str(key)) for key in inner)


def listed_in(node: Node) -> list[Node] | None:
    """The tools of a request or of a `tools/list` result, with or without its envelope."""
    if not isinstance(node.value, dict):
        return None
    for key in _ENVELOPES:
        if isinstance(node.value.get(key), dict):
            node = node.child(key)
    if node.value.get("type") == "namespace":
        return [node]
    for key in ("tools", "functions"):
        if node.value.get(key) is not None:
            if node.value.get("nextCursor"):
                hint = "add the tools of the other pages, or let `init` ask the server itself"
                raise node.child("nextCursor").error("this is only one page of the tools", hint)
            return _entries(node.child(key))
    if _is_manifest(node.value) and (published := _published(node.child("_meta"))):
        return published
    kind = next((kind for key, kind in _NO_LISTS.items() if key in node.value), None)
    if kind or _is_manifest(node.value):
        hint = "let `init` ask the MCP server or the agent that offers the tools"
        raise node.error(f"this is {kind or _MANIFEST}, and no list of tools", hint)
    return None


def _is_manifest(value: dict[str, Any]) -> bool:
    """It has a name and a description as a tool does, but describes a server or a package."""
    is_tool = any(key in ("type", *_WRAPPERS) or _SCHEMA_KEY.fullmatch(str(key)) for key in value)
    return "name" in value and not is_tool and not value.keys().isdisjoint(_OF_A_MANIFEST)


def _published(meta: Node) -> list[Node]:
    """The registry has no field for tools, so publishers put them anywhere in `_meta`."""
    if isinstance(meta.value, list):
        return meta.items() if all(map(has_schema, meta.value)) else []
    inner = map(meta.child, meta.value) if isinstance(meta.value, dict) else ()
    return [tool for node in inner for tool in _published(node)]


def declared_in(node: Node) -> list[Node]:
    """Gemini holds several tools in one entry, and so does a namespace of OpenAI's."""
    if node.optional("type", str) == "namespace":
        prefix = node.require("name", str)
        named = ((tool, tool.require("name", str)) for tool in node.child("tools").items())
        return [t._replace(value=t.value | {"name": f"{prefix}.{name}"}) for t, name in named]
    key = next((key for key in _DECLARATIONS if node.optional(key, list) is not None), None)
    return node.child(key).items() if key else [node]


def read_definition(node: Node) -> Definition | None:
    """None for a provider's own tool, such as web search, which comes without a schema."""
    kind = node.optional("type", str)
    is_bare = len(node.value) == 1 and not any(map(_SCHEMA_KEY.fullmatch, node.value))
    if is_bare and not is_definition(node.value):
        return None  # `{"googleSearch": {}}`
    for wrapper in _WRAPPERS:
        if node.optional(wrapper, dict):
            node = node.child(wrapper)
    keys = [k for k, v in node.value.items() if _SCHEMA_KEY.fullmatch(k) and v is not None]
    if not keys and kind not in (None, "function", "custom"):
        return None
    name = node.require("name", str)
    node = node.about(f"tool `{name}`")
    definition = {
        "name": name,
        "description": node.optional("description", str),
        "inputSchema": {"type": "object", "additionalProperties": True},
        "outputSchema": node.optional("outputSchema", dict),
        "annotations": node.optional("annotations", dict),
    }
    try:
        definition["inputSchema"] = _schema(node.value, keys, kind)
        why = why_unreadable(node.value)
    except UnreadableSchemaError as error:
        why = str(error)
    definition["_meta"] = {_UNREADABLE: why} if why else None
    return {field: value for field, value in definition.items() if value is not None}


def why_unreadable(definition: Mapping[str, Any]) -> str | None:
    """The catalog keeps the mark, so that a draft from a draft does not lose it."""
    meta = definition.get("_meta")
    return str(meta[_UNREADABLE]) if isinstance(meta, dict) and _UNREADABLE in meta else None


def _entries(tools: Node) -> list[Node]:
    if not isinstance(tools.value, dict):
        return tools.items()
    if is_definition(tools.value):
        return [tools]
    named = {name: tools.child(name) for name in tools.value}
    return [node._replace(value={"name": name} | node.expect(dict)) for name, node in named.items()]


def _schema(entry: dict[str, Any], keys: list[str], kind: str | None) -> dict[str, Any]:
    if keys:
        # MCP's key is what a server answers to. Among others, an empty one may be a leftover.
        key = "inputSchema" if "inputSchema" in keys else max(keys, key=lambda k: bool(entry[k]))
        return plain_schema(entry[key])
    if "properties" in entry:
        return plain_schema({key: entry[key] for key in ("properties", "required") if key in entry})
    for key, value in entry.items():
        may_hold = isinstance(value, dict | list) or re.search("schema|signature", key, re.I)
        if value and may_hold and not _BESIDE_THE_SCHEMA.fullmatch(key):
            raise UnreadableSchemaError(f"`{key}` may hold its arguments")
    return _FREE_TEXT if kind == "custom" else {"type": "object", "properties": {}}
