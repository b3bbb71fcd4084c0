"""What a model's provider does out of the guard's sight: run tools, and keep a history."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableBinding
from langchain_core.tools import BaseTool

from evaluator.frameworks.adapter import Adapter
from evaluator.guard.chats.lifecycle import CallLifecycle
from evaluator.guard.handle import ConversationHandle
from evaluator.messages.hosted import hosted_in

Settings = Mapping[str, Any]

_FUNCTION_KEYS = {"name", "title", "function_declarations", "toolSpec", "cachePoint"}
_RESPONSE_IDS = ("previous_response_id", "previous_interaction_id")
_CONVERSATION_IDS = ("conversation", "cached_content")
_IMPORTED = "imported"  # the conversation began with replies that the guard has not seen given
_USE_A_CHECKPOINTER = "give the agent a checkpointer, or run it in `with conversation.active():`"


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
        others = dict(each)
        hosted = [_hosted_name(tool, own) for tool in _dicts(others.pop("tools", None))]
        hosted += (str(server.get("name")) for server in _dicts(others.pop("mcp_servers", None)))
        if isinstance(others.pop("prompt", None), Mapping):
            adapter.cannot_guard("prompt", "a stored prompt can bring the provider's own tools")
        for name in filter(None, [*hosted, *hosted_in(others.items())]):
            adapter.cannot_guard(name, "it is the model provider's own")


def note_beginning(handle: ConversationHandle, messages: Sequence[BaseMessage]) -> None:
    has_replied = any(key.startswith("response:") for key in handle.notes)
    if not has_replied and any(isinstance(each, AIMessage) for each in messages):
        CallLifecycle(handle, None).note({_IMPORTED: True})


def note_replies(lifecycle: CallLifecycle, replies: Iterable[BaseMessage]) -> None:
    ids = (reply.response_metadata.get("id") for reply in replies)
    lifecycle.note({f"response:{id}": "" for id in ids if id})


def refuse_unseen(
    adapter: Adapter, handle: ConversationHandle, settings: Sequence[Settings], name: str | None
) -> None:
    """The provider may go on only from a history that the conversation of this name has."""
    # With such a setting, it adds all that came before the last reply among the messages.
    follows = any(each.get(f"use_{field}") for each in settings for field in _RESPONSE_IDS)
    if follows and _IMPORTED in handle.notes:
        cause = "the provider keeps what came before these messages"
        adapter.history_lost(cause, _USE_A_CHECKPOINTER)
    for id in _ids(settings, _RESPONSE_IDS):
        if f"response:{id}" not in handle.notes:
            cause = f"the provider's response `{id}` is not of this conversation"
            adapter.history_lost(cause, _USE_A_CHECKPOINTER)
    for id in _ids(settings, _CONVERSATION_IDS) - {name}:
        hint = f"give the agent a checkpointer, and the run the thread_id {id!r}"
        adapter.history_lost(f"the provider keeps the conversation `{id}`", hint)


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
