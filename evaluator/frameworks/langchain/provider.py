"""What a model's provider does out of the guard's sight: run tools, and keep a history."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.runnables import RunnableBinding
from langchain_core.tools import BaseTool

from evaluator.frameworks.adapter import Adapter

Settings = Mapping[str, Any]

_SEARCH = ("web_search_options", "search_parameters")
_FUNCTION_KEYS = {"name", "title", "function_declarations", "toolSpec", "cachePoint"}
_RESPONSE_IDS = ("previous_response_id", "previous_interaction_id")
_CONVERSATION_IDS = ("conversation", "cached_content")


def settings_in(request: ModelRequest[Any]) -> list[Settings]:
    """Every mapping from which a field of the request to the provider may come."""
    found: list[Settings] = [request.model_settings]
    model: Any = request.model
    while isinstance(model, RunnableBinding):
        found.append(model.kwargs)
        model = model.bound
    return [inner for each in (*found, vars(model)) for inner in nested(each)]


def nested(settings: Settings) -> Iterator[Settings]:
    yield settings
    for name in ("model_kwargs", "extra_body"):
        if isinstance(inner := settings.get(name), Mapping):
            yield from nested(inner)


def refuse_hosted(adapter: Adapter, settings: Iterable[Settings], tools: Iterable[object]) -> None:
    """A provider may define a tool that the agent runs itself. That one is among `tools`."""
    own = {tool.name for tool in tools if isinstance(tool, BaseTool)}
    for each in settings:
        hosted = [_hosted_name(tool, own) for tool in _dicts(each.get("tools"))]
        hosted += ("web_search" for name in _SEARCH if each.get(name) is not None)
        hosted += (str(server.get("name")) for server in _dicts(each.get("mcp_servers")))
        for name in filter(None, hosted):
            adapter.cannot_guard(name, "it is the model provider's own")
        if isinstance(each.get("prompt"), Mapping):
            adapter.cannot_guard("prompt", "a stored prompt can bring the provider's own tools")


def follows_messages(settings: Iterable[Settings]) -> bool:
    """Whether the provider adds all that came before the last reply among the messages."""
    return any(each.get(f"use_{name}") for each in settings for name in _RESPONSE_IDS)


def response_ids(settings: Iterable[Settings]) -> set[str]:
    return _ids(settings, _RESPONSE_IDS)


def conversation_ids(settings: Iterable[Settings]) -> set[str]:
    return _ids(settings, _CONVERSATION_IDS)


def _ids(settings: Iterable[Settings], names: Iterable[str]) -> set[str]:
    given = (each.get(name) for each in settings for name in names)
    return {str(id.get("id") if isinstance(id, Mapping) else id) for id in given if id}


def _dicts(value: object) -> list[Settings]:
    items = value if isinstance(value, list | tuple) else ()
    return [item for item in items if isinstance(item, Mapping)]


def _hosted_name(tool: Settings, own: set[str]) -> str | None:
    """None for the definition of a function, whose calls come back to the agent."""
    kind = tool.get("type")
    if kind in ("function", "object") or tool.get("name") in own:
        return None
    if kind is None and tool.keys() & _FUNCTION_KEYS:
        return None
    return str(tool.get("name") or kind or next(iter(tool), ""))
